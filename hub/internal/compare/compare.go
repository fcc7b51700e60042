// Package compare says how the clusters of an app differ from each other. It pairs
// their objects and groups them by hashes, so that it needs only one copy of each
// manifest that differs. It does no I/O of its own.
package compare

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/protocol"
)

// Plan has the clusters' objects paired up.
type Plan struct {
	clusters []string
	roots    map[string]*peer.Roots
	objects  []*object
	// secretValues means that digests of Secret values were given, and can be compared.
	secretValues bool
	// manifests are by hash.
	manifests map[string][]byte
}

// object is what several clusters have in the same place.
type object struct {
	*protocol.ResourceRef
	role string
	// copies are by cluster.
	copies map[string]*peer.Root
}

func compareRefs(a, b *protocol.ResourceRef) int {
	return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Kind, b.Kind),
		cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// NewPlan pairs objects by their keys, and those that are left by their roles.
func NewPlan(roots map[string]*peer.Roots, secretValues bool) *Plan {
	p := &Plan{clusters: slices.Sorted(maps.Keys(roots)), roots: roots, secretValues: secretValues, manifests: map[string][]byte{}}
	byKey := map[[4]string]*object{}
	var keyed []*object
	for _, cluster := range p.clusters {
		for _, root := range roots[cluster].Items {
			ref := root.GetRef()
			key := [4]string{ref.GetGroup(), ref.GetKind(), ref.GetNamespace(), ref.GetName()}
			if byKey[key] == nil {
				byKey[key] = &object{ResourceRef: ref, role: key[0] + "/" + key[1] + "/" + root.Role, copies: map[string]*peer.Root{}}
				keyed = append(keyed, byKey[key])
			}
			byKey[key].copies[cluster] = root
		}
	}
	byRole := map[string][]*object{}
	for _, o := range keyed {
		if i := slices.IndexFunc(byRole[o.role], o.disjoint); i >= 0 {
			maps.Copy(byRole[o.role][i].copies, o.copies)
		} else {
			byRole[o.role], p.objects = append(byRole[o.role], o), append(p.objects, o)
		}
	}
	slices.SortFunc(p.objects, func(a, b *object) int { return compareRefs(a.ResourceRef, b.ResourceRef) })
	return p
}

func (o *object) disjoint(other *object) bool {
	for cluster := range o.copies {
		if other.copies[cluster] != nil {
			return false
		}
	}
	return true
}

// variants returns one cluster for each different manifest.
func (o *object) variants() (clusters []string) {
	seen := map[string]bool{}
	for _, cluster := range slices.Sorted(maps.Keys(o.copies)) {
		if hash := string(o.copies[cluster].Hash); !seen[hash] {
			seen[hash], clusters = true, append(clusters, cluster)
		}
	}
	return clusters
}

// Wanted returns the manifests that are still needed, by the cluster to take each from.
func (p *Plan) Wanted() map[string][]*protocol.ResourceRef {
	wanted, asked := map[string][]*protocol.ResourceRef{}, map[string]bool{}
	for _, o := range p.objects {
		variants := o.variants()
		for _, cluster := range variants {
			root := o.copies[cluster]
			if hash := string(root.Hash); len(variants) > 1 && p.manifests[hash] == nil && !asked[hash] {
				asked[hash], wanted[cluster] = true, append(wanted[cluster], root.Ref)
			}
		}
	}
	return wanted
}

// Take notes some manifests. One that has changed since it was hashed stays wanted.
func (p *Plan) Take(roots *peer.Roots) {
	for _, root := range roots.Items {
		p.manifests[string(root.Hash)] = root.Manifest
	}
}

// Finish fills in a comparison whose missing and incomplete clusters are set. No manifest may be wanted any more.
func (p *Plan) Finish(result *protocol.Comparison) {
	r := &report{Plan: p, Comparison: result, signatures: map[string][]byte{}}
	for _, o := range p.objects {
		r.compare(o)
	}
	if len(r.uncompared) > 0 {
		result.Warnings = append(result.Warnings, fmt.Sprintf(
			"only the keys of some Secrets (%d, such as %s) were compared, since their values cannot be compared under other names",
			len(r.uncompared), r.uncompared[0]))
	}
	if result.Truncated {
		result.Warnings = append(result.Warnings, "more fields differ than are shown; compare fewer clusters or apps")
	}
	for _, partial := range result.Incomplete {
		r.signatures[partial.Cluster] = []byte("alone " + partial.Cluster)
	}
	for _, group := range partition(p.clusters, func(cluster string) (string, bool) { return string(r.signatures[cluster]), true }) {
		result.Groups = append(result.Groups, &protocol.ClusterGroup{Clusters: group.Clusters})
	}
	slices.SortFunc(result.Incomplete, func(a, b *protocol.MissingCluster) int { return cmp.Compare(a.Cluster, b.Cluster) })
	result.Objects = uint32(len(p.objects))
	result.Alike = len(result.Groups) == 1 && len(result.Missing)+len(result.Incomplete) == 0 && result.Objects > 0
}

// partition sorts clusters by a value, commonest first. It leaves out those for which that is not known.
func partition(clusters []string, valueIn func(cluster string) (value string, known bool)) (values []*protocol.DifferenceValue) {
	byValue := map[string]*protocol.DifferenceValue{}
	for _, cluster := range clusters {
		value, known := valueIn(cluster)
		if !known {
			continue
		}
		if byValue[value] == nil {
			byValue[value] = &protocol.DifferenceValue{Value: value}
			values = append(values, byValue[value])
		}
		byValue[value].Clusters = append(byValue[value].Clusters, cluster)
	}
	slices.SortStableFunc(values, func(a, b *protocol.DifferenceValue) int { return cmp.Compare(len(b.Clusters), len(a.Clusters)) })
	return values
}

// couldSee reports whether a cluster's cache would have an object, if it existed.
func couldSee(roots *peer.Roots, o *object) bool {
	// An object of the app's own namespace would be wherever the app is in this cluster.
	namespace := o.Namespace
	if i := slices.IndexFunc(roots.Items, func(root *peer.Root) bool { return strings.HasPrefix(root.Role, "*/") }); i >= 0 &&
		strings.Contains(o.role, "/*/") {
		namespace = roots.Items[i].Ref.GetNamespace()
	}
	if namespace != "" && len(roots.Namespaces) > 0 && !slices.Contains(roots.Namespaces, namespace) {
		return false
	}
	return !slices.ContainsFunc(roots.Unseen, func(scope *protocol.ResourceRef) bool {
		return scope.Group == o.Group && (scope.Kind == "" || scope.Kind == o.Kind) &&
			(scope.Namespace == "" || scope.Namespace == namespace)
	})
}
