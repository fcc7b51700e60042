// Package document reads fields of a Kubernetes object in place, from JSON or from
// protobuf, and gives both the shape that the API server's JSON has. Decoding a whole
// object to read one field would cost twenty times as much.
package document

import (
	"encoding/json"
	"iter"
	"strconv"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"
)

// Kind is the sort of a Value.
type Kind uint8

// The kinds. Null is a Scalar.
const (
	Absent Kind = iota
	Scalar
	Object
	List
)

// Value is an object or a part of one. It is a view of the bytes that it was made from, and so are its strings.
type Value struct {
	kind Kind
	// data is JSON text, unless there is a shape.
	data  string
	shape *shape
	// number is the value of a varint, or the field whose repeats in data make up a list or a map.
	number uint64
}

// JSON returns the value of valid JSON text.
func JSON(text []byte) Value { return jsonValue(view(text)) }

func view(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }

func bytesOf(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }

func jsonValue(text string) Value {
	switch {
	case text == "":
		return Value{}
	case text[0] == '{':
		return Value{kind: Object, data: text}
	case text[0] == '[':
		return Value{kind: List, data: text}
	}
	return Value{kind: Scalar, data: text}
}

// Kind is Absent for a field that the object does not have.
func (v Value) Kind() Kind { return v.kind }

// Field returns a field of an object.
func (v Value) Field(name string) Value {
	switch {
	case v.kind != Object:
		return Value{}
	case v.shape == nil && name != "":
		return jsonValue(gjson.Get(v.data, gjson.Escape(name)).Raw)
	case v.shape != nil && v.shape.form == message:
		return v.messageField(name)
	}
	for key, value := range v.Fields() {
		if key == name {
			return value
		}
	}
	return Value{}
}

// At follows a path of fields.
func (v Value) At(names ...string) Value {
	for _, name := range names {
		v = v.Field(name)
	}
	return v
}

// Fields yields the fields of an object.
func (v Value) Fields() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		switch {
		case v.kind != Object:
		case v.shape == nil:
			gjson.Parse(v.data).ForEach(func(key, value gjson.Result) bool { return yield(key.Str, jsonValue(value.Raw)) })
		case v.shape.form == message:
			v.messageFields(yield)
		default:
			v.mapEntries(yield)
		}
	}
}

// Items yields the items of a list.
func (v Value) Items() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		switch {
		case v.kind != List:
		case v.shape == nil:
			gjson.Parse(v.data).ForEach(func(_, item gjson.Result) bool { return yield(jsonValue(item.Raw)) })
		default:
			v.listItems(yield)
		}
	}
}

// Scalar returns a string, an int64, a float64, a bool, or else nil.
func (v Value) Scalar() any {
	if v.kind != Scalar {
		return nil
	} else if v.shape != nil {
		return v.protobufScalar()
	}
	parsed := gjson.Parse(v.data)
	if parsed.Type == gjson.Number {
		if whole, err := strconv.ParseInt(v.data, 10, 64); err == nil {
			return whole
		}
	}
	return parsed.Value()
}

// Text returns a string, or "" for any other value.
func (v Value) Text() string {
	if v.kind == Scalar && v.shape != nil && v.shape.form == text {
		return strings.ToValidUTF8(v.data, "\uFFFD")
	}
	value, _ := v.Scalar().(string)
	return value
}

// Decode returns the value as maps, slices and scalars.
func (v Value) Decode() any {
	switch v.kind {
	case Object:
		fields := map[string]any{}
		for name, field := range v.Fields() {
			fields[name] = field.Decode()
		}
		return fields
	case List:
		items := []any{}
		for item := range v.Items() {
			items = append(items, item.Decode())
		}
		return items
	}
	return v.Scalar()
}

// String returns a copy of the value as JSON, or "" if it is absent.
func (v Value) String() string {
	if v.kind == Absent {
		return ""
	}
	return Compact(v.Decode())
}

// Compact writes decoded JSON on one line, and leaves <, > and & as they are.
func Compact(decoded any) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(decoded) // it came from JSON, or from a type that has a JSON form
	return strings.TrimSuffix(out.String(), "\n")
}
