package livestate

import (
	"cmp"
	"context"
	"errors"
	"hash/maphash"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/shoal-fleet/shoal/agent/internal/mirror"
	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/budget"
	"github.com/shoal-fleet/shoal/internal/filter"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/protocol"
)

const (
	// coalesceTime is the least time between two deliveries of changes.
	coalesceTime = 50 * time.Millisecond
	// staleCheckInterval is how often a watch looks whether kinds have become stale, or current again.
	staleCheckInterval = time.Second
	// eventsPerBatch is small, since a receiver that stops reading leaves a batch in each buffer on the way.
	eventsPerBatch, bytesPerBatch = 64, 512 << 10
	// knownBytes is what a watch keeps for each object.
	knownBytes = 24
	// ifValuesChanged is the type of a quiet update, until it is known whether that shows in a column.
	ifValuesChanged = "?"
)

// WatchOptions adjusts a watch.
type WatchOptions struct {
	// ChangesOnly leaves out the current state.
	ChangesOnly bool
	// IncludeQuiet also delivers the updates that ignoreResourceUpdates silences, and those of Endpoints.
	IncludeQuiet bool
	// State, if set, is filled in before SYNCED with what a search would say besides its items.
	State *Page
}

// Watch delivers the matching resources as ADDED, then SYNCED, then changes,
// which name the apps that they affect. An object that enters or leaves the
// query is ADDED or DELETED. Quick changes to one object are delivered as one.
// An object whose kind becomes stale, or current again, is MODIFIED.
//
// It runs until ctx ends, deliver fails, the cache is forgotten (ErrStopped),
// or it is 50,000 objects behind (ErrTooSlow).
func (c *Cache) Watch(ctx context.Context, query *Query, options WatchOptions, deliver func([]*protocol.WatchEvent) error) error {
	sub := c.syncer.subscribers.add()
	defer c.syncer.subscribers.remove(sub)
	w := &watcher{cache: c, query: query, options: options, deliver: deliver, seed: maphash.MakeSeed(), known: map[uint64]knownObject{}}
	if err := w.sendState(ctx); err != nil {
		return err
	}
	staleChecks := time.Tick(staleCheckInterval)
	var pause <-chan time.Time
	for wakeups := sub.wakeups; ; {
		var err error
		select {
		case <-wakeups:
			err = w.sendChanges(ctx, sub)
			wakeups, pause = nil, time.After(coalesceTime)
		case <-pause:
			wakeups = sub.wakeups
		case <-staleChecks:
			err = w.sendStaleness(ctx)
		case <-ctx.Done():
			err = ctx.Err()
		case <-c.syncer.ctx.Done():
			err = ErrStopped
		}
		if err != nil {
			return err
		}
	}
}

type knownObject struct {
	stale bool
	// values is a hash of the object's columns.
	values uint32
}

type watcher struct {
	cache   *Cache
	query   *Query
	options WatchOptions
	deliver func([]*protocol.WatchEvent) error
	// known is by a hash of the key of each object that the receiver has.
	seed  maphash.Seed
	known map[uint64]knownObject
	// applications are those that a tenant's grants named at the start.
	applications []*Application
	// partial means that SYNCED said that some manifests are not kept.
	partial bool
	// drawn is how many of them the request's budget has been drawn on for.
	drawn int
	// staleFeeds is which feeds were stale at the last look.
	staleFeeds string

	records []*store.Record
	events  []*protocol.WatchEvent
}

// sendEach goes through the matching records, and sends the event that eventFor gives, if any.
func (w *watcher) sendEach(ctx context.Context, m *matcher, eventFor func(r *store.Record, hash uint64) string) error {
	var failed error
	err := m.each(ctx, store.Key{}, func(r *store.Record) bool {
		if eventType := eventFor(r, maphash.Comparable(w.seed, r.Key())); eventType != "" {
			failed = w.queue(ctx, m, r, &protocol.WatchEvent{Type: eventType})
		}
		return failed == nil
	})
	if err := cmp.Or(err, failed); err != nil {
		return err
	}
	return w.flush(ctx, m)
}

func (w *watcher) sendState(ctx context.Context) error {
	v, err := w.cache.view()
	if err != nil {
		return err
	}
	m := w.query.matcher(v)
	w.staleFeeds, w.partial = staleFeeds(v.status), true
	if v.tenant != nil {
		w.applications = v.tenant.named
	}
	err = w.sendEach(ctx, m, func(r *store.Record, hash uint64) string {
		if w.options.ChangesOnly {
			w.known[hash] = knownObject{stale: isStale(v.status, r)}
			return ""
		}
		return protocol.EventAdded
	})
	if err != nil {
		return err
	}
	w.partial = m.coverage.Unkept > 0
	if w.options.State != nil {
		m.describe(w.options.State)
	}
	return w.deliver([]*protocol.WatchEvent{{Type: protocol.EventSynced}})
}

// view ends a tenant's watch when one of their Applications changes, since objects then enter or leave with no event.
func (w *watcher) view() (*view, error) {
	v, err := w.cache.view()
	if err == nil && v.tenant != nil && !slices.Equal(v.tenant.named, w.applications) {
		return nil, errors.New("the Applications that the watch follows have changed; start it again")
	}
	return v, err
}

func (w *watcher) sendStaleness(ctx context.Context) error {
	v, err := w.view()
	if err != nil {
		return err
	}
	current := staleFeeds(v.status)
	if current == w.staleFeeds {
		return nil
	}
	w.staleFeeds = current
	return w.sendEach(ctx, w.query.matcher(v), func(r *store.Record, hash uint64) string {
		if was, known := w.known[hash]; known && was.stale != isStale(v.status, r) {
			return protocol.EventModified
		}
		return ""
	})
}

func (w *watcher) sendChanges(ctx context.Context, sub *subscriber) error {
	pending, complete := w.cache.syncer.subscribers.take(sub)
	if !complete {
		return ErrTooSlow
	}
	v, err := w.view()
	if err != nil {
		return err
	}
	m := w.query.matcher(v)
	for _, key := range slices.SortedFunc(maps.Keys(pending), store.Key.Compare) {
		n := pending[key]
		_, known := w.known[maphash.Comparable(w.seed, key)]
		// The store, not the notice, says what is true now.
		record, matches := v.g.Store().Get(key), false
		if record == nil {
			record = n.last
		} else if matches, err = m.matches(record); err != nil {
			return err
		}
		if err := w.checkKept(m); err != nil {
			return err
		}
		event := &protocol.WatchEvent{Type: peer.EventType(known, matches), AffectedApps: n.apps}
		quiet := event.Type == protocol.EventModified && n.quiet && !w.options.IncludeQuiet
		if quiet && (m.Columns != nil || m.CountExpression != nil) {
			event.Type = ifValuesChanged
		} else if quiet || event.Type == "" {
			continue
		}
		if !v.tenant.hasKey(key) {
			record, event.AffectedApps = v.shownOf(record, n.apps)
		}
		if err := w.queue(ctx, m, record, event); err != nil {
			return err
		}
	}
	return w.flush(ctx, m)
}

// shownOf leaves out the other app of an object that has entered or left a tenant's, and all but the name of one that has left.
func (c *view) shownOf(r *store.Record, apps []*protocol.AffectedApp) (*store.Record, []*protocol.AffectedApp) {
	shown := false
	c.g.Store().Read(func(v store.View) { shown = v.Shows(r) })
	if !shown {
		name := r.Name()
		r = &store.Record{Type: r.Type, Namespace: r.Namespace}
		r.SetIdentity(name, "", "", "")
	}
	return r, slices.DeleteFunc(apps, func(app *protocol.AffectedApp) bool { return !c.tenant.namesApp(app.Name) })
}

func (w *watcher) queue(ctx context.Context, m *matcher, r *store.Record, event *protocol.WatchEvent) error {
	w.records, w.events = append(w.records, r), append(w.events, event)
	if len(w.events) < eventsPerBatch {
		return nil
	}
	return w.flush(ctx, m)
}

// checkKept ends a watch that has come to lack manifests, since only SYNCED can say so.
func (w *watcher) checkKept(m *matcher) error {
	if m.coverage.Unkept > 0 && !w.partial {
		return errors.New("some manifests that the watch needs are not kept; start it again")
	}
	return nil
}

func (w *watcher) flush(ctx context.Context, m *matcher) error {
	if len(w.events) == 0 {
		return nil
	}
	// Columns and manifests are paid for only until they are sent.
	sending, release := budget.Part(ctx)
	defer release()
	var batch []*protocol.WatchEvent
	var batchBytes int64
	for i, resource := range m.buildResources(w.records) {
		bytes, err := w.addFields(sending, m, w.records[i], resource)
		if err != nil {
			return err
		}
		w.events[i].Resource = resource
		batchBytes += bytes
		if w.remember(w.records[i], w.events[i]) {
			batch = append(batch, w.events[i])
		}
		if batchBytes >= bytesPerBatch && batch != nil {
			if err := cmp.Or(w.deliver(batch), budget.Draw(sending, -batchBytes)); err != nil {
				return err
			}
			batch, batchBytes = nil, 0
		}
	}
	w.records, w.events = nil, nil
	if err := budget.Draw(ctx, int64(len(w.known)-w.drawn)*knownBytes); err != nil || batch == nil {
		return err
	}
	w.drawn = len(w.known)
	return w.deliver(batch)
}

// addFields gives a watch that counts the keys of each object, as its one value.
func (w *watcher) addFields(ctx context.Context, m *matcher, r *store.Record, resource *protocol.Resource) (int64, error) {
	// An object that has left a tenant's apps has only its name.
	if r.ResourceVersion() == "" && r.UID() == "" && r.Manifest.IsZero() && m.view.tenant != nil {
		return 0, nil
	}
	if m.CountBy == "" {
		bytes, err := m.addFields(ctx, r, resource)
		return bytes, cmp.Or(err, w.checkKept(m))
	}
	keys, err := m.keysOf(r)
	list, bytes := &structpb.ListValue{}, int64(0)
	for _, key := range keys {
		list.Values, bytes = append(list.Values, structpb.NewStringValue(key)), bytes+int64(countBytes+itemCopies*len(key))
	}
	resource.Values = map[string]*structpb.Value{filter.CountKeys: structpb.NewListValue(list)}
	return bytes, cmp.Or(err, w.checkKept(m), budget.Draw(ctx, bytes))
}

// remember notes what the receiver has after an event, and reports whether that is to be sent.
func (w *watcher) remember(r *store.Record, event *protocol.WatchEvent) bool {
	hash := maphash.Comparable(w.seed, r.Key())
	if event.Type == protocol.EventDeleted {
		delete(w.known, hash)
		return true
	}
	now := knownObject{stale: event.Resource.Stale}
	for name, value := range event.Resource.Values {
		now.values += uint32(maphash.String(w.seed, name+"="+filter.ValueText(value)))
	}
	if event.Type == ifValuesChanged {
		if w.known[hash].values == now.values {
			return false
		}
		event.Type = protocol.EventModified
	}
	w.known[hash] = now
	if now.stale && w.staleFeeds == "" {
		// A kind can be stale for less than the time between two looks.
		w.staleFeeds = "some"
	}
	return true
}

func isStale(status *mirror.Status, r *store.Record) bool {
	return status.Stale(trustIn(status, []*store.Record{r}))
}
