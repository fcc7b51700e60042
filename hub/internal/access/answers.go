package access

import (
	"context"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/utils/lru"
)

const (
	// freshFor is how long an answer is used without asking again.
	freshFor = 15 * time.Second
	// outageGrace is the greatest age of an answer that is used when no new one can be had.
	outageGrace = 5 * time.Minute
	askTimeout  = 5 * time.Second
	// For outageMemory after a failure, callers with an old answer do not wait
	// for a new one, and for retryPause they do not even ask.
	outageMemory = 10 * time.Second
	retryPause   = time.Second
)

// answers caches what a remote authority said. Callers with the same question
// share one request.
type answers[T any] struct {
	// trouble is what callers and the log are told when the authority cannot be asked.
	trouble  string
	log      logrus.FieldLogger
	logLimit rate.Sometimes
	now      func() time.Time

	mu       sync.Mutex
	cache    *lru.Cache
	pending  map[digest]*question[T]
	failedAt time.Time
}

type answer[T any] struct {
	value T
	at    time.Time
}

type question[T any] struct {
	done  chan struct{}
	value T
	err   error
}

func newAnswers[T any](size int, trouble string, log logrus.FieldLogger, now func() time.Time) *answers[T] {
	return &answers[T]{
		trouble:  trouble,
		log:      log,
		logLimit: rate.Sometimes{Interval: time.Minute},
		now:      now,
		cache:    lru.New(size),
		pending:  map[digest]*question[T]{},
	}
}

func (a *answers[T]) cached(key digest) answer[T] {
	entry, _ := a.cache.Get(key)
	old, _ := entry.(answer[T]) // the zero answer is too old for any use
	return old
}

func (a *answers[T]) within(limit time.Duration, at time.Time) bool { return a.now().Sub(at) < limit }

// atHand reports whether get would send no request of its own.
func (a *answers[T]) atHand(key digest) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.pending[key] != nil || a.within(freshFor, a.cached(key).at)
}

func (a *answers[T]) get(ctx context.Context, key digest, ask func(context.Context) (T, error)) (T, error) {
	var none T
	a.mu.Lock()
	old, failedAt := a.cached(key), a.failedAt
	usable := a.within(outageGrace, old.at)
	if a.within(freshFor, old.at) || usable && a.within(retryPause, failedAt) {
		a.mu.Unlock()
		return old.value, nil
	}
	q := a.pending[key]
	if q == nil && ctx.Err() == nil {
		q = &question[T]{done: make(chan struct{})}
		a.pending[key] = q
		go a.resolve(key, q, ask)
	}
	a.mu.Unlock()
	if q == nil {
		return none, status.FromContextError(ctx.Err()).Err()
	}
	if usable && a.within(outageMemory, failedAt) {
		return old.value, nil
	}
	select {
	case <-ctx.Done():
		return none, status.FromContextError(ctx.Err()).Err()
	case <-q.done:
	}
	switch {
	case q.err == nil:
		return q.value, nil
	case a.within(outageGrace, old.at):
		return old.value, nil
	}
	return none, status.Error(codes.Unavailable, a.trouble+"; try again, or see the hub's log for the cause")
}

// resolve outlives the caller who started it, since others may be waiting.
func (a *answers[T]) resolve(key digest, q *question[T], ask func(context.Context) (T, error)) {
	defer close(q.done)
	ctx, cancel := context.WithTimeout(context.Background(), askTimeout)
	defer cancel()
	q.value, q.err = ask(ctx)
	if q.err != nil {
		a.logLimit.Do(func() {
			a.log.WithError(q.err).Warnf("Refusing new callers, and reusing earlier answers for up to %s: %s", outageGrace, a.trouble)
		})
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.pending, key)
	if q.err != nil {
		a.failedAt = a.now()
		return
	}
	a.failedAt = time.Time{}
	a.cache.Add(key, answer[T]{q.value, a.now()})
}
