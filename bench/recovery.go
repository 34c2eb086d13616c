package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"orch/internal/api"
	"orch/internal/project"
	"orch/internal/work"
)

const recoveryLimit = time.Second

// recovery times how long a hub's death interrupts a busy project.
func recovery(m *machine) table {
	workers, samples := m.pick(100, 5), m.pick(11, 1)
	t := table{
		title: "Recovery",
		note: fmt.Sprintf("From `kill -9` of the hub, with %d live workers, until `orch status` has answered and a worker's `orch heartbeat` "+
			"has been served. With no caller, both wait until `orch hub status`, which starts nothing, shows a new hub. "+
			"The standby first waits %s, to tell a crash from a shutdown.", workers, project.Settling),
		header: []string{"Who starts the next hub", "Samples", "Median (ms)", "Slowest (ms)", "Target", "Met"},
	}

	r, prods := m.smallRepo(), filepath.Join(m.shared(), "prods")
	m.check(syscall.Mkfifo(prods, 0o600))
	prod, err := os.OpenFile(prods, os.O_RDWR, 0)
	m.check(err)
	defer prod.Close()
	r.vars = []string{"BENCH_PRODS=" + prods}
	r.orch("dispatch", "--name", "caller", "--command", `while read -r _; do orch heartbeat && echo >`+m.pipe.quoted()+`; done <"$BENCH_PRODS"`)
	run := decode[api.Begun](r.orch("run", "--detach", "--json", m.writePlan(workers-1, workers-1, "sleep 3600").path)).Run
	pids := func() (pids []int) {
		for _, w := range r.liveWorkers() {
			if w.PID != 0 {
				pids = append(pids, w.PID)
			}
		}
		return pids
	}
	m.await("the workers to start", func() bool { return len(pids()) == workers })
	before := pids()

	status := func() {
		m.expectTasks(decode[api.Status](r.orch("status", "--run", run, "--json")), workers-1, work.Running)
	}
	call := func() {
		_, err := fmt.Fprintln(prod)
		m.check(err)
		m.heard()
	}
	for _, way := range []struct {
		who   string
		first func(killed int)
	}{
		{"The user's command", func(int) { status(); call() }},
		{"A worker's call", func(int) { call(); status() }},
		{"The standby, with no caller", func(killed int) {
			m.await("a new hub", func() bool { return !slices.Contains([]int{0, killed}, r.hubPID()) })
			status()
			call()
		}},
	} {
		var took []time.Duration
		for range samples {
			m.pause(3 * project.Settling) // for the last standby to go
			hub := r.hubPID()
			began := time.Now()
			m.kill(hub)
			way.first(hub)
			took = append(took, time.Since(began))
			m.expect(r.hubPID() != hub, "the hub outlived SIGKILL")
		}
		slowest := slices.Max(took)
		t.add(way.who, strconv.Itoa(samples), millis(median(took)), millis(slowest), "under "+recoveryLimit.String(), met(slowest < recoveryLimit))
	}
	m.expect(slices.Equal(pids(), before), "a worker ended or was restarted")
	return t
}

func (m *machine) kill(pid int) {
	if m.expect(pid > 0, "there is no process to kill"); m.ok() {
		m.check(syscall.Kill(pid, syscall.SIGKILL))
	}
}
