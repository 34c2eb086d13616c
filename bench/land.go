package main

import (
	"fmt"
	"time"

	"orch/internal/api"
)

// land times promote and prune.
func land(m *machine) table {
	t := ratioTable("Promote and prune", "Each branch adds one file, there is no check, and the target is checked out. "+
		"The floor of a promote is `git merge --no-ff` of the same branches, one after another, in another checkout, "+
		"with git's default fsync settings. The floor of a prune is `git worktree remove` of a tree with such a commit.")
	for _, r := range m.repos() {
		twin, _ := r.addTree()
		twin.settleIndex()

		n := r.count(15, 3)
		one, landed := r.comparePromotes(twin, n, 1)
		t.addRatio("`worktree promote`, 1 branch, "+r.size, one, noTarget)
		prune := r.comparePrunes(landed)

		// One sample of the large batch is twenty large trees.
		branches, limit := m.pick(20, 3), float64(noTarget)
		if r.isLarge() && branches == 20 {
			limit = 0.25
		}
		batch, _ := r.comparePromotes(twin, r.count(5, 1), branches)
		t.addRatio(fmt.Sprintf("`worktree promote`, %d branches, %s", branches, r.size), batch, limit)
		t.addRatio("`worktree prune`, 1 tree, "+r.size, prune, noTarget)
	}
	return t
}

// comparePromotes lands n batches on main with orch, and on the twin's branch with git. It returns their sessions.
func (r repo) comparePromotes(twin shell, n, branches int) (c comparison, landed []string) {
	var batch []string
	prepare := func() {
		batch = nil
		for range branches {
			name := r.name("task")
			r.work(name, addFile)
			batch = append(batch, name)
		}
		landed = append(landed, batch...)
		twin.git("reset", "-q", "--hard", "main")
	}
	orch := func() time.Duration {
		took := r.orch(append([]string{"worktree", "promote"}, batch...)...).saying(batch...)
		r.expectFiles(batch)
		r.git(append([]string{"ls-tree", "--name-only", "main", "--"}, batch...)...).saying(batch...)
		return took
	}
	floor := func() (total time.Duration) {
		for _, name := range batch {
			total += twin.merge("orch/" + name)
		}
		twin.expectFiles(batch)
		return total
	}
	c = r.compare(n, prepare, orch, floor)
	return c, landed
}

func (s shell) merge(branch string) time.Duration {
	return s.git("merge", "-q", "--no-ff", "--no-edit", branch).took
}

func (r repo) comparePrunes(sessions []string) comparison {
	orch := func() time.Duration {
		name := sessions[0]
		sessions = sessions[1:]
		path := decode[api.WorkerDetail](r.orch("worker", "show", name, "--json")).Path
		r.in(path).expectFiles([]string{name})
		took := r.orch("worktree", "prune", name).saying("removed")
		r.expectGone(path)
		return took
	}
	floor := func() time.Duration {
		tree, _ := r.addTree()
		tree.write("added", "added\n")
		tree.git("add", "-A")
		tree.git("commit", "-qm", "Add")
		return r.removeTree(tree)
	}
	return r.compare(len(sessions), nil, orch, floor)
}
