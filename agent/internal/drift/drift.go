// Package drift finds where a live object differs from the manifest that it was
// made from, leaving out what the API server adds or respells. Pairing manifests
// with live objects is left to the caller.
package drift

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	changed = "changed"
	missing = "missing"
	extra   = "extra"
)

// Difference is one place where the live object is not as the target says.
type Difference struct {
	// Path is like spec.containers[name=web].image or data["app.conf"].
	Path string
	// Target and Live are compact JSON, or "" when absent or secret.
	Target, Live string
	// Change is "changed", "missing" (not live) or "extra" (only live).
	Change string
}

type object = map[string]any

// Compare returns the differences between two JSON objects, in a stable order.
// For a Secret it asks secret about each value; with nil it compares only keys.
func Compare(target, live []byte, secret SecretMatcher) ([]Difference, error) {
	want, err := decode("target", target)
	if err != nil {
		return nil, err
	}
	have, err := decode("live", live)
	if err != nil {
		return nil, err
	}
	gvk := kindOf(want, have)
	c := &comparison{kind: gvk.GroupKind().String()}
	dropServerFields(c.kind, want, have)
	switch c.kind {
	case "Secret":
		return compareSecret(want, have, shapeOf(gvk), secret)
	case "ConfigMap":
		c.extraKeys("binaryData", want, have)
		c.extraKeys("data", want, have)
	}
	c.fields("", want, have, shapeOf(gvk))
	return c.sorted(), nil
}

func decode(side string, manifest []byte) (object, error) {
	var fields object
	decoder := json.NewDecoder(bytes.NewReader(manifest))
	decoder.UseNumber()
	// The decoder's error could quote a Secret.
	if decoder.Decode(&fields) != nil || fields == nil {
		return nil, fmt.Errorf("the %s manifest is not a JSON object; give one Kubernetes object", side)
	}
	return fields, nil
}

func kindOf(want, have object) schema.GroupVersionKind {
	field := func(name string) string {
		if own := text(want[name]); own != "" {
			return own
		}
		return text(have[name])
	}
	gvk := schema.FromAPIVersionAndKind(field("apiVersion"), field("kind"))
	if strings.EqualFold(gvk.Kind, "Secret") && gvk.Group == "" || have["kind"] == "Secret" && have["apiVersion"] == "v1" {
		return schema.GroupVersionKind{Version: "v1", Kind: "Secret"}
	}
	return gvk
}

type comparison struct {
	kind  string // Kind.group
	found []Difference
}

func (c *comparison) report(path, change string, want, have any) {
	c.found = append(c.found, Difference{path, compact(want), compact(have), change})
}

func (c *comparison) sorted() []Difference {
	slices.SortStableFunc(c.found, func(a, b Difference) int { return strings.Compare(a.Path, b.Path) })
	return c.found
}

func (c *comparison) value(path string, want, have any, s shape) {
	if want == nil {
		return
	}
	if have == nil {
		if !s.mayBeOmitted(want) {
			c.report(path, missing, want, nil)
		}
		return
	}
	switch want := want.(type) {
	case object:
		if have, ok := have.(object); ok {
			c.fields(path, want, have, s)
			return
		}
	case []any:
		if have, ok := have.([]any); ok {
			c.list(path, want, have, s)
			return
		}
	default:
		if s.sameScalar(want, have) {
			return
		}
	}
	c.report(path, changed, want, have)
}

func (c *comparison) fields(path string, want, have object, s shape) {
	for _, key := range slices.Sorted(maps.Keys(want)) {
		c.value(join(path, key), want[key], have[key], s.field(key))
	}
	if c.kind == "Pod" { // admission adds these to Pods, but nothing adds them to a template
		return
	}
	for _, key := range [...]string{"env", "initContainers", "volumeMounts", "volumes"} {
		if added, ok := have[key].([]any); ok && want[key] == nil && s.field(key).mergeKey != "" {
			c.list(join(path, key), nil, added, s.field(key))
		}
	}
}

func (c *comparison) extraKeys(field string, want, have object) {
	declared := child(want, field)
	for key, value := range child(have, field) {
		if _, ok := declared[key]; !ok {
			c.report(join(field, key), extra, nil, value)
		}
	}
}

func join(path, key string) string {
	odd := func(r rune) bool {
		return r != '-' && r != '_' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
	}
	if key == "" || strings.ContainsFunc(key, odd) {
		return path + "[" + strconv.Quote(key) + "]"
	}
	return strings.TrimPrefix(path+"."+key, ".")
}

func compact(value any) string {
	if value == nil {
		return ""
	}
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it was decoded from JSON
	return strings.TrimSpace(out.String())
}

// child returns a nested object, or nil.
func child(value any, key string) object {
	parent, _ := value.(object)
	nested, _ := parent[key].(object)
	return nested
}

// text returns a string or a number as text, and anything else as "".
func text(value any) string {
	if number, ok := value.(json.Number); ok {
		return string(number)
	}
	s, _ := value.(string)
	return s
}
