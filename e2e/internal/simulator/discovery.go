package simulator

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	discoveryv2 "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiversion "k8s.io/apimachinery/pkg/version"

	"github.com/shoal-fleet/shoal/e2e/internal/kubewire"
)

const aggregated = ";g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"

var verbs = []string{"get", "list", "watch"}

// discoveryDocuments encodes every fixed answer, by path. Aggregated forms have that suffix.
func discoveryDocuments(c *catalog) map[string][]byte {
	byGroup := map[string][]*kind{} // Each group has one version.
	for _, k := range c.kinds {
		byGroup[k.Group] = append(byGroup[k.Group], k)
	}
	groups := &metav1.APIGroupList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIGroupList"}}
	listType := metav1.TypeMeta{APIVersion: "apidiscovery.k8s.io/v2", Kind: "APIGroupDiscoveryList"}
	core, named := &discoveryv2.APIGroupDiscoveryList{TypeMeta: listType}, &discoveryv2.APIGroupDiscoveryList{TypeMeta: listType}
	values := map[string]any{
		"version": apiversion.Info{Major: "1", Minor: "34", GitVersion: "v1.34.3", Platform: "linux/amd64"},
		"api":     metav1.APIVersions{TypeMeta: metav1.TypeMeta{Kind: "APIVersions"}, Versions: []string{"v1"}},
		"apis":    groups, "api" + aggregated: core, "apis" + aggregated: named,
	}
	for _, group := range slices.Sorted(maps.Keys(byGroup)) {
		kinds := byGroup[group]
		if group == "" {
			values["api/v1"], core.Items = legacyResources(kinds), append(core.Items, aggregatedGroup(kinds))
			continue
		}
		values["apis/"+kinds[0].apiVersion], named.Items = legacyResources(kinds), append(named.Items, aggregatedGroup(kinds))
		only := metav1.GroupVersionForDiscovery{GroupVersion: kinds[0].apiVersion, Version: kinds[0].Version}
		groups.Groups = append(groups.Groups, metav1.APIGroup{Name: group, Versions: []metav1.GroupVersionForDiscovery{only}, PreferredVersion: only})
	}
	documents := map[string][]byte{}
	for path, value := range values {
		documents[path], _ = json.Marshal(value) // These types always marshal.
	}
	return documents
}

func legacyResources(kinds []*kind) metav1.APIResourceList {
	list := metav1.APIResourceList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"}, GroupVersion: kinds[0].apiVersion}
	for _, k := range kinds {
		list.APIResources = append(list.APIResources, metav1.APIResource{
			Name: k.plural, SingularName: strings.ToLower(k.Kind), Kind: k.Kind, Namespaced: k.namespaced, Verbs: verbs,
		})
	}
	return list
}

func aggregatedGroup(kinds []*kind) discoveryv2.APIGroupDiscovery {
	only := discoveryv2.APIVersionDiscovery{Version: kinds[0].Version, Freshness: discoveryv2.DiscoveryFreshnessCurrent}
	for _, k := range kinds {
		scope := discoveryv2.ScopeCluster
		if k.namespaced {
			scope = discoveryv2.ScopeNamespace
		}
		only.Resources = append(only.Resources, discoveryv2.APIResourceDiscovery{
			Resource: k.plural, SingularResource: strings.ToLower(k.Kind), Scope: scope, Verbs: verbs,
			ResponseKind: &metav1.GroupVersionKind{Group: k.Group, Version: k.Version, Kind: k.Kind},
		})
	}
	return discoveryv2.APIGroupDiscovery{ObjectMeta: metav1.ObjectMeta{Name: kinds[0].Group}, Versions: []discoveryv2.APIVersionDiscovery{only}}
}

func (s *Simulator) serveDocument(w http.ResponseWriter, r *http.Request, path string) bool {
	form := ""
	if strings.Contains(r.Header.Get("Accept"), aggregated) && s.documents[path+aggregated] != nil {
		form = aggregated
	}
	document, ok := s.documents[path+form]
	if ok {
		w.Header().Set("Content-Type", kubewire.JSON+form)
		_, _ = w.Write(document)
	}
	return ok
}
