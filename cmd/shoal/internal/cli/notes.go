package cli

import (
	"fmt"

	"github.com/shoal-fleet/shoal/cmd/shoal/internal/render"
)

// mostWarnings of one sort are shown; JSON and YAML have them all.
const mostWarnings = 10

// notifier writes progress, warnings and errors to standard error.
type notifier struct {
	*render.Printer
	wide   func() bool
	warned map[string]bool
}

func (n *notifier) report(errs ...error) {
	for _, err := range errs {
		n.Line(render.Span{Text: "error: ", Style: render.Red}, err)
	}
}

// warn says each thing once.
func (n *notifier) warn(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !n.warned[text] {
		n.warned[text] = true
		n.Line(render.Span{Text: "warning: ", Style: render.Yellow}, text)
	}
}

func warnEach[T any](n *notifier, items []T, text func(T) string) {
	for i, item := range items {
		if i == mostWarnings && !n.wide() {
			n.warn("and %d more; -o wide shows them all", len(items)-i)
			return
		}
		n.warn("%s", text(item))
	}
}
