package promote

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"orch/internal/failpoint"
	"orch/internal/fault"
	"orch/internal/git"
	"orch/internal/work"
)

// maxPaths bounds how many paths go on one command line.
const maxPaths = 200

// obstacle is files of the user's that a landing would overwrite.
type obstacle struct {
	dir   string
	paths []string
}

func (o *obstacle) Error() string { return o.Unwrap().Error() }

func (o *obstacle) Unwrap() error {
	return fault.New(fault.InTheWay, "your uncommitted files in %s would be overwritten: %s", o.dir, work.List(o.paths)).Then("commit, stash or move them")
}

// to returns the part of the obstacle that some changes meet: at their paths, above them or below.
func (o *obstacle) to(changes []git.Change) *obstacle {
	return &obstacle{o.dir, slices.DeleteFunc(slices.Clone(o.paths), func(path string) bool {
		return !slices.ContainsFunc(changes, func(c git.Change) bool {
			return strings.HasPrefix(path+"/", c.Path+"/") || strings.HasPrefix(c.Path, path+"/")
		})
	})}
}

// switchAll takes every checkout from the old commit to the new, or leaves them all as they were.
// It leaves their indexes locked, so that if it is cut short it can be repeated.
func switchAll(ctx context.Context, checkouts []checkout, changes []git.Change, l landing) (err error) {
	indexes, arrived := make([]*git.Index, len(checkouts)), make([][]string, len(checkouts))
	for i, c := range checkouts {
		if indexes[i], err = c.LockIndex(c.gitDir); err != nil {
			return fault.New(fault.InTheWay, "the files in %s cannot be updated: %v", c.Dir, err).Then("mend that")
		}
		failpoint.IndexLocked.Pass()
		if arrived[i], err = clearToSwitch(ctx, indexes[i], changes, l); err != nil {
			return err
		}
	}
	for i, index := range indexes {
		err := switchOne(ctx, index, arrived[i], l)
		if err == nil {
			continue
		}
		if fault.Is(err, fault.CutShort) {
			return err
		}
		failure := fault.New(fault.InTheWay, "the files in %s could not be updated: %v", index.Dir, err).Then("mend that")
		for _, done := range indexes[:i] {
			_ = switchOne(ctx, done, nil, landing{old: l.new, new: l.old}) // if not, the next promote finds that the files have arrived
		}
		if left := putBack(ctx, index.Repo, changes, arrived[i], l); len(left) > 0 {
			failure.Next += ", and get back these files with `git restore`: " + work.List(left)
		}
		return failure
	}
	return nil
}

// clearToSwitch refuses if something of the user's is in the way. It returns the paths that are already as they should be.
func clearToSwitch(ctx context.Context, index *git.Index, changes []git.Change, l landing) (arrived []string, err error) {
	if arrived, err = inTheWay(ctx, index.Repo, changes); err != nil {
		return nil, err
	}
	theirs := notArrived(ctx, index.Repo, arrived, changes, l)
	for _, path := range theirs {
		if !index.Resumed || !halfWritten(ctx, index.Repo, path, l) {
			return nil, &obstacle{index.Dir, theirs}
		}
	}
	for _, path := range theirs {
		_ = os.Remove(filepath.Join(index.Dir, path))
	}
	return slices.DeleteFunc(arrived, func(path string) bool { return slices.Contains(theirs, path) }), nil
}

// halfWritten reports whether a file is as a killed git leaves it: missing, or only the start of its new content.
func halfWritten(ctx context.Context, checkout git.Repo, path string, l landing) bool {
	have, err := os.ReadFile(filepath.Join(checkout.Dir, path))
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	var want bytes.Buffer
	return checkout.WriteFileOf(ctx, &want, l.new, path) == nil && bytes.HasPrefix(want.Bytes(), have)
}

func switchOne(ctx context.Context, index *git.Index, arrived []string, l landing) error {
	err := index.Begin()
	if err == nil && len(arrived) > 0 {
		err = index.Stage(ctx, arrived)
	}
	if err == nil {
		err = index.SwitchTree(ctx, l.old, l.new)
	}
	if err != nil {
		return err
	}
	failpoint.FilesSwitched.Pass()
	defer failpoint.IndexSwitched.Pass()
	return index.Publish()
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
// It touches only files that are missing or hold new content, so none of the user's.
func putBack(ctx context.Context, checkout git.Repo, changes []git.Change, spared []string, l landing) (left []string) {
	ours := func(c git.Change) bool {
		return !slices.Contains(spared, c.Path) && (hasArrived(ctx, checkout, c) || halfWritten(ctx, checkout, c.Path, l))
	}
	changes = slices.DeleteFunc(slices.Clone(changes), func(c git.Change) bool { return !ours(c) })
	for _, c := range changes {
		if c.Added {
			_ = os.Remove(filepath.Join(checkout.Dir, c.Path))
		}
	}
	for _, c := range changes {
		if !c.Added && checkout.CheckoutFile(ctx, c.Path) != nil {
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
	var only []string // so that the cost is not that of the whole checkout
	if len(changes) <= maxPaths {
		only = git.Paths(changes)
	}
	status, err := checkout.With("GIT_LITERAL_PATHSPECS=1").Status(ctx, false, only...)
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
