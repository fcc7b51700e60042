package render

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"sigs.k8s.io/yaml"

	"github.com/shoal-fleet/shoal/internal/display"
)

// Format is the value of --output.
type Format string

// The formats.
const (
	FormatTable Format = "table"
	FormatWide  Format = "wide"
	FormatCSV   Format = "csv"
	FormatJSON  Format = "json"
	FormatYAML  Format = "yaml"
)

// Formats names every format.
func Formats() []string { return []string{"table", "wide", "csv", "json", "yaml"} }

// Set implements pflag.Value.
func (f *Format) Set(text string) error {
	text = strings.ToLower(strings.TrimSpace(text))
	if !slices.Contains(Formats(), text) {
		return errors.New("use table, wide, csv, json or yaml")
	}
	*f = Format(text)
	return nil
}

func (f *Format) String() string { return string(*f) }

// Type implements pflag.Value.
func (f *Format) Type() string { return "format" }

// IsData reports whether the format is for programs.
func (f *Format) IsData() bool { return *f == FormatJSON || *f == FormatYAML }

// Document writes a command's one answer as indented JSON or as YAML.
func (p *Printer) Document(format Format, value any) { p.data(format, value, false) }

// Record writes one of several answers, as a line of JSON or a YAML document.
func (p *Printer) Record(format Format, value any) { p.data(format, value, true) }

func (p *Printer) data(format Format, value any, streamed bool) {
	data, err := encode(format, value, streamed)
	if err != nil && p.err == nil {
		p.err = err
	}
	p.Raw(data)
}

func encode(format Format, value any, streamed bool) (data []byte, err error) {
	if message, isMessage := value.(proto.Message); isMessage {
		data, err = protojson.MarshalOptions{EmitUnpopulated: true}.Marshal(message)
	} else {
		data, err = json.Marshal(value)
	}
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	data = escapeActive(data)
	switch {
	case format == FormatYAML:
		if streamed {
			text.WriteString("---\n")
		}
		data, err = yaml.JSONToYAML(data)
		return append(text.Bytes(), data...), err
	case streamed:
		err = json.Compact(&text, data)
	default:
		err = json.Indent(&text, data, "", "  ")
	}
	return append(text.Bytes(), '\n'), err
}

// escapeActive escapes what JSON allows in a string but a terminal or a YAML parser does not.
func escapeActive(data []byte) []byte {
	risky := func(r rune) bool { return r > '~' && (display.IsActive(r) || r == 0xFFFE || r == 0xFFFF) }
	if !bytes.ContainsFunc(data, risky) {
		return data
	}
	var escaped bytes.Buffer
	for _, r := range string(data) {
		if risky(r) {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.Bytes()
}
