//go:build unix

package auth

import (
	"os/exec"
	"syscall"
)

// killAsGroup makes cancellation end the plugin's children too.
func killAsGroup(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
