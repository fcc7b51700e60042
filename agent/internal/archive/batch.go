package archive

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/shoal-fleet/shoal/agent/internal/journal"
)

const (
	// A transaction is about this many objects, and sends its rows on when they have this many bytes.
	batchObjects, batchBytes = 500, 4 << 20
	writeTimeout             = 30 * time.Second
)

// outcome is what holds once some updates have been written.
type outcome struct {
	// since is 0 unless the cluster may be new to the database.
	since, through journal.Time
	gaps           []journal.Gap
}

// batch is one transaction.
type batch struct {
	*writer
	tx      pgx.Tx
	changes [][]any
	queued  pgx.Batch
	bytes   int
	written int
}

func (w *writer) write(ctx context.Context, updates []update, o *outcome) error {
	if err := w.makePartitions(ctx, updates); err != nil {
		return err
	}
	for first := true; first || len(updates) > 0; first = false {
		some := updates[:min(len(updates), batchObjects)]
		updates = updates[len(some):]
		b := &batch{writer: w}
		// Gaps come first, so that a write which is cut short hides none.
		for _, gap := range o.gaps {
			b.queued.Queue(`INSERT INTO shoal_gaps VALUES ($1, $2, $3, $4, $5, $6, $7)
				ON CONFLICT (cluster, since, api_group, kind, namespace) DO UPDATE SET until = greatest(shoal_gaps.until, $6)`,
				w.Cluster.ID, gap.From.Std(), gap.Scope.Group, gap.Scope.Kind, gap.Scope.Namespace, gap.To.Std(), gap.Reason)
		}
		o.gaps = nil
		if len(updates) == 0 {
			b.queued.Queue(
				"UPDATE shoal_clusters SET since = coalesce(since, $2), written_through = greatest(written_through, $3) WHERE id = $1",
				w.Cluster.ID, o.since.Std(), o.through.Std())
		}
		if err := b.commit(ctx, some); err != nil {
			return err
		}
		w.rows.Add(float64(b.written))
	}
	return nil
}

func (b *batch) commit(ctx context.Context, updates []update) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	return pgx.BeginFunc(ctx, b.db, func(tx pgx.Tx) error {
		b.tx = tx
		stored, err := b.begin(ctx, updates)
		if err != nil {
			return err
		}
		for i := range updates {
			if err := b.add(ctx, &updates[i], stored[text(updates[i].id)]); err != nil {
				return err
			}
		}
		return b.send(ctx)
	})
}

// begin locks the cluster's row, so that a new owner waits for this transaction, and reads the objects' rows.
func (b *batch) begin(ctx context.Context, updates []update) (map[string]*latest, error) {
	ids, stored := make([]string, len(updates)), map[string]*latest{}
	for i := range updates {
		ids[i] = text(updates[i].id)
	}
	var first pgx.Batch
	// Without this, an agent that is lost in mid-transaction would keep that lock for hours.
	first.Queue("SELECT set_config('idle_in_transaction_session_timeout', $1, true)", fmt.Sprint(writeTimeout.Milliseconds()))
	first.Queue("UPDATE shoal_clusters SET seen_at = now() WHERE id = $1 AND writer = $2", b.Cluster.ID, b.token).
		Exec(func(tag pgconn.CommandTag) error {
			if tag.RowsAffected() == 0 {
				return errTakenOver
			}
			return nil
		})
	first.Queue("SELECT "+latestColumns+" FROM shoal_objects o WHERE cluster = $1 AND uid = ANY($2)", b.Cluster.ID, ids).
		Query(func(rows pgx.Rows) error {
			found, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (*latest, error) { return scanLatest(row) })
			for _, row := range found {
				stored[row.id.ID] = row
			}
			return err
		})
	return stored, b.tx.SendBatch(ctx, &first).Close()
}

func (b *batch) send(ctx context.Context) error {
	if len(b.changes) > 0 {
		if _, err := b.tx.CopyFrom(ctx, pgx.Identifier{"shoal_changes"}, changeColumns, pgx.CopyFromRows(b.changes)); err != nil {
			return err
		}
	}
	err := b.tx.SendBatch(ctx, &b.queued).Close()
	b.written, b.changes, b.queued, b.bytes = b.written+len(b.changes), nil, pgx.Batch{}, 0
	return err
}

// add takes nil for an object that has no row.
func (b *batch) add(ctx context.Context, u *update, stored *latest) error {
	row := &objectWrite{batch: b}
	if stored != nil {
		row.latest, row.floor = *stored, stored.at
	}
	var err error
	switch first := u.firstNew(stored); {
	case u.history.Last == nil && (stored == nil || stored.gone || stored.at >= u.foundAt):
	case u.unwatched:
		b.queued.Queue("UPDATE shoal_objects SET gone = true, changed_at = $3 WHERE cluster = $1 AND uid = $2",
			b.Cluster.ID, u.id, u.foundAt.Std())
	case u.history.Last == nil:
		err = row.bridge(ctx, u, stored, Sighting{})
	case len(u.history.Entries) == 0:
		err = row.addUnchanged(ctx, u, stored)
	case first < len(u.history.Entries):
		err = row.addEntries(ctx, u, stored, first)
	}
	row.queue()
	if err == nil && b.bytes > batchBytes {
		return b.send(ctx)
	}
	return err
}
