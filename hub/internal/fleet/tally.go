package fleet

import (
	"slices"

	"github.com/shoal-fleet/shoal/internal/apps"
	"github.com/shoal-fleet/shoal/internal/health"
	"github.com/shoal-fleet/shoal/internal/management"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/protocol"
)

// States are those that a cluster can be in.
var States = [...]string{
	protocol.ClusterSynced, protocol.ClusterDegraded, protocol.ClusterStale, protocol.ClusterSyncing, protocol.ClusterFailed,
	protocol.ClusterUnmonitored, protocol.ClusterPending, protocol.ClusterSkipped, protocol.ClusterUnowned,
}

// tally counts one cluster, or the sum of several.
type tally struct {
	successful, unknown, stale, underReplicated int32
	// These count the clusters that are being listed or fetched, that are held though not
	// registered, and that are not synced, whole and at rest.
	syncing, unregistered, unusual int32

	resources int64
	states    [len(States)]int32
	apps      [health.Unknown + 1]int32
}

func (t *tally) add(o *tally, times int32) {
	t.successful += times * o.successful
	t.unknown += times * o.unknown
	t.stale += times * o.stale
	t.underReplicated += times * o.underReplicated
	t.syncing += times * o.syncing
	t.unregistered += times * o.unregistered
	t.unusual += times * o.unusual
	t.resources += int64(times) * o.resources
	for state, count := range o.states {
		t.states[state] += times * count
	}
	for status, count := range o.apps {
		t.apps[status] += times * count
	}
}

func (t *tally) clusterCounts() *protocol.ClusterCounts {
	counts := &protocol.ClusterCounts{
		Successful: uint32(t.successful), Unknown: uint32(t.unknown), Stale: uint32(t.stale), UnderReplicated: uint32(t.underReplicated),
		States: map[string]uint32{},
	}
	for i, count := range t.states {
		counts.Total += uint32(count)
		if count > 0 {
			counts.States[States[i]] = uint32(count)
		}
	}
	counts.Failed, counts.Degraded = counts.States[protocol.ClusterFailed], counts.States[protocol.ClusterDegraded]
	counts.Unowned = counts.States[protocol.ClusterUnowned]
	return counts
}

// tallyOf counts a cluster by its best holder, which may be nil. It needs the fleet's lock.
func (f *Fleet) tallyOf(state *management.State, c *registry.Cluster, h *holding) (t tally) {
	clusterState := stateOf(c, h)
	t.states[slices.Index(States[:], clusterState)]++
	switch {
	case clusterState == protocol.ClusterFailed:
	case h.serves() && !c.Skip:
		t.successful++
	default:
		t.unknown++
	}
	if h != nil && (h.Phase == peer.Phase_PHASE_LISTING || h.Phase == peer.Phase_PHASE_FETCHING) {
		t.syncing++
	}
	if clusterState != protocol.ClusterSynced || f.whyUnsettled(c.ID) != "" {
		t.unusual++
	}
	t.countApps(state, c.ID, h)
	if !h.serves() {
		return t
	}
	t.resources = int64(h.Resources)
	if h.freshness().GetStale() {
		t.stale++
	}
	lacking := f.census.copies.wanted
	for _, holder := range f.holdings[c.ID] {
		if holder.serves() && !holder.lost() {
			lacking--
		}
	}
	if lacking > 0 {
		t.underReplicated++
	}
	return t
}

// countApps counts a cluster's apps by health, as EachApp shows them.
func (t *tally) countApps(state *management.State, cluster string, h *holding) {
	if !h.serves() {
		t.apps[health.Unknown] = int32(len(state.Apps.InCluster(cluster)))
		return
	}
	for status, count := range h.apps.counts {
		t.apps[status] = int32(count)
	}
	ofArgoCD := func(a reportedApp) bool { return a.state.Value().ofArgoCD() }
	for _, application := range state.Apps.InCluster(cluster) {
		if !slices.ContainsFunc(h.apps.named(application.Name), ofArgoCD) {
			t.apps[health.Unknown]++
		}
	}
	if len(state.Apps.InCluster("")) == 0 {
		return
	}
	for _, app := range h.apps.items {
		if isUnplaced(state.Apps.Get(app.name)) && ofArgoCD(app) {
			t.apps[app.state.Value().health]--
			t.apps[health.Unknown]++
		}
	}
}

func isUnplaced(application *apps.App) bool { return application != nil && application.Cluster == "" }
