package livestate

import (
	"context"
	"errors"
	"slices"

	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/budget"
	"github.com/shoal-fleet/shoal/internal/image"
)

// countBytes is what one count takes besides its key.
const countBytes = 150

// tally counts matches. Neighbours mostly count alike, so it works in runs.
type tally struct {
	*matcher
	totals map[string]uint32
	// The run has so many objects, which are like first and count under keys.
	first *store.Record
	keys  []string
	run   uint32
}

func (t *tally) add(ctx context.Context, r *store.Record) error {
	if t.first != nil && t.alike(t.first, r) {
		t.run++
		return nil
	}
	keys, err := t.keysOf(r)
	if err != nil {
		return err
	}
	if slices.Equal(keys, t.keys) {
		t.first, t.run = r, t.run+1
		return nil
	}
	t.flush()
	t.first, t.keys, t.run = r, keys, 1
	for _, key := range keys {
		if t.CountExpression != nil && t.totals[key] == 0 {
			err = budget.Draw(ctx, int64(countBytes+itemCopies*len(key)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *tally) alike(a, b *store.Record) bool {
	switch t.CountBy {
	case "image":
		return a.Images == b.Images
	case "health":
		return a.Health == b.Health
	case "app":
		return areSiblings(a, b)
	}
	return t.CountExpression == nil && a.Type == b.Type && a.Namespace == b.Namespace
}

func (t *tally) flush() {
	if t.totals == nil && len(t.keys) > 0 {
		t.totals = map[string]uint32{}
	}
	for _, key := range t.keys {
		t.totals[key] += t.run
	}
	t.keys, t.run = nil, 0
}

// keysOf returns what an object counts under.
func (m *matcher) keysOf(r *store.Record) (keys []string, _ error) {
	switch m.CountBy {
	case "image":
		// An object counts once for an image, however many of its containers have it.
		for each := range r.Images.Images() {
			short := image.Short(each.Name)
			if !slices.Contains(keys, short) && (m.Images == nil || m.Images.Match(each.Name, each.Digest)) {
				keys = append(keys, short)
			}
		}
		return keys, nil
	case "cluster":
		return []string{m.view.id}, nil
	case "kind":
		return []string{r.Type.GroupKind.String()}, nil
	case "health":
		return []string{r.Health.String()}, nil
	case "app":
		return []string{m.appName(r)}, nil
	case "namespace":
		return []string{r.Namespace.String()}, nil
	}
	m.record = r
	keys, failure := m.CountExpression.Keys(m)
	err := m.noteColumn(m.CountExpression, failure)
	if errors.Is(err, errUnkept) {
		return nil, nil
	}
	return keys, err
}
