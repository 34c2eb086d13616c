package main

import (
	"os"
	"path/filepath"
	"time"

	"orch/internal/work"
)

// checkTree times all that orch adds to a project's checks.
func checkTree(m *machine) table {
	t := ratioTable("Checks", "`orch check` with the check `true`, in a check tree that has been used before and whose set-up still stands. "+
		"The floor is what git takes to make a used worktree clean, with `git checkout --force` and `git clean -ffdx`, and to list "+
		"the user's uncommitted files, with `git status`.")
	for _, r := range m.repos() {
		r.write(work.ConfigFile, "setup: {run: sleep 1, inputs: [go.mod]}\nchecks: ['true']\n")
		check := func() time.Duration { return r.orch("check").saying("passed") }
		tree, _ := r.addTree()
		floor := func() time.Duration {
			return tree.git("checkout", "-q", "--force").took + tree.git("clean", "-ffdxq").took + r.git("status", "--porcelain").took
		}
		check()
		t.addRatio("`check`, "+r.size, m.compare(r.count(41, 9), nil, check, floor), noTarget)
		r.removeTree(tree)
		r.check(os.Remove(filepath.Join(r.dir, work.ConfigFile)))
	}
	return t
}
