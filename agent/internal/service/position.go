package service

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/agent/livestate"
	"github.com/shoal-fleet/shoal/internal/peer"
)

const (
	// catchUpTimeout is how long a query waits for an event that another holder has had.
	catchUpTimeout = 80 * time.Millisecond
	// recentTime covers the changes that a hub may not have had a report of.
	recentTime = 2 * time.Second
)

// lacks reports whether a cache is without some change that a hub expects of it.
func lacks(cache *livestate.Cache, expected []*peer.Position) bool {
	return slices.ContainsFunc(expected, func(e *peer.Position) bool {
		own, followed := store.FindPosition(cache.Positions(), e.Scope)
		return followed && own.Reached < e.Changed
	})
}

// catchUp reports whether the cache has the expected changes by a deadline.
func catchUp(ctx context.Context, cache *livestate.Cache, expected []*peer.Position, deadline time.Time) bool {
	for lacks(cache, expected) {
		if ctx.Err() != nil || time.Now().After(deadline) {
			return false
		}
		time.Sleep(catchUpTimeout / 16)
	}
	return true
}

// recentPositions returns the changes that a hub may not have heard of. It has
// heard of those that it expects, which it sends in the order of scope.
func recentPositions(positions []store.Position, expected []*peer.Position) (recent []*peer.Position) {
	since := time.Now().Add(-recentTime)
	byScope := func(e *peer.Position, scope uint64) int { return cmp.Compare(e.Scope, scope) }
	for _, p := range positions {
		if !p.At.After(since) {
			continue
		}
		i, found := slices.BinarySearchFunc(expected, p.Scope, byScope)
		if !found || expected[i].Changed < p.Changed {
			recent = append(recent, &peer.Position{Scope: p.Scope, Changed: p.Changed})
		}
	}
	return recent
}
