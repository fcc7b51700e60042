// Package drift finds where a live object differs from the manifest that it was
// made from. A field that only the live object has is a difference too, unless
// it is a default, or Kubernetes or a deploying tool fills it. Pairing manifests
// with live objects is left to the caller.
package drift

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	changed = "changed"
	missing = "missing"
	extra   = "extra"

	// maxDifferences of one object are spelt out; the rest are counted.
	maxDifferences = 200
)

// Difference is one place where the live object is not as the target says.
type Difference struct {
	// Path is like spec.containers[name=web].image or data["app.conf"].
	Path string
	// Target and Live are compact JSON, cut if it is long, or "" when absent or secret.
	Target, Live string
	// Change is "changed", "missing" (not live) or "extra" (only live).
	Change string
	// Manager is the field manager that set the live value, or "".
	Manager string
}

// LiveOnly reports whether the target has nothing at the place.
func (d Difference) LiveOnly() bool { return d.Change == extra }

// Object is a decoded manifest, whose numbers are json.Number.
type Object = map[string]any

// Options is what a comparison needs to know besides the two objects.
type Options struct {
	// Secret is asked about each value of a Secret. With nil, only keys are compared.
	Secret SecretMatcher
	// Schema is that of a custom resource, if it is known.
	Schema *Schema
	// Prune returns an object less what the user ignores, and must not change its argument.
	Prune func(Object) (Object, error)
	// IgnoredManagers are the field managers whose fields the user ignores.
	IgnoredManagers []string
	// App is the name that Argo CD may have written into the label InstanceLabel.
	App, InstanceLabel string
	// Rounded says that the target's numbers have been through a float64.
	Rounded bool
}

// Decode reads a JSON object and keeps its numbers exact.
func Decode(manifest []byte) (Object, error) {
	var fields Object
	// The decoder's error could quote a Secret.
	if decodeExactly(manifest, &fields) != nil || fields == nil {
		return nil, errors.New("it is not a JSON object; give one Kubernetes object")
	}
	return fields, nil
}

func decodeExactly(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(into); err != nil {
		return err
	}
	if len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0 {
		return errors.New("text follows the JSON value")
	}
	return nil
}

// Findings are the places that differ, before it is known who set them.
type Findings struct {
	found           []finding
	secret          bool
	ignoredManagers []string
}

type finding struct {
	*place
	change string
}

// Compare finds where live differs from target. It changes neither.
func Compare(target, live Object, options Options) (*Findings, error) {
	gvk := kindOf(target, live)
	c := &comparison{Options: options, kind: gvk.GroupKind().String(), searchSteps: maxSearchSteps}
	var err error
	if c.kind == secretKind {
		target, c.secretValues, err = maskSecret(target)
		if err != nil {
			return nil, err
		}
	}
	c.root = &place{shape: shapeOf(gvk, options.Schema), want: target, have: live}
	if options.Prune != nil {
		c.root.want, err = options.Prune(target)
		if err != nil {
			return nil, err
		}
		c.root.have, err = options.Prune(live)
		if err != nil {
			return nil, err
		}
	}
	c.fields(c.root)
	return &Findings{found: c.found, secret: c.kind == secretKind, ignoredManagers: options.IgnoredManagers}, nil
}

func kindOf(want, have Object) schema.GroupVersionKind {
	for _, object := range []Object{have, want} {
		if object["apiVersion"] == "v1" && strings.EqualFold(text(object["kind"]), secretKind) {
			return schema.GroupVersionKind{Version: "v1", Kind: secretKind}
		}
	}
	return schema.FromAPIVersionAndKind(text(have["apiVersion"]), text(have["kind"]))
}

// Empty reports whether there is no difference, whoever set the live fields.
func (f *Findings) Empty() bool { return len(f.found) == 0 }

// Differences returns the first differences in the order of their paths, and how
// many more there are. managedFields is the live object's, as JSON, or nil.
func (f *Findings) Differences(managedFields []byte) (differences []Difference, more int) {
	managers := readManagers(managedFields)
	for _, found := range f.found {
		owners := managers.owners(found.place)
		switch {
		case f.excused(found, owners):
		case len(differences) == maxDifferences:
			more++
		default:
			d := Difference{Path: found.path(), Change: found.change, Manager: latest(owners)}
			if !f.secret || showsNoSecret(found.place) {
				d.Target, d.Live = excerpts(compact(found.want), compact(found.have))
			}
			differences = append(differences, d)
		}
	}
	slices.SortStableFunc(differences, func(a, b Difference) int { return strings.Compare(a.Path, b.Path) })
	return differences, more
}

// excused reports whether who set a field makes it no drift.
func (f *Findings) excused(found finding, owners []*manager) bool {
	if slices.ContainsFunc(owners, func(m *manager) bool { return slices.Contains(f.ignoredManagers, m.Manager) }) {
		return true
	}
	if found.change != extra || slices.ContainsFunc(owners, func(m *manager) bool { return !m.isKubernetes() }) {
		return false
	}
	return len(owners) > 0 || found.fillable
}

// at returns a nested value, or nil.
func at(value any, keys ...string) any {
	for _, key := range keys {
		fields, _ := value.(Object)
		value = fields[key]
	}
	return value
}

// text returns a string or a number as text, and anything else as "".
func text(value any) string {
	if number, ok := value.(json.Number); ok {
		return string(number)
	}
	s, _ := value.(string)
	return s
}
