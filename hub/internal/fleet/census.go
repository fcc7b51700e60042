package fleet

import (
	"container/list"
	"maps"
	"slices"

	"github.com/shoal-fleet/shoal/internal/health"
	"github.com/shoal-fleet/shoal/internal/management"
	"github.com/shoal-fleet/shoal/internal/registry"
)

// census keeps totals and indexes up as reports arrive, so that no answer has to look at every cluster. The fleet's lock guards it.
type census struct {
	// state and copies are what the clusters were counted by.
	state  *management.State
	copies copies

	entries map[string]*entry
	total   tally
	names   nameIndex
	// unusual has the clusters that are not synced, whole and at rest.
	unusual map[string]*entry
	// recent has every entry, in the order of its last change. A reader from before forgotten may have missed one that is gone.
	recent            list.List
	serial, forgotten uint64
}

// entry is a cluster that is registered or held.
type entry struct {
	id     string
	tally  tally
	serial uint64
	place  *list.Element
}

// copies is how many the agents ask for, and how many they can give.
type copies struct{ wanted, possible int }

// standing is the part of a link that its clusters are judged by, and that can change without news of them.
type standing struct {
	suspect, lost, limited bool
	level                  uint32
	reports                bool
}

func (l *link) currentStanding() standing {
	silence := l.silence()
	return standing{silence > suspectAfter, silence > lostAfter, l.report.GetCapacity() > 0, l.report.GetLevel(), l.report != nil}
}

func (f *Fleet) currentCopies() (c copies) {
	for _, l := range f.links {
		c.wanted = max(c.wanted, int(l.report.GetCopies()))
		c.possible = max(c.possible, int(min(l.report.GetCopies(), l.report.GetParticipants())))
	}
	return c
}

func (c *census) entry(id string) *entry {
	if c.entries[id] == nil {
		c.entries[id] = &entry{id: id}
		c.entries[id].place = c.recent.PushBack(c.entries[id])
	}
	return c.entries[id]
}

// recount takes in a change to one cluster. It needs the fleet's lock.
func (f *Fleet) recount(id string) {
	census := &f.census
	e, c := census.entry(id), census.state.Cluster(id)
	census.serial++
	e.serial = census.serial
	census.recent.MoveToBack(e.place)
	census.total.add(&e.tally, -1)
	delete(census.unusual, id)
	switch {
	case c != nil:
		e.tally = f.tallyOf(census.state, c, f.best(id))
	case len(f.holdings[id]) > 0:
		e.tally = tally{unregistered: 1}
	default:
		delete(census.entries, id)
		census.recent.Remove(e.place)
		census.forgotten = census.serial
		return
	}
	census.total.add(&e.tally, 1)
	if e.tally.unusual > 0 {
		census.unusual[id] = e
	}
}

// updateCensus takes in what changes without a report: registrations, and the silence of agents.
// It must be called without the fleet's lock.
func (f *Fleet) updateCensus() {
	f.mu.RLock()
	current := f.census.state == f.registrations() && f.census.copies == f.currentCopies()
	for _, l := range f.links {
		current = current && l.standing == l.currentStanding()
	}
	f.mu.RUnlock()
	if current {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	whole, before, now := &Fleet{reports: f.reports}, f.census.state, f.registrations()
	changed := now.ChangedSince(before)
	f.census.state = now
	for _, id := range slices.Compact(slices.Sorted(slices.Values(changed))) {
		if id != "" {
			f.indexApplications(id, before, now)
		}
	}
	// An Application with no cluster bears on its objects in any.
	if c := f.currentCopies(); c != f.census.copies || slices.Contains(changed, "") {
		f.census.copies, changed = c, slices.Collect(maps.Keys(f.census.entries))
	}
	for _, l := range f.links {
		if s := l.currentStanding(); s != l.standing {
			l.standing, changed = s, slices.AppendSeq(changed, maps.Keys(l.holdings))
		}
	}
	for _, id := range changed {
		whole.recount(id)
	}
}

func (f *Fleet) indexApplications(id string, before, now *management.State) {
	e := f.census.entry(id)
	for _, application := range now.Apps.InCluster(id) {
		f.census.names.count(application.Name, e, 1)
	}
	for _, application := range before.Apps.InCluster(id) {
		f.census.names.count(application.Name, e, -1)
	}
}

// seesAll reports whether the census speaks for the caller.
func (f *Fleet) seesAll() bool { return f.part == nil || f.part.caller.Everything() }

// unusual narrows a list to those that may not be synced, whole and at rest. It needs the fleet's lock.
func (f *Fleet) unusual(clusters []*registry.Cluster) []*registry.Cluster {
	// Another list may have clusters that the census lacks, such as those that only history knows.
	if !f.seesAll() || !f.isAll(clusters) || len(f.census.unusual) > len(clusters)/4 {
		return clusters
	}
	return registry.Pick(clusters, maps.Keys(f.census.unusual))
}

// read brings the census up to date, and takes the fleet's lock for reading. It returns what gives that back.
func (f *Fleet) read() (done func()) {
	f.updateCensus()
	f.mu.RLock()
	return f.mu.RUnlock
}

// isAll reports whether a list is the very one that the census has counted. It needs the fleet's lock.
func (f *Fleet) isAll(clusters []*registry.Cluster) bool {
	all := f.census.state.Clusters
	return len(clusters) == len(all) && (len(all) == 0 || &clusters[0] == &all[0])
}

// WithApps narrows a list in ID order to the clusters that may have an app of one of some names, and of one of some statuses.
// Nil takes any.
func (f *Fleet) WithApps(clusters []*registry.Cluster, names []string, statuses []health.Status) []*registry.Cluster {
	if (names == nil && statuses == nil) || !f.seesAll() {
		return clusters
	}
	defer f.read()()
	if names != nil {
		return registry.Pick(clusters, f.census.names.clustersWith(names))
	}
	return slices.DeleteFunc(slices.Clone(clusters), func(c *registry.Cluster) bool {
		e := f.census.entries[c.ID]
		return e != nil && !slices.ContainsFunc(statuses, func(status health.Status) bool { return e.tally.apps[status] > 0 })
	})
}

// Cursor is how far a reader has followed the changes to clusters. The zero value has seen nothing.
type Cursor struct {
	serial uint64
	state  *management.State
}

// Changes moves a cursor to the present, and returns the IDs of the clusters of which anything may have changed, or all.
// state is the one that the reader will describe them by.
func (f *Fleet) Changes(cursor *Cursor, state *management.State) (ids []string, all bool) {
	defer f.read()()
	before := *cursor
	*cursor = Cursor{serial: f.census.serial, state: state}
	if !f.seesAll() {
		*cursor = Cursor{}
	}
	if before.state == nil || cursor.state == nil || before.serial < f.census.forgotten {
		return nil, true
	}
	ids = state.ChangedSince(before.state)
	if slices.Contains(ids, "") {
		return nil, true
	}
	for place := f.census.recent.Back(); place != nil && place.Value.(*entry).serial > before.serial; place = place.Prev() {
		ids = append(ids, place.Value.(*entry).id)
	}
	return slices.Compact(slices.Sorted(slices.Values(ids))), false
}
