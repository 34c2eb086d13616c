package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"orch/internal/api"
	"orch/internal/work"
)

const (
	reportLimit  = 6 // starts of git, beyond the snapshot
	editedFiles  = 5
	reporterVerb = "reporter"
)

// report times a worker's wait for `orch report`.
func report(m *machine) table {
	t := table{
		title: "Report",
		note: "`orch report`, timed inside a worker that has edited five files of a new tree. The snapshot is `git add -A` and " +
			"`git commit` after the same edits in a new `git worktree`. Both sides commit with `core.fsync=committed` and " +
			"`core.fsyncMethod=batch`; orch also records the report in SQLite with `synchronous=FULL`. " +
			"In the large trees the index is refreshed first, as by a `git status`. Otherwise both sides would reread " +
			"however many files were checked out in the index's own second, and that chance would decide the row.",
		header: []string{"What", "Samples", "orch (ms)", "Snapshot (ms)", "Ratio", "Start of git (ms)", "Starts beyond the snapshot", "Target", "Met"},
	}
	for _, r := range m.repos() {
		r.orch("status")
		paths := r.filesToEdit()
		n := r.count(41, 9)
		medians := m.interleave(n, nil,
			func() time.Duration { return r.timeReport(paths) },
			func() time.Duration { return r.timeSnapshot(paths) },
			func() time.Duration { return m.interleave(9, nil, r.gitStart)[0] },
		)
		orch, snapshot, start := medians[0], medians[1], medians[2]
		beyond := float64(orch-snapshot) / float64(start)
		t.add("`report`, "+r.size, strconv.Itoa(n), millis(orch), millis(snapshot), fmt.Sprintf("%.2f×", float64(orch)/float64(snapshot)),
			millis(start), fmt.Sprintf("%.1f", beyond), fmt.Sprintf("at most %d", reportLimit), met(beyond <= reportLimit))
	}
	return t
}

// filesToEdit picks files from all over the tree.
func (r repo) filesToEdit() (paths []string) {
	all := strings.Split(r.git("ls-files", "-z", "*.go").stdout, "\x00")
	for i := range editedFiles {
		paths = append(paths, all[i*len(all)/editedFiles])
	}
	return paths
}

func (r repo) timeReport(paths []string) time.Duration {
	name := r.name("task")
	worker := r
	worker.vars = []string{"BENCH_EDIT=" + strings.Join(paths, "\n")}
	command := fmt.Sprintf("bench %s %s", reporterVerb, r.pipe.quoted())
	if r.isLarge() {
		command = "sleep 1 && git " + refreshIndex + " && " + command
	}
	worker.work(name, command, "--criterion", "The files are edited")
	took, err := time.ParseDuration(r.heard().text)
	r.check(err)
	task := decode[api.TaskDetail](r.orch("task", "show", name, "--json"))
	r.expect(task.State == work.Accepted, "task %s is %s: %s", name, task.State, task.Reason)
	r.expectEdits(task.Commit, paths)
	r.orch("worktree", "prune", "--force", name)
	return took
}

func (r repo) timeSnapshot(paths []string) time.Duration {
	tree, _ := r.addTree()
	if r.isLarge() {
		tree.settleIndex()
	}
	r.check(edit(tree.dir, paths))
	durably := func(args ...string) time.Duration {
		return tree.git(append([]string{"-c", "core.fsync=committed", "-c", "core.fsyncMethod=batch"}, args...)...).took
	}
	took := durably("add", "-A") + durably("commit", "-qm", "Edit")
	r.expectEdits(filepath.Base(tree.dir), paths)
	r.removeTree(tree)
	return took
}

func (r repo) expectEdits(commit string, paths []string) {
	r.git("diff", "--name-only", "-z", "main", commit).saying(paths...)
}

// edit makes each file's content new, since git would not write an object that it has.
func edit(dir string, paths []string) error {
	for _, path := range paths {
		f, err := os.OpenFile(filepath.Join(dir, path), os.O_WRONLY|os.O_APPEND, 0)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(f, "// Edited at %d.\n", time.Now().UnixNano())
		if err := errors.Join(err, f.Close()); err != nil {
			return err
		}
	}
	return nil
}

// reporter is this program as a worker. It edits, reports, and writes the report's time to the pipe.
func reporter(pipe string) error {
	if err := edit(".", strings.Split(os.Getenv("BENCH_EDIT"), "\n")); err != nil {
		return err
	}
	cmd := exec.Command("orch", "report", "--met", "1")
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	began := time.Now()
	if err := cmd.Run(); err != nil {
		return err
	}
	return os.WriteFile(pipe, fmt.Appendln(nil, time.Since(began)), 0o600)
}
