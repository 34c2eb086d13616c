package gate

import (
	"io/fs"

	"golang.org/x/sys/unix"
)

// freeMemory uses the percentage that memory_pressure(1) prints.
func freeMemory(fs.FS) (free uint64, known bool) {
	total, totalErr := unix.SysctlUint64("hw.memsize")
	percent, err := unix.SysctlUint32("kern.memorystatus_level")
	return total / 100 * uint64(percent), totalErr == nil && err == nil
}
