package mirror

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/shoal-fleet/shoal/agent/internal/digest"
	"github.com/shoal-fleet/shoal/agent/internal/journal"
	"github.com/shoal-fleet/shoal/agent/internal/mirror/apiclient"
	"github.com/shoal-fleet/shoal/agent/internal/mirror/wire"
	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/listwatch"
)

const (
	// The server is asked to end a watch after between this many intervals, and as
	// many for each watch of the cluster, up to a limit. About one ends every six
	// intervals then, and one that fails to shows that watches are being lost.
	minLifetimeIntervals = 12
	maxLifetimeIntervals = 360
	// minStreamingLifetime leaves a streaming list the time to end.
	minStreamingLifetime = 5 * time.Minute
)

var errClosedEarly = errors.New("the server closes the watch at once")

// watch is an open watch request.
type watch struct {
	*apiclient.Response
	events *wire.Events
	cancel context.CancelCauseFunc
	// openedAt is when the request was sent, and answeredAt when it was accepted.
	openedAt, answeredAt time.Time
	lifetime             time.Duration
	bookmarks            atomic.Int64
	// These count from answeredAt: to the last event, and to one that has partly arrived (or are 0).
	lastEvent, eventBegan atomic.Int64
}

// openWatch starts a watch, or a streaming list for an empty version.
func (f *feed) openWatch(ctx context.Context, version string) (*watch, error) {
	query := url.Values{"resourceVersion": {version}}
	if version == "" {
		query = url.Values{"sendInitialEvents": {"true"}, "resourceVersionMatch": {"NotOlderThan"}}
	}
	return f.source().watch(ctx, query, f.lifetime(version == ""), 2*f.m.timing.Timeout())
}

// lifetime picks the whole seconds after which the server should end a watch.
func (f *feed) lifetime(streaming bool) time.Duration {
	f.m.mu.Lock()
	defer f.m.mu.Unlock()
	shortest := minLifetimeIntervals * f.m.cfg.ConfirmInterval
	longest := time.Duration(min(minLifetimeIntervals*len(f.m.feeds), maxLifetimeIntervals)) * f.m.cfg.ConfirmInterval
	lifetime := shortest + rand.N(max(longest-shortest, 1))
	untilRelist := time.Until(f.cycle.RelistAt)
	if streaming {
		lifetime, untilRelist = max(lifetime, minStreamingLifetime), f.m.cfg.RelistInterval
	}
	if f.m.cfg.RelistInterval > 0 {
		lifetime = min(lifetime, max(untilRelist, 0))
	}
	return lifetime.Truncate(time.Second) + time.Second
}

func (w *watch) close() {
	w.cancel(nil)
	w.Close()
	w.events.Release()
}

// next reads an event, and notes meanwhile that one is under way.
func (w *watch) next() (eventType string, object []byte, err error) {
	if err := w.events.Await(); err != nil {
		return "", nil, err
	}
	w.eventBegan.Store(int64(max(time.Since(w.answeredAt), 1)))
	defer w.eventBegan.Store(0)
	return w.events.Next()
}

// each gives apply every event until the watch ends. It returns nil if the server ends it in order.
func (w *watch) each(apply func(eventType string, encoding store.Encoding, raw []byte) error) error {
	for {
		eventType, raw, err := w.next()
		if errors.Is(err, io.EOF) && !wire.IsConnectionError(err) {
			return nil
		} else if err != nil {
			return err
		}
		if err := apply(eventType, w.Encoding, raw); err != nil {
			return err
		}
		w.lastEvent.Store(int64(time.Since(w.answeredAt)))
		if eventType == wire.Bookmark {
			w.bookmarks.Add(1)
		}
	}
}

// probed describes the watch at the time of a probe.
func (w *watch) probed() listwatch.Probed {
	p := listwatch.Probed{OpenedAt: w.openedAt, AnsweredAt: w.answeredAt, EndsAt: w.answeredAt.Add(w.lifetime)}
	p.Bookmarks = int(w.bookmarks.Load())
	if heard := w.lastEvent.Load(); heard > 0 {
		p.HeardAt = w.answeredAt.Add(time.Duration(heard))
	}
	if began := w.eventBegan.Load(); began > 0 {
		p.PartialSince = w.answeredAt.Add(time.Duration(began))
	}
	return p
}

// follow applies events until the watch ends.
func (f *feed) follow(w *watch) (end listwatch.Ended) {
	defer w.close()
	f.m.mu.Lock()
	f.watch = w
	f.step(time.Now(), listwatch.WatchOpened{})
	f.m.mu.Unlock()

	end.Err = w.each(f.apply)
	f.m.mu.Lock()
	f.watch = nil
	f.m.mu.Unlock()

	lasted, applied := time.Since(w.answeredAt), w.lastEvent.Load() > 0
	end.Worked = applied || lasted > listwatch.BusySettleTime
	switch {
	case end.Err != nil:
	case lasted >= listwatch.SettleTime:
		end.Renewal = time.Since(w.openedAt) >= w.lifetime-time.Second
	case applied:
		// It brought news, but a server that ends every watch at once must not cause a tight loop.
		end.Err = wire.ConnectionError(errClosedEarly)
	default:
		end.Err = errClosedEarly
	}
	return end
}

func (f *feed) apply(eventType string, encoding store.Encoding, raw []byte) error {
	s := f.m.store
	if eventType == wire.Bookmark {
		version, _, err := digest.Bookmark(encoding, raw)
		s.Advance(f.scope, version)
		return err
	}
	f.events.Add(1)
	f.m.cfg.Events.Inc()
	if definesAPIs(f.scope.GroupKind) {
		defer f.m.rediscover.Send()
	}
	if eventType == wire.Deleted {
		record, err := f.reducer.Identify(encoding, raw)
		if errors.Is(err, digest.ErrNameless) || (err == nil && record.Name() == "") {
			return wire.Malformed("a deletion names no object")
		} else if err == nil {
			f.record(journal.Event{Record: record, Deleted: true})
			s.Delete(f.scope, record)
			f.erased.Store(record)
		}
		return err
	}
	record, err := f.reduce(encoding, raw)
	if record != nil {
		if f.m.recorder != nil {
			f.record(journal.Event{Record: record, Writers: digest.Writers(encoding, raw)})
		}
		s.Put(f.scope, record)
		f.newest.Store(record)
	} else if err == nil {
		f.report(listwatch.ObjectSkipped{})
	}
	return err
}
