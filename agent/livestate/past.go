package livestate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shoal-fleet/shoal/agent/internal/archive"
	"github.com/shoal-fleet/shoal/agent/internal/journal"
	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/budget"
	"github.com/shoal-fleet/shoal/internal/filter"
	"github.com/shoal-fleet/shoal/internal/health"
	"github.com/shoal-fleet/shoal/protocol"
)

// past works out what some objects were at one time. An object that has not changed since is as it is now.
type past struct {
	*view
	at   journal.Time
	span historySpan
	// states has, by ID, the objects that have changed since.
	states map[string]pastState
	// archived means that states has every object, from the database.
	archived bool
}

// pastState has no data for an object that did not exist.
type pastState struct {
	id     journal.Identity
	state  journal.State
	health health.Status
	// record is set where the journal still has it, which keeps facts that a masked manifest lacks.
	record *store.Record
	// unknownUntil is set if the object's changes up to then were dropped.
	unknownUntil journal.Time
}

func (c *view) pastAt(text string) (*past, error) {
	now := time.Now()
	at, err := filter.Time("at", text, now)
	switch {
	case err != nil:
		return nil, invalid("%v", err)
	case c.journal == nil:
		return nil, errNoHistory
	}
	p := &past{view: c, at: journal.At(at), states: map[string]pastState{}}
	p.span.since, p.span.gaps = c.journalSpan()
	return p, nil
}

// timeText rounds up, so that the time which it names can be asked for.
func timeText(t journal.Time) string {
	return t.Std().Add(time.Second - time.Microsecond).Format(time.RFC3339)
}

// checkSpan refuses a time that history does not cover. A gap in a kind that is not needed may still hide something.
func (p *past) checkSpan(needs func(store.Scope) bool) (problems []*protocol.Problem, _ error) {
	if p.at < p.span.since {
		return nil, invalid("the history of cluster %s begins at %s, which is the earliest time that can be had",
			p.id, timeText(p.span.since))
	}
	for _, gap := range p.span.gaps {
		if p.at <= gap.From || p.at >= gap.To {
			continue
		}
		unseen := fmt.Sprintf("from %s to %s, %s", gap.From.Std().Format(time.RFC3339), timeText(gap.To), gap.Reason)
		if gap.Scope.Kind == "" || needs(gap.Scope) {
			return nil, invalid("the history of cluster %s has a gap then: %s; ask for a time outside it", p.id, unseen)
		} else if len(problems) < maxProblems {
			problems = append(problems, problemIn(gap.Scope, unseen))
		}
	}
	return append(problems, p.span.problems...), nil
}

// undo notes what an object of the journal was. It reports whether the object has left an app since.
func (p *past) undo(o journal.Object) (moved bool) {
	id := journal.IdentityOf(o.Last)
	first, changed := o.FirstAfter(p.at, &p.manager.packer)
	last := o.Entries[len(o.Entries)-1]
	s := pastState{id: id, state: first.Before, health: first.Previous}
	switch {
	case !changed && last.Type == journal.Deleted:
	case !changed:
		s.state, s.health, s.record = journal.StateOf(o.Last, &store.Unpacker{Packer: &p.manager.packer}), last.Health, o.Last
	case first.Time == last.Time && last.Type == journal.Deleted:
		s.record = o.Last
	}
	if o.LoudSince > p.at {
		s.unknownUntil = o.LoudSince
		if o.Last.Created > p.at.Std().Unix() {
			s = pastState{id: id}
		}
	}
	if !p.showsAt(o, p.at) {
		s = pastState{id: id}
	}
	p.states[id.ID] = s
	return slices.ContainsFunc(o.Entries, func(e journal.Entry) bool { return e.Time > p.at && e.Moved })
}

// freshness is stale only if the time is later than what has been confirmed.
func (p *past) freshness() *protocol.Freshness {
	f := p.view.freshness()
	f.Stale = f.Stale && !p.archived && p.at > journal.At(p.status.Overall().ConfirmedAt)
	return f
}

func getPastManifest(ctx context.Context, c *view, r *protocol.ObjectRequest) (*protocol.Manifest, error) {
	p, err := c.pastAt(r.At)
	if err != nil {
		return nil, err
	}
	key, err := p.findPastKey(ctx, r)
	if err != nil {
		return nil, err
	}
	// The journal is written first, so it is read last.
	if now := c.g.Store().Get(key); now != nil {
		id := journal.IdentityOf(now)
		p.states[id.ID] = pastState{id: id, state: journal.StateOf(now, &store.Unpacker{Packer: &c.manager.packer})}
	}
	for _, o := range c.journal.Objects(nil, p.at) {
		if o.Last.Key() == key {
			p.undo(o)
		}
	}
	if err := p.orArchive(ctx, archive.Objects{Name: key.Name}); err != nil {
		return nil, err
	} else if _, err := p.checkSpan(func(s store.Scope) bool { return s.GroupKind == key.GroupKind }); err != nil {
		return nil, err
	}
	for _, s := range p.states {
		if s.state.Data != nil && s.id.Key() == key {
			return p.manifest(ctx, s)
		}
	}
	if feed := c.status.Feed(key.GroupKind, key.Namespace); p.freshness().Stale || (feed != nil && !feed.HasData) {
		return nil, c.cannotTell(key.String())
	}
	if !c.tenant.hasKey(key) {
		return nil, notFound("%s did not exist in cluster %s at that time, or you may not see it; see `shoal whoami`", key, c.id)
	}
	return nil, notFound("%s did not exist in cluster %s at %s; `shoal history` shows when it did",
		key, c.id, p.at.Std().Format(time.RFC3339))
}

func (p *past) manifest(ctx context.Context, s pastState) (*protocol.Manifest, error) {
	if s.unknownUntil != 0 {
		return nil, invalid("%s changes so often that its history begins at %s, which is the earliest time that can be had",
			s.id.Key(), timeText(s.unknownUntil))
	} else if s.state.Encoding == journal.MetadataOnly {
		return nil, invalid("the manifest of %s was not kept at that time; see --keep", s.id.Key())
	}
	text, err := p.g.Digester().For(s.id.Type, 0).JSON(s.state.Encoding, s.state.Data)
	if err := cmp.Or(err, budget.Draw(ctx, 2*budget.JSONCost(text))); err != nil {
		return nil, err
	}
	answer := &protocol.Manifest{
		Cluster: p.id, Manifest: &structpb.Struct{}, ManifestJson: string(text), At: timestamppb.New(p.at.Std()), Freshness: p.freshness(),
	}
	return answer, answer.Manifest.UnmarshalJSON(text)
}
