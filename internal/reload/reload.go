// Package reload keeps a value in step with the files that it is parsed from.
package reload

import (
	"bytes"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/shoal-fleet/shoal/internal/textfile"
)

// Interval is the longest that a change goes unnoticed.
const Interval = time.Second

// Files parses the files, and returns a function that gives the last good value.
// That function reads them again at most once in Interval. It calls report with
// nil after a change, and with the cause when a new problem appears.
func Files[T any](now func() time.Time, parse func(texts [][]byte) (T, error), report func(error), paths ...string) (func() T, error) {
	var (
		mu      sync.Mutex
		value   T
		parsed  [][]byte
		readAt  time.Time
		problem string
	)
	load := func() (changed bool, err error) {
		readAt = now()
		texts := make([][]byte, len(paths))
		for i, path := range paths {
			if parsed != nil && isPipe(path) {
				texts[i] = parsed[i]
				continue
			}
			texts[i], err = textfile.Read(path)
			if err != nil {
				return false, err
			}
		}
		if slices.EqualFunc(texts, parsed, bytes.Equal) {
			return false, nil
		}
		next, err := parse(texts)
		if err == nil {
			value, parsed = next, texts
		}
		return err == nil, err
	}
	_, err := load()
	return func() T {
		mu.Lock()
		defer mu.Unlock()
		if now().Sub(readAt) < Interval {
			return value
		}
		changed, err := load()
		last := problem
		problem = ""
		if err != nil {
			problem = err.Error()
		}
		if changed || (err != nil && problem != last) {
			report(err)
		}
		return value
	}, err
}

// isPipe spots a path such as a shell's <(...), where a second read would find nothing, or wait for ever.
func isPipe(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().Type() == os.ModeNamedPipe
}
