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
	t := ratioTable("A whole plan", fmt.Sprintf("From `orch run` in a new small repository until every task is promoted, and its tree and branch are gone. "+
		"Each task adds one file, with no check, %d at a time, so the trees grow. The floor is `git worktree add`, `add`, `commit`, `merge --no-ff`, "+
		"`worktree remove` and `branch -d` for one task after another, with git's default fsync settings.", jobs))
	for _, size := range []struct{ tasks, samples int }{{m.pick(100, 5), m.pick(3, 1)}, {m.pick(1000, 10), 1}} {
		p := m.writePlan(size.tasks, jobs, addFile)
		got := m.compare(size.samples, nil, func() time.Duration { return m.smallRepo().runPlan(p) }, func() time.Duration { return m.smallRepo().planByHand(p) })
		t.addRatio(fmt.Sprintf("%d tasks, per task", size.tasks), got.per(size.tasks), noTarget)
	}
	return t
}

func (r repo) runPlan(p planFile) time.Duration {
	r.extra = time.Duration(len(p.keys)) * time.Second
	began := r.orch("run", p.path).began
	r.awaitRelease()
	took := time.Since(began)
	r.expectTasks(decode[api.Status](r.orch("status", "--json")), len(p.keys), work.Promoted)
	r.expectFiles(p.keys)
	return took
}

func (r repo) planByHand(p planFile) (total time.Duration) {
	for _, key := range p.keys {
		tree, took := r.addTree()
		tree.write(key, key+"\n")
		branch := filepath.Base(tree.dir)
		total += took + tree.git("add", "-A").took + tree.git("commit", "-qm", key).took + r.merge(branch) + r.removeTree(tree) + r.git("branch", "-qd", branch).took
	}
	r.expectFiles(p.keys)
	return total
}
