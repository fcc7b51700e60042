// Package gate decides whether a release is healthy everywhere that it is
// expected. Whatever it cannot see counts against the release.
package gate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/shoal-fleet/shoal/cmd/shoal/internal/connect"
	"github.com/shoal-fleet/shoal/internal/filter"
	"github.com/shoal-fleet/shoal/protocol"
)

const (
	healthy          = "Healthy"
	parallelRequests = 8
)

// Gate is a selection of apps and what they must run.
type Gate struct {
	Hub       *connect.Hub
	Selection *protocol.ListAppsRequest
	Images    []Image
}

// Report is the outcome of one look at the fleet.
type Report struct {
	Ready bool `json:"ready"`
	// Reason is an obstacle that belongs to no one target.
	Reason string    `json:"reason"`
	Items  []*Target `json:"items"`
}

// Target is one app in one cluster in which it is expected.
type Target struct {
	App     string `json:"app"`
	Cluster string `json:"cluster"`
	Ready   bool   `json:"ready"`
	Health  string `json:"health"`
	// Reason says why it is not ready.
	Reason string  `json:"reason"`
	Faults []Fault `json:"faults"`

	summary *protocol.App
}

// Check looks once. The hub's summaries are enough for a no; a yes is confirmed with each cluster's holder.
func (g *Gate) Check(ctx context.Context) (*Report, error) {
	named, err := g.namedClusters(ctx)
	if err != nil {
		return nil, err
	}
	apps, err := g.Hub.AllApps(ctx, g.Selection)
	if err != nil {
		return nil, err
	}
	r := g.expect(apps, named)
	if err := r.each(ctx, g.judge); err != nil || !r.allReady() {
		return r, err
	}
	if err := r.each(ctx, g.confirm); err != nil || !r.allReady() {
		return r, err
	}
	status, err := g.Hub.GetStatus(ctx, &protocol.GetStatusRequest{})
	if err != nil {
		return nil, err
	} else if r.Ready = !status.GetRegistration().GetStale(); !r.Ready {
		r.Reason = "the hub's view of clusters and Applications is stale, so the expected clusters are not certain"
	}
	return r, nil
}

func (r *Report) allReady() bool {
	return r.Reason == "" && !slices.ContainsFunc(r.Items, func(t *Target) bool { return !t.Ready })
}

func (r *Report) each(ctx context.Context, visit func(context.Context, *Target) error) error {
	var group errgroup.Group
	group.SetLimit(parallelRequests)
	for _, target := range r.Items {
		if target.summary != nil && target.Cluster != "" {
			group.Go(func() error { return visit(ctx, target) })
		}
	}
	return group.Wait()
}

func (g *Gate) namesClusters() bool {
	return g.Selection.Cluster != "" || g.Selection.ClusterSelector != ""
}

// namedClusters returns the IDs of the clusters that the selection itself expects.
func (g *Gate) namedClusters(ctx context.Context) (ids []string, err error) {
	for _, name := range filter.Split(g.Selection.Cluster) {
		cluster, err := g.Hub.GetCluster(ctx, &protocol.GetClusterRequest{Cluster: name})
		if err != nil {
			return nil, err
		}
		ids = append(ids, cluster.Id)
	}
	if g.Selection.ClusterSelector == "" {
		return ids, nil
	}
	matches, err := g.Hub.AllClusters(ctx, g.Selection.ClusterSelector)
	var selected []string
	for _, cluster := range matches.GetItems() {
		if ids == nil || slices.Contains(ids, cluster.Id) {
			selected = append(selected, cluster.Id)
		}
	}
	return selected, err
}

// expect lists the targets: the named clusters, else the Applications' destinations, else wherever the app runs.
func (g *Gate) expect(apps *protocol.ListAppsResponse, named []string) *Report {
	r, declared, covered, missing := &Report{Items: []*Target{}}, map[string]bool{}, map[string]bool{}, map[string]string{}
	for _, m := range apps.Missing {
		missing[m.Cluster] = "the cluster cannot answer: " + m.Reason
	}
	for _, app := range apps.Items {
		declared[app.Name] = declared[app.Name] || app.Expected
	}
	add := func(app, cluster, health, reason string, summary *protocol.App) {
		r.Items, covered[cluster] = append(r.Items, &Target{App: app, Cluster: cluster, Health: health, Reason: reason, Faults: []Fault{}, summary: summary}), true
	}
	// With no Application to say where an app belongs, a silent cluster might hold it.
	anywhere := false
	for _, app := range apps.Items {
		if anywhere = anywhere || !declared[app.Name]; app.Cluster == "" {
			add(app.Name, "", app.GetHealth().GetStatus(), cmp.Or(app.GetHealth().GetMessage(), "its destination is not a registered cluster"), nil)
		} else if reason, silent := missing[app.Cluster]; g.namesClusters() || app.Expected || !declared[app.Name] {
			if add(app.Name, app.Cluster, app.GetHealth().GetStatus(), reason, app); silent {
				r.Items[len(r.Items)-1].summary = nil
			}
		}
	}
	for _, m := range apps.Missing {
		if !covered[m.Cluster] && (slices.Contains(named, m.Cluster) || anywhere) {
			add(g.Selection.App, m.Cluster, "Unknown", missing[m.Cluster], nil)
		}
	}
	for _, cluster := range named {
		if !covered[cluster] {
			add(g.Selection.App, cluster, "Missing", "the app is not in this cluster", nil)
		}
	}
	if g.namesClusters() && len(named) == 0 {
		r.Reason = "no cluster matches the selection; `shoal clusters -o wide` shows their labels"
	} else if len(r.Items) == 0 {
		r.Reason = "no app matches the selection; `shoal apps` lists what runs where"
	}
	slices.SortStableFunc(r.Items, func(a, b *Target) int { return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.App, b.App)) })
	return r
}

func (g *Gate) judge(ctx context.Context, t *Target) error {
	return g.decide(ctx, t, t.summary.Health, t.summary.Freshness, t.summary.Images)
}

func (g *Gate) confirm(ctx context.Context, t *Target) error {
	tree, err := g.Hub.GetTree(ctx, &protocol.GetTreeRequest{App: t.App, Cluster: t.Cluster})
	if err != nil {
		t.Ready, t.Reason = false, err.Error()
		return ctx.Err()
	}
	var running []string
	for _, node := range tree.Nodes {
		if isPod(node) {
			running = append(running, node.Images...)
		}
	}
	return g.decide(ctx, t, tree.Health, tree.Freshness, running)
}

func (g *Gate) decide(ctx context.Context, t *Target, health *protocol.Health, freshness *protocol.Freshness, running []string) (err error) {
	switch t.Health = health.GetStatus(); {
	case freshness == nil || freshness.Stale:
		t.Reason = "the cluster's data is stale"
	case t.Health != healthy:
		t.Reason = cmp.Or(health.GetMessage(), "the app is "+cmp.Or(t.Health, "not judged yet"))
	default:
		t.Reason, err = g.wrongImage(ctx, t, running)
	}
	t.Ready = t.Reason == "" && err == nil
	return err
}

func (g *Gate) wrongImage(ctx context.Context, t *Target, running []string) (string, error) {
	for _, image := range g.Images {
		others := slices.Compact(slices.Sorted(slices.Values(image.others(running))))
		if !image.runsIn(running) && len(others) > 0 {
			return fmt.Sprintf("runs %s, not %s", strings.Join(others, ", "), image.text), nil
		} else if !image.runsIn(running) {
			return "no Pod runs " + image.text, nil
		} else if len(others) == 0 {
			continue
		}
		pods, err := g.outdatedPods(ctx, t, image)
		if err != nil {
			return err.Error(), ctx.Err()
		} else if len(pods) > 0 {
			return "still runs " + strings.Join(others, ", "), nil
		}
	}
	return "", nil
}

// outdatedPods leaves out Pods that have finished, as those of old Jobs, since they run nothing.
func (g *Gate) outdatedPods(ctx context.Context, t *Target, image Image) ([]*protocol.Resource, error) {
	found, err := g.Hub.SearchAll(ctx, &protocol.SearchRequest{Cluster: t.Cluster, App: t.App, Group: "core", Kind: "Pod"}, 0)
	if err != nil {
		return nil, err
	} else if doubts := append(found.Missing, found.Incomplete...); len(doubts) > 0 {
		return nil, fmt.Errorf("its Pods cannot be checked: %s", doubts[0].Reason)
	}
	return slices.DeleteFunc(found.Items, func(pod *protocol.Resource) bool {
		phase := pod.Summary["phase"]
		return phase == "Succeeded" || phase == "Failed" || len(image.others(pod.Images)) == 0
	}), nil
}

func isPod(node *protocol.ResourceNode) bool { return node.Group == "" && node.Kind == "Pod" }
