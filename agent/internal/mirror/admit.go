package mirror

import (
	"context"
	"time"
)

const (
	// ConcurrentFirstSyncs is the size for Shared.FirstSyncs.
	ConcurrentFirstSyncs = 8
	// A first sync gives up its place when it has stood still for syncStall, or has had it for syncTurn.
	syncStall = 2 * time.Second
	syncTurn  = 20 * time.Second
	syncCheck = 50 * time.Millisecond
)

// awaitFirstTurn queues a cluster that answers behind the first syncs under way.
// Hundreds at once would all finish late, and on a busy machine time out instead.
func (m *Mirror) awaitFirstTurn(ctx context.Context) bool {
	if !m.awaitReachable(ctx) || m.cfg.FirstSyncs.Acquire(ctx, 1) != nil {
		return false
	}
	m.workers.Go(func() {
		defer m.cfg.FirstSyncs.Release(1)
		var still time.Duration
		for started, seen := time.Now(), 0; still < syncStall && time.Since(started) < syncTurn && pause(ctx, syncCheck, nil); still += syncCheck {
			status := m.Status()
			if status.Ready || status.Err != nil {
				return
			}
			if progress := m.Received() + status.Done + len(status.Feeds); progress != seen {
				seen, still = progress, 0
			}
		}
	})
	return true
}
