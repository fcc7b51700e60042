package management

import (
	"context"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/shoal-fleet/shoal/internal/listwatch"
	"github.com/shoal-fleet/shoal/internal/pause"
	"github.com/shoal-fleet/shoal/internal/wake"
)

// probeInterval is the time between checks of the connection that carries the watches.
const probeInterval = 15 * time.Second

type anyFeed interface {
	run(context.Context)
	probed(net.Conn, error)
}

// feedSet is the feeds of one link. More may be added while it runs.
type feedSet struct {
	mu    sync.Mutex
	feeds []anyFeed
	added wake.Signal
}

// start has a link run the feed.
func (f *feed[T]) start(l *link) *feed[T] {
	f.link, f.wake = l, l.changed.Send
	l.mu.Lock()
	defer l.mu.Unlock()
	l.feeds = append(l.feeds, f)
	l.added.Send()
	return f
}

func (s *feedSet) all() []anyFeed {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.feeds)
}

// run follows every feed until ctx ends.
func (l *link) run(ctx context.Context) {
	defer l.close()
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { l.keepProbing(ctx) })
	for started := 0; ctx.Err() == nil; {
		for _, f := range l.all()[started:] {
			running.Go(func() { f.run(ctx) })
			started++
		}
		select {
		case <-ctx.Done():
		case <-l.added:
		}
	}
}

func (l *link) keepProbing(ctx context.Context) {
	for pause.For(ctx, listwatch.Jitter(probeInterval)); ctx.Err() == nil; {
		socket, err := l.probe(ctx)
		for _, f := range l.all() {
			f.probed(socket, err)
		}
		pause.For(ctx, max(listwatch.Jitter(probeInterval), listwatch.RetryAfter(err)))
	}
}
