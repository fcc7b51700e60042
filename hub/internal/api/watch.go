package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/shoal-fleet/shoal/hub/internal/access"
	"github.com/shoal-fleet/shoal/hub/internal/router"
	"github.com/shoal-fleet/shoal/internal/budget"
	"github.com/shoal-fleet/shoal/internal/filter"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/protocol"
)

const (
	// maxWatched bounds the resources, and the apps, that one watch may follow.
	maxWatched = 300_000
	// watchPace is how often a watch looks at apps, clusters and the caller's rights.
	watchPace = 200 * time.Millisecond
	// syncTimeout is how long SYNCED waits, with nothing arriving, for a cluster that should be able to answer.
	syncTimeout = 15 * time.Second
	// These are what a watch takes by itself, for each cluster that it follows, and for each resource, app and cluster that it has sent.
	watchBytes, followerBytes, knownBytes, sentBytes = 32 << 10, 16 << 10, 64, 512
)

// watch is one client's stream.
type watch struct {
	*call
	*outbox
	request   *protocol.WatchRequest
	topics    map[string]bool
	apps      *appFilter
	resources *filter.Filter
	// counts is nil unless the watch counts.
	counts *watchCounts
	// denied are the clusters whose manifests the watch needs, and the caller may not read.
	denied []*protocol.MissingCluster
	// streams carries the followers' watches to the agents.
	streams *router.Watch
	// watched counts the resources that the client has, and heardAt is when a cluster's state last arrived, in Unix nanoseconds.
	watched, heardAt atomic.Int64
	workers          sync.WaitGroup

	followers map[string]*follower
	fleetWatch
}

// serveWatch streams the current state, SYNCED, and then changes.
func serveWatch(ctx context.Context, c *call, r *protocol.WatchRequest, stream grpc.ServerStream) error {
	ctx, release := budget.Part(ctx)
	defer release()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	w := &watch{call: c, request: r, outbox: newOutbox(fail), streams: c.Router.NewWatch(ctx, r), followers: map[string]*follower{}}
	w.sentClusters, w.sentApps = map[string]*protocol.Cluster{}, map[string]*sentApps{}
	if err := cmp.Or(budget.Draw(ctx, watchBytes), w.prepare(ctx)); err != nil {
		return err
	}
	// The headers tell a client, and the REST endpoint, that the request was accepted.
	if err := stream.SendHeader(acceptedHeader); err != nil {
		return err
	}
	w.heardAt.Store(time.Now().UnixNano())
	go func() {
		fail(w.run(ctx))
		w.workers.Wait()
		// A client that does not read keeps the handler waiting, but need not keep all that it was told.
		w.followers, w.fleetWatch = nil, fleetWatch{}
		release()
	}()
	return w.deliver(ctx, stream, c.Stopping)
}

func (w *watch) prepare(ctx context.Context) (err error) {
	w.resources, err = filter.Compile(filter.OfWatch(w.request))
	if err != nil {
		return badRequest(err)
	}
	if w.resources.CountBy != "" {
		w.counts = newWatchCounts()
	}
	w.apps, err = compileAppFilter(w.appsRequest())
	if err != nil {
		return err
	}
	known, asked := []string{"resources", "apps", "clusters"}, filter.Split(strings.ToLower(w.request.Topics))
	if len(asked) == 0 && w.counts != nil {
		asked = known[:1]
	} else if len(asked) == 0 {
		asked = known
	}
	w.topics = map[string]bool{}
	for _, topic := range asked {
		w.topics[topic] = true
		if !slices.Contains(known, topic) {
			return badRequest(fmt.Errorf("topic %.80q is not known; use resources, apps or clusters", topic))
		}
	}
	if err := w.checkFiltersApply(); err != nil {
		return badRequest(err)
	}
	if _, err := w.permitted(ctx, w.clusters); err != nil {
		return err
	}
	if w.wakesClusters() {
		w.Fleet.Wake(ctx, w.clusters)
	}
	return nil
}

// permitted returns those of some clusters whose resources the watch may follow.
func (w *watch) permitted(ctx context.Context, clusters []*registry.Cluster) (_ []*registry.Cluster, err error) {
	if w.resources.ReadsManifests() {
		clusters, w.denied, err = w.withRight(ctx, access.ReadManifests, clusters)
	}
	return clusters, err
}

// level is that of the agents which understand the watch.
func (w *watch) level() uint32 {
	if w.resources.Extended() || w.counts != nil {
		return peer.Level
	}
	return 0
}

// wakesClusters leaves out a watch of the whole fleet's apps or clusters, which is what an open web page is.
func (w *watch) wakesClusters() bool {
	r := w.request
	return !w.apps.needsApplication() && (w.topics["resources"] || (w.topics["apps"] && r.App+r.Cluster+r.ClusterSelector != ""))
}

// checkFiltersApply refuses a filter that none of the topics takes, since everything would pass it.
func (w *watch) checkFiltersApply() error {
	r := w.request
	if !w.topics["resources"] && r.Group+r.Kind+r.Namespace+r.Name+r.LabelSelector+r.Image+r.Filter != "" {
		return errors.New("group, kind, namespace, name, labelSelector, image and filter apply only to the topic resources; " +
			"apps take app, health, applicationSet and appSelector, and every topic takes cluster and clusterSelector")
	}
	if !w.topics["resources"] && w.level() > 0 {
		return errors.New("column, countBy and manifests apply only to the topic resources")
	}
	if !w.topics["resources"] && !w.topics["apps"] && r.App+r.Health+r.ApplicationSet+r.AppSelector != "" {
		return errors.New("app, health, applicationSet and appSelector do not apply to the topic clusters, " +
			"which takes cluster and clusterSelector")
	}
	return nil
}

func (w *watch) appsRequest() *protocol.ListAppsRequest {
	r := selectionOf(w.request)
	r.Health, r.GroupBy = w.request.Health, w.request.GroupBy
	return r
}

// run follows the set of clusters, which changes with registrations and the caller's rights.
func (w *watch) run(ctx context.Context) error {
	ticks := time.Tick(watchPace)
	for synced := false; ; {
		if err := wholeFleet(ctx, w.call, nil); err != nil {
			return err
		}
		clusters := w.visible
		if len(w.named) > 0 {
			clusters = registry.Pick(clusters, slices.Values(w.named))
		}
		clusters, err := withLabels(clusters, w.request.ClusterSelector)
		if err != nil {
			return err
		}
		if w.wakesClusters() {
			w.Fleet.StartCaches(clusters)
		}
		if w.topics["clusters"] || w.topics["apps"] {
			w.sendFleet(ctx, clusters)
		}
		if w.topics["resources"] {
			permitted, err := w.permitted(ctx, clusters)
			if err != nil {
				return err
			}
			w.updateFollowers(ctx, permitted)
		}
		if synced {
			w.send(ctx, w.counts.changes()...)
		} else {
			synced = w.markSynced(ctx, clusters)
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// markSynced sends SYNCED once each cluster has sent its state or is known to have none.
func (w *watch) markSynced(ctx context.Context, clusters []*registry.Cluster) bool {
	event := &protocol.WatchEvent{Type: protocol.EventSynced, Missing: w.Fleet.Missing(clusters), SelectedClusters: uint32(len(clusters))}
	unserved, covered := router.Reasons(event.Missing), newCoverage(filter.OfWatch(w.request), w.resources)
	event.Missing = append(event.Missing, w.denied...)
	for _, id := range slices.Sorted(maps.Keys(w.followers)) {
		f := w.followers[id]
		switch state := f.synced.Load(); {
		case state != nil:
			covered.add(id, state.Coverage, state.Problems)
			event.Incomplete = router.AppendIncomplete(event.Incomplete, id, state.Freshness, state.Problems)
		case unserved[id] != "":
		case w.Router.TooOld(id, w.level()):
			event.Missing = append(event.Missing, router.Missing(id, router.ErrOldAgents))
		case time.Since(time.Unix(0, w.heardAt.Load())) < syncTimeout:
			return false
		default:
			event.Missing = append(event.Missing, router.Missing(id, errors.New("it did not answer in time")))
		}
	}
	if !w.topics["resources"] {
		event.Incomplete = w.Fleet.Incomplete(clusters)
	}
	// A kind that is unknown is no error here, since a watch may be waiting for its CRD.
	covered.partial = covered.partial || len(event.Missing) > 0
	event.Incomplete = append(covered.incomplete(event.Incomplete), w.partly...)
	event.Warnings = append(w.warnings(clusters, w.request.ClusterSelector), covered.warnings()...)
	w.send(ctx, append(w.counts.changes(), event)...)
	return true
}

func tooWide(what string) error {
	return budget.TooLarge("the watch matches more than the limit of %d %s; narrow its filters", maxWatched, what)
}

// draw takes memory for what the watch has to remember, or gives it back. The watch ends if there is none.
func (w *watch) draw(ctx context.Context, count, bytesEach int) {
	if err := budget.Draw(ctx, int64(count*bytesEach)); err != nil {
		w.fail(err)
	}
}
