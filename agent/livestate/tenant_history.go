package livestate

import (
	"cmp"
	"slices"

	"github.com/shoal-fleet/shoal/agent/internal/eventlog"
	"github.com/shoal-fleet/shoal/agent/internal/journal"
	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/settings"
	"github.com/shoal-fleet/shoal/internal/tenancy"
)

// showsPast reports whether an object may be seen as it was while it was in an app, going only by its key and that app.
func (c *view) showsPast(key store.Key, app journal.App) bool {
	t := c.tenant
	return t.hasKey(key) || t.Allows(func(g *tenancy.Grant) bool {
		return g.Reaches(placeOf(key)) && (!g.ByApp() || t.hasPastApp(g, app, key))
	})
}

// showsIn is showsPast for an object of the journal, whose last record says more.
func (c *view) showsIn(o journal.Object, app journal.App) (shown bool) {
	if key := o.Last.Key(); c.showsPast(key, app) {
		return true
	} else if !c.tenant.byApp || !c.tenant.mayHaveKey(key) {
		return false
	}
	// What is shown for another reason than its mark was so for as long as its mark has been the same.
	if app == o.Entries[len(o.Entries)-1].App {
		c.g.Store().Read(func(v store.View) { shown = v.Shows(o.Last) })
	}
	return shown
}

func (t *tenant) hasPastApp(g *tenancy.Grant, app journal.App, key store.Key) bool {
	name, namespace, source := app.Parts()
	switch application := t.applications[name]; {
	case name == "":
		return false
	case source == settings.SourceArgoCD && application != nil:
		return t.hasThrough(g, application, key)
	case source == settings.SourceArgoCD:
		return g.HasApp(tenancy.App{Name: name, Namespace: t.manager.applicationNamespace(name), Destination: key.Namespace})
	}
	return g.HasApp(tenancy.App{Name: name, Namespace: namespace})
}

// appBefore is the app that an object was in just before one of its entries.
func appBefore(o journal.Object, entry int) journal.App {
	if entry > 0 {
		return o.Entries[entry-1].App
	}
	return cmp.Or(o.Entries[0].Former, o.Entries[0].App)
}

// showsEntry needs both sides of a change to be the tenant's, since it tells of both.
func (c *view) showsEntry(o journal.Object, entry int) bool {
	if c.tenant == nil {
		return true
	}
	before, after := appBefore(o, entry), o.Entries[entry].App
	return c.showsIn(o, after) && (before == after || c.showsIn(o, before))
}

// showsAt reports whether an object may be seen as it was at a time.
func (c *view) showsAt(o journal.Object, at journal.Time) bool {
	next := slices.IndexFunc(o.Entries, func(e journal.Entry) bool { return e.Time > at })
	if next < 0 {
		next = len(o.Entries)
	}
	return c.tenant == nil || c.showsIn(o, appBefore(o, next))
}

// changedObjects is the journal's Objects, less those of which a tenant may see no entry. Each entry still needs showsEntry.
func (c *view) changedObjects(apps []string, since journal.Time) []journal.Object {
	objects := c.journal.Objects(apps, since)
	if c.tenant == nil {
		return objects
	}
	return slices.DeleteFunc(objects, func(o journal.Object) bool {
		for i, entry := range o.Entries {
			if entry.Time >= since && c.showsEntry(o, i) {
				return false
			}
		}
		return true
	})
}

// journalSpan is the journal's Span, without the gaps that name a kind or a namespace which is hidden.
func (c *view) journalSpan() (journal.Time, []journal.Gap) {
	since, gaps := c.journal.Span()
	return since, slices.DeleteFunc(gaps, c.hidesGap)
}

func (c *view) hidesGap(gap journal.Gap) bool {
	return c.hidesKind(gap.Scope.GroupKind) || !c.tenant.reaches(gap.Scope.Namespace)
}

// hidesKind is true of a custom kind that a tenant has nothing of now.
func (c *view) hidesKind(kind store.GroupKind) bool {
	return c.tenant != nil && !tenancy.IsCommon(kind.Group) && c.status.Catalog.Find(kind) == nil
}

// showsWarning goes by the Event's object or, once that is gone, by the root that it was under. The view is the tenant's.
func (c *view) showsWarning(v store.View, e *eventlog.Event) bool {
	if c.tenant.hasKey(e.Object) {
		return true
	} else if !c.tenant.mayHaveKey(e.Object) {
		return false
	}
	root := v.Get(e.Root)
	return e.IsAbout(v.Get(e.Object)) || (root != nil && e.App != "" && root.App.String() == e.App)
}
