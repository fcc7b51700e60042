package assistant

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	maxAnswerBytes = 24 << 10
	// maxCaveats is how many missing or incomplete clusters are named, however little room there is.
	maxCaveats = 10
	// fewestKeys is more than any of the API's own messages has.
	fewestKeys = 30
	maxNotes   = 10
)

// bounds are the most bytes of a text, entries of a list, and levels of nesting.
type bounds struct{ text, list, depth int }

// attempts go from mild to harsh.
var attempts = []bounds{
	{16000, 1000, 100}, {1000, 200, 100}, {500, 100, 16}, {400, 50, 12}, {300, 30, 10},
	{300, 20, 9}, {200, 10, 7}, {100, 5, 5}, {100, 2, 3},
}

// fit writes an answer within maxAnswerBytes, and says in it what that left out.
func fit(answer object, narrow string) (string, error) {
	for _, b := range attempts {
		var text bytes.Buffer
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(shorten(answer, b, narrow)); err != nil {
			return "", err
		}
		if text.Len() <= maxAnswerBytes {
			return strings.TrimSpace(text.String()), nil
		}
	}
	return "", errors.New("the answer is too large to give even in part. " + narrow)
}

func shorten(answer object, b bounds, narrow string) object {
	c := cutter{bounds: b, notes: map[string]bool{}}
	short := object{"missing": []any{}, "incomplete": []any{}}
	for name, value := range answer {
		switch name {
		case "nextPageToken":
			short[name] = value
		case "missing", "incomplete":
			caveats := cutter{bounds{300, maxCaveats, 3}, c.notes}
			short[name], short[name+"Clusters"] = caveats.cut(value, name, 1), len(value.([]any))
		default:
			short[name] = c.cut(value, name, 1)
		}
	}
	if items, _ := answer["items"].([]any); len(items) > b.list && short["nextPageToken"] != nil {
		// The next page would start after the items that were cut.
		delete(short, "nextPageToken")
		narrow += fmt.Sprintf(" More pages follow; to read them all, ask again with pageSize=%d.", b.list)
	} else if short["nextPageToken"] != nil {
		c.notes["items: more follow, with pageToken set to nextPageToken"] = true
	}
	if notes := slices.Sorted(maps.Keys(c.notes)); len(notes) > 0 {
		// Notes on whole lists have the shortest paths, and matter most.
		slices.SortStableFunc(notes, func(x, y string) int { return strings.Index(x, ": ") - strings.Index(y, ": ") })
		if len(notes) > maxNotes {
			notes = append(notes[:maxNotes:maxNotes], fmt.Sprintf("and %d more cuts", len(notes)-maxNotes))
		}
		short["leftOut"], short["narrow"] = notes, narrow
	}
	return short
}

// cutter copies JSON values within bounds, and notes each place where it cuts.
type cutter struct {
	bounds
	notes map[string]bool
}

func (c cutter) note(path, format string, args ...any) {
	c.notes[fmt.Sprintf("%.200s: ", path)+fmt.Sprintf(format, args...)] = true
}

func (c cutter) cut(value any, path string, depth int) any {
	switch v := value.(type) {
	case string:
		if len(v) > c.text {
			c.note(path, "text after %d bytes", c.text)
			return strings.ToValidUTF8(v[:c.text], "") + "…"
		}
	case []any:
		return c.cutList(v, path, depth)
	case object:
		return c.cutObject(v, path, depth)
	}
	return value
}

func (c cutter) cutList(list []any, path string, depth int) any {
	if len(list) > c.list && path == "containers[].lines" {
		c.note(path, "all but the last %d", c.list)
		list = list[len(list)-c.list:]
	} else if len(list) > c.list {
		c.note(path, "the last %d of %d", len(list)-c.list, len(list))
		list = list[:c.list]
	}
	short := make([]any, len(list))
	for i, item := range list {
		short[i] = c.cut(item, path+"[]", depth)
	}
	return short
}

func (c cutter) cutObject(fields object, path string, depth int) any {
	if depth > c.depth && len(fields) > 0 {
		c.notes[fmt.Sprintf("all: what is nested more than %d deep, shown as …", c.depth)] = true
		return "…"
	}
	names := slices.Sorted(maps.Keys(fields))
	if most := max(c.list, fewestKeys); len(names) > most {
		c.note(path, "the last %d of %d keys", len(names)-most, len(names))
		names = names[:most]
	}
	short := make(object, len(names))
	for _, name := range names {
		short[name] = c.cut(fields[name], path+"."+name, depth+1)
	}
	return short
}
