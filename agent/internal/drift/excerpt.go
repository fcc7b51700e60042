package drift

import (
	"fmt"

	"github.com/shoal-fleet/shoal/internal/display"
	"github.com/shoal-fleet/shoal/internal/document"
)

const (
	maxValueBytes = 300
	maxPathBytes  = 1000
	// leadBytes are shown before the first byte that differs.
	leadBytes = 60
)

func compact(value any) string {
	if value == nil {
		return ""
	}
	return document.Compact(value)
}

// excerpts cuts long values down to the part where they start to differ.
func excerpts(target, live string) (string, string) {
	start := 0
	if common := display.Common(target, live); common > maxValueBytes-leadBytes {
		start = common - leadBytes
	}
	return excerpt(target, start, maxValueBytes), excerpt(live, start, maxValueBytes)
}

func excerpt(whole string, start, size int) string {
	if len(whole) <= size {
		return whole
	}
	return fmt.Sprintf("%s (%d bytes)", display.Excerpt(whole, start, size), len(whole))
}
