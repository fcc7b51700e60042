package livestate

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/wake"
	"github.com/shoal-fleet/shoal/protocol"
)

// maxPendingChanges bounds the objects that a subscriber may be behind on.
const maxPendingChanges = 50_000

// subscribers hear of a cache's changes. They never slow it down.
type subscribers struct {
	count atomic.Int32
	mu    sync.Mutex
	all   []*subscriber
}

// subscriber has at most one entry for each object, however often it changes.
type subscriber struct {
	pending    map[store.Key]*notice
	overflowed bool
	wakeups    wake.Signal
}

// notice sums up the changes to one object.
type notice struct {
	// last is the latest record that the object had.
	last  *store.Record
	apps  []*protocol.AffectedApp
	quiet bool
}

func (s *subscribers) any() bool { return s.count.Load() > 0 }

func (s *subscribers) add() *subscriber {
	s.mu.Lock()
	defer s.mu.Unlock()
	added := &subscriber{pending: map[store.Key]*notice{}, wakeups: wake.New()}
	s.all = append(s.all, added)
	s.count.Add(1)
	return added
}

func (s *subscribers) remove(gone *subscriber) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all = slices.DeleteFunc(s.all, func(other *subscriber) bool { return other == gone })
	s.count.Add(-1)
}

// take returns false for a subscriber that has missed changes.
func (s *subscribers) take(from *subscriber) (map[store.Key]*notice, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	pending := from.pending
	from.pending = map[store.Key]*notice{}
	return pending, !from.overflowed
}

func (s *subscribers) notify(change store.Change) {
	last := cmp.Or(change.New, change.Old)
	key := last.Key()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, sub := range s.all {
		n := sub.pending[key]
		if n == nil && (sub.overflowed || len(sub.pending) == maxPendingChanges) {
			sub.overflowed, sub.pending = true, nil
		} else {
			if n == nil {
				n = &notice{quiet: true}
				sub.pending[key] = n
			}
			n.last, n.quiet = last, n.quiet && change.Quiet
			n.name(change.OldRoot, change.Old)
			n.name(change.NewRoot, change.New)
		}
		sub.wakeups.Send()
	}
}

func (n *notice) name(root, r *store.Record) {
	if root == nil {
		return
	}
	app := root.App.String()
	i := slices.IndexFunc(n.apps, func(known *protocol.AffectedApp) bool { return known.Name == app })
	if i < 0 {
		i, n.apps = len(n.apps), append(n.apps, &protocol.AffectedApp{Name: app})
	}
	n.apps[i].Root = n.apps[i].Root || root == r
}
