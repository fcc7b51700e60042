package store

import "slices"

// Change is one difference between two states of a store.
type Change struct {
	// Old is nil for a new object and New for a deleted one. They are the same
	// record when only what it inherits from its owners may have changed.
	Old, New *Record
	// OldRoot and NewRoot are the objects that they have their apps from, if any.
	OldRoot, NewRoot *Record
	// Quiet marks an update that the settings say is of no interest.
	Quiet bool
}

// Observe sets the function that hears of each change while wanted says so. Both
// are called with the store locked, so they must neither block nor use the store.
func (s *Store) Observe(observe func(Change), wanted func() bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.observe, s.observed = observe, wanted
}

func (s *Store) announce(old, current *Record) {
	if s.observe == nil || !s.observed() || (old != nil && current != nil && Same(old, current)) {
		return
	}
	v := View{s}
	s.observe(describeChange(v, old, v, current))
	if old != nil && current != nil && old.App == current.App && old.Flags == current.Flags &&
		old.Owners == current.Owners && old.UID() == current.UID() &&
		(old.Facts == current.Facts || current.Type.Kind != "StatefulSet") {
		return
	}
	// Kinds have separate watches, so a Pod often arrives before its ReplicaSet
	// and gets its app only now.
	changed := slices.DeleteFunc([]*Record{old, current}, func(r *Record) bool { return r == nil })
	var affected []*Record
	if slices.ContainsFunc(changed, func(r *Record) bool { return !r.App.IsZero() || v.Root(r) != nil }) {
		affected = v.withDescendants(changed)
	} else {
		// With no app to pass down, only the references of its own children change.
		for _, r := range changed {
			affected = append(affected, v.children(r)...)
		}
	}
	for _, r := range affected {
		if r != old && r != current {
			s.observe(describeChange(v, r, v, r))
		}
	}
}

func describeChange(before View, old *Record, after View, current *Record) Change {
	change := Change{Old: old, New: current}
	if old != nil && old.Type.GroupKind != Endpoints {
		change.OldRoot = before.Root(old)
	}
	if current != nil && current.Type.GroupKind != Endpoints {
		change.NewRoot = after.Root(current)
	}
	if old != nil && current != nil && old != current {
		change.Quiet = IsQuiet(old, current)
	}
	return change
}

// IsQuiet reports whether the settings say that an update is of no interest.
func IsQuiet(old, current *Record) bool {
	return current.Type.GroupKind == Endpoints ||
		(current.Fingerprint != 0 && old.Fingerprint == current.Fingerprint && old.Health == current.Health)
}

// Diff reports how the records of after differ from those of before.
func Diff(before, after *Store, observe func(Change)) {
	before.Read(func(was View) {
		after.Read(func(is View) {
			for _, t := range before.ordered {
				for _, old := range t.within("") {
					current := is.Get(old.Key())
					change := describeChange(was, old, is, current)
					if current == nil || !Same(old, current) || appOf(change.OldRoot) != appOf(change.NewRoot) {
						// Other settings can change a record without changing its object.
						change.Quiet = false
						observe(change)
					}
				}
			}
			for _, t := range after.ordered {
				for _, current := range t.within("") {
					if was.Get(current.Key()) == nil {
						observe(describeChange(was, nil, is, current))
					}
				}
			}
		})
	})
}

func appOf(root *Record) Symbol {
	if root == nil {
		return Symbol{}
	}
	return root.App
}
