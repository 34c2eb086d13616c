package proc

import (
	"net"
	"os"
	"slices"
	"syscall"
	"time"
)

// ID identifies a process by more than its pid, which the OS reuses.
type ID struct {
	PID     int
	Started int64
}

// Self is this process.
func Self() ID {
	e, _ := lookup(os.Getpid())
	return e.ID
}

// Signal signals the process, unless it has ended. Another that has its pid by now is left alone.
func (id ID) Signal(signal syscall.Signal) {
	if now, ok := lookup(id.PID); ok && now.ID == id {
		_ = syscall.Kill(id.PID, signal)
	}
}

type entry struct {
	ID
	parent int
}

// Ancestors lists pid, its parent, and so on up. It is empty if pid has ended.
// It leaves out process 1 unless that is this one, as in a container.
func Ancestors(pid int) []int {
	var line []int
	for (pid > 1 || pid == os.Getpid()) && !slices.Contains(line, pid) {
		e, ok := lookup(pid)
		if !ok {
			break
		}
		line, pid = append(line, pid), e.parent
	}
	return line
}

// PeerPID returns the process at the other end of a Unix socket, as the kernel knows it.
func PeerPID(conn *net.UnixConn) (pid int, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	if err := raw.Control(func(fd uintptr) { pid, err = peerPID(int(fd)) }); err != nil {
		return 0, err
	}
	return pid, err
}

// Descendants lists what this process started, directly or not, leaving out the
// spared processes and all below them. It needs AdoptOrphans. Where the OS cannot
// adopt, orphans are known by mark, a NAME=value pair that they inherited.
func Descendants(mark string, spared []ID) []ID {
	if canAdopt && !children.reap() {
		return nil
	}
	self := os.Getpid()
	return below(spared, func(e entry) bool {
		return e.parent == self || !canAdopt && e.parent == 1 && slices.Contains(environ(e.PID), mark)
	})
}

// Marked lists the other processes that have mark in their environment or as their Brand, and all below them.
func Marked(mark string) []ID {
	return below([]ID{Self()}, func(e entry) bool { return branded(e.PID, mark) || slices.Contains(environ(e.PID), mark) })
}

// Await waits until no process has the mark, or until its patience ends.
func Await(mark string, patience time.Duration) {
	for start := time.Now(); len(Marked(mark)) > 0 && time.Since(start) < patience; {
		time.Sleep(20 * time.Millisecond)
	}
}

func below(spared []ID, isRoot func(entry) bool) []ID {
	var queue, found []ID
	byParent := map[int][]ID{}
	for _, e := range table() {
		if isRoot(e) {
			queue = append(queue, e.ID)
		} else {
			byParent[e.parent] = append(byParent[e.parent], e.ID)
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		if id := queue[0]; !slices.Contains(spared, id) {
			found = append(found, id)
			queue = append(queue, byParent[id.PID]...)
		}
	}
	return found
}

// End ends the processes that find lists, asking again until it lists none, since
// they may fork meanwhile. It returns those that outlived SIGKILL.
func End(find func() []ID) []ID {
	asked := map[ID]bool{}
	start := time.Now()
	for pause, first := time.Millisecond, true; ; pause, first = min(2*pause, 50*time.Millisecond), false {
		alive, waited := find(), time.Since(start)
		if len(alive) == 0 || waited > 2*Grace {
			return alive
		}
		for _, id := range alive {
			if waited > Grace {
				id.Signal(syscall.SIGKILL)
			} else if !asked[id] && (first || waited > Grace/3) { // a later one may be clearing up for its parent
				asked[id] = true
				id.Signal(syscall.SIGTERM)
			}
		}
		time.Sleep(pause) // no event tells of the end of a process that is not a child
	}
}
