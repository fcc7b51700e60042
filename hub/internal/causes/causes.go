// Package causes merges what each cluster finds wrong with an app, so that one cause in many clusters is one entry.
package causes

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/shoal-fleet/shoal/internal/health"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/protocol"
)

// maxCauses bounds an explanation.
const maxCauses = 20

// group is one cause as each of its clusters has it, from the one in which it began.
type group []*peer.Finding

// groups puts the likeliest first: by rank, then the one in more clusters, then the one that began first.
func groups(answers map[string]*peer.Findings) []group {
	bySignature := map[string]group{}
	for _, cluster := range slices.Sorted(maps.Keys(answers)) {
		for _, finding := range answers[cluster].Items {
			if len(finding.GetCause().GetClusters()) == 1 {
				bySignature[finding.Signature] = append(bySignature[finding.Signature], finding)
			}
		}
	}
	for _, g := range bySignature {
		slices.SortStableFunc(g, func(a, b *peer.Finding) int { return peer.CompareOnsets(a.Cause.Since, b.Cause.Since) })
	}
	return slices.SortedFunc(maps.Values(bySignature), func(a, b group) int {
		return cmp.Or(cmp.Compare(a[0].Rank, b[0].Rank), len(b)-len(a),
			peer.CompareOnsets(a[0].Cause.Since, b[0].Cause.Since), cmp.Compare(a[0].Signature, b[0].Signature))
	})
}

// Witnesses picks some clusters to ask for details, so that each cause that will be shown has its share of them.
func Witnesses(answers map[string]*peer.Findings, count int) map[string]bool {
	all, picked := groups(answers), map[string]bool{}
	for i := range count {
		for _, g := range all[:min(len(all), maxCauses)] {
			if i < len(g) && len(picked) < count {
				picked[g[i].Cause.Clusters[0]] = true
			}
		}
	}
	return picked
}

// Merge fills in an explanation's causes and health.
func Merge(into *protocol.Explanation, answers map[string]*peer.Findings) {
	all := groups(answers)
	for _, g := range all[:min(len(all), maxCauses)] {
		into.Items = append(into.Items, g.merge())
	}
	into.MoreItems = uint32(max(len(all)-maxCauses, 0))
	for status := health.Unknown; status >= health.Healthy; status-- {
		entry := &protocol.ClustersByHealth{Status: status.String()}
		for cluster, answer := range answers {
			if answer.Health == entry.Status {
				entry.Clusters = append(entry.Clusters, cluster)
			}
		}
		slices.Sort(entry.Clusters)
		if len(entry.Clusters) > 0 {
			into.Health = append(into.Health, entry)
		}
	}
}

func (g group) merge() *protocol.Cause {
	first := g[0].Cause
	merged := &protocol.Cause{
		Reason: first.Reason, Message: first.Message, Since: first.Since, OrEarlier: first.OrEarlier,
		Health: first.Health, ChangesNote: g.note(),
	}
	for _, finding := range g {
		c := finding.Cause
		merged.Clusters, merged.ObjectCount = append(merged.Clusters, c.Clusters...), merged.ObjectCount+c.ObjectCount
		merged.OrEarlier = merged.Since != nil && (merged.OrEarlier || c.OrEarlier || c.Since == nil)
		for _, change := range c.Changes {
			merged.Changes = addChange(merged.Changes, change)
		}
		for _, event := range c.Events {
			alike := func(known *protocol.Event) bool {
				return known.Reason == event.Reason && known.Cluster != event.Cluster
			}
			if !slices.ContainsFunc(merged.Events, alike) && len(merged.Events) < peer.MaxCauseEvents {
				merged.Events = append(merged.Events, event)
			}
		}
	}
	// Each cluster names one object before any names a second.
	for i := range peer.MaxFailingObjects {
		for _, finding := range g {
			if objects := finding.Cause.Objects; i < len(objects) && len(merged.Objects) < peer.MaxFailingObjects {
				merged.Objects = append(merged.Objects, objects[i])
			}
		}
	}
	slices.Sort(merged.Clusters)
	slices.SortStableFunc(merged.Events, func(a, b *protocol.Event) int { return b.LastSeen.AsTime().Compare(a.LastSeen.AsTime()) })
	slices.SortStableFunc(merged.Changes, peer.CompareChanges)
	return merged
}

// note lets a doubt in one cluster outweigh the certainty of others, and names a cluster that does not speak for all.
func (g group) note() string {
	i := slices.IndexFunc(g, func(f *peer.Finding) bool {
		return f.Cause.ChangesNote != "" && f.Cause.ChangesNote != peer.NothingChanged
	})
	c := g[max(i, 0)].Cause
	if c.ChangesNote != "" && slices.ContainsFunc(g, func(f *peer.Finding) bool { return f.Cause.ChangesNote != c.ChangesNote }) {
		return fmt.Sprintf("%s (in %s)", c.ChangesNote, c.Clusters[0])
	}
	return c.ChangesNote
}

// addChange makes one entry of a change that was made in several clusters.
func addChange(changes []*protocol.Change, change *protocol.Change) []*protocol.Change {
	for _, known := range changes {
		same := known.Type == change.Type && known.Group == change.Group && known.Kind == change.Kind && known.Name == change.Name &&
			known.Manager == change.Manager &&
			slices.EqualFunc(known.Changes, change.Changes, func(a, b *protocol.FieldChange) bool { return proto.Equal(a, b) })
		if same && known.Cluster != change.Cluster && !slices.Contains(known.AlsoIn, change.Cluster) {
			known.AlsoIn = append(known.AlsoIn, change.Cluster)
			return changes
		}
	}
	if len(changes) < peer.MaxCauseChanges {
		changes = append(changes, proto.CloneOf(change))
	}
	return changes
}
