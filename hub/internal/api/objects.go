package api

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shoal-fleet/shoal/hub/internal/access"
	"github.com/shoal-fleet/shoal/hub/internal/router"
	"github.com/shoal-fleet/shoal/internal/budget"
	"github.com/shoal-fleet/shoal/internal/filter"
	"github.com/shoal-fleet/shoal/internal/pause"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/protocol"
)

const (
	// maxLiveClusters bounds the API servers that one request may reach.
	maxLiveClusters = 50
	// liveTimeout is how long a live read looks for a holder that can begin it,
	// and resumeTimeout for one that can carry a watch on.
	liveTimeout   = 2 * time.Second
	resumeTimeout = 30 * time.Second
	// rightsInterval is how often a live read checks that its caller still may.
	rightsInterval = 500 * time.Millisecond
	// liveListBytes and liveWatchBytes are what one cluster's relay may have in its buffers.
	liveListBytes, liveWatchBytes = 1 << 20, 64 << 10
)

// liveEvent is a batch, or else the news that a cluster's list is complete, that its watch has begun, or that it has failed.
type liveEvent struct {
	batch   *protocol.ObjectBatch
	cluster string
	err     error
}

// readObjects relays live lists or watches from the clusters' holders.
func readObjects(ctx context.Context, c *call, request *protocol.ReadObjectsRequest, stream grpc.ServerStream) error {
	if _, err := filter.Selector("labelSelector", request.LabelSelector); err != nil {
		return badRequest(err)
	} else if len(request.FieldSelector) > filter.MaxLength {
		return status.Errorf(codes.InvalidArgument, "fieldSelector is longer than the limit of %d bytes; shorten it", filter.MaxLength)
	}
	clusters, missing, err := liveClusters(ctx, c, request)
	if err != nil {
		return err
	}
	watching, buffers := len(request.WatchFrom) > 0, liveListBytes
	if watching {
		buffers = liveWatchBytes
	}
	if err := budget.Draw(ctx, int64(len(clusters)*buffers)); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	events := make(chan liveEvent)
	for _, cluster := range clusters {
		relay := &liveRelay{request: requestFor(request, cluster), events: events}
		go relay.run(ctx, c.Router)
	}
	read := &liveRead{call: c, stream: stream, watching: watching, missing: missing}
	return read.collect(ctx, clusters, events)
}

// liveRead is the sending side of one call of ReadObjects.
type liveRead struct {
	*call
	stream   grpc.ServerStream
	watching bool
	missing  []*protocol.MissingCluster
	// failure is that of some cluster, and answered says that another has not failed.
	failure  error
	answered bool
}

func (r *liveRead) collect(ctx context.Context, clusters []*registry.Cluster, events <-chan liveEvent) error {
	ticks := time.Tick(rightsInterval)
	if len(clusters) == 0 {
		return r.sendSynced()
	}
	for waiting := len(clusters); waiting > 0 || r.watching; {
		var err error
		select {
		case event := <-events:
			err = r.take(event)
			if event.batch == nil {
				waiting--
			}
			if event.batch == nil && waiting == 0 && err == nil {
				err = r.sendSynced()
			}
		case <-ticks:
			err = r.checkRights(ctx, clusters)
		case <-r.Stopping:
			err = status.Error(codes.Unavailable, "this hub is shutting down; try again")
		case <-ctx.Done():
			err = ctx.Err()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkRights ends a read whose caller may now see other objects, since only a new list can tell which.
func (r *liveRead) checkRights(ctx context.Context, clusters []*registry.Cluster) error {
	manifests, err := r.scopeAmong(ctx, access.ReadManifests, clusters)
	if err != nil {
		return err
	}
	now := newLens(ctx, r.Service)
	now.see(manifests)
	if r.cluster == nil {
		seen, err := r.scopeAmong(ctx, access.View, clusters)
		if err != nil {
			return err
		}
		now.see(seen)
		now.need(access.ReadManifests, manifests)
	}
	for _, cluster := range clusters {
		switch {
		case !manifests.Has(cluster.ID):
			return r.refuse(ctx, access.ReadManifests, cluster.ID)
		case !now.seen().Has(cluster.ID):
			return r.refuse(ctx, access.View, cluster.ID)
		case now.narrowedPart(cluster.ID).Key() != r.lens.narrowedPart(cluster.ID).Key():
			return status.Errorf(codes.OutOfRange, "your rights in cluster %s have changed; list again", cluster.ID)
		}
	}
	return nil
}

// take lets a list of the fleet go on without some clusters. A watch would lose their changes, so it fails.
func (r *liveRead) take(event liveEvent) error {
	switch {
	case event.batch != nil:
		return r.stream.SendMsg(event.batch)
	case event.err == nil:
		r.answered = true
	case r.watching || r.cluster != nil:
		return event.err
	case status.Code(event.err) != codes.NotFound: // a cluster without the kind has no such objects
		r.failure = event.err
		r.missing = append(r.missing, router.Missing(event.cluster, event.err))
	}
	return nil
}

func (r *liveRead) sendSynced() error {
	if r.failure != nil && !r.answered {
		return r.failure
	}
	slices.SortFunc(r.missing, func(a, b *protocol.MissingCluster) int { return strings.Compare(a.Cluster, b.Cluster) })
	return r.stream.SendMsg(&protocol.ObjectBatch{Type: protocol.EventSynced, Missing: r.missing})
}

// liveClusters returns those to read, and those that the caller can see are left out.
func liveClusters(
	ctx context.Context, c *call, r *protocol.ReadObjectsRequest,
) (clusters []*registry.Cluster, missing []*protocol.MissingCluster, err error) {
	if c.cluster != nil {
		return []*registry.Cluster{c.cluster}, nil, nil
	}
	clusters, missing, err = c.withRight(ctx, access.ReadManifests, c.clusters)
	if err != nil {
		return nil, nil, err
	}
	missing = append(missing, c.partly...)
	if len(r.WatchFrom) > 0 {
		clusters, err = watchedAmong(clusters, r)
	} else {
		unserved := c.Fleet.Missing(clusters)
		skipped := router.Reasons(unserved)
		clusters = slices.DeleteFunc(slices.Clone(clusters), func(c *registry.Cluster) bool { return skipped[c.ID] != "" })
		missing = append(missing, unserved...)
	}
	if len(clusters) > maxLiveClusters {
		err = status.Errorf(codes.InvalidArgument, "these objects are read live, from at most %d clusters at once, and there are %d; "+
			"name one cluster", maxLiveClusters, len(clusters))
	}
	return clusters, missing, err
}

// watchedAmong keeps the clusters that the list had, which must all still be there.
func watchedAmong(clusters []*registry.Cluster, r *protocol.ReadObjectsRequest) ([]*registry.Cluster, error) {
	listed := map[string]bool{}
	for source := range r.WatchFrom {
		listed[peer.ClusterOfSource(source)] = true
	}
	clusters = registry.Pick(clusters, maps.Keys(listed))
	if len(clusters) != len(listed) {
		return nil, status.Error(codes.OutOfRange, "the resourceVersion is not that of a list of your clusters; list again")
	}
	return clusters, nil
}

func requestFor(r *protocol.ReadObjectsRequest, c *registry.Cluster) *protocol.ReadObjectsRequest {
	own := proto.CloneOf(r)
	own.Cluster = c.ID
	if r.Cluster == "" {
		own.PageSize, own.PageToken = 0, ""
		maps.DeleteFunc(own.WatchFrom, func(source, _ string) bool { return peer.ClusterOfSource(source) != c.ID })
	}
	return own
}

// liveRelay reads one cluster, through whichever of its holders works.
type liveRelay struct {
	// request moves on with a watch, so that another holder can resume it.
	request *protocol.ReadObjectsRequest
	events  chan<- liveEvent
	begun   bool
}

func (r *liveRelay) run(ctx context.Context, via *router.Router) {
	tell := func(event liveEvent) {
		event.cluster = r.request.Cluster
		pause.Send(ctx, r.events, event)
	}
	var level uint32
	// An older agent would take Events for a kind that its cluster does not have.
	if r.request.Group == "" && r.request.Resource == "events" {
		level = peer.Level
	}
	err := via.Follow(ctx, r.request.Cluster, router.Stream{
		Live: true, Level: level,
		Relay: func(ctx context.Context, holder router.Holder) (bool, error) { return r.through(ctx, holder, tell) },
		Timeout: func() time.Duration {
			if r.begun {
				return resumeTimeout
			}
			return liveTimeout
		},
	})
	if err != nil {
		tell(liveEvent{err: err})
	}
}

// through relays one holder's stream. It withdraws a list that breaks off.
func (r *liveRelay) through(ctx context.Context, holder router.Holder, tell func(liveEvent)) (worked bool, err error) {
	started, watching, open := time.Now(), len(r.request.WatchFrom) > 0, false
	stream, err := router.Open(ctx, func(ctx context.Context) (grpc.ServerStreamingClient[protocol.ObjectBatch], error) {
		return peer.NewAgentClient(holder.Conn).ReadObjects(ctx, proto.CloneOf(r.request))
	})
	for err == nil {
		var batch *protocol.ObjectBatch
		batch, err = stream.Recv()
		switch {
		case err != nil:
		case batch.Type == protocol.EventSynced:
			if !r.begun {
				tell(liveEvent{})
			}
			open, r.begun = true, true
		case watching:
			delete(r.request.WatchFrom, "")
			r.request.WatchFrom[batch.Source] = batch.ResourceVersion
			fallthrough
		default:
			tell(liveEvent{batch: batch})
		}
	}
	switch {
	case open && !watching:
		err = router.ErrDone
	case !watching:
		tell(liveEvent{batch: &protocol.ObjectBatch{Type: protocol.EventReset, Cluster: r.request.Cluster}})
	case errors.Is(err, io.EOF):
		err = nil
	}
	return open && time.Since(started) > liveTimeout, err
}
