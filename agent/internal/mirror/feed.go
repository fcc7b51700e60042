package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/shoal-fleet/shoal/agent/internal/digest"
	"github.com/shoal-fleet/shoal/agent/internal/store"
)

// feed keeps one scope of the store equal to the cluster.
type feed struct {
	m     *Mirror
	scope store.Scope
	typ   *store.Type
	lane  int
	stop  context.CancelFunc
	done  chan struct{}

	events atomic.Uint64
	// newest changed last and erased was deleted last, which a rewind would undo first.
	newest, erased atomic.Pointer[store.Record]

	// Only the feed's goroutine of the moment uses these.
	reducer                 *digest.Reducer
	damagedInARow           int
	noStreaming, noProtobuf bool
	relistAt                time.Time
	// unfinishedAfter is the version after which an event last failed to end.
	unfinishedAfter string
	listFailed      bool

	// The mirror's lock guards the rest.
	cancelAttempt context.CancelCauseFunc
	watch         *watch
	// hasData means that the store holds a whole list, however old; loaded, that
	// it was made under this mirror's settings.
	hasData, loaded bool
	// gap means that changes were missed, which only a list makes up for.
	gap bool
	// confirmed means that a watch of this mirror has caught up.
	confirmed   bool
	confirmedAt time.Time
	failures    int
	problem     error
	// hidden marks a forbidden kind that the settings say to leave out silently.
	hidden bool
	// nameless counts the objects that could not be stored since the last list.
	nameless int
	listedAt time.Time
	// relistDue asks for a list though no change was missed.
	relistDue     bool
	eventRate     float64
	eventsCounted uint64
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
		retry := func(err error) {
			err = cmp.Or(context.Cause(attempt), err)
			cancel(nil)
			pause(ctx, f.recover(ctx, err), nil)
		}
		w, err := f.connect(attempt, cancel)
		if err == nil {
			f.m.workers.Go(func() {
				retry(f.follow(w))
				f.run(ctx)
			})
			return
		}
		retry(err)
	}
	close(f.done)
}

// interrupt makes the feed start over from its last version. The caller holds the mirror's lock.
func (f *feed) interrupt() {
	if f.cancelAttempt != nil {
		f.cancelAttempt(errInterrupted)
	}
}

// connect lists if it must, and opens a watch.
func (f *feed) connect(ctx context.Context, cancel context.CancelCauseFunc) (w *watch, err error) {
	f.m.mu.Lock()
	f.cancelAttempt = cancel
	mustList, minor := f.gap || f.relistDue, minorOf(f.m.version)
	f.m.mu.Unlock()

	f.reducer = f.m.cfg.Digester.For(f.typ, minor)
	if mustList || f.m.store.Version(f.scope) == "" || (!f.relistAt.IsZero() && time.Now().After(f.relistAt)) {
		w, err = f.list(ctx, minor)
		if f.listFailed = err != nil; f.listFailed {
			return nil, &listError{err}
		}
		f.relistAt = time.Time{}
	}
	if interval := f.m.cfg.RelistInterval; interval > 0 && f.relistAt.IsZero() {
		f.relistAt = time.Now().Add(jitter(interval))
	}
	if w != nil {
		return w, nil
	}
	version := f.m.store.Version(f.scope)
	if version == "" {
		return nil, errNoVersion
	}
	return f.openWatch(ctx, version)
}

type listError struct{ error }

func (e *listError) Unwrap() error { return e.error }

// recover notes how an attempt ended, and returns the time to wait before the next.
func (f *feed) recover(ctx context.Context, err error) time.Duration {
	if err == nil || ctx.Err() != nil || errors.Is(err, errInterrupted) {
		return jitter(firstBackoff) - firstBackoff*3/4
	}
	code := statusCode(err)
	_, listing := errors.AsType[*listError](err)
	if isLinkError(err) || code == http.StatusUnauthorized {
		signal(f.m.probeNow)
	} else if code == http.StatusNotFound {
		signal(f.m.rediscover)
	}
	stuck := f.noteDamage(err)
	hide := code == http.StatusForbidden && f.mayHide(ctx)

	var failures int
	f.m.update(func() {
		f.failures++
		failures = f.failures
		f.gap = f.gap || (!listing && (stuck || cannotResume(err)))
		f.hidden = hide && !f.hasData
		// One broken watch is routine. A list has had its retries already.
		if listing {
			f.setProblem(fmt.Errorf("cannot list: %w", err))
		} else if failures > 1 {
			f.setProblem(fmt.Errorf("cannot watch: %w", err))
		}
	})
	delay := f.m.cfg.backoff(failures)
	if code == http.StatusForbidden && failures > 3 {
		delay = 2 * f.m.cfg.backoff(10)
	}
	return max(delay, retryAfter(err))
}

// noteDamage reports whether malformed answers keep coming, as an event that
// cannot be decoded does at every resume. JSON is then tried, in which one odd
// object does not spoil the rest.
func (f *feed) noteDamage(err error) bool {
	if errors.Is(err, errUnfinished) {
		// This takes long to notice, so twice in one place is enough.
		before := f.unfinishedAfter
		f.unfinishedAfter = f.m.store.Version(f.scope)
		return f.unfinishedAfter == before
	}
	if !errors.Is(err, digest.ErrDamaged) && !errors.Is(err, errTooLarge) && !errors.Is(err, errClosedEarly) {
		return false
	}
	f.damagedInARow++
	f.noProtobuf = f.noProtobuf || f.damagedInARow > 3
	return f.damagedInARow >= 3
}

// setProblem needs the mirror's lock.
func (f *feed) setProblem(problem error) {
	if (f.problem == nil) != (problem == nil) && !f.hidden && !isLinkError(problem) && !isLinkError(f.problem) {
		log := f.m.cfg.Log.WithFields(logrus.Fields{"kind": f.scope.GroupKind.String(), "namespace": f.scope.Namespace})
		if problem != nil {
			log.WithError(problem).Warn("a kind cannot be read; the rest of the cluster is served, and this is retried")
		} else {
			log.Info("a kind can be read again")
		}
	}
	f.problem = problem
}

func (f *feed) request(query map[string][]string) request {
	encoding := f.reducer.Prefers()
	if f.noProtobuf {
		encoding = store.JSON
	}
	return request{path: collectionPath(f.typ, f.scope.Namespace), query: query, accept: accept(encoding)}
}

func (f *feed) connection() *lane { return f.m.client.Load().lane(f.lane) }

// reduce returns nil and no error for an object that cannot be stored.
func (f *feed) reduce(encoding store.Encoding, raw []byte) (*store.Record, error) {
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
