package main

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"orch/internal/api"
	"orch/internal/proc"
)

const (
	sleepers = 10
	megabyte = 1_000_000
)

// idle measures what orch costs while its workers are busy elsewhere.
func idle(m *machine) table {
	t := table{title: "Idle", note: "Measured on Linux only.", header: []string{"What", "Measured", "Target", "Met"}}
	if runtime.GOOS != "linux" {
		return t
	}
	window := time.Duration(m.pick(5, 1)) * time.Second
	t.note = fmt.Sprintf("%d workers that sleep, watched for %s. Memory is from `smaps_rollup`.", sleepers, window)

	r := m.smallRepo()
	r.orch("run", "--detach", m.writePlan(sleepers, sleepers, "sleep 3600").path)
	var workers []api.WorkerDetail
	running := func() bool {
		workers = slices.DeleteFunc(r.liveWorkers(), func(w api.WorkerDetail) bool { return w.PID == 0 })
		return len(workers) == sleepers
	}
	m.await("the workers to start", running)
	hub := r.hubPID()
	var keepers []int
	for _, w := range workers {
		keepers = append(keepers, m.keeperOf(w.PID))
	}

	m.pause(time.Second) // for the last of the start-up
	hubBefore, keepersBefore := m.cpuTime(hub), m.cpuTime(keepers...)
	m.pause(window)
	cpu := func(what string, used time.Duration) {
		// The Go runtime's own timers keep it from being exactly none.
		limit := window / 1000
		t.add(what, millis(used)+" ms", "under "+limit.String()+" (0.1% of a core)", met(used < limit))
	}
	cpu("CPU time of the hub", m.cpuTime(hub)-hubBefore)
	cpu("CPU time of all keepers", m.cpuTime(keepers...)-keepersBefore)

	memory := func(what string, used, limit int64) {
		t.add(what, fmt.Sprintf("%.1f MB", float64(used)/megabyte), fmt.Sprintf("under %d MB", limit), met(used < limit*megabyte))
	}
	var private []int64
	var largest int64
	for _, pid := range keepers {
		used := m.memory(pid, "Private_Clean") + m.memory(pid, "Private_Dirty")
		private, largest = append(private, used), max(largest, used)
	}
	memory("Resident memory of the hub", m.memory(hub, "Rss"), 30)
	t.add("Of that, not pages of the binary, which all of orch's processes share", fmt.Sprintf("%.1f MB", float64(m.memory(hub, "Anonymous"))/megabyte), "", "")
	memory("Private memory of a keeper, median", median(private), 10)
	memory("Private memory of a keeper, largest", largest, 10)

	m.expect(running() && r.hubPID() == hub, "the hub or a worker ended while it was watched")
	return t
}

func (m *machine) keeperOf(worker int) int {
	for _, pid := range proc.Ancestors(worker) {
		cmdline, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		if argv := strings.Split(string(cmdline), "\x00"); len(argv) > 1 && argv[1] == "keeper" {
			return pid
		}
	}
	m.fail(fmt.Errorf("worker process %d has no keeper", worker))
	return 0
}

// cpuTime sums the processes' CPU clocks, which count nanoseconds where /proc counts ticks of 10 ms.
func (m *machine) cpuTime(pids ...int) (total time.Duration) {
	for _, pid := range pids {
		var used unix.Timespec
		err := unix.ClockGettime(int32(^pid<<3|2), &used) // as clock_getcpuclockid(3) makes the id
		m.expect(err == nil, "cannot read the CPU clock of process %d: %v", pid, err)
		total += time.Duration(used.Nano())
	}
	return total
}

// memory returns a field of a process's smaps_rollup, in bytes.
func (m *machine) memory(pid int, field string) int64 {
	value := procField(fmt.Sprintf("/proc/%d/smaps_rollup", pid), field)
	kib, err := strconv.ParseInt(strings.TrimSuffix(value, " kB"), 10, 64)
	m.expect(err == nil, "cannot read %s of process %d", field, pid)
	return kib << 10
}
