package main

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
)

func flagsPage() (string, error) {
	var page strings.Builder
	page.WriteString("# Flags\n\nThis is what each program prints for `--help`.\n")
	for _, program := range []string{"shoal-hub", "shoal-agent", "shoal"} {
		if err := addHelp(&page, []string{program}); err != nil {
			return "", err
		}
	}
	return page.String(), nil
}

func addHelp(page *strings.Builder, command []string) error {
	help := exec.Command("bin/"+command[0], append(slices.Clone(command[1:]), "--help")...)
	// The environment must not show up as a default.
	help.Env = []string{}
	output, err := help.Output()
	if err != nil {
		return fmt.Errorf("%s --help: %w; run make build first", strings.Join(command, " "), err)
	}
	text, _, _ := strings.Cut(string(output), "\nGlobal Flags:")
	fmt.Fprintf(page, "\n## %s\n\n```text\n%s\n```\n", strings.Join(command, " "), strings.TrimSpace(text))
	for _, name := range subcommands(text) {
		if err := addHelp(page, append(slices.Clone(command), name)); err != nil {
			return err
		}
	}
	return nil
}

func subcommands(help string) (names []string) {
	// Commands are listed in groups, between the usage and the flags.
	_, rest, _ := strings.Cut(help, "\nUsage:\n")
	rest, _, _ = strings.Cut(rest, "\nFlags:\n")
	for _, group := range strings.Split(rest, "\n\n")[1:] {
		title, list, _ := strings.Cut(group, "\n")
		if title == "Examples:" || title == "Aliases:" || strings.HasPrefix(title, " ") {
			continue
		}
		for line := range strings.Lines(list) {
			if name := strings.Fields(line)[0]; name != "help" && name != "completion" {
				names = append(names, name)
			}
		}
	}
	return names
}
