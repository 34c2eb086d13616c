package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"orch/internal/api"
	"orch/internal/work"
)

const slowCheck = "sleep 1"

// land times promote and prune.
func land(m *machine) table {
	t := ratioTable("Promote and prune", "Each branch adds one file, and the target is checked out. There is no check, or the project has `"+slowCheck+"`. "+
		"The floor of a promote is `git merge --no-ff` of the same branches, one after another, in another checkout, "+
		"with git's default fsync settings and any check after each. The floor of a prune is `git worktree remove` of a tree with such a commit.")
	for _, r := range m.repos() {
		twin, _ := r.addTree()
		twin.settleIndex()

		n := r.count(15, 3)
		one, landed := r.comparePromotes(twin, n, 1, "")
		t.addRatio("`worktree promote`, 1 branch, "+r.size, one, noTarget)
		prune := r.comparePrunes(landed)

		// One sample of the large batch is twenty large trees.
		branches, plain, checked := m.pick(20, 3), 0.25, 0.1
		if branches != 20 {
			plain, checked = noTarget, noTarget
		}
		what := fmt.Sprintf("`worktree promote`, %d branches", branches)
		batch, _ := r.comparePromotes(twin, r.count(5, 1), branches, "")
		t.addRatio(what+", "+r.size, batch, plain)
		r.write(work.ConfigFile, "checks: ["+slowCheck+"]\n")
		batch, _ = r.comparePromotes(twin, 1, branches, slowCheck)
		r.check(os.Remove(filepath.Join(r.dir, work.ConfigFile)))
		t.addRatio(what+" and a check, "+r.size, batch, checked)
		t.addRatio("`worktree prune`, 1 tree, "+r.size, prune, noTarget)
	}
	return t
}

// comparePromotes lands n batches on main with orch, and on the twin's branch with git. It returns their sessions.
func (r repo) comparePromotes(twin shell, n, branches int, check string) (c comparison, landed []string) {
	var batch, commits []string
	prepare := func() {
		batch, commits = nil, nil
		for range branches {
			name := r.name("task")
			r.work(name, addFile)
			batch, commits = append(batch, name), append(commits, r.git("rev-parse", "orch/"+name).text())
			r.orch("worker", "retain", name) // for the prunes, and so that no release runs into a sample
		}
		landed = append(landed, batch...)
		twin.git("reset", "-q", "--hard", "main")
	}
	orch := func() time.Duration {
		took := r.orch(append([]string{"worktree", "promote"}, batch...)...).saying(batch...)
		r.expectFiles(batch)
		r.git(append([]string{"ls-tree", "--name-only", "main", "--"}, batch...)...).saying(batch...)
		if check != "" {
			r.orch("events").saying(fmt.Sprintf("in a batch of %d, check `%s` passed", branches, check))
		}
		return took
	}
	floor := func() (total time.Duration) {
		for _, commit := range commits {
			if total += twin.merge(commit); check != "" {
				total += twin.run("sh", "-c", check).took
			}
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
		took := r.orch("worker", "release", name).saying("removed")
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
