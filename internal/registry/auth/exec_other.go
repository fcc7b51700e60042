//go:build !unix

package auth

import "os/exec"

// killAsGroup leaves the default, which ends only the plugin, where there are no process groups.
func killAsGroup(*exec.Cmd) {}
