package mirror

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/shoal-fleet/shoal/agent/internal/digest"
	"github.com/shoal-fleet/shoal/agent/internal/eventlog"
	"github.com/shoal-fleet/shoal/agent/internal/mirror/apiclient"
	"github.com/shoal-fleet/shoal/agent/internal/mirror/wire"
	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/listwatch"
	"github.com/shoal-fleet/shoal/internal/pause"
)

const (
	// EventsPerSecond is the rate for Shared.EventPace, and clusterEventsPerSecond the most that one cluster takes of it.
	EventsPerSecond        = 5000
	clusterEventsPerSecond = 500
	// eventWatchLifetime is less than the hour for which a server keeps Events, so even a watch that is lost loses none.
	eventWatchLifetime = 40 * time.Minute
	// maxEventBackoffIntervals spaces the requests of an account that may not read Events.
	maxEventBackoffIntervals = 30
	// tieDelay is how long an object may come after its Event, and how long a storm is remembered.
	tieDelay = 2 * time.Second
)

var (
	eventType = &store.Type{GroupKind: store.GroupKind{Kind: "Event"}, Version: "v1", Resource: "events", Namespaced: true}

	errEventsRewound = errors.New("the cluster may have been restored from a backup")
)

// eventState is what the event feeds of a mirror share.
type eventState struct {
	pace *rate.Limiter
	// throttledAt is when the pace last held an Event back, in Unix nanoseconds.
	throttledAt atomic.Int64
	tieDue      atomic.Bool
	// cancels has the function that ends the attempt of each feed.
	cancels sync.Map
}

// eventFeed reads the Warning Events of one namespace, or of all, into the cluster's log. It is no feed of the store, so
// it takes no turn to list, and neither its failures nor a storm touch the cluster's state. It does use a probed connection.
type eventFeed struct {
	*Mirror
	namespace string
	connIndex int
}

// EventLog is nil if Events are not watched.
func (m *Mirror) EventLog() *eventlog.Log { return m.cfg.EventLog }

// EventNamespaces gives the sources of the log that are in the cluster's scope.
func (m *Mirror) EventNamespaces() []string {
	if len(m.cfg.Namespaces) == 0 {
		return []string{""}
	}
	return m.cfg.Namespaces
}

// EventsThrottled reports whether Events come faster than they are read.
func (m *Mirror) EventsThrottled() bool {
	return time.Since(time.Unix(0, m.warnings.throttledAt.Load())) < tieDelay
}

// followEvents starts once the store is ready, so that each Event finds its object.
func (m *Mirror) followEvents(ctx context.Context) {
	for changed := m.Changed(); !m.Status().Ready; changed = m.Changed() {
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
	release, err := m.cfg.EventLog.Claim(ctx, m.cfg.Server)
	if err != nil {
		return
	}
	defer release()
	m.warnings.pace = rate.NewLimiter(clusterEventsPerSecond, 2*eventlog.MaxEvents)
	var feeds sync.WaitGroup
	for _, namespace := range m.EventNamespaces() {
		m.mu.Lock()
		f := &eventFeed{Mirror: m, namespace: namespace, connIndex: m.takeStream()}
		m.mu.Unlock()
		feeds.Go(func() { f.run(ctx) })
	}
	feeds.Wait()
}

// relistEvents is for a rewind, after which a watch would wait for ever.
func (m *Mirror) relistEvents() {
	for _, cancel := range m.warnings.cancels.Range {
		cancel.(context.CancelCauseFunc)(errEventsRewound)
	}
}

func (f *eventFeed) note(change func(*eventlog.Source)) eventlog.Source {
	return f.cfg.EventLog.Update(f.namespace, change)
}

func (f *eventFeed) run(ctx context.Context) {
	for failures := 0; ctx.Err() == nil; {
		attempt, cancel := context.WithCancelCause(ctx)
		f.warnings.cancels.Store(f.namespace, cancel)
		started, err := time.Now(), error(nil)
		if f.awaitReachable(attempt) {
			err = f.attempt(attempt)
		}
		if time.Since(started) > listwatch.BusySettleTime {
			failures = 0
		}
		failures++
		code := listwatch.StatusCode(err)
		wait := max(listwatch.Backoff(failures, maxEventBackoffIntervals*f.cfg.ConfirmInterval), listwatch.RetryAfter(err))
		if code != http.StatusForbidden && code != http.StatusNotFound {
			wait = max(f.timing.Backoff(failures), listwatch.RetryAfter(err))
		}
		pause.For(attempt, wait)
		rewound := errors.Is(context.Cause(attempt), errEventsRewound)
		f.note(func(s *eventlog.Source) {
			if rewound {
				s.Version = ""
			}
		})
		cancel(nil)
	}
}

// attempt lists if it must, watches until that ends, and notes what went wrong.
func (f *eventFeed) attempt(ctx context.Context) (err error) {
	if f.Status().Catalog.Find(eventType.GroupKind) == nil {
		f.note(func(s *eventlog.Source) { s.Problem = "the cluster serves no Events" })
		pause.For(ctx, maxEventBackoffIntervals*f.cfg.ConfirmInterval)
		return nil
	}
	version := f.note(func(*eventlog.Source) {}).Version
	if version == "" {
		version, err = f.list(ctx)
	}
	if err == nil {
		err = f.watch(ctx, version)
	}
	f.note(func(s *eventlog.Source) {
		expired := listwatch.StatusCode(err) == http.StatusGone
		if expired || errors.Is(err, digest.ErrDamaged) || errors.Is(err, context.DeadlineExceeded) {
			s.Version = ""
		}
		// A lost connection is routine, and shows as staleness if it lasts.
		if err != nil && !expired && !wire.IsConnectionError(err) && !errors.Is(err, errUnanswered) && ctx.Err() == nil {
			s.Problem = store.Text(err.Error())
		}
	})
	return err
}

func (f *eventFeed) source() source {
	return source{
		conn: f.client.Load().Connection(f.connIndex), path: apiclient.CollectionPath(eventType, f.namespace),
		encoding: store.Protobuf, fieldSelector: "type=Warning",
	}
}

func (f *eventFeed) list(ctx context.Context) (version string, err error) {
	var page Page
	for more := true; more; more = page.Continue != "" {
		limited, cancel := context.WithTimeout(ctx, 6*f.timing.Timeout())
		page, err = f.source().page(limited, f.cfg.PageSize, page.Continue, nil, func(encoding store.Encoding, raw []byte) error {
			_, err := f.take(limited, encoding, raw, true)
			return err
		})
		cancel()
		if err != nil {
			return "", err
		}
	}
	f.note(func(s *eventlog.Source) { s.Listed(page.Version, time.Now()) })
	return page.Version, nil
}

func (f *eventFeed) watch(ctx context.Context, version string) error {
	lifetime := listwatch.Jitter(eventWatchLifetime)
	ctx, cancel := context.WithTimeout(ctx, lifetime+2*f.timing.Timeout())
	defer cancel()
	w, err := f.source().watch(ctx, url.Values{"resourceVersion": {version}}, lifetime, 2*f.timing.Timeout())
	if err != nil {
		return err
	}
	defer w.close()
	// A watch is accepted before it is found to have expired, so it confirms nothing at once.
	open := true
	time.AfterFunc(listwatch.SettleTime, func() {
		f.note(func(s *eventlog.Source) {
			if open {
				s.Following, s.Problem = true, ""
			}
		})
	})
	defer f.note(func(s *eventlog.Source) {
		if s.Following {
			s.ConfirmedAt = time.Now()
		}
		open, s.Following = false, false
	})
	err = w.each(func(change string, encoding store.Encoding, raw []byte) error {
		version, err := f.take(ctx, encoding, raw, change == wire.Added || change == wire.Modified)
		if err == nil {
			f.note(func(s *eventlog.Source) { s.Version = version })
		}
		return err
	})
	if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	return nil
}

// take reads one Event at the pace that is allowed. The server's deletion of an Event is not followed.
func (f *eventFeed) take(ctx context.Context, encoding store.Encoding, raw []byte, keep bool) (version string, _ error) {
	for _, pace := range []*rate.Limiter{f.warnings.pace, f.cfg.EventPace} {
		if delay := pace.Reserve().Delay(); delay > 0 {
			f.warnings.throttledAt.Store(time.Now().UnixNano())
			if !pause.For(ctx, delay) {
				return "", ctx.Err()
			}
		}
	}
	e, version, err := eventlog.Decode(encoding, raw, time.Now())
	if e == nil || !keep || (f.namespace != "" && e.Namespace != f.namespace) {
		return version, err
	}
	f.store.Read(func(v store.View) { e = e.Tied(v) })
	f.cfg.EventLog.Add(e)
	if e.App == "" && f.warnings.tieDue.CompareAndSwap(false, true) {
		time.AfterFunc(tieDelay, func() {
			f.warnings.tieDue.Store(false)
			f.cfg.EventLog.Tie(f.store, time.Now())
		})
	}
	return version, nil
}
