package api

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/shoal-fleet/shoal/hub/internal/fleet"
	"github.com/shoal-fleet/shoal/hub/internal/rollout"
	"github.com/shoal-fleet/shoal/internal/apps"
	"github.com/shoal-fleet/shoal/internal/budget"
	"github.com/shoal-fleet/shoal/internal/filter"
	"github.com/shoal-fleet/shoal/internal/health"
	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/protocol"
)

// appFilter selects and groups apps.
type appFilter struct {
	name                      filter.Apps
	namespace, applicationSet *filter.Text
	selector                  labels.Selector
	health                    []health.Status
	groupOf                   func(*apps.App) string
	// byGroup has name match an app's group too.
	byGroup bool
}

func compileAppFilter(r *protocol.ListAppsRequest) (*appFilter, error) {
	f := &appFilter{}
	var errs [5]error
	f.name, errs[0] = filter.CompileApps(r.App)
	f.namespace, errs[1] = filter.CompileText("appNamespace", r.AppNamespace)
	f.applicationSet, errs[2] = filter.CompileText("applicationSet", r.ApplicationSet)
	f.selector, errs[3] = filter.Selector("appSelector", r.AppSelector)
	f.health, errs[4] = filter.Statuses(r.Health)
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, badRequest(err)
	}
	switch by, key, _ := strings.Cut(strings.TrimSpace(r.GroupBy), ":"); {
	case by == "":
	case strings.EqualFold(strings.ReplaceAll(by, "-", ""), "applicationSet"):
		f.groupOf = func(a *apps.App) string { return a.ApplicationSet }
	case strings.EqualFold(by, "label") && key != "":
		f.groupOf = func(a *apps.App) string { return a.Labels[key] }
	default:
		return nil, badRequest(fmt.Errorf("groupBy %.80q is not known; use applicationSet or label:KEY", r.GroupBy))
	}
	f.byGroup = r.RollUp && f.groupOf != nil
	return f, nil
}

func (f *appFilter) needsApplication() bool { return f.applicationSet != nil || f.selector != nil }

func (f *appFilter) matchesApplication(a *apps.App) bool {
	return !f.needsApplication() || (a != nil &&
		(f.applicationSet == nil || (a.ApplicationSet != "" && f.applicationSet.Match(a.ApplicationSet))) &&
		(f.selector == nil || f.selector.Matches(labels.Set(a.Labels))))
}

func (f *appFilter) matches(app fleet.App) bool {
	named := f.name.Match(app.Name, app.In) || (f.byGroup && f.name.Match(f.group(app), app.In))
	return named && app.In(f.namespace) &&
		(f.health == nil || slices.Contains(f.health, app.Health())) && f.matchesApplication(app.Application)
}

func (f *appFilter) describe(app fleet.App) *protocol.App {
	described := app.Describe()
	described.Group = f.group(app)
	return described
}

func (f *appFilter) group(app fleet.App) string {
	if f.groupOf == nil || app.Application == nil {
		return app.Name
	}
	return cmp.Or(f.groupOf(app.Application), app.Name)
}

// eachUnplaced visits the Applications whose destination is no registered cluster. They
// belong to no cluster, so only a grant on every cluster or on the Application shows them.
func (c *call) eachUnplaced(r *protocol.ListAppsRequest, visit func(fleet.App)) {
	if strings.TrimSpace(r.Cluster+r.ClusterSelector) != "" {
		return
	}
	for _, application := range c.Apps.InCluster("") {
		if c.lens.seen().HasUnplaced(application.Name) {
			visit(fleet.Unplaced(application))
		}
	}
}

// eachApp visits at least the apps that f matches, in some clusters and in none.
func (c *call) eachApp(clusters []*registry.Cluster, r *protocol.ListAppsRequest, f *appFilter, visit func(fleet.App)) {
	if names := f.name.Names(); names != nil {
		if f.byGroup {
			names = c.withMembers(clusters, f, names)
		}
		c.Fleet.EachNamed(c.State, clusters, names, visit)
	} else {
		clusters = c.Fleet.WithApps(clusters, nil, f.health)
		c.Fleet.PrepareApps(clusters, nil)
		for _, cluster := range clusters {
			c.Fleet.EachApp(c.State, cluster, nil, visit)
		}
	}
	c.eachUnplaced(r, visit)
}

// withMembers adds to the sorted names of some groups those of their Applications.
func (c *call) withMembers(clusters []*registry.Cluster, f *appFilter, groups []string) []string {
	names := slices.Clone(groups)
	for i := 0; f.groupOf != nil && i < len(clusters); i++ {
		for _, application := range c.Apps.InCluster(clusters[i].ID) {
			if _, member := slices.BinarySearch(groups, f.groupOf(application)); member {
				names = append(names, application.Name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// appBytes is what one app of an answer takes, built and encoded.
const appBytes = 1 << 10

// listApps answers from the agents' reports, and asks no agent.
func listApps(ctx context.Context, c *call, r *protocol.ListAppsRequest) (*protocol.ListAppsResponse, error) {
	f, err := compileAppFilter(r)
	if err != nil {
		return nil, err
	}
	after, size, err := readPage(r.PageToken, r.PageSize, maxPageSize,
		r.App, r.Cluster, r.ClusterSelector, r.ApplicationSet, r.AppSelector, r.Health+r.AppNamespace)
	if err != nil {
		return nil, err
	}
	page := firstApps{after: fleet.App{Name: after.Name, Cluster: after.Cluster, Namespace: after.Namespace}, limit: size + 1}
	offer := func(app fleet.App) {
		if page.wants(app) && f.matches(app) {
			page.add(app)
		}
	}
	// With no filter the first apps fill the page. With one, most clusters can be left out instead.
	unfiltered := strings.TrimSpace(r.App+r.AppNamespace+r.Health) == "" && !f.needsApplication()
	hasRoom := func() bool { return len(page.apps) < page.limit && !page.full }
	if unfiltered && c.Fleet.AppsInOrder(c.State, c.clusters, page.after, offer, hasRoom) {
		c.eachUnplaced(r, offer)
	} else {
		c.eachApp(c.clusters, r, f, offer)
	}

	response := &protocol.ListAppsResponse{
		Missing: c.Fleet.Missing(c.clusters), Incomplete: c.Fleet.Incomplete(c.clusters),
		SelectedClusters: uint32(len(c.clusters)), Warnings: c.warnings(c.clusters, r.ClusterSelector),
	}
	page.trim()
	if len(page.apps) > size {
		page.apps = page.apps[:size]
		last := page.apps[size-1]
		after.Name, after.Cluster, after.Namespace = last.Name, last.Cluster, last.Namespace
		response.NextPageToken = after.token()
	}
	if err := budget.Draw(ctx, int64(len(page.apps))*appBytes); err != nil {
		return nil, err
	}
	for _, app := range page.apps {
		response.Items = append(response.Items, f.describe(app))
	}
	if r.RollUp {
		response.Rollouts, err = c.rollUp(ctx, r, f, page.apps, response.Items)
	}
	return response, err
}

// rollUp sums up the groups of a page's apps. It takes in those of their apps that a filter
// or the page's end leaves out, since a group would otherwise seem more alike than it is.
func (c *call) rollUp(
	ctx context.Context, r *protocol.ListAppsRequest, f *appFilter, page []fleet.App, items []*protocol.App,
) (_ []*protocol.Rollout, err error) {
	groups, onPage := map[string][]rollout.App{}, map[[3]string]bool{}
	for i, app := range items {
		groups[app.Group] = append(groups[app.Group], rollout.App{App: app, Running: page[i].Readiness().GetImages()})
		onPage[[3]string{app.Name, app.Cluster, app.Namespace}] = true
	}
	visit := func(app fleet.App) {
		if group := f.group(app); err == nil && groups[group] != nil && !onPage[[3]string{app.Name, app.Cluster, app.Namespace}] {
			groups[group] = append(groups[group], rollout.App{App: app.Describe(), Running: app.Readiness().GetImages(), Unlisted: true})
			err = budget.Draw(ctx, appBytes)
		}
	}
	c.Fleet.EachNamed(c.State, c.clusters, c.withMembers(c.clusters, f, slices.Sorted(maps.Keys(groups))), visit)
	c.eachUnplaced(r, visit)
	if err != nil {
		return nil, err
	}
	return rollout.Of(groups), nil
}

// firstApps keeps the first apps after a position, from any number in any order.
type firstApps struct {
	after fleet.App
	limit int
	apps  []fleet.App
	// full means that the first limit entries are sorted.
	full bool
}

func compareApps(a, b fleet.App) int {
	return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Cluster, b.Cluster), strings.Compare(a.Namespace, b.Namespace))
}

func (p *firstApps) wants(app fleet.App) bool {
	return compareApps(app, p.after) > 0 && (!p.full || compareApps(app, p.apps[p.limit-1]) < 0)
}

func (p *firstApps) add(app fleet.App) {
	p.apps = append(p.apps, app)
	if len(p.apps) == 2*p.limit {
		p.trim()
	}
}

func (p *firstApps) trim() {
	slices.SortFunc(p.apps, compareApps)
	p.full = len(p.apps) >= p.limit
	if p.full {
		p.apps = p.apps[:p.limit]
	}
}
