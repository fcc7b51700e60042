// Package filter compiles the filters of a search or a watch. The hub uses it
// to refuse a bad request at once, and agents to match objects.
package filter

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/shoal-fleet/shoal/internal/display"
	"github.com/shoal-fleet/shoal/internal/health"
	"github.com/shoal-fleet/shoal/protocol"
)

// MaxLength bounds each filter's text.
const MaxLength = 4096

// CountFields are the words that countBy takes besides an expression.
var CountFields = []string{"image", "cluster", "kind", "health", "app", "namespace"}

// Filter selects objects. Nil and empty fields select everything.
type Filter struct {
	// Groups has "" for the core group.
	Groups, Kinds   []string
	Namespace, Name *Text
	App             Apps
	Images          Images
	Labels          labels.Selector
	Health          []health.Status
	Expression      *Expression
	// CountBy is one of CountFields, or else the text of CountExpression.
	CountBy         string
	CountExpression *Expression
	// CountedAs, if set, makes CountBy select the objects that it would count under this value.
	CountedAs string
	Columns   []Column
	Manifests bool
	// Cells asks for each object's row of a table. An agent of the first release gives none, which the hub can tell.
	Cells bool
}

// Counts reports whether the answer has counts in place of objects.
func (f *Filter) Counts() bool { return f.CountBy != "" && f.CountedAs == "" }

// ReadsManifests reports whether the answer can tell of a manifest's content.
func (f *Filter) ReadsManifests() bool {
	reads := func(e *Expression) bool { return e != nil && e.ReadsObject }
	return f.Manifests || reads(f.Expression) || reads(f.CountExpression) ||
		slices.ContainsFunc(f.Columns, func(c Column) bool { return c.Expression.ReadsObject })
}

// Extended reports whether an agent of the first release would refuse or ignore a part of the filter.
func (f *Filter) Extended() bool {
	return f.Manifests || f.CountExpression != nil || f.CountedAs != "" || f.Columns != nil ||
		(f.Expression != nil && f.Expression.Extended)
}

func (f *Filter) compileCountBy(text string) (err error) {
	f.CountBy = strings.TrimSpace(text)
	if word := strings.ToLower(f.CountBy); word == "" || slices.Contains(CountFields, word) {
		f.CountBy = word
	} else if f.CountExpression, err = compileExpression("countBy", f.CountBy); err != nil {
		return fmt.Errorf("countBy %q is not known; use one of %s, or an expression (%w)",
			clip(f.CountBy), strings.Join(CountFields, ", "), err)
	}
	if f.CountBy == "" && f.CountedAs != "" {
		return errors.New("countedAs names a value of a count, so it needs countBy")
	}
	if f.Counts() && (f.Columns != nil || f.Manifests) {
		return errors.New(
			"countBy lists no objects, so it takes no column and no manifests; to count by two values, join them in one expression")
	}
	return nil
}

// Compile checks and prepares the filters on objects. Clusters are the hub's to select.
func Compile(request *protocol.SearchRequest) (*Filter, error) {
	f := &Filter{
		Kinds: Split(request.GetKind()), Manifests: request.GetManifests(), Cells: request.GetCells(), CountedAs: request.GetCountedAs(),
	}
	if len(request.GetKind())+len(request.GetGroup()) > MaxLength {
		return nil, tooLong("kind or group")
	}
	for _, group := range Split(strings.ToLower(request.GetGroup())) {
		if group == "core" {
			group = ""
		}
		f.Groups = append(f.Groups, group)
	}
	var errs [9]error
	f.Namespace, errs[0] = CompileText("namespace", request.GetNamespace())
	f.Name, errs[1] = CompileText("name", request.GetName())
	f.App, errs[2] = CompileApps(request.GetApp())
	f.Images, errs[3] = CompileImages(request.GetImage())
	f.Labels, errs[4] = Selector("labelSelector", request.GetLabelSelector())
	f.Health, errs[5] = Statuses(request.GetHealth())
	f.Expression, errs[6] = compileFilter(request.GetFilter())
	f.Columns, errs[7] = compileColumns(request.GetColumn())
	errs[8] = f.compileCountBy(request.GetCountBy())
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, err
	}
	return f, nil
}

// OfWatch gives the filters of a watch as those of a search.
func OfWatch(w *protocol.WatchRequest) *protocol.SearchRequest {
	return &protocol.SearchRequest{
		Group: w.GetGroup(), Kind: w.GetKind(), Namespace: w.GetNamespace(), Name: w.GetName(), LabelSelector: w.GetLabelSelector(),
		Image: w.GetImage(), Health: w.GetHealth(), App: w.GetApp(), Filter: w.GetFilter(),
		Column: w.GetColumn(), CountBy: w.GetCountBy(), Manifests: w.GetManifests(), Cells: w.GetCells(),
	}
}

// Split reads a list separated by commas.
func Split(list string) []string {
	var items []string
	for item := range strings.SplitSeq(list, ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}

// Selector reads a label selector, and returns nil for an empty one.
func Selector(field, text string) (labels.Selector, error) {
	if len(text) > MaxLength {
		return nil, tooLong(field)
	}
	selector, err := labels.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s %q: %w; write it like env=prod,tier!=db", field, clip(text), err)
	}
	if selector.Empty() {
		return nil, nil
	}
	return selector, nil
}

// Statuses reads a list of health statuses.
func Statuses(list string) ([]health.Status, error) {
	var statuses []health.Status
	for _, name := range Split(list) {
		if strings.EqualFold(name, "unhealthy") {
			statuses = append(statuses, health.Progressing, health.Missing, health.Degraded, health.Unknown)
		} else if status, known := health.ParseStatus(name); known {
			statuses = append(statuses, status)
		} else {
			return nil, fmt.Errorf("health %q is not a status; "+
				"use Healthy, Suspended, Progressing, Missing, Degraded, Unknown or unhealthy", clip(name))
		}
	}
	slices.Sort(statuses)
	return slices.Compact(statuses), nil
}

func tooLong(field string) error {
	return fmt.Errorf("%s is longer than the limit of %d bytes; shorten it", field, MaxLength)
}

func clip(text string) string { return display.Excerpt(text, 0, 80) }
