package mirror

import (
	"context"
	"errors"
	"io"
	"net"
	"net/url"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"github.com/shoal-fleet/shoal/agent/internal/store"
)

// relayLifetime bounds a relayed watch, whose connection no probe speaks for.
const relayLifetime = 5 * time.Minute

// Relay reads the full objects of one kind for a caller. It has a connection of
// its own, so that no caller can hold up the cache's watches.
type Relay struct {
	m    *Mirror
	typ  *store.Type
	lane *lane
	// selectors are sent with every request.
	selectors url.Values
}

// Relay must be closed. The type's version and the namespaces that it is asked
// for must be plain path segments.
func (m *Mirror) Relay(t *store.Type, labelSelector, fieldSelector string) *Relay {
	config := m.client.Load().config
	l := &lane{conns: map[net.Conn]struct{}{}, gzip: !config.DisableCompression}
	l.err = l.connect(config)
	return &Relay{m: m, typ: t, lane: l, selectors: url.Values{"labelSelector": {labelSelector}, "fieldSelector": {fieldSelector}}}
}

// Close ends the relay's requests.
func (r *Relay) Close() {
	r.lane.mu.Lock()
	r.lane.closed = true
	r.lane.mu.Unlock()
	r.lane.hangUp()
}

func (r *Relay) request(namespace string, query url.Values) request {
	for name, values := range r.selectors {
		query[name] = values
	}
	for name := range query {
		if query.Get(name) == "" {
			query.Del(name)
		}
	}
	return request{path: collectionPath(r.typ, namespace), query: query, accept: jsonType, gzip: !query.Has("watch")}
}

// redactor gives a function that masks an object into bytes of its own.
func (r *Relay) redactor() func(raw []byte) ([]byte, error) {
	reducer := r.m.cfg.Digester.For(r.typ, 0)
	return func(raw []byte) ([]byte, error) {
		manifest, err := reducer.Redact(raw)
		return manifest.JSON, err
	}
}

// List reads one page, and gives item each object as an answer may show it.
func (r *Relay) List(ctx context.Context, namespace string, limit int, token string, item func([]byte) error) (Page, error) {
	ctx, cancel := context.WithTimeout(ctx, 4*r.m.cfg.patience())
	defer cancel()
	resp, err := r.lane.do(ctx, r.request(namespace, url.Values{"limit": {strconv.Itoa(limit)}, "continue": {token}}))
	if err != nil {
		return Page{}, err
	}
	defer resp.close()
	redact := r.redactor()
	return readList(resp.body, store.JSON, func(raw []byte) error {
		object, err := redact(raw)
		if err != nil {
			return err
		}
		return item(object)
	})
}

// Watch calls opened once the server has accepted, and then event for each
// change after a version, with no object for a bookmark. It returns nil when it
// is time to watch again.
func (r *Relay) Watch(ctx context.Context, namespace, version string, opened func() error, event func(eventType, version string, object []byte) error) error {
	lifetime := jitter(relayLifetime)
	ctx, cancel := context.WithTimeout(ctx, lifetime+r.m.cfg.patience())
	defer cancel()
	unanswered := time.AfterFunc(2*r.m.cfg.patience(), cancel)
	resp, err := r.lane.do(ctx, r.request(namespace, url.Values{
		"watch": {"true"}, "allowWatchBookmarks": {"true"}, "resourceVersion": {version}, "timeoutSeconds": {strconv.Itoa(int(lifetime.Seconds()))},
	}))
	if unanswered.Stop(); err != nil {
		return err
	}
	defer resp.close()
	in, redact := &input{source: resp.body}, r.redactor()
	defer in.release()
	for err = opened(); err == nil; {
		eventType, raw, readErr := readEvent(in, store.JSON)
		if errors.Is(readErr, io.EOF) && !isLinkError(readErr) {
			return nil
		} else if readErr != nil {
			return readErr
		}
		var object []byte
		if version = gjson.GetBytes(raw, "metadata.resourceVersion").String(); eventType != bookmark {
			object, err = redact(raw)
		}
		if err == nil {
			err = event(eventType, version, object)
		}
	}
	return err
}
