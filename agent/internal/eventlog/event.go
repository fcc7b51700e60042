// Package eventlog keeps a bounded log of one cluster's Warning Events. It does no I/O.
package eventlog

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/shoal-fleet/shoal/agent/internal/digest"
	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/display"
)

const (
	maxMessageBytes = 1024
	maxNameBytes    = 253
)

// Event never changes once it is in a log. Its fields are part of the snapshot format.
type Event struct {
	UID string
	// Namespace is the Event's own. That of a cluster-scoped object's Event is usually "default".
	Namespace string
	Object    store.Key
	ObjectUID string
	// Container is set for an Event about one of a Pod's.
	Container               string
	Reason, Message, Source string
	Count                   uint32
	// FirstSeen and LastSeen are by the clock of whoever reported it, and ReceivedAt is by the agent's.
	FirstSeen, LastSeen, ReceivedAt time.Time
	// App and Root say where the object belonged when the Event came, since it may be gone by now.
	App  string
	Root store.Key
}

// Decode reads a core Event. It returns its version, and no Event for one that is not to be kept.
func Decode(encoding store.Encoding, raw []byte, now time.Time) (_ *Event, version string, err error) {
	var in corev1.Event
	if encoding == store.Protobuf {
		err = in.Unmarshal(raw)
	} else {
		err = json.Unmarshal(raw, &in)
	}
	if err != nil {
		return nil, "", fmt.Errorf("%w: an Event does not decode", digest.ErrDamaged)
	}
	about := in.InvolvedObject
	// Whoever may write Events in one namespace must not speak for the objects of another.
	if in.Type != corev1.EventTypeWarning || (about.Namespace != "" && about.Namespace != in.Namespace) {
		return nil, in.ResourceVersion, nil
	}
	name := func(text string) string { return clip(text, maxNameBytes) }
	apiVersion, _ := schema.ParseGroupVersion(about.APIVersion)
	series := cmp.Or(in.Series, &corev1.EventSeries{})
	_, container, _ := strings.Cut(strings.TrimSuffix(about.FieldPath, "}"), "{")
	e := &Event{
		UID: name(cmp.Or(string(in.UID), in.Namespace+"/"+in.Name)), Namespace: name(in.Namespace),
		Object: store.Key{
			GroupKind: store.GroupKind{Group: name(apiVersion.Group), Kind: name(about.Kind)},
			Namespace: name(about.Namespace), Name: name(about.Name),
		},
		ObjectUID: name(string(about.UID)), Container: name(container),
		Reason: name(in.Reason), Message: clip(strings.TrimSpace(in.Message), maxMessageBytes),
		Source: name(cmp.Or(in.ReportingController, in.Source.Component)), Count: uint32(max(cmp.Or(series.Count, in.Count), 1)),
		ReceivedAt: now,
	}
	e.LastSeen = firstTime(series.LastObservedTime.Time, in.LastTimestamp.Time, in.EventTime.Time, in.CreationTimestamp.Time, now)
	e.FirstSeen = firstTime(in.FirstTimestamp.Time, in.EventTime.Time, e.LastSeen)
	return e, in.ResourceVersion, nil
}

// firstTime passes over times that are unset, or too odd to be written down.
func firstTime(times ...time.Time) time.Time {
	for _, at := range times {
		if at.Unix() > 0 && at.Year() < 2200 {
			return at.UTC()
		}
	}
	return time.Time{}
}

func clip(text string, limit int) string { return display.Excerpt(store.Text(text), 0, limit) }

// Compare puts the newest first.
func Compare(a, b *Event) int {
	return cmp.Or(b.LastSeen.Compare(a.LastSeen), cmp.Compare(a.UID, b.UID))
}

// IsAbout tells a record from an earlier object of its name. Kubelets write a Node's name as its UID.
func (e *Event) IsAbout(r *store.Record) bool {
	return r != nil && e.Object == r.Key() && (e.ObjectUID == "" || e.ObjectUID == r.UID() || e.ObjectUID == r.Name())
}

// Tied returns the Event with the app that its object is in now, or itself if that is not known.
func (e *Event) Tied(v store.View) *Event {
	r := v.Get(e.Object)
	if !e.IsAbout(r) {
		return e
	}
	root := v.Root(r)
	if root == nil || (root.App.String() == e.App && root.Key() == e.Root) {
		return e
	}
	tied := *e
	// A record's name would keep more than itself in memory.
	tied.App, tied.Root = root.App.String(), root.Key()
	tied.Root.Name = strings.Clone(tied.Root.Name)
	return &tied
}

// recency does not let a clock that is ahead keep an Event from being dropped.
func (e *Event) recency() time.Time {
	if e.LastSeen.After(e.ReceivedAt) {
		return e.ReceivedAt
	}
	return e.LastSeen
}

func (e *Event) bytes() int64 {
	const fixed = 600
	return int64(fixed + len(e.Message) + len(e.Reason) + len(e.Source) + len(e.Object.Name))
}
