package livestate

import (
	"slices"
	"strings"

	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/settings"
	"github.com/shoal-fleet/shoal/internal/tenancy"
)

// maxAncestors bounds the search for a desired object among the owners of another.
const maxAncestors = 32

var namespacesKind = store.GroupKind{Kind: "Namespace"}

// tenant says which objects a restricted caller may see. It never changes, and does not look at
// other apps to place an object, so that its answers are the same with or without them.
type tenant struct {
	*tenancy.Restriction
	manager      *Manager
	applications map[string]*Application
	// byApp means that some grant names apps. The rest is empty otherwise.
	byApp bool
	// named are the Applications that a grant may mean, in order, and desired has them by the objects that they want.
	named   []*Application
	desired map[store.Key][]*Application
	// homes are the namespaces in which those apps have, or should have, objects.
	homes map[string]bool
	// apps are the names in the cluster that a grant may mean.
	apps []string
}

func newTenant(c *view, restriction *tenancy.Restriction) *tenant {
	t := &tenant{
		Restriction: restriction, manager: c.manager, applications: *c.applications.Load(),
		byApp: restriction.Any((*tenancy.Grant).ByApp),
	}
	if !t.byApp {
		return t
	}
	t.desired, t.homes = map[store.Key][]*Application{}, map[string]bool{}
	for name, application := range t.applications {
		if !t.namesApp(name) {
			continue
		}
		t.named, t.homes[application.Namespace] = append(t.named, application), true
		for _, wanted := range application.Resources {
			key := c.keyOf(wanted)
			t.desired[key], t.homes[key.Namespace] = append(t.desired[key], application), true
		}
	}
	slices.SortFunc(t.named, func(a, b *Application) int { return strings.Compare(a.Name, b.Name) })
	c.g.Store().Read(func(v store.View) {
		for name := range v.Apps() {
			if t.namesApp(name) {
				t.apps = append(t.apps, name)
				t.addHomes(v.Carriers(name))
			}
		}
	})
	return t
}

func (t *tenant) addHomes(carriers [3][]*store.Record) {
	for _, records := range carriers {
		for _, r := range records {
			t.homes[r.Namespace.String()] = true
		}
	}
}

// tops returns the records from which inApp could find its way to an object.
func (t *tenant) tops(whole store.View) (tops []*store.Record) {
	for _, name := range t.apps {
		carriers := whole.Carriers(name)
		tops = append(tops, slices.Concat(carriers[:]...)...)
	}
	for key := range t.desired {
		if r := whole.Get(key); r != nil {
			tops = append(tops, r)
		}
	}
	return tops
}

func (t *tenant) namesApp(name string) bool {
	return t.Any(func(g *tenancy.Grant) bool { return g.MayHaveApp(name) })
}

// keyOf drops the namespace that is often written on a cluster-scoped object.
func (c *view) keyOf(wanted ResourceKey) store.Key {
	key := wanted.key()
	if api := c.status.Catalog.Find(key.GroupKind); api != nil && !api.Namespaced {
		key.Namespace = ""
	}
	return key
}

// placeOf puts a Namespace in itself.
func placeOf(key store.Key) string {
	if key.GroupKind == namespacesKind {
		return key.Name
	}
	return key.Namespace
}

// hasKey reports whether an object may be seen, whatever its app. A nil tenant has every one.
func (t *tenant) hasKey(key store.Key) bool { return t == nil || t.HasNamespace(placeOf(key)) }

// mayHaveKey is false for an object that is hidden, whatever its app.
func (t *tenant) mayHaveKey(key store.Key) bool {
	return t == nil || t.Allows(func(g *tenancy.Grant) bool { return g.Reaches(placeOf(key)) })
}

// reaches reports whether anything in a namespace may be seen.
func (t *tenant) reaches(namespace string) bool {
	return t == nil || t.extent(namespace) != store.Nothing
}

func (t *tenant) extent(namespace string) store.Extent {
	switch {
	case t.HasNamespace(namespace):
		return store.All
	case namespace == "" || (t.homes[namespace] && t.mayHaveKey(store.Key{Namespace: namespace})):
		return store.Some
	}
	return store.Nothing
}

func (t *tenant) sees(whole store.View, r *store.Record) bool {
	place := placeOf(r.Key())
	return t.Allows(func(g *tenancy.Grant) bool { return g.Reaches(place) && (!g.ByApp() || t.inApp(g, whole, r)) })
}

func (t *tenant) inApp(g *tenancy.Grant, whole store.View, r *store.Record) bool {
	if root := whole.Root(r); root != nil && t.hasRoot(g, root, r) {
		return true
	}
	if name, namespace := r.Deploys(); name != "" && g.HasApp(tenancy.App{Name: name, Namespace: namespace}) {
		return true
	}
	if release := r.Release(); release.Name != "" {
		if g.HasApp(tenancy.App{Name: release.Name, Namespace: release.Namespace, Destination: r.Namespace.String()}) {
			return true
		}
	}
	return len(t.desired) > 0 && t.belowDesired(g, whole, r)
}

// hasRoot reports whether a grant has the app of a root, and that app may show r.
func (t *tenant) hasRoot(g *tenancy.Grant, root, r *store.Record) bool {
	name := root.App.String()
	if application := t.applications[name]; application != nil && (root.Tracked() || root.Flags&store.ByLabel != 0) {
		return t.hasThrough(g, application, r.Key())
	}
	if root.Source() == settings.SourceArgoCD {
		return g.HasApp(tenancy.App{Name: name, Namespace: t.manager.applicationNamespace(name), Destination: root.Namespace.String()})
	}
	return g.HasApp(tenancy.App{Name: name, Namespace: root.MarkNamespace()})
}

// hasThrough keeps an Application from opening what its project does not permit, since a team writes its own.
func (t *tenant) hasThrough(g *tenancy.Grant, application *Application, key store.Key) bool {
	return g.HasApp(t.appOf(application)) && application.Refusal == "" && application.permitsKey(key)
}

// belowDesired finds the objects that carry no mark, as Argo CD leaves CRDs, and what they own.
func (t *tenant) belowDesired(g *tenancy.Grant, whole store.View, r *store.Record) bool {
	ancestors := append(make([]*store.Record, 0, 4), r)
	for i := 0; i < min(len(ancestors), maxAncestors); i++ {
		child := ancestors[i]
		for _, application := range t.desired[child.Key()] {
			if t.hasThrough(g, application, r.Key()) && application.permits(child) {
				return true
			}
		}
		for owner := range whole.Owners(child) {
			if parent := whole.Parent(child, owner); parent != nil {
				ancestors = append(ancestors, parent)
			}
		}
	}
	return false
}

func (t *tenant) appOf(a *Application) tenancy.App {
	return tenancy.App{Name: a.Name, Namespace: t.manager.applicationNamespace(a.Name), Declared: true, Destination: a.Namespace}
}

// applicationOf returns an Application without the desired objects that are hidden, or nil if it is hidden itself.
func (c *view) applicationOf(t *tenant, name string) *Application {
	whole := t.applications[name]
	if whole == nil {
		return nil
	}
	app := t.appOf(whole)
	if !t.HasApplication(app) {
		return nil
	}
	part := *whole
	part.Resources = nil
	for _, wanted := range whole.Resources {
		place := placeOf(c.keyOf(wanted))
		if t.Allows(func(g *tenancy.Grant) bool { return g.Reaches(place) && g.HasApp(app) }) {
			part.Resources = append(part.Resources, wanted)
		} else {
			part.hidden = append(part.hidden, wanted)
		}
	}
	return &part
}
