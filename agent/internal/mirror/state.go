package mirror

import (
	"context"
	"sync"
	"time"

	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/listwatch"
	"github.com/shoal-fleet/shoal/internal/wake"
)

// state is what the parts of a mirror have found out, from which its Status is made.
type state struct {
	cfg Config

	mu    sync.Mutex
	feeds map[store.Scope]*feed
	// feedsOn counts the feeds on each connection.
	feedsOn []int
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
	// probedAt is the start of the last probe that was answered, and http1 says how.
	probedAt time.Time
	http1    bool
	// status is nil after a change.
	status  *Status
	changed wake.Broadcast
}

// update makes a change under the lock, and announces it.
func (m *state) update(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	m.status = nil
	m.cfg.Changes.Add(1)
	m.changed.Send()
}

// Changed returns a channel that is closed when Status may have changed.
func (m *state) Changed() <-chan struct{} { return m.changed.Next() }

// awaitReachable holds work back while the API server is away, so that one
// probe retries instead of every feed.
func (m *state) awaitReachable(ctx context.Context) bool {
	m.mu.Lock()
	reachable := m.reachable
	m.mu.Unlock()
	select {
	case <-reachable:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func (m *state) isReachable() bool {
	select {
	case <-m.reachable:
		return true
	default:
		return false
	}
}

// reopenWatches needs the lock.
func (m *state) reopenWatches() {
	for _, f := range m.feeds {
		f.cancelAttempt(listwatch.ErrInterrupted)
	}
}

// MarkUnconfirmed has each kind that no watch has caught up on reported as stale
// until one has. Another mirror may have given newer answers about it.
func (m *state) MarkUnconfirmed() {
	m.update(func() {
		for _, f := range m.feeds {
			f.cycle.Stale = f.cycle.Stale || f.cycle.Data != listwatch.Confirmed
		}
	})
}

// Watches reports whether the settings ask for a kind.
func (m *state) Watches(api *API) bool {
	return api.Watchable && m.cfg.Digester.Settings.Watched(api.Group, api.Kind, m.cfg.Server)
}
