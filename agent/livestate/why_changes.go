package livestate

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/shoal-fleet/shoal/agent/internal/diagnosis"
	"github.com/shoal-fleet/shoal/agent/internal/journal"
	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/health"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/protocol"
)

const (
	// changeLead is how long before a failure a change counts as just before it.
	changeLead = time.Hour
	// changeSlack allows for times in whole seconds, and for kinds having separate watches.
	changeSlack = 2 * time.Second
	// maxDiffs bounds the changes of one object that are looked into, since most are only of its status.
	maxDiffs = 500
)

// bookkeeping is what controllers write outside status.
var bookkeeping = []string{
	"status", "metadata.finalizers", `metadata.annotations["deployment.kubernetes.io/revision"]`,
	`metadata.annotations["deprecated.daemonset.template.generation"]`,
}

// onset is when an object began to fail. History is believed before the object, whose conditions tell only of the latest failure.
func (c *view) onset(f diagnosis.Finding) (_ time.Time, orEarlier bool) {
	if f.Object == nil {
		return f.Since, f.OrEarlier
	}
	since, created := f.Since, time.Unix(f.Object.Created, 0)
	if !since.IsZero() {
		since = later(since, created)
	}
	// These failures have a time of their own.
	if c.journal == nil || f.Rank == diagnosis.Aside || f.Rank == diagnosis.Infrastructure || f.Reason == "Terminating" {
		return since, f.OrEarlier
	}
	o, _ := c.journal.Object(journal.ID(f.Object))
	switch at, seen := failingSince(o.Entries); {
	case seen:
		return at.Std(), false
	case at != 0 && (since.IsZero() || at.Std().Before(since)):
		return at.Std(), true
	}
	return since, f.OrEarlier
}

// failingSince returns the start of an object's present failure, and whether that start was seen. A container
// that keeps crashing is ready for a moment each time, so a short recovery from Degraded does not end a failure.
func failingSince(entries []journal.Entry) (at journal.Time, seen bool) {
	for _, e := range slices.Backward(entries) {
		wasWell, isWell := e.Previous <= health.Healthy, e.Health <= health.Healthy
		switch {
		case !isWell:
			at, seen = e.Time, wasWell && !e.Found
		case wasWell:
		case e.Previous != health.Degraded || at == 0 || at.Std().Sub(e.Time.Std()) > diagnosis.RecoveryTime:
			return at, seen
		default:
			at, seen = e.Time, false
		}
	}
	return at, seen
}

// changeFinder finds what was done to an app before it failed.
type changeFinder struct {
	*view
	values bool
	// changed gives the objects that people and tools write, and no controller owns.
	changed func() []journal.Object
	// made has the changes of each object that has been looked into, newest first.
	made map[*store.Record][]*protocol.Change
}

func newChangeFinder(c *view, values bool) *changeFinder {
	changed := sync.OnceValue(func() []journal.Object {
		return slices.DeleteFunc(c.changedObjects(nil, 0), func(o journal.Object) bool {
			kind := o.Last.Type.GroupKind
			return !o.Last.Owners.IsZero() && !o.Last.Tracked() && kind != store.Secrets && kind.Kind != "ConfigMap"
		})
	})
	return &changeFinder{view: c, values: values, changed: changed, made: map[*store.Record][]*protocol.Change{}}
}

// before gives the changes just before a cause's objects failed. If there were none, it gives the last that there was.
func (x *changeFinder) before(ctx context.Context, c *cause) (changes []*protocol.Change, note string, _ error) {
	if x.journal == nil {
		return nil, "Changes are not known, since " + errNoHistory.Error(), nil
	}
	first, last := cmp.Or(c.findings[0].Since, time.Now()), time.Time{}
	related, apps := map[store.Key]bool{}, map[string]bool{}
	for _, f := range c.findings {
		last, related[f.Key], apps[f.subject.selector] = later(last, cmp.Or(f.Since, time.Now())), true, true
		for _, key := range f.Related {
			related[key] = true
		}
	}
	changes, err := x.candidates(ctx, apps, related, last.Add(changeSlack))
	if err != nil {
		return nil, "", err
	}
	start := first.Add(-changeLead)
	slices.SortFunc(changes, peer.CompareChanges)
	if old := slices.IndexFunc(changes, func(c *protocol.Change) bool { return c.Time.AsTime().Before(start) }); old >= 0 {
		changes = changes[:max(old, 1)]
	}
	slices.SortStableFunc(changes, func(a, b *protocol.Change) int { return remoteness(a, related) - remoteness(b, related) })
	changes = changes[:min(len(changes), peer.MaxCauseChanges)]
	slices.SortFunc(changes, peer.CompareChanges)
	return changes, x.note(changes, start, last, related), nil
}

func (x *changeFinder) candidates(
	ctx context.Context, apps map[string]bool, related map[store.Key]bool, until time.Time,
) (all []*protocol.Change, _ error) {
	var matchers []*changeMatcher
	for app := range apps {
		query, err := NewQuery(&protocol.SearchRequest{App: app})
		if err != nil {
			return nil, err
		}
		matchers = append(matchers, newChangeMatcher(query.matcher(x.view), false))
	}
	for _, o := range x.changed() {
		id := journal.IdentityOf(o.Last)
		inApp := func(m *changeMatcher) bool { return m.matchesApps(id, &o.Entries[len(o.Entries)-1]) }
		if !related[id.Key()] && !slices.ContainsFunc(matchers, inApp) {
			continue
		}
		for _, change := range x.changesOf(o) {
			if !change.Time.AsTime().After(until) {
				all = append(all, change)
			}
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	return all, nil
}

// remoteness says how much less likely than others a change is to matter. It keeps an
// autoscaler, or a release that touches many objects, from hiding the change to what has failed.
func remoteness(change *protocol.Change, related map[store.Key]bool) int {
	key := store.Key{GroupKind: store.GroupKind{Group: change.Group, Kind: change.Kind}, Namespace: change.Namespace, Name: change.Name}
	switch {
	case len(change.Changes) == 1 && change.Changes[0].Path == "spec.replicas":
		return 2
	case !related[key]:
		return 1
	}
	return 0
}

func (x *changeFinder) changesOf(o journal.Object) []*protocol.Change {
	if made, known := x.made[o.Last]; known {
		return made
	}
	var made []*protocol.Change
	diffs := 0
	for i, change := range o.Backward(&x.manager.packer) {
		if change.Noise || !x.showsEntry(o, i) {
			continue
		}
		diffs++
		if diffs > maxDiffs {
			break
		}
		item := describeChange(x.id, change)
		if change.Type != journal.Modified || x.describeIntent(item, change) {
			made = append(made, item)
		}
	}
	x.made[o.Last] = made
	return made
}

// describeIntent fills in the fields that a controller has not merely reported, and says whether there are any.
func (x *changeFinder) describeIntent(item *protocol.Change, change journal.Change) bool {
	fieldDiffer{values: x.values, packer: &x.manager.packer}.describe(item, change)
	if item.Message != "" {
		// Without a manifest, only a kind with no status is known to have been changed by someone.
		return item.Group == "" && (item.Kind == "ConfigMap" || item.Kind == "Secret")
	}
	item.Changes = slices.DeleteFunc(item.Changes, func(field *protocol.FieldChange) bool {
		if strings.HasPrefix(field.Path, "status.") {
			item.MoreChanges = 0 // status comes last
		}
		return slices.ContainsFunc(bookkeeping, func(path string) bool {
			rest, below := strings.CutPrefix(field.Path, path)
			return below && (rest == "" || rest[0] == '.' || rest[0] == '[')
		})
	})
	return len(item.Changes) > 0
}

// note says that nothing was changed only where history has seen all of the time before.
func (x *changeFinder) note(changes []*protocol.Change, from, to time.Time, related map[store.Key]bool) string {
	since, gaps := x.journalSpan()
	recent := len(changes) > 0 && !changes[0].Time.AsTime().Before(from)
	if recent {
		from = changes[0].Time.AsTime()
	}
	for _, gap := range gaps {
		concerns := gap.Scope.Kind == ""
		for key := range related {
			concerns = concerns ||
				(key.GroupKind == gap.Scope.GroupKind && (gap.Scope.Namespace == "" || gap.Scope.Namespace == key.Namespace))
		}
		if concerns && gap.To.Std().After(from) && gap.From.Std().Before(to) {
			return "History has a gap up to " + gap.To.Std().Format(time.RFC3339) + ", so changes may be missing"
		}
	}
	switch {
	case recent:
		return ""
	case since.Std().After(from):
		return "History begins at " + since.Std().Format(time.RFC3339) + ", so earlier changes are not known"
	}
	return peer.NothingChanged
}
