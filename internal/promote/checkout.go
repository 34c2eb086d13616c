package promote

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"orch/internal/fault"
	"orch/internal/git"
	"orch/internal/project"
	"orch/internal/work"
)

// advance moves the target, and the files of each checkout of it. It is safe to repeat.
func advance(ctx context.Context, p project.Project, job work.Job, l landing) error {
	repo, ref := p.Repo(job.Env), git.BranchRef(job.Task.Target)
	if tip, err := repo.Resolve(ctx, ref); err != nil || tip == l.new {
		return err
	} else if tip != l.old {
		if landed, _ := repo.IsAncestor(ctx, l.new, tip); landed {
			return nil
		}
		return errTargetMoved
	}

	locked := false
	err := repo.UpdateRefAfter("orch: promote "+job.Task.Key, git.MoveRef(ref, l.new, l.old), func() error {
		locked = true
		checkouts, err := checkoutsOf(ctx, p, job)
		if err != nil || len(checkouts) == 0 || l.old == "" {
			return err
		}
		return switchAll(ctx, repo, checkouts, l)
	})
	if err != nil && !locked {
		if tip, _ := repo.Resolve(ctx, ref); tip != l.old {
			return errTargetMoved
		}
	}
	return err
}

// checkoutsOf returns the working trees that have the target checked out.
// It refuses if any is in the middle of something that involves the target.
func checkoutsOf(ctx context.Context, p project.Project, job work.Job) ([]git.Repo, error) {
	trees, err := p.Repo(job.Env).Worktrees(ctx)
	var checkouts []git.Repo
	for _, tree := range trees {
		onTarget := tree.Branch == git.BranchRef(job.Task.Target)
		if _, err := os.Stat(tree.Path); err != nil || tree.Branch != "" && !onTarget {
			continue
		}
		if tree.Path == p.CommonDir { // git cannot name a checkout whose git directory lies elsewhere
			tree.Path = job.Policy.Checkout
		}
		repo := git.Repo{Dir: tree.Path, Env: job.Env}
		gitDir, err := repo.GitDir(ctx)
		if err != nil {
			return nil, err
		}
		if doing := inProgress(gitDir, job.Task.Target, onTarget); doing != "" {
			return nil, fault.New(fault.InTheWay, "a %s of %s is in progress in %s", doing, job.Task.Target, tree.Path).
				Then("finish or abort it")
		}
		if onTarget {
			checkouts = append(checkouts, repo)
		}
	}
	return checkouts, err
}

// inProgress reads the files by which git itself knows what a worktree is doing.
func inProgress(gitDir, target string, onTarget bool) string {
	for _, op := range []struct {
		name, file  string
		namesBranch bool // HEAD is detached meanwhile, and the file says from which branch
	}{
		{"rebase", "rebase-merge/head-name", true},
		{"rebase", "rebase-apply/head-name", true},
		{"bisect", "BISECT_START", true},
		{"merge", "MERGE_HEAD", false},
		{"cherry-pick", "CHERRY_PICK_HEAD", false},
		{"revert", "REVERT_HEAD", false},
		{"git am", "rebase-apply/applying", false},
	} {
		content, err := os.ReadFile(filepath.Join(gitDir, op.file))
		branch := strings.TrimPrefix(strings.TrimSpace(string(content)), git.BranchRef(""))
		if err == nil && (onTarget || op.namesBranch && branch == target) {
			return op.name
		}
	}
	return ""
}

// switchAll takes every checkout from the old commit to the new, or leaves them all as they were.
func switchAll(ctx context.Context, repo git.Repo, checkouts []git.Repo, l landing) error {
	changes, err := repo.Diff(ctx, l.old, l.new)
	if err != nil {
		return err
	}
	var due []git.Repo
	for _, checkout := range checkouts {
		paths, err := inTheWay(ctx, checkout, changes)
		switch {
		case err != nil:
			return err
		case len(paths) == 0:
			due = append(due, checkout)
		case !alreadySwitched(ctx, checkout, changes, l.new):
			return fault.New(fault.InTheWay, "your uncommitted files in %s would be overwritten: %s", checkout.Dir, work.List(paths)).
				Then("commit, stash or move them")
		}
	}
	for i, checkout := range due {
		if err := checkout.SwitchTree(ctx, l.old, l.new); err != nil {
			for _, done := range due[:i] {
				err = errors.Join(err, done.SwitchTree(ctx, l.new, l.old))
			}
			return fault.New(fault.InTheWay, "the files in %s could not be updated: %v", checkout.Dir, err)
		}
	}
	return nil
}

// alreadySwitched reports whether the index has every change, as it does when a hub died just before moving the ref.
func alreadySwitched(ctx context.Context, checkout git.Repo, changes []git.Change, commit string) bool {
	differs, err := checkout.DiffIndex(ctx, commit)
	return err == nil && len(among(git.Paths(differs), changes)) == 0
}

// among returns those of the paths that the changes touch.
func among(paths []string, changes []git.Change) []string {
	touched := make(map[string]bool, len(changes))
	for _, c := range changes {
		touched[c.Path] = true
	}
	return slices.DeleteFunc(paths, func(path string) bool { return !touched[path] })
}

// inTheWay lists the user's changed, untracked and ignored files that the changes would overwrite.
func inTheWay(ctx context.Context, checkout git.Repo, changes []git.Change) ([]string, error) {
	status, err := checkout.Status(ctx, false)
	if err != nil {
		return nil, err
	}
	paths := among(status.Changed, changes)

	// git protects untracked files but not ignored ones, so look at the disk itself.
	deleted := deletedFiles(checkout.Dir, changes)
	for _, c := range changes {
		if c.Added {
			if occupant := occupant(checkout.Dir, c.Path, deleted); occupant != "" {
				paths = append(paths, occupant)
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}

// deletedFiles finds the files that the changes remove. They are keyed by folded
// name and compared as files, so that a rename of letter case works on any file system.
func deletedFiles(dir string, changes []git.Change) map[string][]fs.FileInfo {
	deleted := map[string][]fs.FileInfo{}
	for _, c := range changes {
		if c.Deleted {
			if info, err := os.Lstat(filepath.Join(dir, c.Path)); err == nil {
				deleted[strings.ToLower(c.Path)] = append(deleted[strings.ToLower(c.Path)], info)
			}
		}
	}
	return deleted
}

// occupant returns a file that must go for name to be written: one at that path, at a
// folder above it, or in a folder of that name. Files that are to be deleted do not count.
func occupant(dir, name string, deleted map[string][]fs.FileInfo) (found string) {
	stays := func(name string, info fs.FileInfo) bool {
		return !slices.ContainsFunc(deleted[strings.ToLower(name)], func(d fs.FileInfo) bool { return os.SameFile(d, info) })
	}
	above := ""
	for part := range strings.SplitSeq(name, "/") {
		above = path.Join(above, part)
		info, err := os.Lstat(filepath.Join(dir, above))
		switch {
		case err != nil:
			return ""
		case !info.IsDir() && stays(above, info):
			return above
		case !info.IsDir():
			return ""
		}
	}
	_ = filepath.Walk(filepath.Join(dir, name), func(file string, info fs.FileInfo, err error) error {
		if rel, _ := filepath.Rel(dir, file); err != nil || !info.IsDir() && stays(rel, info) {
			found = rel
			return fs.SkipAll
		}
		return nil
	})
	return found
}
