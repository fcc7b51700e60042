package fleet

import (
	"slices"
	"strings"
	"unique"

	"google.golang.org/protobuf/proto"

	"github.com/shoal-fleet/shoal/internal/health"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/protocol"
)

// appState is what is known of an app, but for its name.
type appState struct {
	namespace, source, destination, message string
	// details is an encoded peer.AppState with the images and the readiness, which few answers need.
	details unique.Handle[string]
	health  health.Status
	stale   bool
}

// reportedApp shares its state with its other copies, and with every app that is like it.
type reportedApp struct {
	name  string
	state unique.Handle[appState]
}

func newReportedApp(app *peer.AppState) reportedApp {
	status, known := health.ParseStatus(app.Health.GetStatus())
	if !known {
		status = health.Unknown
	}
	details, _ := proto.Marshal(&peer.AppState{Images: app.Images, Readiness: app.Readiness}) // it has just been decoded
	return reportedApp{app.Name, unique.Make(appState{
		namespace: app.Namespace, source: app.Source, destination: app.Destination, message: app.Health.GetMessage(),
		details: unique.Make(string(details)), health: status, stale: app.Stale,
	})}
}

// unpack gives no readiness for an agent of an older release.
func (s appState) unpack() (images []string, readiness *protocol.Readiness) {
	details := &peer.AppState{}
	if s.details != (unique.Handle[string]{}) {
		_ = proto.Unmarshal([]byte(s.details.Value()), details) // it was encoded here
	}
	return details.Images, details.Readiness
}

// appList is one holder's apps of one cluster.
type appList struct {
	// items is in the order of name.
	items []reportedApp
	// counts is by health, and revision changes with any app.
	counts   [health.Unknown + 1]uint32
	revision uint64
}

func (l *appList) span(name string) (start, end int) {
	start, _ = slices.BinarySearchFunc(l.items, name, func(a reportedApp, name string) int { return strings.Compare(a.name, name) })
	for end = start; end < len(l.items) && l.items[end].name == name; {
		end++
	}
	return start, end
}

func (l *appList) named(name string) []reportedApp {
	start, end := l.span(name)
	return l.items[start:end]
}

// update replaces all the apps of each name that is given. It tells count by how many those of a name have grown.
func (l *appList) update(changed []*peer.AppState, removed []string, count func(name string, more int)) {
	replace := func(name string, apps []reportedApp) {
		start, end := l.span(name)
		for _, old := range l.items[start:end] {
			l.counts[old.state.Value().health]--
		}
		for i, app := range apps {
			l.counts[app.state.Value().health]++
			if start < end {
				apps[i].name = l.items[start].name // so that the index and the list keep one copy of it
			}
		}
		l.items = slices.Replace(l.items, start, end, apps...)
		l.revision++
		count(name, len(apps)-(end-start))
	}
	for _, name := range removed {
		replace(name, nil)
	}
	if l.items == nil {
		l.items = make([]reportedApp, 0, len(changed))
	}
	slices.SortStableFunc(changed, func(a, b *peer.AppState) int { return strings.Compare(a.Name, b.Name) })
	var namesakes []reportedApp
	for i, app := range changed {
		namesakes = append(namesakes, newReportedApp(app))
		if i+1 == len(changed) || changed[i+1].Name != app.Name {
			replace(app.Name, namesakes)
			namesakes = namesakes[:0]
		}
	}
}
