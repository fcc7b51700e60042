package api

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shoal-fleet/shoal/hub/internal/access"
	"github.com/shoal-fleet/shoal/hub/internal/fleet"
	"github.com/shoal-fleet/shoal/internal/filter"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/protocol"
)

const (
	// maxLiveClusters bounds the API servers that one request may reach.
	maxLiveClusters = 50
	// livePatience is how long a live read looks for a holder that can begin it,
	// and resumePatience for one that can carry a watch on.
	livePatience   = 2 * time.Second
	resumePatience = 30 * time.Second
)

// liveRead is one call of ReadObjects.
type liveRead struct {
	*Service
	request *protocol.ReadObjectsRequest

	sending sync.Mutex
	stream  grpc.ServerStreamingServer[protocol.ObjectBatch]
}

// ReadObjects relays live lists or watches from the clusters' holders.
func (s *Service) ReadObjects(request *protocol.ReadObjectsRequest, stream grpc.ServerStreamingServer[protocol.ObjectBatch]) error {
	if _, err := filter.Selector("labelSelector", request.LabelSelector); err != nil {
		return badRequest(err)
	} else if len(request.FieldSelector) > filter.MaxLength {
		return status.Errorf(codes.InvalidArgument, "fieldSelector is longer than the limit of %d bytes; shorten it", filter.MaxLength)
	}
	r := &liveRead{Service: s, request: request, stream: stream}
	ctx, cancel := context.WithCancel(stream.Context())
	clusters, missing, err := r.clusters(ctx)
	// Each relay reports once when it has begun, and a watch once more when it ends.
	outcomes := make(chan liveOutcome, 2*len(clusters))
	var relays sync.WaitGroup
	defer relays.Wait()
	defer cancel()
	if err != nil {
		return err
	}
	for _, c := range clusters {
		relays.Go(func() {
			one := &liveRelay{liveRead: r, cluster: c, own: r.requestFor(c), outcomes: outcomes}
			if err := one.run(ctx); err != nil {
				outcomes <- liveOutcome{c.ID, err}
			}
		})
	}
	return r.collect(ctx, len(clusters), missing, outcomes)
}

// liveOutcome with no error says that a cluster's list is complete, or that its watch has begun.
type liveOutcome struct {
	cluster string
	err     error
}

// collect lets a list of the fleet go on without some clusters. A watch would lose their changes, so it fails.
func (r *liveRead) collect(ctx context.Context, waiting int, missing []*protocol.MissingCluster, outcomes <-chan liveOutcome) error {
	watching, answered := len(r.request.WatchFrom) > 0, false
	var failure error
	for ; waiting > 0 || watching; waiting-- {
		if waiting == 0 {
			if err := r.send(&protocol.ObjectBatch{Type: protocol.EventSynced, Missing: missing}); err != nil {
				return err
			}
		}
		select {
		case o := <-outcomes:
			if o.err == nil {
				answered = true
			} else if watching || r.request.Cluster != "" {
				return o.err
			} else if status.Code(o.err) != codes.NotFound { // a cluster without the kind has no such objects
				failure, missing = o.err, append(missing, &protocol.MissingCluster{Cluster: o.cluster, Reason: status.Convert(o.err).Message()})
			}
		case <-r.Stopping:
			return status.Error(codes.Unavailable, "this hub is shutting down; try again")
		case <-ctx.Done():
			return status.FromContextError(ctx.Err()).Err()
		}
	}
	if failure != nil && !answered {
		return failure
	}
	slices.SortFunc(missing, func(a, b *protocol.MissingCluster) int { return strings.Compare(a.Cluster, b.Cluster) })
	return r.send(&protocol.ObjectBatch{Type: protocol.EventSynced, Missing: missing})
}

func (r *liveRead) send(batch *protocol.ObjectBatch) error {
	r.sending.Lock()
	defer r.sending.Unlock()
	return r.stream.Send(batch)
}

// clusters returns those to read, and those that the caller can see are left out.
func (r *liveRead) clusters(ctx context.Context) (clusters []*registry.Cluster, missing []*protocol.MissingCluster, err error) {
	if r.request.Cluster != "" {
		c, err := r.named(ctx, r.request.Cluster)
		return []*registry.Cluster{c}, nil, err
	}
	sc, err := r.loadedScope(ctx)
	if err != nil {
		return nil, nil, err
	}
	caller := access.From(ctx)
	all, allowed, err := caller.Filter(ctx, access.ReadManifests, func() []string { return idsOf(sc.visible) })
	if err != nil {
		return nil, nil, err
	}
	for _, c := range sc.visible {
		if all || allowed[c.ID] {
			clusters = append(clusters, c)
		} else {
			missing = append(missing, &protocol.MissingCluster{Cluster: c.ID, Reason: "you lack the right read-manifests on it"})
		}
	}
	if len(clusters) == 0 && !all {
		return nil, nil, caller.Require(ctx, access.ReadManifests, "")
	}
	if len(r.request.WatchFrom) > 0 {
		clusters, err = r.watchedAmong(clusters)
	} else {
		unserved := r.Fleet.Missing(clusters)
		skipped := clustersOf(unserved)
		clusters, missing = slices.DeleteFunc(clusters, func(c *registry.Cluster) bool { return skipped[c.ID] }), append(missing, unserved...)
	}
	if len(clusters) > maxLiveClusters {
		err = status.Errorf(codes.InvalidArgument, "full objects are read live, from at most %d clusters at once, and there are %d; name one cluster, or ask for a table", maxLiveClusters, len(clusters))
	}
	return clusters, missing, err
}

// watchedAmong keeps the clusters that the list had, which must all still be there.
func (r *liveRead) watchedAmong(clusters []*registry.Cluster) ([]*registry.Cluster, error) {
	listed := map[string]bool{}
	for source := range r.request.WatchFrom {
		listed[clusterOfSource(source)] = true
	}
	if clusters = slices.DeleteFunc(clusters, func(c *registry.Cluster) bool { return !listed[c.ID] }); len(clusters) != len(listed) {
		return nil, status.Error(codes.OutOfRange, "the resourceVersion is not that of a list of your clusters; list again")
	}
	return clusters, nil
}

func clusterOfSource(source string) string {
	cluster, _, _ := strings.Cut(source, "/")
	return cluster
}

func (r *liveRead) requestFor(c *registry.Cluster) *protocol.ReadObjectsRequest {
	own := proto.CloneOf(r.request)
	if own.Cluster = c.ID; r.request.Cluster == "" {
		own.PageSize, own.PageToken = 0, ""
		maps.DeleteFunc(own.WatchFrom, func(source, _ string) bool { return clusterOfSource(source) != c.ID })
	}
	return own
}

// liveRelay reads one cluster, through whichever of its holders works.
type liveRelay struct {
	*liveRead
	cluster *registry.Cluster
	// own moves on with a watch, so that another holder can resume it.
	own      *protocol.ReadObjectsRequest
	outcomes chan<- liveOutcome
	begun    bool
	// workedAt is when a holder last had the read under way, for more than a moment.
	workedAt time.Time
}

func (r *liveRelay) run(ctx context.Context) error {
	r.workedAt = time.Now()
	for attempt := 0; ; attempt++ {
		started, holders := time.Now(), r.Fleet.Holders(r.cluster.ID)
		err := status.Error(codes.Unavailable, "no agent holds it")
		if len(holders) > 0 {
			err = r.through(ctx, holders[attempt%len(holders)])
		}
		patience := livePatience
		if r.begun {
			patience = resumePatience
		}
		switch code := status.Code(err); {
		case r.begun && len(r.own.WatchFrom) == 0:
			return nil
		case err != nil && code != codes.Unavailable && code != codes.Canceled && code != peer.NotHeld && code != peer.CannotAnswer:
			return err
		case r.workedAt.After(started):
			attempt = -1
		case time.Since(r.workedAt) > patience && attempt+1 >= len(holders):
			return status.Errorf(codes.Unavailable, "cluster %s cannot answer: %s", r.cluster.ID, cmp.Or(status.Convert(err).Message(), "its API server ends each watch at once"))
		}
		select {
		case <-ctx.Done():
			return status.FromContextError(ctx.Err()).Err()
		case <-time.After(watchPace * time.Duration(min(attempt+1, 10))):
		}
	}
}

// through relays one holder's stream. It withdraws a list that breaks off.
func (r *liveRelay) through(ctx context.Context, holder fleet.Holder) error {
	ctx, cancel := context.WithCancelCause(ctx)
	var checking sync.WaitGroup
	defer checking.Wait()
	defer cancel(nil)
	checking.Go(func() { cancel(r.supervise(ctx, holder.Name)) })
	started, watching, open := time.Now(), len(r.own.WatchFrom) > 0, false
	stream, err := holder.Client.ReadObjects(ctx, proto.CloneOf(r.own))
	for err == nil {
		var batch *protocol.ObjectBatch
		if batch, err = stream.Recv(); err != nil {
			break
		}
		if batch.Type != protocol.EventSynced {
			if err = r.send(batch); watching {
				delete(r.own.WatchFrom, "")
				r.own.WatchFrom[batch.Source] = batch.ResourceVersion
			}
		} else if open = true; !r.begun {
			r.begun = true
			r.outcomes <- liveOutcome{cluster: r.cluster.ID}
		}
	}
	if open && time.Since(started) > livePatience {
		r.workedAt = time.Now()
	} else if !open && !watching {
		_ = r.send(&protocol.ObjectBatch{Type: protocol.EventReset, Cluster: r.cluster.ID}) // a broken stream ends the call anyway
	}
	if errors.Is(err, io.EOF) {
		return nil
	} else if cause := context.Cause(ctx); cause != nil && !errors.Is(cause, context.Canceled) {
		return cause
	}
	return err
}

// supervise returns when the caller loses the right, or the holder goes silent.
func (r *liveRelay) supervise(ctx context.Context, holder string) error {
	ticker := time.NewTicker(holderCheckInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}
		if err := access.From(ctx).Require(ctx, access.ReadManifests, r.cluster.ID); err != nil {
			return err
		}
		holders := r.Fleet.Holders(r.cluster.ID)
		i := slices.IndexFunc(holders, func(h fleet.Holder) bool { return h.Name == holder })
		if i < 0 || (!holders[i].Responsive && holders[0].Responsive) {
			return status.Errorf(codes.Unavailable, "agent %s does not respond; see `shoal agents`", holder)
		}
	}
}
