package livestate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/shoal-fleet/shoal/agent/internal/mirror"
	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/health"
	"github.com/shoal-fleet/shoal/protocol"
)

// Application is what Argo CD expects of an app in a cluster. Apps are also
// found without one, from the metadata of their objects.
type Application struct {
	// Name is the name that the app's objects carry.
	Name string
	// Namespace is the destination namespace.
	Namespace string
	// Resources are the desired objects, without hooks.
	Resources []ResourceKey
	// Project, if set, limits what is shown.
	Project Project
}

// ResourceKey names a desired object.
type ResourceKey struct{ Group, Version, Kind, Namespace, Name string }

// Project is the part of an AppProject that shapes a tree.
type Project interface {
	Permits(group, kind, namespace, name string) bool
	MonitorsOrphans() bool
	IgnoresOrphan(group, kind, namespace, name string) bool
}

// SetApplications replaces the Applications that target the cluster. They must
// not be changed afterwards; passing an unchanged one by the same pointer saves work.
func (c *Cache) SetApplications(applications []*Application) {
	byName := make(map[string]*Application, len(applications))
	for _, application := range applications {
		byName[application.Name] = application
	}
	c.applications.Store(&byName)
}

func (c *Cache) application(name string) *Application { return (*c.applications.Load())[name] }

func (a *Application) permitsKey(key store.Key) bool {
	return a == nil || a.Project == nil || a.Project.Permits(key.Group, key.Kind, key.Namespace, key.Name)
}

func (a *Application) permits(r *store.Record) bool {
	return a == nil || a.Project == nil || a.permitsKey(r.Key())
}

// managed is the top of an app's tree.
type managed struct {
	name string
	// application is nil for an app that only its objects tell of.
	application *Application
	live        []*store.Record
	// absent objects are desired and known not to exist; unseen ones are desired
	// and of a kind that could not be read.
	absent, unseen []ResourceKey
	// unwatched counts desired objects that the cache is not meant to hold.
	unwatched int
	// trust covers the kinds of absent and unseen objects.
	trust mirror.Trust
}

func findManaged(v store.View, s *mirror.Status, name string, application *Application) managed {
	m := managed{name: name, application: application}
	roots := v.Roots(name)
	m.live = make([]*store.Record, 0, len(roots))
	desired := map[*store.Record]bool{}
	if application != nil {
		for _, wanted := range application.Resources {
			if r := m.resolve(v, s, wanted); r != nil && !desired[r] {
				desired[r], m.live = true, append(m.live, r)
			}
		}
	}
	for _, r := range roots {
		if !desired[r] && application.permits(r) {
			m.live = append(m.live, r)
		}
	}
	m.live = store.OncePerUID(m.live)
	return m
}

// resolve returns a desired object's record, or notes why there is none.
func (m *managed) resolve(v store.View, s *mirror.Status, wanted ResourceKey) *store.Record {
	kind := store.GroupKind{Group: wanted.Group, Kind: wanted.Kind}
	api := s.Catalog.Find(kind)
	if api != nil && !api.Namespaced {
		wanted.Namespace = ""
	}
	key := store.Key{GroupKind: kind, Namespace: wanted.Namespace, Name: wanted.Name}
	if !m.application.permitsKey(key) {
		return nil
	}
	if r := v.Get(key); r != nil {
		return r
	}
	switch feed := s.Feed(kind, key.Namespace); {
	case feed != nil && feed.Hidden, feed == nil && api != nil:
		m.unwatched++
	case feed != nil && feed.Broken, feed == nil && s.Catalog.Failed[kind.Group] != "":
		m.unseen, m.trust.Broken = append(m.unseen, wanted), true
	case feed != nil:
		m.absent, m.trust = append(m.absent, wanted), m.trust.Join(feed.Trust)
	default:
		m.absent = append(m.absent, wanted)
	}
	return nil
}

func (m *managed) exists() bool { return m.application != nil || len(m.live) > 0 }

func (m *managed) walk(v store.View) []*store.Record {
	if m.application == nil || m.application.Project == nil {
		return v.Walk(m.live, nil)
	}
	return v.Walk(m.live, m.application.permits)
}

// health is the worst among the managed objects. Children never count.
func (m *managed) health() *protocol.Health {
	worst, anyLive := health.Healthy, false
	var causes []store.Key
	consider := func(status health.Status, key store.Key) {
		if status > worst {
			worst, causes = status, causes[:0]
		}
		if status == worst && worst != health.Healthy {
			causes = append(causes, key)
		}
	}
	for _, r := range m.live {
		if r.Flags&store.Hook == 0 {
			if anyLive = true; m.counts(r) {
				consider(r.Health, r.Key())
			}
		}
	}
	for _, key := range m.unseen {
		consider(health.Unknown, store.Key{GroupKind: store.GroupKind{Group: key.Group, Kind: key.Kind}, Namespace: key.Namespace, Name: key.Name})
	}
	switch {
	case anyLive || len(m.unseen) > 0 || m.application == nil:
	case m.unwatched > 0:
		return &protocol.Health{Status: health.Unknown.String(), Message: "The app's objects are in kinds or namespaces that are not watched"}
	default:
		worst = health.Missing
	}
	return &protocol.Health{Status: worst.String(), Message: causedBy(causes)}
}

func (m *managed) counts(r *store.Record) bool {
	if r.Type.GroupKind == store.Applications {
		itself := r.Name() == m.name || r.Namespace.String()+"_"+r.Name() == m.name
		if itself || r.Health == health.Missing || r.Health == health.Unknown {
			return false
		}
	}
	return r.Flags&store.HealthIgnored == 0
}

func causedBy(keys []store.Key) string {
	const shown = 3
	if len(keys) == 0 {
		return ""
	}
	names := make([]string, 0, shown)
	for key := range slices.Values(keys[:min(len(keys), shown)]) {
		names = append(names, strings.TrimPrefix(key.Group+"/"+key.Kind, "/")+":"+strings.TrimPrefix(key.Namespace+"/"+key.Name, "/"))
	}
	message := "Caused by " + strings.Join(names, ", ")
	if len(keys) > shown {
		message += fmt.Sprintf(" and %d more", len(keys)-shown)
	}
	return message
}
