package render

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/shoal-fleet/shoal/internal/display"
	"github.com/shoal-fleet/shoal/protocol"
)

const hostile = "a\x1b[2Jb\r\nc\u009bd\u202ee\u2028f\x7f"

func TestCleanSpellsOutWhatATerminalWouldActOn(t *testing.T) {
	if got, want := display.Clean(hostile+"\x9b é日"), `a\x1b[2Jb\r\nc\u009bd\u202ee\u2028f\x7f`+"\ufffd é日"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTablesAlignWhateverTheColourAndScript(t *testing.T) {
	for colour, want := range map[bool]string{
		false: "NAME   HEALTH    NOTE\n日本   Healthy   a\\nb\nweb    -\n",
		true:  "\x1b[1mNAME\x1b[0m   \x1b[1mHEALTH\x1b[0m    \x1b[1mNOTE\x1b[0m\n日本   \x1b[32mHealthy\x1b[0m   a\\nb\nweb    -\n",
	} {
		table := NewTable(false, "NAME", "+EXTRA", "HEALTH", "NOTE")
		table.Row("日本", "hidden", State("Healthy"), "a\nb")
		table.Row("web", "hidden", "", "")
		var out strings.Builder
		if (&Printer{out: &out, colour: colour}).Table(table); out.String() != want {
			t.Errorf("colour %v: got %q, want %q", colour, out.String(), want)
		}
	}
}

func TestDataKeepsItsMeaningAndIsInert(t *testing.T) {
	for _, format := range []Format{FormatJSON, FormatYAML} {
		var out strings.Builder
		NewPrinter(&out).Document(format, &protocol.Health{Message: hostile})
		data, err := yaml.YAMLToJSON([]byte(out.String()))
		var got map[string]string
		if err != nil || json.Unmarshal(data, &got) != nil || got["message"] != hostile || len(got) != 2 {
			t.Errorf("%s: %q reads back as %q (%v)", format, out.String(), got, err)
		}
		if strings.ContainsFunc(strings.ReplaceAll(out.String(), "\n", ""), unicode.IsControl) {
			t.Errorf("%s: %q has a control character", format, out.String())
		}
	}
}

func node(name string, parents ...string) *protocol.ResourceNode {
	n := &protocol.ResourceNode{Kind: "Thing", Name: name, Uid: name}
	for _, parent := range parents {
		n.ParentRefs = append(n.ParentRefs, &protocol.ResourceRef{Kind: "Thing", Name: parent, Uid: parent})
	}
	return n
}

func TestBranches(t *testing.T) {
	var got []string
	for _, b := range Branches([]*protocol.ResourceNode{
		node("root"), node("left", "root"), node("right", "root"), node("shared", "left", "right"),
		node("stray", "gone"), node("tail", "yin"), node("yin", "yang"), node("yang", "yin"),
	}) {
		got = append(got, b.Prefix+b.Node.Name+map[bool]string{true: " again"}[b.Repeat])
	}
	want := []string{"root", "├─ left", "│  └─ shared", "└─ right", "   └─ shared again", "stray", "yin", "├─ tail", "└─ yang", "   └─ yin again"}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestEveryNodeOfAnyGraphIsDrawnInFullOnce(t *testing.T) {
	graphs := rapid.SliceOfN(rapid.SliceOfN(rapid.Map(rapid.IntRange(0, 12), strconv.Itoa), 0, 4), 0, 12)
	for seed := range 300 {
		var nodes []*protocol.ResourceNode
		for i, parents := range graphs.Example(seed) {
			nodes = append(nodes, node(strconv.Itoa(i), parents...))
		}
		drawn := map[*protocol.ResourceNode]int{}
		for _, b := range Branches(nodes) {
			if !b.Repeat {
				drawn[b.Node]++
			}
		}
		for _, n := range nodes {
			if drawn[n] != 1 {
				t.Fatalf("seed %d: node %s is drawn %d times", seed, n.Name, drawn[n])
			}
		}
	}
}
