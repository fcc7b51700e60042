package livestate

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shoal-fleet/shoal/agent/internal/journal"
	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/budget"
	"github.com/shoal-fleet/shoal/internal/health"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/protocol"
)

// maxLaneGaps bounds the gaps of a timeline. Those before them become one.
const maxLaneGaps = 50

// getLane sums up the history of some apps, or of the whole cluster.
func getLane(ctx context.Context, c *view, r *peer.LaneRequest) (*peer.Lane, error) {
	if c.journal == nil {
		return nil, errNoHistory
	}
	l, err := newLane(journal.Time(r.Since), journal.Time(r.Until), journal.Time(r.Step))
	if err != nil {
		return nil, err
	}
	query, err := NewQuery(&protocol.SearchRequest{App: strings.Join(r.Apps, ",")})
	if err != nil {
		return nil, err
	}
	roots, err := c.presentRoots(r.Apps, l)
	if err != nil {
		return nil, err
	}
	p := &historyPage{
		changeMatcher: newChangeMatcher(query.matcher(c), false), request: &peer.HistoryRequest{Since: r.Since, Until: r.Until},
	}
	p.objects = c.changedObjects(p.App.Names(), l.since)
	for _, o := range p.objects {
		id := journal.IdentityOf(o.Last)
		for i := range o.Entries {
			if p.matchesEntry(id, &o.Entries[i]) && c.showsEntry(o, i) {
				l.count(o.Entries[i].Time)
			}
		}
		_, isRoot := roots[id.ID]
		wasRoot := (o.Last.Owners.IsZero() || o.Last.Tracked()) && o.Last.Flags&(store.HealthIgnored|store.Hook|store.Skipped) == 0
		if isRoot || wasRoot {
			present := roots[id.ID].app
			l.paintCourse(o.Entries, func(app journal.App) string {
				if !c.showsIn(o, app) {
					return ""
				} else if app.Name() != "" && (p.App == nil || p.matchesPastApp(id, app)) {
					return app.Name()
				} else if o.Last.App.IsZero() {
					return present
				}
				return ""
			})
			delete(roots, id.ID)
		}
	}
	for _, root := range roots {
		l.paint(l.since, l.until, root.status, root.app)
	}
	answer := &peer.Lane{Freshness: c.freshness(), Problems: c.problems()}
	answer.Timeline = l.finish(p.laneGaps(l))
	return answer, budget.Draw(ctx, valueCopies*int64(proto.Size(answer)))
}

type rootState struct {
	app    string
	status health.Status
}

// presentRoots returns, by ID, the objects that decide the apps' health now. It paints what their Helm releases say.
func (c *view) presentRoots(names []string, l *lane) (map[string]rootState, error) {
	roots := map[string]rootState{}
	add := func(_ store.View, _ string, m managed) {
		for _, r := range m.live {
			if m.counts(r) {
				roots[journal.ID(r)] = rootState{m.name, r.Health}
			}
		}
		if m.verdict.status != health.None {
			l.paint(journal.At(time.Unix(m.release.Release().Since, 0)), l.until, m.verdict.status, m.name)
		}
	}
	if len(names) > 0 {
		return roots, c.readApps(names, add)
	}
	c.g.Store().Read(func(v store.View) {
		for name := range v.Apps() {
			for _, a := range c.appsNamed(v, name).apps {
				add(v, name, findManaged(v, c.status, a))
			}
		}
	})
	return roots, nil
}

// laneGaps adds, to the gaps of history, the time before it and the time since the cluster was last confirmed.
func (p *historyPage) laneGaps(l *lane) []*protocol.Change {
	span := p.journalSpan()
	gaps := p.gapItems(span)
	slices.SortFunc(gaps, func(a, b *protocol.Change) int { return a.Time.AsTime().Compare(b.Time.AsTime()) })
	start := journal.Gap{From: l.since, To: span.since, Reason: "history does not reach back this far"}
	if extra := len(gaps) - maxLaneGaps; extra > 0 {
		start.To, start.Reason, gaps = journal.At(gaps[extra-1].Time.AsTime()), "history has too many gaps to show", gaps[extra:]
	}
	if start.To > l.since {
		gaps = slices.Insert(gaps, 0, p.gapItem(start))
	}
	if now := p.view.freshness(); now.Stale && journal.At(now.ConfirmedAt.AsTime()) < l.until {
		gap := p.gapItem(journal.Gap{From: journal.At(now.ConfirmedAt.AsTime()), To: l.until, Reason: "the cluster's data is stale"})
		// Other kinds may still be followed.
		if !p.view.status.Uniform() {
			gap.Kind, gap.Message = "*", "some of the cluster's data is stale"
		}
		gaps = append(gaps, gap)
	}
	return gaps
}

// lane is a span of time in equal steps.
type lane struct {
	since, until, step journal.Time
	steps              []laneStep
}

type laneStep struct {
	worst health.Status
	// at is a moment with that health, and apps are some that had it.
	at      journal.Time
	apps    []string
	changes uint32
}

func newLane(since, until, step journal.Time) (*lane, error) {
	const maxSteps = 1000
	if step <= 0 || since <= 0 || until <= since || (until-since)/step >= maxSteps {
		return nil, invalid("a timeline needs from 1 to %d steps", maxSteps)
	}
	return &lane{since, until, step, make([]laneStep, (until-since+step-1)/step)}, nil
}

func (l *lane) startOf(step int) journal.Time { return min(l.since+journal.Time(step)*l.step, l.until) }

func (l *lane) count(at journal.Time) {
	if at >= l.since && at < l.until {
		l.steps[(at-l.since)/l.step].changes++
	}
}

// paintCourse paints an object's health through its changes. appOf is "" for an app that was not asked about.
func (l *lane) paintCourse(entries []journal.Entry, appOf func(journal.App) string) {
	from, status, app := l.since, entries[0].Previous, ""
	if first := entries[0]; first.Type != journal.Added {
		app = appOf(cmp.Or(first.Former, first.App))
	}
	for _, e := range entries {
		next := ""
		if e.Type != journal.Deleted {
			next = appOf(e.App)
		}
		if e.Health != status || next != app {
			l.paint(from, e.Time, status, app)
			from, status, app = e.Time, e.Health, next
		}
	}
	l.paint(from, l.until, status, app)
}

// paint notes that an app had an object with some health. One that has none makes its app Healthy.
func (l *lane) paint(from, to journal.Time, status health.Status, app string) {
	from, to, status = max(from, l.since), min(to, l.until), max(status, health.Healthy)
	for i := int((from - l.since) / l.step); app != "" && from < to && l.startOf(i) < to; i++ {
		s := &l.steps[i]
		if status > s.worst {
			s.worst, s.at, s.apps = status, min(to, l.startOf(i+1))-1, nil
		}
		if status == s.worst && status > health.Healthy {
			s.apps = firstNames(s.apps, app)
		}
	}
}

// firstNames keeps the first few in order, so that the answer does not depend on that of a map.
func firstNames(names []string, more ...string) []string {
	names = slices.Compact(slices.Sorted(slices.Values(slices.Concat(names, more))))
	return names[:min(len(names), 3)]
}

func (l *lane) finish(gaps []*protocol.Change) *protocol.ClusterTimeline {
	timeline := &protocol.ClusterTimeline{Gaps: gaps}
	var band *protocol.HealthBand
	for i, s := range l.steps {
		since, until := timestamppb.New(l.startOf(i).Std()), timestamppb.New(l.startOf(i+1).Std())
		if s.changes > 0 {
			timeline.Marks = append(timeline.Marks, &protocol.ChangeMark{Since: since, Until: until, Changes: s.changes})
		}
		unseen := slices.ContainsFunc(gaps, func(gap *protocol.Change) bool {
			return gap.Kind == "" && !gap.Since.AsTime().After(since.AsTime()) && !gap.Time.AsTime().Before(until.AsTime())
		})
		if unseen || s.worst == health.None {
			band = nil
			continue
		}
		if band.GetHealth() != s.worst.String() {
			band = &protocol.HealthBand{Since: since, Health: s.worst.String()}
			timeline.Bands = append(timeline.Bands, band)
		}
		band.Until, band.At, band.Apps = until, timestamppb.New(s.at.Std()), firstNames(band.Apps, s.apps...)
	}
	return timeline
}
