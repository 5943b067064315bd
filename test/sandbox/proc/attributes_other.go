//go:build !linux

package proc

import "syscall"

// attributes leave the child in our process group, so that Ctrl-C ends it even if we do not.
func attributes() *syscall.SysProcAttr { return nil }
