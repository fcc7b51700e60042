package api

import (
	"context"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/shoal-fleet/shoal/hub/internal/fleet"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/protocol"
)

// fleetWatch is what a client has been told of clusters and apps.
type fleetWatch struct {
	cursor       fleet.Cursor
	sentClusters map[string]*protocol.Cluster
	// sentApps is by cluster; "" has the Applications with no cluster.
	sentApps map[string]*sentApps
	appCount int
}

type sentApps struct {
	mark fleet.AppsMark
	apps map[string]*protocol.App
}

// sendFleet looks only at the clusters that have changed, where the fleet can tell which.
func (w *watch) sendFleet(ctx context.Context, clusters []*registry.Cluster) {
	changed, all := w.Fleet.Changes(&w.cursor, w.State)
	if all {
		changed = slices.AppendSeq(slices.Collect(maps.Keys(w.sentClusters)), maps.Keys(w.sentApps))
	}
	left := slices.DeleteFunc(slices.Clone(changed), func(id string) bool { return id == "" || registry.Find(clusters, id) != nil })
	if !all {
		clusters = registry.Pick(clusters, slices.Values(changed))
	}
	if w.topics["clusters"] {
		w.sendClusters(ctx, clusters, left)
	}
	if w.topics["apps"] {
		w.sendApps(ctx, clusters, left)
	}
}

// sendClusters takes those that may have changed, and the IDs of those that may have left the watch.
func (w *watch) sendClusters(ctx context.Context, clusters []*registry.Cluster, left []string) {
	before := len(w.sentClusters)
	var events []*protocol.WatchEvent
	for _, c := range w.Fleet.Describe(w.State, clusters...) {
		if old := w.sentClusters[c.Id]; old == nil || !sameCluster(old, c) {
			events = append(events, &protocol.WatchEvent{Type: peer.EventType(old != nil, true), Cluster: c})
		}
		w.sentClusters[c.Id] = c
	}
	for _, id := range left {
		if gone := w.sentClusters[id]; gone != nil {
			events = append(events, &protocol.WatchEvent{Type: protocol.EventDeleted, Cluster: gone})
			delete(w.sentClusters, id)
		}
	}
	w.draw(ctx, len(w.sentClusters)-before, 2*sentBytes)
	w.send(ctx, events...)
}

// sameCluster leaves out the times that move at every confirmation.
func sameCluster(a, b *protocol.Cluster) bool {
	x, y := a.Info, b.Info
	return a.State == b.State && a.Apps == b.Apps && a.Owner == b.Owner && a.Name == b.Name &&
		a.Server == b.Server && a.Project == b.Project &&
		a.ClusterResources == b.ClusterResources && a.Freshness.GetStale() == b.Freshness.GetStale() &&
		slices.Equal(a.Holders, b.Holders) && slices.Equal(a.MovingTo, b.MovingTo) && slices.Equal(a.MovingFrom, b.MovingFrom) &&
		slices.Equal(a.Namespaces, b.Namespaces) && maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations) &&
		x.ServerVersion == y.ServerVersion && x.ApplicationsCount == y.ApplicationsCount && len(x.ApiVersions) == len(y.ApiVersions) &&
		x.ConnectionState.GetStatus() == y.ConnectionState.GetStatus() &&
		x.ConnectionState.GetMessage() == y.ConnectionState.GetMessage() &&
		equalMessages(x.CacheInfo, y.CacheInfo) && equalMessages(a.Progress, b.Progress) &&
		slices.EqualFunc(a.Problems, b.Problems, equalMessages)
}

func equalMessages[M interface {
	comparable
	proto.Message
}](a, b M) bool {
	return a == b || proto.Equal(a, b)
}

func (w *watch) sendApps(ctx context.Context, clusters []*registry.Cluster, left []string) {
	update := func(cluster string, mark fleet.AppsMark, each func(visit func(fleet.App))) {
		sent, known := w.sentApps[cluster]
		if !known {
			sent = &sentApps{}
			w.sentApps[cluster] = sent
		}
		if known && sent.mark == mark && cluster != "" {
			return
		}
		sent.mark = mark
		if mark.Behind && len(sent.apps) > 0 {
			// Older data says nothing of what has changed.
			each = func(func(fleet.App)) {}
		}
		w.replaceApps(ctx, sent, mark.Served && !mark.Behind, each)
	}
	names := w.apps.name.Names()
	w.Fleet.PrepareApps(clusters, names)
	for _, c := range clusters {
		update(c.ID, w.Fleet.AppsMark(w.State, c.ID), func(visit func(fleet.App)) { w.Fleet.EachApp(w.State, c, names, visit) })
	}
	update("", fleet.AppsMark{Served: true}, func(visit func(fleet.App)) { w.eachUnplaced(w.appsRequest(), visit) })
	for _, id := range left {
		if gone := w.sentApps[id]; gone != nil {
			w.replaceApps(ctx, gone, true, func(func(fleet.App)) {})
			delete(w.sentApps, id)
		}
	}
}

// replaceApps sends how a cluster's apps differ from what the client has.
func (w *watch) replaceApps(ctx context.Context, sent *sentApps, served bool, each func(visit func(fleet.App))) {
	current := map[string]*protocol.App{}
	each(func(app fleet.App) {
		if w.apps.matches(app) {
			current[app.Name+"/"+app.Namespace] = w.apps.describe(app)
		}
	})
	var events []*protocol.WatchEvent
	for name, old := range sent.apps {
		if current[name] == nil && served {
			events = append(events, &protocol.WatchEvent{Type: protocol.EventDeleted, App: old})
		} else if current[name] == nil {
			// Nobody can look, which is not the same as gone.
			current[name] = proto.CloneOf(old)
			current[name].Freshness.Stale = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(current)) {
		if old, app := sent.apps[name], current[name]; old == nil || !sameApp(old, app) {
			events = append(events, &protocol.WatchEvent{Type: peer.EventType(old != nil, true), App: app})
		}
	}
	w.draw(ctx, len(current)-len(sent.apps), sentBytes)
	w.appCount += len(current) - len(sent.apps)
	if w.appCount > maxWatched {
		w.fail(tooWide("apps"))
	}
	sent.apps = current
	w.send(ctx, events...)
}

func sameApp(a, b *protocol.App) bool {
	return a.Health.Status == b.Health.Status && a.Health.Message == b.Health.Message && a.Freshness.Stale == b.Freshness.Stale &&
		a.Expected == b.Expected && a.Source == b.Source && a.Group == b.Group && a.ApplicationSet == b.ApplicationSet &&
		slices.Equal(a.Images, b.Images) && maps.Equal(a.Labels, b.Labels)
}
