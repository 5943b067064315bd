package proc

import "syscall"

// attributes keep Ctrl-C from the child, which we stop in order, and end it if we are killed.
func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
