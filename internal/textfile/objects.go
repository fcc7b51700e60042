package textfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

const (
	// maxDepth is how deeply values may nest.
	maxDepth = 200
	// maxAliasBytes is how much YAML aliases may add to one input.
	maxAliasBytes = 8 << 20
)

var errTooDeep = fmt.Errorf("values are nested more than %d deep; flatten them", maxDepth)

// document is one top-level value, made of maps, slices, strings, booleans and json.Number.
type document struct {
	value        any
	number, line int
}

func (d document) fail(err error) error {
	return fmt.Errorf("document %d (line %d): %w", d.number, d.line, err)
}

// Objects returns each object in a YAML or JSON text as compact JSON with sorted
// keys. Documents, arrays and Kubernetes lists are flattened, and empty documents
// are skipped. The limits are MaxSize, 200 levels of nesting, and 8 MiB of
// expanded aliases. Errors never quote a value, since it could be a credential.
func Objects(raw []byte) ([][]byte, error) {
	text, err := Decode(raw)
	if err != nil {
		return nil, err
	}
	documents, err := parse(text)
	if err != nil {
		return nil, err
	}
	var objects [][]byte
	for _, d := range documents {
		if objects, err = flatten(objects, d.value); err != nil {
			return nil, d.fail(err)
		}
	}
	return objects, nil
}

func parse(text []byte) ([]document, error) {
	start := bytes.TrimSpace(text)
	if len(start) == 0 || start[0] != '{' && start[0] != '[' {
		return parseYAML(text)
	}
	documents, jsonErr := parseJSON(text)
	if jsonErr == nil {
		return documents, nil
	}
	// It may be YAML's flow style, or JSON documents between --- lines.
	if documents, err := parseYAML(text); err == nil {
		return documents, nil
	} else if bytes.Contains(text, []byte("\n---")) {
		return nil, err
	}
	return nil, jsonErr
}

func parseJSON(text []byte) ([]document, error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var documents []document
	for line, counted := 1, 0; ; {
		rest := bytes.TrimLeft(text[decoder.InputOffset():], " \t\n")
		start := len(text) - len(rest)
		line, counted = line+bytes.Count(text[counted:start], []byte("\n")), start
		d := document{number: len(documents) + 1, line: line}
		err := decoder.Decode(&d.value)
		if errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			// The decoder's own offsets do not count every byte of a stream.
			if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(rest, new(json.RawMessage))); ok {
				d.line += lineAt(rest, max(int(syntax.Offset)-1, 0)) - 1
			}
			return nil, d.fail(fmt.Errorf("not valid JSON: %w", err))
		}
		if tooDeep(d.value, 0) {
			return nil, d.fail(errTooDeep)
		}
		documents = append(documents, d)
	}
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

func flatten(objects [][]byte, value any) (_ [][]byte, err error) {
	switch value := value.(type) {
	case nil:
		return objects, nil
	case []any:
		for i, item := range value {
			if objects, err = flatten(objects, item); err != nil {
				return nil, fmt.Errorf("item %d: %w", i+1, err)
			}
		}
		return objects, nil
	case map[string]any:
		if items, ok := listItems(value); ok || len(value) == 0 {
			return flatten(objects, items)
		}
		var out bytes.Buffer
		encoder := json.NewEncoder(&out)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(value); err != nil {
			return nil, err
		}
		return append(objects, bytes.TrimSpace(out.Bytes())), nil
	}
	return nil, errors.New("found a lone value where an object should be; write fields as `key: value`")
}

// listItems unwraps a List or a FooList. A custom resource whose kind merely
// ends in List has a name, which a real list never has.
func listItems(object map[string]any) ([]any, bool) {
	kind, _ := object["kind"].(string)
	itemKind, isList := strings.CutSuffix(kind, "List")
	metadata, _ := object["metadata"].(map[string]any)
	name, _ := metadata["name"].(string)
	field, present := object["items"]
	items, isArray := field.([]any)
	if !isList || field != nil && !isArray || itemKind != "" && (name != "" || !present) {
		return nil, false
	}
	for _, item := range items {
		if item, ok := item.(map[string]any); ok && itemKind != "" {
			inherit(item, "kind", itemKind)
			inherit(item, "apiVersion", object["apiVersion"])
		}
	}
	return items, true
}

func inherit(item map[string]any, key string, value any) {
	if own, _ := item[key].(string); own == "" && value != nil {
		item[key] = value
	}
}
