package worktree

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"orch/internal/git"
	"orch/internal/work"
)

// Files in the tree's git directory.
const (
	setupFile     = "orch-setup"     // exists once set-up has passed; names HEAD and the tree it left, if they differ
	conflictsFile = "orch-conflicts" // the paths that Merge left for the worker
)

// IsSetUp reports whether the project's set-up has passed in the tree.
func (t Tree) IsSetUp() bool { return exists(t.gitFile(setupFile)) }

// MarkSetUp records that set-up has passed, and which files it wrote that git does
// not ignore. Those are not the worker's work unless the worker changes them.
func (t Tree) MarkSetUp(ctx context.Context) error {
	s, err := t.Snapshot(ctx, "HEAD")
	if err != nil {
		return err
	}
	note := ""
	if len(s.Dirty) > 0 {
		note = s.Head + " " + s.Tree
	}
	return os.WriteFile(t.gitFile(setupFile), []byte(note), 0o666)
}

// stage puts the worker's changes in the index of repo.
func (t Tree) stage(ctx context.Context, repo git.Repo) error {
	if err := repo.AddAll(ctx); err != nil {
		return err
	}
	note, _ := os.ReadFile(t.gitFile(setupFile))
	before, after, ok := strings.Cut(string(note), " ")
	if !ok {
		return nil
	}
	bySetup, err := repo.Diff(ctx, before, after)
	if err != nil {
		return err
	}
	since, err := repo.DiffIndex(ctx, after)
	if err != nil {
		return err
	}
	byWorker := git.Paths(since)
	slices.Sort(byWorker)
	untouched := slices.DeleteFunc(git.Paths(bySetup), func(path string) bool {
		_, found := slices.BinarySearch(byWorker, path)
		return found
	})
	if len(untouched) == 0 {
		return nil
	}
	return repo.Unhooked().Unstage(ctx, untouched)
}

// Seal commits what the worker left uncommitted, with the project's hooks.
// What the worker must mend first comes back as a rejection, not as an error.
func (t Tree) Seal(ctx context.Context, message string) (work.Seal, error) {
	if exists(t.gitFile("rebase-merge")) || exists(t.gitFile("rebase-apply")) {
		return work.Seal{Rejected: "a rebase is in progress; finish or abort it"}, nil
	}
	if marked := t.unresolved(); len(marked) > 0 {
		return work.Seal{Rejected: "conflict markers are left in " + work.List(marked)}, nil
	}
	err := t.stage(ctx, t.repo)
	if err == nil {
		err = t.repo.Commit(ctx, message)
	}
	if refusal, ok := errors.AsType[*git.Error](err); ok {
		return work.Seal{Rejected: refusal.Error()}, nil
	}
	if err != nil {
		return work.Seal{}, err
	}
	commit, err := t.repo.Head(ctx)
	return work.Seal{Commit: commit}, err
}

// Merge brings the target's new tip into the tree, and returns the paths that the worker must resolve.
func (t Tree) Merge(ctx context.Context, target, tip string) ([]string, error) {
	if exists(t.gitFile("MERGE_HEAD")) {
		return t.unresolved(), nil
	}
	repo := t.repo.Unhooked()
	// Whatever came after the report would stop the merge. The next seal would take it anyway.
	if err := t.stage(ctx, repo); err != nil {
		return nil, err
	}
	if err := repo.Commit(ctx, "Keep the changes made after the report"); err != nil {
		return nil, err
	}
	if err := t.markTarget(ctx, target, tip); err != nil {
		return nil, err
	}
	conflicts, err := repo.Merge(ctx, tip, "Merge "+target)
	if err != nil {
		return nil, err
	}
	return conflicts, os.WriteFile(t.gitFile(conflictsFile), []byte(strings.Join(conflicts, "\x00")), 0o666)
}

// unresolved lists the files of the last merge that still hold its markers.
func (t Tree) unresolved() []string {
	listed, _ := os.ReadFile(t.gitFile(conflictsFile))
	if len(listed) == 0 {
		return nil
	}
	marker := regexp.MustCompile(`(?m)^(<{7,} HEAD|>{7,} [0-9a-f]{40})`)
	return slices.DeleteFunc(strings.Split(string(listed), "\x00"), func(path string) bool {
		content, _ := os.ReadFile(filepath.Join(t.Path, path))
		return !marker.Match(content)
	})
}
