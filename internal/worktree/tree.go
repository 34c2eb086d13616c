// Package worktree makes and reads the trees that workers and checks run in. Each
// has its own git directory, which borrows the project's objects and can change
// nothing of the project's. Only a keeper uses this package's verbs.
package worktree

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"orch/internal/failpoint"
	"orch/internal/git"
	"orch/internal/proc"
)

// Tree is a working tree that orch made.
type Tree struct {
	Path string
	repo git.Repo

	outermost string // for a submodule, the path of the whole tree
}

// At returns the tree at path, in which git and its hooks run with env, in the sandbox.
func At(path string, env proc.Env, sandbox proc.Sandbox) Tree {
	return Tree{Path: path, repo: git.Repo{Dir: path, Env: Confine(path, env), Hooks: true, Sandbox: sandbox}}
}

// Confine keeps git from looking above the tree at path. If its git directory were
// deleted, git would otherwise work on whichever repository holds orch's state.
func Confine(path string, env proc.Env) proc.Env {
	return env.With("GIT_CEILING_DIRECTORIES=" + filepath.Dir(path))
}

// beside names a file that belongs to the tree, and lies outside it.
func (t Tree) beside(what string) string {
	return filepath.Join(filepath.Dir(t.Path), "."+filepath.Base(t.Path)+"."+what)
}

// unfinished is a file that exists while the tree is being made, before anything has run in it.
func (t Tree) unfinished() string { return t.beside("unfinished") }

// Exists reports whether the tree is on disk and whole.
func (t Tree) Exists() bool { return exists(t.Path) && !exists(t.unfinished()) }

// Start says what a new tree holds.
type Start struct {
	Source Source
	Commit string
	Branch string // "" for a detached HEAD
	Target string // a branch to put at Base, so that `git diff TARGET` works in the tree
	Base   string
	Saved  string   // a snapshot whose uncommitted files to put back, or ""
	Keeps  []string // in a tree that is used again, the ignored paths that stay

	// For a tree that is or may be a spare.
	Kind   Kind
	Inputs []string // set-up's
}

// Create makes the tree unless it exists, from the spare at its path if that fits. It leaves nothing behind if it fails.
func (t Tree) Create(ctx context.Context, s Start) (isSetUp bool, err error) {
	if t.Exists() {
		return false, t.repair(ctx, s)
	}
	if err := t.begin(); err != nil {
		return false, err
	}
	if isSetUp, err = t.adopt(ctx, s); err != nil {
		isSetUp, err = false, t.build(ctx, s)
	}
	if err != nil {
		if RemoveAll(t.Path) == nil {
			_ = os.Remove(t.unfinished())
		}
		return false, err
	}
	return isSetUp, os.Remove(t.unfinished())
}

func (t Tree) begin() error {
	if err := os.MkdirAll(filepath.Dir(t.Path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(t.unfinished(), nil, 0o600)
}

func (t Tree) build(ctx context.Context, s Start) error {
	empty := RemoveAll
	if s.Kind != (Kind{}) { // a whole spare may be in the way
		empty = throwAway
	}
	if err := empty(t.Path); err != nil {
		return err
	}
	if err := os.Mkdir(t.Path, 0o777); err != nil {
		return err
	}
	if err := t.repo.Init(ctx, s.Source.ObjectFormat); err != nil {
		return err
	}
	failpoint.TreeHalfMade.Pass()
	if err := t.fill(ctx, s); err != nil {
		return err
	}
	return t.finish(ctx, s)
}

func (t Tree) finish(ctx context.Context, s Start) error {
	if s.Saved != "" {
		if err := t.restore(ctx, s.Saved, s.Base); err != nil {
			return err
		}
		if err := t.restoreModules(ctx, s.Saved); err != nil {
			return err
		}
	}
	return t.note(notes{Base: s.Base, Pristine: s.Saved == "" && s.Commit == s.Base})
}

// fill makes the files those of the commit, with the included ones and no others.
func (t Tree) fill(ctx context.Context, s Start) error {
	used := t.has(gitFile("index"))
	if err := t.borrow(s.Source); err != nil {
		return err
	}
	if err := t.checkout(ctx, s); err != nil {
		return err
	}
	if used {
		if err := t.repo.CleanExcept(ctx, s.Keeps); err != nil {
			return err
		}
	}
	return t.furnish(s)
}

// furnish adds what no checkout brings.
func (t Tree) furnish(s Start) error {
	if err := t.markTarget(s.Target, s.Base); err != nil {
		return err
	}
	return t.copyIncludes(s.Source)
}

// repair gives a tree a new git directory if its worker deleted or replaced the old one. The files stay.
func (t Tree) repair(ctx context.Context, s Start) error {
	if t.has(gitFile("objects/info/alternates")) {
		return nil
	}
	t.remove(".git") // if it has been made a file or a link
	if err := t.repo.Init(ctx, s.Source.ObjectFormat); err != nil {
		return err
	}
	if err := t.borrow(s.Source); err != nil {
		return err
	}
	if err := t.repo.Adopt(ctx, s.Branch, s.Commit); err != nil {
		return err
	}
	return t.note(notes{Base: s.Base})
}

// Unlock removes the locks that a killed git leaves. Call it only when no git runs in the tree.
func (t Tree) Unlock() {
	for _, lock := range git.Locks(filepath.Join(t.Path, ".git")) {
		t.remove(strings.TrimPrefix(lock, t.Path+"/"))
	}
}

func (t Tree) markTarget(target, commit string) error {
	if target == "" {
		return nil
	}
	return t.repo.Unhooked().UpdateRefs("orch: the target", git.SetRef(git.BranchRef(target), commit))
}

// Reset makes a check tree hold the commit and the included files, and nothing else.
// Files that did not change keep their times, so that build caches stay warm.
func (t Tree) Reset(ctx context.Context, s Start) error {
	if t.Exists() && t.distrust() == nil && t.fill(ctx, s) == nil && t.widen(ctx, s) == nil {
		return t.trust(ctx)
	}
	// The last check may have done anything to the tree, and it holds nobody's work.
	if err := RemoveAll(t.Path); err != nil {
		return err
	}
	if _, err := t.Create(ctx, s); err != nil {
		return err
	}
	if err := t.widen(ctx, s); err != nil {
		return err
	}
	return t.trust(ctx)
}

// widen adds to a sparse tree the folders outside its set in which the work has written, so that nothing lands unseen by the checks.
func (t Tree) widen(ctx context.Context, s Start) error {
	if s.Source.Sparse == nil || s.Base == "" {
		return nil
	}
	changes, err := t.repo.Diff(ctx, s.Base, s.Commit)
	if err != nil {
		return err
	}
	var paths []string
	for _, c := range changes {
		switch dir := path.Dir(c.Path); {
		case c.Deleted || t.has(c.Path):
		case dir == ".":
			paths = append(paths, c.Path)
		default:
			paths = append(paths, dir)
		}
	}
	return t.repo.Unhooked().RestoreFiles(ctx, s.Commit, slices.Compact(paths))
}

// Lacks reports whether path is a file that the work itself should have supplied in
// runnable form: one that is missing or not executable, and that git does not ignore.
func (t Tree) Lacks(ctx context.Context, path string) bool {
	if info, err := os.Stat(filepath.Join(t.Path, path)); !filepath.IsLocal(path) || err == nil && info.Mode()&0o100 != 0 {
		return false
	}
	ignored, err := t.repo.Ignored(ctx, []string{path})
	return err == nil && len(ignored) == 0
}
