package eventlog

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/pause"
)

const (
	// MaxEvents bounds a log, and Window is how long it keeps an Event that no longer recurs.
	MaxEvents = 1000
	Window    = 24 * time.Hour
	// keptEvents is what is left of a full log, so that a storm does not sort it for each Event.
	keptEvents = MaxEvents * 9 / 10
	// serverWindow is how long an API server keeps an Event by default.
	serverWindow = time.Hour
)

// Source is how far the Events of one namespace, or of all, have been read. It is part of the snapshot format.
type Source struct {
	// Version is where a watch resumes. It is empty when a list is due.
	Version string
	// CompleteSince is the start of the time in which no Event can have come and gone unseen.
	CompleteSince time.Time
	// ConfirmedAt is when the log last had all that the server had, unless it is Following now.
	ConfirmedAt time.Time
	Following   bool `json:"-"`
	Problem     string
}

// Listed notes a whole list.
func (s *Source) Listed(version string, now time.Time) {
	if now.Sub(s.ConfirmedAt) >= serverWindow {
		s.CompleteSince = now
	}
	s.Version, s.ConfirmedAt, s.Problem = version, now, ""
}

// Contents is a log at one moment, and its part of a snapshot.
type Contents struct {
	Server string
	Events []*Event
	// Sources is by namespace, with "" for all.
	Sources map[string]Source
	// Dropped has, by namespace, the time of the newest Event that there was no room for. "" stands for any.
	Dropped map[string]time.Time
}

// Log belongs to a cluster, and outlives its mirrors. It is safe for concurrent use.
type Log struct {
	writer chan struct{}
	bytes  atomic.Int64

	mu      sync.Mutex
	server  string
	events  map[string]*Event
	sources map[string]Source
	dropped map[string]time.Time
}

// New returns an empty log.
func New() *Log {
	l := &Log{writer: make(chan struct{}, 1)}
	l.restore(Contents{})
	return l
}

// Claim waits until no other mirror writes to the log, and empties it if it was of another server.
func (l *Log) Claim(ctx context.Context, server string) (release func(), err error) {
	if !pause.Send(ctx, l.writer, struct{}{}) {
		return nil, ctx.Err()
	}
	if l.Contents(time.Now()).Server != server {
		l.restore(Contents{Server: server})
	}
	return func() { <-l.writer }, nil
}

// Bytes estimates the log's memory. A nil log has none.
func (l *Log) Bytes() int64 {
	if l == nil {
		return 0
	}
	return l.bytes.Load()
}

// Update changes the state of one source, and returns it.
func (l *Log) Update(namespace string, change func(*Source)) Source {
	l.mu.Lock()
	defer l.mu.Unlock()
	source := l.sources[namespace]
	change(&source)
	l.sources[namespace] = source
	return source
}

// Add takes in an Event, or a later occurrence of one. Hearing the same again changes nothing.
func (l *Log) Add(e *Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	old := l.events[e.UID]
	switch {
	case old == nil && len(l.events) >= MaxEvents:
		l.prune(e.ReceivedAt)
	case old == nil:
	case old.Count == e.Count && old.LastSeen.Equal(e.LastSeen) && old.Message == e.Message:
		return
	case e.App == "" && old.Object == e.Object:
		e.App, e.Root = old.App, old.Root
	}
	l.put(e)
}

// Tie tries again to find the apps of Events that came before their objects did.
func (l *Log) Tie(s *store.Store, now time.Time) {
	untied := slices.DeleteFunc(l.Contents(now).Events, func(e *Event) bool { return e.App != "" })
	tied := make([]*Event, len(untied))
	s.Read(func(v store.View) {
		for i, e := range untied {
			tied[i] = e.Tied(v)
		}
	})
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, e := range untied {
		if l.events[e.UID] == e {
			l.put(tied[i])
		}
	}
}

func (l *Log) put(e *Event) {
	l.remove(l.events[e.UID])
	l.events[e.UID] = e
	l.bytes.Add(e.bytes())
}

func (l *Log) remove(e *Event) {
	if e != nil {
		delete(l.events, e.UID)
		l.bytes.Add(-e.bytes())
	}
}

func (l *Log) expire(now time.Time) {
	for _, e := range l.events {
		if now.Sub(e.ReceivedAt) > Window {
			l.remove(e)
		}
	}
	maps.DeleteFunc(l.dropped, func(_ string, at time.Time) bool { return now.Sub(at) > Window })
}

// prune keeps the newest Events of each namespace in turn, and within a namespace those
// of each app or object in turn. A storm therefore pushes out only its own.
func (l *Log) prune(now time.Time) {
	l.expire(now)
	events := slices.SortedFunc(maps.Values(l.events), func(a, b *Event) int { return b.recency().Compare(a.recency()) })
	interleave(events, func(e *Event) store.Key { return cmp.Or(e.Root, e.Object) })
	interleave(events, func(e *Event) string { return e.Namespace })
	for _, e := range events[min(len(events), keptEvents):] {
		l.remove(e)
		namespace := e.Namespace
		if _, known := l.dropped[namespace]; !known && len(l.dropped) >= MaxEvents {
			namespace = ""
		}
		if e.recency().After(l.dropped[namespace]) {
			l.dropped[namespace] = e.recency()
		}
	}
}

// interleave puts the first of each group first, then the second of each, and so on.
func interleave[K comparable](events []*Event, groupOf func(*Event) K) {
	sizes, places := map[K]int{}, make(map[*Event]int, len(events))
	for _, e := range events {
		places[e] = sizes[groupOf(e)]
		sizes[groupOf(e)]++
	}
	slices.SortStableFunc(events, func(a, b *Event) int { return places[a] - places[b] })
}

// Contents returns a copy, with the Events in no order.
func (l *Log) Contents(now time.Time) Contents {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.expire(now)
	c := Contents{
		Server: l.server, Events: slices.Collect(maps.Values(l.events)), Sources: maps.Clone(l.sources), Dropped: maps.Clone(l.dropped),
	}
	for namespace, source := range c.Sources {
		if source.Following {
			source.ConfirmedAt = now
			c.Sources[namespace] = source
		}
	}
	return c
}

func (l *Log) restore(c Contents) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.server, l.events, l.sources, l.dropped = c.Server, map[string]*Event{}, map[string]Source{}, map[string]time.Time{}
	l.bytes.Store(0)
	maps.Copy(l.sources, c.Sources)
	maps.Copy(l.dropped, c.Dropped)
	for _, e := range c.Events {
		l.put(e)
	}
}

// Write writes the log's section of a snapshot.
func (l *Log) Write(w io.Writer) error { return json.NewEncoder(w).Encode(l.Contents(time.Now())) }

// Read reads such a section, and returns what makes it the log's contents.
func (l *Log) Read(r io.Reader) (restore func(*store.Store), _ error) {
	var c Contents
	if err := json.NewDecoder(r).Decode(&c); err != nil {
		return nil, err
	}
	if slices.Contains(c.Events, nil) {
		return nil, errors.New("an Event is empty")
	}
	return func(*store.Store) { l.restore(c) }, nil
}
