package livestate

import (
	"encoding/json"
	"strings"

	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/printer"
	"github.com/shoal-fleet/shoal/protocol"
)

// definitionOf returns the record of a kind's CRD, or nil. Whoever may see the kind may know its columns.
func (c *view) definitionOf(t *store.Type) *store.Record {
	return c.g.Store().Whole().Get(store.Key{GroupKind: store.CRDs, Name: t.Resource + "." + t.Group})
}

func customPrinter(definition *store.Record, version string) *printer.Printer {
	var columns []printer.Definition
	for of, text := range definition.FactsOn(store.PrinterColumn) {
		var column printer.Definition
		if of == version && json.Unmarshal([]byte(text), &column) == nil {
			columns = append(columns, column)
		}
	}
	return printer.Custom(columns)
}

// describeTable adds what only its CRD says of a kind.
func (c *view) describeTable(item *protocol.APIResource, t *store.Type) {
	definition := c.definitionOf(t)
	if definition == nil {
		return
	}
	item.Columns = customPrinter(definition, t.Version).Columns()
	for version, path := range definition.FactsOn(store.Selectable) {
		if version == t.Version {
			item.SelectableFields = append(item.SelectableFields, strings.TrimPrefix(path, "."))
		}
	}
}

// printerOf returns nil for a kind whose columns are not known.
func (c *view) printerOf(t *store.Type) *printer.Printer {
	if definition := c.definitionOf(t); definition != nil {
		return customPrinter(definition, t.Version)
	}
	return printer.Builtin(t.Group, t.Version, t.Kind)
}

// cellBytes is what a cell takes besides its text, built and encoded.
const cellBytes = 160

// addCells returns the memory of the cells. An object whose manifest is not kept gets none, and the hub shows what its record says.
func (m *matcher) addCells(r *store.Record, resource *protocol.Resource) (bytes int64) {
	p, known := m.printers[r.Type]
	if !known {
		p = m.view.printerOf(r.Type)
		m.printers[r.Type] = p
	}
	if p == nil || r.Manifest.IsZero() {
		return 0
	}
	kept, err := m.view.g.Digester().Kept(r)
	if err != nil {
		return 0
	}
	resource.Cells = p.Cells(kept.JSON)
	for _, cell := range resource.Cells {
		bytes += cellBytes + 2*int64(len(cell.Text))
	}
	return bytes
}
