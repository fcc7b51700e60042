// Package wake tells a goroutine that it has work, and never blocks the one that tells.
package wake

import (
	"context"
	"sync"
)

// Signal is received once for any number of sends since the last receive.
type Signal chan struct{}

// New returns a signal that has not been sent.
func New() Signal { return make(Signal, 1) }

// Send wakes the receiver, at once or at its next receive.
func (s Signal) Send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Broadcast wakes any number of goroutines. The zero value is ready for use.
type Broadcast struct {
	mu   sync.Mutex
	next chan struct{}
}

// Next returns a channel that the next Send closes.
func (b *Broadcast) Next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next == nil {
		b.next = make(chan struct{})
	}
	return b.next
}

// Send wakes all that have called Next.
func (b *Broadcast) Send() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next != nil {
		close(b.next)
		b.next = nil
	}
}

// Await tests a condition now and at each wake, and reports whether it held before ctx ended.
func Await(ctx context.Context, next func() <-chan struct{}, holds func() bool) bool {
	for {
		// This comes first, so that a change during the test is not missed.
		woken := next()
		if holds() {
			return true
		}
		select {
		case <-woken:
		case <-ctx.Done():
			return false
		}
	}
}
