package livestate

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"math"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shoal-fleet/shoal/agent/internal/journal"
	"github.com/shoal-fleet/shoal/internal/budget"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/protocol"
)

// changeBytes is what one item of history takes, built and encoded, besides its fields.
const changeBytes = 1000

var errNoHistory = errors.New("its agent keeps no history; see --history-window")

type compiledRequest struct {
	request *protocol.SearchRequest
	query   *Query
}

func (m *Manager) compileOnce(request *protocol.SearchRequest) (*Query, error) {
	if last := m.lastHistoryQuery.Load(); last != nil && last.request == request {
		return last.query, nil
	}
	query, err := NewQuery(request)
	if err == nil {
		m.lastHistoryQuery.Store(&compiledRequest{request, query})
	}
	return query, err
}

// historyPage collects one cluster's part of a page of history.
type historyPage struct {
	*changeMatcher
	request *peer.HistoryRequest
	// until is that of the request, or the cursor's time as this holder has it.
	until journal.Time
	// objects are those of the journal that the filters may select.
	objects []journal.Object
	items   []*protocol.Change
}

func listChanges(ctx context.Context, c *view, r *peer.HistoryRequest) (*peer.ClusterHistory, error) {
	if c.journal == nil {
		return nil, errNoHistory
	}
	query, err := c.manager.compileOnce(r.Query)
	if err != nil {
		return nil, err
	}
	p := &historyPage{changeMatcher: newChangeMatcher(query.matcher(c), r.IncludeQuiet), request: r}
	p.objects = c.changedObjects(p.App.Names(), journal.Time(r.Since))
	concerned := p.concernsCluster(p.objects)
	p.objects = slices.DeleteFunc(p.objects, func(o journal.Object) bool { return !p.matchesObject(journal.IdentityOf(o.Last)) })
	p.placeCursor()
	if err := p.addFromJournal(ctx); err != nil {
		return nil, err
	}
	span := p.journalSpan()
	if err := p.addFromArchive(ctx, &span); err != nil {
		return nil, err
	} else if !concerned && len(p.items)+len(span.problems) == 0 {
		return &peer.ClusterHistory{Unconcerned: true, CompleteSince: max(int64(span.since), r.Since), Freshness: c.freshness()}, nil
	}
	return p.finish(span), nil
}

// placeCursor keeps a change of holder between two pages from repeating or skipping an item.
func (p *historyPage) placeCursor() {
	after := p.request.After
	p.until = journal.Time(cmp.Or(after.GetTime(), p.request.Until, math.MaxInt64))
	if after.GetCluster() != p.view.id || after.Version == 0 {
		return
	}
	o, _ := p.view.journal.Object(after.Uid)
	if o.Entries == nil || !p.view.tenant.mayHaveKey(o.Last.Key()) {
		return
	}
	nearest := journal.Time(math.MaxInt64)
	for _, entry := range o.Entries {
		// A deletion that a list found has the version of the change before it.
		distance := max(entry.Time-journal.Time(after.Time), journal.Time(after.Time)-entry.Time)
		if entry.Version == after.Version && distance < nearest {
			p.until, nearest = entry.Time, distance
		}
	}
}

// inPage reports whether an item lies in the request's span, and after the page before.
func (p *historyPage) inPage(at journal.Time, uid string) bool {
	if after := p.request.After; after != nil && at == p.until {
		return cmp.Or(cmp.Compare(p.view.id, after.Cluster), cmp.Compare(uid, after.Uid)) > 0
	}
	return at <= p.until && int64(at) >= max(p.request.Since, p.request.Floor)
}

// hit is an entry of one of the page's objects.
type hit struct {
	time          journal.Time
	object, entry int
}

func (p *historyPage) findHits(ctx context.Context) (hits []hit, _ error) {
	for i, o := range p.objects {
		id := journal.IdentityOf(o.Last)
		var wanted []int
		for j := len(o.Entries) - 1; j >= 0; j-- {
			switch entry := &o.Entries[j]; {
			case !p.inPage(entry.Time, id.ID) || !p.matchesEntry(id, entry) || !p.view.showsEntry(o, j):
			case !p.needsState():
				hits = append(hits, hit{entry.Time, i, j})
			default:
				wanted = append(wanted, j)
			}
		}
		for j, change := range p.changesAt(o, wanted) {
			matched, err := p.matchesState(change)
			if err := cmp.Or(err, ctx.Err()); err != nil {
				return nil, err
			} else if matched {
				hits = append(hits, hit{change.Time, i, j})
			}
		}
	}
	slices.SortFunc(hits, func(a, b hit) int {
		if a.time != b.time {
			return cmp.Compare(b.time, a.time)
		}
		return cmp.Compare(journal.ID(p.objects[a.object].Last), journal.ID(p.objects[b.object].Last))
	})
	return hits[:min(len(hits), int(p.request.Limit))], nil
}

// changesAt yields an object's changes at some indexes, which must be newest first, and undoes no more of them than it must.
func (p *historyPage) changesAt(o journal.Object, wanted []int) iter.Seq2[int, journal.Change] {
	return func(yield func(int, journal.Change) bool) {
		if len(wanted) == 0 {
			return
		}
		for i, change := range o.Backward(&p.view.manager.packer) {
			if i != wanted[0] {
				continue
			}
			wanted = wanted[1:]
			if !yield(i, change) || len(wanted) == 0 {
				return
			}
		}
	}
}

func (p *historyPage) addFromJournal(ctx context.Context) error {
	hits, err := p.findHits(ctx)
	if err != nil {
		return err
	}
	wanted := map[int][]int{}
	for _, h := range hits {
		if p.request.TimesOnly {
			p.items = append(p.items, &protocol.Change{Time: timestamppb.New(h.time.Std())})
		} else {
			wanted[h.object] = append(wanted[h.object], h.entry)
		}
	}
	for object, entries := range wanted {
		for _, change := range p.changesAt(p.objects[object], entries) {
			if err := p.add(ctx, change); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *historyPage) add(ctx context.Context, change journal.Change) error {
	item := describeChange(p.view.id, change)
	if change.Type == journal.Modified && !p.request.TimesOnly {
		fieldDiffer{values: p.request.Values, quiet: p.request.IncludeQuiet, packer: &p.view.manager.packer}.describe(item, change)
	}
	p.items = append(p.items, item)
	return cmp.Or(ctx.Err(), budget.Draw(ctx, changeBytes+valueCopies*int64(proto.Size(item))))
}

func describeChange(cluster string, change journal.Change) *protocol.Change {
	object := change.Object
	item := &protocol.Change{
		Time: timestamppb.New(change.Time.Std()), Type: change.Type.String(), Cluster: cluster,
		Group: object.Type.Group, Kind: object.Type.Kind, Namespace: object.Namespace, Name: object.Name, Uid: object.ID,
		App: cmp.Or(change.App.Name(), change.Former.Name()), Manager: change.Manager.String(),
		Health: change.Health.String(), PreviousHealth: change.Previous.String(), Found: change.Found, Quiet: change.Noise,
	}
	if change.Version != 0 {
		item.ResourceVersion = strconv.FormatUint(change.Version, 10)
	}
	return item
}

func (p *historyPage) finish(span historySpan) *peer.ClusterHistory {
	answer := &peer.ClusterHistory{CompleteSince: max(int64(span.since), p.request.Since)}
	for _, gap := range p.gapItems(span) {
		end := journal.At(gap.Time.AsTime())
		answer.CompleteSince = max(answer.CompleteSince, int64(end))
		if until := journal.Time(p.request.Until); until != 0 && end > until {
			end, gap.Time = until, timestamppb.New(until.Std())
		}
		if p.inPage(end, gap.Uid) {
			p.items = append(p.items, gap)
		}
	}
	slices.SortFunc(p.items, peer.CompareChanges)
	answer.Items = p.items[:min(len(p.items), int(p.request.Limit))]
	if p.request.TimesOnly {
		for _, item := range answer.Items {
			answer.Times = append(answer.Times, item.Time.AsTime().UnixMicro())
		}
		answer.Items = nil
	}
	var page Page
	p.describe(&page)
	c := page.Coverage
	answer.Freshness, answer.Problems = page.Freshness, append(page.Problems, span.problems...)
	answer.Coverage = &peer.Coverage{
		UnknownKinds:   slices.DeleteFunc(c.UnknownKinds, func(kind string) bool { return p.pastKinds[kind] }),
		UnknownGroups:  c.UnknownGroups,
		UnwatchedKinds: c.UnwatchedKinds, UnwatchedNamespaces: c.UnwatchedNamespaces,
		Evaluated: c.Evaluated, Matched: c.Matched, Failed: c.Failed, FirstFailure: c.FirstFailure,
	}
	return answer
}
