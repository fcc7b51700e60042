package livestate

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shoal-fleet/shoal/agent/internal/eventlog"
	"github.com/shoal-fleet/shoal/agent/internal/journal"
	"github.com/shoal-fleet/shoal/agent/internal/mirror"
	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/pause"
	"github.com/shoal-fleet/shoal/internal/wake"
)

const (
	// resyncSlotTimeout is how long a slow resync keeps others waiting.
	resyncSlotTimeout = 30 * time.Second
	// catchUpTimeout is how long a resync that has listed everything waits for its watches.
	catchUpTimeout = 30 * time.Second
)

// syncer keeps a mirror of one cluster running, and replaces it when its spec changes or it grows old.
type syncer struct {
	manager *Manager
	id      string
	ctx     context.Context
	cancel  context.CancelFunc
	wakeups wake.Signal
	running sync.WaitGroup

	// current answers; next is being built to replace it.
	current, next atomic.Pointer[generation]
	subscribers   subscribers
	// journal is nil if no history is kept.
	journal *journal.Journal
	// events is nil if Events are not watched.
	events *eventlog.Log
	saving atomic.Bool
	// changes moves the cache's revision.
	changes atomic.Uint64

	mu      sync.Mutex
	cluster Cluster
}

// generation is a mirror made under one spec.
type generation struct {
	*mirror.Mirror
	spec    spec
	cluster Cluster
	stop    func()
	// filtered is set only in a tenant's copy.
	filtered *store.Store
}

// spec is what a cache was built for, and must be built again for when it changes.
// It is part of the snapshot format.
type spec struct {
	Settings, Server, Scope string
	RefreshAt               time.Time
}

func (s spec) satisfies(wanted spec) bool {
	return s.Settings == wanted.Settings && s.Server == wanted.Server && s.Scope == wanted.Scope && !wanted.RefreshAt.After(s.RefreshAt)
}

func newSyncer(m *Manager, cluster Cluster) *syncer {
	ctx, cancel := context.WithCancel(context.Background())
	s := &syncer{manager: m, id: cluster.ID, ctx: ctx, cancel: cancel, wakeups: wake.New(), cluster: cluster}
	if m.options.HistoryWindow > 0 {
		s.journal = journal.New(&m.packer, m.options.HistoryWindow, s.historyLimit)
	}
	if !m.options.NoEvents {
		s.events = eventlog.New()
	}
	return s
}

// begin reports whether it was the first.
func (s *syncer) begin(snapshot *snapshotHeader) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil || s.current.Load() != nil {
		return false
	}
	var g *generation
	if snapshot == nil {
		g = s.build(nil, false)
	} else {
		g = s.build(snapshot.Seed, snapshot.RootsOnly)
		g.spec = snapshot.Spec
		// The journal's limit follows the store's size, and nothing may answer before it is whole.
		s.next.Store(g)
		for _, restore := range snapshot.sections {
			restore(g.Store())
		}
		s.journal.Begin(journal.At(time.Now()))
	}
	s.promote(g)
	s.next.Store(nil)
	s.launch(g)
	s.running.Go(s.keepCurrent)
	return true
}

// wanted needs s.mu.
func (s *syncer) wanted(r *rules) spec {
	scope := hashOf()
	if len(s.cluster.Namespaces) > 0 {
		scope = hashOf(s.cluster.Namespaces, s.cluster.ClusterResources)
	}
	return spec{Settings: r.hash, Server: s.cluster.Server, Scope: scope, RefreshAt: s.cluster.RefreshAt}
}

func (s *syncer) wantedNow() spec {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.wanted(s.manager.rules.Load())
}

// build needs s.mu.
func (s *syncer) build(seed *mirror.Seed, rootsOnly bool) *generation {
	r := s.manager.rules.Load()
	return &generation{spec: s.wanted(r), cluster: s.cluster, Mirror: mirror.New(mirror.Config{
		Shared: s.manager.shared, REST: s.cluster.Config, Server: s.cluster.Server,
		Namespaces: s.cluster.Namespaces, ClusterResources: s.cluster.ClusterResources,
		Digester: r.digester, Log: s.manager.options.Log.WithField("cluster", s.id), Seed: seed, Changes: &s.changes,
		RootsOnly: rootsOnly || s.wantsRootsOnly(), Journal: s.journal, EventLog: s.events, Aside: seed != nil && seed.Relist,
	})}
}

func (s *syncer) launch(g *generation) {
	ctx, cancel := context.WithCancel(s.ctx)
	done := make(chan struct{})
	g.stop = func() { cancel(); <-done }
	s.running.Go(func() {
		defer close(done)
		g.Run(ctx)
	})
}

func (s *syncer) register(cluster Cluster) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, g := range [...]*generation{s.current.Load(), s.next.Load()} {
		if g != nil && cluster.Config != s.cluster.Config && cluster.Server == g.spec.Server {
			g.SetREST(cluster.Config)
		}
	}
	s.cluster = cluster
	s.wakeups.Send()
}

func (s *syncer) saveMemory(save bool) {
	s.mu.Lock()
	s.saving.Store(save)
	// next comes first, since it may become current meanwhile.
	generations := [...]*generation{s.next.Load(), s.current.Load()}
	s.mu.Unlock()
	for _, g := range generations {
		if g != nil && save {
			g.Store().KeepRootsOnly()
		}
	}
	if s.journal != nil && save {
		s.journal.Trim(true)
	}
	s.wakeups.Send()
}

func (s *syncer) wantsRootsOnly() bool { return s.saving.Load() || s.manager.options.KeepRoots }

func (s *syncer) stop() {
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	s.running.Wait()
	s.current.Store(nil)
}

// keepCurrent builds the cache again when its spec changes or it grows old.
func (s *syncer) keepCurrent() {
	interval := s.manager.options.ResyncInterval
	maxAge := interval - rand.N(max(interval/10, 1))
	for s.ctx.Err() == nil {
		g := s.current.Load()
		untilOld := time.Duration(1<<63 - 1)
		if status := g.Status(); interval > 0 && status.Ready {
			untilOld = maxAge - time.Since(status.SyncedAt)
		} else if interval > 0 {
			untilOld = maxAge / 10
		}
		if untilOld <= 0 || !g.spec.satisfies(s.wantedNow()) || (g.Store().KeepsRootsOnly() && !s.wantsRootsOnly()) {
			s.rebuild(g)
			continue
		}
		pause.Until(s.ctx, untilOld, s.wakeups)
	}
}

func (s *syncer) rebuild(old *generation) {
	// Nothing is worth serving meanwhile from a cache with no data, or of another server.
	aside := old.Status().Ready && old.spec.Server == s.wantedNow().Server
	var seed *mirror.Seed
	release := func() {}
	if aside {
		if s.manager.resyncs.Acquire(s.ctx, 1) != nil {
			return
		}
		release = sync.OnceFunc(func() { s.manager.resyncs.Release(1) })
		defer release()
		defer time.AfterFunc(resyncSlotTimeout, release).Stop()
		seed = old.Export()
		seed.Relist = true
	}
	s.mu.Lock()
	if s.cluster.Server != old.spec.Server {
		seed = nil
	}
	g := s.build(seed, false)
	s.next.Store(g)
	s.mu.Unlock()
	if seed == nil {
		old.stop()
		s.journal.Restart()
	}
	s.launch(g)
	defer s.next.Store(nil)

	if seed != nil && !s.awaitReady(g, release) {
		g.stop()
		return
	}
	if seed != nil {
		g.TakeOverJournal(s.ctx, old.Mirror, old.stop)
	}
	s.promote(g)
}

// awaitReady reports false if g is outdated first. Until its watches catch up, g
// is behind the cache that answers, and would take answers back in time.
func (s *syncer) awaitReady(g *generation, onFailure func()) bool {
	var timeout <-chan time.Time
	for {
		changed := g.Changed()
		status := g.Status()
		if s.ctx.Err() != nil || !g.spec.satisfies(s.wantedNow()) {
			return false
		} else if status.Err != nil {
			onFailure()
		} else if status.CaughtUp {
			return true
		}
		if status.Ready && timeout == nil {
			timeout = time.After(catchUpTimeout)
		}
		select {
		case <-timeout:
			g.MarkUnconfirmed()
			return true
		case <-changed:
		case <-s.wakeups:
		case <-s.ctx.Done():
		}
	}
}

// promote makes g answer, and tells watchers how it differs from what did.
func (s *syncer) promote(g *generation) {
	defer s.changes.Add(1)
	g.Store().Observe(s.subscribers.notify, s.subscribers.any)
	if old := s.current.Swap(g); old != nil && s.subscribers.any() {
		store.Diff(old.Store(), g.Store(), s.subscribers.notify)
	}
}

// ready returns the generation that answers.
func (s *syncer) ready() (*generation, *mirror.Status, error) {
	g := s.current.Load()
	if s.ctx.Err() != nil {
		return nil, nil, ErrStopped
	} else if g == nil {
		return nil, nil, &NotSyncedError{Cluster: s.id}
	}
	status := g.Status()
	if !status.Ready {
		return nil, nil, &NotSyncedError{Cluster: s.id, Done: status.Done, Total: len(status.Feeds),
			Resources: g.Received(), Cause: status.Err}
	}
	return g, status, nil
}
