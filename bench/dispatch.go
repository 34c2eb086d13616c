package main

import (
	"fmt"
	"time"
)

// dispatch times the wait for a worker.
func dispatch(m *machine) table {
	t := ratioTable("Dispatch", "From the start of `orch dispatch` to the worker's first instruction, with the hub running. "+
		"The floor is `git worktree add` with git's defaults, so it checks out on one core.")
	for _, r := range m.repos() {
		r.orch("status")
		orch := func() time.Duration {
			name := m.name("task")
			// The diff shows that the worker had its whole tree.
			o := r.work(name, fmt.Sprintf("echo %s >%s && git diff --quiet HEAD", name, m.pipe.quoted()))
			first := m.heard()
			m.expect(first.text == name, "heard %q from worker %s", first.text, name)
			r.orch("worktree", "prune", name)
			return first.at.Sub(o.began)
		}
		floor := func() time.Duration {
			tree, took := r.addTree()
			r.removeTree(tree)
			return took
		}
		limit := 5.0
		if r.isLarge() {
			limit = 1
		}
		t.addRatio("`dispatch`, "+r.size, m.compare(r.count(21, 5), nil, orch, floor), limit)
	}
	return t
}
