package console

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// DiscardTyped drops what has been typed and not yet read.
func DiscardTyped() { _ = unix.IoctlSetPointerInt(syscall.Stdin, unix.TIOCFLUSH, unix.TCIFLUSH) }
