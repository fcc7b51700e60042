package livestate

import (
	"cmp"
	"slices"
	"strings"

	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/filter"
	"github.com/shoal-fleet/shoal/internal/health"
	"github.com/shoal-fleet/shoal/internal/settings"
)

// app is a name and a namespace in one cluster, with the objects whose marks put them there.
type app struct {
	name, namespace string
	source          settings.Source
	// application is nil for an app that only its objects tell of.
	application *Application
	// roots carry the app's mark. deployers are the Flux objects that deploy it.
	roots, deployers []*store.Record
	// release is the Secret of its newest Helm revision, or nil. It is no part of the tree.
	release *store.Record
	verdict releaseVerdict
}

// namesakes sorts the objects that carry one name into apps.
type namesakes struct {
	name string
	apps []*app
	// argoCDNamespace is the applicationNamespace of the name.
	argoCDNamespace string
	// dependsOnOwners is store.Marked's.
	dependsOnOwners bool
}

// appsNamed returns the apps of one name, in the order of their namespaces.
func (c *view) appsNamed(v store.View, name string) namesakes {
	marked, application := v.Marked(name), c.application(name)
	n := namesakes{name: name, argoCDNamespace: c.manager.applicationNamespace(name), dependsOnOwners: marked.DependsOnOwners}
	if application != nil {
		declared := n.in(n.argoCDNamespace, settings.SourceArgoCD)
		declared.application, declared.roots = application, make([]*store.Record, 0, len(marked.Roots))
	}
	var labelled []*store.Record
	var desired map[store.Key]bool
	for _, r := range marked.Roots {
		if application != nil && desired == nil && !r.Tracked() {
			desired = desiredKeys(application)
		}
		var a *app
		switch source := r.Source(); {
		case r.Tracked(), application != nil && (r.Flags&store.ByLabel != 0 || desired[r.Key()]):
			a = n.in(n.argoCDNamespace, settings.SourceArgoCD)
		case source == settings.SourceHelm || source == settings.SourceFlux:
			a = n.in(r.MarkNamespace(), source)
		default:
			labelled = append(labelled, r)
			continue
		}
		a.roots = append(a.roots, r)
	}
	for _, r := range marked.Deployers {
		_, namespace := r.Deploys()
		a := n.in(namespace, settings.SourceFlux)
		a.deployers = append(a.deployers, r)
	}
	if labelled != nil {
		n.addLabelled(labelled, hasTwins(marked.Roots))
	}
	if d := c.g.Digester(); d.Settings.ReadsHelmAndFlux(d.ArgoCDOnly) {
		n.addReleases(v.Releases(name))
	}
	slices.SortFunc(n.apps, func(a, b *app) int { return cmp.Compare(a.namespace, b.namespace) })
	return n
}

// applicationNamespace is where an Application of a name is, or would be.
func (m *Manager) applicationNamespace(name string) string {
	if namespace, _, elsewhere := strings.Cut(name, "_"); elsewhere {
		return namespace
	}
	return m.options.ArgoCDNamespace
}

func desiredKeys(application *Application) map[store.Key]bool {
	keys := make(map[store.Key]bool, len(application.Resources))
	for _, wanted := range application.Resources {
		keys[wanted.key()] = true
	}
	return keys
}

// in returns the app in a namespace, and adds it if need be.
func (n *namesakes) in(namespace string, source settings.Source) *app {
	// Roots come in the order of their namespaces, so the last app is the likeliest.
	for _, a := range slices.Backward(n.apps) {
		if a.namespace == namespace {
			a.source = max(a.source, source)
			return a
		}
	}
	n.apps = append(n.apps, &app{name: n.name, namespace: namespace, source: source})
	return n.apps[len(n.apps)-1]
}

// addLabelled places the objects that have only a label, as a release's hooks and claims do.
// A label names no namespace, so it stands for one app unless there are clearly several.
func (n *namesakes) addLabelled(records []*store.Record, twins bool) {
	if len(n.apps) <= 1 && !twins {
		if len(n.apps) == 0 && records[0].Source() == settings.SourceArgoCD {
			n.in(n.argoCDNamespace, settings.SourceArgoCD)
		} else if len(n.apps) == 0 {
			n.in(onlyNamespace(records), settings.SourceLabel)
		}
		n.apps[0].roots = append(n.apps[0].roots, records...)
		slices.SortFunc(n.apps[0].roots, store.Compare)
		return
	}
	occupants := map[string]*app{}
	for _, a := range n.apps {
		for _, r := range a.roots {
			occupants[r.Namespace.String()] = a
		}
	}
	for _, a := range n.apps {
		occupants[a.home()] = a
	}
	for _, r := range records {
		namespace := r.Namespace.String()
		if occupants[namespace] == nil {
			occupants[namespace] = n.in(namespace, settings.SourceLabel)
		}
		occupants[namespace].roots = append(occupants[namespace].roots, r)
	}
	for _, a := range n.apps {
		slices.SortFunc(a.roots, store.Compare)
	}
}

// hasTwins reports whether two namespaces have a workload or Service of one name, as two installations do.
func hasTwins(records []*store.Record) bool {
	if onlyNamespace(records) != "" {
		return false
	}
	seen := map[store.Key]bool{}
	for _, r := range records {
		key := store.Key{GroupKind: r.Type.GroupKind, Name: r.Name()}
		if r.Health != health.None && seen[key] {
			return true
		}
		seen[key] = true
	}
	return false
}

// onlyNamespace is that of all the records that have one, or else "".
func onlyNamespace(records []*store.Record) string {
	var only store.Symbol
	for _, r := range records {
		if only.IsZero() {
			only = r.Namespace
		} else if !r.Namespace.IsZero() && r.Namespace != only {
			return ""
		}
	}
	return only.String()
}

// home is the namespace that the app is deployed to, or "" if it has several.
func (a *app) home() string {
	if a.application != nil && a.application.Namespace != "" {
		return a.application.Namespace
	}
	if a.source == settings.SourceHelm {
		return a.namespace
	}
	return onlyNamespace(a.roots)
}

// pick returns the app that a namespace stands for, or nil. People also know an app by where it is deployed.
func (n *namesakes) pick(namespace string) []*app {
	switch namespace {
	case "":
		return n.apps
	case filter.NoNamespace:
		namespace = ""
	}
	if i := slices.IndexFunc(n.apps, func(a *app) bool { return a.namespace == namespace }); i >= 0 {
		return n.apps[i : i+1]
	}
	return slices.DeleteFunc(slices.Clone(n.apps), func(a *app) bool { return a.home() != namespace })
}

// findApp returns the app that NAME or NAMESPACE/NAME stands for, or nil if there is none.
// hint is a namespace that is looked at only where the name alone is ambiguous.
func (c *view) findApp(v store.View, name, namespace, hint string) (*app, error) {
	if qualifier, bare, qualified := strings.Cut(name, "/"); qualified {
		name, namespace = bare, qualifier
	}
	all := c.appsNamed(v, name)
	found := all.pick(namespace)
	if len(found) == 0 && namespace != "" {
		// Argo CD writes the namespace of an Application into the name that its objects carry.
		found = c.appsNamed(v, namespace+"_"+name).apps
	}
	if hinted := all.pick(hint); len(found) > 1 && namespace == "" && len(hinted) == 1 {
		found = hinted
	}
	switch len(found) {
	case 0:
		return nil, nil
	case 1:
		return found[0], nil
	}
	var choices []string
	for _, a := range found[:min(len(found), maxNamed)] {
		choices = append(choices, cmp.Or(a.namespace, filter.NoNamespace)+" ("+a.source.String()+")")
	}
	return nil, invalid("cluster %s has %d apps named %q, in %s; pick one with -n, or appNamespace in the API",
		c.id, len(found), name, strings.Join(choices, ", "))
}

// maxNamed bounds the things that one message names.
const maxNamed = 10
