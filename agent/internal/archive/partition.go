package archive

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/shoal-fleet/shoal/agent/internal/journal"
	"github.com/shoal-fleet/shoal/internal/pause"
)

const (
	day             = 24 * time.Hour
	partitionPrefix = "shoal_changes_"
	partitionLayout = "20060102"
)

// horizon is the earliest time that is kept.
func (a *Archive) horizon() journal.Time { return journal.At(time.Now().Add(-a.retention)) }

// alone runs a change of partitions in a transaction that no other member's runs beside.
func (a *Archive) alone(ctx context.Context, change func(pgx.Tx) error) error {
	return pgx.BeginFunc(ctx, a.db, func(tx pgx.Tx) error {
		// Waiting for a table's lock, as during a backup, would make all who come later wait too.
		if _, err := tx.Exec(ctx,
			"SET LOCAL lock_timeout = '2s'; SELECT pg_advisory_xact_lock('shoal_changes'::regclass::bigint)"); err != nil {
			return err
		}
		return change(tx)
	})
}

// makePartitions makes those from the earliest of some updates to tomorrow's.
func (a *Archive) makePartitions(ctx context.Context, updates []update) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	now := time.Now()
	earliest := journal.At(now)
	for _, u := range updates {
		earliest = min(earliest, cmp.Or(u.foundAt, earliest))
		if len(u.history.Entries) > 0 {
			earliest = min(earliest, u.history.Entries[0].Time-1)
		}
	}
	for start := max(earliest, a.horizon()).Std().Truncate(day); start.Before(now.Add(day)); start = start.Add(day) {
		name := partitionPrefix + start.Format(partitionLayout)
		if _, made := a.days.Load(name); made {
			continue
		}
		if err := a.alone(ctx, func(tx pgx.Tx) error { return makePartition(ctx, tx, name, start) }); err != nil {
			return err
		}
		a.days.Store(name, true)
	}
	return nil
}

// makePartition attaches a table, which unlike PARTITION OF does not lock out readers and writers.
func makePartition(ctx context.Context, tx pgx.Tx, name string, start time.Time) error {
	var exists bool
	if err := tx.QueryRow(ctx, "SELECT to_regclass($1) IS NOT NULL", name).Scan(&exists); exists || err != nil {
		return err
	}
	_, err := tx.Exec(ctx, fmt.Sprintf(
		"CREATE TABLE %[1]s (LIKE shoal_changes INCLUDING DEFAULTS); "+
			"ALTER TABLE shoal_changes ATTACH PARTITION %[1]s FOR VALUES FROM ('%s') TO ('%s')",
		name, start.Format(time.RFC3339), start.Add(day).Format(time.RFC3339)))
	return err
}

func (a *Archive) keepExpiring(ctx context.Context) {
	for {
		wait := expiryInterval
		if a.db.Problem() != nil {
			wait = flushInterval
		} else if err := a.expire(ctx); err != nil && ctx.Err() == nil {
			a.log.WithError(err).Warn("old history could not be dropped")
		}
		if !pause.For(ctx, wait) {
			return
		}
	}
}

// expire drops the days that lie wholly before the horizon.
func (a *Archive) expire(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, expiryInterval/2)
	defer cancel()
	cut := a.horizon().Std().Truncate(day)
	// Each is a transaction of its own. The first keeps a member with a longer retention from claiming what is dropped.
	for _, statement := range []string{
		`UPDATE shoal_clusters SET since = $1 WHERE id IN (SELECT id FROM shoal_clusters WHERE since < $1 ORDER BY id FOR UPDATE)`,
		`WITH old AS (DELETE FROM shoal_clusters WHERE seen_at < $1 RETURNING id)
			DELETE FROM shoal_objects WHERE cluster IN (SELECT id FROM old)`,
		"DELETE FROM shoal_objects WHERE gone AND changed_at < $1",
		"DELETE FROM shoal_gaps WHERE until < $1",
	} {
		if _, err := a.db.Exec(ctx, statement, cut); err != nil {
			return err
		}
	}
	return a.alone(ctx, func(tx pgx.Tx) error {
		rows, _ := tx.Query(ctx,
			"SELECT relname FROM pg_inherits JOIN pg_class ON oid = inhrelid WHERE inhparent = 'shoal_changes'::regclass")
		names, err := pgx.CollectRows(rows, pgx.RowTo[string])
		for _, name := range names {
			start, notOurs := time.Parse(partitionLayout, strings.TrimPrefix(name, partitionPrefix))
			if err == nil && notOurs == nil && start.Before(cut) {
				_, err = tx.Exec(ctx, "DROP TABLE "+pgx.Identifier{name}.Sanitize())
			}
		}
		return err
	})
}
