package proc

import (
	"bytes"
	"hash/fnv"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const canAdopt = true

func setSubreaper(on bool) error {
	var flag uintptr
	if on {
		flag = 1
	}
	return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, flag, 0, 0, 0)
}

// Brand marks this process and all that it starts, in a way that clearing the environment does not
// undo: as the soft RLIMIT_LOCKS, which is inherited and which Linux has not enforced since 2.4.25.
// The mark "" takes it off.
func Brand(mark string) {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_LOCKS, &limit) == nil {
		if limit.Cur = brand(mark); mark == "" {
			limit.Cur = limit.Max
		}
		_ = unix.Setrlimit(unix.RLIMIT_LOCKS, &limit) // under a hard limit, the variable must do
	}
}

func brandOf(pid int) uint64 {
	var limit unix.Rlimit
	_ = unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit)
	return limit.Cur
}

func branded(pid int, mark string) bool { return brandOf(pid) == brand(mark) }

// HasBrand reports whether a process has any brand.
func HasBrand(pid int) bool { return brandOf(pid)>>48 == brandPrefix }

const brandPrefix = 0x6f72

func brand(mark string) uint64 {
	hash := fnv.New64a()
	hash.Write([]byte(mark))
	return brandPrefix<<48 | hash.Sum64()>>16
}

func peerPID(fd int) (int, error) {
	cred, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0, err
	}
	return int(cred.Pid), nil
}

// lookup reads a live process from proc_pid_stat(5). Fields are counted from the
// end of the program's name, which may itself hold spaces and parentheses.
func lookup(pid int) (entry, bool) {
	const state, parent, started = 0, 1, 19
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= started || fields[state] == "Z" {
		return entry{}, false
	}
	e := entry{ID: ID{PID: pid}}
	e.parent, _ = strconv.Atoi(fields[parent])
	e.Started, _ = strconv.ParseInt(fields[started], 10, 64)
	return e, true
}

func table() []entry {
	var all []entry
	names, _ := os.ReadDir("/proc")
	for _, name := range names {
		if pid, err := strconv.Atoi(name.Name()); err == nil {
			if e, ok := lookup(pid); ok {
				all = append(all, e)
			}
		}
	}
	return all
}

func environ(pid int) []string {
	data, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	return strings.Split(string(data), "\x00")
}
