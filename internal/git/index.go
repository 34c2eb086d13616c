package git

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// lockOwner is the target of an index.lock that orch holds. As a symlink it names its owner from its first moment.
const lockOwner = "held-by-orch"

// Index is a checkout's index under orch's own lock. Git works on a draft beside it, as
// `git commit` does, so whatever a crash leaves is provably orch's and the index is whole.
type Index struct {
	Repo // it uses the draft

	// Resumed says that an earlier holder had begun to change the files, and died.
	Resumed bool

	path string
}

// LockIndex locks the index in the checkout's git directory, or takes over the lock that a dead hub left.
func (r Repo) LockIndex(gitDir string) (*Index, error) {
	x := &Index{path: filepath.Join(gitDir, "index")}
	x.Repo = r.With("GIT_INDEX_FILE=" + x.draft())
	if owner, _ := os.Readlink(x.lock()); owner == lockOwner {
		_, err := os.Stat(x.begun())
		x.Resumed = err == nil
	} else if err := x.take(); err != nil {
		return nil, err
	}
	_ = os.Remove(x.draft() + ".lock")
	if err := x.copy(x.path, x.draft()); err != nil {
		x.Unlock()
		return nil, err
	}
	return x, nil
}

// take waits a little, since editors and prompts lock the index whenever they run `git status`.
func (x *Index) take() error {
	for range 50 {
		if err := os.Symlink(lockOwner, x.lock()); !errors.Is(err, fs.ErrExist) {
			_ = os.Remove(x.begun())
			return err
		}
		time.Sleep(20 * time.Millisecond)
	}
	return fmt.Errorf("another git holds %s; if none is running, remove it", x.lock())
}

func (x *Index) lock() string  { return x.path + ".lock" }
func (x *Index) draft() string { return x.path + ".orch" }
func (x *Index) begun() string { return x.path + ".orch-begun" }

// Begin records that the files are about to change.
func (x *Index) Begin() error { return os.WriteFile(x.begun(), nil, 0o600) }

// Publish makes the draft the index, which stays locked.
func (x *Index) Publish() error {
	if err := x.copy(x.draft(), x.draft()+".lock"); err != nil {
		return err
	}
	return os.Rename(x.draft()+".lock", x.path)
}

// Unlock lets go of the index.
func (x *Index) Unlock() { UnlockIndex(filepath.Dir(x.path)) }

// UnlockIndex removes orch's own lock from a git directory, and nobody else's.
func UnlockIndex(gitDir string) {
	x := Index{path: filepath.Join(gitDir, "index")}
	if owner, _ := os.Readlink(x.lock()); owner == lockOwner {
		for _, file := range []string{x.draft(), x.draft() + ".lock", x.begun(), x.lock()} {
			_ = os.Remove(file)
		}
	}
}

func (x *Index) copy(from, to string) error {
	root, err := os.OpenRoot(filepath.Dir(x.path))
	if err != nil {
		return err
	}
	defer root.Close()
	return CopyIndex(root, filepath.Base(from), filepath.Base(to))
}

// CopyIndex keeps the index's time, by which git tells whether an entry can be trusted. A missing one is empty.
func CopyIndex(root *os.Root, from, to string) error {
	_ = root.Remove(to)
	src, err := root.OpenFile(from, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer src.Close()
	info, err := src.Stat()
	if err != nil {
		return err
	}
	dst, err := root.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.CopyN(dst, src, info.Size())
	return errors.Join(err, dst.Close(), root.Chtimes(to, time.Time{}, info.ModTime()))
}
