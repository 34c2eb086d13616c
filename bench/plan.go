package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"orch/internal/api"
	"orch/internal/work"
)

// addFile is a trivial task. It adds a file named after its key.
const addFile = `echo "$ORCH_TASK" >"$ORCH_TASK"`

type planFile struct {
	path string
	keys []string
}

// writePlan writes a plan of n independent tasks that each run the command.
func (m *machine) writePlan(n, jobs int, command string) planFile {
	return m.writePlanThat("auto", n, jobs, command)
}

func (m *machine) writePlanThat(promote string, n, jobs int, command string) planFile {
	name := m.name("plan") + ".yaml"
	p := planFile{path: filepath.Join(m.root, name)}
	var b strings.Builder
	fmt.Fprintf(&b, "objective: Measure orch\njobs: %d\npromote: %s\ntasks:\n", jobs, promote)
	for range n {
		key := m.name("task")
		p.keys = append(p.keys, key)
		fmt.Fprintf(&b, "  - key: %s\n    command: %q\n", key, command)
	}
	m.in(m.root).write(name, b.String())
	return p
}

// wholePlan times all that orch adds to a task.
func wholePlan(m *machine) table {
	const jobs = 4
	t := ratioTable("A whole plan", fmt.Sprintf("From `orch run` in a new small repository until every task is promoted. "+
		"Each task adds one file, with no check, %d at a time. The floor is `git worktree add`, `add`, `commit` "+
		"and `merge --no-ff` for one task after another, with git's default fsync settings.", jobs))
	p := m.writePlan(m.pick(100, 10), jobs, addFile)
	orch := func() time.Duration {
		r := m.smallRepo()
		took := r.orch("run", p.path).took
		m.expectTasks(decode[api.Status](r.orch("status", "--json")), len(p.keys), work.Promoted)
		r.expectFiles(p.keys)
		r.awaitRest()
		return took
	}
	floor := func() (total time.Duration) {
		r := m.smallRepo()
		for _, key := range p.keys {
			tree, took := r.addTree()
			tree.write(key, key+"\n")
			total += took + tree.git("add", "-A").took + tree.git("commit", "-qm", key).took + r.merge(filepath.Base(tree.dir))
		}
		r.expectFiles(p.keys)
		return total
	}
	t.addRatio(fmt.Sprintf("%d tasks, per task", len(p.keys)), m.compare(m.pick(3, 1), nil, orch, floor).per(len(p.keys)), noTarget)
	return t
}
