package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"orch/internal/api"
	"orch/internal/work"
)

// A repo is a repository with main checked out.
type repo struct {
	shell
	size string
}

func (r repo) isLarge() bool { return r.size == "large" }

// count chooses a number of samples. A tree of the large repository takes seconds to make and remove.
func (r repo) count(small, large int) int {
	if r.isLarge() {
		return r.pick(large, 1)
	}
	return r.pick(small, 2)
}

// repos returns a small repository and the large one.
func (m *machine) repos() []repo {
	if m.small {
		return []repo{m.smallRepo()}
	}
	return []repo{m.smallRepo(), m.largeRepo()}
}

func (m *machine) emptyRepo(size string) repo {
	name := m.name(size)
	m.in(m.root).git("init", "-q", name)
	return repo{m.in(filepath.Join(m.root, name)), size}
}

func (m *machine) smallRepo() repo {
	r := m.emptyRepo("small")
	for i := range 20 {
		r.write(fmt.Sprintf("file%02d.go", i), strings.Repeat(fmt.Sprintf("// A line of file %d.\n", i), 50))
	}
	r.git("add", "-A")
	r.git("commit", "-qm", "Start")
	return r
}

func (m *machine) largeRepo() repo {
	if m.large != nil {
		return *m.large
	}
	r := m.emptyRepo("large")
	m.large = &r
	goroot := m.goEnv("GOROOT")
	for _, dir := range []string{"src", "test"} {
		if m.ok() {
			m.check(os.CopyFS(filepath.Join(r.dir, dir), os.DirFS(filepath.Join(goroot, dir))))
		}
	}
	r.git("-c", "core.bigFileThreshold=1", "add", "-Af") // straight into a pack, as a clone has it
	r.git("commit", "-qm", "Start")
	r.settleIndex()
	return r
}

const refreshIndex = "update-index --refresh --force-write-index"

// settleIndex makes a checkout like one in daily use. Git rereads each file that is
// from the same second as the index, until the index is written again.
func (s shell) settleIndex() {
	s.pause(time.Second)
	s.git(strings.Fields(refreshIndex)...)
}

// gitStart is the floor of any command.
func (r repo) gitStart() time.Duration {
	o := r.git("rev-parse", "HEAD")
	r.expect(len(o.text()) >= 40, "%s printed %q", o.line, o.stdout)
	return o.took
}

// addTree makes a plain git worktree on a new branch.
func (r repo) addTree() (shell, time.Duration) {
	name := r.name("tree")
	tree := r.in(filepath.Join(r.root, name))
	return tree, r.git("worktree", "add", "-b", name, tree.dir, "main").saying("HEAD is now at")
}

func (r repo) removeTree(tree shell) time.Duration {
	took := r.git("worktree", "remove", tree.dir).took
	r.expectGone(tree.dir)
	return took
}

func (m *machine) expectGone(path string) {
	_, err := os.Lstat(path)
	m.expect(os.IsNotExist(err), "%s was not removed", path)
}

// work has a script worker do a task, and returns once it is accepted or done and the worker is gone.
func (r repo) work(name, command string, flags ...string) outcome {
	o := r.orch(append([]string{"dispatch", "--wait", "--name", name, "--command", command}, flags...)...)
	r.awaitRest()
	return o
}

// awaitRest keeps one sample's workers from running into the next.
func (r repo) awaitRest() {
	r.await("the workers to end", func() bool { return len(r.liveWorkers()) == 0 })
}

func (r repo) awaitRestOf(run string) {
	r.await("the workers to end", func() bool { return len(r.liveWorkers("--run", run)) == 0 })
}

func (r repo) liveWorkers(flags ...string) []api.WorkerDetail {
	return decode[api.Workers](r.orch(append([]string{"worker", "list", "--live", "--json"}, flags...)...)).Workers
}

func (r repo) hubPID() int { return decode[api.Hub](r.orch("hub", "status", "--json")).PID }

// expectTasks fails unless the status is of n tasks, all in the state.
func (m *machine) expectTasks(status api.Status, n int, state work.State) {
	m.expect(len(status.Tasks) == n, "the Run has %d tasks, not %d", len(status.Tasks), n)
	for _, t := range status.Tasks {
		m.expect(t.State == state, "task %s is %s, not %s: %s", t.Key, t.State, state, t.Reason)
	}
}

// expectFiles fails unless the checkout has the file that each of the tasks adds.
func (s shell) expectFiles(keys []string) {
	for _, key := range keys {
		_, err := os.Stat(filepath.Join(s.dir, key))
		s.check(err)
	}
}
