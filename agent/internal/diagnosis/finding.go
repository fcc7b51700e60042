// Package diagnosis finds the deepest failing objects of an app, and says what is wrong
// with each. It only states what objects and Events say, and does no I/O of its own.
package diagnosis

import (
	"regexp"
	"strings"
	"time"

	"github.com/shoal-fleet/shoal/agent/internal/eventlog"
	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/display"
)

const maxMessageBytes = 1000

// Cluster is what a diagnosis reads besides the app's records.
type Cluster interface {
	// Manifest returns an object as JSON, or nil if that cannot be had.
	Manifest(*store.Record) []byte
	// Events returns the Warning Events about an object, newest first.
	Events(*store.Record) []*eventlog.Event
	// Find returns an object, or else whether it is known not to exist.
	Find(store.Key) (_ *store.Record, absent bool)
}

// Rank orders findings. What can bring the others about comes first. The values are part of the protocol between members.
type Rank uint8

// The ranks.
const (
	// Infrastructure is what the app runs on.
	Infrastructure Rank = 10 * (iota + 1)
	// Prerequisite is something that a container needs in order to start.
	Prerequisite
	// Crash is a container that starts and ends.
	Crash
	// Refusal is an object that cannot be made or placed.
	Refusal
	// Symptom is a failure that tells nothing of its own cause.
	Symptom
	// Waiting is what may pass by itself.
	Waiting
	// Aside is what is over, or does not count toward the app's health.
	Aside
)

// Finding is one thing that is wrong with one object.
type Finding struct {
	// Key names the object. Object is nil if it does not exist.
	Key    store.Key
	Object *store.Record
	// Related are the other objects that have a part in it: its owners, and what it uses.
	Related []store.Key

	Rank            Rank
	Reason, Message string
	// subject stands for the message in the signature, where messages about one cause differ.
	subject string
	// Since is what the object itself tells, and may be zero. OrEarlier means that it tells only of the latest failure.
	Since     time.Time
	OrEarlier bool

	Container string
	Restarts  int32
	// Log is "current" or "previous", for a container that has run.
	Log string
}

// incidental matches what differs between two Pods or clusters that fail alike: addresses, IDs and generated names.
var incidental = regexp.MustCompile(
	`\b\d{1,3}(\.\d{1,3}){3}(:\d{5})?\b|\[[0-9a-f]*:[0-9a-f:]+\]|\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|` +
		`\b[0-9a-f]{32,}\b|(-[bcdfghj-np-tv-xz24-9]{6,10})?-[bcdfghj-np-tv-xz24-9]{5}\b|\d{4}-\d\d-\d\dT[\d:.]+Z`)

var numbers = regexp.MustCompile(`\d+`)

// Gist is a message about an object, without what is incidental.
func Gist(message, name string) string {
	// A name is only taken out where it stands for the object, since a short one may also be an image's or a word.
	message = strings.NewReplacer(`"`+name+`"`, "*", "pod="+name, "*", "pod "+name, "*", "Pod "+name, "*").Replace(message)
	return incidental.ReplaceAllString(message, "*")
}

// Signature is equal for findings that are one cause.
func (f *Finding) Signature() string {
	if f.subject != "" {
		return f.Reason + " " + f.subject
	}
	return f.Reason + " " + Gist(f.Message, f.Key.Name)
}

// uncounted is for messages whose numbers are counts, which differ by cluster and by the minute.
func uncounted(message, name string) string {
	return numbers.ReplaceAllString(Gist(message, name), "#")
}

func oneLine(text string) string {
	return display.Excerpt(strings.Join(strings.Fields(text), " "), 0, maxMessageBytes)
}

// newest returns the first of some Events that was seen after a time and passes a test, or nil.
func newest(events []*eventlog.Event, after time.Time, test func(*eventlog.Event) bool) *eventlog.Event {
	for _, e := range events {
		if !e.LastSeen.Before(after) && test(e) {
			return e
		}
	}
	return nil
}
