package proc

import (
	"strings"

	"golang.org/x/sys/unix"
)

const canAdopt = false

func setSubreaper(bool) error { return nil }

// Brand does nothing: macOS lets no process read another's limits.
func Brand(string) {}

// HasBrand is never true.
func HasBrand(int) bool { return false }

func branded(int, string) bool { return false }

func peerPID(fd int) (int, error) {
	return unix.GetsockoptInt(fd, unix.SOL_LOCAL, unix.LOCAL_PEERPID)
}

func liveEntry(info *unix.KinfoProc) (entry, bool) {
	const zombie = 5 // SZOMB in sys/proc.h
	id := ID{PID: int(info.Proc.P_pid), Started: info.Proc.P_starttime.Nano()}
	return entry{ID: id, parent: int(info.Eproc.Ppid)}, info.Proc.P_stat != zombie
}

func lookup(pid int) (entry, bool) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return entry{}, false
	}
	return liveEntry(info)
}

func table() []entry {
	var all []entry
	infos, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	for i := range infos {
		if e, ok := liveEntry(&infos[i]); ok {
			all = append(all, e)
		}
	}
	return all
}

// environ also returns the arguments, which the kernel stores in the same block.
func environ(pid int) []string {
	data, _ := unix.SysctlRaw("kern.procargs2", pid)
	return strings.Split(string(data), "\x00")
}
