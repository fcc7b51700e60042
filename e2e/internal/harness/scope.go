package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"
)

// Patience is how long any wait lasts before it fails. It is generous because
// it only matters when something is broken or the machine is overloaded.
const Patience = 2 * time.Minute

// TB is the part of testing.TB that the harness needs.
type TB interface {
	Helper()
	Logf(format string, args ...any)
	Fatalf(format string, args ...any)
	Failed() bool
	Cleanup(func())
}

// scope is a TB outside a test.
type scope struct {
	ctx context.Context

	mu       sync.Mutex
	failed   bool
	cleanups []func()
}

type fatal struct{ error }

func (*scope) Helper() {}

func (*scope) Logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func (s *scope) Fatalf(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failed = s.ctx.Err() == nil // An interruption is no reason to show logs.
	panic(fatal{fmt.Errorf(format, args...)})
}

func (s *scope) Failed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failed
}

func (s *scope) Cleanup(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleanups = append(s.cleanups, f)
}

func (s *scope) try(f func()) (err error) {
	defer func() {
		if r := recover(); r != nil {
			failure, ok := r.(fatal)
			if !ok {
				panic(r)
			}
			err = failure.error
		}
	}()
	f()
	return nil
}

func (s *scope) close() (err error) {
	for len(s.cleanups) > 0 {
		last := len(s.cleanups) - 1
		f := s.cleanups[last]
		s.cleanups = s.cleanups[:last]
		err = errors.Join(err, s.try(f))
	}
	return err
}

// Run gives a plain program a TB, and cleans up when body returns or fails.
// Cancelling ctx makes the harness's calls fail at once. As in a test, only
// body's own goroutine may make calls that can fail.
func Run(ctx context.Context, body func(t TB)) (err error) {
	s := &scope{ctx: ctx}
	defer func() { err = errors.Join(err, s.close()) }()
	return s.try(func() { body(s) })
}

// contextOf ignores a test's own context, which has ended by the time that its
// cleanups use the harness.
func contextOf(t TB) context.Context {
	if s, ok := t.(*scope); ok {
		return s.ctx
	}
	return context.Background()
}

// processScope owns whatever outlives a single test.
var processScope = &scope{ctx: context.Background()}

// Main runs a package's tests and then stops what they shared. Call it from TestMain.
func Main(m *testing.M) {
	code := m.Run()
	if err := processScope.close(); err != nil {
		processScope.Logf("cleaning up: %v", err)
		code = 1
	}
	os.Exit(code)
}

// Share returns a getter for something that is started on first use and lives
// until [Main] ends.
func Share[T any](start func(t TB) T) func(t TB) T {
	once := sync.OnceValues(func() (value T, err error) {
		err = processScope.try(func() { value = start(processScope) })
		return value, err
	})
	return func(t TB) T {
		t.Helper()
		value, err := once()
		must(t, err, "starting a shared fixture")
		return value
	}
}

// Eventually waits until check returns nil, and fails with its last error after [Patience].
func Eventually(t TB, what string, check func() error) {
	t.Helper()
	EventuallyWithin(t, Patience, what, check)
}

// EventuallyWithin is [Eventually] for what is meant to take minutes.
func EventuallyWithin(t TB, limit time.Duration, what string, check func() error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(contextOf(t), limit)
	defer cancel()
	must(t, poll(ctx, check), "waiting for "+what)
}

func poll(ctx context.Context, check func() error) error {
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w; last seen: %w", ctx.Err(), err)
		case <-time.After(pause):
		}
	}
}

// TempDir makes a folder that is removed at cleanup.
func TempDir(t TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "shoal-e2e-")
	must(t, err, "making a temporary folder")
	t.Cleanup(func() { must(t, os.RemoveAll(dir), "removing a temporary folder") })
	return dir
}

func must(t TB, err error, doing string) {
	t.Helper()
	if err != nil {
		t.Fatalf("%s: %v", doing, err)
	}
}
