package worktree

import (
	"cmp"
	"context"
	"slices"

	"orch/internal/git"
)

// SetUp runs the project's set-up, and notes which
// files it wrote. Those are not the worker's work unless the worker changes them.
func (t Tree) SetUp(ctx context.Context, run func() (passed bool, err error)) (err error) {
	n := t.notes()
	before := n.Base
	if !n.Pristine {
		if before, err = t.files(ctx); err != nil {
			return err
		}
	}
	if n.SetUp, err = run(); err != nil {
		return err
	}
	if err := t.note(notes{Base: n.Base}); err != nil { // so that all that it wrote is seen
		return err
	}
	after, err := t.files(ctx)
	if err != nil {
		return err
	}
	n.Pristine, n.BeforeSetup, n.AfterSetup = false, "", ""
	if after != before {
		n.BeforeSetup, n.AfterSetup = before, after
	}
	return t.note(n)
}

// files returns a commit or tree that holds the files as they are.
func (t Tree) files(ctx context.Context) (string, error) {
	s, err := t.Snapshot(ctx, "HEAD")
	return cmp.Or(s.Tree, s.Head), err
}

// stage puts the worker's changes in the index of repo, and leaves out set-up's.
func (t Tree) stage(ctx context.Context, repo git.Repo) error {
	n := t.notes()
	if err := repo.AddAll(ctx); err != nil || n.AfterSetup == "" {
		return err
	}
	bySetup, err := repo.Diff(ctx, n.BeforeSetup, n.AfterSetup)
	if err != nil {
		return err
	}
	since, err := repo.DiffIndex(ctx, n.AfterSetup)
	if err != nil {
		return err
	}
	byWorker := slices.Sorted(slices.Values(git.Paths(since)))
	untouched := slices.DeleteFunc(git.Paths(bySetup), func(path string) bool {
		_, found := slices.BinarySearch(byWorker, path)
		return found
	})
	if len(untouched) == 0 {
		return nil
	}
	return repo.Unhooked().Unstage(ctx, untouched)
}
