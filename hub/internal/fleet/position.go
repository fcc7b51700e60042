package fleet

import (
	"cmp"
	"slices"
	"time"

	"github.com/shoal-fleet/shoal/internal/peer"
)

// orphanedChangeTimeout is how long changes that no holder has still count. By then a holder
// that lacks them is stale by its own account, or the cluster was restored and never has them.
const orphanedChangeTimeout = 5 * time.Minute

// ledger is what a hub knows of one cluster's changes, so that it can tell which holder lacks some.
type ledger struct {
	// marks is in the order of scope.
	marks []mark
	// ripening means that some mark has a change that is not due yet.
	ripening bool
	// orphanedSince is when the last holder that had every due change was lost.
	orphanedSince time.Time
}

// mark has the last changes of one kind and namespace, as resource versions.
type mark struct {
	scope uint64
	// due is what each holder must have. A change that the best holder reports is due at
	// once. Any other is due after two ticks, since reports do not arrive in step.
	due, nextTick, latest uint64
	// shown is the last change that an answer may have had. Later answers need it, though no report may have it yet.
	shown uint64
}

// reach is how far one holder has come in one scope.
type reach struct{ scope, version uint64 }

func (l *ledger) mark(scope uint64) *mark {
	i, found := slices.BinarySearchFunc(l.marks, scope, func(m mark, scope uint64) int { return cmp.Compare(m.scope, scope) })
	if !found {
		l.marks = slices.Insert(l.marks, i, mark{scope: scope})
	}
	return &l.marks[i]
}

func findReach(reached []reach, scope uint64) (int, bool) {
	return slices.BinarySearchFunc(reached, scope, func(r reach, scope uint64) int { return cmp.Compare(r.scope, scope) })
}

// report takes in the positions of a holder's report, and returns how far the holder has come.
func (l *ledger) report(reached []reach, positions []*peer.Position, shown bool) []reach {
	for _, p := range positions {
		i, known := findReach(reached, p.Scope)
		if p.Reached == 0 {
			if known {
				reached = slices.Delete(reached, i, i+1)
			}
			continue
		}
		if !known {
			reached = slices.Insert(reached, i, reach{scope: p.Scope})
		}
		if p.Reached < reached[i].version {
			// The cluster was restored from a backup, so what came after is void.
			*l.mark(p.Scope) = mark{scope: p.Scope}
		}
		reached[i].version = p.Reached
		l.note(p, shown)
	}
	return reached
}

func (l *ledger) note(p *peer.Position, shown bool) {
	m := l.mark(p.Scope)
	m.latest = max(m.latest, p.Changed)
	if shown {
		m.due = max(m.due, p.Changed)
	}
	l.ripening = l.ripening || m.latest > m.due
}

// tick makes changes due.
func (l *ledger) tick() {
	l.ripening = false
	for i := range l.marks {
		m := &l.marks[i]
		m.due, m.nextTick = max(m.due, m.nextTick), max(m.latest, m.shown)
		l.ripening = l.ripening || m.nextTick > m.due
	}
}

// lacking returns the changes that a holder has not reported: those that are due, and perhaps
// those that were shown. It is not blamed for a scope that it does not follow.
func (l *ledger) lacking(reached []reach, shownToo bool) (lacked []*peer.Position) {
	for _, m := range l.marks {
		for len(reached) > 0 && reached[0].scope < m.scope {
			reached = reached[1:]
		}
		expected := m.due
		if shownToo {
			expected = max(expected, m.shown)
		}
		if len(reached) > 0 && reached[0].scope == m.scope && reached[0].version < expected {
			lacked = append(lacked, &peer.Position{Scope: m.scope, Changed: expected})
		}
	}
	return lacked
}

// takePositions applies those of a report. It needs the fleet's lock.
func (f *Fleet) takePositions(h *holding, positions []*peer.Position) {
	l := f.ledgers[h.Cluster]
	if l == nil {
		l = &ledger{}
		f.ledgers[h.Cluster] = l
	}
	// The apps of the best holder are shown as soon as they are reported.
	h.reached = l.report(h.reached, positions, f.best(h.Cluster) == h)
	f.compareHolders(h.Cluster, l)
}

// Observe notes the changes that an answer may have shown, which its agent may not have reported yet.
func (f *Fleet) Observe(cluster string, positions []*peer.Position) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if l := f.ledgers[cluster]; l != nil {
		f.ticking[cluster] = l
		for _, p := range positions {
			m := l.mark(p.Scope)
			m.shown = max(m.shown, p.Changed)
			l.ripening = l.ripening || m.shown > m.due
		}
	}
}

// holderLost takes whether that was the best one. What it showed is then due at once, since the next may never get it.
func (f *Fleet) holderLost(cluster string, wasBest bool) {
	l := f.ledgers[cluster]
	for i := 0; wasBest && i < len(l.marks); i++ {
		l.marks[i].due = max(l.marks[i].due, l.marks[i].shown)
	}
	f.compareHolders(cluster, l)
}

// compareHolders reports whether one has fallen behind or caught up.
func (f *Fleet) compareHolders(cluster string, l *ledger) (changed bool) {
	orphaned := true
	for _, h := range f.holdings[cluster] {
		behind := l.lacking(h.reached, false) != nil
		h.behind, changed = behind, changed || behind != h.behind
		orphaned = orphaned && (h.behind || !h.serves())
	}
	if !orphaned {
		l.orphanedSince = time.Time{}
	} else if l.orphanedSince.IsZero() {
		l.orphanedSince = time.Now()
	}
	if l.ripening || orphaned {
		f.ticking[cluster] = l
	}
	return changed
}

// tickLedgers runs every tickInterval.
func (f *Fleet) tickLedgers() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for cluster, l := range f.ticking {
		orphaned := !l.orphanedSince.IsZero()
		switch {
		case orphaned && time.Since(l.orphanedSince) > orphanedChangeTimeout && len(f.holdings[cluster]) == 0:
			delete(f.ledgers, cluster)
			delete(f.ticking, cluster)
		case orphaned && time.Since(l.orphanedSince) > orphanedChangeTimeout:
			*l = ledger{}
			f.compareHolders(cluster, l)
			f.recount(cluster)
		case l.ripening:
			l.tick()
			if f.compareHolders(cluster, l) {
				f.recount(cluster)
			}
		case !orphaned:
			delete(f.ticking, cluster)
		}
	}
}
