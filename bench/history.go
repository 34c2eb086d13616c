package main

import (
	"fmt"
	"strconv"
	"time"

	"orch/internal/api"
)

// history times the commands whose cost could grow with a plan, or with all that a project has loaded.
func history(m *machine) table {
	t := ratioTable("Long plans and long histories", gitStartIs+" The plans are YAML, and are loaded into one project but not run.")
	r := m.smallRepo()
	r.orch("status")
	loaded := 0
	load := func(p planFile) time.Duration {
		o := r.orch("plan", "load", p.path, "--json")
		got := len(decode[api.Begun](o).Tasks)
		m.expect(got == len(p.keys), "%s made %d tasks, not %d", o.line, got, len(p.keys))
		loaded += got
		return o.took
	}
	status := func(p planFile) side {
		return func() time.Duration { return r.orch("status").saying(p.keys[0], p.keys[len(p.keys)-1]) }
	}

	for _, size := range []struct {
		tasks, samples int
		limit          float64
	}{
		{usualTasks, m.pick(51, 5), statusLimit},
		{1000, m.pick(9, 1), noTarget},
		{10000, m.pick(3, 1), noTarget},
	} {
		p := m.writePlan(size.tasks, 4, addFile)
		row := func(command string, limit float64, orch side) {
			t.addRatio(fmt.Sprintf("`%s`, %d tasks", command, size.tasks), m.compare(size.samples, nil, orch, r.gitStart), limit)
		}
		row("plan check", noTarget, func() time.Duration {
			return r.orch("plan", "check", p.path).saying(strconv.Itoa(size.tasks) + " tasks")
		})
		row("plan load", noTarget, func() time.Duration { return load(p) })
		row("status", size.limit, status(p))
	}

	what := fmt.Sprintf("`status`, %d tasks, after %d in earlier Runs", usualTasks, loaded)
	p := m.writePlan(usualTasks, 4, addFile)
	load(p)
	t.addRatio(what, m.compare(m.pick(101, 5), nil, status(p), r.gitStart), statusLimit)
	return t
}
