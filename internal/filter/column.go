package filter

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/shoal-fleet/shoal/internal/document"
)

const (
	maxColumns = 32
	// maxValueBytes bounds one value, which a short expression could make of many copies of a large object.
	maxValueBytes = 4 << 20
	// nodeBytes is what any part of a value counts for.
	nodeBytes = 16
)

// CountKeys is the one value of each resource in a watch that counts: the list of what it counts under.
const CountKeys = "countBy"

// Column is a named expression.
type Column struct {
	Name       string
	Expression *Expression
}

var columnName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_ ./-]{0,62}$`)

func compileColumns(written []string) ([]Column, error) {
	if len(written) > maxColumns {
		return nil, fmt.Errorf("%d columns are more than the limit of %d; ask for fewer", len(written), maxColumns)
	}
	var columns []Column
	for _, text := range written {
		name, source, _ := strings.Cut(text, "=")
		name = strings.TrimSpace(name)
		if !columnName.MatchString(name) || strings.TrimSpace(source) == "" || source[0] == '=' {
			return nil, fmt.Errorf("column %q is not NAME=EXPRESSION; write it like node=object.spec.nodeName", clip(text))
		}
		if slices.ContainsFunc(columns, func(c Column) bool { return c.Name == name }) {
			return nil, fmt.Errorf("column %q is given twice; give each its own name", name)
		}
		expression, err := compileExpression("column "+strconv.Quote(name), source)
		if err != nil {
			return nil, err
		}
		columns = append(columns, Column{name, expression})
	}
	return columns, nil
}

// Value evaluates an expression to JSON that shares no memory with the object, and estimates its size. Errors are as in Match.
func (e *Expression) Value(variables Variables) (_ *structpb.Value, bytes int, err error) {
	result, err := e.evaluate(variables)
	if err != nil {
		return structpb.NewNullValue(), 0, err
	}
	c := converter{}
	value := c.convert(result)
	if c.bytes > maxValueBytes {
		return nil, 0, fmt.Errorf("%s: %w: its value is larger than the limit of %d MiB; pick a part of it",
			e.Name, ErrTooCostly, maxValueBytes>>20)
	}
	return value, c.bytes, nil
}

// Keys gives what an object is counted under: each element of a list, or else the one value.
func (e *Expression) Keys(variables Variables) ([]string, error) {
	value, _, err := e.Value(variables)
	if errors.Is(err, ErrTooCostly) {
		return nil, err
	}
	list := value.GetListValue()
	if list == nil {
		return []string{ValueText(value)}, err
	}
	keys := make([]string, len(list.Values))
	for i, element := range list.Values {
		keys[i] = ValueText(element)
	}
	return keys, nil
}

// ValueText writes text as it is, null as "", and anything else as JSON.
func ValueText(value *structpb.Value) string {
	switch kind := value.GetKind().(type) {
	case nil, *structpb.Value_NullValue:
		return ""
	case *structpb.Value_StringValue:
		return kind.StringValue
	}
	return document.Compact(value.AsInterface())
}

// converter stops once it is past maxValueBytes.
type converter struct{ bytes int }

func (c *converter) text(text string) string {
	c.bytes += len(text)
	return strings.Clone(strings.ToValidUTF8(text, "\uFFFD"))
}

func (c *converter) convert(value ref.Val) *structpb.Value {
	c.bytes += nodeBytes
	switch v := value.(type) {
	case types.Null:
		return structpb.NewNullValue()
	case types.Bool:
		return structpb.NewBoolValue(bool(v))
	case types.Int:
		if -1<<53 <= v && v <= 1<<53 {
			return structpb.NewNumberValue(float64(v))
		}
	case types.Uint:
		if v <= 1<<53 {
			return structpb.NewNumberValue(float64(v))
		}
	case types.Double:
		if !math.IsInf(float64(v), 0) && !math.IsNaN(float64(v)) {
			return structpb.NewNumberValue(float64(v))
		}
	case types.String:
		return structpb.NewStringValue(c.text(string(v)))
	case types.Bytes:
		return structpb.NewStringValue(c.text(base64.StdEncoding.EncodeToString(v)))
	case types.Timestamp:
		return structpb.NewStringValue(v.UTC().Format(time.RFC3339Nano))
	case *types.Optional:
		if !v.HasValue() {
			return structpb.NewNullValue()
		}
		return c.convert(v.GetValue())
	case traits.Mapper:
		fields := map[string]*structpb.Value{}
		for keys := v.Iterator(); c.bytes <= maxValueBytes && keys.HasNext() == types.True; {
			key := keys.Next()
			fields[ValueText(c.convert(key))] = c.convert(v.Get(key))
		}
		return structpb.NewStructValue(&structpb.Struct{Fields: fields})
	case traits.Lister:
		list := &structpb.ListValue{}
		for items := v.Iterator(); c.bytes <= maxValueBytes && items.HasNext() == types.True; {
			list.Values = append(list.Values, c.convert(items.Next()))
		}
		return structpb.NewListValue(list)
	}
	// Durations, quantities, versions, URLs, addresses, and the numbers that JSON would spoil.
	return structpb.NewStringValue(c.text(fmt.Sprint(value.Value())))
}
