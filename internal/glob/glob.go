// Package glob matches text against the wildcard patterns that Argo CD uses:
// `*` for any text (slashes and dots included), `?` for one character,
// `[a-z]` and `[!a-z]` for a class, `{a,b}` for alternatives, and `\` to escape.
package glob

import (
	"fmt"

	"github.com/gobwas/glob"
)

// maxLength bounds the work that one pattern can ask for.
const maxLength = 1024

// Pattern is a compiled pattern, safe for concurrent use. The zero value matches nothing.
type Pattern struct{ compiled *glob.Pattern }

// Compile prepares a pattern. An invalid one matches nothing; Check says why.
func Compile(pattern string) Pattern {
	compiled, _ := compile(pattern)
	return Pattern{compiled}
}

// Check reports what is wrong with a pattern.
func Check(pattern string) error {
	_, err := compile(pattern)
	return err
}

// Match reports whether the whole of text matches.
func (p Pattern) Match(text string) bool {
	return p.compiled != nil && p.compiled.Match(text)
}

func compile(pattern string) (*glob.Pattern, error) {
	if len(pattern) > maxLength {
		return nil, fmt.Errorf("a pattern of %d bytes is over the limit of %d; shorten it", len(pattern), maxLength)
	}
	compiled, err := glob.Compile(pattern)
	if err != nil {
		return nil, fmt.Errorf(`pattern %q is not valid (%w); put \ before a character that is meant literally`, pattern, err)
	}
	return compiled, nil
}
