package digest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"
	"github.com/tidwall/gjson"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/shoal-fleet/shoal/agent/internal/store"
)

// Manifest is a full object as an answer may show it: JSON, without
// managedFields, and with Secret values masked.
type Manifest struct {
	JSON []byte
	// Digests has a ValueDigest for each key of a Secret.
	Digests map[string]string
	// FromServer marks one that was read live. Only that has ManagedFields, as JSON, and only if the object does.
	FromServer    bool
	ManagedFields []byte
}

// Kept returns the manifest that a record keeps.
func (d *Digester) Kept(record *store.Record) (Manifest, error) {
	encoding, raw, err := d.Packer.Unpack(record.Manifest)
	if err != nil {
		return Manifest{}, err
	}
	manifest := Manifest{Digests: maps.Collect(record.FactsOn(store.SecretDigest))}
	manifest.JSON, err = d.For(record.Type, 0).JSON(encoding, raw)
	return manifest, err
}

// Redact turns JSON that was read live into a Manifest.
func (r *Reducer) Redact(raw []byte) (Manifest, error) {
	o, err := parse(store.JSON, raw)
	if err != nil {
		return Manifest{}, err
	}
	defer o.release()
	manifest := Manifest{FromServer: true, ManagedFields: []byte(o.field("metadata.managedFields").Raw)}
	if r.typ.GroupKind == store.Secrets {
		manifest.JSON, manifest.Digests, err = r.maskedSecret(store.JSON, raw)
	} else {
		manifest.JSON, err = r.JSON(store.JSON, slices.Clone(o.withoutManagedFields()))
	}
	return manifest, err
}

// withType adds to JSON the apiVersion and kind that list items leave out.
func (r *Reducer) withType(raw []byte) []byte {
	if gjson.Get(view(raw), "apiVersion").Exists() {
		return raw
	}
	header := `{"apiVersion":` + strconv.Quote(r.typ.APIVersion()) + `,"kind":` + strconv.Quote(r.typ.Kind) + `,`
	return append([]byte(header), raw[1:]...)
}

// JSON returns an object as JSON.
func (r *Reducer) JSON(encoding store.Encoding, raw []byte) ([]byte, error) {
	if encoding == store.JSON {
		return r.withType(raw), nil
	}
	if r.goType == nil {
		return nil, fmt.Errorf("%w: %s came as protobuf, which this release cannot read", ErrDamaged, r.typ.GroupKind)
	}
	typed := reflect.New(r.goType).Interface().(protoObject)
	if err := typed.Unmarshal(raw); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	typed.GetObjectKind().SetGroupVersionKind(gvkOf(r.typ))
	if set, is := typed.(*appsv1.StatefulSet); is {
		// The API server writes these in JSON, and protobuf has no field for them.
		for i := range set.Spec.VolumeClaimTemplates {
			set.Spec.VolumeClaimTemplates[i].APIVersion, set.Spec.VolumeClaimTemplates[i].Kind = "v1", store.Claims.Kind
		}
	}
	manifest, err := json.Marshal(typed)
	// A server that knows a kind's status always sends it, even if it is empty.
	if rest, empty := bytes.CutSuffix(manifest, []byte(`,"status":{}}`)); empty && Field(raw, r.statusField) == nil {
		manifest = append(rest, '}')
	}
	return manifest, err
}

// withoutManagedFields returns bytes that are valid until o.buffer is used again.
func (o *object) withoutManagedFields() []byte {
	out := o.buffer[:0]
	if o.encoding == store.JSON {
		metadata := o.field("metadata")
		if !metadata.IsObject() {
			return o.raw
		}
		out = append(append(out, o.raw[:metadata.Index]...), '{')
		metadata.ForEach(func(key, value gjson.Result) bool {
			if key.Str != "managedFields" {
				if len(out) > metadata.Index+1 {
					out = append(out, ',')
				}
				out = append(append(append(out, key.Raw...), ':'), value.Raw...)
			}
			return true
		})
		o.buffer = append(append(out, '}'), o.raw[metadata.Index+len(metadata.Raw):]...)
		return o.buffer
	}
	for top := (fields{rest: o.raw}); top.next(); {
		if top.number != metadataField {
			out = append(out, top.whole...)
			continue
		}
		out = openField(out, metadataField)
		start := len(out)
		for f := (fields{rest: top.value}); f.next(); {
			if f.number != managedFieldsField {
				out = append(out, f.whole...)
			}
		}
		closeField(out, start)
	}
	o.buffer = out
	return out
}

// fingerprint hashes all that an update must change to be worth a notification.
// It returns 0 where it cannot tell.
func (r *Reducer) fingerprint(o *object) uint64 {
	var hash xxhash.Digest
	hash.Reset()
	for _, digest := range o.record.FactsOn(store.SecretDigest) {
		_, _ = hash.WriteString(digest)
	}
	switch {
	case !r.ignore.Simple():
		manifest, err := r.JSON(o.encoding, o.raw)
		if err != nil {
			return 0
		}
		sum, err := r.ignore.Fingerprint(manifest)
		if err != nil {
			return 0
		}
		return sum ^ hash.Sum64()
	case o.encoding == store.Protobuf:
		r.hashProtobuf(&hash, o.raw)
	default:
		r.hashJSON(&hash, o.raw)
	}
	for _, annotation := range o.annotations {
		if !slices.Contains(r.ignore.Annotations, annotation.key) {
			for _, text := range [...]string{annotation.key, "\x00", annotation.value, "\x00"} {
				_, _ = hash.WriteString(text)
			}
		}
	}
	return hash.Sum64()
}

func (r *Reducer) hashProtobuf(hash *xxhash.Digest, raw []byte) {
	for top := (fields{rest: raw}); top.next(); {
		switch {
		case top.number == metadataField:
			for f := (fields{rest: top.value}); f.next(); {
				if f.number != resourceVersionField && f.number != generationField &&
					f.number != managedFieldsField && f.number != annotationsField {
					_, _ = hash.Write(f.whole)
				}
			}
		case top.number != r.statusField || !r.ignore.Status:
			_, _ = hash.Write(top.whole)
		}
	}
}

func (r *Reducer) hashJSON(hash *xxhash.Digest, raw []byte) {
	add := func(key, value gjson.Result) {
		_, _ = hash.WriteString(key.Raw)
		_, _ = hash.WriteString(value.Raw)
	}
	gjson.Parse(view(raw)).ForEach(func(key, value gjson.Result) bool {
		switch {
		case key.Str == "metadata":
			value.ForEach(func(key, value gjson.Result) bool {
				if !slices.Contains([]string{"resourceVersion", "generation", "managedFields", "annotations"}, key.Str) {
					add(key, value)
				}
				return true
			})
		case key.Str == "apiVersion" || key.Str == "kind": // in events but not in list items
		case key.Str != "status" || !r.ignore.Status:
			add(key, value)
		}
		return true
	})
}
