package store

import (
	"cmp"
	"iter"
	"math"
	"strings"
	"unsafe"

	"github.com/shoal-fleet/shoal/internal/health"
)

// GroupKind names a kind in any version.
type GroupKind struct{ Group, Kind string }

// The kinds that the cache treats specially.
var (
	Pods         = GroupKind{"", "Pod"}
	Nodes        = GroupKind{"", "Node"}
	Secrets      = GroupKind{"", "Secret"}
	Endpoints    = GroupKind{"", "Endpoints"}
	Claims       = GroupKind{"", "PersistentVolumeClaim"}
	CRDs         = GroupKind{"apiextensions.k8s.io", "CustomResourceDefinition"}
	APIServices  = GroupKind{"apiregistration.k8s.io", "APIService"}
	Applications = GroupKind{"argoproj.io", "Application"}

	Kustomizations = GroupKind{"kustomize.toolkit.fluxcd.io", "Kustomization"}
	HelmReleases   = GroupKind{"helm.toolkit.fluxcd.io", "HelmRelease"}
)

// Compare orders kinds by group, then kind.
func (g GroupKind) Compare(other GroupKind) int {
	if order := strings.Compare(g.Group, other.Group); order != 0 {
		return order
	}
	return strings.Compare(g.Kind, other.Kind)
}

func (g GroupKind) String() string { return strings.TrimSuffix(g.Kind+"."+g.Group, ".") }

// Type is a kind in the version that is watched.
type Type struct {
	GroupKind
	Version    string
	Resource   string
	Namespaced bool
}

// APIVersion is the apiVersion field of the type's manifests.
func (t *Type) APIVersion() string { return strings.TrimPrefix(t.Group+"/"+t.Version, "/") }

// Key names an object within a cluster.
type Key struct {
	GroupKind
	Namespace, Name string
}

// Compare gives the order of every listing.
func (k Key) Compare(other Key) int {
	if order := k.GroupKind.Compare(other.GroupKind); order != 0 {
		return order
	}
	return cmp.Or(strings.Compare(k.Namespace, other.Namespace), strings.Compare(k.Name, other.Name))
}

func (k Key) String() string {
	return k.GroupKind.String() + " " + strings.TrimPrefix(k.Namespace+"/"+k.Name, "/")
}

// Flags are yes-or-no facts about an object.
type Flags uint8

const (
	// Hook marks a sync hook, which does not count toward its app's health.
	Hook Flags = 1 << iota
	// HealthIgnored marks an object that asks not to count toward its app's health.
	HealthIgnored
	// Unreadable marks an object of which only the metadata could be read.
	Unreadable
	// Skipped marks an object that Argo CD is told not to apply, and leaves out of its app's health.
	Skipped
	// ByLabel marks an object that an Application of its app's name would claim by its label.
	ByLabel

	// sourceShift is where the two bits of the mark's source begin.
	sourceShift = 6
)

// Record is what the cache keeps of an object. It never changes once stored.
type Record struct {
	Type      *Type
	Namespace Symbol
	// App is the name in the object's own mark. View.App also looks at its owners.
	App Symbol
	// Labels holds keys and values, Owners holds Owner fields, Facts holds Fact fields.
	Labels, Owners, Images, Facts List
	HealthMessage                 Symbol
	Pod                           *Pod
	// Created is in Unix seconds; 0 means unknown.
	Created int64
	// Fingerprint hashes all but the ignored fields; 0 means that every update counts.
	Fingerprint uint64
	Manifest    Manifest

	// The strings that are the object's alone share one allocation.
	identity                    string
	nameEnd, uidEnd, versionEnd uint16

	Health health.Status
	Flags  Flags
}

// Pod holds what only Pods have.
type Pod struct {
	Node, Phase, Reason Symbol
	// CPU and Memory are the effective requests, in milli-units.
	CPU, Memory       int64
	Restarts          uint32
	Ready, Containers uint16
}

// Finished reports whether the Pod has released what it requested.
func (p *Pod) Finished() bool {
	phase := p.Phase.String()
	return phase == "Succeeded" || phase == "Failed"
}

// Finished reports whether the record is that of a Pod that has finished or was evicted.
func (r *Record) Finished() bool { return r.Pod != nil && r.Pod.Finished() }

// SetIdentity copies the strings in, and reports whether they fit.
func (r *Record) SetIdentity(name, uid, resourceVersion, podIP string) bool {
	name, uid, resourceVersion, podIP = Text(name), Text(uid), Text(resourceVersion), Text(podIP)
	if len(name)+len(uid)+len(resourceVersion) > math.MaxUint16 {
		return false
	}
	// With +, one string beside empty ones would not be copied.
	r.identity = strings.Join([]string{name, uid, resourceVersion, podIP}, "")
	r.nameEnd = uint16(len(name))
	r.uidEnd = r.nameEnd + uint16(len(uid))
	r.versionEnd = r.uidEnd + uint16(len(resourceVersion))
	return true
}

// Name is metadata.name.
func (r *Record) Name() string { return r.identity[:r.nameEnd] }

// UID is metadata.uid.
func (r *Record) UID() string { return r.identity[r.nameEnd:r.uidEnd] }

// ResourceVersion is metadata.resourceVersion.
func (r *Record) ResourceVersion() string { return r.identity[r.uidEnd:r.versionEnd] }

// PodIP is a Pod's status.podIP.
func (r *Record) PodIP() string { return r.identity[r.versionEnd:] }

// Key names the object.
func (r *Record) Key() Key { return Key{r.Type.GroupKind, r.Namespace.String(), r.Name()} }

// Compare orders records as their keys.
func Compare(a, b *Record) int {
	if a.Type == b.Type && a.Namespace == b.Namespace {
		return strings.Compare(a.Name(), b.Name())
	}
	return a.Key().Compare(b.Key())
}

// Same reports whether two records say the same, however their manifests are packed.
func Same(a, b *Record) bool {
	x, y := *a, *b
	if *x.Type != *y.Type || (x.Pod == nil) != (y.Pod == nil) || (x.Pod != nil && *x.Pod != *y.Pod) {
		return false
	}
	x.Type, x.Pod, x.Manifest = y.Type, y.Pod, y.Manifest
	return x == y
}

// Bytes estimates the record's memory, with its share of indexes and Symbols, and without a shared body.
func (r *Record) Bytes() int64 {
	const shared = 160
	size := int(unsafe.Sizeof(*r)) + shared + len(r.identity) + r.Manifest.bytes() + len(r.Facts.packed.String())
	if r.Pod != nil {
		size += int(unsafe.Sizeof(*r.Pod))
	}
	return int64(size)
}

// Owner is a real or inferred owner reference.
type Owner struct{ Group, Version, Kind, Name, UID string }

// AddOwner appends one owner.
func (b *ListBuilder) AddOwner(o Owner) { b.AddText(o.Group, o.Version, o.Kind, o.Name, o.UID) }

// StoredOwners yields the owners that the object itself names.
func (r *Record) StoredOwners() iter.Seq[Owner] {
	return func(yield func(Owner) bool) {
		for rest := r.Owners.packed.String(); rest != ""; {
			var o Owner
			o, rest = cutOwner(rest)
			if !yield(o) {
				return
			}
		}
	}
}

func cutOwner(packed string) (o Owner, rest string) {
	o.Group, rest = cutItem(packed)
	o.Version, rest = cutItem(rest)
	o.Kind, rest = cutItem(rest)
	o.Name, rest = cutItem(rest)
	o.UID, rest = cutItem(rest)
	return o, rest
}

// Topic says what a Fact is about. The values are part of the snapshot format.
type Topic string

// The topics, each with the meaning of its key and value.
const (
	InfoItem      Topic = "i" // name, value
	Summary       Topic = "s" // column, value
	TargetLabel   Topic = "l" // key, value
	TargetRef     Topic = "r" // group/kind, namespace/name
	Ingress       Topic = "g" // IP, hostname
	ExternalURL   Topic = "u" // URL, nothing
	ClaimTemplate Topic = "t" // name, nothing
	Capacity      Topic = "c" // resource, milli-units
	SystemInfo    Topic = "y" // field, value
	SecretDigest  Topic = "d" // key, keyed digest of the value
	MarkNamespace Topic = "a" // the namespace in its mark, where that is not its own; nothing
	Deploys       Topic = "f" // the name and the namespace of the app that a Flux object deploys
	ReleaseFact   Topic = "h" // a field of Release, its value
	PrinterColumn Topic = "P" // a CRD's version, the column as JSON
	Selectable    Topic = "F" // a CRD's version, the field's path
	Networked     Topic = "n" // nothing: networkingInfo is present even if empty
)

// Fact is a piece of information that only some kinds have.
type Fact struct {
	Topic      Topic
	Key, Value string
}

// AddFact appends one fact.
func (b *ListBuilder) AddFact(topic Topic, key, value string) {
	if topic != SecretDigest {
		value = Text(value)
	}
	b.Add(string(topic), Text(key), value)
}

// AllFacts yields the record's facts in the order in which they were added.
func (r *Record) AllFacts() iter.Seq[Fact] {
	return func(yield func(Fact) bool) {
		for rest := r.Facts.packed.String(); rest != ""; {
			var topic, key, value string
			topic, rest = cutItem(rest)
			key, rest = cutItem(rest)
			value, rest = cutItem(rest)
			if !yield(Fact{Topic(topic), key, value}) {
				return
			}
		}
	}
}

// FactsOn yields the keys and values of one topic.
func (r *Record) FactsOn(topic Topic) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for fact := range r.AllFacts() {
			if fact.Topic == topic && !yield(fact.Key, fact.Value) {
				return
			}
		}
	}
}
