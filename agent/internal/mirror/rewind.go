package mirror

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"github.com/shoal-fleet/shoal/agent/internal/store"
)

// After etcd is restored, a watch from a version that is now in the future
// gives neither events nor an error. So the mirror asks two things: whether the
// server has reached the cache's version, and, in case it has since caught up
// with other changes, whether it agrees about the last change and the last deletion.

const (
	absentName   = "shoal-rewind-check"
	metadataOnly = jsonType + ";as=PartialObjectMetadata;g=meta.k8s.io;v=v1, " + jsonType
)

// doubt is an object that the server has changed, of which the watch must soon tell.
type doubt struct {
	feed   *feed
	record *store.Record
	since  time.Time
}

// isCoreStorage reports whether a type surely lives in the API server's own
// etcd. Aggregated APIs count versions as they like.
func isCoreStorage(t *store.Type) bool {
	return t.Group == "" || t.Group == "apps" || t.Group == "batch" || t.Group == "rbac.authorization.k8s.io" || t.Group == store.CRDs.Group
}

func revision(resourceVersion string) uint64 {
	number, _ := strconv.ParseUint(resourceVersion, 10, 64)
	return number
}

func newestOf(records []*store.Record) (newest *store.Record) {
	highest := uint64(0)
	for _, record := range records {
		if at := revision(record.ResourceVersion()); at > highest {
			newest, highest = record, at
		}
	}
	return newest
}

func (p *prober) checkRewind(ctx context.Context, l *lane) {
	ctx, cancel := context.WithTimeout(ctx, p.cfg.patience())
	defer cancel()
	var all, core []*feed
	p.mu.Lock()
	for _, f := range p.feeds {
		if f.loaded && !f.gap {
			if all = append(all, f); isCoreStorage(f.typ) {
				core = append(core, f)
			}
		}
	}
	p.mu.Unlock()
	if len(core) == 0 {
		core = all
	}

	var furthest, latest *feed
	var reached uint64
	var newest, erased *store.Record
	for _, f := range core {
		if at := revision(p.store.Version(f.scope)); at > reached {
			furthest, reached = f, at
		}
		if r := f.newest.Load(); r != nil && p.store.Get(r.Key()) == r && isLater(r, newest) {
			latest, newest = f, r
		}
		if r := f.erased.Load(); r != nil && isLater(r, erased) {
			erased = r
		}
	}
	if furthest != nil && isBehind(ctx, l, furthest, reached) {
		p.relistAll("the API server's resource version is behind the cache's, as after an etcd restore")
	} else if erased != nil && isBack(ctx, l, erased) {
		p.relistAll("the API server has " + erased.Key().String() + " again, which was deleted, as after an etcd restore")
	} else if newest != nil {
		p.compare(ctx, l, latest, newest)
	}
}

func isLater(r, than *store.Record) bool {
	return than == nil || revision(r.ResourceVersion()) > revision(than.ResourceVersion())
}

func liveMetadata(ctx context.Context, l *lane, r *store.Record) (gjson.Result, error) {
	body, _, err := l.fetch(ctx, request{path: collectionPath(r.Type, r.Namespace.String()) + "/" + r.Name(), accept: metadataOnly})
	return gjson.GetBytes(body, "metadata"), err
}

// isBack reports whether the very object that was deleted exists.
func isBack(ctx context.Context, l *lane, erased *store.Record) bool {
	metadata, err := liveMetadata(ctx, l, erased)
	return err == nil && erased.UID() != "" && metadata.Get("uid").Str == erased.UID()
}

// isBehind reports whether the server has not reached a version.
func isBehind(ctx context.Context, l *lane, f *feed, reached uint64) bool {
	// Events have no watch cache, so reading one that does not exist asks etcd
	// itself, and fails at once with one of two errors.
	namespace := f.scope.Namespace
	if namespace == "" {
		namespace = "default"
	}
	_, _, err := l.fetch(ctx, request{
		path:  "/api/v1/namespaces/" + namespace + "/events/" + absentName,
		query: url.Values{"resourceVersion": {strconv.FormatUint(reached, 10)}}, accept: jsonType,
	})
	if statusCode(err) == http.StatusNotFound {
		return false
	}
	// Events may be forbidden, or live in an etcd of their own.
	current, err := currentVersion(ctx, l, f)
	return err == nil && revision(current) != 0 && revision(current) < reached
}

// currentVersion makes a list that selects nothing.
func currentVersion(ctx context.Context, l *lane, f *feed) (string, error) {
	body, _, err := l.fetch(ctx, request{
		path:  collectionPath(f.typ, f.scope.Namespace),
		query: url.Values{"limit": {"1"}, "fieldSelector": {"metadata.name=" + absentName}}, accept: jsonType,
	})
	return gjson.GetBytes(body, "metadata.resourceVersion").Str, err
}

func (p *prober) compare(ctx context.Context, l *lane, f *feed, record *store.Record) {
	metadata, err := liveMetadata(ctx, l, record)
	live := metadata.Get("resourceVersion").Str
	switch {
	case err == nil && revision(live) != 0 && revision(live) < revision(record.ResourceVersion()):
		p.relistAll("the API server has an older version of " + record.Key().String() + " than the cache, as after an etcd restore")
	case statusCode(err) == http.StatusNotFound || (err == nil && live != "" && live != record.ResourceVersion()):
		if p.doubt == nil {
			p.doubt = &doubt{feed: f, record: record, since: time.Now()}
		}
	}
}

func (p *prober) resolveDoubt() {
	d := p.doubt
	if d == nil {
		return
	}
	p.mu.Lock()
	current, overdue := p.feeds[d.feed.scope] == d.feed, d.feed.confirmedAt.Sub(d.since) > p.cfg.patience()
	p.mu.Unlock()
	if !current || p.store.Get(d.record.Key()) != d.record {
		p.doubt = nil
	} else if overdue {
		p.relistAll("the watch never told of a change to " + d.record.Key().String())
	}
}

func (p *prober) relistAll(reason string) {
	p.cfg.Log.WithField("reason", reason).Warn("the cache cannot be trusted; listing every kind again")
	p.doubt = nil
	p.update(func() {
		for _, f := range p.feeds {
			f.gap = true
			f.interrupt()
		}
	})
}
