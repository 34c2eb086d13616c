//go:build linux

package chaos

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"orch/internal/proc"
)

// ambush is how long a kill waits for a victim or a landing, before it is dropped.
const ambush = 500 * time.Millisecond

// A killer carries out kills on one machine, and records those that hit.
type killer struct {
	*machine
	armed []kill
	hits  []kill
}

// strike returns when the kill has hit, missed or been armed.
func (k *killer) strike(next kill) {
	if next.point != "" {
		if k.collect(); !slices.ContainsFunc(k.armed, func(a kill) bool { return a.point == next.point }) {
			k.write("points/"+string(next.point), "")
			k.armed = append(k.armed, next)
		}
		return
	}
	if next.landing {
		await(4*ambush, time.Millisecond, func() bool {
			return exists(k.path("repo/.git/refs/heads/main.lock")) || exists(k.path("repo/.git/reftable/tables.list.lock"))
		})
		next.delay /= 5
	}
	time.Sleep(next.delay)

	var hit bool
	switch {
	case next.victim == reboot || next.victim == wipe:
		if hit = k.killAll(); next.victim == wipe {
			k.must(os.RemoveAll(k.path("run")))
		}
	case next.victim == gitCall && !next.landing:
		hit = k.killNextGit(next.delay / 10)
	default:
		hit = await(ambush, 20*time.Millisecond, func() bool {
			found := k.find(next.victim)
			return len(found) > 0 && k.killOne(found[next.pick%len(found)].PID)
		})
	}
	if k.collect(); hit {
		k.hits = append(k.hits, next)
	}
}

func (k *killer) count(victims ...victim) int { return len(k.hits) - len(without(k.hits, victims...)) }

// collect records the points that have fired.
func (k *killer) collect() {
	k.armed = slices.DeleteFunc(k.armed, func(a kill) bool {
		fired := !exists(k.path("points", string(a.point)))
		if fired {
			k.hits = append(k.hits, a)
		}
		return fired
	})
}

// disarm takes back the points that have not fired. Of it and a process, only one can remove the file.
func (k *killer) disarm() {
	k.armed = slices.DeleteFunc(k.armed, func(a kill) bool { return os.Remove(k.path("points", string(a.point))) == nil })
	k.collect()
}

// killNextGit watches the pids as they are given out, since most gits end before a list of processes is read.
func (k *killer) killNextGit(delay time.Duration) bool {
	var from int
	return await(ambush, time.Millisecond, func() bool {
		load := strings.Fields(read("/proc/loadavg"))
		last, _ := strconv.Atoi(load[len(load)-1])
		if from == 0 || last < from {
			from = last
		}
		for pid := max(from, last-16); pid <= last; pid++ {
			if read(fmt.Sprintf("/proc/%d/comm", pid)) == "git\n" && k.owns(pid) {
				if time.Sleep(delay); k.killOne(pid) {
					return true
				}
			}
		}
		return false
	})
}

func (m *machine) owns(pid int) bool { return slices.Contains(procList(pid, "environ"), m.mark()) }

// killOne reports whether it hit a live process of this machine. A pidfd keeps the pid from being reused meanwhile.
// The process is stopped first, and one that has begun to exit has no environment left to show.
func (m *machine) killOne(pid int) bool {
	p, err := os.FindProcess(pid)
	m.must(err)
	defer func() { _ = p.Release() }()
	if !m.owns(pid) || p.Signal(syscall.SIGSTOP) != nil {
		return false
	}
	live := m.owns(pid)
	return p.Kill() == nil && live
}

// killAll stops every process before it kills any, so that none sees another die.
func (m *machine) killAll() (hit bool) {
	stopped := map[proc.ID]bool{}
	for quiet := 0; quiet < 2; quiet++ { // twice, since a process shows no environment in the middle of an exec
		for _, id := range proc.Marked(m.mark()) {
			if !stopped[id] {
				id.Signal(syscall.SIGSTOP)
				stopped[id], quiet = true, -1
			}
		}
	}
	gone := await(patience, 5*time.Millisecond, func() bool {
		left := proc.Marked(m.mark())
		for _, id := range left {
			stopped[id] = true
		}
		for id := range stopped {
			id.Signal(syscall.SIGKILL)
		}
		return len(left) == 0 && !anyThreadLeft(stopped)
	})
	if !gone {
		m.t.Error("some processes outlived SIGKILL")
	}
	return len(stopped) > 0
}

// anyThreadLeft matters because a process keeps its locks until its last thread has gone, and looks dead before.
func anyThreadLeft(ids map[proc.ID]bool) bool {
	for id := range ids {
		if threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", id.PID)); len(threads) > 1 {
			return true
		}
	}
	return false
}
