package api

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shoal-fleet/shoal/hub/internal/router"
	"github.com/shoal-fleet/shoal/internal/display"
	"github.com/shoal-fleet/shoal/internal/filter"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/protocol"
)

// coverage adds up what the clusters could not apply of one search or watch.
type coverage struct {
	request  *protocol.SearchRequest
	compiled *filter.Filter
	// columns is as in peer.Coverage.
	columns map[string]string
	// answered are the clusters that said what they could apply, and outdated those whose agents are too old to.
	answered, outdated []string
	// partial means that some cluster has not answered, or could not see all its kinds.
	partial bool
	// These give the clusters for each word of the request.
	unknownKinds, unknownGroups, unwatchedKinds, unwatchedNamespaces map[string][]string
	evaluated, matched, failed                                       uint64
	firstFailure                                                     string
}

func newCoverage(request *protocol.SearchRequest, compiled *filter.Filter) *coverage {
	return &coverage{
		request: request, compiled: compiled, columns: map[string]string{},
		unknownKinds: map[string][]string{}, unknownGroups: map[string][]string{},
		unwatchedKinds: map[string][]string{}, unwatchedNamespaces: map[string][]string{},
	}
}

func (c *coverage) add(cluster string, own *peer.Coverage, problems []*protocol.Problem) {
	if own == nil {
		c.outdated, c.partial = append(c.outdated, cluster), true
		return
	}
	c.answered = append(c.answered, cluster)
	c.partial = c.partial || (len(problems) > 0 && len(own.UnknownKinds) > 0)
	note := func(clusters map[string][]string, words []string) {
		// Nearly every list is empty, and a search has four for each cluster.
		words = slices.Clone(words)
		slices.Sort(words)
		for _, word := range slices.Compact(words) {
			clusters[word] = append(clusters[word], cluster)
		}
	}
	note(c.unknownKinds, own.UnknownKinds)
	note(c.unknownGroups, own.UnknownGroups)
	note(c.unwatchedKinds, own.UnwatchedKinds)
	note(c.unwatchedNamespaces, own.UnwatchedNamespaces)
	for name, failure := range own.Columns {
		if _, tried := c.columns[name]; !tried || failure == "" {
			c.columns[name] = failure
		}
	}
	if c.failed == 0 && own.Failed > 0 {
		c.firstFailure = own.FirstFailure + " in cluster " + cluster
	}
	c.evaluated, c.matched, c.failed = c.evaluated+own.Evaluated, c.matched+own.Matched, c.failed+own.Failed
}

// refusal is the error for kinds that no cluster has, or nil.
func (c *coverage) refusal() error {
	kinds := filter.Split(c.request.Kind)
	known := func(kind string) bool { return len(c.unknownKinds[kind]) < len(c.answered) }
	if c.partial || len(c.answered) == 0 || len(kinds) == 0 || slices.ContainsFunc(kinds, known) {
		return nil
	}
	return status.Error(codes.InvalidArgument, strings.Join(c.kindWarnings(), "; "))
}

// incomplete adds the clusters that have a kind which is watched nowhere, for clients that read no warnings.
func (c *coverage) incomplete(list []*protocol.MissingCluster) []*protocol.MissingCluster {
	named := router.Reasons(list)
	for _, kind := range slices.Sorted(maps.Keys(c.unwatchedKinds)) {
		for _, cluster := range c.unwatchedKinds[kind] {
			if named[cluster] == "" && len(c.unwatchedKinds[kind])+len(c.unknownKinds[kind]) == len(c.answered) {
				named[cluster] = kind + " is not watched"
				list = append(list, &protocol.MissingCluster{Cluster: cluster, Reason: named[cluster]})
			}
		}
	}
	return list
}

func (c *coverage) kindWarnings() (warnings []string) {
	for _, kind := range c.everywhere(c.unknownKinds) {
		warnings = append(warnings,
			fmt.Sprintf("none of the clusters%s serves a kind %q; check its spelling and group against /v1/clusters/%s/apis",
				c.thatAnswered(), kind, c.answered[0]))
	}
	for _, kind := range slices.Sorted(maps.Keys(c.unwatchedKinds)) {
		warnings = append(warnings, fmt.Sprintf("kind %q is not watched in %s, so its objects are not in the cache; "+
			"see the resource exclusions and the cluster's namespaces, or ask the cluster itself", kind, someOf(c.unwatchedKinds[kind])))
	}
	return warnings
}

func (c *coverage) warnings() []string {
	warnings := c.kindWarnings()
	for _, group := range c.everywhere(c.unknownGroups) {
		warnings = append(warnings, fmt.Sprintf("none of the clusters%s serves a group %q; check its spelling against /v1/clusters/%s/apis",
			c.thatAnswered(), cmp.Or(group, "core"), c.answered[0]))
	}
	for _, namespace := range c.everywhere(c.unwatchedNamespaces) {
		warnings = append(warnings, fmt.Sprintf("namespace %q is not watched in %s; see the cluster's namespaces",
			namespace, someOf(c.answered)))
	}
	warnings = append(warnings, c.filterWarnings()...)
	for _, name := range slices.Sorted(maps.Keys(c.columns)) {
		if failure := c.columns[name]; failure != "" {
			warnings = append(warnings, fmt.Sprintf("%s failed on every object that it was tried on; the first error: %s; "+
				"check the spelling, or allow for a missing field as in object.spec.?replicas", name, failure))
		}
	}
	r := c.request
	if len(c.outdated) > 0 && (strings.Contains(r.Group+r.Namespace+r.Name+r.Image+r.App, ",") || strings.Contains(r.App, "/")) {
		warnings = append(warnings, fmt.Sprintf("the agents of %s are of an older release, which takes no lists and no NAMESPACE/NAME; "+
			"ask for one at a time until the upgrade is done", someOf(c.outdated)))
	}
	return warnings
}

func (c *coverage) readsObject() bool {
	return c.compiled.Expression != nil && c.compiled.Expression.ReadsObject
}

func (c *coverage) filterWarnings() []string {
	switch {
	case c.failed == 0:
	case c.readsObject():
		// A field that is left out has its default, which may be the very value that is looked for.
		return []string{fmt.Sprintf("the filter failed on %d of %d objects, which are left out; the first error: %s; "+
			"check the spelling, or allow for a missing field with has() or as in object.spec.?hostNetwork.orValue(false)",
			c.failed, c.evaluated, c.firstFailure)}
	case c.matched == 0:
		// An expression often fails on objects that lack a key, as its author expects. If it also matched none, the key may be misspelt.
		return []string{fmt.Sprintf("the filter failed on %d of %d objects, and matched none; the first error: %s; "+
			`check the spelling, or allow for a missing key as in labels[?"tier"].orValue("")`, c.failed, c.evaluated, c.firstFailure)}
	}
	return nil
}

// everywhere returns the words that every cluster named.
func (c *coverage) everywhere(clusters map[string][]string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(clusters)), func(word string) bool { return len(clusters[word]) < len(c.answered) })
}

func (c *coverage) thatAnswered() string {
	if c.partial {
		return " that could tell"
	}
	return ""
}

func someOf(ids []string) string {
	if len(ids) == 1 {
		return "cluster " + ids[0]
	}
	return "clusters " + display.List(ids, 5)
}
