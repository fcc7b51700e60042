package store

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"
)

// Position says how far one scope has followed its cluster. A copy lacks a change
// that another has seen if its Reached is below the other's Changed.
type Position struct {
	// Scope is a hash of the kind and the namespace, the same in every process.
	Scope uint64
	// Changed is the resource version of the last change, and Reached that of the last event or list.
	Changed, Reached uint64
	// At is when the scope was last written to.
	At time.Time
}

// Positions returns those of the scopes whose resource versions are numbers, in the
// order of their hashes. The same slice comes back until one of them moves.
func (s *Store) Positions() []Position {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if known := s.sortedPositions.Load(); known != nil {
		return *known
	}
	positions := make([]Position, 0, len(s.positions))
	for _, p := range s.positions {
		positions = append(positions, *p)
	}
	slices.SortFunc(positions, func(a, b Position) int { return cmp.Compare(a.Scope, b.Scope) })
	s.sortedPositions.Store(&positions)
	return positions
}

// Hash stands for the scope in a Position.
func (s Scope) Hash() uint64 { return xxhash.Sum64String(s.Group + "/" + s.Kind + "/" + s.Namespace) }

// FindPosition looks for a scope in what Positions returned.
func FindPosition(positions []Position, scope uint64) (Position, bool) {
	i, found := slices.BinarySearchFunc(positions, scope, func(p Position, scope uint64) int { return cmp.Compare(p.Scope, scope) })
	if !found {
		return Position{}, false
	}
	return positions[i], true
}

// Revision is a resource version as a number, or 0 for one that cannot be compared.
func Revision(version string) uint64 {
	n, _ := strconv.ParseUint(version, 10, 64)
	return n
}

func (s *Store) move(scope Scope, changed, reached uint64) {
	s.changes.Add(1)
	s.sortedPositions.Store(nil)
	if reached == 0 {
		delete(s.positions, scope)
		return
	}
	p := s.positions[scope]
	if p == nil {
		p = &Position{Scope: scope.Hash()}
		s.positions[scope] = p
	}
	p.Changed, p.Reached, p.At = changed, max(changed, reached), time.Now()
}

// moveToList dates a deletion that a list reveals to just after what the scope had
// seen, since it may be that early and a copy that saw it must not seem behind.
func (s *Store) moveToList(scope Scope, records []*Record, version string, deleted bool) {
	var changed uint64
	for _, r := range records {
		changed = max(changed, Revision(r.ResourceVersion()))
	}
	listed := Revision(version)
	if p := s.positions[scope]; p != nil && deleted && p.Reached < listed {
		changed = max(changed, p.Reached+1)
	}
	s.move(scope, changed, listed)
}
