//go:build linux

package chaos

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"orch/internal/failpoint"
)

// sparePoints are passed only if a spare is ready in time, which no plan can ensure.
var sparePoints = []failpoint.Point{failpoint.SpareHalfMade, failpoint.SpareTaken}

// killSpares kills the keeper that makes a spare, and then the one that takes the next. The worker must get a whole tree.
func (r *round) killSpares() {
	for _, k := range at(sparePoints...) {
		r.strike(k)
	}
	seat := r.orch("seat", "--", "sleep", "600")
	defer seat.end()
	ready := func() bool {
		now, err := r.progress()
		return err == nil && now.run != "" && len(r.column(`SELECT path FROM spare WHERE made != 0`)) > 0
	}
	if !await(patience, 20*time.Millisecond, ready) {
		r.t.Fatal("no spare was made")
	}
	if !r.orch("dispatch", "--wait", "--name", "w", "--command", `test -z "$(git status --porcelain)" && test -s work/user`).succeeds() {
		r.violate(stalled, "the worker that got a spare failed")
	}
	r.insist(&r.tidying, always, "worktree", "prune")
	r.judgeSwept()
}

// judgeSwept is for when all is pruned. Whatever was killed, no spare, no half-made tree and nothing that was thrown away stays.
func (r *round) judgeSwept() {
	r.orch("status").succeeds() // a hub does the deleting
	trees := filepath.Dir(r.column(`SELECT path FROM worker`)[0])
	var left []string
	swept := await(patience/2, 20*time.Millisecond, func() bool {
		left, _ = filepath.Glob(filepath.Join(trees, "*"))
		thrownAway, _ := os.ReadDir(filepath.Join(trees, ".trash"))
		left = slices.DeleteFunc(left, func(path string) bool { return filepath.Base(path) == ".trash" && len(thrownAway) == 0 })
		return len(left) == 0
	})
	if !swept {
		r.violate(orphan, "these are left on the disk: %v", left)
	}
}
