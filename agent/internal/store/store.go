// Package store keeps the records of one cluster and the indexes that make a
// query cost the size of its answer. It does no I/O: the mirror fills it, and
// livestate turns its records into answers.
package store

import (
	"slices"
	"sync"
	"sync/atomic"
)

// Scope is what one list and watch covers: a kind in one namespace, or in all for "".
type Scope struct {
	GroupKind
	Namespace string
}

// Store is safe for concurrent use.
type Store struct {
	*contents
	// filter and whole are set in a store that Only has made.
	filter *Filter
	whole  *Store
}

type contents struct {
	mu        sync.RWMutex
	tables    map[GroupKind]*table
	ordered   []*table
	versions  map[Scope]string
	positions map[Scope]*Position
	// sortedPositions is nil once one of them has moved.
	sortedPositions atomic.Pointer[[]Position]
	indexes
	observe  func(Change)
	observed func() bool

	count, bytes, leastBytes atomic.Int64
	changes                  *atomic.Uint64
	rootsOnly                atomic.Bool
	closed                   bool
}

// New returns an empty store.
func New() *Store {
	return &Store{contents: &contents{
		tables: map[GroupKind]*table{}, versions: map[Scope]string{}, positions: map[Scope]*Position{}, indexes: newIndexes(),
		changes: new(atomic.Uint64),
	}}
}

// Count is the number of records.
func (s *Store) Count() int { return int(s.count.Load()) }

// CountChanges has a counter grow with each write. It must be called before the first.
func (s *Store) CountChanges(counter *atomic.Uint64) { s.changes = counter }

// Bytes estimates the store's memory.
func (s *Store) Bytes() int64 { return s.bytes.Load() }

// Put adds or replaces a record, and moves its scope to the record's version.
func (s *Store) Put(scope Scope, r *Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.write(s.table(scope.GroupKind), r)
	s.advanceTo(scope, r)
}

// Delete removes the object that r names, and moves its scope to r's version.
func (s *Store) Delete(scope Scope, r *Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.tables[scope.GroupKind]
	if old := t.get(r.Namespace.String(), r.Name()); old != nil {
		s.erase(t, old)
	}
	s.advanceTo(scope, r)
}

func (s *Store) advanceTo(scope Scope, changed *Record) {
	s.advance(scope, changed.ResourceVersion())
	version := Revision(changed.ResourceVersion())
	s.move(scope, version, version)
}

// Advance notes that a scope is current up to a resource version.
func (s *Store) Advance(scope Scope, version string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.advance(scope, version)
}

func (s *Store) advance(scope Scope, version string) {
	if version != "" {
		s.versions[scope] = version
	}
}

// Version is where a watch of the scope resumes; "" means that it needs a list.
func (s *Store) Version(scope Scope) string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.versions[scope]
}

// Expire keeps a scope's records but forgets their version, so that neither a
// watch nor a snapshot's receiver resumes from it.
func (s *Store) Expire(scope Scope) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.versions, scope)
}

// Replace makes a scope hold exactly records, in one step. It reorders them.
func (s *Store) Replace(scope Scope, records []*Record, version string) {
	slices.SortStableFunc(records, Compare)
	s.mu.Lock()
	defer s.mu.Unlock()
	t, deleted := s.table(scope.GroupKind), false
	// Backward, because removing from the end of a bucket moves nothing.
	for _, old := range slices.Backward(t.within(scope.Namespace)) {
		if _, stays := slices.BinarySearchFunc(records, old, Compare); !stays {
			s.erase(t, old)
			deleted = true
		}
	}
	for _, r := range records {
		old := t.get(r.Namespace.String(), r.Name())
		if old == nil || !Same(old, r) || old.Manifest != r.Manifest {
			s.write(t, r)
		}
	}
	delete(s.versions, scope)
	s.advance(scope, version)
	s.moveToList(scope, records, version, deleted)
	if t.count == 0 {
		delete(s.tables, t.kind)
		s.ordered = slices.DeleteFunc(s.ordered, func(other *table) bool { return other == t })
	}
}

// Cut returns a scope's records together with the version that they stand at.
func (s *Store) Cut(scope Scope) ([]*Record, string) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.tables[scope.GroupKind].within(scope.Namespace), s.versions[scope]
}

// Get returns a record, or nil.
func (s *Store) Get(key Key) *Record {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return View{s}.Get(key)
}

// Read runs a query on one consistent state. Writers wait meanwhile, so it
// must not block.
func (s *Store) Read(query func(View)) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	query(View{s})
}

func (s *Store) table(kind GroupKind) *table {
	t := s.tables[kind]
	if t == nil {
		t = &table{kind: kind}
		s.tables[kind] = t
		at, _ := s.findTable(kind)
		s.ordered = slices.Insert(s.ordered, at, t)
	}
	return t
}

func (s *Store) findTable(kind GroupKind) (int, bool) {
	return slices.BinarySearchFunc(s.ordered, kind, func(t *table, kind GroupKind) int { return t.kind.Compare(kind) })
}

func (s *Store) write(t *table, r *Record) {
	if s.rootsOnly.Load() {
		r = r.RootsOnly()
	}
	old := t.put(r)
	if old != nil {
		s.account(t, old, -1)
	}
	s.account(t, r, +1)
	s.reindex(old, r)
	s.announce(old, r)
}

func (s *Store) erase(t *table, old *Record) {
	t.remove(old)
	s.account(t, old, -1)
	s.reindex(old, nil)
	s.announce(old, nil)
}

func (s *Store) account(t *table, r *Record, sign int) {
	bytes := int64(sign) * r.Bytes()
	t.count += sign
	t.bytes.Add(bytes)
	s.count.Add(int64(sign))
	s.bytes.Add(bytes)
	s.accountBody(t, r.Manifest, sign)
	s.leastBytes.Add(int64(sign) * r.LeastBytes())
	switch {
	case r.Flags&Unreadable == 0:
	case sign > 0:
		t.unreadable = withRecord(t.unreadable, r)
		s.unreadableCount++
	default:
		t.unreadable = withoutRecord(t.unreadable, r)
		s.unreadableCount--
	}
}
