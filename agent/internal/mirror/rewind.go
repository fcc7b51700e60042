package mirror

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/shoal-fleet/shoal/agent/internal/mirror/apiclient"
	"github.com/shoal-fleet/shoal/agent/internal/mirror/wire"
	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/listwatch"
)

// After etcd is restored, a watch from a version that is now in the future
// gives neither events nor an error. So the mirror asks two things: whether the
// server has reached the cache's version, and, in case it has since caught up
// with other changes, whether it agrees about the last change and the last deletion.

const (
	absentName   = "shoal-rewind-check"
	metadataOnly = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1, application/json"
	// A kind about which the check has failed this often leaves it to the others, while there are any.
	triesPerKind = 3
)

// rewindCheck looks for signs that etcd was restored.
type rewindCheck struct {
	*Mirror
	expected *expectedEvent
	// failures counts those of each kind since the check last passed.
	failures map[store.GroupKind]int
}

// expectedEvent is an object that the server has changed, of which the watch must soon tell.
type expectedEvent struct {
	feed   *feed
	record *store.Record
	since  time.Time
}

// isCoreStorage reports whether a type surely lives in the API server's own
// etcd. Aggregated APIs count versions as they like.
func isCoreStorage(t *store.Type) bool {
	return t.Group == "" || t.Group == "apps" || t.Group == "batch" || t.Group == "rbac.authorization.k8s.io" || t.Group == store.CRDs.Group
}

func newestOf(records []*store.Record) (newest *store.Record) {
	highest := uint64(0)
	for _, record := range records {
		if at := store.Revision(record.ResourceVersion()); at > highest {
			newest, highest = record, at
		}
	}
	return newest
}

// run returns an error if it cannot tell. If it finds a rewind, it has every kind listed again.
func (p *rewindCheck) run(ctx context.Context, conn *apiclient.Connection) error {
	var furthest, latest *feed
	var reached uint64
	var newest, erased *store.Record
	for _, f := range p.witnesses() {
		if at := store.Revision(p.store.Version(f.scope)); at > reached {
			furthest, reached = f, at
		}
		if r := f.newest.Load(); r != nil && p.store.Get(r.Key()) == r && isLater(r, newest) {
			latest, newest = f, r
		}
		if r := f.erased.Load(); r != nil && r.UID() != "" && isLater(r, erased) {
			erased = r
		}
	}
	if furthest != nil {
		list, err := listOne(ctx, conn, furthest.typ, furthest.scope.Namespace, absentName)
		if err != nil {
			return p.failed(furthest.typ, err)
		}
		if current := store.Revision(list.Get("metadata.resourceVersion").Str); current != 0 && current < reached {
			p.relistAll("the API server's resource version is behind the cache's, as after an etcd restore")
			return nil
		}
	}
	if erased != nil {
		metadata, err := liveMetadata(ctx, conn, erased)
		if err != nil {
			return p.failed(erased.Type, err)
		}
		if metadata.Get("uid").Str == erased.UID() {
			p.relistAll("the API server has " + erased.Key().String() + " again, which was deleted, as after an etcd restore")
			return nil
		}
	}
	if newest != nil {
		metadata, err := liveMetadata(ctx, conn, newest)
		if err != nil {
			return p.failed(newest.Type, err)
		}
		p.compare(latest, newest, metadata.Get("resourceVersion").Str)
	}
	clear(p.failures)
	return nil
}

// witnesses gives the feeds about which to ask the server.
func (p *rewindCheck) witnesses() []*feed {
	p.mu.Lock()
	defer p.mu.Unlock()
	feeds := slices.DeleteFunc(slices.Collect(maps.Values(p.feeds)), func(f *feed) bool {
		return f.cycle.Data < listwatch.Listed || f.cycle.NeedsList()
	})
	prefer := func(wanted func(*feed) bool) {
		if slices.ContainsFunc(feeds, wanted) {
			feeds = slices.DeleteFunc(feeds, func(f *feed) bool { return !wanted(f) })
		}
	}
	prefer(func(f *feed) bool { return p.failures[f.scope.GroupKind] < triesPerKind })
	prefer(func(f *feed) bool { return isCoreStorage(f.typ) })
	return feeds
}

// failed counts an error against a kind, unless the whole server is to blame.
func (p *rewindCheck) failed(t *store.Type, err error) error {
	if listwatch.StatusCode(err) != http.StatusTooManyRequests {
		p.failures[t.GroupKind]++
	}
	return err
}

func isLater(r, than *store.Record) bool {
	at := store.Revision(r.ResourceVersion())
	return at > 0 && (than == nil || at > store.Revision(than.ResourceVersion()))
}

// liveMetadata gives an empty result for an object that does not exist. It
// prefers a get, which asks etcd itself and not the server's cache.
func liveMetadata(ctx context.Context, conn *apiclient.Connection, r *store.Record) (gjson.Result, error) {
	path := apiclient.CollectionPath(r.Type, r.Namespace.String()) + "/" + r.Name()
	body, _, err := conn.Fetch(ctx, apiclient.Request{Path: path, Accept: metadataOnly})
	switch listwatch.StatusCode(err) {
	case http.StatusNotFound:
		return gjson.Result{}, nil
	case http.StatusForbidden:
		list, err := listOne(ctx, conn, r.Type, r.Namespace.String(), r.Name())
		return list.Get("items.0.metadata"), err
	}
	object, err := parseVersioned(body, err)
	return object.Get("metadata"), err
}

// listOne makes a list that selects one name. In one namespace that reads one key, where in all it would scan them.
func listOne(ctx context.Context, conn *apiclient.Connection, t *store.Type, namespace, name string) (gjson.Result, error) {
	if t.Namespaced {
		namespace = cmp.Or(namespace, metav1.NamespaceDefault)
	}
	query := url.Values{"limit": {"1"}, "fieldSelector": {fields.OneTermEqualSelector("metadata.name", name).String()}}
	body, _, err := conn.Fetch(ctx, apiclient.Request{Path: apiclient.CollectionPath(t, namespace), Query: query})
	return parseVersioned(body, err)
}

// parseVersioned keeps an answer that is no object or list, such as a login page, from passing the check.
func parseVersioned(body []byte, err error) (gjson.Result, error) {
	parsed := gjson.ParseBytes(body)
	if err == nil && !parsed.Get("metadata.resourceVersion").Exists() {
		err = wire.Malformed("it has no resourceVersion")
	}
	return parsed, err
}

// compare takes the server's version of a record, which is empty if it has none.
func (p *rewindCheck) compare(f *feed, record *store.Record, live string) {
	if store.Revision(live) != 0 && store.Revision(live) < store.Revision(record.ResourceVersion()) {
		p.relistAll("the API server has an older version of " + record.Key().String() + " than the cache, as after an etcd restore")
	} else if live != record.ResourceVersion() && p.expected == nil {
		p.expected = &expectedEvent{feed: f, record: record, since: time.Now()}
	}
}

func (p *rewindCheck) checkExpected() {
	d := p.expected
	if d == nil {
		return
	}
	p.mu.Lock()
	current, overdue := p.feeds[d.feed.scope] == d.feed, d.feed.cycle.ConfirmedAt.Sub(d.since) > p.timing.Timeout()
	p.mu.Unlock()
	if !current || p.store.Get(d.record.Key()) != d.record {
		p.expected = nil
	} else if overdue {
		p.relistAll("the watch never told of a change to " + d.record.Key().String())
	}
}

func (p *rewindCheck) relistAll(reason string) {
	p.cfg.Log.WithField("reason", reason).Warn("the cache cannot be trusted; listing every kind again")
	p.expected = nil
	clear(p.failures)
	p.relistEvents()
	p.update(func() {
		for _, f := range p.feeds {
			f.step(time.Now(), listwatch.Rewound{})
		}
	})
}
