package cli

import (
	"syscall"

	"golang.org/x/sys/unix"
)

func discardTyped() { _ = unix.IoctlSetPointerInt(syscall.Stdin, unix.TIOCFLUSH, unix.TCIFLUSH) }
