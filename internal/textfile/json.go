package textfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/tidwall/gjson"
)

var errNotJSON = errors.New("not valid JSON")

func parseJSON(text []byte) ([][]byte, error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	var objects [][]byte
	for d, counted := (document{number: 1, line: 1}), 0; ; d.number++ {
		rest := bytes.TrimLeft(text[decoder.InputOffset():], " \t\n")
		start := len(text) - len(rest)
		d.line += bytes.Count(text[counted:start], []byte("\n"))
		counted = start
		err := decoder.Decode(new(skipped))
		if errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			// The decoder's own offsets do not count every byte of a stream.
			if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(rest, new(skipped))); ok {
				d.line += lineAt(rest, max(int(syntax.Offset)-1, 0)) - 1
			}
			return nil, d.fail(fmt.Errorf("%w: %w", errNotJSON, err))
		}
		objects, err = flattenJSON(objects, text[start:decoder.InputOffset()])
		if err != nil {
			return nil, d.fail(err)
		}
	}
}

// skipped lets a decoder check and pass a value without building it.
type skipped struct{}

func (*skipped) UnmarshalJSON([]byte) error { return nil }

func flattenJSON(objects [][]byte, raw []byte) ([][]byte, error) {
	value, err := decodeJSON(raw)
	if errors.Is(err, errTooManyValues) {
		return flattenLongList(objects, raw)
	} else if err != nil {
		return nil, err
	}
	return flatten(objects, value)
}

// flattenLongList parses a Kubernetes list one item at a time.
func flattenLongList(objects [][]byte, raw []byte) ([][]byte, error) {
	items := gjson.GetBytes(raw, "items")
	if !items.IsArray() {
		return nil, errTooManyValues
	}
	value, err := decodeJSON(fmt.Appendf(nil, "%s[]%s", raw[:items.Index], raw[items.Index+len(items.Raw):]))
	if err != nil {
		return nil, err
	}
	fields, _ := value.(map[string]any)
	if _, isList := listItems(fields); !isList {
		return nil, errTooManyValues
	}
	list := map[string]any{"apiVersion": fields["apiVersion"], "kind": fields["kind"]}
	for index, item := range items.ForEach {
		objects, err = flattenItem(objects, list, item.Raw)
		if err != nil {
			return nil, fmt.Errorf("item %d: %w", index.Int()+1, err)
		}
	}
	return objects, nil
}

func flattenItem(objects [][]byte, list map[string]any, raw string) ([][]byte, error) {
	item, err := decodeJSON([]byte(raw))
	if err != nil {
		return nil, err
	}
	list["items"] = []any{item}
	items, _ := listItems(list) // This gives the item the list's kind.
	return flatten(objects, items[0])
}

func decodeJSON(raw []byte) (any, error) {
	if countValues(raw) > maxValues {
		return nil, errTooManyValues
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return nil, err
	}
	if tooDeep(value, 0) {
		return nil, errTooDeep
	}
	return value, nil
}

func tooDeep(value any, depth int) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, child := range value {
			if tooDeep(child, depth+1) {
				return true
			}
		}
	case []any:
		for _, child := range value {
			if tooDeep(child, depth+1) {
				return true
			}
		}
	}
	return depth > maxDepth
}
