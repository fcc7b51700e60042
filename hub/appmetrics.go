package hub

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/shoal-fleet/shoal/hub/internal/fleet"
	"github.com/shoal-fleet/shoal/internal/filter"
	"github.com/shoal-fleet/shoal/internal/health"
	"github.com/shoal-fleet/shoal/internal/member"
)

// appMetrics exports the health of each app.
type appMetrics struct {
	enabled                                  bool
	namesText, selectorText, clusterSelector string
	limit                                    int

	names                  filter.Apps
	applications, clusters labels.Selector
}

func (m *appMetrics) registerFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&m.enabled, "app-metrics", false,
		"Export shoal_app_health, which shows the names of apps and clusters to whoever can reach /metrics")
	flags.StringVar(&m.namesText, "app-metrics-apps", "", "Export only these apps: names or globs, separated by commas")
	flags.StringVar(&m.selectorText, "app-metrics-selector", "", "Export only the Applications that this label selector matches")
	flags.StringVar(&m.clusterSelector, "app-metrics-cluster-selector", "",
		"Export only the apps of clusters that this label selector matches")
	flags.IntVar(&m.limit, "app-metrics-limit", 10_000, "The most series of shoal_app_health; the healthiest apps are left out first")
}

func (m *appMetrics) compile() error {
	if !m.enabled && m.namesText+m.selectorText+m.clusterSelector != "" {
		return errors.New("apps are selected for metrics, but --app-metrics is off; turn it on, or leave the selection out")
	} else if m.enabled && m.limit < 1 {
		return errors.New("--app-metrics-limit is under 1; give a number such as 10000")
	}
	var errs [3]error
	m.names, errs[0] = filter.CompileApps(m.namesText)
	m.applications, errs[1] = filter.Selector("--app-metrics-selector", m.selectorText)
	m.clusters, errs[2] = filter.Selector("--app-metrics-cluster-selector", m.clusterSelector)
	return errors.Join(errs[:]...)
}

type appSeries struct{ app, namespace, cluster string }

func (m *appMetrics) collect(agents *fleet.Fleet, s member.Samples) {
	if !m.enabled || !agents.Complete() {
		return
	}
	state, found := agents.Registrations(), map[appSeries]health.Status{}
	visit := func(app fleet.App) {
		if m.selects(app) {
			// Apps of two sources can share their labels, and a double series would fail the whole scrape.
			series := appSeries{app.Name, app.Namespace, app.Cluster}
			found[series] = max(found[series], exportedHealth(app))
		}
	}
	for _, c := range state.Clusters {
		if m.clusters == nil || m.clusters.Matches(labels.Set(c.Labels)) {
			agents.EachApp(state, c, m.names.Names(), visit)
		}
	}
	if m.clusters == nil {
		for _, application := range state.Apps.InCluster("") {
			visit(fleet.Unplaced(application))
		}
	}
	kept := worstSeries(found, m.limit)
	for _, series := range kept {
		s.Gauge("shoal_app_health", "Always 1, with the health of an app in a cluster as a label.", 1,
			"app", series.app, "namespace", series.namespace, "cluster", series.cluster, "health", found[series].String())
	}
	s.Gauge("shoal_app_health_omitted", "Apps that --app-metrics-limit left out of shoal_app_health.", float64(len(found)-len(kept)))
}

func (m *appMetrics) selects(app fleet.App) bool {
	return m.names.Match(app.Name, app.In) &&
		(m.applications == nil || (app.Application != nil && m.applications.Matches(labels.Set(app.Application.Labels))))
}

// exportedHealth takes no good news from stale data, and keeps bad news, so that an outage ends no alert.
func exportedHealth(app fleet.App) health.Status {
	if app.Health() < health.Missing && app.Describe().Freshness.Stale {
		return health.Unknown
	}
	return app.Health()
}

// worstSeries gives the same ones on every hub. Degraded outranks Unknown, of which one lost cluster makes many.
func worstSeries(found map[appSeries]health.Status, limit int) []appSeries {
	all := slices.Collect(maps.Keys(found))
	if len(all) <= limit {
		return all
	}
	urgency := func(series appSeries) health.Status {
		if found[series] == health.Degraded {
			return health.Unknown + 1
		}
		return found[series]
	}
	slices.SortFunc(all, func(a, b appSeries) int {
		return cmp.Or(cmp.Compare(urgency(b), urgency(a)),
			cmp.Compare(a.app, b.app), cmp.Compare(a.cluster, b.cluster), cmp.Compare(a.namespace, b.namespace))
	})
	return all[:limit]
}
