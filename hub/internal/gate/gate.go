// Package gate decides whether a release is ready everywhere that it is
// expected. It passes only on what it has judged: whatever it cannot see counts
// against the release. It does no I/O of its own.
package gate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/shoal-fleet/shoal/hub/internal/router"
	"github.com/shoal-fleet/shoal/internal/filter"
	"github.com/shoal-fleet/shoal/internal/health"
	"github.com/shoal-fleet/shoal/internal/settings"
	"github.com/shoal-fleet/shoal/protocol"
)

const (
	parallelTrees = 16
	// maxBlamed bounds the items whose objects at fault are named.
	maxBlamed = 20
)

// Question is a selection of apps, and what they must run.
type Question struct {
	// Each of Apps and Namespaces must match some app.
	Apps       filter.Apps
	Namespaces *filter.Text
	Images     filter.Images
	// NamesClusters means that the apps are expected in each of the fleet's Clusters.
	NamesClusters bool
	// Faults asks for the objects at fault.
	Faults bool
}

// App is a selected app, as its agent last reported it.
type App struct {
	*protocol.App
	// Readiness is nil if the agent is of an older release.
	Readiness *protocol.Readiness
	// In reports whether the app is in one of some namespaces.
	In func(*filter.Text) bool
}

// Fleet is what the hub knows of the selected clusters.
type Fleet struct {
	Clusters []string
	Apps     []App
	// Missing clusters have no data, and Unseen ones no current data.
	Missing, Unseen []*protocol.MissingCluster
	// Stale means that the hub's view of clusters and Applications is.
	Stale bool
	// Tree asks the holder of an app's cluster.
	Tree func(context.Context, *protocol.App) (*protocol.Tree, error)
}

// target is an item of the verdict.
type target struct {
	*protocol.GateItem
	// app is nil where there is nothing to ask about.
	app       *App
	freshness *protocol.Freshness
}

// Decide looks once. Reports are enough for a no; a yes is confirmed with each cluster's holder.
func Decide(ctx context.Context, q Question, fleet Fleet) *protocol.Gate {
	targets, obstacle := expect(q, fleet)
	for _, t := range targets {
		if t.app != nil {
			t.judge(q, t.app.Health, t.app.Freshness, t.app.Readiness)
		}
	}
	unready := func(t *target) bool { return !t.Ready }
	// An agent of an older release reports too little for either answer.
	withTrees(ctx, fleet, targets, func(t *target) bool { return t.app.Readiness == nil }, q.confirm)
	if obstacle == "" && !slices.ContainsFunc(targets, unready) {
		withTrees(ctx, fleet, targets, func(t *target) bool { return t.app.Readiness != nil }, q.confirm)
	}
	if obstacle == "" && fleet.Stale {
		obstacle = "the hub's view of clusters and Applications is stale, so the expected clusters are not certain"
	}
	if q.Faults {
		blamed := 0
		withTrees(ctx, fleet, targets, func(t *target) bool {
			if !t.Ready {
				blamed++
			}
			return !t.Ready && blamed <= maxBlamed
		}, q.blame)
	}
	verdict := &protocol.Gate{
		Ready: obstacle == "" && !slices.ContainsFunc(targets, unready), Reason: obstacle, Freshness: &protocol.Freshness{},
	}
	for _, t := range targets {
		t.Reason = strings.Join(t.Reasons, "; ")
		verdict.Items = append(verdict.Items, t.GateItem)
		router.JoinFreshness(verdict.Freshness, t.freshness)
	}
	return verdict
}

func withTrees(ctx context.Context, fleet Fleet, targets []*target, wanted func(*target) bool, use func(*target, *protocol.Tree, error)) {
	var group errgroup.Group
	group.SetLimit(parallelTrees)
	for _, t := range targets {
		if t.app != nil && wanted(t) {
			group.Go(func() error {
				tree, err := fleet.Tree(ctx, t.app.App)
				use(t, tree, err)
				return nil
			})
		}
	}
	_ = group.Wait() // use has had the errors
}

// expect lists the targets: in the named clusters, else in the Applications' destinations, else wherever the app runs.
func expect(q Question, fleet Fleet) (targets []*target, obstacle string) {
	add := func(app, cluster string, status health.Status, reason string) {
		targets = append(targets, &target{
			GateItem: &protocol.GateItem{App: app, Cluster: cluster, Health: status.String(), Reasons: []string{reason}},
		})
	}
	missing, declared := router.Reasons(fleet.Missing), map[string]bool{}
	for _, app := range fleet.Apps {
		declared[app.Name] = declared[app.Name] || app.Expected
	}
	// With no Application to say where an app belongs, a silent cluster might hold it.
	anywhere := false
	inCluster := map[string][]App{}
	for _, app := range fleet.Apps {
		leftover := declared[app.Name] && !app.Expected && !byOtherTool(app)
		if leftover && !q.NamesClusters {
			continue
		}
		anywhere = anywhere || !declared[app.Name]
		inCluster[app.Cluster] = append(inCluster[app.Cluster], app)
		switch reason, silent := missing[app.Cluster]; {
		case app.Cluster == "":
			add(app.Name, "", health.Unknown, cmp.Or(app.Health.GetMessage(), "its destination is not a registered cluster"))
		case silent:
			add(app.Name, app.Cluster, health.Unknown, "the cluster cannot answer: "+reason)
		default:
			targets = append(targets, &target{GateItem: &protocol.GateItem{App: app.Name, Cluster: app.Cluster}, app: &app})
		}
		targets[len(targets)-1].Namespace = app.Namespace
	}
	unseen := router.Reasons(slices.Concat(fleet.Missing, fleet.Unseen))
	for _, cluster := range fleet.Clusters {
		reason, silent := unseen[cluster]
		absent := q.unmatched(inCluster[cluster])
		switch {
		case silent && inCluster[cluster] == nil && q.NamesClusters:
			add(q.Apps.String(), cluster, health.Unknown, "the cluster cannot answer: "+reason)
		case silent && inCluster[cluster] == nil && anywhere:
			add(q.Apps.String(), cluster, health.Unknown,
				"the cluster cannot answer, and the app may be in it: "+reason+"; if it never ran there, add --except "+cluster)
		case q.NamesClusters && (absent != "" || inCluster[cluster] == nil):
			add(cmp.Or(absent, q.Apps.String()), cluster, health.Missing, "the app is not in this cluster")
		}
	}
	slices.SortStableFunc(targets, func(a, b *target) int {
		return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.App, b.App), cmp.Compare(a.Namespace, b.Namespace))
	})
	return targets, q.obstacle(fleet, len(targets))
}

func byOtherTool(app App) bool {
	return app.Source == settings.SourceHelm.String() || app.Source == settings.SourceFlux.String()
}

// unmatched returns the first of the question's apps that is not among some apps, or "".
func (q Question) unmatched(apps []App) string {
	for i := range q.Apps {
		if one := q.Apps[i : i+1]; !slices.ContainsFunc(apps, func(app App) bool { return one.Match(app.Name, app.In) }) {
			return one.String()
		}
	}
	return ""
}

func (q Question) obstacle(fleet Fleet, targets int) string {
	const remedy = "; `shoal apps` lists what runs where"
	switch {
	case q.NamesClusters && len(fleet.Clusters) == 0:
		return "no cluster matches the selection; `shoal clusters -o wide` shows their labels"
	case targets == 0 && len(fleet.Unseen) > 0:
		return fmt.Sprintf("no app matches the selection, but cluster %s cannot answer: %s",
			fleet.Unseen[0].Cluster, fleet.Unseen[0].Reason)
	case targets == 0:
		return "no app matches the selection" + remedy
	case len(fleet.Apps) == 0:
		return ""
	}
	if absent := q.unmatched(fleet.Apps); absent != "" {
		return fmt.Sprintf("no app matches %q%s", absent, remedy)
	}
	for _, namespace := range q.Namespaces.Each() {
		if !slices.ContainsFunc(fleet.Apps, func(app App) bool { return app.In(namespace) }) {
			return fmt.Sprintf("no app matches in namespace %q%s", namespace, remedy)
		}
	}
	return ""
}
