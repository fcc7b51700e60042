// Package report turns an agent's views into the changes that one hub has not heard of.
package report

import (
	"bytes"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/agent/internal/view"
	"github.com/shoal-fleet/shoal/agent/livestate"
	"github.com/shoal-fleet/shoal/internal/health"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/internal/version"
)

const (
	// Interval is the time between calls of Report, and so the longest that a change takes to leave.
	Interval  = 200 * time.Millisecond
	heartbeat = 500 * time.Millisecond
	// appsPerReport keeps the first report of a large agent in pieces.
	appsPerReport = 5000
)

// Identity is what an agent says of itself in every report.
type Identity struct {
	Name, Fleet string
	Copies      int
	// Capacity follows Go's memory limit, which may change.
	Capacity func() uint64
}

// Reporter tells one hub what has changed since it last did.
type Reporter struct {
	Identity
	send   func(*peer.AgentReport) error
	header *peer.AgentReport
	sentAt time.Time
	// reported has the clusters of view.
	view     *view.View
	reported map[string]*reported
	// namespacedApps is false for a hub that knows an app by its name alone.
	namespacedApps bool
}

type reported struct {
	held view.Holding
	// current means that the rest was made from held, when its cache was at revision.
	current  bool
	revision livestate.Revision
	// holding is encoded, since proto.Equal is slow.
	holding     []byte
	apiVersions []string
	apps        []*livestate.AppSummary
	positions   []livestate.Position
}

// New returns a reporter whose hub knows nothing yet.
func New(self Identity, namespacedApps bool, send func(*peer.AgentReport) error) *Reporter {
	return &Reporter{Identity: self, send: send, reported: map[string]*reported{}, namespacedApps: namespacedApps}
}

// Report sends what has changed, or a heartbeat if one is due.
func (r *Reporter) Report(v *view.View) error {
	header := &peer.AgentReport{
		Name: r.Name, Fleet: r.Fleet, Version: version.String(), State: uint32(v.State), PlacementHash: v.PlacementHash,
		Participants: uint32(v.Participants), Copies: uint32(r.Copies), Capacity: r.Capacity(), Warnings: v.Warnings, Level: peer.Level,
	}
	message, apps := proto.CloneOf(header), 0
	released := r.follow(v)
	for _, last := range r.reported {
		change := r.changeIn(last)
		if change == nil {
			continue
		}
		message.Holdings = append(message.Holdings, change)
		apps += len(change.Apps)
		if apps >= appsPerReport {
			if err := r.send(message); err != nil {
				return err
			}
			message, apps, r.header = proto.CloneOf(header), 0, nil
		}
	}
	message.Released = released
	if len(message.Holdings)+len(message.Released) == 0 && proto.Equal(header, r.header) && time.Since(r.sentAt) < heartbeat {
		return nil
	}
	r.header, r.sentAt, message.Complete = header, time.Now(), true
	return r.send(message)
}

// follow takes in a view, and returns the clusters that it no longer has.
func (r *Reporter) follow(v *view.View) (released []string) {
	if v == r.view {
		return nil
	}
	r.view = v
	for id, held := range v.Holdings {
		if r.reported[id] == nil {
			r.reported[id] = &reported{}
		}
		if last := r.reported[id]; last.held != held {
			last.held, last.current = held, false
		}
	}
	for id := range r.reported {
		if len(r.reported) == len(v.Holdings) {
			break
		} else if _, held := v.Holdings[id]; !held {
			delete(r.reported, id)
			released = append(released, id)
		}
	}
	return released
}

// changeIn returns nil if the hub knows all there is.
func (r *Reporter) changeIn(last *reported) *peer.Holding {
	s := last.held
	if last.current && (s.Cache == nil || s.Cache.IsAt(last.revision)) {
		return nil
	}
	last.current = true
	if s.Cache != nil {
		last.revision = s.Cache.Revision()
	}
	now := reported{held: s, current: true, revision: last.revision}
	change := s.Describe()
	if change.Phase == peer.Phase_PHASE_SERVING {
		// Positions come second, so that they cover every change that the apps show.
		now.apps = s.Cache.Apps()
		now.positions = s.Cache.Positions()
	}
	if info := change.Info; info != nil {
		now.apiVersions, info.ApiVersions = info.ApiVersions, nil
	}
	now.holding, _ = proto.Marshal(change) // what cannot be encoded fails when it is sent
	sameVersions := identical(now.apiVersions, last.apiVersions)
	sameContent := identical(now.apps, last.apps) && identical(now.positions, last.positions)
	if sameVersions && sameContent && bytes.Equal(now.holding, last.holding) {
		return nil
	}
	change.ApiVersionsChanged = !sameVersions
	if !sameVersions && change.Info != nil {
		change.Info.ApiVersions = now.apiVersions
	}
	change.Apps, change.RemovedApps = diffApps(last.apps, now.apps)
	if !r.namespacedApps {
		change.Apps = worstOfEachName(change.Apps)
	}
	change.Positions = movedPositions(last.positions, now.positions)
	*last = now
	return change
}

// identical reports whether two slices are the very same.
func identical[T any](a, b []T) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }

// diffApps returns all the apps of each name that has changed, and the names that are gone.
func diffApps(before, after []*livestate.AppSummary) (changed []*peer.AppState, removed []string) {
	if identical(before, after) {
		return nil, nil
	}
	for len(before) > 0 || len(after) > 0 {
		var name string
		if len(after) == 0 || (len(before) > 0 && before[0].Name < after[0].Name) {
			name = before[0].Name
		} else {
			name = after[0].Name
		}
		var was, is []*livestate.AppSummary
		was, before = cutNamed(before, name)
		is, after = cutNamed(after, name)
		if len(is) == 0 {
			removed = append(removed, name)
		} else if !slices.Equal(was, is) {
			for _, app := range is {
				changed = append(changed, &peer.AppState{
					Name: app.Name, Namespace: app.Namespace, Source: app.Source, Destination: app.Destination,
					Health: app.Health, Images: app.Images, Stale: app.Stale, Readiness: app.Readiness,
				})
			}
		}
	}
	return changed, removed
}

func cutNamed(apps []*livestate.AppSummary, name string) (named, rest []*livestate.AppSummary) {
	end := 0
	for end < len(apps) && apps[end].Name == name {
		end++
	}
	return apps[:end], apps[end:]
}

// worstOfEachName keeps a Healthy app from hiding its namesake from a hub of an older release.
func worstOfEachName(apps []*peer.AppState) (merged []*peer.AppState) {
	for _, app := range apps {
		if len(merged) == 0 || merged[len(merged)-1].Name != app.Name {
			merged = append(merged, app)
			continue
		}
		first := merged[len(merged)-1]
		known, _ := health.ParseStatus(first.Health.Status)
		if status, _ := health.ParseStatus(app.Health.Status); status > known {
			first.Health = app.Health
		}
		first.Stale = first.Stale || app.Stale
		first.Images = slices.Compact(slices.Sorted(slices.Values(slices.Concat(first.Images, app.Images))))
	}
	return merged
}

// movedPositions returns those that differ, and an empty one for each that is gone.
func movedPositions(before, after []livestate.Position) (moved []*peer.Position) {
	if identical(before, after) {
		return nil
	}
	for _, p := range after {
		if old, _ := store.FindPosition(before, p.Scope); old.Changed != p.Changed || old.Reached != p.Reached {
			moved = append(moved, &peer.Position{Scope: p.Scope, Changed: p.Changed, Reached: p.Reached})
		}
	}
	for _, old := range before {
		if _, stays := store.FindPosition(after, old.Scope); !stays {
			moved = append(moved, &peer.Position{Scope: old.Scope})
		}
	}
	return moved
}
