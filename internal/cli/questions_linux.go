package cli

import (
	"syscall"

	"golang.org/x/sys/unix"
)

func discardTyped() { _ = unix.IoctlSetInt(syscall.Stdin, unix.TCFLSH, unix.TCIFLUSH) }
