// Package textfile reads text as people really save it: in UTF-8 or
// UTF-16, with any line ending, and as YAML or JSON in one or many documents.
// It leaves the meaning of the objects to its callers. It also writes private files.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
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

// Decode turns UTF-8, or UTF-16 with a byte order mark, into UTF-8 with no mark and LF line endings.
func Decode(raw []byte) ([]byte, error) {
	if len(raw) > MaxSize {
		return nil, errTooLarge
	}
	text, _, err := transform.Bytes(transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator), raw)
	if err != nil {
		return nil, fmt.Errorf("line %d is not Unicode text; save the file as UTF-8", lineAt(text, len(text)))
	}
	if bytes.IndexByte(text, 0) >= 0 {
		return nil, errors.New("the content is binary, or text in an encoding that is not supported; save the file as UTF-8")
	}
	text = replace(text, "\r\n", "\n")
	text = replace(text, "\r", "\n")
	// Joining files leaves their marks at the start of lines.
	return bytes.TrimLeft(replace(text, "\n\ufeff", "\n"), "\ufeff"), nil
}

// replace spares a large text the copy when there is nothing to replace.
func replace(text []byte, old, replacement string) []byte {
	if !bytes.Contains(text, []byte(old)) {
		return text
	}
	return bytes.ReplaceAll(text, []byte(old), []byte(replacement))
}

func lineAt(text []byte, offset int) int {
	return 1 + bytes.Count(text[:min(offset, len(text))], []byte("\n"))
}
