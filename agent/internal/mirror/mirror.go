// Package mirror keeps a store equal to one cluster. It discovers the cluster's
// kinds, runs a feed (a list, then a watch) for each kind and namespace, and
// keeps asking the API server whether what it has is still true. It leaves
// queries, and the choice of which clusters to mirror, to livestate.
package mirror

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/sirupsen/logrus"
	"golang.org/x/sync/semaphore"
	"k8s.io/client-go/rest"

	"github.com/shoal-fleet/shoal/agent/internal/digest"
	"github.com/shoal-fleet/shoal/agent/internal/store"
)

// Shared is what all the mirrors of a process have in common.
type Shared struct {
	// ConfirmInterval is the time between checks of a connection. The other
	// time limits are multiples of it.
	ConfirmInterval time.Duration
	// RelistInterval is the time after which each kind is listed again; 0 means never.
	RelistInterval  time.Duration
	PageSize        int
	ListConcurrency int
	ListAttempts    int
	ConstantBackoff bool
	// ListSlots bounds the lists that are being read, in all clusters together.
	ListSlots *semaphore.Weighted
	// FirstSyncs bounds the clusters that are being listed from nothing.
	FirstSyncs *semaphore.Weighted

	Events prometheus.Counter
	// Lists has the label "result".
	Lists *prometheus.CounterVec
}

func (s *Shared) staleAfter() time.Duration { return 3 * s.ConfirmInterval }

// patience is how long a request may make no progress before that is news.
func (s *Shared) patience() time.Duration { return max(s.ConfirmInterval, 3*time.Second) }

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
	// Seed, if set, is served until the cluster says otherwise.
	Seed *Seed
}

// Mirror is the running copy of one cluster.
type Mirror struct {
	cfg          Config
	store        *store.Store
	client       atomic.Pointer[client]
	clusterSlots *semaphore.Weighted
	// staged is the memory of lists that are not complete yet.
	staged, stagedCount  atomic.Int64
	streamingRefused     atomic.Bool
	probeNow, rediscover chan struct{}
	workers              sync.WaitGroup

	mu    sync.Mutex
	feeds map[store.Scope]*feed
	// lanes counts the feeds on each connection.
	lanes   []int
	catalog *Catalog
	// discovered means that catalog came from the cluster or from a snapshot of it.
	discovered   bool
	discoveryErr error
	version      string
	// reachable is closed while the API server answers.
	reachable             chan struct{}
	connectionErr         error
	attemptedAt, syncedAt time.Time
	ready                 bool
	// status is nil after a change; changed is closed at the next one.
	status  *Status
	changed chan struct{}
}

// New prepares a mirror. It does no network I/O.
func New(cfg Config) *Mirror {
	m := &Mirror{
		cfg:          cfg,
		store:        store.New(),
		clusterSlots: semaphore.NewWeighted(int64(cfg.ListConcurrency)),
		probeNow:     make(chan struct{}, 1),
		rediscover:   make(chan struct{}, 1),
		feeds:        map[store.Scope]*feed{},
		catalog:      &Catalog{},
		reachable:    make(chan struct{}),
	}
	m.client.Store(newClient(cfg.REST))
	if cfg.Seed != nil {
		m.plant(cfg.Seed)
		m.cfg.Seed = nil
	}
	return m
}

// Store holds the cluster's records.
func (m *Mirror) Store() *store.Store { return m.store }

// Digester is the one that made the records.
func (m *Mirror) Digester() *digest.Digester { return m.cfg.Digester }

// Bytes estimates the mirror's memory, with its watches and unfinished lists.
func (m *Mirror) Bytes() int64 {
	const watchBytes = 24 << 10
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.store.Bytes() + m.staged.Load() + int64(len(m.feeds))*watchBytes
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
		if seeded || m.awaitFirstTurn(ctx) {
			m.keepDiscovering(ctx)
		}
	})
	m.keepConfirming(ctx)
	m.workers.Wait()
	m.client.Load().close()
}

// SetREST switches to other credentials. Watches resume; nothing is listed again.
func (m *Mirror) SetREST(config *rest.Config) {
	old := m.client.Swap(newClient(config))
	m.update(func() {
		for _, f := range m.feeds {
			f.interrupt()
		}
	})
	old.close()
	signal(m.probeNow)
}

// update changes the state that Status reports.
func (m *Mirror) update(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	m.status = nil
	if m.changed != nil {
		close(m.changed)
		m.changed = nil
	}
}

// Changed returns a channel that is closed when Status may have changed.
func (m *Mirror) Changed() <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.changed == nil {
		m.changed = make(chan struct{})
	}
	return m.changed
}

// awaitReachable holds work back while the API server is away, so that one
// probe retries instead of every feed.
func (m *Mirror) awaitReachable(ctx context.Context) bool {
	m.mu.Lock()
	reachable := m.reachable
	m.mu.Unlock()
	select {
	case <-reachable:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func (m *Mirror) isReachable() bool {
	select {
	case <-m.reachable:
		return true
	default:
		return false
	}
}

func signal(slot chan<- struct{}) {
	select {
	case slot <- struct{}{}:
	default:
	}
}

// pause waits for a time or a signal, and reports whether ctx is still alive.
func pause(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// jitter returns between 75% and 100% of d.
func jitter(d time.Duration) time.Duration { return d - rand.N(d/4+1) }

const firstBackoff = 200 * time.Millisecond

func (s *Shared) backoff(failures int) time.Duration {
	return jitter(min(firstBackoff<<min(max(failures-1, 0), 10), max(s.ConfirmInterval*3/2, time.Second)))
}
