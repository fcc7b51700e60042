package mirror

import (
	"context"
	"net/url"
	"time"

	"github.com/tidwall/gjson"

	"github.com/shoal-fleet/shoal/agent/internal/digest"
	"github.com/shoal-fleet/shoal/agent/internal/mirror/apiclient"
	"github.com/shoal-fleet/shoal/agent/internal/mirror/wire"
	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/listwatch"
)

// relayLifetime bounds a relayed watch, whose connection no probe speaks for.
const relayLifetime = 5 * time.Minute

// Relay reads the full objects of one kind for a caller. It has a connection of
// its own, so that no caller can hold up the cache's watches.
type Relay struct {
	timing  listwatch.Timing
	typ     *store.Type
	reducer *digest.Reducer
	// all is the source for every namespace.
	all source
}

// Relay must be closed. The type's version and the namespaces that it is asked
// for must be plain path segments.
func (m *Mirror) Relay(t *store.Type, labelSelector, fieldSelector string) *Relay {
	all := source{conn: m.client.Load().NewConnection(), encoding: store.JSON, labelSelector: labelSelector, fieldSelector: fieldSelector}
	return &Relay{timing: m.timing, typ: t, reducer: m.cfg.Digester.For(t, 0), all: all}
}

// Close ends the relay's requests.
func (r *Relay) Close() { r.all.conn.Close() }

func (r *Relay) in(namespace string) source {
	s := r.all
	s.path = apiclient.CollectionPath(r.typ, namespace)
	return s
}

// List reads one page, and gives item each object as an answer may show it.
func (r *Relay) List(ctx context.Context, namespace string, limit int, token string, item func([]byte) error) (Page, error) {
	ctx, cancel := context.WithTimeout(ctx, 4*r.timing.Timeout())
	defer cancel()
	return r.in(namespace).page(ctx, limit, token, nil, func(_ store.Encoding, raw []byte) error {
		manifest, err := r.reducer.Redact(raw)
		if err != nil {
			return err
		}
		return item(manifest.JSON)
	})
}

// Watch calls opened once the server has accepted, and then event for each
// change after a version, with no object for a bookmark. It returns nil when it
// is time to watch again.
func (r *Relay) Watch(ctx context.Context, namespace, version string,
	opened func() error, event func(eventType, version string, object []byte) error,
) error {
	lifetime := listwatch.Jitter(relayLifetime)
	ctx, cancel := context.WithTimeout(ctx, lifetime+r.timing.Timeout())
	defer cancel()
	w, err := r.in(namespace).watch(ctx, url.Values{"resourceVersion": {version}}, lifetime, 2*r.timing.Timeout())
	if err != nil {
		return err
	}
	defer w.close()
	if err := opened(); err != nil {
		return err
	}
	return w.each(func(eventType string, _ store.Encoding, raw []byte) error {
		version := gjson.GetBytes(raw, "metadata.resourceVersion").String()
		if eventType == wire.Bookmark {
			return event(eventType, version, nil)
		}
		manifest, err := r.reducer.Redact(raw)
		if err != nil {
			return err
		}
		return event(eventType, version, manifest.JSON)
	})
}
