package view

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shoal-fleet/shoal/agent/livestate"
	"github.com/shoal-fleet/shoal/internal/wake"
)

const (
	// firstUseTimeout is how long the query that wakes an unmonitored cluster waits for it.
	firstUseTimeout  = 5 * time.Second
	firstUseInterval = 50 * time.Millisecond
)

// Latest holds the newest view, and carries back to the loop which clusters are asked for.
type Latest struct {
	atomic.Pointer[View]
	// Used has the IDs of the unmonitored clusters that somebody has asked about.
	Used sync.Map
	// Wake has the loop make a pass.
	Wake wake.Signal
}

// Cache returns the cache of a cluster.
func (l *Latest) Cache(id string) (*livestate.Cache, error) {
	switch s, known := l.Load().Holdings[id]; {
	case s.Cache != nil:
		return s.Cache, nil
	case !known:
		return nil, &livestate.FilteredError{Cluster: id}
	case s.Refused != "" || s.Delayed != "":
		return nil, &livestate.NotSyncedError{Cluster: id, Cause: errors.New(cmp.Or(s.Refused, s.Delayed))}
	}
	return nil, &livestate.NotSyncedError{Cluster: id}
}

// Use is Cache, but starts an unmonitored cluster and gives it a moment to sync.
func (l *Latest) Use(ctx context.Context, id string) (*livestate.Cache, error) {
	if l.Load().Holdings[id].Unmonitored {
		l.Used.Store(id, true)
		l.Wake.Send()
		ctx, cancel := context.WithTimeout(ctx, firstUseTimeout)
		defer cancel()
		for ctx.Err() == nil && l.Load().Holdings[id].Cache == nil {
			time.Sleep(firstUseInterval)
		}
		if cache, err := l.Cache(id); err == nil {
			_, _ = cache.WaitForSync(ctx) // the query itself reports a cache that is not ready
		}
	}
	return l.Cache(id)
}
