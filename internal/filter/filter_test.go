package filter

import (
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/shoal-fleet/shoal/protocol"
)

func TestImagesMatchAsPeopleWriteThem(t *testing.T) {
	const image = "example.com:5000/team/shop:1.2@sha256:abc"
	for pattern, want := range map[string]bool{
		image: true, "shop": true, "shop:1.2": true, "team/shop": true, "example.com:5000/team/shop": true, " shop:1.* ": true, "*@sha256:abc": true,
		"shop:1": false, "hop": false, "team": false, "example.com": false, "shop:1.3": false,
	} {
		if text, err := CompileText("image", pattern); err != nil || text.MatchImage(image) != want {
			t.Errorf("%q: got %v, %v; want %v", pattern, !want, err, want)
		}
	}
}

func TestBadFiltersNameTheField(t *testing.T) {
	for mention, request := range map[string]*protocol.SearchRequest{
		"name":          {Name: "[a"},
		"labelSelector": {LabelSelector: "a in b"},
		"health":        {Health: "fine"},
		"countBy":       {CountBy: "colour"},
		"column 1":      {Filter: "nope == 1"},
		"true or false": {Filter: "name"},
		"limit of 4096": {Image: strings.Repeat("a", MaxLength+1)},
	} {
		if _, err := Compile(request); err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("got %v, want a mention of %q", err, mention)
		}
	}
}

type variables map[string]any

func (v variables) ResolveName(name string) (any, bool) {
	value, found := v[name]
	return value, found
}

func TestExpressions(t *testing.T) {
	object := variables{"restarts": int64(4), "labels": map[string]string{"a": "b"}, "images": make([]string, 50)}
	for source, want := range map[string]bool{`restarts > 3 && labels.a == "b"`: true, "restarts > 4": false, `labels["absent"] == "x"`: false} {
		expression, err := compileExpression(source)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := expression.Match(object); got != want || err != nil {
			t.Errorf("%s: got %v, %v", source, got, err)
		}
	}
	costly, _ := compileExpression("images.all(a, images.all(b, images.all(c, a == c)))")
	if _, err := costly.Match(object); !errors.Is(err, ErrTooCostly) {
		t.Errorf("got %v, want the cost limit", err)
	}
}

// A scan skips names that lack a literal, so a wrong one would lose matches.
func FuzzLiterals(f *testing.F) {
	f.Add("web-*-[0-9]x", "web-a-1x")
	f.Add(`{a,b}c\*?`, "bc*d")
	f.Fuzz(func(t *testing.T, pattern, name string) {
		text, err := CompileText("name", pattern)
		if err != nil || !text.Match(name) || !utf8.ValidString(pattern+"/"+name) {
			return
		}
		for _, literal := range text.Literals() {
			if !strings.Contains(name, literal) {
				t.Errorf("%q matches %q, which lacks %q", pattern, name, literal)
			}
		}
	})
}
