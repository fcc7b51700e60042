package digest

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/shoal-fleet/shoal/agent/internal/store"
)

type pair struct{ key, value string }

type pairs []pair

func (p pairs) lookup(key string) (string, bool) {
	for i := range p {
		if p[i].key == key {
			return p[i].value, true
		}
	}
	return "", false
}

// meta is an object's metadata, as views of its bytes.
type meta struct {
	name, namespace, uid, resourceVersion string
	created                               int64
	deleting                              bool
	labels, annotations                   pairs
	owners                                []store.Owner
	finalizers                            []string
}

func (m *meta) reset() {
	clear(m.labels)
	clear(m.annotations)
	clear(m.owners)
	clear(m.finalizers)
	*m = meta{labels: m.labels[:0], annotations: m.annotations[:0], owners: m.owners[:0], finalizers: m.finalizers[:0]}
}

// Label returns a label's value, or "".
func (m *meta) Label(key string) string {
	value, _ := m.labels.lookup(key)
	return value
}

// Annotation returns an annotation's value, or "".
func (m *meta) Annotation(key string) string {
	value, _ := m.annotations.lookup(key)
	return value
}

// The field numbers of ObjectMeta, which is field 1 of every built-in kind.
const (
	metadataField        = 1
	nameField            = 1
	namespaceField       = 3
	uidField             = 5
	resourceVersionField = 6
	generationField      = 7
	createdField         = 8
	deletedField         = 9
	labelsField          = 11
	annotationsField     = 12
	ownersField          = 13
	finalizersField      = 14
	managedFieldsField   = 17
)

func (m *meta) readProtobuf(raw []byte) error {
	var metadata []byte
	top := fields{rest: raw}
	for top.next() {
		if top.number == metadataField {
			metadata = top.value
		}
	}
	f := fields{rest: metadata}
	for f.next() {
		switch f.number {
		case nameField:
			m.name = view(f.value)
		case namespaceField:
			m.namespace = view(f.value)
		case uidField:
			m.uid = view(f.value)
		case resourceVersionField:
			m.resourceVersion = view(f.value)
		case createdField:
			if seconds := (fields{rest: f.value}); seconds.next() && seconds.number == 1 {
				m.created = int64(seconds.varint)
			}
		case deletedField:
			m.deleting = true
		case labelsField:
			m.labels = append(m.labels, mapEntry(f.value))
		case annotationsField:
			m.annotations = append(m.annotations, mapEntry(f.value))
		case ownersField:
			m.addOwner(textField(f.value, 5), textField(f.value, 1), textField(f.value, 3), textField(f.value, 4))
		case finalizersField:
			m.finalizers = append(m.finalizers, view(f.value))
		}
	}
	if top.damaged || f.damaged || metadata == nil {
		return fmt.Errorf("%w: not valid protobuf", ErrDamaged)
	}
	return nil
}

func mapEntry(entry []byte) pair { return pair{textField(entry, 1), textField(entry, 2)} }

func (m *meta) addOwner(apiVersion, kind, name, uid string) {
	group, version, found := strings.Cut(apiVersion, "/")
	if !found {
		group, version = "", apiVersion
	}
	m.owners = append(m.owners, store.Owner{Group: group, Version: version, Kind: kind, Name: name, UID: uid})
}

func (m *meta) readJSON(raw []byte) error {
	text := view(raw)
	if !strings.HasPrefix(text, "{") || !gjson.Valid(text) {
		return fmt.Errorf("%w: not a JSON object", ErrDamaged)
	}
	gjson.Get(text, "metadata").ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "name":
			m.name = value.Str
		case "namespace":
			m.namespace = value.Str
		case "uid":
			m.uid = value.Str
		case "resourceVersion":
			m.resourceVersion = value.Str
		case "creationTimestamp":
			if created, err := time.Parse(time.RFC3339, value.Str); err == nil {
				m.created = created.Unix()
			}
		case "deletionTimestamp":
			m.deleting = value.Str != ""
		case "labels":
			m.labels = appendPairs(m.labels, value)
		case "annotations":
			m.annotations = appendPairs(m.annotations, value)
		case "ownerReferences":
			for _, owner := range value.Array() {
				m.addOwner(owner.Get("apiVersion").Str, owner.Get("kind").Str, owner.Get("name").Str, owner.Get("uid").Str)
			}
		case "finalizers":
			for _, finalizer := range value.Array() {
				m.finalizers = append(m.finalizers, finalizer.Str)
			}
		}
		return true
	})
	return nil
}

func appendPairs(out pairs, object gjson.Result) pairs {
	if object.IsObject() {
		object.ForEach(func(key, value gjson.Result) bool {
			out = append(out, pair{key.Str, value.Str})
			return true
		})
	}
	return out
}

func (o *object) takeLabels() store.List {
	// Sorted, so that equal sets are shared.
	slices.SortFunc(o.labels, func(a, b pair) int { return strings.Compare(a.key, b.key) })
	for _, label := range o.labels {
		o.list.AddText(label.key, label.value)
	}
	return o.list.Take()
}

// takeOwners returns the owner references and those that Argo CD infers.
func (r *Reducer) takeOwners(o *object) store.List {
	switch r.typ.GroupKind {
	case store.Endpoints:
		if len(o.owners) == 0 {
			o.addOwner("v1", "Service", o.name, "")
		}
	case store.GroupKind{Group: "operators.coreos.com", Kind: "ClusterServiceVersion"}:
		if group := o.Annotation("olm.operatorGroup"); group != "" {
			o.addOwner("operators.coreos.com/v1", "OperatorGroup", group, "")
		}
	case store.Secrets:
		name, uid := o.Annotation("kubernetes.io/service-account.name"), o.Annotation("kubernetes.io/service-account.uid")
		if name != "" && uid != "" && o.secretType() == "kubernetes.io/service-account-token" {
			o.addOwner("v1", "ServiceAccount", name, uid)
		}
	}
	for _, owner := range o.owners {
		o.list.AddOwner(owner)
	}
	return o.list.Take()
}
