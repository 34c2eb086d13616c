package proc

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// Yield gives this process, and all that it starts from now on, the least claim on the processor and the disk.
func Yield() {
	const whoProcess, bestEffortLowest = 1, 2<<13 | 7 // see ioprio_set(2)
	threads, _ := os.ReadDir("/proc/self/task")       // Linux keeps both for each thread
	for _, thread := range threads {
		if id, err := strconv.Atoi(thread.Name()); err == nil {
			_ = unix.Setpriority(unix.PRIO_PROCESS, id, 19)
			_, _, _ = unix.Syscall(unix.SYS_IOPRIO_SET, whoProcess, uintptr(id), bestEffortLowest)
		}
	}
}
