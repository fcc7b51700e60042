// Package printer knows the columns that an API server has for each kind,
// and makes a table's cells from an object's JSON. Agents make the cells, and hubs lay them out.
package printer

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/shoal-fleet/shoal/protocol"
)

const (
	none    = "<none>"
	unknown = "<unknown>"
	unset   = "<unset>"
	// maxCellBytes keeps a column over a huge field from making a huge table.
	maxCellBytes = 4 << 10
)

type object = gjson.Result

type column struct {
	name, dataType string
	priority       int32
	cell           func(object) *protocol.Cell
}

// Printer makes the cells of one kind. That of a custom resource is for one goroutine.
type Printer struct{ columns []column }

// Builtin returns nil for a kind that is not part of Kubernetes, or has other fields in that version.
func Builtin(group, version, kind string) *Printer {
	if kind == "HorizontalPodAutoscaler" && version != "v2" {
		return nil
	}
	if columns := builtin()[group+"/"+kind]; columns != nil {
		return &Printer{columns}
	}
	return nil
}

// Columns describes the table. The names are distinct.
func (p *Printer) Columns() []*protocol.TableColumn {
	described := make([]*protocol.TableColumn, len(p.columns))
	for i, c := range p.columns {
		described[i] = &protocol.TableColumn{Name: c.name, Type: c.dataType, Priority: c.priority}
	}
	return described
}

// Cells gives an object's cells, by the names of their columns.
func (p *Printer) Cells(manifest []byte) map[string]*protocol.Cell {
	o, cells := gjson.ParseBytes(manifest), make(map[string]*protocol.Cell, len(p.columns))
	for _, c := range p.columns {
		cell := c.cell(o)
		if len(cell.Text) > maxCellBytes {
			cell.Text = cell.Text[:maxCellBytes] + "..."
		}
		// A copy, or the cell would keep the whole manifest in memory.
		cell.Text = strings.Clone(strings.ToValidUTF8(cell.Text, ""))
		cells[c.name] = cell
	}
	return cells
}

// Text gives a cell as it reads at a time.
func Text(cell *protocol.Cell, now time.Time) string {
	if cell.AgeOf == 0 {
		return cell.Text
	}
	return cell.Text + duration.HumanDuration(now.Sub(time.Unix(cell.AgeOf, 0))) + cell.Suffix
}

func text(name string, value func(object) string) column {
	return column{name: name, dataType: "string", cell: func(o object) *protocol.Cell { return &protocol.Cell{Text: value(o)} }}
}

// field shows one value, or otherwise where that is absent or empty.
func field(name, path, otherwise string) column {
	return text(name, func(o object) string { return cmp.Or(o.Get(path).String(), otherwise) })
}

func number(name, path string) column { return field(name, path, "0").typed("integer") }

// count shows how many entries some lists or maps have together.
func count(name string, paths ...string) column {
	return text(name, func(o object) string {
		total := 0
		for _, path := range paths {
			if entries := o.Get(path); entries.IsArray() || entries.IsObject() {
				entries.ForEach(func(_, _ object) bool { total++; return true })
			}
		}
		return strconv.Itoa(total)
	}).typed("integer")
}

func list(name, path, otherwise string) column {
	return text(name, func(o object) string { return cmp.Or(strings.Join(texts(o.Get(path)), ","), otherwise) })
}

// since shows the age of the first time that is set.
func since(name, otherwise string, paths ...string) column {
	return column{name: name, dataType: "string", cell: func(o object) *protocol.Cell {
		for _, path := range paths {
			if at := seconds(o.Get(path)); at != 0 {
				return &protocol.Cell{AgeOf: at}
			}
		}
		return &protocol.Cell{Text: otherwise}
	}}
}

func (c column) typed(dataType string) column {
	c.dataType = dataType
	return c
}

func (c column) wide() column {
	c.priority = 1
	return c
}

func nameColumn() column { return field("Name", "metadata.name", "") }

func ageColumn() column { return since("Age", unknown, "metadata.creationTimestamp") }

// seconds is 0 for what is not a time.
func seconds(value object) int64 {
	at, err := time.Parse(time.RFC3339, value.Str)
	if err != nil || at.IsZero() {
		return 0
	}
	return at.Unix()
}

func texts(values object) []string { return each(values, object.String) }

// each leaves out the elements for which text gives nothing.
func each(values object, text func(object) string) (all []string) {
	for _, value := range values.Array() {
		if shown := text(value); shown != "" {
			all = append(all, shown)
		}
	}
	return all
}

func sortedSet(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }

// firstFew joins the first items, and counts the rest.
func firstFew(items []string, shown int, separator string) string {
	if len(items) <= shown {
		return strings.Join(items, separator)
	}
	return strings.Join(items[:shown], separator) + " + " + strconv.Itoa(len(items)-shown) + " more..."
}

func condition(o object, name string) object {
	return o.Get(`status.conditions.#(type=="` + name + `")`)
}

func isTrue(o object, name string) bool { return condition(o, name).Get("status").Str == "True" }

func deleting(o object) bool { return o.Get("metadata.deletionTimestamp").Str != "" }
