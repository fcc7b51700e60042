package enroll

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

type kind struct {
	group, resource string
	namespaced      bool
}

func discover(config *rest.Config) ([]kind, error) {
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	lists, err := client.ServerPreferredResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, refusal("discover the cluster's kinds", err)
	}
	var kinds []kind
	for _, list := range lists {
		version, _ := schema.ParseGroupVersion(list.GroupVersion)
		for _, resource := range list.APIResources {
			if !strings.Contains(resource.Name, "/") && slices.Contains(resource.Verbs, "list") {
				kinds = append(kinds, kind{version.Group, resource.Name, resource.Namespaced})
			}
		}
	}
	return kinds, nil
}

// readAll names each kind for get. A wildcard there would take in subresources,
// and get on nodes/proxy or pods/exec can run commands.
func readAll(kinds []kind) []any {
	return append([]any{rule("*", []string{"*"}, "list", "watch")}, rulesFor(kinds, "get")...)
}

func readClusterScoped(kinds []kind) []any {
	return rulesFor(slices.DeleteFunc(slices.Clone(kinds), func(k kind) bool { return k.namespaced }), "get", "list", "watch")
}

func rulesFor(kinds []kind, verbs ...string) (rules []any) {
	groups := map[string][]string{}
	for _, k := range kinds {
		groups[k.group] = append(groups[k.group], k.resource)
	}
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		rules = append(rules, rule(group, slices.Sorted(slices.Values(groups[group])), verbs...))
	}
	return rules
}

func rule(group string, resources []string, verbs ...string) any {
	return map[string]any{"apiGroups": []string{group}, "resources": resources, "verbs": verbs}
}
