// Package textfile reads text as people really save it: in any Unicode
// encoding, with any line ending, and as YAML or JSON in one or many documents.
// It leaves the meaning of the objects to its callers.
package textfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"unicode/utf16"
	"unicode/utf8"
)

// MaxSize is the largest input, in bytes, that this package accepts.
const MaxSize = 64 << 20

var errTooLarge = fmt.Errorf("the text is over the limit of %d MiB; split it into smaller files", MaxSize>>20)

// Read returns a file's decoded text. Its errors name the file.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	raw, err := io.ReadAll(io.LimitReader(file, MaxSize+1))
	if err != nil {
		return nil, err
	}
	text, err := Decode(raw)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

// Decode turns UTF-8, UTF-16 or UTF-32, with or without a byte order mark, into
// UTF-8 with no mark and LF line endings. The result may share memory with raw.
func Decode(raw []byte) ([]byte, error) {
	if len(raw) > MaxSize {
		return nil, errTooLarge
	}
	text := raw
	if width, order := sniff(raw); width > 1 {
		var ok bool
		if text, ok = narrow(raw, width, order); !ok {
			return nil, fmt.Errorf("the text looks like UTF-%d but is damaged or cut short; save it as UTF-8", width*8)
		}
	}
	if bytes.IndexByte(text, '\r') >= 0 {
		text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	if bytes.IndexByte(text, 0) >= 0 {
		return nil, errors.New("the content is binary, not text; give a text file saved as UTF-8")
	}
	if !utf8.Valid(text) {
		return nil, fmt.Errorf("line %d is not Unicode text; save the file as UTF-8", lineAt(text, firstInvalid(text)))
	}
	return dropMarks(text), nil
}

// dropMarks also drops marks that start a later line, as joining files leaves them.
func dropMarks(text []byte) []byte {
	const mark = "\ufeff"
	if !bytes.Contains(text, []byte(mark)) {
		return text
	}
	clean := make([]byte, 0, len(text))
	for line := range bytes.Lines(text) {
		clean = append(clean, bytes.TrimLeft(line, mark)...)
	}
	return clean
}

// sniff finds the bytes per code unit from the mark or else, as YAML does, from
// the zero bytes of a first character that is ASCII.
func sniff(raw []byte) (width int, order binary.ByteOrder) {
	orders := []binary.ByteOrder{binary.LittleEndian, binary.BigEndian}
	starts := func(unit uint32) bool { return unit == 0xfeff || unit > 0 && unit <= 0xff }
	for _, order := range orders {
		if len(raw) >= 4 && starts(order.Uint32(raw)) {
			return 4, order
		}
	}
	for _, order := range orders {
		if len(raw) >= 2 && starts(uint32(order.Uint16(raw))) {
			return 2, order
		}
	}
	return 1, nil
}

// narrow converts to UTF-8. Unlike the usual decoders it refuses damage, where
// they would put in a replacement character.
func narrow(raw []byte, width int, order binary.ByteOrder) ([]byte, bool) {
	if len(raw)%width != 0 {
		return nil, false
	}
	text := make([]byte, 0, len(raw)/width)
	for ; len(raw) > 0; raw = raw[width:] {
		r := rune(order.Uint16(raw))
		if width == 4 {
			r = rune(order.Uint32(raw))
		} else if utf16.IsSurrogate(r) && len(raw) >= 4 {
			raw = raw[2:]
			if r = utf16.DecodeRune(r, rune(order.Uint16(raw))); r == utf8.RuneError {
				return nil, false
			}
		}
		if !utf8.ValidRune(r) {
			return nil, false
		}
		text = utf8.AppendRune(text, r)
	}
	return text, true
}

func firstInvalid(text []byte) int {
	offset := 0
	for offset < len(text) {
		r, size := utf8.DecodeRune(text[offset:])
		if r == utf8.RuneError && size == 1 {
			break
		}
		offset += size
	}
	return offset
}

func lineAt(text []byte, offset int) int {
	return 1 + bytes.Count(text[:min(offset, len(text))], []byte("\n"))
}
