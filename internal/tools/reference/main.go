// Command reference writes docs/flags.md from the built programs' help, and
// docs/api.md from the OpenAPI description. `make generate` runs it.
package main

import (
	"errors"
	"fmt"
	"os"
)

const notice = "<!-- Written by `make generate`; change the source instead. -->\n\n"

func main() {
	if err := errors.Join(write("docs/flags.md", flagsPage), write("docs/api.md", apiPage)); err != nil {
		fmt.Fprintln(os.Stderr, "reference:", err)
		os.Exit(1)
	}
}

func write(path string, page func() (string, error)) error {
	text, err := page()
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return os.WriteFile(path, []byte(notice+text), 0o644)
}
