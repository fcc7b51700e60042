package api

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/shoal-fleet/shoal/hub/internal/access"
	"github.com/shoal-fleet/shoal/hub/internal/router"
	"github.com/shoal-fleet/shoal/internal/display"
	"github.com/shoal-fleet/shoal/internal/filter"
	"github.com/shoal-fleet/shoal/internal/historydb"
	"github.com/shoal-fleet/shoal/internal/management"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/protocol"
)

// scope is the part of the fleet that a caller may see.
type scope struct {
	*management.State
	// visible is in ID order; whole says that it is every cluster, now and later.
	visible []*registry.Cluster
	whole   bool
}

// anyCaller needs only a login.
func anyCaller(context.Context, *call, proto.Message) error { return nil }

// registeredIDs includes the registrations that are invalid.
func registeredIDs(state *management.State) []string {
	ids := idsOf(state.Clusters)
	for _, invalid := range state.Invalid {
		ids = append(ids, invalid.ID)
	}
	return ids
}

// wholeFleet refuses a caller who may see nothing at all. It works before the registrations have been read.
func wholeFleet(ctx context.Context, c *call, _ proto.Message) error {
	state := c.Service.Fleet.Registrations()
	seen, err := access.From(ctx).Scope(ctx, access.View, func() []string { return registeredIDs(state) }, c.named...)
	if err != nil {
		return err
	}
	c.lens.see(seen)
	c.Fleet.Refresh()
	c.scope = &scope{State: c.lens.Narrow(state), visible: state.Clusters, whole: seen.All()}
	if c.whole {
		return nil
	}
	c.visible = slices.DeleteFunc(slices.Clone(state.Clusters), func(c *registry.Cluster) bool { return !seen.Has(c.ID) })
	if len(c.visible)+len(c.Invalid) > 0 || seen.Partial() {
		return nil
	}
	return c.refuse(ctx, access.View, c.target.Cluster)
}

// someClusters applies the request's cluster and clusterSelector to what the caller may see.
func someClusters(ctx context.Context, c *call, request proto.Message) error {
	named, err := c.namedClusters(ctx, peer.Text(request, "cluster"))
	if err != nil {
		return err
	}
	c.named = idsOf(named)
	if err := wholeFleet(ctx, c, request); err != nil {
		return err
	}
	if !c.Loaded {
		return notLoaded(c.State)
	}
	if named == nil {
		named = c.visible
	}
	c.clusters, err = withLabels(named, peer.Text(request, "cluster_selector"))
	c.notices = c.hiddenNamespaces(peer.Text(request, "namespace"))
	return err
}

// oneCluster replaces the name in the request with the cluster's ID.
func oneCluster(ctx context.Context, c *call, request proto.Message) error {
	cluster, seen, err := c.findCluster(ctx, peer.Text(request, "cluster"), c.right)
	if err != nil {
		return err
	}
	c.cluster = cluster
	c.lens.see(seen)
	peer.SetField(request, "cluster", cluster.ID)
	return c.checkNamespace(ctx, c.right, cluster)
}

func oneClusterOrAll(ctx context.Context, c *call, request proto.Message) error {
	if peer.Text(request, "cluster") != "" {
		return oneCluster(ctx, c, request)
	}
	return someClusters(ctx, c, request)
}

// oneRegistration also takes one that is invalid.
func oneRegistration(ctx context.Context, c *call, request proto.Message) error {
	err := oneCluster(ctx, c, request)
	if status.Code(err) == codes.FailedPrecondition {
		c.cluster, err = &registry.Cluster{ID: peer.Text(request, "cluster")}, nil
	}
	return err
}

// newCluster needs the right on every cluster for a server that gives no ID, which the writer then refuses.
func newCluster(ctx context.Context, c *call, request proto.Message) error {
	id, _ := registry.SecretName(peer.Text(request, "server"))
	return access.From(ctx).Require(ctx, c.right, id)
}

// oneApp rewrites the app's name and namespace as agents know them, and finds its cluster if the request names none.
func oneApp(ctx context.Context, c *call, request proto.Message) error {
	app, namespace := strings.TrimSpace(peer.Text(request, "app")), strings.TrimSpace(peer.Text(request, "app_namespace"))
	if qualifier, name, qualified := strings.Cut(app, "/"); qualified {
		app, namespace = name, qualifier
	}
	written := strings.TrimPrefix(namespace+"/"+app, "/")
	wanted, err := filter.CompileApps(written)
	if err != nil {
		return badRequest(err)
	}
	if len(wanted) != 1 || wanted.Names() == nil {
		return status.Errorf(codes.InvalidArgument, "%.200q does not name one app; `shoal apps` lists them", written)
	}
	rename := func() {
		peer.SetField(request, "app", c.instanceName(namespace, app))
		peer.SetField(request, "app_namespace", namespace)
	}
	if strings.TrimSpace(peer.Text(request, "cluster")) == "" {
		if err := someClusters(ctx, c, request); err != nil {
			return err
		}
		rename()
		cluster, err := c.locate(wanted, peer.Text(request, "app"))
		if err != nil {
			return err
		}
		peer.SetField(request, "cluster", cluster)
	}
	if err := oneCluster(ctx, c, request); err != nil {
		return err
	}
	rename()
	return c.checkApp(ctx, wanted)
}

// instanceName gives the name by which agents know an Application outside Argo CD's own namespace.
func (c *call) instanceName(namespace, app string) string {
	application := c.Fleet.Registrations().Apps.Get(namespace + "_" + app)
	if application == nil || (application.Cluster == "" && c.lens.seen().Partial() && !c.lens.seen().HasUnplaced(application.Name)) {
		return app
	}
	return application.Name
}

// locate finds an app's one cluster, and notes the others in which it may be unseen.
func (c *call) locate(wanted filter.Apps, name string) (string, error) {
	found, unseen := c.Fleet.Locate(c.State, c.visible, wanted), c.Fleet.Unseen(c.visible)
	application := c.Apps.Get(name)
	switch {
	case len(found) == 1:
		c.unseen = slices.DeleteFunc(unseen, func(m *protocol.MissingCluster) bool { return m.Cluster == found[0].ID })
		return found[0].ID, nil
	case len(found) > 1:
		return "", status.Errorf(codes.InvalidArgument, "app %q is in %d clusters: %s; name one with cluster",
			wanted, len(found), display.List(idsOf(found), maxNamed))
	case application != nil && application.Cluster == "" && c.lens.seen().HasUnplaced(name):
		return "", status.Errorf(codes.FailedPrecondition, "app %q has no cluster: %s", wanted, application.Problem)
	case len(unseen) > 0:
		return "", status.Errorf(codes.Unavailable, "app %q is in no cluster that can answer, but it may be in %s; %s: %s",
			wanted, display.List(slices.Sorted(maps.Keys(router.Reasons(unseen))), maxNamed), unseen[0].Cluster, unseen[0].Reason)
	}
	return "", status.Errorf(codes.NotFound, "app %q is in no cluster; `shoal apps` lists the apps", wanted)
}

func notLoaded(state *management.State) error {
	return status.Error(codes.Unavailable, strings.TrimSuffix("the hub has not read the cluster registrations yet: "+state.Problem, ": "))
}

// findCluster finds the one cluster that a caller names, and their scope of a right in it. A
// refusal reads the same whether or not the cluster exists.
func (c *call) findCluster(ctx context.Context, name string, right access.Right) (*registry.Cluster, *access.Scope, error) {
	state := c.Service.Fleet.Registrations()
	name = strings.TrimSpace(name)
	if name == "" || len(name) > filter.MaxLength {
		return nil, nil, status.Error(codes.InvalidArgument, "no cluster is named; give its ID, name or server URL")
	}
	found := state.Find(name)
	if unescaped, err := url.PathUnescape(name); len(found) == 0 && err == nil && unescaped != name {
		found = state.Find(unescaped)
	}
	if len(found) == 0 {
		found = c.findGone(func(gone historydb.Listed) bool { return name == gone.ID || name == gone.Name || name == gone.Server })
	}
	ids := idsOf(found)
	if len(found) == 0 {
		ids = []string{name}
	}
	scope, err := access.From(ctx).Scope(ctx, right, func() []string { return ids }, ids...)
	if err != nil {
		return nil, nil, err
	}
	switch found = slices.DeleteFunc(found, func(c *registry.Cluster) bool { return !scope.Has(c.ID) }); {
	case len(found) == 1:
		return found[0], scope, nil
	case len(found) > 1:
		return nil, nil, status.Errorf(codes.InvalidArgument, "%q names several clusters: %s; use one of these IDs",
			name, display.List(idsOf(found), maxNamed))
	}
	return nil, nil, c.noSuchCluster(ctx, state, name, right)
}

func (c *call) noSuchCluster(ctx context.Context, state *management.State, name string, right access.Right) error {
	scope, err := access.From(ctx).Scope(ctx, right, func() []string { return []string{name} })
	switch {
	case err != nil:
		return err
	case !scope.Has(name):
		return c.refuse(ctx, right, name)
	case !state.Loaded:
		return notLoaded(state)
	}
	for _, invalid := range state.Invalid {
		if invalid.ID == name {
			return status.Errorf(codes.FailedPrecondition, "cluster %s is not usable: %s", name, invalid.Reason)
		}
	}
	return status.Errorf(codes.NotFound, "cluster %q is not registered; `shoal clusters` lists those that are", name)
}

// namedClusters finds those of a list, in ID order. It returns nil for empty text.
func (c *call) namedClusters(ctx context.Context, names string) (clusters []*registry.Cluster, _ error) {
	list := filter.Split(names)
	if len(names) > filter.MaxLength {
		return nil, status.Errorf(codes.InvalidArgument,
			"cluster is longer than the limit of %d bytes; use clusterSelector", filter.MaxLength)
	} else if len(list) == 0 && strings.TrimSpace(names) != "" {
		return nil, status.Errorf(codes.InvalidArgument, "cluster %q is a list of nothing; give names, or leave it out", names)
	}
	for _, name := range list {
		cluster, _, err := c.findCluster(ctx, name, access.View)
		if err != nil {
			return nil, err
		}
		clusters = append(clusters, cluster)
	}
	slices.SortFunc(clusters, func(a, b *registry.Cluster) int { return strings.Compare(a.ID, b.ID) })
	return slices.CompactFunc(clusters, func(a, b *registry.Cluster) bool { return a.ID == b.ID }), nil
}

func withLabels(clusters []*registry.Cluster, selectorText string) ([]*registry.Cluster, error) {
	selector, err := filter.Selector("clusterSelector", selectorText)
	if err != nil {
		return nil, badRequest(err)
	} else if selector == nil {
		return clusters, nil
	}
	return slices.DeleteFunc(slices.Clone(clusters), func(c *registry.Cluster) bool { return !selector.Matches(labels.Set(c.Labels)) }), nil
}

// warnings says what is wrong with a selection of clusters as a whole.
func (c *call) warnings(selected []*registry.Cluster, selector string) (warnings []string) {
	selector = strings.TrimSpace(selector)
	if len(selected) == 0 && selector != "" {
		warnings = append(warnings,
			fmt.Sprintf("no cluster matches the selector %.200q; `shoal clusters -o wide` shows their labels", selector))
	} else if len(selected) == 0 && !c.whole {
		warnings = append(warnings, "none of the clusters that you may view is usable; see `shoal status`")
	} else if len(selected) == 0 {
		warnings = append(warnings, "no cluster is registered; `shoal clusters add CONTEXT` registers one")
	}
	if c.Stale {
		warnings = append(warnings, "the hub's view of clusters and Applications is stale; see `shoal status`")
	}
	return append(warnings, c.notices...)
}
