package kubeapi

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/shoal-fleet/shoal/internal/printer"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/shoal-fleet/shoal/protocol"
)

type cell func(*protocol.Resource) string

// column is filled from the cells that agents make, or else from the record.
type column struct {
	*protocol.TableColumn
	// own marks a column that Shoal adds to the API server's.
	own bool
	// fromRecord is nil if a record cannot fill the column.
	fromRecord cell
}

func summary(key string) cell { return func(r *protocol.Resource) string { return r.Summary[key] } }

func info(name, otherwise string) cell {
	return func(r *protocol.Resource) string {
		if i := slices.IndexFunc(r.Info, func(item *protocol.InfoItem) bool { return item.Name == name }); i >= 0 {
			return r.Info[i].Value
		}
		return otherwise
	}
}

func readyOfDesired(r *protocol.Resource) string {
	return cmp.Or(r.Summary["ready"], "0") + "/" + cmp.Or(r.Summary["desired"], "0")
}

func addresses(r *protocol.Resource) string {
	var all []string
	for _, address := range r.NetworkingInfo.GetIngress() {
		all = append(all, cmp.Or(address.Hostname, address.Ip))
	}
	return strings.Join(all, ",")
}

func age(r *protocol.Resource) string {
	if r.CreatedAt == nil {
		return "<unknown>"
	}
	return duration.HumanDuration(time.Since(r.CreatedAt.AsTime()))
}

// recordCells are those of the API server's columns that a record can fill, for an agent that is older or lacks the manifest.
func recordCells(kind *protocol.APIResource) map[string]cell {
	switch kind.Group + "/" + kind.Kind {
	case "/Pod":
		return map[string]cell{
			"Ready": info("Containers", ""), "Status": info("Status Reason", ""), "Restarts": info("Restart Count", "0"),
			"IP": summary("podIP"), "Node": info("Node", ""),
		}
	case "apps/Deployment", "apps/StatefulSet":
		return map[string]cell{"Ready": readyOfDesired, "Up-to-date": summary("updated"), "Available": summary("available")}
	case "apps/ReplicaSet", "apps/DaemonSet":
		return map[string]cell{
			"Desired": summary("desired"), "Current": summary("current"), "Ready": summary("ready"),
			"Up-to-date": summary("updated"), "Available": summary("available"),
		}
	case "/Service":
		return map[string]cell{
			"Type": summary("type"), "Cluster-IP": summary("clusterIP"), "External-IP": addresses, "Port(s)": summary("ports"),
			"Selector": func(r *protocol.Resource) string { return labels.Set(r.NetworkingInfo.GetTargetLabels()).String() },
		}
	case "networking.k8s.io/Ingress":
		return map[string]cell{"Address": addresses}
	case "/Node":
		return map[string]cell{"Status": summary("status"), "Version": summary("version")}
	case "/Secret":
		return map[string]cell{"Type": summary("type")}
	case "/Namespace", "/PersistentVolumeClaim":
		return map[string]cell{"Status": summary("phase")}
	}
	return map[string]cell{}
}

func serverColumns(kind *protocol.APIResource) []column {
	described := kind.Columns
	if known := printer.Builtin(kind.Group, kind.Version, kind.Kind); known != nil {
		described = known.Columns()
	} else if len(described) == 0 {
		described = printer.Custom(nil).Columns()
	}
	fromRecord := recordCells(kind)
	fromRecord["Name"], fromRecord["Age"] = (*protocol.Resource).GetName, age
	fromRecord["Created At"] = func(r *protocol.Resource) string { return r.CreatedAt.AsTime().Format(time.RFC3339) }
	columns := make([]column, len(described))
	for i, c := range described {
		columns[i] = column{TableColumn: c, fromRecord: fromRecord[c.Name]}
	}
	return columns
}

func ownColumn(name string, priority int32, value cell) column {
	return column{TableColumn: &protocol.TableColumn{Name: name, Type: "string", Priority: priority}, own: true, fromRecord: value}
}

func columnsOf(kind *protocol.APIResource, fleetWide bool) []column {
	columns := serverColumns(kind)
	if fleetWide {
		columns = slices.Insert(columns, 0, ownColumn("Cluster", 0, (*protocol.Resource).GetCluster))
	}
	if isEvents(kind) {
		return columns
	}
	afterUsual := len(columns)
	for columns[afterUsual-1].Priority > 0 {
		afterUsual--
	}
	columns = slices.Insert(columns, afterUsual,
		ownColumn("Health", 0, func(r *protocol.Resource) string { return r.Health.GetStatus() }),
		ownColumn("App", 0, (*protocol.Resource).GetApp))
	switch kind.Group + "/" + kind.Kind {
	case "/Pod":
		columns = append(columns, ownColumn("Images", 1, func(r *protocol.Resource) string { return strings.Join(r.Images, ",") }))
	case "networking.k8s.io/Ingress":
		urls := func(r *protocol.Resource) string { return strings.Join(r.NetworkingInfo.GetExternalUrls(), ",") }
		columns = append(columns, ownColumn("URLs", 1, urls))
	}
	return append(columns, ownColumn("Message", 1, func(r *protocol.Resource) string { return r.Health.GetMessage() }))
}

// value gives a cell the JSON type of its column.
func (c column) value(r *protocol.Resource, now time.Time) any {
	var text string
	switch made := r.Cells[c.Name]; {
	case made != nil && !c.own:
		text = printer.Text(made, now)
	case c.fromRecord != nil:
		text = cmp.Or(c.fromRecord(r), "<none>")
	default:
		return "<unknown>"
	}
	switch {
	case c.Type == "string":
	case text == "":
		return nil
	case c.Type != "date" && json.Valid([]byte(text)):
		return json.RawMessage(text)
	}
	return oneLine(text)
}

func (r *read) layout() []column {
	if r.columns == nil {
		r.columns = columnsOf(r.kind, r.fleetWide())
	}
	return r.columns
}

// warnOfUnknownCells names the clusters whose rows could not be filled.
func (r *read) warnOfUnknownCells(rows []*protocol.Resource) {
	unfilled := func(row *protocol.Resource) bool {
		unknown := func(c column) bool { return c.fromRecord == nil && c.Priority == 0 && row.Cells[c.Name] == nil }
		return slices.ContainsFunc(r.layout(), unknown)
	}
	const reason = "its agent is older, keeps only the manifests of app roots, or knows other columns for the kind"
	r.warnOf(clustersWith(rows, unfilled, reason), "has cells that read <unknown>")
}

// table has a row for each resource. Rows carry only metadata, unless their objects were read.
func (r *read) table(meta metav1.ListMeta, resources ...*protocol.Resource) *metav1.Table {
	columns, now := r.layout(), time.Now()
	table := &metav1.Table{
		TypeMeta: metav1.TypeMeta{APIVersion: "meta.k8s.io/v1", Kind: "Table"}, ListMeta: meta,
		Rows: make([]metav1.TableRow, len(resources)),
	}
	for _, c := range columns {
		definition := metav1.TableColumnDefinition{Name: oneLine(strings.TrimSpace(c.Name)), Type: c.Type, Priority: c.Priority}
		if c.Name == "Name" {
			definition.Format = "name"
		}
		table.ColumnDefinitions = append(table.ColumnDefinitions, definition)
	}
	for i, resource := range resources {
		row := &table.Rows[i]
		for _, c := range columns {
			row.Cells = append(row.Cells, c.value(resource, now))
		}
		switch object := r.objects[keyOf(resource)]; {
		case object != nil:
			row.Object.Raw = object
		case resource.ManifestJson != "":
			row.Object.Raw = r.marked([]byte(resource.ManifestJson), resource.Cluster)
		case r.query.Get("includeObject") != string(metav1.IncludeNone):
			row.Object.Object = r.metadataOf(resource)
		}
	}
	return table
}

func (r *read) metadataOf(resource *protocol.Resource) *metav1.PartialObjectMetadata {
	object := &metav1.PartialObjectMetadata{
		TypeMeta: metav1.TypeMeta{APIVersion: "meta.k8s.io/v1", Kind: "PartialObjectMetadata"},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: resource.Namespace, Name: resource.Name, UID: types.UID(resource.Uid),
			ResourceVersion: resource.ResourceVersion, Labels: resource.Labels,
		},
	}
	if resource.CreatedAt != nil {
		object.CreationTimestamp = metav1.NewTime(resource.CreatedAt.AsTime())
	}
	if r.fleetWide() {
		object.Annotations = map[string]string{clusterAnnotation: resource.Cluster}
	}
	return object
}
