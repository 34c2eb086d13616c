package promote

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"orch/internal/fault"
	"orch/internal/git"
	"orch/internal/work"
)

// switchAll takes every checkout from the old commit to the new, or leaves them all as they were.
func switchAll(ctx context.Context, repo git.Repo, checkouts []git.Repo, l landing) error {
	changes, err := repo.Diff(ctx, l.old, l.new)
	if err != nil {
		return err
	}
	arrived := make([][]string, len(checkouts))
	for i, checkout := range checkouts {
		if arrived[i], err = inTheWay(ctx, checkout, changes); err != nil {
			return err
		}
		if theirs := notArrived(ctx, checkout, arrived[i], changes, l); len(theirs) > 0 {
			return fault.New(fault.InTheWay, "your uncommitted files in %s would be overwritten: %s", checkout.Dir, work.List(theirs)).
				Then("commit, stash or move them")
		}
	}
	for i, checkout := range checkouts {
		if len(arrived[i]) > 0 {
			err = checkout.Stage(ctx, arrived[i])
		}
		if err == nil {
			err = checkout.SwitchTree(ctx, l.old, l.new)
		}
		if err == nil {
			continue
		}
		failure := fault.New(fault.InTheWay, "the files in %s could not be updated: %v", checkout.Dir, err).Then("mend that")
		for _, done := range checkouts[:i] {
			_ = done.SwitchTree(ctx, l.new, l.old) // if not, the next promote finds that the files have arrived
		}
		if left := putBack(ctx, checkout, changes, arrived[i]); len(left) > 0 {
			failure.Next += ", and get back these files with `git restore`: " + work.List(left)
		}
		return failure
	}
	return nil
}

// notArrived returns those of the paths that hold something of the user's. The others are
// already as the landing would make them, as they are when a crash cut it short.
func notArrived(ctx context.Context, checkout git.Repo, paths []string, changes []git.Change, l landing) []string {
	if len(paths) == 0 {
		return nil
	}
	notOld, oldErr := checkout.DiffIndex(ctx, l.old)
	notNew, newErr := checkout.DiffIndex(ctx, l.new)
	if oldErr != nil || newErr != nil {
		return paths
	}
	staged := among(git.Paths(notOld), notNew)
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		i := slices.IndexFunc(changes, func(c git.Change) bool { return c.Path == path })
		return i >= 0 && !slices.Contains(staged, path) && hasArrived(ctx, checkout, changes[i])
	})
}

func hasArrived(ctx context.Context, checkout git.Repo, c git.Change) bool {
	if _, err := os.Lstat(filepath.Join(checkout.Dir, c.Path)); err != nil {
		return c.Deleted
	}
	object, _ := checkout.HashFile(ctx, c.Path)
	return object == c.Object
}

// putBack undoes a switch that failed part way, and returns the files that it could not restore.
// It touches only files that are missing or hold the new content, so none of the user's.
func putBack(ctx context.Context, checkout git.Repo, changes []git.Change, spared []string) (left []string) {
	for _, c := range changes {
		if c.Added && !slices.Contains(spared, c.Path) && hasArrived(ctx, checkout, c) {
			_ = os.Remove(filepath.Join(checkout.Dir, c.Path))
		}
	}
	for _, c := range changes {
		if c.Added || slices.Contains(spared, c.Path) {
			continue
		}
		if _, err := os.Lstat(filepath.Join(checkout.Dir, c.Path)); (err != nil || hasArrived(ctx, checkout, c)) && checkout.CheckoutFile(ctx, c.Path) != nil {
			left = append(left, c.Path)
		}
	}
	return left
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
