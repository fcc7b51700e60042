package archive

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/shoal-fleet/shoal/agent/internal/journal"
	"github.com/shoal-fleet/shoal/agent/internal/mirror"
	"github.com/shoal-fleet/shoal/agent/internal/store"
)

// clockSlack covers the differences between the clocks of agents and of an API server.
const clockSlack = journal.Time(time.Minute / time.Microsecond)

// reconciliation compares all of a cache with what the database has of it.
type reconciliation struct {
	*writer
	outcome
	status *mirror.Status
	// written is how far the database had come, or 0 for a cluster that is new to it.
	written journal.Time
	// stored has the objects that the database takes to exist, until they are met in the cache.
	stored  map[string]storedVersion
	updates []update
}

type storedVersion struct {
	version uint64
	scope   store.Scope
}

// reconcile takes over from whoever wrote last. It enters as found whatever happened while nobody was watching.
func (w *writer) reconcile(ctx context.Context) (err error) {
	r := &reconciliation{writer: w}
	r.written, err = w.claim(ctx)
	if err != nil {
		return err
	} else if err := r.readStored(ctx); err != nil {
		return err
	}
	r.status = w.Mirror.Status()
	r.through, r.gaps = confirmedThrough(r.status)
	// The journal is written before the store, so it is read after it.
	var records []*store.Record
	for _, feed := range r.status.Feeds {
		some, _ := w.Mirror.Store().Cut(feed.Scope)
		records = append(records, some...)
	}
	objects := w.Journal.StartBacklog()
	since, gaps := w.Journal.Span()
	r.since, r.through = since, max(r.through, since)
	r.gaps = append(r.gaps, slices.DeleteFunc(gaps, func(gap journal.Gap) bool { return gap.To < r.written })...)
	if r.written != 0 && r.written < since {
		r.gaps = append(r.gaps, journal.Gap{From: r.written, To: since, Reason: Unwritten})
	}
	r.addUnchanged(records, r.addChanged(objects))
	r.addVanished()
	return w.write(ctx, r.updates, &r.outcome)
}

func (r *reconciliation) readStored(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	var id string
	var s storedVersion
	r.stored = map[string]storedVersion{}
	rows, _ := r.db.Query(ctx,
		"SELECT uid, resource_version, api_group, kind, namespace FROM shoal_objects WHERE cluster = $1 AND NOT gone",
		r.Cluster.ID)
	_, err := pgx.ForEachRow(rows, []any{&id, &s.version, &s.scope.Group, &s.scope.Kind, &s.scope.Namespace}, func() error {
		r.stored[id] = s
		return nil
	})
	return err
}

// addChanged returns the IDs of the journal's objects.
func (r *reconciliation) addChanged(objects []journal.Object) map[string]bool {
	met := make(map[string]bool, len(objects))
	for _, o := range objects {
		id, last := journal.ID(o.Last), o.Entries[len(o.Entries)-1]
		stored, exists := r.stored[text(id)]
		met[id] = true
		delete(r.stored, text(id))
		if (exists && !o.Deleted() && stored.version == last.Version) || (!exists && o.Deleted() && last.Time < r.written-clockSlack) {
			continue
		}
		if o.LoudSince > max(r.written, r.since) {
			r.addGap(journal.Gap{From: max(r.written, r.since), To: o.LoudSince, Scope: scopeOf(o.Last), Reason: Unwritten})
		}
		u := update{id: id, history: o, foundAt: max(r.since, o.LoudSince)}
		u.added = !exists && o.Entries[0].Type != journal.Added && r.isNew(o.Last, u.foundAt)
		r.updates = append(r.updates, u)
	}
	return met
}

func (r *reconciliation) addUnchanged(records []*store.Record, met map[string]bool) {
	for _, record := range records {
		id := journal.ID(record)
		stored, exists := r.stored[text(id)]
		delete(r.stored, text(id))
		if met[id] || (exists && stored.version == journal.Version(record)) {
			continue
		}
		met[id] = true // two API groups may serve one object
		u := update{id: id, history: journal.Object{Last: record}, foundAt: r.listedAt(scopeOf(record))}
		u.added = !exists && r.isNew(record, u.foundAt)
		r.updates = append(r.updates, u)
	}
}

// isNew is for an object that the database lacks. One that is old was of a kind that nobody read.
func (r *reconciliation) isNew(record *store.Record, foundAt journal.Time) bool {
	if r.written == 0 {
		return false
	} else if record.Created == 0 || journal.At(time.Unix(record.Created, 0)) >= r.written-clockSlack {
		return true
	}
	r.addGap(journal.Gap{From: 1, To: foundAt, Scope: store.Scope{GroupKind: record.Type.GroupKind}, Reason: journal.NotRead})
	return false
}

func (r *reconciliation) addVanished() {
	for id, stored := range r.stored {
		feed, served := r.status.Feed(stored.scope.GroupKind, stored.scope.Namespace), r.status.Catalog.Find(stored.scope.GroupKind) != nil
		switch {
		case feed != nil && !feed.HasData, !served && r.status.Catalog.Failed[stored.scope.Group] != "":
		case feed == nil && served:
			r.updates = append(r.updates, update{id: id, foundAt: journal.At(time.Now()), unwatched: true})
		default:
			r.updates = append(r.updates, update{id: id, foundAt: r.listedAt(stored.scope)})
		}
	}
}

// listedAt is the time from which an object with no entries is known to have been as it is.
func (r *reconciliation) listedAt(scope store.Scope) journal.Time {
	at := r.since
	for _, gap := range r.gaps {
		if gap.Scope.GroupKind == scope.GroupKind && gap.Reason == journal.NotRead {
			at = max(at, gap.To)
		}
	}
	return at
}

func (r *reconciliation) addGap(gap journal.Gap) {
	if i := slices.IndexFunc(r.gaps, func(g journal.Gap) bool { return g.Scope == gap.Scope && g.From == gap.From }); i >= 0 {
		r.gaps[i].To = max(r.gaps[i].To, gap.To)
	} else {
		r.gaps = append(r.gaps, gap)
	}
}

func scopeOf(r *store.Record) store.Scope {
	return store.Scope{GroupKind: r.Type.GroupKind, Namespace: r.Namespace.String()}
}
