package kubeapi

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"

	apidiscovery "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"

	"github.com/shoal-fleet/shoal/internal/tenancy"
	"github.com/shoal-fleet/shoal/protocol"
)

func verbs() []string { return []string{"get", "list", "watch"} }

func (c *call) serveServerVersion() error {
	parsed, err := utilversion.ParseGeneric(c.served.ServerVersion)
	if err != nil {
		return refuse(http.StatusServiceUnavailable, "no cluster has reported its version yet; see `shoal clusters`")
	}
	text := "v" + strings.TrimPrefix(c.served.ServerVersion, "v")
	if _, err := utilversion.ParseSemantic(text); err != nil {
		text = "v" + parsed.WithPatch(parsed.Patch()).String()
	}
	return c.writeJSON(version.Info{Major: strconv.Itoa(int(parsed.Major())), Minor: strconv.Itoa(int(parsed.Minor())), GitVersion: text})
}

// groups has the core group or all others, in the order in which kubectl should
// try a name that several have: those of Kubernetes itself come first.
func (c *call) groups(core bool) []apidiscovery.APIGroupDiscovery {
	groups := []apidiscovery.APIGroupDiscovery{}
	for _, kind := range c.served.Items {
		if (kind.Group == "") != core {
			continue
		}
		if len(groups) == 0 || groups[len(groups)-1].Name != kind.Group {
			groups = append(groups, apidiscovery.APIGroupDiscovery{ObjectMeta: metav1.ObjectMeta{Name: kind.Group}})
		}
		addKind(&groups[len(groups)-1], kind)
	}
	for _, group := range groups {
		slices.SortFunc(group.Versions, func(a, b apidiscovery.APIVersionDiscovery) int {
			return version.CompareKubeAwareVersionStrings(b.Version, a.Version)
		})
	}
	rank := func(group string) int {
		if tenancy.IsCommon(group) {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(groups, func(a, b apidiscovery.APIGroupDiscovery) int { return rank(a.Name) - rank(b.Name) })
	return groups
}

func addKind(group *apidiscovery.APIGroupDiscovery, kind *protocol.APIResource) {
	i := slices.IndexFunc(group.Versions, func(v apidiscovery.APIVersionDiscovery) bool { return v.Version == kind.Version })
	if i < 0 {
		i = len(group.Versions)
		group.Versions = append(group.Versions, apidiscovery.APIVersionDiscovery{
			Version: kind.Version, Freshness: apidiscovery.DiscoveryFreshnessCurrent,
		})
	}
	scope := apidiscovery.ScopeCluster
	if kind.Namespaced {
		scope = apidiscovery.ScopeNamespace
	}
	group.Versions[i].Resources = append(group.Versions[i].Resources, apidiscovery.APIResourceDiscovery{
		Resource: kind.Resource, SingularResource: strings.ToLower(kind.Kind), Scope: scope,
		ResponseKind: &metav1.GroupVersionKind{Group: kind.Group, Version: kind.Version, Kind: kind.Kind},
		Verbs:        verbs(), ShortNames: kind.ShortNames, Categories: kind.Categories,
	})
}

// serveGroups answers /api, /apis and /apis/GROUP.
func (c *call) serveGroups(core bool, name string) error {
	aggregated, err := c.prefers("apidiscovery.k8s.io/v2/APIGroupDiscoveryList")
	if err != nil {
		return err
	}
	// Clients keep discovery for hours, so an empty one must not pass for the truth.
	if len(c.served.Items) == 0 && len(c.served.Missing) > 0 {
		return cannotAnswer(c.served.Missing)
	}
	groups := apidiscovery.APIGroupDiscoveryList{
		TypeMeta: metav1.TypeMeta{APIVersion: "apidiscovery.k8s.io/v2", Kind: "APIGroupDiscoveryList"}, Items: c.groups(core),
	}
	if aggregated && name == "" {
		c.w.Header().Set("Content-Type", jsonType+";g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList")
		return c.writeJSON(groups)
	} else if core {
		return c.writeJSON(metav1.APIVersions{TypeMeta: metav1.TypeMeta{Kind: "APIVersions"}, Versions: []string{"v1"}})
	}
	list, _, _ := discovery.SplitGroupsAndResources(groups)
	list.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "APIGroupList"}
	for _, group := range list.Groups {
		if group.Name == name {
			group.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "APIGroup"}
			return c.writeJSON(group)
		}
	}
	if name != "" {
		return notWatched(name)
	}
	return c.writeJSON(list)
}

func (c *call) serveVersionResources(group, groupVersion string) error {
	list := metav1.APIResourceList{
		TypeMeta:     metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"},
		GroupVersion: schema.GroupVersion{Group: group, Version: groupVersion}.String(),
	}
	for _, kind := range c.served.Items {
		if kind.Group == group && kind.Version == groupVersion {
			list.APIResources = append(list.APIResources, metav1.APIResource{
				Name: kind.Resource, SingularName: strings.ToLower(kind.Kind), Namespaced: kind.Namespaced, Kind: kind.Kind,
				Verbs: verbs(), ShortNames: kind.ShortNames, Categories: kind.Categories,
			})
		}
	}
	if list.APIResources == nil {
		return notWatched(list.GroupVersion)
	}
	return c.writeJSON(list)
}

func notWatched(what string) error {
	return refuse(http.StatusNotFound,
		"%.200q is not among what Shoal watches here; see `kubectl api-resources` and the resource exclusions", what)
}

// serveSchema answers what is below /openapi.
func (c *call) serveSchema(ctx context.Context, path []string) error {
	switch {
	case c.fleetWide():
		// kubectl shows the message of this status, and not that of a 404.
		return refuse(http.StatusBadRequest, "clusters may differ in their schemas, so the fleet has none; use one cluster's context")
	case len(path) == 0 || path[0] != "v3":
		return refuse(http.StatusNotFound, "Shoal serves only version 3 of OpenAPI; use /openapi/v3")
	}
	schema, err := c.client.GetSchema(ctx, &protocol.SchemaRequest{Cluster: c.served.Cluster, Path: strings.Join(path[1:], "/")})
	if err != nil {
		return err
	}
	return c.write(schema.Document)
}
