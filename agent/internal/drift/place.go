package drift

import (
	"cmp"
	"slices"
	"strings"

	"github.com/shoal-fleet/shoal/internal/document"
)

// place is one field or list item, with its value on each side.
type place struct {
	shape
	parent *place
	// name is the field's, which a list shares with its items.
	name string
	// isItem marks a list item, which a path shows by its listKey, or else by its index.
	isItem  bool
	listKey string
	index   int

	want, have any
	// byDefault is what the server puts here if the target has nothing.
	byDefault any
	// fillable means that Kubernetes may have filled this in, so only a field manager makes it drift.
	fillable bool
}

func (p *place) field(name string) *place {
	next := &place{shape: p.shape.field(name), parent: p, name: name, want: at(p.want, name), have: at(p.have, name), fillable: p.fillable}
	next.keepsZero = next.keepsZero || p.isMetadata()
	if p.builtIn && p.goType == nil && p.name != "properties" && isSchemaValue(name) {
		next.shape = shape{keepsZero: true, verbatim: true}
	}
	// The value of an environment variable is text, but its valueFrom may hold a quantity.
	next.verbatim = next.verbatim || p.name == "env" && name != "valueFrom"
	return next
}

// isSchemaValue reports whether a keyword of a CRD's schema is stored as it is written, even if it is 0 or false.
func isSchemaValue(keyword string) bool {
	return keyword == "default" || strings.HasPrefix(keyword, "min") || strings.HasPrefix(keyword, "max")
}

func (p *place) item(want, have any) *place {
	return &place{shape: p.shape.item(), parent: p, name: p.name, isItem: true, want: want, have: have, fillable: p.fillable}
}

// is reports whether these fields lead to p from the top of the object.
func (p *place) is(fields ...string) bool {
	for _, name := range slices.Backward(fields) {
		if p.parent == nil || p.isItem || p.name != name {
			return false
		}
		p = p.parent
	}
	return p.parent == nil
}

// up returns the place so many steps above, or the top.
func (p *place) up(steps int) *place {
	for ; steps > 0 && p.parent != nil; steps-- {
		p = p.parent
	}
	return p
}

// isMetadata reports whether p is the labels or annotations of the object or of a template.
func (p *place) isMetadata() bool {
	return (p.name == "labels" || p.name == "annotations") && p.parent.name == "metadata"
}

// declared reports whether the target has the field, even as null.
func (p *place) declared() bool {
	fields, _ := p.parent.want.(Object)
	_, found := fields[p.name]
	return found
}

// unset reports whether the server takes the target to say nothing here.
func (p *place) unset() bool {
	if list, ok := p.want.([]any); ok {
		return len(list) == 0 && p.builtIn
	}
	// Scaffolds put a line break where a CA is to be injected.
	placeholder := p.name == "caBundle" && p.want == "Cg=="
	return p.want == nil || p.builtIn && (placeholder || !p.keepsZero && p.isZero(p.want))
}

// countsWhenEmpty reports whether {} means something else here than no value, as a selector that matches all does.
func (p *place) countsWhenEmpty() bool {
	if p.goType != nil {
		return p.goType == labelSelectorType && p.keepsZero
	}
	if p.builtIn {
		return p.name == "status" && p.parent.name == "subresources"
	}
	return p.isMapEntry() || strings.HasSuffix(p.name, "Selector") && p.name != "nodeSelector"
}

// isMapEntry reports whether a custom resource's author chose the field's name, so that it says something by being there.
func (p *place) isMapEntry() bool {
	return p.schema != nil && p.parent.schema != nil && p.schema == p.parent.schema.Values.schema
}

func (p *place) path() string {
	var path document.Path
	for ; p.parent != nil; p = p.parent {
		step := document.Step{Name: p.name, Item: p.isItem, Key: p.listKey, Index: p.index}
		if p.listKey != "" {
			step.Name = identity(cmp.Or(p.want, p.have), p.listKey)
		}
		path = append(path, step)
	}
	slices.Reverse(path)
	return excerpt(path.String(), 0, maxPathBytes)
}
