package mirror

import (
	"context"
	"errors"
	"io"
	"net/url"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/shoal-fleet/shoal/agent/internal/digest"
	"github.com/shoal-fleet/shoal/agent/internal/store"
)

const (
	watchLifetime = 10 * time.Minute
	// No event says that a resumed watch has sent all that was missed. It counts
	// as caught up once it has been open for settleTime and quiet for quietTime,
	// or, for a kind that is never quiet, open for busySettleTime.
	settleTime     = 250 * time.Millisecond
	quietTime      = 50 * time.Millisecond
	busySettleTime = 3 * time.Second
)

// watch is an open watch request.
type watch struct {
	*response
	in     input
	cancel context.CancelCauseFunc
	// openedAt is when the request was sent, and answeredAt when it was accepted.
	openedAt, answeredAt time.Time
	// lastEvent is the time since answeredAt.
	lastEvent atomic.Int64
	// eventBegan is the time since answeredAt of an event that has partly arrived, or 0.
	eventBegan atomic.Int64
}

// openWatch starts a watch, or a streaming list for an empty version.
func (f *feed) openWatch(ctx context.Context, version string) (*watch, error) {
	lifetime := jitter(watchLifetime)
	if !f.relistAt.IsZero() && version != "" {
		lifetime = min(lifetime, time.Until(f.relistAt))
	} else if interval := f.m.cfg.RelistInterval; interval > 0 {
		lifetime = min(lifetime, interval)
	}
	query := url.Values{"watch": {"true"}, "allowWatchBookmarks": {"true"}, "timeoutSeconds": {strconv.Itoa(int(max(lifetime, 0)/time.Second) + 1)}}
	if version == "" {
		query.Set("sendInitialEvents", "true")
		query.Set("resourceVersionMatch", "NotOlderThan")
	} else {
		query.Set("resourceVersion", version)
	}
	w := &watch{openedAt: time.Now()}
	ctx, w.cancel = context.WithCancelCause(ctx)
	unanswered := errors.New("the watch request is not answered")
	timer := time.AfterFunc(2*f.m.cfg.patience(), func() { w.cancel(unanswered) })
	defer timer.Stop()
	var err error
	if w.response, err = f.connection().do(ctx, f.request(query)); err != nil {
		if errors.Is(context.Cause(ctx), unanswered) {
			err = unanswered
		}
		w.cancel(nil)
		return nil, err
	}
	w.in.source, w.answeredAt = w.body, time.Now()
	return w, nil
}

func (w *watch) close() {
	w.cancel(nil)
	w.response.close()
	w.in.release()
}

func (w *watch) silence(now time.Time) time.Duration {
	return now.Sub(w.answeredAt) - time.Duration(w.lastEvent.Load())
}

// next reads an event, and notes meanwhile that one is under way.
func (w *watch) next() (eventType string, object []byte, err error) {
	if err := awaitEvent(&w.in, w.encoding); err != nil {
		return "", nil, err
	}
	w.eventBegan.Store(int64(max(time.Since(w.answeredAt), 1)))
	defer w.eventBegan.Store(0)
	return readEvent(&w.in, w.encoding)
}

// completeUntil moves a time back to the start of an event that has not ended.
func (w *watch) completeUntil(at time.Time) time.Time {
	if began := time.Duration(w.eventBegan.Load()); began > 0 && w.answeredAt.Add(began).Before(at) {
		return w.answeredAt.Add(began)
	}
	return at
}

func (w *watch) caughtUp(now time.Time) bool {
	age := now.Sub(w.answeredAt)
	return age >= busySettleTime || (age >= settleTime && w.silence(now) >= quietTime)
}

// follow applies events until the watch ends. It returns nil for an orderly end.
func (f *feed) follow(w *watch) error {
	defer w.close()
	m := f.m
	m.mu.Lock()
	f.watch = w
	if !f.confirmed || f.failures > 0 || time.Since(f.confirmedAt) > 2*m.cfg.ConfirmInterval {
		signal(m.probeNow)
	}
	m.mu.Unlock()
	defer func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		f.watch = nil
	}()

	for applied := false; ; applied = true {
		eventType, raw, err := w.next()
		if err == nil {
			err = f.apply(eventType, w.encoding, raw)
		}
		lasted := time.Since(w.answeredAt)
		if err == nil || lasted > busySettleTime {
			f.damagedInARow = 0
		}
		switch {
		case err == nil:
			w.lastEvent.Store(int64(lasted))
		case !errors.Is(err, io.EOF) || isLinkError(err):
			return err
		case lasted < settleTime && !applied:
			return errClosedEarly
		case lasted < settleTime:
			// It brought news, but a server that ends every watch at once must not cause a tight loop.
			return &linkError{errClosedEarly}
		default:
			return nil
		}
	}
}

func (f *feed) apply(eventType string, encoding store.Encoding, raw []byte) error {
	s := f.m.store
	if eventType == bookmark {
		version, _, err := digest.Bookmark(encoding, raw)
		s.Advance(f.scope, version)
		return err
	}
	f.events.Add(1)
	f.m.cfg.Events.Inc()
	defer f.m.noteChange(f.scope.GroupKind, true)
	if eventType == deleted {
		record, err := f.reducer.Identify(encoding, raw)
		if errors.Is(err, digest.ErrNameless) || (err == nil && record.Name() == "") {
			return malformed("a deletion names no object")
		} else if err == nil {
			s.Delete(f.scope, record)
			f.erased.Store(record)
		}
		return err
	}
	record, err := f.reduce(encoding, raw)
	if record != nil {
		s.Put(f.scope, record)
		f.newest.Store(record)
	} else if err == nil {
		f.m.update(func() { f.nameless++ })
	}
	return err
}
