package worktree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"orch/internal/failpoint"
	"orch/internal/proc"
)

// Contents is what a removal must know of a tree, besides its Snapshot.
type Contents struct {
	Bytes  int64
	Nested string // a repository inside it, whose history is in no snapshot

	Latest   string // as LastChange gives it
	LatestAt time.Time
}

// Contents reads the whole tree.
func (t Tree) Contents(ctx context.Context, commonDir string) (c Contents, err error) {
	removable, err := t.removableModules(ctx, commonDir)
	if err != nil {
		return c, err
	}
	err = filepath.WalkDir(t.Path, func(path string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		// Git keeps a submodule's history under .git/modules, also after its files are removed.
		dir := filepath.Dir(path)
		isRepository := d.Name() == ".git" || d.Name() == "objects" && strings.Contains(dir[len(filepath.Dir(t.Path)):], "/.git/modules/") && exists(dir+"/HEAD")
		if isRepository && dir != t.Path && !removable[dir] && c.Nested == "" {
			c.Nested, _ = filepath.Rel(t.Path, dir)
		}
		c.Bytes += sizeOf(d)
		return nil
	})
	c.Latest, c.LatestAt = t.LastChange(ctx, 0)
	return c, err
}

// LastChange returns the file that changed last, ignored ones included. A deletion shows as its folder's change.
// Any change that is more recent than enough will do, so that a busy tree need not be read to its end.
func (t Tree) LastChange(ctx context.Context, enough time.Duration) (file string, at time.Time) {
	_ = filepath.WalkDir(t.Path, func(path string, d fs.DirEntry, err error) error {
		if ctx.Err() != nil {
			return fs.SkipAll
		}
		if err != nil || d.IsDir() && d.Name() == ".git" {
			return fs.SkipDir
		}
		info, err := d.Info()
		if err != nil || info.ModTime().Before(at) || time.Until(info.ModTime()) > time.Second {
			return nil //nolint:nilerr // it was deleted meanwhile, or its time was set by hand
		}
		file, _ = filepath.Rel(t.Path, path)
		if at = info.ModTime(); !d.IsDir() && time.Since(at) < enough {
			return fs.SkipAll
		}
		return nil
	})
	return file, at
}

// ErrChanged means that a tree no longer holds what was saved of it.
var ErrChanged = errors.New("it changed while it was being pruned")

// Remove throws the tree away if it still holds just what saved does. It looks after
// moving the tree aside, so that nothing written by path can come in between.
func (t Tree) Remove(ctx context.Context, saved Snapshot, commonDir, session string, sandbox func(path string) proc.Sandbox) error {
	aside := At(t.beside("aside"), t.repo.Env, sandbox(t.beside("aside")))
	if err := os.Rename(t.Path, aside.Path); err != nil {
		return err
	}
	failpoint.TreeSetAside.Pass()
	now, err := aside.Snapshot(ctx, saved.Head)
	if err == nil && (now.Head != saved.Head || now.Tree != saved.Tree) {
		err = ErrChanged
	}
	if err == nil {
		err = aside.Export(ctx, commonDir, session, saved.Commit)
	}
	if err == nil { // from here on it never comes back
		err = os.Rename(aside.Path, t.beside("trash"))
	}
	if err != nil {
		return errors.Join(err, os.Rename(aside.Path, t.Path))
	}
	return throwAway(t.beside("trash"))
}

// Recover clears up after a keeper that was killed. A tree that it had only set aside comes back.
func (t Tree) Recover() error {
	if !exists(t.Path) {
		_ = os.Rename(t.beside("aside"), t.Path)
	}
	t.Unlock()
	return RemoveAll(t.beside("trash"))
}

// RemoveAll also gets through read-only folders, such as Go's module cache makes. It follows no symlink.
func RemoveAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	if err := os.RemoveAll(path); err != nil {
		return fmt.Errorf("cannot remove the tree: %w", err)
	}
	return nil
}
