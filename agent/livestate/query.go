package livestate

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/shoal-fleet/shoal/agent/internal/mirror"
	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/filter"
	"github.com/shoal-fleet/shoal/internal/printer"
	"github.com/shoal-fleet/shoal/internal/settings"
	"github.com/shoal-fleet/shoal/protocol"
)

// Query selects resources, in any number of caches. A nil Query selects all.
type Query struct{ filter *filter.Filter }

// NewQuery compiles a request's filters on objects, its columns and its countBy.
func NewQuery(request *protocol.SearchRequest) (*Query, error) {
	f, err := filter.Compile(request)
	if err != nil {
		return nil, invalid("%v", err)
	}
	return &Query{f}, nil
}

// matcher applies a Query to one cache, from one goroutine.
type matcher struct {
	*filter.Filter
	view  *view
	store *store.Store
	// images and kinds remember verdicts.
	images map[store.List]bool
	kinds  map[store.GroupKind]bool
	// record is the one that an expression is looking at.
	record  *store.Record
	object  objectReader
	verdict lastVerdict
	// printers has those that have made cells.
	printers map[*store.Type]*printer.Printer
	// appOfRoot remembers the app of each root whose namesakes have been told apart.
	appOfRoot map[*store.Record]*app
	coverage  Coverage
}

func (q *Query) matcher(v *view) *matcher {
	m := &matcher{
		Filter: &filter.Filter{}, view: v, store: v.g.Store(), images: map[store.List]bool{}, kinds: map[store.GroupKind]bool{},
		printers: map[*store.Type]*printer.Printer{}, appOfRoot: map[*store.Record]*app{},
	}
	if q != nil {
		m.Filter = q.filter
	}
	if m.Expression != nil {
		m.verdict = newLastVerdict(m.Expression.Reads)
	}
	return m
}

func (m *matcher) selection(after store.Key) store.Selection {
	s := store.Selection{NameParts: m.Name.Literals(), Health: m.Health, After: after}
	if m.Groups != nil || m.Kinds != nil || m.podsOnly() {
		s.Kind = m.matchesKind
	}
	if m.Namespace != nil {
		s.Namespace = m.Namespace.Match
	}
	if m.Images != nil {
		s.Images = m.matchesImages
	}
	return s
}

// podsOnly reports whether the query is about images and names no kind. Templates count only for kinds that are asked for.
func (m *matcher) podsOnly() bool { return m.Kinds == nil && (m.Images != nil || m.CountBy == "image") }

// imagesOf gives a Pod's images, or those of the template of a kind that was asked for.
func (m *matcher) imagesOf(r *store.Record) []string {
	if r.Images.IsZero() || (r.Pod == nil && m.Kinds == nil) {
		return nil
	}
	return imageNames(r.Images)
}

func (m *matcher) matchesGroup(group string) bool {
	return m.Groups == nil || slices.Contains(m.Groups, group)
}

func (m *matcher) matchesKind(kind store.GroupKind) bool {
	if !m.matchesGroup(kind.Group) || (m.podsOnly() && kind != store.Pods) {
		return false
	} else if m.Kinds == nil {
		return true
	}
	verdict, known := m.kinds[kind]
	if !known {
		api := m.view.status.Catalog.Find(kind)
		if api == nil {
			api = &mirror.API{Type: store.Type{GroupKind: kind}}
		}
		verdict = slices.ContainsFunc(m.Kinds, api.Named)
		m.kinds[kind] = verdict
	}
	return verdict
}

// concerns reports whether a problem could hide matches.
func (m *matcher) concerns(scope store.Scope) bool {
	if scope.Namespace != "" && !m.Namespace.Match(scope.Namespace) {
		return false
	}
	if scope.Kind == "" {
		return scope.Group == "" || (!m.podsOnly() && m.matchesGroup(scope.Group) && !m.knowsEveryKind())
	}
	return m.matchesKind(scope.GroupKind)
}

func (m *matcher) knowsKind(name string) bool {
	return slices.ContainsFunc(m.view.status.Catalog.APIs, func(api *mirror.API) bool {
		return m.matchesGroup(api.Group) && api.Named(name)
	})
}

func (m *matcher) knowsEveryKind() bool {
	return m.Kinds != nil && !slices.ContainsFunc(m.Kinds, func(name string) bool { return !m.knowsKind(name) })
}

func (m *matcher) matchesImages(images store.List) bool {
	verdict, known := m.images[images]
	if !known {
		for image := range images.Images() {
			verdict = verdict || m.Images.Match(image.Name, image.Digest)
		}
		m.images[images] = verdict
	}
	return verdict
}

// matches must be called without the store's lock.
func (m *matcher) matches(r *store.Record) (bool, error) {
	switch {
	case !m.matchesKind(r.Type.GroupKind),
		m.Namespace != nil && !m.Namespace.Match(r.Namespace.String()),
		m.Name != nil && !m.Name.Match(r.Name()),
		m.Health != nil && !slices.Contains(m.Health, r.Health),
		m.Images != nil && !m.matchesImages(r.Images),
		m.Labels != nil && !m.Labels.Matches(r.Labels),
		m.App != nil && !m.matchesApp(r):
		return false, nil
	case m.Expression == nil:
		return true, nil
	}
	m.record = r
	if !m.verdict.holdsFor(r) {
		m.verdict.record = r
		m.verdict.matched, m.verdict.err = m.Expression.Match(m)
	}
	matched, err := m.verdict.matched, m.verdict.err
	if err := m.checkFailure(m.Expression, err); errors.Is(err, errUnkept) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	m.coverage.count(r, matched, err)
	return matched, nil
}

func (m *matcher) matchesApp(r *store.Record) bool {
	if name, namespace := r.Deploys(); name != "" && m.App.Match(name, func(t *filter.Text) bool { return t.Match(namespace) }) {
		return true
	}
	root := m.rootOf(r)
	return root != nil && m.App.Match(root.App.String(), func(namespaces *filter.Text) bool {
		a := m.appOf(root)
		return a != nil && (namespaces.Match(cmp.Or(a.namespace, filter.NoNamespace)) ||
			(a.source == settings.SourceArgoCD && namespaces.Match(a.home())))
	})
}

func (m *matcher) rootOf(r *store.Record) (root *store.Record) {
	switch {
	case !r.Owners.IsZero() || r.Type.GroupKind == store.Claims:
		m.store.Read(func(v store.View) { root = v.Root(r) })
	case !r.App.IsZero():
		root = r
	}
	return root
}

func (m *matcher) appName(r *store.Record) string {
	if root := m.rootOf(r); root != nil {
		return root.App.String()
	}
	return ""
}

// appOf returns nil for a root that has just left the store.
func (m *matcher) appOf(root *store.Record) *app {
	if m.appOfRoot[root] == nil {
		m.store.Read(func(v store.View) {
			for _, a := range m.view.appsNamed(v, root.App.String()).apps {
				for _, r := range a.roots {
					m.appOfRoot[r] = a
				}
			}
			m.appOfRoot[root] = m.appOfRoot[v.Get(root.Key())]
		})
	}
	return m.appOfRoot[root]
}

// ResolveName gives an expression the variables that it asks for, and builds no others.
func (m *matcher) ResolveName(name string) (any, bool) {
	switch r := m.record; name {
	case "object":
		return m.object.valueOf(r, &m.view.manager.packer), true
	case "cluster":
		return m.view.id, true
	case "group":
		return r.Type.Group, true
	case "version":
		return r.Type.Version, true
	case "kind":
		return r.Type.Kind, true
	case "ns":
		return r.Namespace.String(), true
	case "name":
		return r.Name(), true
	case "uid":
		return r.UID(), true
	case "app":
		return m.appName(r), true
	case "labels":
		return r.Labels.Map(), true
	case "summary":
		return summaryOf(r), true
	case "health":
		return map[string]string{"status": r.Health.String(), "message": r.HealthMessage.String()}, true
	case "images":
		return m.imagesOf(r), true
	case "restarts":
		return restartsOf(r), true
	case "createdAt":
		return time.Unix(r.Created, 0), true
	case "now":
		return time.Now(), true
	case "info", "parentRefs":
		return m.resolveFromNode(name), true
	}
	return nil, false
}

func (m *matcher) resolveFromNode(name string) any {
	var node *protocol.ResourceNode
	m.store.Read(func(v store.View) { node = buildNodes(v, []*store.Record{m.record})[0] })
	if name == "info" {
		info := map[string]string{}
		for _, item := range node.Info {
			info[item.Name] = item.Value
		}
		return info
	}
	refs := make([]map[string]string, len(node.ParentRefs))
	for i, ref := range node.ParentRefs {
		refs[i] = map[string]string{"group": ref.Group, "kind": ref.Kind, "name": ref.Name, "uid": ref.Uid}
	}
	return refs
}
