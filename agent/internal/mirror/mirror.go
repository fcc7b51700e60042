// Package mirror keeps a store equal to one cluster. A discoverer finds the
// cluster's kinds, a feed lists and watches each kind and namespace as its
// listwatch.Cycle says, and a prober keeps asking whether what they have is still
// true. Requests are made by package apiclient, read by wire and queued by schedule.
package mirror

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/sirupsen/logrus"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
	"k8s.io/client-go/rest"

	"github.com/shoal-fleet/shoal/agent/internal/digest"
	"github.com/shoal-fleet/shoal/agent/internal/eventlog"
	"github.com/shoal-fleet/shoal/agent/internal/journal"
	"github.com/shoal-fleet/shoal/agent/internal/mirror/apiclient"
	"github.com/shoal-fleet/shoal/agent/internal/mirror/schedule"
	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/listwatch"
	"github.com/shoal-fleet/shoal/internal/wake"
)

const (
	// ListBytes is the most that one list buffers, apart from an unusually large object.
	ListBytes = 2 * apiclient.StreamWindow
	// ConcurrentFirstSyncs is the size for Shared.FirstSyncs.
	ConcurrentFirstSyncs = 8
	// ConcurrentContacts is the size for Shared.Contacts.
	ConcurrentContacts = 32
)

// Shared is what all the mirrors of a process have in common.
type Shared struct {
	// These two are a listwatch.Timing.
	ConfirmInterval, RelistInterval time.Duration

	PageSize, ListConcurrency, ListAttempts int
	ConstantBackoff                         bool
	// ListSlots bounds the lists that are being read, in all clusters together.
	ListSlots *semaphore.Weighted
	// FirstSyncs bounds the clusters that are being listed from nothing.
	FirstSyncs *semaphore.Weighted
	// Contacts bounds the clusters that are being connected to.
	Contacts *semaphore.Weighted

	// EventPace bounds the Warning Events that are read, in all clusters together.
	EventPace *rate.Limiter

	Events prometheus.Counter
	// Lists has the label "result".
	Lists *prometheus.CounterVec
}

// Config describes one mirror.
type Config struct {
	*Shared
	REST *rest.Config
	// Server is the URL that resource filters match.
	Server           string
	Namespaces       []string
	ClusterResources bool
	Digester         *digest.Digester
	Log              logrus.FieldLogger
	// EventLog, if set, gets the cluster's Warning Events.
	EventLog *eventlog.Log
	// RootsOnly keeps only the manifests of roots and CRDs.
	RootsOnly bool
	// Journal, if set, is told of changes. One that is Aside waits to take that over from another mirror.
	Journal *journal.Journal
	Aside   bool
	// Changes, if set, grows with each change to the status or the store.
	Changes *atomic.Uint64
	// Seed, if set, is served until the cluster says otherwise.
	Seed *Seed
}

// Mirror runs the discoverer, feeds and prober of one cluster, and holds what they share.
type Mirror struct {
	state
	timing   listwatch.Timing
	store    *store.Store
	recorder *journal.Recorder
	client   atomic.Pointer[apiclient.Client]
	lists    schedule.Limits
	// relists spreads the lists of kinds whose watches have expired together.
	relists  *rate.Limiter
	warnings eventState
	// staged is the memory of lists that are not complete yet.
	staged, stagedLeast, stagedCount atomic.Int64
	streamingRefused                 atomic.Bool
	probeNow, rediscover             wake.Signal
	workers                          sync.WaitGroup
}

// New prepares a mirror. It does no network I/O.
func New(cfg Config) *Mirror {
	cfg.Changes = cmp.Or(cfg.Changes, new(atomic.Uint64))
	m := &Mirror{
		state:      state{cfg: cfg, feeds: map[store.Scope]*feed{}, catalog: &Catalog{}, reachable: make(chan struct{})},
		timing:     listwatch.Timing{ConfirmInterval: cfg.ConfirmInterval, RelistInterval: cfg.RelistInterval},
		store:      store.New(),
		lists:      schedule.Limits{Process: cfg.ListSlots, Cluster: semaphore.NewWeighted(int64(cfg.ListConcurrency))},
		relists:    rate.NewLimiter(rate.Inf, 1),
		probeNow:   wake.New(),
		rediscover: wake.New(),
	}
	m.probedAt, m.recorder = time.Now(), cfg.Journal.NewRecorder(m.store, !cfg.Aside)
	m.client.Store(apiclient.New(cfg.REST))
	m.store.CountChanges(cfg.Changes)
	if cfg.RootsOnly {
		m.store.KeepRootsOnly()
	}
	if cfg.Seed != nil {
		m.restore(cfg.Seed)
		m.cfg.Seed = nil
	}
	return m
}

// Store holds the cluster's records.
func (m *Mirror) Store() *store.Store { return m.store }

// Digester is the one that made the records.
func (m *Mirror) Digester() *digest.Digester { return m.cfg.Digester }

// Bytes estimates the mirror's memory, with its watches and unfinished lists.
func (m *Mirror) Bytes() int64 { return m.store.Bytes() + m.staged.Load() + m.watchBytes() }

// watchBytes also has what the watches of Events have brought.
func (m *Mirror) watchBytes() int64 {
	const each = 24 << 10
	m.mu.Lock()
	defer m.mu.Unlock()
	watches := 0
	for _, count := range m.feedsOn {
		watches += count
	}
	return int64(watches)*each + m.cfg.EventLog.Bytes()
}

// LeastBytes is what Bytes would be if only roots were kept, and nothing were shared with other clusters.
func (m *Mirror) LeastBytes() int64 {
	return m.store.LeastBytes() + m.stagedLeast.Load() + m.watchBytes()
}

// BorrowedBytes is the part of Bytes that is shared with the mirror that this one is to replace.
func (m *Mirror) BorrowedBytes() (sum int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, f := range m.feeds {
		sum += f.borrowed.Load()
	}
	return sum
}

// Received counts the objects that are stored or on their way into the store.
func (m *Mirror) Received() int { return m.store.Count() + int(m.stagedCount.Load()) }

// Run mirrors the cluster until ctx ends, and returns once all its work has.
func (m *Mirror) Run(ctx context.Context) {
	m.mu.Lock()
	for _, f := range m.feeds {
		f.start(ctx)
	}
	seeded := len(m.feeds) > 0
	m.mu.Unlock()
	m.workers.Go(func() {
		if seeded || m.admit(ctx) {
			(&discoverer{Mirror: m}).run(ctx)
		}
	})
	if m.cfg.EventLog != nil {
		m.workers.Go(func() { m.followEvents(ctx) })
	}
	(&prober{Mirror: m, rewind: rewindCheck{Mirror: m, failures: map[store.GroupKind]int{}}}).run(ctx)
	m.workers.Wait()
	m.store.Close()
	m.client.Load().Close()
}

// admit queues a cluster that answers behind the first syncs under way.
// Hundreds at once would all finish late, and on a busy machine time out instead.
func (m *Mirror) admit(ctx context.Context) bool {
	if !m.awaitReachable(ctx) || m.cfg.FirstSyncs.Acquire(ctx, 1) != nil {
		return false
	}
	schedule.AwaitSpareTime(ctx)
	m.workers.Go(func() {
		defer m.cfg.FirstSyncs.Release(1)
		schedule.AwaitFirstSync(ctx, func() (progress int, done bool) {
			status := m.Status()
			return m.Received() + status.Done + len(status.Feeds), status.Ready || status.Err != nil
		})
	})
	return true
}

// SetREST switches to other credentials. Watches resume; nothing is listed again.
func (m *Mirror) SetREST(config *rest.Config) {
	old := m.client.Swap(apiclient.New(config))
	m.update(m.reopenWatches)
	old.Close()
	m.probeNow.Send()
}
