package worktree

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"

	"orch/internal/failpoint"
	"orch/internal/git"
)

// Merge brings the target's new tip into the tree, unless the worker has an earlier merge to finish.
// It returns the commit that the tree now builds on, and the paths that the worker must resolve.
func (t Tree) Merge(ctx context.Context, s Start, tip string) (base string, conflicts []string, err error) {
	n, repo := t.notes(), t.repo.Unhooked()
	switch {
	case n.Merging != "": // one was cut short, and only orch has touched the files since they were committed
		err = errors.Join(repo.Checkout(ctx, s.Branch, n.Merging), repo.Clean(ctx))
	case n.Base == tip || t.has(gitFile("MERGE_HEAD")):
		return cmp.Or(n.Base, s.Base), n.Conflicts, nil
	default:
		if err = t.settle(ctx, repo, s.Branch); err == nil {
			n.Merging, err = t.head(ctx)
		}
	}
	if err != nil {
		return "", nil, err
	}
	if err := errors.Join(t.note(n), t.markTarget(s.Target, tip)); err != nil {
		return "", nil, err
	}
	err = t.followModules(ctx, s.Source, func() (err error) {
		conflicts, err = bringIn(ctx, repo, s, tip)
		return err
	})
	if err != nil {
		return "", nil, err
	}
	failpoint.TreeMerging.Pass()
	return tip, conflicts, t.note(notes{
		Base: tip, Stamp: n.Stamp, SetUp: n.SetUp && n.AfterSetup == "", // what set-up wrote has gone
		Conflicts: conflicts, Unmarked: slices.DeleteFunc(slices.Clone(conflicts), t.marked),
	})
}

// Settled says that a worker is about to have the tree, so that no later Merge takes its changes for orch's own.
func (t Tree) Settled() error {
	n := t.notes()
	if n.Merging == "" {
		return nil
	}
	n.Merging = ""
	return t.note(n)
}

// settle leaves the tree clean and on its own branch, with all of the worker's changes committed.
func (t Tree) settle(ctx context.Context, repo git.Repo, branch string) error {
	if err := t.stage(ctx, repo); err != nil {
		return err
	}
	if err := repo.Commit(ctx, "Keep the changes made after the report"); err != nil {
		return err
	}
	// A worker may have switched to its copy of the target, which is about to move.
	if err := repo.Checkout(ctx, branch, "HEAD"); err != nil {
		return err
	}
	return repo.Clean(ctx)
}

// bringIn merges tip. If the user has rewritten the target, it replays the worker's
// changes on tip instead, so that the commits which they dropped do not come back.
func bringIn(ctx context.Context, repo git.Repo, s Start, tip string) ([]string, error) {
	grown, err := repo.IsAncestor(ctx, s.Base, tip)
	if err != nil {
		return nil, err
	}
	if grown {
		return repo.Merge(ctx, tip, "Merge "+s.Target)
	}
	changes, err := repo.CommitTree(ctx, git.NewCommit{Tree: "HEAD^{tree}", Parents: []string{s.Base}, Message: "Your changes"})
	if err != nil {
		return nil, err
	}
	if err := repo.Checkout(ctx, s.Branch, tip); err != nil {
		return nil, err
	}
	return repo.Apply(ctx, changes)
}

// marked reports whether a file holds the markers of a conflict.
func (t Tree) marked(path string) bool {
	content, _ := t.read(path)
	return regexp.MustCompile(`(?m)^(<{7,} HEAD|>{7,} [0-9a-f]{7})`).Match(content)
}

// Conflicts lists the paths that the worker has yet to resolve.
func (t Tree) Conflicts(ctx context.Context) ([]string, error) {
	marked, undecided, err := t.unresolved(ctx)
	return append(marked, undecided...), err
}

// unresolved says which conflicts of the last merge are left: those with markers, and those
// with none, such as in binary or deleted files, on which the worker has not decided.
func (t Tree) unresolved(ctx context.Context) (marked, undecided []string, err error) {
	n := t.notes()
	if len(n.Unmarked) > 0 {
		undecided, err = t.repo.Unmerged(ctx)
	}
	return slices.DeleteFunc(n.Conflicts, func(path string) bool { return !t.marked(path) }),
		slices.DeleteFunc(undecided, func(path string) bool { return !slices.Contains(n.Unmarked, path) }), err
}
