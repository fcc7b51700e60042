// Package display shapes text for people: it cuts what is long, and disarms what a terminal would act on.
package display

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Excerpt returns up to size bytes from start, with a mark at each end that was cut, and no broken character.
func Excerpt(text string, start, size int) string {
	end := min(start+size, len(text))
	part := strings.ToValidUTF8(text[start:end], "")
	if start > 0 {
		part = "…" + part
	}
	if end < len(text) {
		part += "…"
	}
	return part
}

// Common counts the bytes before the first in which two texts differ.
func Common(a, b string) (count int) {
	for count < min(len(a), len(b)) && a[count] == b[count] {
		count++
	}
	return count
}

// List names the first few items, and counts the rest.
func List(items []string, shown int) string {
	if len(items) <= shown {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
}

// Sentence joins a statement and its detail, which may be empty.
func Sentence(statement, detail string) string {
	detail = strings.TrimSpace(detail)
	if detail == "" {
		return statement
	}
	return statement + ": " + detail
}

// Clean spells out, as Go escapes, the characters that a terminal would act on.
func Clean(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, IsActive) {
		return text
	}
	var clean strings.Builder
	for _, r := range text {
		if IsActive(r) {
			clean.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			clean.WriteRune(r)
		}
	}
	return clean.String()
}

// IsActive reports whether a terminal would act on a character.
func IsActive(r rune) bool {
	return unicode.IsControl(r) || (r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp))
}
