// Package archive keeps journals in PostgreSQL, and reads them back. Only a cluster's owner
// writes, in the background and from the journal's backlog, so the database holds up no event.
// An object's changes and its latest state are written together, and a change is written
// only if it follows that state. Writing again, or from another holder, therefore adds nothing.
package archive

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/sirupsen/logrus"
	"golang.org/x/sync/semaphore"

	"github.com/shoal-fleet/shoal/agent/internal/journal"
	"github.com/shoal-fleet/shoal/agent/internal/mirror"
	"github.com/shoal-fleet/shoal/internal/historydb"
)

const (
	flushInterval = time.Second
	// concurrentWrites leaves some of a pool's connections to queries.
	concurrentWrites = 2
	// lastFlushTimeout is how long the database may hold up an agent that stops.
	lastFlushTimeout = 2 * time.Second
	expiryInterval   = time.Hour
	// lagWarning is how far writing may fall behind before status says so.
	lagWarning = time.Minute
)

// Archive is safe for concurrent use.
type Archive struct {
	db        *historydb.DB
	retention time.Duration
	log       logrus.FieldLogger
	// days has those for which a partition is known to exist.
	days           sync.Map
	rows, failures prometheus.Counter
	progress       atomic.Pointer[progress]
}

// progress is that of the cluster which is furthest behind.
type progress struct {
	lag time.Duration
	err error
}

// Source is one cluster's cache at one moment.
type Source struct {
	Cluster historydb.Cluster
	Journal *journal.Journal
	Mirror  *mirror.Mirror
}

// New returns an archive that keeps changes for a time.
func New(db *historydb.DB, retention time.Duration, log logrus.FieldLogger, metrics prometheus.Registerer) *Archive {
	with := promauto.With(metrics)
	a := &Archive{
		db: db, retention: retention, log: log,
		rows: with.NewCounter(prometheus.CounterOpts{
			Name: "shoal_history_db_rows_total", Help: "Changes written to the history database.",
		}),
		failures: with.NewCounter(prometheus.CounterOpts{Name: "shoal_history_db_failures_total", Help: "Writes of history that failed."}),
	}
	a.progress.Store(&progress{})
	with.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "shoal_history_db_lag_seconds", Help: "How long a cluster's changes have been waiting for the history database, at most.",
	}, func() float64 { return a.progress.Load().lag.Seconds() })
	return a
}

// Warning says why history is not being written, or is "". A nil Archive has none.
func (a *Archive) Warning() string {
	if a == nil {
		return ""
	}
	switch p, problem := a.progress.Load(), a.db.Problem(); {
	case problem != nil:
		return problem.Error()
	case p.err != nil:
		return fmt.Sprintf("the history database does not take changes, which wait in memory while they fit: %v", p.err)
	case p.lag > lagWarning:
		return "the history database is more than a minute behind, and changes wait in memory while they fit"
	}
	return ""
}

// Run writes the history of the clusters that owned yields, until ctx ends.
func (a *Archive) Run(ctx context.Context, owned iter.Seq[Source]) {
	work, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	var running sync.WaitGroup
	running.Go(func() { a.keepExpiring(ctx) })
	slots, writers := semaphore.NewWeighted(concurrentWrites), map[*journal.Journal]*writer{}
	start := func(w *writer, flush func(context.Context)) {
		running.Go(func() {
			w.turn.Lock()
			defer w.turn.Unlock()
			if slots.Acquire(work, 1) == nil {
				defer slots.Release(1)
				flush(work)
			}
		})
	}
	ticks := time.Tick(flushInterval)
	for ctx.Err() == nil {
		before, worst := writers, progress{}
		writers = make(map[*journal.Journal]*writer, len(before))
		for source := range owned {
			w := before[source.Journal]
			if w == nil {
				w = &writer{Archive: a}
			}
			writers[source.Journal] = w
			delete(before, source.Journal)
			own, due := w.offer(source)
			worst = (progress{max(worst.lag, own.lag), cmp.Or(worst.err, own.err)})
			if due {
				start(w, w.flush)
			}
		}
		a.progress.Store(&worst)
		for _, w := range before {
			start(w, w.finish)
		}
		select {
		case <-ticks:
		case <-ctx.Done():
		}
	}
	defer time.AfterFunc(lastFlushTimeout, cancel).Stop()
	for _, w := range writers {
		start(w, w.finish)
	}
	running.Wait()
}
