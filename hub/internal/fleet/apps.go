package fleet

import (
	"github.com/shoal-fleet/shoal/internal/apps"
	"github.com/shoal-fleet/shoal/internal/health"
	"github.com/shoal-fleet/shoal/internal/management"
	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/protocol"
)

// App is one app in one cluster. It never changes.
type App struct {
	Name, Cluster string
	// Application is nil unless one expects the app in this cluster.
	Application *apps.App

	state     *appState
	servedBy  string
	freshness *protocol.Freshness
	// lost means that the holder has gone silent.
	lost bool
}

// Unplaced is the App of an Application whose destination is no registered cluster.
func Unplaced(application *apps.App) App {
	return App{Name: application.Name, Application: application, state: &appState{health: health.Unknown, message: application.Problem, stale: true}}
}

// Health is the app's status.
func (a App) Health() health.Status { return a.state.health }

// Describe returns the app as the API shows it.
func (a App) Describe() *protocol.App {
	out := &protocol.App{
		Name: a.Name, Cluster: a.Cluster, Group: a.Name, Images: a.state.images, ServedBy: a.servedBy,
		Health:    &protocol.Health{Status: a.state.health.String(), Message: a.state.message},
		Freshness: &protocol.Freshness{Stale: a.state.stale || a.lost, ConfirmedAt: a.freshness.GetConfirmedAt()},
	}
	if a.Application != nil {
		out.Expected, out.ApplicationSet, out.Labels = true, a.Application.ApplicationSet, a.Application.Labels
	}
	return out
}

// AppsMark changes when the apps of a cluster may have.
type AppsMark struct {
	// Served is false while only the cluster's Applications tell of its apps.
	Served       bool
	holder       *holding
	revision     uint64
	lost         bool
	applications **apps.App
}

// AppsMark lets a watch skip a cluster that has not changed.
func (f *Fleet) AppsMark(state *management.State, cluster string) (mark AppsMark) {
	if applications := state.Apps.InCluster(cluster); len(applications) > 0 {
		mark.applications = &applications[0]
	}
	f.mu.RLock()
	defer f.mu.RUnlock()
	if h := f.best(cluster); h.serves() {
		mark.Served, mark.holder, mark.revision, mark.lost = true, h, h.appsRevision, h.lost()
	}
	return mark
}

// EachApp visits a cluster's apps in no order, or only the one with the given
// name, and reports whether an agent serves the cluster. visit must not block.
func (f *Fleet) EachApp(state *management.State, c *registry.Cluster, only string, visit func(App)) (served bool) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	h := f.best(c.ID)
	app := App{Cluster: c.ID}
	emit := func(name string, s *appState) {
		app.Name, app.state, app.Application = name, s, state.Apps.Get(name)
		if app.Application != nil && app.Application.Cluster != c.ID {
			app.Application = nil
		}
		visit(app)
	}
	var reported map[string]*appState
	if served = h.serves(); served {
		reported, app.servedBy, app.freshness, app.lost = h.apps, h.link.name, h.Freshness, h.lost()
	}
	expected := state.Apps.InCluster(c.ID)
	if only == "" {
		for name, s := range reported {
			emit(name, s)
		}
	} else if expected = nil; reported[only] != nil {
		emit(only, reported[only])
	} else if application := state.Apps.Get(only); application != nil && application.Cluster == c.ID {
		expected = []*apps.App{application}
	}
	for _, application := range expected {
		if reported[application.Name] == nil {
			unknown := &appState{health: health.Unknown, message: "The cluster's agent has not reported this app yet", stale: true}
			if !served {
				unknown.message = "Cluster " + c.ID + " cannot answer: " + f.whyNoData(c, h)
			}
			emit(application.Name, unknown)
		}
	}
	return served
}

// Locate finds the clusters that have or expect an app. unknown are those
// where it may be unseen, because they have no current data.
func (f *Fleet) Locate(state *management.State, clusters []*registry.Cluster, app string) (found, unknown []*registry.Cluster) {
	expectedIn := ""
	if application := state.Apps.Get(app); application != nil {
		expectedIn = application.Cluster
	}
	f.mu.RLock()
	defer f.mu.RUnlock()
	for _, c := range clusters {
		has := c.ID == expectedIn
		for _, h := range f.holdings[c.ID] {
			has = has || h.apps[app] != nil
		}
		if has {
			found = append(found, c)
		}
	}
	for i := 0; len(found) == 0 && i < len(clusters); i++ {
		switch stateOf(clusters[i], f.best(clusters[i].ID)) {
		case protocol.ClusterUnowned, protocol.ClusterSyncing, protocol.ClusterFailed, protocol.ClusterStale:
			unknown = append(unknown, clusters[i])
		}
	}
	return found, unknown
}
