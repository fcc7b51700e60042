package archive

import (
	"context"
	"fmt"
	"slices"

	"github.com/shoal-fleet/shoal/agent/internal/journal"
	"github.com/shoal-fleet/shoal/agent/internal/store"
)

// objectWrite adds one object's changes to a batch, newest first, and then its latest state.
type objectWrite struct {
	*batch
	latest
	// floor is the time of the last change in the database. No later one may be dated before it.
	floor journal.Time
	// state is packed, and nil until the row has been given a new one.
	state []byte
	whole bool
}

func (w *objectWrite) toJSON(state journal.State) (journal.State, error) {
	if state.Data == nil || state.Encoding == journal.MetadataOnly {
		return state, nil
	}
	data, err := w.Mirror.Digester().For(w.id.Type, 0).JSON(state.Encoding, state.Data)
	if err != nil {
		err = fmt.Errorf("%s: %w", w.id.Key(), err)
	}
	return journal.State{Encoding: store.JSON, Data: data}, err
}

func (w *objectWrite) addUnchanged(ctx context.Context, u *update, stored *latest) (err error) {
	record := u.history.Last
	w.id = journal.IdentityOf(record)
	is := Sighting{Health: record.Health}
	w.Mirror.Store().Read(func(v store.View) { is.App = journal.AppOf(v.Root(record)) })
	is.State, err = w.toJSON(journal.StateOf(record, &store.Unpacker{Packer: w.Mirror.Digester().Packer}))
	if err != nil {
		return err
	}
	if stored == nil && !u.added {
		w.setLatest(foundChange(w.id, u.foundAt, Sighting{}, is), pack(is.State))
		w.noteApp(is.App)
		return nil
	}
	return w.bridge(ctx, u, stored, is)
}

func (w *objectWrite) addEntries(ctx context.Context, u *update, stored *latest, first int) (err error) {
	w.id = journal.IdentityOf(u.history.Last)
	var oldest journal.Change
	for i, change := range u.history.Backward(w.Mirror.Digester().Packer) {
		if change.After.Data != nil && oldest.Before.Data != nil {
			change.After = oldest.Before
		} else if change.After, err = w.toJSON(change.After); err != nil {
			return err
		}
		change.Before, err = w.toJSON(change.Before)
		if err != nil {
			return err
		}
		// This leaves a microsecond for a change that is found before these.
		change.Time = max(change.Time, w.floor+journal.Time(i-first)+2)
		w.addChange(change)
		oldest = change
		if i == first {
			break
		}
	}
	if first > 0 || oldest.Type == journal.Added || u.foundAt == 0 {
		return nil
	}
	u.foundAt = min(u.foundAt, oldest.Time-1)
	return w.bridge(ctx, u, stored, Sighting{oldest.Before, oldest.Previous, oldest.AppBefore()})
}

// bridge adds a found change from the object's row to a later sighting, if something lies between them.
func (w *objectWrite) bridge(ctx context.Context, u *update, stored *latest, is Sighting) error {
	var was Sighting
	switch {
	case stored == nil && !u.added, stored != nil && stored.at >= u.foundAt:
		return nil
	case stored == nil || stored.gone:
	case is.State.Data != nil && is.version() == stored.version:
		return nil
	default:
		var packed []byte
		var whole bool
		err := w.tx.QueryRow(ctx, "SELECT state, whole FROM shoal_objects WHERE cluster = $1 AND uid = $2", w.Cluster.ID, stored.id.ID).
			Scan(&packed, &whole)
		if err != nil {
			return err
		}
		// A row that is damaged must not stop the writing of all others.
		was.State, err = unpack(packed, whole)
		if err != nil {
			was.State = journal.State{Encoding: journal.MetadataOnly, Data: []byte("{}")}
		}
		was.Health, was.App = stored.health, stored.app
	}
	w.addChange(foundChange(w.id, u.foundAt, was, is))
	return nil
}

func (w *objectWrite) addChange(change journal.Change) {
	packed := pack(change.Latest())
	if w.state == nil {
		w.setLatest(change, packed)
	}
	w.noteApp(change.App)
	w.noteApp(change.Former)
	if change.Time >= w.horizon() {
		w.changes, w.bytes = append(w.changes, changeRow(w.Cluster.ID, change, packed)), w.bytes+len(packed)
	}
	if change.Moved {
		w.moveDescendants(change.App)
	}
}

func (w *objectWrite) setLatest(change journal.Change, packed []byte) {
	w.at, w.version, w.health, w.app, w.gone = change.Time, change.Version, change.Health, change.App, change.Type == journal.Deleted
	w.state, w.whole = packed, change.Latest().Encoding != journal.MetadataOnly
}

func (w *objectWrite) noteApp(app journal.App) {
	if name := text(app.Name()); name != "" && !slices.Contains(w.apps, name) {
		w.apps = append(w.apps, name)
	}
}

// moveDescendants is needed since they follow their root into another app with no change of their own.
func (w *objectWrite) moveDescendants(app journal.App) {
	var ids []string
	w.Mirror.Store().Read(func(v store.View) {
		if root := v.Get(w.id.Key()); root != nil && app.Name() != "" {
			for _, record := range v.Walk([]*store.Record{root}, nil) {
				ids = append(ids, text(journal.ID(record)))
			}
		}
	})
	if len(ids) > 1 {
		w.queued.Queue("UPDATE shoal_objects SET apps = apps || $3::text WHERE cluster = $1 AND uid = ANY($2) AND NOT $3 = ANY(apps)",
			w.Cluster.ID, ids, text(app.Name()))
	}
}

func (w *objectWrite) queue() {
	if w.state == nil {
		return
	} else if w.gone {
		w.state = nil // its deletion has it
	}
	app, origin := appColumns(w.app)
	w.bytes += len(w.state)
	w.queued.Queue(`INSERT INTO shoal_objects AS o VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)
		ON CONFLICT (cluster, uid) DO UPDATE SET api_version = $4, changed_at = $8, resource_version = $9, health = $10, app = $11,
		app_origin = $12, apps = CASE WHEN o.apps @> $13 THEN o.apps ELSE ARRAY(SELECT DISTINCT unnest(o.apps || $13)) END,
		gone = $14, whole = $15, state = $16`,
		w.Cluster.ID, text(w.id.ID), w.id.Type.Group, w.id.Type.Version, w.id.Type.Kind, text(w.id.Namespace), text(w.id.Name),
		w.at.Std(), versionColumn(w.version), w.health.String(), app, origin, append([]string{}, w.apps...), w.gone, w.whole, w.state)
}
