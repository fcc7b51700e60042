package mirror

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/time/rate"

	"github.com/shoal-fleet/shoal/agent/internal/digest"
	"github.com/shoal-fleet/shoal/agent/internal/mirror/apiclient"
	"github.com/shoal-fleet/shoal/agent/internal/mirror/wire"
	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/listwatch"
	"github.com/shoal-fleet/shoal/internal/pause"
)

const (
	// feedsPerConnection stays under the 100 streams that servers commonly allow.
	feedsPerConnection = 80
	maxRelistGap       = 200 * time.Millisecond
)

// feed makes the requests that keep one scope of the store equal to the cluster. Its cycle says which.
type feed struct {
	m         *Mirror
	scope     store.Scope
	typ       *store.Type
	connIndex int
	stop      context.CancelFunc
	done      chan struct{}

	events atomic.Uint64
	// borrowed is the memory of records that the feed had before its last list, or before its first.
	borrowed atomic.Int64
	// newest changed last and erased was deleted last, which a rewind would undo first.
	newest, erased atomic.Pointer[store.Record]

	// Only the feed's goroutine of the moment uses these.
	reducer     *digest.Reducer
	encoding    store.Encoding
	noStreaming bool

	// The mirror's lock guards the rest.
	cycle         listwatch.Cycle
	cancelAttempt context.CancelCauseFunc
	watch         *watch
	eventRate     float64
	eventsCounted uint64
}

// takeStream returns the index of a connection that has room for one more watch. It needs the mirror's lock.
func (m *Mirror) takeStream() int {
	index := slices.IndexFunc(m.feedsOn, func(feeds int) bool { return feeds < feedsPerConnection })
	if index < 0 {
		index, m.feedsOn = len(m.feedsOn), append(m.feedsOn, 0)
	}
	m.feedsOn[index]++
	return index
}

// addFeed needs the mirror's lock.
func (m *Mirror) addFeed(scope store.Scope, t *store.Type) *feed {
	m.feeds[scope] = &feed{m: m, scope: scope, typ: t, connIndex: m.takeStream(), cancelAttempt: func(error) {}}
	m.feeds[scope].cycle.Timing = m.timing
	return m.feeds[scope]
}

func (f *feed) start(ctx context.Context) {
	ctx, f.stop = context.WithCancel(ctx)
	f.done = make(chan struct{})
	f.m.workers.Go(func() { f.run(ctx) })
}

// run tries until a watch is open, and leaves that to a new goroutine. A watch
// mostly waits, and would keep the stack that listing and connecting have grown.
func (f *feed) run(ctx context.Context) {
	for f.m.awaitReachable(ctx) {
		attempt, cancel := context.WithCancelCause(ctx)
		finish := func(end listwatch.Ended) {
			end.Err = cmp.Or(context.Cause(attempt), end.Err)
			cancel(nil)
			if ctx.Err() == nil {
				pause.For(ctx, f.ended(ctx, end))
			}
		}
		w, end := f.connect(attempt, cancel)
		if w != nil {
			f.m.workers.Go(func() {
				finish(f.follow(w))
				f.run(ctx)
			})
			return
		}
		finish(end)
	}
	close(f.done)
}

// connect lists if it must, and opens a watch or says why it did not.
func (f *feed) connect(ctx context.Context, cancel context.CancelCauseFunc) (w *watch, end listwatch.Ended) {
	f.m.mu.Lock()
	f.cancelAttempt = cancel
	f.step(time.Now(), listwatch.Attempt{})
	cycle, minor, feeds := f.cycle, minorOf(f.m.version), len(f.m.feeds)
	f.m.mu.Unlock()

	if cycle.State == listwatch.Expired {
		// A restart of the API server expires every watch. The lists are spread over an interval at most.
		f.m.relists.SetLimit(rate.Every(min(maxRelistGap, f.m.cfg.ConfirmInterval/time.Duration(max(feeds, 1)))))
		if err := f.m.relists.Wait(ctx); err != nil {
			return nil, listwatch.Ended{Err: err, List: true}
		}
	}

	f.reducer = f.m.cfg.Digester.For(f.typ, minor)
	f.reducer.RootsOnly, f.reducer.Sibling = f.m.store.KeepsRootsOnly(), f.m.store.Sibling
	f.encoding = f.reducer.Prefers()
	if cycle.PreferJSON {
		f.encoding = store.JSON
	}
	if cycle.NeedsList() {
		w, end.Err = f.list(ctx, minor, cycle.ListFailed)
		end.List = end.Err != nil
		if w != nil || end.List {
			return w, end
		}
	}
	if version := f.m.store.Version(f.scope); version != "" {
		w, end.Err = f.openWatch(ctx, version)
	}
	return w, end
}

// ended tells the cycle how an attempt ended, and returns the time to wait before the next.
func (f *feed) ended(ctx context.Context, end listwatch.Ended) time.Duration {
	code := listwatch.StatusCode(end.Err)
	if wire.IsConnectionError(end.Err) || code == http.StatusUnauthorized {
		f.m.probeNow.Send()
	} else if code == http.StatusNotFound {
		f.m.rediscover.Send()
	}
	end.Version = f.m.store.Version(f.scope)
	end.Malformed = errors.Is(end.Err, digest.ErrDamaged) || errors.Is(end.Err, wire.ErrTooLarge) || errors.Is(end.Err, errClosedEarly)
	end.Hide = code == http.StatusForbidden && f.mayHide(ctx)
	return f.report(end).Wait
}

// report gives the cycle an event that has just happened.
func (f *feed) report(event listwatch.Event) (effect listwatch.Effect) {
	f.m.update(func() { effect = f.step(time.Now(), event) })
	return effect
}

// step gives the cycle an event, and carries out all of the effect but the wait. It needs the mirror's lock.
func (f *feed) step(now time.Time, event listwatch.Event) listwatch.Effect {
	before, wasHidden := f.cycle.Problem, f.cycle.Hidden
	effect := f.cycle.Step(now, event)
	if effect.Cancel != nil {
		f.cancelAttempt(effect.Cancel)
	}
	if effect.ReopenAll {
		f.m.reopenWatches()
	}
	if effect.ProbeSoon {
		f.m.probeNow.Send()
	}
	after := f.cycle.Problem
	if (before == nil) == (after == nil) || wasHidden || f.cycle.Hidden || wire.IsConnectionError(cmp.Or(before, after)) {
		return effect
	}
	log := f.m.cfg.Log.WithFields(logrus.Fields{"kind": f.scope.GroupKind.String(), "namespace": f.scope.Namespace})
	if after != nil {
		log.WithError(after).Warn("a kind cannot be read; the rest of the cluster is served, and this is retried")
	} else {
		log.Info("a kind can be read again")
	}
	return effect
}

func (f *feed) source() source {
	return source{conn: f.connection(), path: apiclient.CollectionPath(f.typ, f.scope.Namespace), encoding: f.encoding}
}

func (f *feed) connection() *apiclient.Connection { return f.m.client.Load().Connection(f.connIndex) }

// reduce returns nil and no error for an object that cannot be stored.
func (f *feed) reduce(encoding store.Encoding, raw []byte) (*store.Record, error) {
	f.reducer.RootsOnly = f.m.store.KeepsRootsOnly()
	record, err := f.reducer.Reduce(encoding, raw)
	if errors.Is(err, digest.ErrNameless) {
		return nil, nil
	}
	// An API that ignores the namespace in the URL must not write to another feed's scope.
	if err == nil && f.scope.Namespace != "" && record.Namespace.String() != f.scope.Namespace {
		return nil, nil
	}
	return record, err
}
