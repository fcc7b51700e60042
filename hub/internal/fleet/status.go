package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shoal-fleet/shoal/internal/health"
	"github.com/shoal-fleet/shoal/internal/management"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/internal/version"
	"github.com/shoal-fleet/shoal/protocol"
	"github.com/shoal-fleet/shoal/shard"
)

const disagreement = " do not agree on placement yet"

// Status sums up some clusters. whole says that the caller may see all, and so
// also what concerns no one cluster.
func (f *Fleet) Status(state *management.State, clusters []*registry.Cluster, whole bool) *protocol.Status {
	status := &protocol.Status{
		Apps: map[string]uint32{}, Version: version.String(), Time: timestamppb.Now(),
		Registration: &protocol.Freshness{Stale: state.Stale || !state.Loaded},
	}
	if !state.ConfirmedAt.IsZero() {
		status.Registration.ConfirmedAt = timestamppb.New(state.ConfirmedAt)
	}
	f.PrepareApps(clusters, nil)
	defer f.read()()
	total, unsettled := f.census.total, f.agreement(state)
	if !f.seesAll() || !f.isAll(clusters) {
		total = tally{}
		for _, c := range clusters {
			total.add(new(f.tallyOf(state, c, f.shown(f.best(c.ID)))), 1)
		}
	}
	for _, c := range f.unusual(clusters) {
		if unsettled == "" && !c.Skip {
			unsettled = f.whyUnsettled(c.ID)
		}
		if h := f.shown(f.best(c.ID)); h != nil && h.Phase == peer.Phase_PHASE_FAILED && h.Reason != "" {
			status.Invalid = append(status.Invalid, &protocol.InvalidRegistration{Id: c.ID, Name: c.Name, Reason: h.Reason})
		}
	}
	status.Agents, status.Resources, status.Clusters = uint32(len(f.links)), uint32(total.resources), total.clusterCounts()
	if whole {
		total.apps[health.Unknown] += int32(len(state.Apps.InCluster("")))
		status.Warnings = f.warnings(state)
	}
	for verdict := health.Healthy; verdict <= health.Unknown; verdict++ {
		status.Apps[verdict.String()] = uint32(total.apps[verdict])
		status.HealthOrder = slices.Insert(status.HealthOrder, 0, verdict.String())
	}
	// Weights change as clusters are listed, so agents are bound to disagree meanwhile.
	if total.syncing > 0 && strings.HasSuffix(unsettled, disagreement) {
		unsettled = fmt.Sprintf("%d of %d clusters are syncing", total.syncing, len(clusters))
	}
	status.Settled, status.UnsettledReason = unsettled == "", unsettled
	for _, invalid := range state.Invalid {
		status.Invalid = append(status.Invalid, &protocol.InvalidRegistration{Id: invalid.ID, Name: invalid.Name, Reason: invalid.Reason})
	}
	return status
}

// agreement says why the agents do not yet act as one.
func (f *Fleet) agreement(state *management.State) (unsettled string) {
	var first *link
	for _, l := range f.sortedLinks() {
		switch {
		case unsettled != "":
		case !l.reports():
			unsettled = "agent " + l.name + " does not report"
		case l.state() != shard.Participant || l.report.PlacementHash == "":
			unsettled = "agent " + l.name + " is joining or leaving"
		case int(l.report.Participants) != len(f.links):
			unsettled = fmt.Sprintf("agent %s sees %d agents, and the hub %d", l.name, l.report.Participants, len(f.links))
		case first == nil:
			first = l
		case l.report.PlacementHash != first.report.PlacementHash:
			unsettled = "agents " + first.name + " and " + l.name + disagreement
		}
	}
	switch {
	case !state.Loaded:
		unsettled = "the cluster registrations have not been read"
	case len(f.links) == 0:
		unsettled = "the hub sees no agent"
	case unsettled == "" && f.census.total.unregistered > 0:
		unsettled = "a cluster that is no longer registered is still held"
	}
	return unsettled
}

// whyUnsettled says why a cluster is not yet where it should be.
func (f *Fleet) whyUnsettled(cluster string) string {
	holdings := f.holdings[cluster]
	anyServes := slices.ContainsFunc(holdings, (*holding).serves)
	for _, h := range holdings {
		switch {
		case h.Rank == 0:
			return "cluster " + cluster + " is moving away from " + h.link.name
		case h.Phase == peer.Phase_PHASE_UNMONITORED && !anyServes:
		case !h.CaughtUp || (anyServes && !h.serves()):
			return "cluster " + cluster + " is syncing on " + h.link.name
		}
	}
	// Under memory limits, placement may give a cluster fewer standbys.
	if len(holdings) == 0 || (len(holdings) < f.census.copies.possible && holdings[0].link.report.GetCapacity() == 0) {
		return "cluster " + cluster + " lacks a holder"
	}
	return ""
}

func (f *Fleet) warnings(state *management.State) (warnings []string) {
	if state.Stale || !state.Loaded {
		warnings = append(warnings, "registration is stale: "+cmp.Or(state.Problem, "it has not been read yet"))
	} else if state.Problem != "" {
		warnings = append(warnings, state.Problem)
	}
	if state.SettingsError != "" {
		warnings = append(warnings, state.SettingsError)
	}
	if state.PolicyError != "" {
		warnings = append(warnings, state.PolicyError)
	}
	if state.Policy != nil {
		warnings = append(warnings, state.Policy.Problems...)
	}
	for _, l := range f.sortedLinks() {
		for _, warning := range l.report.GetWarnings() {
			warnings = append(warnings, "agent "+l.name+": "+warning)
		}
		if l.report == nil && l.failure != nil && l.silence() > lostAfter {
			warnings = append(warnings, fmt.Sprintf("agent %s cannot be reached at %s: %v", l.name, l.address, l.failure))
		}
	}
	return warnings
}

func (f *Fleet) sortedLinks() []*link {
	return slices.SortedFunc(maps.Values(f.links), func(a, b *link) int {
		return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.address, b.address))
	})
}

// Agents describes the agents, counting only the given clusters.
func (f *Fleet) Agents(clusters []*registry.Cluster) []*protocol.Agent {
	f.summarize(clusters, false, always)
	f.mu.RLock()
	defer f.mu.RUnlock()
	var agents []*protocol.Agent
	byLink := map[*link]*protocol.Agent{}
	for _, l := range f.sortedLinks() {
		byLink[l] = &protocol.Agent{
			Name: l.name, State: l.stateName(), Zone: l.zone, Address: l.address,
			Version: l.report.GetVersion(), CapacityBytes: float64(l.report.GetCapacity()),
		}
		agents = append(agents, byLink[l])
	}
	for _, c := range clusters {
		best := f.best(c.ID)
		for _, h := range f.holdings[c.ID] {
			if agent := byLink[h.link]; h.hasCache() {
				agent.Clusters++
				shown := f.shown(h)
				agent.Resources += shown.Resources
				agent.LoadBytes += float64(shown.Bytes)
				if h == best {
					agent.Owned++
				}
			}
		}
	}
	return agents
}

func (l *link) stateName() string {
	switch {
	case !l.reports():
		return "Unreachable"
	case l.state() == shard.Participant:
		return "Active"
	case l.state() == shard.Terminating:
		return "Leaving"
	}
	return "Joining"
}
