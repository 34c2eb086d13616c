package proc

import "golang.org/x/sys/unix"

// Yield gives this process, and all that it starts from now on, the least claim on the processor.
func Yield() { _ = unix.Setpriority(unix.PRIO_PROCESS, 0, 19) }
