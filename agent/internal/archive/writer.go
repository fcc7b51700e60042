package archive

import (
	"context"
	"crypto/rand"
	"errors"
	"reflect"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/shoal-fleet/shoal/agent/internal/journal"
	"github.com/shoal-fleet/shoal/agent/internal/mirror"
)

const (
	// idleInterval is how often the database is told that a cluster has not changed.
	idleInterval = time.Minute
	// failureInterval spaces the tries of a write that fails, and of two agents that both think themselves the owner.
	failureInterval = 3 * time.Second
	// longUnread is how far one kind may fall behind the others before it becomes a gap, and holds them back no longer.
	longUnread = 10 * time.Minute
)

var errTakenOver = errors.New("another agent has begun to write this cluster's history")

// writer writes one cluster's history.
type writer struct {
	*Archive
	// turn is held by the one flush that runs, and guards what follows.
	turn sync.Mutex
	Source
	// token is "" until the database has been compared with the cache, and again after any failure.
	token   string
	catalog *mirror.Catalog

	mu      sync.Mutex
	offered Source
	busy    bool
	err     error
	// waitingSince is zero while nothing waits.
	waitingSince, endedAt time.Time
	// changedAt is when changes were last seen waiting, until the database has been told of a confirmation after that.
	changedAt time.Time
}

// offer gives the writer its cluster's latest cache. If a flush is due, the caller must start one.
func (w *writer) offer(source Source) (_ progress, due bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	renamed := !reflect.DeepEqual(w.offered.Cluster, source.Cluster)
	w.offered = source
	changed := renamed || source.Journal.HasBacklog()
	confirmed := !w.busy && !w.changedAt.IsZero() && source.Mirror.Status().Overall().ConfirmedAt.After(w.changedAt)
	if changed {
		w.changedAt = now
	} else if confirmed {
		w.changedAt = time.Time{}
	}
	if w.waitingSince.IsZero() && (changed || confirmed || now.Sub(w.endedAt) > idleInterval) {
		w.waitingSince = now
	}
	if w.waitingSince.IsZero() {
		return progress{}, false
	}
	due = !w.busy && w.db.Problem() == nil && (w.err == nil || now.Sub(w.endedAt) > failureInterval)
	w.busy = w.busy || due
	p := progress{lag: now.Sub(w.waitingSince)}
	if !errors.Is(w.err, errTakenOver) {
		p.err = w.err
	}
	return p, due
}

func (w *writer) takeOffer() (same bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	same = w.Mirror == w.offered.Mirror && reflect.DeepEqual(w.Cluster, w.offered.Cluster)
	w.Source = w.offered
	return same
}

func (w *writer) flush(ctx context.Context) {
	var err error
	if same := w.takeOffer(); same && w.token != "" && w.catalog == w.Mirror.Status().Catalog {
		err = w.writeBacklog(ctx, false)
	} else {
		err = w.reconcile(ctx)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil && !errors.Is(err, errTakenOver) && ctx.Err() == nil {
		w.failures.Inc()
		w.days.Clear()
		if w.err == nil {
			w.log.WithError(err).WithField("cluster", w.Cluster.ID).Warn("history could not be written; it waits in memory")
		}
	}
	w.busy, w.err, w.endedAt = false, err, time.Now()
	if err == nil {
		w.waitingSince = time.Time{}
	} else {
		w.token = ""
	}
}

// finish is the last flush, of a cluster that has been let go. What it cannot write is left to the next owner.
func (w *writer) finish(ctx context.Context) {
	w.takeOffer()
	if w.token != "" && w.db.Problem() == nil {
		if err := w.writeBacklog(ctx, true); err != nil && !errors.Is(err, errTakenOver) {
			w.log.WithError(err).WithField("cluster", w.Cluster.ID).Warn("the last changes could not be written to the history database")
		}
	}
	w.token = ""
	w.Journal.StopBacklog()
}

func (w *writer) writeBacklog(ctx context.Context, last bool) error {
	through, unread := confirmedThrough(w.Mirror.Status())
	backlog := w.Journal.TakeBacklog(last)
	if backlog.Broken && last {
		return nil
	} else if backlog.Broken {
		return w.reconcile(ctx)
	}
	updates := make([]update, len(backlog.Pending))
	for i, pending := range backlog.Pending {
		updates[i] = update{id: journal.ID(pending.Last), history: pending.Object, after: pending.After}
	}
	return w.write(ctx, updates, &outcome{through: min(through, backlog.Through), gaps: unread})
}

// confirmedThrough returns the time up to which the journal has every change, but for the kinds that have long been unread.
func confirmedThrough(status *mirror.Status) (through journal.Time, unread []journal.Gap) {
	newest := status.Overall().ConfirmedAt
	for _, feed := range status.Feeds {
		if feed.HasData && feed.ConfirmedAt.After(newest) {
			newest = feed.ConfirmedAt
		}
	}
	through = journal.At(newest)
	for _, feed := range status.Feeds {
		if at := journal.At(feed.ConfirmedAt); feed.HasData && newest.Sub(feed.ConfirmedAt) > longUnread {
			unread = append(unread, journal.Gap{From: at, To: journal.At(newest), Scope: feed.Scope, Reason: journal.NotRead})
		} else if feed.HasData {
			through = min(through, at)
		}
	}
	return through, unread
}

// claim makes this the cluster's only writer. It returns how far the one before had come, or 0.
func (w *writer) claim(ctx context.Context) (through journal.Time, _ error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	w.token, w.catalog = rand.Text(), w.Mirror.Status().Catalog
	c, batch := w.Cluster, &pgx.Batch{}
	labels := map[string]string{}
	for key, value := range c.Labels {
		labels[text(key)] = text(value)
	}
	batch.Queue(`INSERT INTO shoal_clusters (id, name, server, labels, writer, seen_at) VALUES ($1, $2, $3, $4, $5, now())
		ON CONFLICT (id) DO UPDATE SET name = $2, server = $3, labels = $4, writer = $5, seen_at = now() RETURNING written_through`,
		c.ID, text(c.Name), text(c.Server), labels, w.token).QueryRow(func(row pgx.Row) error { return row.Scan(&through) })
	for _, api := range w.catalog.APIs {
		if w.Mirror.Watches(api) {
			batch.Queue(`INSERT INTO shoal_kinds VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (cluster, api_group, kind)
				DO UPDATE SET api_version = $4, resource = $5, namespaced = $6, short_names = $7`,
				c.ID, api.Group, api.Kind, api.Version, api.Resource, api.Namespaced, api.ShortNames)
		}
	}
	err := w.db.SendBatch(ctx, batch).Close()
	return through, err
}
