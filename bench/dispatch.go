package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"orch/internal/api"
	"orch/internal/work"
	"orch/internal/worktree"
)

const dispatchNote = "From the start of `orch dispatch` to the worker's first instruction, with the hub running. " +
	"The floor is `git worktree add` with git's defaults, so it checks out on one core. " +
	"With a spare, a Chair's seat is open, and five files of the target have changed since the spare was made."

// dispatch times the wait for a worker.
func dispatch(m *machine) table {
	t := ratioTable("Dispatch", dispatchNote+" Dispatches at once last until every worker runs, and their floor is one `git worktree add` after another.")
	for _, r := range m.repos() {
		if !r.isLarge() {
			t.addRatio("`dispatch`, small", r.compareDispatches(r.count(21, 5), nil), 5)
			continue
		}
		r.addDispatches(&t, r.count(21, 5))
	}
	crowd := m.pick(50, 8)
	t.addRatio(fmt.Sprintf("%d dispatches at once, small", crowd), m.smallRepo().compareCrowd(crowd), noTarget)
	return t
}

// hugeDispatch shows that costs grow no faster than git's own.
func hugeDispatch(m *machine) table {
	t := ratioTable("Dispatch, ten times as large", "The repository is ten copies of the large one. "+dispatchNote)
	r := m.emptyRepo("huge")
	r.git("fetch", "-q", m.largeRepo().dir, "main")
	for i := range 10 {
		r.git("read-tree", "-u", fmt.Sprintf("--prefix=copy%d/", i), "FETCH_HEAD")
	}
	r.git("commit", "-qm", "Start")
	r.settleIndex()
	r.addDispatches(&t, m.pick(3, 1))
	return t
}

func (r repo) addDispatches(t *table, n int) {
	t.addRatio("`dispatch`, "+r.size+", with no spare", r.compareDispatches(n, nil), 1)
	r.configured("spares: 1\n", func() {
		r.seated(func() {
			t.addRatio("`dispatch`, "+r.size+", with a spare", r.compareDispatches(n, r.outrunSpare), 0.125)
		})
		r.orch("worktree", "prune")
		r.awaitDeletion()
	})
}

// configured gives the repository an orch.yaml while use runs.
func (r repo) configured(text string, use func()) {
	r.write(work.ConfigFile, text)
	use()
	r.check(os.Remove(filepath.Join(r.dir, work.ConfigFile)))
}

// seated keeps a Chair's seat open while use runs.
func (r repo) seated(use func()) {
	seat := r.command(r.ctx, "orch", "seat", "--", "cat")
	input, err := seat.StdinPipe()
	if r.check(err); !r.ok() {
		return
	}
	if r.check(seat.Start()); r.ok() {
		use()
		r.check(input.Close())
		r.check(seat.Wait())
	}
}

func (r repo) awaitSpare() (spare api.Spare) {
	r.await("a spare", func() bool {
		spares := decode[api.Trees](r.orch("worktree", "status", "--json")).Spares
		if len(spares) == 0 {
			r.pause(300 * time.Millisecond) // or the looking would starve it
			return false
		}
		spare = spares[0]
		return true
	})
	return spare
}

// outrunSpare puts the target five files ahead of a spare, whose path it returns.
func (r repo) outrunSpare() string {
	spare := r.awaitSpare()
	files := strings.Split(r.git("ls-files", "*/net/http/*.go").text(), "\n")
	if r.expect(len(files) >= 5, "there are no five files to change"); !r.ok() {
		return ""
	}
	for _, file := range files[:5] {
		r.write(file, "// "+r.name("change")+"\n")
	}
	r.git(append([]string{"commit", "-qm", "Change five files", "--"}, files[:5]...)...)
	return spare.Path
}

// awaitDeletion keeps the deleting of one sample's tree from running into the next.
func (r repo) awaitDeletion() {
	r.await("removed trees to be deleted", func() bool {
		left, _ := filepath.Glob(filepath.Join(worktree.Trash(filepath.Join(r.root, ".local", "state", "orch", "*", "trees")), "*"))
		return len(left) == 0
	})
}

// signalling is a worker that says when it runs. Its diff shows that it had its whole tree, at the target's tip.
func (r repo) signalling(name string) string {
	return fmt.Sprintf("echo %s >%s && git diff --quiet main", name, r.pipe.quoted())
}

// compareDispatches times n dispatches. If there is a spare, it comes before each and says which tree that must get.
func (r repo) compareDispatches(n int, spare func() string) comparison {
	r.orch("status")
	orch := func() time.Duration {
		name := r.name("task")
		want := name
		if spare != nil {
			want = filepath.Base(spare())
		}
		o := r.work(name, r.signalling(name), "--json")
		first := r.heard()
		r.expect(first.text == name, "heard %q from worker %s", first.text, name)
		r.expect(filepath.Base(decode[api.Dispatched](o).Path) == want, "worker %s did not get the tree %s", name, want)
		r.orch("worktree", "prune", name)
		if r.awaitDeletion(); spare != nil {
			r.awaitSpare() // so that its making does not slow the floor
		}
		return first.at.Sub(o.began)
	}
	floor := func() time.Duration {
		tree, took := r.addTree()
		r.removeTree(tree)
		return took
	}
	return r.compare(n, nil, orch, floor)
}

// compareCrowd starts n dispatches at once. Any error, of a lock or not, ends the run.
func (r repo) compareCrowd(n int) comparison {
	r.write(work.ConfigFile, fmt.Sprintf("jobs: %d\n", n))
	r.orch("status")
	orch := func() (took time.Duration) {
		var callers sync.WaitGroup
		began := time.Now()
		for range n {
			name := r.name("task")
			callers.Go(func() { r.orch("dispatch", "--wait", "--name", name, "--command", r.signalling(name)) })
		}
		callers.Go(func() {
			for range n {
				select {
				case heard := <-r.pipe.lines:
					took = heard.at.Sub(began)
				case <-r.ctx.Done():
				}
			}
		})
		callers.Wait()
		r.awaitRest()
		return took
	}
	floor := func() (total time.Duration) {
		for range n {
			_, took := r.addTree()
			total += took
		}
		return total
	}
	return r.compare(r.pick(3, 1), nil, orch, floor)
}
