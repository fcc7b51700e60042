package livestate

import (
	"iter"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/shoal-fleet/shoal/agent/internal/mirror"
	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/image"
	"github.com/shoal-fleet/shoal/protocol"
)

// AppSummary is the state of an app in one cluster. It never changes.
type AppSummary struct {
	Name   string
	Health *protocol.Health
	// Images are those of its Pods that have not finished, in their short forms, sorted.
	Images []string
	// Stale means that one of its kinds is.
	Stale bool
	// Namespace tells apps of one name apart, and Source is argocd, helm, flux or label.
	Namespace, Source string
	// Destination is the namespace that it is deployed to, or "" if it has several.
	Destination string
	Readiness   *protocol.Readiness
}

// summaries remembers each app's summary until something that it rests on changes.
type summaries struct {
	mu           sync.Mutex
	revision     uint64
	applications *map[string]*Application
	basis        summaryBasis
	entries      map[string]*summaryEntry
	sorted       []*AppSummary
	// expires is the earliest of the entries', or nil. It is read without the lock.
	expires atomic.Pointer[deadline]
}

func (s *summaries) expired() bool {
	due := s.expires.Load()
	return due != nil && due.passed()
}

// summaryEntry has the apps of one name.
type summaryEntry struct {
	apps        []*AppSummary
	revision    uint64
	application *Application
	// adopts means that the app may rest on objects that do not name it, whose
	// changes do not move its revision.
	adopts  bool
	expires deadline
}

// deadline is when a summary changes though no object does. The zero value is never.
type deadline struct{ time.Time }

func (d deadline) passed() bool { return !d.IsZero() && !time.Now().Before(d.Time) }

func (d *deadline) advanceTo(t time.Time) {
	if !t.IsZero() && (d.IsZero() || t.Before(d.Time)) {
		d.Time = t
	}
}

// summaryBasis is the part of a view that every summary depends on.
type summaryBasis struct {
	generation *generation
	catalog    *mirror.Catalog
	staleFeeds string
}

// staleFeeds has a digit for each feed, and is empty while all is well.
func staleFeeds(s *mirror.Status) string {
	if len(s.Problems) == 0 && s.Done >= len(s.Feeds) && !s.Stale(s.Overall()) {
		return ""
	}
	digits := make([]byte, len(s.Feeds))
	for i, f := range s.Feeds {
		if f.Broken {
			digits[i] = 2
		} else if s.Stale(f.Trust) {
			digits[i] = 1
		}
	}
	return string(digits)
}

// Apps sums up each app that has an object or an Application in the cluster, in the order
// of name and namespace. It is cheap to poll: an unchanged summary keeps its pointer, and
// the same slice comes back while all are unchanged. It is empty before the first sync.
func (c *Cache) Apps() []*AppSummary {
	v, err := c.view()
	if err != nil {
		return nil
	}
	return c.summaries.of(v)
}

func (s *summaries) of(c *view) []*AppSummary {
	s.mu.Lock()
	defer s.mu.Unlock()
	applications, now := c.applications.Load(), summaryBasis{c.g, c.status.Catalog, staleFeeds(c.status)}
	var revisions map[string]uint64
	c.g.Store().Read(func(v store.View) {
		if v.AppsRevision() != s.revision || applications != s.applications || now != s.basis || s.expired() {
			s.revision, revisions = v.AppsRevision(), make(map[string]uint64, len(s.entries))
			maps.Insert(revisions, v.Apps())
		}
	})
	if revisions == nil {
		return s.sorted
	}
	for name := range *applications {
		if _, live := revisions[name]; !live {
			revisions[name] = 0
		}
	}
	changed := s.refresh(c, revisions, *applications, now != s.basis)
	s.applications, s.basis = applications, now
	if changed {
		s.sorted = make([]*AppSummary, 0, len(s.entries))
		for _, name := range slices.Sorted(maps.Keys(s.entries)) {
			s.sorted = append(s.sorted, s.entries[name].apps...)
		}
	}
	return s.sorted
}

func (s *summaries) refresh(c *view, revisions map[string]uint64, applications map[string]*Application, all bool) (changed bool) {
	if s.entries == nil {
		s.entries = map[string]*summaryEntry{}
	}
	var expires deadline
	for name, revision := range revisions {
		entry, known := s.entries[name]
		if !known {
			entry = &summaryEntry{}
			s.entries[name] = entry
		}
		moved := !known || entry.revision != revision || entry.application != applications[name]
		if all || moved || entry.adopts || entry.expires.passed() {
			entry.revision, entry.application = revision, applications[name]
			var apps []*AppSummary
			c.g.Store().Read(func(v store.View) { apps, entry.adopts, entry.expires = c.summarize(v, name) })
			if !slices.EqualFunc(apps, entry.apps, (*AppSummary).equal) {
				entry.apps, changed = apps, true
			}
		}
		expires.advanceTo(entry.expires.Time)
	}
	s.expires.Store(&expires)
	before := len(s.entries)
	maps.DeleteFunc(s.entries, func(name string, _ *summaryEntry) bool { _, exists := revisions[name]; return !exists })
	return changed || len(s.entries) != before
}

func (c *view) summarize(v store.View, name string) (summaries []*AppSummary, adopts bool, expires deadline) {
	named := c.appsNamed(v, name)
	adopts = named.dependsOnOwners
	for _, a := range named.apps {
		m := findManaged(v, c.status, a)
		records := m.walk(v)
		expires.advanceTo(a.verdict.expires)
		summary := &AppSummary{
			Name: name, Namespace: a.namespace, Source: a.source.String(), Destination: a.home(),
			Health: m.health(), Readiness: m.readiness(v, c, records),
			Stale: c.status.Stale(m.trust.Join(trustIn(c.status, records))),
		}
		for running := range podImages(records) {
			summary.Images = append(summary.Images, image.Short(running.Name))
		}
		slices.Sort(summary.Images)
		summary.Images = slices.Compact(summary.Images)
		summaries, adopts = append(summaries, summary), adopts || m.adopts(records)
	}
	return summaries, adopts, expires
}

// adopts reports whether a tree, parents first, may have objects whose changes are put down to another app or to none.
func (m *managed) adopts(tree []*store.Record) bool {
	unmarked := func(r *store.Record) bool { return r.App.String() != m.name && !slices.Contains(m.deployers, r) }
	if len(m.absent) > 0 || slices.ContainsFunc(m.live, unmarked) {
		return true
	}
	for i := 1; i < len(tree); i++ {
		if r := tree[i]; !r.Owners.IsZero() && (r.Tracked() || tree[i-1].Namespace != r.Namespace) {
			return true
		}
	}
	return false
}

// podImages yields the images of the Pods that have not finished, once for each run of like Pods.
func podImages(records []*store.Record) iter.Seq[store.Image] {
	return func(yield func(store.Image) bool) {
		var last store.List
		for _, r := range records {
			if r.Pod == nil || r.Images == last || r.Finished() {
				continue
			}
			last = r.Images
			for running := range r.Images.Images() {
				if !yield(running) {
					return
				}
			}
		}
	}
}

func (a *AppSummary) equal(b *AppSummary) bool {
	return a.Namespace == b.Namespace && a.Source == b.Source && a.Destination == b.Destination && a.Stale == b.Stale &&
		a.Health.Status == b.Health.Status && a.Health.Message == b.Health.Message &&
		slices.Equal(a.Images, b.Images) && proto.Equal(a.Readiness, b.Readiness)
}
