package api

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shoal-fleet/shoal/hub/internal/access"
	"github.com/shoal-fleet/shoal/internal/filter"
	"github.com/shoal-fleet/shoal/internal/glob"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/internal/tenancy"
	"github.com/shoal-fleet/shoal/protocol"
)

// forTenants has the methods that are known to show nothing outside a restriction, as e2e/tenants proves of each.
// Any other refuses a caller who has only part of a cluster.
var forTenants = []string{
	"WhoAmI", "GetStatus", "ListAgents", "ListClusters", "GetCluster", "ListAPIs", "ListKinds", "Discover",
	"ListApps", "GetTree", "GetGate", "GetLiveObjects", "Diff", "Compare", "ListReleases", "StreamLogs",
	"SearchResources", "Watch", "GetHierarchy", "ListTopLevel", "GetManifest", "ListSources", "ReadObjects",
	"ListChanges", "ListEvents", "Why", "GetTimeline", "ReviewAccess", "GetSchema",
}

func whoAmI(ctx context.Context, c *call, _ *protocol.WhoAmIRequest) (*protocol.Identity, error) {
	return access.From(ctx).Describe(ctx, registeredIDs(c.Service.Fleet.Registrations()))
}

// reviewAccess goes by the grants alone, so that it tells nothing of what exists.
func reviewAccess(ctx context.Context, c *call, r *protocol.AccessReviewRequest) (*protocol.AccessReview, error) {
	review, clusters := &protocol.AccessReview{}, c.clusters
	for _, right := range []access.Right{access.View, access.ReadManifests, access.ReadLogs} {
		scope, err := c.scopeAmong(ctx, right, clusters)
		if err != nil {
			return nil, err
		}
		// Each right is asked about together with view, and apart from the others.
		with := newLens(ctx, c.Service)
		with.see(c.lens.seen())
		with.need(right, scope)
		anywhere := r.Namespace == "" && !r.ClusterScoped
		if slices.ContainsFunc(clusters, func(cluster *registry.Cluster) bool {
			return scope.Has(cluster.ID) && (anywhere || reaches(with.narrowedPart(cluster.ID), r.Namespace))
		}) {
			review.Rights = append(review.Rights, right.String())
		}
	}
	return review, nil
}

// targetOf gives the names in a request, for a refusal to suggest a rule on no more than those.
func targetOf(request proto.Message) access.Target {
	one := func(text string) string {
		if names := filter.Split(text); len(names) == 1 && !glob.IsPattern(names[0]) {
			return names[0]
		}
		return ""
	}
	return access.Target{
		Cluster: one(peer.Text(request, "cluster")), Namespace: one(peer.Text(request, "namespace")), App: one(peer.Text(request, "app")),
	}
}

func (c *call) refuse(ctx context.Context, right access.Right, cluster string) error {
	target := c.target
	target.Cluster = cluster
	return access.From(ctx).Refuse(ctx, right, target)
}

// selected returns the clusters that the call is about, whether it named one or selected some.
func (c *call) selected() []*registry.Cluster {
	if c.cluster != nil {
		return []*registry.Cluster{c.cluster}
	}
	return c.clusters
}

// checkMethod refuses a method that is not for tenants on clusters of which a scope has a part.
func (c *call) checkMethod(scope *access.Scope, clusters []*registry.Cluster) error {
	if !scope.Partial() || slices.Contains(forTenants, string(c.method.Name())) {
		return nil
	}
	for _, cluster := range clusters {
		if scope.Part(cluster.ID) != nil {
			return status.Errorf(codes.PermissionDenied, "%s needs rights on whole clusters, and you have part of cluster %s; name others",
				c.method.Name(), cluster.ID)
		}
	}
	return nil
}

func (c *call) scopeAmong(ctx context.Context, right access.Right, clusters []*registry.Cluster) (*access.Scope, error) {
	return access.From(ctx).Scope(ctx, right, func() []string { return idsOf(clusters) }, c.named...)
}

// withRight splits clusters by whether the caller has a right in them, and refuses a caller who has it in none.
// It also limits all that the call asks of agents from now on to the objects on which they have it.
func (c *call) withRight(
	ctx context.Context, right access.Right, clusters []*registry.Cluster,
) (allowed []*registry.Cluster, denied []*protocol.MissingCluster, _ error) {
	scope, err := c.scopeAmong(ctx, right, clusters)
	if err != nil {
		return nil, nil, err
	}
	c.lens.need(right, scope)
	c.partly = nil
	if scope.All() {
		return clusters, nil, nil
	}
	for _, cluster := range clusters {
		if !scope.Has(cluster.ID) {
			denied = append(denied,
				&protocol.MissingCluster{Cluster: cluster.ID, Reason: "you lack the right " + right.String() + " on it"})
			continue
		}
		allowed = append(allowed, cluster)
		if !c.suffices(scope, cluster.ID) {
			c.partly = append(c.partly, &protocol.MissingCluster{
				Cluster: cluster.ID,
				Reason:  fmt.Sprintf("you have the right %s on only part of what you may view; see `shoal whoami`", right),
			})
		}
	}
	if allowed == nil && denied != nil {
		return nil, denied, c.refuse(ctx, right, denied[0].Cluster)
	}
	return allowed, denied, c.checkMethod(scope, allowed)
}

// suffices reports whether a scope has all that the call could show of a cluster.
func (c *call) suffices(scope *access.Scope, cluster string) bool {
	return scope.Covers(c.lens.seen(), cluster) || scope.CoversTarget(cluster, c.target)
}

// holds says in which clusters the caller has a right on all that the call could show.
func (c *call) holds(ctx context.Context, right access.Right, clusters []*registry.Cluster) (func(cluster string) bool, error) {
	scope, err := c.scopeAmong(ctx, right, clusters)
	return func(cluster string) bool { return c.suffices(scope, cluster) }, err
}

// mayCompareSecrets takes a failure to check for a no, since the answer then says that values were left out.
func (c *call) mayCompareSecrets(ctx context.Context, clusters []*registry.Cluster) bool {
	scope, err := c.scopeAmong(ctx, access.CompareSecrets, clusters)
	manifests := c.lens.limits.Load().needed[access.ReadManifests]
	return err == nil && !slices.ContainsFunc(clusters, func(cluster *registry.Cluster) bool {
		return !scope.Covers(c.lens.seen(), cluster.ID) && (manifests == nil || !scope.Covers(manifests, cluster.ID))
	})
}

func reaches(part *tenancy.Restriction, namespace string) bool {
	return part == nil || part.Allows(func(g *tenancy.Grant) bool { return g.Reaches(namespace) })
}

// checkNamespace refuses a namespace that the caller may view but has no needed right in. Its objects must not pass for absent.
func (c *call) checkNamespace(ctx context.Context, right access.Right, cluster *registry.Cluster) error {
	namespace := c.target.Namespace
	if namespace == "" || right == access.View || reaches(c.lens.narrowedPart(cluster.ID), namespace) {
		return nil
	}
	viewer, err := c.asViewer(ctx, cluster)
	if err == nil && reaches(viewer.Part(cluster.ID), namespace) {
		return c.refuse(ctx, right, cluster.ID)
	}
	return err
}

// checkApp does the same for an app.
func (c *call) checkApp(ctx context.Context, wanted filter.Apps) error {
	if c.right == access.View || c.lens.Part(c.cluster.ID) == nil {
		return nil
	}
	has := func(l *lens) bool { return l.fleet.Locate(l.fleet.Registrations(), c.selected(), wanted) != nil }
	viewer, err := c.asViewer(ctx, c.cluster)
	if err == nil && !c.lens.seen().Covers(viewer.seen(), c.cluster.ID) && has(viewer) &&
		!has(c.lens) && c.Fleet.Missing(c.selected()) == nil {
		return c.refuse(ctx, c.right, c.cluster.ID)
	}
	return err
}

func (c *call) asViewer(ctx context.Context, cluster *registry.Cluster) (*lens, error) {
	scope, err := c.scopeAmong(ctx, access.View, []*registry.Cluster{cluster})
	viewer := newLens(ctx, c.Service)
	viewer.see(scope)
	return viewer, err
}

// hiddenNamespaces warns of those in a request that no grant reaches. It does not look at whether they exist.
func (c *call) hiddenNamespaces(list string) (warnings []string) {
	if !c.lens.seen().Partial() || len(c.clusters) == 0 {
		return nil
	}
	hidden := slices.DeleteFunc(filter.Split(list), func(namespace string) bool {
		return glob.IsPattern(namespace) || namespace == filter.NoNamespace ||
			slices.ContainsFunc(c.clusters, func(cluster *registry.Cluster) bool { return reaches(c.lens.Part(cluster.ID), namespace) })
	})
	if len(hidden) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("you may not view namespace %.200q, so it is left out; see `shoal whoami`", strings.Join(hidden, ","))}
}
