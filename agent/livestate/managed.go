package livestate

import (
	"fmt"
	"strings"

	"github.com/shoal-fleet/shoal/agent/internal/mirror"
	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/health"
	"github.com/shoal-fleet/shoal/protocol"
)

// managed is the top of an app's tree: its roots and its desired objects.
type managed struct {
	*app
	live []*store.Record
	// These are the desired objects with no record: absent ones are known not to
	// exist, unseen ones are of a kind that could not be read, forbidden ones are
	// outside what the project permits, and unwatched ones outside what is cached.
	absent, unseen, forbidden, unwatched []ResourceKey
	// trust covers the kinds of absent and unseen objects, and the Helm release.
	trust mirror.Trust
}

func findManaged(v store.View, s *mirror.Status, a *app) managed {
	m := managed{app: a}
	if m.refusal() != "" {
		return m
	}
	m.live = make([]*store.Record, 0, len(a.roots)+len(a.deployers))
	taken := map[*store.Record]bool{}
	if a.application != nil {
		for _, wanted := range a.application.Resources {
			if r := m.resolve(v, s, wanted); r != nil && !taken[r] {
				taken[r], m.live = true, append(m.live, r)
			}
		}
	}
	for _, r := range a.deployers {
		if !taken[r] {
			taken[r], m.live = true, append(m.live, r)
		}
	}
	for _, r := range a.roots {
		if !taken[r] && a.application.permits(r) {
			m.live = append(m.live, r)
		}
	}
	m.live = store.OncePerUID(m.live)
	if a.release != nil {
		m.trust = m.trust.Join(trustIn(s, []*store.Record{a.release}))
	}
	return m
}

// readApps visits, under the store's lock, the app of each name that stands for one.
func (c *view) readApps(names []string, visit func(v store.View, name string, m managed)) (err error) {
	c.g.Store().Read(func(v store.View) {
		for _, name := range names {
			var found *app
			found, err = c.findApp(v, name, "", "")
			if err != nil {
				return
			} else if found != nil {
				visit(v, name, findManaged(v, c.status, found))
			}
		}
	})
	return err
}

func (a *app) refusal() string {
	if a.application == nil {
		return ""
	}
	return a.application.Refusal
}

// resolve returns a desired object's record, or notes why there is none.
func (m *managed) resolve(v store.View, s *mirror.Status, wanted ResourceKey) *store.Record {
	api := s.Catalog.Find(wanted.key().GroupKind)
	if api != nil && !api.Namespaced {
		wanted.Namespace = ""
	}
	key := wanted.key()
	if !m.application.permitsKey(key) {
		m.forbidden = append(m.forbidden, wanted)
		return nil
	}
	if r := v.Get(key); r != nil {
		return r
	}
	switch feed := s.Feed(key.GroupKind, key.Namespace); {
	case feed != nil && feed.Hidden, feed == nil && api != nil:
		m.unwatched = append(m.unwatched, wanted)
	case feed != nil && feed.Broken, feed == nil && s.Catalog.Failed[key.Group] != "":
		m.unseen, m.trust.Broken = append(m.unseen, wanted), true
	case feed != nil:
		m.absent, m.trust = append(m.absent, wanted), m.trust.Join(feed.Trust)
	default:
		m.absent = append(m.absent, wanted)
	}
	return nil
}

func (m *managed) walk(v store.View) []*store.Record {
	if m.application == nil || m.application.Project == nil {
		return v.Walk(m.live, nil)
	}
	return v.Walk(m.live, m.application.permits)
}

// health is the worse of what the objects and the Helm release say.
func (m *managed) health() *protocol.Health {
	objects := m.objectHealth()
	switch status, _ := health.ParseStatus(objects.Status); {
	case m.verdict.status > status:
		return &protocol.Health{Status: m.verdict.status.String(), Message: m.verdict.message}
	case m.verdict.status != health.None:
		objects.Message += "; " + m.verdict.message
	}
	return objects
}

// objectHealth is the worst among the managed objects. Children never count.
func (m *managed) objectHealth() *protocol.Health {
	if refusal := m.refusal(); refusal != "" {
		return &protocol.Health{Status: health.Unknown.String(), Message: refusal}
	}
	worst, applied := health.Healthy, 0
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
		if r.Flags&(store.Hook|store.Skipped) == 0 {
			applied++
		}
		if m.counts(r) {
			consider(r.Health, r.Key())
		}
	}
	for _, wanted := range m.unseen {
		consider(health.Unknown, wanted.key())
	}
	// Leaving these out would make an app Healthy by hiding what is wrong with it.
	for _, wanted := range m.forbidden {
		consider(health.Missing, wanted.key())
	}
	switch {
	case applied+len(m.unseen) > 0 || m.application == nil:
	case len(m.unwatched) > 0:
		return &protocol.Health{
			Status: health.Unknown.String(), Message: "The app's objects are in kinds or namespaces that are not watched",
		}
	case len(m.absent) > 0 || (len(m.live) == 0 && !m.application.Empty):
		worst = health.Missing
	}
	if len(causes) == 0 {
		return &protocol.Health{Status: worst.String()}
	}
	return &protocol.Health{Status: worst.String(), Message: "Caused by " + nameSome(causes)}
}

// counts reports whether a managed object's health is part of the app's.
func (m *managed) counts(r *store.Record) bool {
	if r.Type.GroupKind == store.Applications {
		itself := r.Name() == m.name || r.Namespace.String()+"_"+r.Name() == m.name
		if itself || r.Health == health.Missing || r.Health == health.Unknown {
			return false
		}
	}
	return r.Flags&(store.HealthIgnored|store.Hook|store.Skipped) == 0
}

// nameSome writes the first few keys as Argo CD does, and counts the rest.
func nameSome(keys []store.Key) string {
	const shown = 3
	names := make([]string, 0, shown)
	for _, key := range keys[:min(len(keys), shown)] {
		names = append(names, strings.TrimPrefix(key.Group+"/"+key.Kind, "/")+":"+strings.TrimPrefix(key.Namespace+"/"+key.Name, "/"))
	}
	message := strings.Join(names, ", ")
	if len(keys) > shown {
		message += fmt.Sprintf(" and %d more", len(keys)-shown)
	}
	return message
}
