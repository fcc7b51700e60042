package fleet

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/shoal-fleet/shoal/hub/internal/router"
	"github.com/shoal-fleet/shoal/internal/management"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/protocol"
)

const unmonitoredMessage = "Cluster has no applications and is not being monitored."

func (h *holding) serves() bool { return h != nil && h.Phase == peer.Phase_PHASE_SERVING }

func (h *holding) hasCache() bool { return h.Phase >= peer.Phase_PHASE_LISTING }

func (h *holding) failed() bool { return h.Info.GetConnectionState().GetStatus() == "Failed" }

func (h *holding) lost() bool { return h.link.silence() > lostAfter }

// outdated means that what the holder calls current is not.
func (h *holding) outdated() bool { return h.behind || h.lost() }

func (h *holding) freshness() *protocol.Freshness {
	if !h.serves() {
		return &protocol.Freshness{Stale: true}
	} else if h.outdated() {
		return &protocol.Freshness{Stale: true, ConfirmedAt: h.Freshness.GetConfirmedAt()}
	}
	return h.Freshness
}

// cost orders the holders of a cluster, best first. Each test outweighs all later ones.
func (h *holding) cost() (cost int) {
	for _, bad := range [...]bool{
		!h.serves(), h.link.silence() > suspectAfter, !h.hasCache(), h.behind,
		h.failed(), h.Freshness.GetStale(), len(h.Problems) > 0, !h.CaughtUp, h.RootsOnly, h.Rank == 0,
	} {
		cost <<= 1
		if bad {
			cost++
		}
	}
	return cost<<16 + int(min(h.Rank, 1<<16-1))
}

func byCost(a, b *holding) int {
	return cmp.Or(a.cost()-b.cost(), cmp.Compare(a.link.name, b.link.name))
}

// ranked and best need the fleet's lock.
func (f *Fleet) ranked(cluster string) []*holding {
	return slices.SortedFunc(slices.Values(f.holdings[cluster]), byCost)
}

func (f *Fleet) best(cluster string) *holding {
	if all := f.holdings[cluster]; len(all) > 0 {
		return slices.MinFunc(all, byCost)
	}
	return nil
}

// Holders returns the agents that hold a cluster or should, best first.
func (f *Fleet) Holders(cluster string) []router.Holder {
	f.mu.RLock()
	defer f.mu.RUnlock()
	ranked := f.ranked(cluster)
	holders := make([]router.Holder, len(ranked))
	for i, h := range ranked {
		holders[i] = router.Holder{
			Name: h.link.name, Conn: h.link.conn, Level: h.link.report.GetLevel(), Problems: len(h.Problems),
			Serving: h.serves(), Fresh: !h.freshness().GetStale(), Responsive: h.link.silence() <= suspectAfter,
			Behind: h.behind, Expected: f.ledgers[cluster].lacking(h.reached, true),
		}
	}
	return holders
}

// Responsive returns the agents that report, for a question that needs no cache.
func (f *Fleet) Responsive() (agents []router.Holder) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	for _, l := range f.sortedLinks() {
		if l.reports() {
			agents = append(agents, router.Holder{Name: l.name, Conn: l.conn, Level: l.report.Level, Serving: true, Responsive: true})
		}
	}
	return agents
}

// WhyNoData explains a cluster that no agent serves, and is "" for any other.
func (f *Fleet) WhyNoData(cluster string) string {
	c := f.Registrations().Cluster(cluster)
	if c == nil {
		return "it is not registered any more"
	}
	if missing := f.Missing([]*registry.Cluster{c}); len(missing) > 0 {
		return missing[0].Reason
	}
	return ""
}

// stateOf gives a cluster's state from its best holder, which may be nil.
func stateOf(c *registry.Cluster, h *holding) string {
	switch {
	case c.Pending != "":
		return protocol.ClusterPending
	case c.Skip:
		return protocol.ClusterSkipped
	case h == nil || (h.Phase == peer.Phase_PHASE_WAITING && h.Reason != ""):
		return protocol.ClusterUnowned
	case h.Phase == peer.Phase_PHASE_UNMONITORED:
		return protocol.ClusterUnmonitored
	case h.failed():
		return protocol.ClusterFailed
	case !h.serves():
		return protocol.ClusterSyncing
	case len(h.Problems) > 0:
		return protocol.ClusterDegraded
	case h.freshness().GetStale():
		return protocol.ClusterStale
	}
	return protocol.ClusterSynced
}

// whyNoData explains a cluster that no agent serves. It needs the fleet's lock.
func (f *Fleet) whyNoData(c *registry.Cluster, h *holding) string {
	if h != nil && h.refusal != "" {
		return h.refusal
	}
	switch stateOf(c, h) {
	case protocol.ClusterPending:
		return "it is pending: " + c.Pending
	case protocol.ClusterSkipped:
		return "it is skipped; remove its argocd.argoproj.io/skip-reconcile annotation to have it cached"
	case protocol.ClusterUnmonitored:
		return "it has no Applications and is not being monitored; a search, a watch or a query that names it starts its cache"
	case protocol.ClusterFailed:
		return "it has not been synced: " + h.Info.GetConnectionState().GetMessage()
	case protocol.ClusterSyncing:
		if p := h.Progress; p != nil {
			return fmt.Sprintf("it is still syncing (%d of %d kinds, %d objects); try again shortly", p.Done, p.Total, p.Resources)
		}
		return "it is still syncing (its cache is being started); try again shortly"
	}
	if h != nil {
		return h.Reason + "; add agents or raise their memory limit"
	}
	return f.whyUnowned()
}

func (f *Fleet) whyUnowned() string {
	reporting, limited := 0, 0
	for _, l := range f.links {
		if l.report.GetPlacementHash() != "" {
			reporting++
			if l.report.Capacity > 0 {
				limited++
			}
		}
	}
	switch {
	case !f.Complete():
		return "the hub is starting and has not heard from its holders yet; try again shortly"
	case len(f.links) == 0:
		return "no agent holds it, because the hub sees no agent; start one with --join"
	case reporting == limited && limited == len(f.links):
		return "no agent holds it: it is new, or it does not fit within any agent's memory limit; if this lasts, " +
			"add agents or raise their limit"
	}
	return "no agent holds it yet; see `shoal agents` if this lasts"
}

// Describe returns clusters as the API shows them.
func (f *Fleet) Describe(state *management.State, clusters ...*registry.Cluster) []*protocol.Cluster {
	f.summarize(clusters, true, always)
	f.mu.RLock()
	defer f.mu.RUnlock()
	described := make([]*protocol.Cluster, len(clusters))
	for i, c := range clusters {
		described[i] = f.describe(c)
		if f.restricted(c.ID) {
			f.narrow(described[i])
		}
		described[i].Info.ApplicationsCount = uint32(state.Apps.Count(c.ID))
		var counted tally
		counted.countApps(state, c.ID, f.shown(f.best(c.ID)))
		for _, count := range counted.apps {
			described[i].Apps += uint32(count)
		}
	}
	return described
}

func (f *Fleet) describe(c *registry.Cluster) *protocol.Cluster {
	out := &protocol.Cluster{
		Id: c.ID, Name: c.Name, Server: c.Server, Labels: c.Labels, Annotations: c.Annotations,
		Namespaces: c.Namespaces, ClusterResources: c.ClusterResources, Project: c.Project,
		Source: c.Source, Aliases: c.Aliases, Properties: c.Properties, Connector: describeConnector(c.Admission),
		Info: &protocol.ClusterInfo{ConnectionState: &protocol.ConnectionState{Status: "Unknown"}, CacheInfo: &protocol.CacheInfo{}},
	}
	var best *holding
	ranked := f.ranked(c.ID)
	if len(ranked) > 0 && !c.Skip {
		best = f.shown(ranked[0])
	}
	out.State, out.Freshness = stateOf(c, best), best.freshness()
	if out.State == protocol.ClusterUnowned || c.Skip {
		out.Info.ConnectionState.Message = f.whyNoData(c, best)
		return out
	}
	if best.refusal != "" {
		out.State, out.Info.ConnectionState.Message = protocol.ClusterUnowned, best.refusal
		return out
	}
	out.Owner, out.Problems, out.Progress = best.link.name, best.Problems, best.Progress
	out.RootsOnly = best.RootsOnly || (best.link.report != nil && best.link.report.Level == 0)
	if info := best.Info; info != nil {
		out.Info.ConnectionState, out.Info.ServerVersion, out.Info.ApiVersions = info.ConnectionState, info.ServerVersion, info.ApiVersions
		out.Info.CacheInfo = cmp.Or(info.CacheInfo, out.Info.CacheInfo)
	} else if out.State == protocol.ClusterUnmonitored {
		out.Info.ConnectionState.Message = unmonitoredMessage
	}
	handingOver := slices.ContainsFunc(ranked, func(h *holding) bool { return h.Rank == 0 })
	for _, h := range ranked {
		// While some agent serves, one that is still building its cache is not a holder yet.
		if h.serves() || (h.hasCache() && !best.serves()) {
			out.Holders = append(out.Holders, h.link.name)
		}
		if h.Rank == 0 {
			out.MovingFrom = append(out.MovingFrom, h.link.name)
		} else if best.serves() && (!h.serves() || (handingOver && !h.CaughtUp)) {
			out.MovingTo = append(out.MovingTo, h.link.name)
		}
	}
	return out
}

// Missing explains those of the clusters that no agent serves.
func (f *Fleet) Missing(clusters []*registry.Cluster) []*protocol.MissingCluster {
	defer f.read()()
	var missing []*protocol.MissingCluster
	for _, c := range f.unusual(clusters) {
		if h := f.shown(f.best(c.ID)); !h.serves() {
			missing = append(missing, &protocol.MissingCluster{Cluster: c.ID, Reason: f.whyNoData(c, h)})
		}
	}
	return missing
}

// Incomplete explains those of the clusters that are served from stale data, or with parts that cannot be read.
func (f *Fleet) Incomplete(clusters []*registry.Cluster) []*protocol.MissingCluster {
	f.summarize(clusters, false, troubled)
	defer f.read()()
	var incomplete []*protocol.MissingCluster
	for _, c := range f.unusual(clusters) {
		if h := f.shown(f.best(c.ID)); h.serves() {
			incomplete = router.AppendIncomplete(incomplete, c.ID, h.freshness(), h.Problems)
		}
	}
	return incomplete
}

// Unseen explains those of the clusters that have no current data, so that any app may be in them.
func (f *Fleet) Unseen(clusters []*registry.Cluster) []*protocol.MissingCluster {
	f.summarize(clusters, false, troubled)
	defer f.read()()
	var unseen []*protocol.MissingCluster
	for _, c := range f.unusual(clusters) {
		switch h := f.shown(f.best(c.ID)); {
		case c.Skip:
		case !h.serves():
			unseen = append(unseen, &protocol.MissingCluster{Cluster: c.ID, Reason: f.whyNoData(c, h)})
		case h.failed() || (h.freshness().GetStale() && (len(h.Problems) == 0 || h.outdated())):
			unseen = router.AppendIncomplete(unseen, c.ID, h.freshness(), h.Problems)
		}
	}
	return unseen
}
