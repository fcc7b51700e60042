// Package digest reduces an object, as the API server sends it, to a compact
// record: its owners, app, information and health. Built-in kinds arrive as
// protobuf, of which only the fields that matter are decoded; the rest arrive
// as JSON and are read in place. Secret values end here.
package digest

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/health"
	"github.com/shoal-fleet/shoal/internal/settings"
)

// CompiledMinor is the Kubernetes minor version of the compiled types. Protobuf
// from a newer server may have fields that they would drop.
const CompiledMinor = 37

var (
	// ErrNameless is the error for a well-formed object that cannot be stored.
	ErrNameless = errors.New("an object has no usable metadata.name")
	// ErrDamaged is the error for bytes that no API server writes.
	ErrDamaged = errors.New("the response is malformed")
)

// Digester holds what all kinds share. It is safe for concurrent use.
type Digester struct {
	Settings *settings.Settings
	Checks   *health.Checks
	// Key makes the digests that stand for Secret values.
	Key    []byte
	Packer *store.Packer
	// ArgoCDOnly ignores the marks of Helm and Flux where there is an argocd-cm.
	ArgoCDOnly bool
}

// Reducer reduces objects of one type. It is safe for concurrent use.
type Reducer struct {
	*Digester
	typ    *store.Type
	check  *health.Check
	ignore *settings.Ignore
	// goType is nil unless the kind is built in.
	goType      reflect.Type
	statusField int
	reader      *typedReader
	// template is nil for a kind that makes no Pods.
	template *template
	// lossy means that a manifest would lose fields on its way through goType.
	lossy bool

	// RootsOnly keeps only the manifests that apps and diffs need. Sibling, if set, finds one to pack against.
	RootsOnly bool
	Sibling   func(*store.Record) store.Manifest
}

// For returns the Reducer of a type, on a server of the given minor version.
func (d *Digester) For(t *store.Type, serverMinor int) *Reducer {
	gvk := gvkOf(t)
	r := &Reducer{Digester: d, typ: t, check: d.Checks.For(gvk), ignore: d.Settings.IgnoredUpdates(t.Group, t.Kind)}
	if object, err := scheme.Scheme.New(gvk); err == nil {
		r.goType = reflect.TypeOf(object).Elem()
		r.statusField, _, _ = protoField(r.goType, "status")
		r.reader = typedReaders()[r.goType]
		r.lossy = serverMinor > CompiledMinor
	}
	r.template = templateOf(t.GroupKind, r.goType)
	return r
}

func gvkOf(t *store.Type) schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: t.Group, Version: t.Version, Kind: t.Kind}
}

// Prefers returns the encoding to ask the server for.
func (r *Reducer) Prefers() store.Encoding {
	// Pods and ReplicaSets are many and are seldom roots, so if only roots are kept,
	// they stay protobuf on a newer server, and the manifest of such a root is read live.
	seldomRoot := r.RootsOnly && (r.typ.GroupKind == store.Pods || r.typ.Kind == "ReplicaSet")
	oldVersion := r.typ.Version != "v1" && r.reader == nil
	if r.goType == nil || r.check.Scripted() || oldVersion || (r.lossy && !seldomRoot) {
		return store.JSON
	}
	return store.Protobuf
}

// object is one object being reduced. Its strings are views of raw.
type object struct {
	meta
	encoding store.Encoding
	raw      []byte
	record   *store.Record
	podIP    string

	list, facts store.ListBuilder
	buffer      []byte
	images      []store.Image
}

var objects = sync.Pool{New: func() any { return new(object) }}

const maxPooledBuffer = 256 << 10

func (o *object) release() {
	o.meta.reset()
	o.raw, o.record, o.podIP = nil, nil, ""
	o.list, o.facts = o.list[:0], o.facts[:0]
	if cap(o.buffer) > maxPooledBuffer {
		o.buffer = nil
	}
	objects.Put(o)
}

func parse(encoding store.Encoding, raw []byte) (*object, error) {
	o := objects.Get().(*object)
	o.encoding, o.raw = encoding, raw
	read := o.meta.readJSON
	if encoding == store.Protobuf {
		read = o.meta.readProtobuf
	}
	if err := read(raw); err != nil {
		o.release()
		return nil, err
	}
	return o, nil
}

// Identify reads only which object raw is, as a deletion needs.
func (r *Reducer) Identify(encoding store.Encoding, raw []byte) (*store.Record, error) {
	o, err := parse(encoding, raw)
	if err != nil {
		return nil, err
	}
	defer o.release()
	record := r.newRecord(o)
	if !record.SetIdentity(o.name, o.uid, o.resourceVersion, "") {
		return nil, ErrNameless
	}
	return record, nil
}

// Bookmark reads a bookmark event's object. It reports whether the bookmark ends a streaming list.
func Bookmark(encoding store.Encoding, raw []byte) (version string, endsList bool, err error) {
	o, err := parse(encoding, raw)
	if err != nil {
		return "", false, err
	}
	defer o.release()
	return strings.Clone(o.resourceVersion), o.Annotation("k8s.io/initial-events-end") == "true", nil
}

// Reduce makes the record of one object, and retains nothing of raw. An object
// that is whole but cannot be understood gives an Unreadable record.
func (r *Reducer) Reduce(encoding store.Encoding, raw []byte) (*store.Record, error) {
	o, err := parse(encoding, raw)
	if err != nil {
		return nil, err
	}
	defer o.release()
	record := r.newRecord(o)
	o.record = record
	record.Labels = o.takeLabels()
	if err := r.describe(o); errors.Is(err, ErrDamaged) {
		return nil, err
	} else if err != nil {
		record.Flags |= store.Unreadable
		record.Health, record.HealthMessage = health.Unknown, store.Intern(store.Text("could not be read: "+err.Error()))
	}
	if o.name == "" || !record.SetIdentity(o.name, o.uid, o.resourceVersion, o.podIP) {
		return nil, ErrNameless
	}
	return record, nil
}

func (r *Reducer) newRecord(o *object) *store.Record {
	record := &store.Record{Type: r.typ, Created: o.created}
	if r.typ.Namespaced {
		record.Namespace = store.Intern(o.namespace)
	}
	return record
}

func (r *Reducer) describe(o *object) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	record := o.record
	record.Owners = r.takeOwners(o)
	marked := r.takeMark(o)
	if health.IsHook(o.annotations.lookup) {
		record.Flags |= store.Hook
	} else if o.Annotation("argocd.argoproj.io/hook") != "" {
		record.Flags |= store.Skipped
	}
	if o.Annotation("argocd.argoproj.io/ignore-healthcheck") == "true" {
		record.Flags |= store.HealthIgnored
	}
	keep := !r.RootsOnly || record.NeedsManifest()
	fingerprint := r.ignore != nil && (marked || r.typ.GroupKind == store.Applications ||
		o.annotatedTrue("argocd.argoproj.io/ignore-resource-updates"))

	r.addCommonFacts(o)
	if r.typ.GroupKind == store.Secrets {
		if err := r.maskSecret(o, keep || fingerprint || r.check.Scripted()); err != nil {
			return err
		}
	}
	if keep && (o.encoding == store.JSON || !r.lossy) {
		var sibling store.Manifest
		if r.Sibling != nil && !record.Owners.IsZero() {
			sibling = r.Sibling(record)
		}
		kept := o.withoutManagedFields()
		if o.encoding == store.JSON {
			kept = r.withType(kept)
		}
		record.Manifest = r.Packer.Pack(record, o.encoding, kept, sibling)
	}
	if err := r.assess(o); err != nil {
		return err
	}
	if r.template != nil {
		o.takeTemplateImages(r.template)
	}
	record.Facts = o.facts.Take()
	if fingerprint {
		record.Fingerprint = r.fingerprint(o)
	}
	return nil
}

// assess adds the kind's own information and the object's health.
func (r *Reducer) assess(o *object) error {
	var typed runtime.Object
	if r.reader != nil {
		var err error
		typed, err = r.reader.decode(o)
		if err != nil {
			return err
		}
		defer r.reader.recycle(typed)
		r.reader.describe(o, typed)
	} else if o.encoding == store.JSON {
		describeCustom(o, r.typ)
	}

	result, deleting := health.Deletion(o.deleting, o.finalizers)
	switch {
	case deleting:
	case typed != nil && !r.check.Scripted():
		result = r.check.Typed(typed)
	case o.encoding == store.JSON || r.check.Scripted():
		manifest, err := r.JSON(o.encoding, o.raw)
		if err != nil {
			return err
		}
		result = r.check.JSON(manifest)
	}
	o.record.Health, o.record.HealthMessage = result.Status, store.Intern(store.Text(result.Message))
	return nil
}

func (o *object) annotatedTrue(key string) bool {
	value := o.Annotation(key)
	if value == "" {
		return false
	}
	enabled, _ := strconv.ParseBool(value)
	return enabled
}
