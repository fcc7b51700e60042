package livestate

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/shoal-fleet/shoal/agent/internal/journal"
	"github.com/shoal-fleet/shoal/agent/internal/mirror"
	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/filter"
	"github.com/shoal-fleet/shoal/internal/health"
	"github.com/shoal-fleet/shoal/internal/settings"
)

// changeMatcher applies a search's filters to changes, the cheapest first.
type changeMatcher struct {
	*matcher
	quiet bool
	// onState has only the filters that need the object as it was.
	onState *matcher
	// pastKinds are words of the query that name a kind which has history, and may be served no longer.
	pastKinds map[string]bool
}

func newChangeMatcher(m *matcher, quiet bool) *changeMatcher {
	onState := *m
	onState.kinds = map[store.GroupKind]bool{}
	onState.Filter = &filter.Filter{Kinds: m.Kinds, Labels: m.Labels, Images: m.Images, Expression: m.Expression}
	return &changeMatcher{matcher: m, quiet: quiet, onState: &onState, pastKinds: map[string]bool{}}
}

// concernsCluster is false if the query names apps which the cluster does not have, and which no changed object was in.
func (m *changeMatcher) concernsCluster(changed []journal.Object) (concerns bool) {
	names := m.App.Names()
	if names == nil || len(changed) > 0 {
		return true
	}
	m.store.Read(func(v store.View) {
		concerns = slices.ContainsFunc(names, func(name string) bool { return len(m.view.appsNamed(v, name).apps) > 0 })
	})
	return concerns
}

func (m *changeMatcher) matchesObject(id journal.Identity) bool {
	return m.Namespace.Match(id.Namespace) && m.Name.Match(id.Name) && m.matchesType(id.Type)
}

func (m *changeMatcher) matchesType(t *store.Type) bool {
	if m.Kinds == nil || m.view.status.Catalog.Find(t.GroupKind) != nil {
		return m.matchesKind(t.GroupKind)
	}
	matches := false
	for _, word := range m.Kinds {
		if api := (mirror.API{Type: *t}); m.matchesGroup(t.Group) && api.Named(word) {
			m.pastKinds[word], matches = true, true
		}
	}
	return matches
}

func (m *changeMatcher) matchesEntry(id journal.Identity, e *journal.Entry) bool {
	healthy := m.Health == nil || slices.Contains(m.Health, e.Health) || slices.Contains(m.Health, e.Previous)
	return (m.quiet || !e.Noise) && healthy && m.matchesApps(id, e)
}

func (m *changeMatcher) matchesApps(id journal.Identity, e *journal.Entry) bool {
	return m.App == nil || m.matchesPastApp(id, e.App) || m.matchesPastApp(id, e.Former)
}

func (m *changeMatcher) matchesPastApp(id journal.Identity, app journal.App) bool {
	name, marked, source := app.Parts()
	return name != "" && m.App.Match(name, func(namespaces *filter.Text) bool {
		if source == settings.SourceHelm || source == settings.SourceFlux {
			return namespaces.Match(marked)
		}
		argoCDNamespace := m.view.manager.applicationNamespace(name)
		byArgoCD := source == settings.SourceArgoCD || m.view.application(name) != nil
		return namespaces.Match(cmp.Or(id.Namespace, filter.NoNamespace)) || (byArgoCD && namespaces.Match(argoCDNamespace))
	})
}

func (m *changeMatcher) needsState() bool {
	return m.Labels != nil || m.Images != nil || m.Expression != nil
}

func (m *changeMatcher) matchesState(change journal.Change) (bool, error) {
	if !m.needsState() {
		return true, nil
	}
	state, status := change.After, change.Health
	if change.Type == journal.Deleted {
		state, status = change.Before, change.Previous
	}
	record, err := m.view.pastRecord(change.Object, state, status, m.ReadsManifests())
	if err != nil {
		return false, err
	}
	if state.Encoding == journal.MetadataOnly && m.Images != nil {
		m.coverage.Unkept++
	}
	// Its owners may be gone, so it carries its app itself.
	record.App, record.Owners = store.Intern(change.App.Name()), store.List{}
	// Its kind has been matched already, and may be served no longer.
	m.onState.kinds[record.Type.GroupKind], m.onState.coverage = true, m.coverage
	matched, err := m.onState.matches(record)
	m.coverage = m.onState.coverage
	return matched, err
}

// pastRecord makes the record of an object as it was. Its health is given, since a check may depend on the time.
func (c *view) pastRecord(id journal.Identity, state journal.State, status health.Status, withManifest bool) (*store.Record, error) {
	reducer := c.g.Digester().For(id.Type, 0)
	reducer.RootsOnly = !withManifest
	record, err := reducer.Reduce(state.Wire(), state.Data)
	if err != nil {
		return nil, fmt.Errorf("the history of %s is damaged: %w", id.Key(), err)
	}
	if state.Encoding == journal.MetadataOnly {
		record.Manifest, record.Pod, record.Facts = store.Manifest{}, nil, store.List{}
	}
	if state.Encoding == journal.MetadataOnly || record.Health != status {
		record.Health, record.HealthMessage = status, store.Symbol{}
	}
	return record, nil
}
