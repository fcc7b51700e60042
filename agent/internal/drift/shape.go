package drift

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// shape is what is known about one place in an object.
type shape struct {
	goType       reflect.Type // nil in a custom resource
	name, parent string       // of this field and of the one that holds it
	mergeKey     string
	keepsZero    bool // a pointer or a map entry, where false, 0 and "" are stored
}

func shapeOf(gvk schema.GroupVersionKind) shape {
	return shape{goType: scheme.Scheme.AllKnownTypes()[gvk]}
}

func (s shape) field(name string) shape {
	next := shape{name: name, parent: s.name, keepsZero: s.name == "labels" || s.name == "annotations"}
	switch {
	case s.goType == nil:
	case s.goType.Kind() == reflect.Map:
		next.goType, next.keepsZero = s.goType.Elem(), true
	case s.goType.Kind() == reflect.Struct:
		if field, ok := jsonField(s.goType, name); ok {
			next.goType, next.mergeKey = field.Type, field.Tag.Get("patchMergeKey")
			if field.Type.Kind() == reflect.Pointer {
				next.goType, next.keepsZero = field.Type.Elem(), true
			}
		}
	}
	return next
}

func (s shape) item() shape {
	next := shape{name: s.name, parent: s.parent, keepsZero: true}
	if s.goType != nil && s.goType.Kind() == reflect.Slice {
		next.goType = s.goType.Elem()
	}
	return next
}

func jsonField(structure reflect.Type, name string) (reflect.StructField, bool) {
	for field := range structure.Fields() {
		tag, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if tag == "" && field.Anonymous && field.Type.Kind() == reflect.Struct {
			if inlined, ok := jsonField(field.Type, name); ok {
				return inlined, true
			}
		} else if tag == name {
			return field, true
		}
	}
	return reflect.StructField{}, false
}

// mayBeOmitted reports whether a live object could hold value without showing it.
func (s shape) mayBeOmitted(value any) bool {
	switch value := value.(type) {
	case nil:
		return true
	case []any:
		return len(value) == 0
	case object:
		for key, nested := range value {
			if !s.field(key).mayBeOmitted(nested) {
				return false
			}
		}
		return true
	}
	return !s.keepsZero && isZero(value)
}

func isZero(scalar any) bool { return scalar == "" || scalar == false || scalar == json.Number("0") }

func (s shape) sameScalar(want, have any) bool {
	if want == have || s.goType != nil && !s.keepsZero && isZero(want) && defaultedWhenZero(s.name) {
		return true
	}
	if s.isQuantity() {
		a, okA := quantity(want)
		b, okB := quantity(have)
		return okA && okB && a.Cmp(b) == 0
	}
	if s.goType == reflect.TypeFor[[]byte]() { // base64 may be wrapped
		return text(want) != "" && strings.ReplaceAll(text(want), "\n", "") == have
	}
	a, okA := want.(json.Number)
	b, okB := have.(json.Number)
	if !okA || !okB || !strings.ContainsAny(string(a+b), ".eE") {
		return false
	}
	x, errA := a.Float64()
	y, errB := b.Float64()
	return errA == nil && errB == nil && x == y
}

// isQuantity goes by the usual names where there is no type to ask.
func (s shape) isQuantity() bool {
	if s.goType != nil {
		return s.goType == reflect.TypeFor[resource.Quantity]()
	}
	return slices.Contains([]string{"requests", "limits", "hard", "capacity", "minAllowed", "maxAllowed"}, s.parent) ||
		slices.Contains([]string{"cpu", "memory", "storage", "sizeLimit"}, s.name)
}

func quantity(value any) (resource.Quantity, bool) {
	spelt := strings.TrimSpace(text(value))
	// A huge exponent would take very long to expand.
	if exponent := strings.IndexAny(spelt, "eE"); len(spelt) > 64 || exponent >= 0 && len(spelt)-exponent > 4 {
		return resource.Quantity{}, false
	}
	parsed, err := resource.ParseQuantity(spelt)
	return parsed, err == nil
}
