//go:build linux

package chaos

import (
	"slices"
	"strings"
)

// takeBack undoes the last promote, makes it again, and reverts the task that landed last.
func (r *round) takeBack() {
	tip := r.git("rev-parse", "main")
	last := r.column(`SELECT key FROM landed JOIN task ON task.id = task WHERE request = (SELECT request FROM landed ORDER BY id DESC LIMIT 1) ORDER BY landed.id`)
	key := last[len(last)-1]
	steps := []struct {
		args  []string
		judge func() bool
	}{
		{[]string{"undo", "--request-id", "undo"}, func() bool {
			return r.git("rev-parse", "main") == r.git("rev-parse", tip+strings.Repeat("^", len(last))) && r.only("accepted", last...)
		}},
		{append([]string{"worktree", "promote"}, last...), func() bool {
			return r.git("diff", tip, "main") == "" && r.only("accepted")
		}},
		{[]string{"undo", key, "--request-id", "revert"}, func() bool {
			return r.git("diff", tip+"^", "main") == "" && r.git("diff", tip, "main^") == "" && r.only("cancelled", key)
		}},
	}
	for i, step := range steps {
		before, kills := r.moves(), r.undoing[i:i+1]
		r.insist(&kills, always, step.args...)
		r.disarm()
		r.judgeCheckout()
		if moves := r.moves() - before; moves != 1 || !step.judge() {
			r.violate(badUndo, "orch %v moved the target %d times from %s, and left %+v", step.args, moves, tip, r.storedTasks())
		}
		if len(r.violations) > 0 {
			return
		}
	}
}

// moves counts how often the target has moved.
func (r *round) moves() int {
	return len(slices.Compact(strings.Fields(r.git("log", "--walk-reflogs", "--format=%H", "main"))))
}

// only reports whether those tasks are in that state, and all others promoted.
func (r *round) only(state string, keys ...string) bool {
	return !slices.ContainsFunc(r.storedTasks(), func(t storedTask) bool {
		if slices.Contains(keys, t.key) {
			return t.state != state
		}
		return t.state != "promoted"
	})
}
