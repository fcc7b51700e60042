package api

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/shoal-fleet/shoal/hub/internal/access"
	"github.com/shoal-fleet/shoal/hub/internal/fleet"
	"github.com/shoal-fleet/shoal/internal/apps"
	"github.com/shoal-fleet/shoal/internal/filter"
	"github.com/shoal-fleet/shoal/internal/health"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/protocol"
)

// appFilter selects and groups apps.
type appFilter struct {
	name           *filter.Text
	applicationSet string
	selector       labels.Selector
	health         []health.Status
	groupOf        func(*apps.App) string
}

func compileAppFilter(r *protocol.ListAppsRequest) (f *appFilter, err error) {
	f = &appFilter{applicationSet: strings.TrimSpace(r.ApplicationSet)}
	if f.name, err = filter.CompileText("app", filter.AppName(r.App)); err != nil {
		return nil, badRequest(err)
	}
	if f.selector, err = filter.Selector("appSelector", r.AppSelector); err != nil {
		return nil, badRequest(err)
	}
	if f.health, err = filter.Statuses(r.Health); err != nil {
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
	return f, nil
}

func (f *appFilter) needsApplication() bool { return f.applicationSet != "" || f.selector != nil }

func (f *appFilter) matchesApplication(a *apps.App) bool {
	return !f.needsApplication() || (a != nil &&
		(f.applicationSet == "" || a.ApplicationSet == f.applicationSet) && (f.selector == nil || f.selector.Matches(labels.Set(a.Labels))))
}

func (f *appFilter) matches(app fleet.App) bool {
	return f.name.Match(app.Name) && (f.health == nil || slices.Contains(f.health, app.Health())) && f.matchesApplication(app.Application)
}

func (f *appFilter) describe(app fleet.App) *protocol.App {
	described := app.Describe()
	if f.groupOf != nil && app.Application != nil {
		described.Group = cmp.Or(f.groupOf(app.Application), app.Name)
	}
	return described
}

// eachUnplaced visits the Applications whose destination is no registered
// cluster. They belong to no cluster, so only a caller who may see all sees them.
func eachUnplaced(sc *scope, r *protocol.ListAppsRequest, visit func(fleet.App)) {
	if sc.whole && strings.TrimSpace(r.Cluster+r.ClusterSelector) == "" {
		for application := range sc.Apps.All() {
			if application.Cluster == "" {
				visit(fleet.Unplaced(application))
			}
		}
	}
}

// ListApps answers from the agents' reports, and asks no agent.
func (s *Service) ListApps(ctx context.Context, r *protocol.ListAppsRequest) (*protocol.ListAppsResponse, error) {
	sc, err := s.loadedScope(ctx)
	if err != nil {
		return nil, err
	}
	f, err := compileAppFilter(r)
	if err != nil {
		return nil, err
	}
	after, size, err := readPage(r.PageToken, r.PageSize, maxPageSize, r.App, r.Cluster, r.ClusterSelector, r.ApplicationSet, r.AppSelector, r.Health)
	if err != nil {
		return nil, err
	}
	clusters, err := s.selectClusters(ctx, sc, r.Cluster, r.ClusterSelector)
	if err != nil {
		return nil, err
	}
	page := firstApps{after: fleet.App{Name: after.Name, Cluster: after.Cluster}, limit: size + 1}
	offer := func(app fleet.App) {
		if page.wants(app) && f.matches(app) {
			page.add(app)
		}
	}
	for _, c := range clusters {
		s.Fleet.EachApp(sc.State, c, f.name.Exact(), offer)
	}
	eachUnplaced(sc, r, offer)

	response := &protocol.ListAppsResponse{Missing: s.Fleet.Missing(clusters)}
	if page.trim(); len(page.apps) > size {
		page.apps = page.apps[:size]
		after.Name, after.Cluster = page.apps[size-1].Name, page.apps[size-1].Cluster
		response.NextPageToken = after.token()
	}
	for _, app := range page.apps {
		response.Items = append(response.Items, f.describe(app))
	}
	return response, nil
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
	return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Cluster, b.Cluster))
}

func (p *firstApps) wants(app fleet.App) bool {
	return compareApps(app, p.after) > 0 && (!p.full || compareApps(app, p.apps[p.limit-1]) < 0)
}

func (p *firstApps) add(app fleet.App) {
	if p.apps = append(p.apps, app); len(p.apps) == 2*p.limit {
		p.trim()
	}
}

func (p *firstApps) trim() {
	slices.SortFunc(p.apps, compareApps)
	if p.full = len(p.apps) >= p.limit; p.full {
		p.apps = p.apps[:p.limit]
	}
}

// locate cleans an app's name in place, and fills in its cluster where that is left out.
func (s *Service) locate(ctx context.Context, app, cluster *string) error {
	if *app = filter.AppName(*app); *app == "" || len(*app) > filter.MaxLength {
		return status.Error(codes.InvalidArgument, "no app is named; `shoal apps` lists them")
	} else if strings.TrimSpace(*cluster) != "" {
		return nil
	}
	sc, err := s.loadedScope(ctx)
	if err != nil {
		return err
	}
	found, unknown := s.Fleet.Locate(sc.State, sc.visible, *app)
	application := sc.Apps.Get(*app)
	switch {
	case len(found) == 1:
		*cluster = found[0].ID
		return nil
	case len(found) > 1:
		return status.Errorf(codes.InvalidArgument, "app %q is in %d clusters: %s; name one with cluster", *app, len(found), listOf(idsOf(found)))
	case application != nil && application.Cluster == "" && sc.whole:
		return status.Errorf(codes.FailedPrecondition, "app %q has no cluster: %s", *app, application.Problem)
	case len(unknown) > 0:
		return status.Errorf(codes.Unavailable, "app %q is in no cluster that can answer, but it may be in %s; %s", *app, listOf(idsOf(unknown)), s.explain(unknown[0]))
	}
	return status.Errorf(codes.NotFound, "app %q is in no cluster; `shoal apps` lists the apps", *app)
}

func (s *Service) explain(c *registry.Cluster) string {
	if missing := s.Fleet.Missing([]*registry.Cluster{c}); len(missing) > 0 {
		return c.ID + ": " + missing[0].Reason
	}
	return c.ID + " is stale"
}

// GetTree asks the holder of the app's cluster.
func (s *Service) GetTree(ctx context.Context, r *protocol.GetTreeRequest) (*protocol.Tree, error) {
	if err := s.locate(ctx, &r.App, &r.Cluster); err != nil {
		return nil, err
	}
	tree, err := forward(ctx, s, &r.Cluster, func(ctx context.Context, agent peer.AgentClient) (*protocol.Tree, error) {
		return agent.GetTree(ctx, r)
	})
	if application := s.Fleet.Registrations().Apps.Get(r.App); err == nil && application != nil && application.Cluster == r.Cluster && application.Problem != "" {
		tree.Problems = append(tree.Problems, &protocol.Problem{Group: "argoproj.io", Kind: "Application", Namespace: application.Namespace, Message: application.Problem})
	}
	return tree, err
}

// GetLiveObjects asks the holder of the app's cluster.
func (s *Service) GetLiveObjects(ctx context.Context, r *protocol.TargetsRequest) (*protocol.LiveObjects, error) {
	if err := s.locate(ctx, &r.App, &r.Cluster); err != nil {
		return nil, err
	}
	return forward(ctx, s, &r.Cluster, func(ctx context.Context, agent peer.AgentClient) (*protocol.LiveObjects, error) {
		return agent.GetLiveObjects(ctx, r)
	})
}

// Diff compares Secret values only for a caller who has that right too.
func (s *Service) Diff(ctx context.Context, r *protocol.TargetsRequest) (*protocol.DiffResponse, error) {
	if err := s.locate(ctx, &r.App, &r.Cluster); err != nil {
		return nil, err
	}
	return forward(ctx, s, &r.Cluster, func(ctx context.Context, agent peer.AgentClient) (*protocol.DiffResponse, error) {
		mayCompare := access.From(ctx).Require(ctx, access.CompareSecrets, r.Cluster) == nil
		return agent.Diff(ctx, &peer.DiffRequest{Targets: r, CompareSecrets: mayCompare})
	})
}
