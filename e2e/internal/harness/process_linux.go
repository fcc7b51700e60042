package harness

import "syscall"

// childAttributes keeps a terminal's Ctrl-C from a child, so that things stop in
// order, and has the kernel kill it if this process dies without cleaning up.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
