// Package pause waits without outliving a context.
package pause

import (
	"context"
	"time"
)

// For waits for d or the end of ctx, and reports whether ctx is still alive.
func For(ctx context.Context, d time.Duration) bool { return Until(ctx, d, nil) }

// Until is For, but also stops waiting when early is received.
func Until(ctx context.Context, d time.Duration, early <-chan struct{}) bool {
	select {
	case <-time.After(d):
	case <-early:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Send waits until a channel takes a value or ctx ends, and reports whether it was taken.
func Send[T any](ctx context.Context, to chan<- T, value T) bool {
	select {
	case to <- value:
		return true
	case <-ctx.Done():
		return false
	}
}
