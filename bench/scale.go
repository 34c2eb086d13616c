package main

import (
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"orch/internal/api"
	"orch/internal/client"
)

const (
	mailLimit = 100 * time.Millisecond // at the 99th percentile
	hubLimit  = 300                    // megabytes
	perRun    = 250
)

// scale measures one hub that holds a great many workers on other machines.
func scale(m *machine) table {
	t := table{title: "Scale", note: "Measured on Linux only.", header: []string{"What", "Measured", "Target", "Met"}}
	if runtime.GOOS != "linux" {
		return t
	}
	n, rounds := m.pick(1000, 50), m.pick(3, 2)
	t.note = fmt.Sprintf("One real hub with %d workers in a turn, on the SSH transport. Each link is a process that stands in for `ssh`. "+
		"The keepers are simulated in this program: they have no tree and no agent, and each adds a line to its transcript every %s. "+
		"Mail is timed from the start of the send until the keeper has it, or from the keeper's call until its answer, with %d senders at once.", n, chatter, senders)

	signal.Ignore(syscall.SIGPIPE) // a keeper may answer on a link that has just closed
	f := m.newFarm(n)
	defer f.close()
	r := m.smallRepo()
	began := time.Now()
	for left := n; left > 0; left -= perRun {
		r.orch("run", "--detach", "--on", "farm", "--agent", "simulated", m.writeAgentPlan(min(left, perRun)))
	}
	keepers := f.awaitTurns(n)
	t.add(fmt.Sprintf("Starting all %d", n), time.Since(began).Round(time.Second).String(), "", "")
	if !m.ok() {
		return t
	}

	var clients [senders]*client.Client
	for i := range clients {
		clients[i] = client.New(r.ctx, r.dir, r.env, api.Operator)
		clients[i].NoStart = true // it would start this program as the hub
	}
	for _, way := range []struct {
		name string
		send func(*client.Client, *simulated, string) error
	}{
		{"Mail to a worker", func(c *client.Client, k *simulated, text string) error {
			_, err := client.Call(r.ctx, c, api.SendMessage, "", api.MessageRequest{To: k.session, Text: text})
			if err == nil {
				err = k.expectMail(r.ctx, text)
			}
			return err
		}},
		{"Mail from a worker", func(_ *client.Client, k *simulated, text string) error { return k.sendMail(r.ctx, text) }},
	} {
		var times [senders][]time.Duration
		var all sync.WaitGroup
		for s, c := range clients {
			all.Go(func() {
				for i := s; i < n*rounds && m.ok(); i += senders {
					began := time.Now()
					m.check(way.send(c, keepers[i%n], fmt.Sprintf("Message %d.", i)))
					times[s] = append(times[s], time.Since(began))
				}
			})
		}
		if all.Wait(); !m.ok() {
			return t
		}
		sorted := slices.Sorted(slices.Values(slices.Concat(times[:]...)))
		tail := sorted[len(sorted)*99/100]
		t.add(fmt.Sprintf("%s, median of %d", way.name, len(sorted)), millis(median(sorted))+" ms", "", "")
		t.add(way.name+", 99th percentile", millis(tail)+" ms", "under "+mailLimit.String(), met(tail < mailLimit))
	}

	hub := r.hubPID()
	status := fmt.Sprintf("/proc/%d/status", hub)
	peak, err := strconv.ParseInt(strings.TrimSuffix(procField(status, "VmHWM"), " kB"), 10, 64)
	m.check(err)
	t.add("Peak resident memory of the hub", fmt.Sprintf("%.0f MB", float64(peak<<10)/megabyte), fmt.Sprintf("under %d MB", hubLimit), met(peak<<10 < hubLimit*megabyte))
	files, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", hub))
	m.check(err)
	t.add("Open files and threads of the hub", fmt.Sprintf("%d and %s", len(files), procField(status, "Threads")), "", "")

	began = time.Now()
	m.kill(hub)
	f.awaitTurns(n)
	t.add("Linking to all again after `kill -9` of the hub", time.Since(began).Round(100*time.Millisecond).String(), "", "")
	m.expect(len(r.liveWorkers()) == n, "some workers did not outlive the hub")
	return t
}

func (m *machine) writeAgentPlan(n int) (path string) {
	name := m.name("plan") + ".yaml"
	plan := []string{fmt.Sprintf("jobs: %d\ntasks:", n)}
	for range n {
		plan = append(plan, fmt.Sprintf("  - {key: %s, spec: Wait for mail}", m.name("task")))
	}
	m.in(m.root).write(name, strings.Join(plan, "\n"))
	return filepath.Join(m.root, name)
}
