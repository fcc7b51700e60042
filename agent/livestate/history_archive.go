package livestate

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/shoal-fleet/shoal/agent/internal/archive"
	"github.com/shoal-fleet/shoal/agent/internal/journal"
	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/protocol"
)

// holderSlack covers how differently two holders may date one change.
const holderSlack = journal.Time(10 * time.Second / time.Microsecond)

// addFromArchive extends a page, and its span, with what the journal no longer has. A database that fails is a problem of the span.
func (p *historyPage) addFromArchive(ctx context.Context, span *historySpan) error {
	lacking := span.since
	for _, o := range span.trimmed {
		lacking = max(lacking, p.trimmedThrough(o))
	}
	if p.view.manager.options.Archive == nil || journal.Time(p.request.Since) > lacking {
		return nil
	}
	own := len(p.items)
	stored, err := p.view.archivedSpan(ctx, journal.Time(p.request.Since))
	if err == nil && stored.Through != 0 {
		err = p.readArchive(ctx, stored.Since, lacking+holderSlack)
		if _, failed := errors.AsType[archive.ReadError](err); err != nil && !failed {
			return err
		}
	}
	if err != nil {
		p.items, span.problems = p.items[:own], append(span.problems, &protocol.Problem{Message: p.view.archiveFailure(err).Error()})
	} else if stored.Through != 0 {
		p.view.extendSpan(span, stored)
		span.trimmed = slices.DeleteFunc(span.trimmed, func(o journal.Object) bool { return p.trimmedThrough(o) <= stored.Through })
	}
	return ctx.Err()
}

// archiveFailure keeps the database's address, and its own words, for status.
func (c *view) archiveFailure(err error) error {
	if errors.Is(err, archive.ErrSlow) {
		return err
	}
	c.manager.options.Log.WithError(err).Debug("the history database cannot be read")
	return errors.New("its earlier history is in the database, which cannot be read now; see `shoal status`")
}

func (c *view) extendSpan(span *historySpan, stored archive.Span) {
	for _, gap := range stored.Gaps {
		if gap.From < span.since || len(span.trimmed) > 0 {
			span.gaps = append(span.gaps, gap)
		}
	}
	if stored.Through < span.since && !c.onlyArchived {
		span.gaps = append(span.gaps, journal.Gap{From: stored.Through, To: span.since, Reason: archive.Unwritten})
	}
	span.since = min(span.since, stored.Since)
}

func (p *historyPage) readArchive(ctx context.Context, from, to journal.Time) error {
	selection := archive.Selection{
		Cluster: p.view.id, Apps: p.App.Names(), Namespaces: p.Namespace.Names(), Names: p.Name.Names(), Quiet: p.request.IncludeQuiet,
		From: max(from, journal.Time(max(p.request.Since, p.request.Floor))), To: min(to, p.until),
	}
	if len(p.items) >= int(p.request.Limit) {
		selection.From = max(selection.From, journal.At(slices.MaxFunc(p.items, peer.CompareChanges).Time.AsTime()))
	}
	if selection.From > selection.To {
		return nil
	}
	types, err := p.narrow(ctx, &selection)
	if err != nil || (types != nil && selection.Kinds == nil) {
		return err
	}
	inMemory := make(map[string][]journal.Entry, len(p.objects))
	for _, o := range p.objects {
		inMemory[journal.ID(o.Last)] = o.Entries
	}
	room := p.request.Limit
	return p.view.manager.options.Archive.Changes(ctx, selection, int(room), func(row *archive.Row) (bool, error) {
		if t := types[row.Object.Type.GroupKind]; t != nil {
			row.Object.Type.Resource = t.Resource
		}
		isRow := func(e journal.Entry) bool {
			return (e.Type == journal.Deleted) == (row.Type == journal.Deleted) &&
				(e.Type == journal.Deleted || (e.Version == row.Version && (e.Version != 0 || e.Time == row.Time)))
		}
		hidden := !p.view.showsPast(row.Object.Key(), row.App) || (row.Moved && !p.view.showsPast(row.Object.Key(), row.Former))
		if hidden || !p.inPage(row.Time, row.Object.ID) || !p.matchesObject(row.Object) ||
			!p.matchesEntry(row.Object, &row.Entry) || slices.ContainsFunc(inMemory[row.Object.ID], isRow) {
			return true, nil
		}
		change, err := row.Change()
		if err != nil {
			return false, err
		}
		if matched, err := p.matchesState(change); !matched || err != nil {
			return true, err
		}
		room--
		return room > 0, p.add(ctx, change)
	})
}

// narrow lets the database apply the filter on kinds. If the query names any, it returns those that match.
func (p *historyPage) narrow(ctx context.Context, selection *archive.Selection) (types map[store.GroupKind]*store.Type, _ error) {
	if p.Kinds == nil {
		return nil, nil
	}
	catalog, err := p.view.archivedKinds(ctx)
	if err != nil {
		return nil, err
	}
	types = map[store.GroupKind]*store.Type{}
	for _, api := range catalog.APIs {
		if p.matchesType(&api.Type) {
			types[api.GroupKind], selection.Kinds = &api.Type, append(selection.Kinds, api.Kind)
		}
	}
	return types, nil
}
