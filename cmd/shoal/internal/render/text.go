// Package render writes answers for people and for scripts: tables, trees, CSV, JSON
// and YAML. Text that passes through it cannot move the cursor, change colours
// or start a line of its own.
package render

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
	"golang.org/x/text/width"
	"google.golang.org/protobuf/types/known/timestamppb"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/shoal-fleet/shoal/internal/display"
)

// Style is the parameter of an ANSI colour sequence.
type Style string

// The styles in use.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
)

// Span is text in one style.
type Span struct {
	Text  string
	Style Style
}

// State colours a health status, or the state of a cluster, agent or object.
func State(text string) Span {
	switch text {
	case "Healthy", "Synced", "Successful", "Active", "Unchanged", "Ready":
		return Span{text, Green}
	case "Degraded", "Failed", "Missing", "Unowned", "Unreachable", "Invalid":
		return Span{text, Red}
	case "", "Suspended", "Unmonitored", "Skipped":
		return Span{text, Plain}
	}
	return Span{text, Yellow}
}

// Printer writes to one stream, and remembers the first failure to do so.
type Printer struct {
	out    io.Writer
	colour bool
	err    error
}

// NewPrinter uses colour only on a terminal, and not under NO_COLOR.
func NewPrinter(out io.Writer) *Printer {
	file, isFile := out.(*os.File)
	isTerminal := isFile && term.IsTerminal(int(file.Fd()))
	return &Printer{out: out, colour: isTerminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

// Err returns the first error in writing or encoding.
func (p *Printer) Err() error { return p.err }

// Raw writes data that is already safe.
func (p *Printer) Raw(data []byte) {
	if p.err == nil {
		_, p.err = p.out.Write(data)
	}
}

// Line writes its parts, which are Spans or any other values, as one line.
func (p *Printer) Line(parts ...any) {
	var line strings.Builder
	for _, part := range parts {
		line.WriteString(p.paint(spanOf(part)))
	}
	p.Raw([]byte(line.String() + "\n"))
}

// Linef writes one formatted line.
func (p *Printer) Linef(format string, args ...any) { p.Line(fmt.Sprintf(format, args...)) }

func spanOf(value any) Span {
	span, styled := value.(Span)
	if !styled {
		span.Text = fmt.Sprint(value)
	}
	span.Text = display.Clean(span.Text)
	return span
}

func (p *Printer) paint(s Span) string {
	if !p.colour || s.Style == Plain || s.Text == "" {
		return s.Text
	}
	return "\x1b[" + string(s.Style) + "m" + s.Text + "\x1b[0m"
}

// columns is the room that clean text takes on a terminal.
func columns(text string) (n int) {
	for _, r := range text {
		if r < utf8.RuneSelf {
			n++
		} else if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			n += 2
		} else if !unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf) {
			n++
		}
	}
	return n
}

// Clip shortens text to at most limit characters.
func Clip(text string, limit int) string {
	if utf8.RuneCountInString(text) <= limit {
		return text
	}
	return string([]rune(text)[:limit-1]) + "…"
}

// Age says how long ago a time was, as kubectl does. It is empty for no time.
func Age(t *timestamppb.Timestamp) string {
	if t.GetSeconds() <= 0 {
		return ""
	}
	return duration.HumanDuration(max(time.Since(t.AsTime()), 0))
}

// Bytes writes a size in binary units.
func Bytes(size float64) string {
	if size < 1024 {
		return fmt.Sprintf("%.0f B", size)
	}
	units := []string{"KiB", "MiB", "GiB", "TiB"}
	for size /= 1024; size >= 1024 && len(units) > 1; units = units[1:] {
		size /= 1024
	}
	return fmt.Sprintf("%.1f %s", size, units[0])
}

// Count writes a number with its noun, such as "1 cluster" or "2 clusters".
func Count[N int | uint32](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
