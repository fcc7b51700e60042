package livestate

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/shoal-fleet/shoal/agent/internal/mirror"
	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/budget"
	"github.com/shoal-fleet/shoal/protocol"
)

const (
	batchSize = 256
	// pageFieldBytes is the memory of columns and manifests at which a page ends early.
	pageFieldBytes = 16 << 20
)

// Page is part of a search's results in one cluster.
type Page struct {
	// Items is in the order of group, kind, namespace and name.
	Items []*protocol.Resource
	// More means that matches follow the last item.
	More bool
	// Counts takes the place of Items for a query with countBy.
	Counts map[string]uint32
	// Freshness and Problems cover the kinds that the query could match.
	Freshness *protocol.Freshness
	Problems  []*protocol.Problem
	// UnknownKind means that the cluster serves none of the query's kinds.
	UnknownKind bool
	Coverage    Coverage
	// FieldBytes is the memory of the items' columns and manifests. A page of large ones has fewer items than its limit.
	FieldBytes int64
}

// Search returns up to limit matches that come after an object, or from the
// start for nil. It does not hold up the cache's updates, however long it takes.
func (c *Cache) Search(ctx context.Context, query *Query, after *protocol.ResourceRef, limit int) (*Page, error) {
	v, err := c.view()
	if err != nil {
		return nil, err
	}
	m, page := query.matcher(v), &Page{}
	tally := tally{matcher: m}
	var records []*store.Record
	var failure error
	kind := store.GroupKind{Group: after.GetGroup(), Kind: after.GetKind()}
	start := store.Key{GroupKind: kind, Namespace: after.GetNamespace(), Name: after.GetName()}
	err = m.each(ctx, start, func(r *store.Record) bool {
		if m.CountedAs != "" {
			var keys []string
			keys, failure = m.keysOf(r)
			if !slices.Contains(keys, m.CountedAs) {
				return failure == nil
			}
		}
		if m.Counts() {
			failure = tally.add(ctx, r)
		} else if len(records) < limit {
			records = append(records, r)
		} else {
			page.More = true
		}
		return !page.More && failure == nil
	})
	if err := cmp.Or(err, failure); err != nil {
		return nil, err
	}
	if err := budget.Draw(ctx, int64(len(records))*nodeBytes); err != nil {
		return nil, err
	}
	tally.flush()
	page.Counts = tally.totals
	if err := m.fill(ctx, page, records); err != nil {
		return nil, err
	}
	m.describe(page)
	return page, nil
}

func (m *matcher) fill(ctx context.Context, page *Page, records []*store.Record) error {
	for batch := range slices.Chunk(records, batchSize) {
		for i, resource := range m.buildResources(batch) {
			if page.FieldBytes >= pageFieldBytes {
				page.More = true
				return nil
			}
			bytes, err := m.addFields(ctx, batch[i], resource)
			if err != nil {
				return err
			}
			page.Items, page.FieldBytes = append(page.Items, resource), page.FieldBytes+bytes
		}
	}
	return nil
}

// Resources yields every match, in the order of Search. An error ends it.
func (c *Cache) Resources(ctx context.Context, query *Query) iter.Seq2[*protocol.Resource, error] {
	return func(yield func(*protocol.Resource, error) bool) {
		for after, more := (*protocol.ResourceRef)(nil), true; more; {
			page, err := c.Search(ctx, query, after, batchSize)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, item := range page.Items {
				after = &protocol.ResourceRef{Group: item.Group, Kind: item.Kind, Namespace: item.Namespace, Name: item.Name}
				if !yield(item, nil) {
					return
				}
			}
			more = page.More
		}
	}
}

func (m *matcher) each(ctx context.Context, after store.Key, visit func(*store.Record) bool) error {
	seen := 0
	for r := range m.store.Scan(m.selection(after)) {
		// An expression can take a millisecond for one object.
		seen++
		if (m.Expression != nil || m.CountExpression != nil || seen%batchSize == 0) && ctx.Err() != nil {
			return ctx.Err()
		}
		if matched, err := m.matches(r); err != nil || (matched && !visit(r)) {
			return err
		}
	}
	return ctx.Err()
}

func (m *matcher) freshness(status *mirror.Status) *protocol.Freshness {
	if len(status.Problems) == 0 && status.Done == len(status.Feeds) && !status.Stale(status.Overall()) {
		return freshness(status, status.Overall())
	}
	var trust mirror.Trust
	unread := false
	for _, f := range status.Feeds {
		switch {
		case f.Hidden || !m.concerns(f.Scope):
		case f.HasData:
			trust = trust.Join(f.Trust)
		default:
			unread = true
		}
	}
	// Where none of the kinds could be read, an empty answer vouches for nothing.
	if trust.ConfirmedAt.IsZero() && !unread {
		trust.ConfirmedAt = status.AttemptedAt
	}
	return freshness(status, trust)
}
