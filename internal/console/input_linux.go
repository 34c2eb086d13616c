package console

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// DiscardTyped drops what has been typed and not yet read.
func DiscardTyped() { _ = unix.IoctlSetInt(syscall.Stdin, unix.TCFLSH, unix.TCIFLUSH) }
