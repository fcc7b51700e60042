package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/shoal-fleet/shoal/e2e/internal/harness"
)

func programFolder(t harness.TB) string { return quote(filepath.Dir(harness.Program(t, "shoal"))) }

// spareAgentScript writes a script that runs one more agent, whose command line is too long to show.
func spareAgentScript(t harness.TB, fleet *harness.Fleet) string {
	words := fleet.Add(harness.MemberOptions{Name: fmt.Sprintf("agent-%d", agentCount+1)}).CommandLine(t)
	for i, word := range words {
		words[i] = quote(word)
	}
	path := filepath.Join(harness.TempDir(t), "add-agent")
	if err := os.WriteFile(path, []byte("#!/bin/sh\nexec "+strings.Join(words, " ")+"\n"), 0o700); err != nil {
		t.Fatalf("writing a script: %v", err)
	}
	return quote(path)
}

// quote makes a word safe to paste into a shell.
func quote(word string) string {
	if strings.Trim(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-=:,") == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
