package mirror

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// turnLength is how long a list keeps a process-wide slot before it queues again.
	turnLength      = 500 * time.Millisecond
	objectsPerYield = 32
)

// turn is a list's claim on the two limits. The process-wide slot is lent for
// turnLength at a time and is asked for again only when data arrives, so a list
// that hangs takes nothing from other clusters. The cluster's own slot, which
// protects its API server, is given up once the list counts as slow.
type turn struct {
	feed *feed
	// progress counts calls of proceed, and reads; queueing is set while proceed waits.
	progress                   atomic.Uint64
	queueing                   atomic.Bool
	holdsProcess, holdsCluster atomic.Bool
	quit, done                 chan struct{}

	mu      sync.Mutex
	limit   time.Duration
	abandon context.CancelCauseFunc
}

func (f *feed) takeTurn(ctx context.Context) (*turn, error) {
	if err := f.m.clusterSlots.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	t := &turn{feed: f, quit: make(chan struct{}), done: make(chan struct{})}
	t.holdsCluster.Store(true)
	go t.supervise()
	return t, nil
}

// proceed notes progress, and waits for a slot if the last one has run out.
func (t *turn) proceed(ctx context.Context) error {
	// Dozens of lists that each ran until preempted would delay gossip and queries by their sum.
	if t.progress.Add(1)%objectsPerYield == 0 {
		runtime.Gosched()
	}
	if t.holdsProcess.Load() {
		return nil
	}
	t.queueing.Store(true)
	defer t.queueing.Store(false)
	if err := t.feed.m.cfg.ListSlots.Acquire(ctx, 1); err != nil {
		return err
	}
	t.holdsProcess.Store(true)
	return nil
}

// progressReader counts each read as progress, since one large object on a slow link is not a stall.
type progressReader struct {
	io.Reader
	turn *turn
}

func (r progressReader) Read(p []byte) (int, error) {
	defer r.turn.progress.Add(1)
	return r.Reader.Read(p)
}

func (t *turn) yield() {
	if t.holdsProcess.CompareAndSwap(true, false) {
		t.feed.m.cfg.ListSlots.Release(1)
	}
}

func (t *turn) leaveCluster() {
	if t.holdsCluster.CompareAndSwap(true, false) {
		t.feed.m.clusterSlots.Release(1)
	}
}

// guard abandons a request that makes no progress for limit, until the returned function is called.
func (t *turn) guard(limit time.Duration, abandon context.CancelCauseFunc) func() {
	set := func(abandon context.CancelCauseFunc) {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.limit, t.abandon = limit, abandon
	}
	set(abandon)
	return func() { set(nil) }
}

func (t *turn) supervise() {
	defer close(t.done)
	ticker := time.NewTicker(turnLength)
	defer ticker.Stop()
	// Silence is counted in ticks, so that a process that was paused does not blame the server.
	var silence time.Duration
	for seen := uint64(0); ; {
		select {
		case <-t.quit:
			return
		case <-ticker.C:
		}
		t.yield()
		if progress := t.progress.Load(); progress != seen || t.queueing.Load() {
			seen, silence = progress, 0
			continue
		}
		silence += turnLength
		t.mu.Lock()
		if t.abandon != nil && silence >= t.limit {
			t.abandon(errStalled)
		}
		t.mu.Unlock()
		if f := t.feed; silence >= f.m.cfg.patience() && t.holdsCluster.Load() {
			t.leaveCluster()
			f.m.update(func() {
				if f.problem == nil {
					f.setProblem(fmt.Errorf("cannot list: %w", &listError{errSlow}))
				}
			})
		}
	}
}

func (t *turn) end() {
	close(t.quit)
	<-t.done
	t.yield()
	t.leaveCluster()
}
