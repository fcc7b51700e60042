package livestate

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/shoal-fleet/shoal/agent/internal/diagnosis"
	"github.com/shoal-fleet/shoal/agent/internal/eventlog"
	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/health"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/protocol"
)

const (
	// maxKeptReads and maxLiveReads bound the manifests that one explanation reads in a cluster, and liveReadTime the wait for
	// the live ones.
	maxKeptReads = 2000
	maxLiveReads = 20
	liveReadTime = 3 * time.Second
	// eventLead is how long before a failure an Event may still bear on it.
	eventLead = 10 * time.Minute
)

// evidence is a cache as a diagnosis reads it.
type evidence struct {
	*view
	ctx    context.Context
	log    eventlog.Contents
	events map[store.Key][]*eventlog.Event
	// nodes saves reading a Node for each of its Pods.
	nodes map[*store.Record][]byte

	liveUntil                    time.Time
	keptReads, liveReads, unread int
}

func newEvidence(ctx context.Context, c *view) *evidence {
	return &evidence{view: c, ctx: ctx, nodes: map[*store.Record][]byte{}, liveUntil: time.Now().Add(liveReadTime)}
}

func (e *evidence) Manifest(r *store.Record) []byte {
	if r.Type.GroupKind != store.Nodes {
		return e.read(r)
	}
	if _, known := e.nodes[r]; !known {
		e.nodes[r] = e.read(r)
	}
	return e.nodes[r]
}

func (e *evidence) read(r *store.Record) []byte {
	ctx, reads, limit := e.ctx, &e.keptReads, maxKeptReads
	wellPod := r.Pod != nil && r.Health <= health.Healthy
	if r.Manifest.IsZero() {
		if wellPod {
			return nil
		}
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, e.liveUntil)
		defer cancel()
		reads, limit = &e.liveReads, maxLiveReads
	} else if wellPod {
		// Pods that restarted long ago must leave room for those that fail now.
		limit /= 2
	}
	if *reads < limit {
		*reads++
		if manifest, err := e.manifestOf(ctx, r); err == nil && manifest != nil {
			return manifest.JSON
		}
	}
	if !wellPod {
		e.unread++
	}
	return nil
}

func (e *evidence) Find(key store.Key) (_ *store.Record, absent bool) {
	if r := e.g.Store().Get(key); r != nil {
		return r, false
	}
	feed := e.status.Feed(key.GroupKind, key.Namespace)
	return nil, e.tenant.hasKey(key) && feed != nil && feed.HasData && !feed.Hidden && !e.status.Stale(feed.Trust)
}

func (e *evidence) Events(r *store.Record) []*eventlog.Event {
	return slices.DeleteFunc(slices.Clone(e.eventsAt(r.Key())), func(event *eventlog.Event) bool { return !event.IsAbout(r) })
}

// eventsAt reads the log only once something is found wrong.
func (e *evidence) eventsAt(key store.Key) []*eventlog.Event {
	if e.events == nil {
		e.log, e.events = e.warningEvents(), map[store.Key][]*eventlog.Event{}
		for _, event := range e.log.Events {
			e.events[event.Object] = append(e.events[event.Object], event)
		}
	}
	return e.events[key]
}

// eventsOf gives the Events about a cause's objects and those related to them, from around the time that they failed.
func (e *evidence) eventsOf(c *cause) (described []*protocol.Event) {
	var events []*eventlog.Event
	for _, f := range c.findings[:min(len(c.findings), peer.MaxFailingObjects)] {
		since := f.Since
		if since.IsZero() {
			since = time.Now().Add(-time.Hour)
		}
		for _, key := range append([]store.Key{f.Key}, f.Related...) {
			r := e.g.Store().Get(key)
			for _, event := range e.eventsAt(key) {
				ofAnother := f.Container != "" && event.Container != "" && event.Container != f.Container
				if (r == nil || event.IsAbout(r)) && !ofAnother && event.LastSeen.After(since.Add(-eventLead)) {
					events = append(events, event)
				}
			}
		}
	}
	slices.SortFunc(events, eventlog.Compare)
	seen := map[string]bool{}
	for _, event := range events {
		if gist := event.Reason + diagnosis.Gist(event.Message, event.Object.Name); !seen[gist] && len(seen) < peer.MaxCauseEvents {
			seen[gist], described = true, append(described, e.describeEvent(event))
		}
	}
	return described
}

func (e *evidence) problems() []*protocol.Problem {
	if e.unread == 0 {
		return nil
	}
	return []*protocol.Problem{{Message: fmt.Sprintf(
		"%d failing objects were explained by their health alone, since their manifests were not read", e.unread)}}
}

func (e *evidence) eventProblems(namespaces map[string]bool) []*protocol.Problem {
	e.eventsAt(store.Key{})
	selected := func(namespace string) bool { return namespaces[namespace] }
	return e.eventCoverage(e.log, selected, time.Now().Add(-eventLead)).Problems
}
