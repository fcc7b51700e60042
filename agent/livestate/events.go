package livestate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shoal-fleet/shoal/agent/internal/eventlog"
	"github.com/shoal-fleet/shoal/agent/internal/mirror"
	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/budget"
	"github.com/shoal-fleet/shoal/internal/filter"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/protocol"
)

// eventBytes is what one Event of an answer takes, built and encoded.
const eventBytes = 2000

func listEvents(ctx context.Context, c *view, r *peer.EventsRequest) (*peer.Events, error) {
	f, err := filter.CompileEvents(r.Query, time.Now())
	if err != nil {
		return nil, invalid("%v", err)
	}
	m, log := (&Query{f.Object}).matcher(c), c.warningEvents()
	answer := c.eventCoverage(log, m.Namespace.Match, f.Since)
	answer.UnknownKinds = slices.DeleteFunc(slices.Clone(m.Kinds), m.knowsKind)
	events := slices.DeleteFunc(log.Events, func(e *eventlog.Event) bool {
		at := e.LastSeen.UnixNano()
		paged := r.AfterTime != 0 &&
			cmp.Or(cmp.Compare(r.AfterTime, at), cmp.Compare(c.id, r.AfterCluster), cmp.Compare(e.UID, r.AfterUid)) <= 0
		return paged || at < r.Oldest || !f.MatchTime(e.FirstSeen, e.LastSeen) || !f.MatchText(e.Reason, e.Message) || !m.matchesEvent(e)
	})
	events = events[:min(len(events), max(int(r.Query.GetPageSize()), 0))]
	if r.TimesOnly {
		for _, e := range events {
			answer.Times = append(answer.Times, e.LastSeen.UnixNano())
		}
		return answer, nil
	}
	if err := budget.Draw(ctx, int64(len(events))*eventBytes); err != nil {
		return nil, err
	}
	for _, e := range events {
		answer.Items = append(answer.Items, c.describeEvent(e))
	}
	return answer, nil
}

// warningEvents returns the Events in the cluster's scope, newest first, each with its object's app.
func (c *view) warningEvents() eventlog.Contents {
	log := c.g.EventLog()
	if log == nil {
		return eventlog.Contents{}
	}
	contents := log.Contents(time.Now())
	if contents.Server != c.g.cluster.Server {
		return eventlog.Contents{}
	}
	if limits := c.g.cluster.Namespaces; len(limits) > 0 {
		contents.Events = slices.DeleteFunc(contents.Events, func(e *eventlog.Event) bool { return !slices.Contains(limits, e.Namespace) })
	}
	c.g.Store().Read(func(v store.View) {
		contents.Events = slices.DeleteFunc(contents.Events, func(e *eventlog.Event) bool { return !c.showsWarning(v, e) })
		for i, e := range contents.Events {
			contents.Events[i] = e.Tied(v)
		}
	})
	slices.SortFunc(contents.Events, eventlog.Compare)
	return contents
}

// eventCoverage says how far the Events of some namespaces can be believed, and which since a time there was no room for.
func (c *view) eventCoverage(log eventlog.Contents, selected func(namespace string) bool, from time.Time) *peer.Events {
	answer, trust, since := &peer.Events{}, mirror.Trust{}, time.Now().Add(-eventlog.Window)
	problem := func(namespace, text string) {
		answer.Problems = append(answer.Problems, &protocol.Problem{Kind: eventsKind.Kind, Namespace: namespace, Message: text})
	}
	concerns := func(namespace string) bool {
		return namespace == "" || (selected(namespace) && c.tenant.reaches(namespace))
	}
	for _, namespace := range c.g.EventNamespaces() {
		source := log.Sources[namespace]
		if !concerns(namespace) {
			continue
		}
		switch {
		case c.g.EventLog() == nil:
			problem(namespace, "they are not watched, since the agent has --events=false")
		case source.Problem != "":
			problem(namespace, source.Problem)
		case source.CompleteSince.IsZero():
			problem(namespace, "they have not been listed yet")
		case c.g.EventsThrottled():
			problem(namespace, "they come faster than they are read, so the newest may be missing")
		}
		trust = trust.Join(mirror.Trust{ConfirmedAt: source.ConfirmedAt})
		since = later(since, cmp.Or(source.CompleteSince, time.Now()))
	}
	for _, namespace := range slices.Sorted(maps.Keys(log.Dropped)) {
		if at := log.Dropped[namespace]; !at.Before(from) && concerns(namespace) {
			since = later(since, at)
			problem(namespace, fmt.Sprintf("some in namespace %s up to %s were dropped, since a cluster keeps %d; ask since a later time",
				cmp.Or(namespace, "*"), at.UTC().Format(time.RFC3339), eventlog.MaxEvents))
		}
	}
	// An open watch proves nothing unless its connection is confirmed too.
	trust = trust.Join(mirror.Trust{ConfirmedAt: c.status.AttemptedAt})
	if c.status.Err != nil {
		trust = trust.Join(c.status.Overall())
	}
	answer.Freshness, answer.CompleteSince = freshness(c.status, trust), timestamp(since)
	return answer
}

func later(a, b time.Time) time.Time { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }

// matchesEvent applies the filters to the object of an Event, which may be gone.
func (m *matcher) matchesEvent(e *eventlog.Event) bool {
	if !m.matchesKind(e.Object.GroupKind) || !m.Namespace.Match(e.Object.Namespace) || !m.Name.Match(e.Object.Name) {
		return false
	}
	if m.App == nil {
		return true
	}
	if r := m.store.Get(e.Object); e.IsAbout(r) {
		return m.matchesApp(r)
	}
	if root := m.store.Get(e.Root); root != nil && root.App.String() == e.App {
		return m.matchesApp(root)
	}
	return e.App != "" && m.App.Match(e.App, func(namespaces *filter.Text) bool { return namespaces.Match(e.Namespace) })
}

func (c *view) describeEvent(e *eventlog.Event) *protocol.Event {
	return &protocol.Event{
		Cluster: c.id, Type: "Warning", Reason: e.Reason, Message: e.Message, Count: e.Count, App: e.App, Source: e.Source, Uid: e.UID,
		FirstSeen: timestamp(e.FirstSeen), LastSeen: timestamp(e.LastSeen),
		Object: &protocol.ResourceRef{
			Group: e.Object.Group, Kind: e.Object.Kind, Namespace: e.Object.Namespace, Name: e.Object.Name, Uid: e.ObjectUID,
		},
	}
}
