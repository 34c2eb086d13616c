package main

import (
	"strconv"
	"time"

	"orch/internal/api"
	"orch/internal/work"
)

const (
	statusLimit = 6 // starts of git
	usualTasks  = 6
	gitStartIs  = "The floor is one start of git: `git rev-parse HEAD`."
)

// commands times each command that starts no worker, but for those of a plan, which history has.
func commands(m *machine) table {
	t := ratioTable("Commands", gitStartIs+" The project is small, with six accepted tasks and their trees. The hub is running, except for the cold start.")
	r := m.smallRepo()
	var key string
	for range usualTasks {
		key = m.name("task")
		r.work(key, "echo hello; "+addFile)
	}
	n := m.pick(101, 5)
	row := func(what string, limit float64, orch side) {
		t.addRatio(what, m.compare(n, nil, orch, r.gitStart), limit)
	}
	prints := func(text string, args ...string) side {
		return func() time.Duration { return r.orch(args...).saying(text) }
	}

	row("`status`", statusLimit, prints(key, "status"))
	row("`status --json`", statusLimit, func() time.Duration {
		o := r.orch("status", "--json")
		m.expectTasks(decode[api.Status](o), usualTasks, work.Accepted)
		return o.took
	})
	chaired := m.smallRepo() // a Chair has a Run of its own
	chaired.asChair(func(c chair) {
		for range usualTasks {
			c.call(api.Dispatch.Name, struct {
				Prompt  string `json:"prompt"`
				Command string `json:"command"`
			}{"Add a file", addFile})
		}
		m.await("the Chair's tasks", func() bool { return allAccepted(c.call("status", api.None{})) })
		chaired.awaitRest()
		row("`status` on a live `orch mcp`", noTarget, c.status)
	})
	row("`task list`", noTarget, prints(key, "task", "list"))
	row("`task show`", noTarget, prints(string(work.Accepted), "task", "show", key))
	row("`events`", noTarget, prints(key, "events"))
	row("`worker list`", noTarget, prints(key, "worker", "list"))
	row("`worker show`", noTarget, prints("orch/"+key, "worker", "show", key))
	row("`worker read`", noTarget, prints("hello", "worker", "read", key))
	row("`worktree status --json`", noTarget, func() time.Duration {
		o := r.orch("worktree", "status", "--json")
		trees := decode[api.Trees](o).Worktrees
		m.expect(len(trees) == usualTasks, "%s found %d trees", o.line, len(trees))
		for _, tree := range trees {
			m.expect(tree.Survey != nil, "%s: %s", o.line, tree.Problem)
		}
		return o.took
	})
	row("`diff`", noTarget, prints("new file", "diff", key))
	row("`exec SESSION -- echo`", noTarget, prints("hello", "exec", key, "--", "echo", "hello"))
	row("`runs describe`", noTarget, prints(key, "runs", "describe"))
	row("`hub status`", noTarget, prints(strconv.Itoa(r.hubPID()), "hub", "status"))

	// An installed agent would be run, and its start-up timed as orch's.
	agentless := shell{machine: m, dir: r.dir, vars: []string{"PATH=" + m.bin()}}
	row("`doctor`, with no agent installed", noTarget, func() time.Duration { return agentless.orch("doctor").saying("repository", "store") })

	stopHub := func() {
		r.orch("hub", "stop")
		m.expect(r.hubPID() == 0, "the hub did not stop")
	}
	t.addRatio("`status`, with a cold start of the hub", m.compare(m.pick(21, 3), stopHub, prints(key, "status"), r.gitStart), noTarget)

	// These come last, since they make the Run longer.
	var added []string
	row("`task add`", noTarget, func() time.Duration {
		key := m.name("task")
		added = append(added, key)
		return r.orch("task", "add", key, "--command", "true").saying(key)
	})
	row("`task edit`", noTarget, func() time.Duration {
		return r.orch("task", "edit", added[0], "--check", m.name("check")).saying(added[0])
	})
	row("`task cancel --json`", noTarget, func() time.Duration {
		key := added[0]
		added = added[1:]
		o := r.orch("task", "cancel", key, "--json")
		m.expect(decode[work.Task](o).State == work.Cancelled, "%s printed %s", o.line, o.stdout)
		return o.took
	})
	return t
}
