package archive

import (
	"cmp"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/shoal-fleet/shoal/agent/internal/journal"
	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/document"
	"github.com/shoal-fleet/shoal/internal/health"
)

// update is what a cache knows of one object that the database may lack.
type update struct {
	id string
	// history has no entries for an object that has not changed, and no record either for one that has vanished.
	history journal.Object
	// after is the time of the last entry that is known to have been written.
	after journal.Time
	// foundAt is the time to give to a difference that no entry explains. It is 0 if there can be none.
	foundAt journal.Time
	// added means that the object was made unseen, and unwatched that it has left the cache but maybe not the cluster.
	added, unwatched bool
}

// latest is an object's row, without its state.
type latest struct {
	id      journal.Identity
	at      journal.Time
	version uint64
	health  health.Status
	app     journal.App
	apps    []string
	gone    bool
}

// firstNew returns the index of the first entry that follows what the database has. Holders
// date a change a little differently, and one may be behind another, so versions decide.
func (u *update) firstNew(stored *latest) int {
	entries := u.history.Entries
	first, _ := slices.BinarySearchFunc(entries, u.after+1, func(e journal.Entry, t journal.Time) int { return cmp.Compare(e.Time, t) })
	if stored == nil {
		return first
	}
	for i := len(entries) - 1; i >= max(first-1, 0); i-- {
		if e := &entries[i]; (e.Type == journal.Deleted) == stored.gone &&
			(stored.gone || (e.Version != 0 && e.Version == stored.version)) {
			return i + 1
		}
	}
	for i := first; i < len(entries); i++ {
		e := &entries[i]
		// A version may be no number, or go back when etcd is restored, which only a list finds.
		byTime := (e.Version == 0 || e.Found) && e.Time > stored.at
		if byTime || (e.Version > stored.version && e.Type != journal.Deleted) || (!stored.gone && e.Type == journal.Deleted) {
			return i
		}
	}
	return len(entries)
}

// Sighting is an object as it was seen at some time. Its state is JSON.
type Sighting struct {
	State  journal.State
	Health health.Status
	App    journal.App
}

func (s Sighting) version() uint64 {
	return gjson.GetBytes(s.State.Data, "metadata.resourceVersion").Uint()
}

// foundChange leads from one sighting to another. Either may have no data.
func foundChange(id journal.Identity, at journal.Time, was, is Sighting) journal.Change {
	change := journal.Change{Object: id, Before: was.State, After: is.State, Entry: journal.Entry{
		Time: at, Type: journal.Modified, Version: is.version(), Health: is.Health, Previous: was.Health, App: is.App, Found: true,
	}}
	switch {
	case was.State.Data == nil:
		change.Type = journal.Added
	case is.State.Data == nil:
		change.Type, change.Version, change.App = journal.Deleted, was.version(), was.App
	case was.App != is.App:
		change.Moved, change.Former = true, was.App
	// A Secret's values, and whatever was not kept, may have changed without showing.
	case was.Health == is.Health && id.Type.GroupKind != store.Secrets &&
		was.State.Encoding == store.JSON && is.State.Encoding == store.JSON:
		change.Noise = true
		document.Diff(document.JSON(was.State.Data), document.JSON(is.State.Data), func(path document.Path, _, _ document.Value) bool {
			change.Noise = journal.IsVersion(path) || journal.IsHeartbeat(path)
			return change.Noise
		})
	}
	return change
}
