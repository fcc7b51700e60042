package apps

import (
	"slices"

	"github.com/shoal-fleet/shoal/internal/glob"
)

// Project is an AppProject's rules for one cluster. A nil Project has no rules:
// it permits everything and monitors no orphans.
type Project struct {
	kinds        *kindRules
	destinations []destinationRule
}

// kindRules is the part of a project that is the same for every cluster.
type kindRules struct {
	source                          kindSource
	namespacedAllow, namespacedDeny kindList
	clusterAllow, clusterDeny       kindList
	ignoredOrphans                  kindList
}

type kindList []kindPattern

type kindPattern struct{ group, kind, name glob.Pattern }

func (l kindList) match(group, kind, name string) bool {
	for i := range l {
		if p := &l[i]; p.kind.Match(kind) && p.group.Match(group) && p.name.Match(name) {
			return true
		}
	}
	return false
}

// destinationRule is an entry of spec.destinations with the cluster already
// compared, which leaves a verdict for each outcome of the namespace's match.
type destinationRule struct {
	namespace       *negatable
	onMatch, onMiss verdict
}

type verdict uint8

const (
	abstain verdict = iota
	allow
	veto
)

func sameRules(a, b []destinationRule) bool {
	return slices.EqualFunc(a, b, func(a, b destinationRule) bool {
		return a.namespace.text == b.namespace.text && a.onMatch == b.onMatch && a.onMiss == b.onMiss
	})
}

// Permits reports whether an object may be part of the project's apps. An empty
// namespace means that it is cluster-scoped.
func (p *Project) Permits(group, kind, namespace, name string) bool {
	if p == nil {
		return true
	}
	k := p.kinds
	if namespace == "" {
		return k.clusterAllow.match(group, kind, name) && !k.clusterDeny.match(group, kind, name)
	}
	return (k.source.NamespaceResourceWhitelist == nil || k.namespacedAllow.match(group, kind, name)) &&
		!k.namespacedDeny.match(group, kind, name) && p.permitsNamespace(namespace)
}

func (p *Project) permitsNamespace(namespace string) bool {
	allowed := false
	for _, rule := range p.destinations {
		outcome := rule.onMiss
		if rule.namespace.match(namespace) {
			outcome = rule.onMatch
		}
		if outcome == veto {
			return false
		}
		allowed = allowed || outcome == allow
	}
	return allowed
}

// MonitorsOrphans reports whether the project's trees show orphaned objects.
func (p *Project) MonitorsOrphans() bool { return p != nil && p.kinds.source.OrphanedResources != nil }

// IgnoresOrphan reports whether an object is never an orphan, because Kubernetes
// itself makes it or because the project says so.
func (p *Project) IgnoresOrphan(group, kind, namespace, name string) bool {
	if group == "" {
		switch {
		case kind == "Service" && namespace == "default" && name == "kubernetes",
			kind == "ServiceAccount" && name == "default",
			kind == "ConfigMap" && name == "kube-root-ca.crt":
			return true
		}
	}
	return p != nil && p.kinds.ignoredOrphans.match(group, kind, name)
}
