package mirror

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/shoal-fleet/shoal/agent/internal/store"
)

const (
	// discoveryGap coalesces a burst of CRDs into few discoveries.
	discoveryGap = time.Second
	// Discovery can lag behind the event that announced it, so it is read once more.
	discoveryEcho      = 2 * time.Second
	discoveryIntervals = 30
)

// noteChange asks for discovery when a kind that defines APIs has changed.
func (m *Mirror) noteChange(kind store.GroupKind, byEvent bool) {
	if (kind == store.CRDs || kind == store.APIServices) && (byEvent || m.missesCRD()) {
		signal(m.rediscover)
	}
}

// missesCRD reports whether a list may have brought CRDs that discovery has not seen.
func (m *Mirror) missesCRD() bool {
	m.mu.Lock()
	catalog, ready := m.catalog, m.ready
	m.mu.Unlock()
	known := map[string]bool{}
	for _, api := range catalog.APIs {
		known[api.Resource+"."+api.Group] = true
	}
	crds, _ := m.store.Cut(store.Scope{GroupKind: store.CRDs})
	return ready || slices.ContainsFunc(crds, func(crd *store.Record) bool { return !known[crd.Name()] })
}

func (m *Mirror) keepDiscovering(ctx context.Context) {
	for failures, echo := 0, false; m.awaitReachable(ctx); {
		wait := m.discoveryInterval()
		if complete := m.refreshCatalog(ctx); complete {
			failures = 0
		} else {
			failures++
			wait = m.cfg.backoff(failures)
		}
		if echo {
			wait = min(wait, discoveryEcho)
		}
		started := time.Now()
		if !pause(ctx, jitter(discoveryGap), nil) || !pause(ctx, wait-discoveryGap, m.rediscover) {
			return
		}
		echo = time.Since(started) < wait-discoveryGap/4
	}
}

// discoveryInterval is short where no watch of CRDs would announce a new kind.
func (m *Mirror) discoveryInterval() time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	crds := m.feeds[store.Scope{GroupKind: store.CRDs}]
	if !m.discovered || (m.catalog.Find(store.CRDs) != nil && (crds == nil || crds.problem != nil)) {
		return jitter(m.cfg.ConfirmInterval)
	}
	return jitter(discoveryIntervals * m.cfg.ConfirmInterval)
}

// refreshCatalog makes the feeds match the cluster's kinds, and reports whether all could be discovered.
func (m *Mirror) refreshCatalog(ctx context.Context) (complete bool) {
	m.mu.Lock()
	previous := m.catalog
	m.mu.Unlock()
	limited, cancel := context.WithTimeout(ctx, 2*m.cfg.patience())
	defer cancel()
	l := m.client.Load().lane(0)
	catalog, err := discover(limited, l, previous)
	if err != nil {
		signal(m.probeNow)
		m.update(func() { m.discoveryErr = fmt.Errorf("cannot discover the cluster's APIs: %w", err) })
		return false
	}
	complete = m.keepUnprovenRemovals(limited, l, previous, catalog)
	for group := range catalog.Failed {
		if m.cfg.Digester.Settings.WatchesGroup(group, m.cfg.Server) {
			complete = false
		} else {
			delete(catalog.Failed, group)
		}
	}
	m.reconcile(ctx, catalog)
	return complete
}

// keepUnprovenRemovals puts back each kind with objects that discovery no longer
// lists but whose URL has not gone. A server that is starting lists too little.
func (m *Mirror) keepUnprovenRemovals(ctx context.Context, l *lane, previous, catalog *Catalog) (proven bool) {
	var missing []*feed
	m.mu.Lock()
	for _, f := range m.feeds {
		if catalog.Find(f.typ.GroupKind) == nil {
			missing = append(missing, f)
		}
	}
	m.mu.Unlock()
	proven = true
	for _, f := range missing {
		if records, _ := m.store.Cut(f.scope); len(records) == 0 {
			continue
		}
		_, err := currentVersion(ctx, l, f)
		if code := statusCode(err); code != http.StatusNotFound && code != http.StatusForbidden {
			catalog.add(previous.Find(f.typ.GroupKind))
			proven = false
		}
	}
	return proven
}

// Watches reports whether the settings ask for a kind.
func (m *Mirror) Watches(api *API) bool {
	return api.Watchable && m.cfg.Digester.Settings.Watched(api.Group, api.Kind, m.cfg.Server)
}

// wanted gives the type of each scope that should have a feed.
func (m *Mirror) wanted(catalog *Catalog) map[store.Scope]*store.Type {
	scopes := map[store.Scope]*store.Type{}
	for _, api := range catalog.APIs {
		namespaces := m.cfg.Namespaces
		switch {
		case !m.Watches(api):
			continue
		case len(namespaces) == 0 || (!api.Namespaced && m.cfg.ClusterResources):
			namespaces = []string{""}
		case !api.Namespaced:
			continue
		}
		for _, namespace := range namespaces {
			scopes[store.Scope{GroupKind: api.GroupKind, Namespace: namespace}] = &api.Type
		}
	}
	return scopes
}

func (m *Mirror) reconcile(ctx context.Context, catalog *Catalog) {
	wanted := m.wanted(catalog)
	var retired []*feed
	m.mu.Lock()
	for scope, f := range m.feeds {
		if t := wanted[scope]; t == nil || *t != *f.typ {
			f.stop()
			retired = append(retired, f)
		}
	}
	m.mu.Unlock()
	for _, f := range retired {
		if <-f.done; wanted[f.scope] == nil {
			m.store.Replace(f.scope, nil, "")
		} else {
			m.store.Expire(f.scope)
		}
	}

	m.update(func() {
		for _, old := range retired {
			delete(m.feeds, old.scope)
			m.lanes[old.lane]--
			if t := wanted[old.scope]; t != nil {
				// Another version is preferred now. The old records serve until it is listed.
				f := m.addFeed(old.scope, t)
				f.hasData, f.confirmedAt = old.hasData, old.confirmedAt
				f.start(ctx)
			}
		}
		for scope, t := range wanted {
			if m.feeds[scope] == nil {
				m.addFeed(scope, t).start(ctx)
			}
		}
		m.catalog, m.discovered, m.discoveryErr = catalog, true, nil
	})
}

// addFeed needs the mirror's lock.
func (m *Mirror) addFeed(scope store.Scope, t *store.Type) *feed {
	lane := slices.IndexFunc(m.lanes, func(feeds int) bool { return feeds < feedsPerLane })
	if lane < 0 {
		lane, m.lanes = len(m.lanes), append(m.lanes, 0)
	}
	m.lanes[lane]++
	m.feeds[scope] = &feed{m: m, scope: scope, typ: t, lane: lane}
	return m.feeds[scope]
}
