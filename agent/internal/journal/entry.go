// Package journal remembers the changes to one cluster's objects, each with what undoes it.
// A journal belongs to the cluster and not to a mirror, so it outlives relists and
// resyncs, and it travels in a snapshot. A change is known by its object's UID and
// resource version, so hearing of one twice is harmless.
package journal

import (
	"fmt"
	"strings"
	"time"
	"unsafe"

	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/health"
	"github.com/shoal-fleet/shoal/internal/settings"
)

// Time is in Unix microseconds, which is what PostgreSQL keeps.
type Time int64

// At returns 0 for the zero time.
func At(t time.Time) Time {
	if t.IsZero() {
		return 0
	}
	return Time(t.UnixMicro())
}

// Std returns the time in UTC.
func (t Time) Std() time.Time { return time.UnixMicro(int64(t)).UTC() }

// Scan reads a column of a database. Null is 0.
func (t *Time) Scan(value any) error {
	at, is := value.(time.Time)
	*t = At(at)
	if !is && value != nil {
		return fmt.Errorf("a %T is not a time", value)
	}
	return nil
}

// Type is the sort of a change, as the API names it.
type Type uint8

// The types. The values are part of the snapshot format.
const (
	Added Type = iota
	Modified
	Deleted
)

func (t Type) String() string { return [...]string{"ADDED", "MODIFIED", "DELETED"}[t] }

// Entry is one change.
type Entry struct {
	Time Time
	// Version is the object's resource version after the change, or 0 if that is no number.
	Version uint64
	Manager store.Symbol
	// Former is the app that the object has left by this change, if any.
	App, Former App
	// SecretKeys are those whose values changed, which the masked manifests do not show.
	SecretKeys store.List
	// undo is the encoding of the state before, and its delta from the state after.
	undo string

	Type             Type
	Health, Previous health.Status
	// Found means that the change was not seen as it happened, so that it may be earlier than Time.
	Found bool
	// Noise means that only heartbeats, versions or ignored fields changed.
	Noise bool
	// Moved means that the object was in Former before, which may be no app.
	Moved bool
}

// AppBefore returns the app that the object was in before the change.
func (e *Entry) AppBefore() App {
	if e.Moved {
		return e.Former
	}
	return e.App
}

func (e *Entry) bytes() int64 { return int64(unsafe.Sizeof(*e)) + int64(len(e.undo)) }

// App is an object's app at the time of a change. It is zero for none.
type App struct{ symbol store.Symbol }

// NewApp takes the namespace of the app's mark.
func NewApp(name, namespace string, source settings.Source) App {
	if name == "" {
		return App{}
	}
	return App{store.Intern(string([]byte{byte(source)}) + strings.ReplaceAll(namespace, "/", "") + "/" + name)}
}

// AppOf returns the app of a root, which may be nil.
func AppOf(root *store.Record) App {
	if root == nil {
		return App{}
	}
	return NewApp(root.App.String(), root.MarkNamespace(), root.Source())
}

// Parts returns what was given to NewApp.
func (a App) Parts() (name, namespace string, source settings.Source) {
	text := a.symbol.String()
	if text == "" {
		return "", "", 0
	}
	namespace, name, _ = strings.Cut(text[1:], "/")
	return name, namespace, settings.Source(text[0])
}

// Name is "" for no app.
func (a App) Name() string {
	name, _, _ := a.Parts()
	return name
}

// NotRead is the reason of a gap in a kind that was not followed at all.
const NotRead = "it was not being read"

// Gap is a span of time in which changes to some objects were not seen.
type Gap struct {
	From, To Time
	// Scope has no kind if the gap is of the whole cluster.
	Scope  store.Scope
	Reason string
}
