package worktree

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Trash is the folder, among a folder of trees, in which removed ones wait to be deleted.
// Deleting a large tree takes seconds, and renaming it takes nothing.
func Trash(trees string) string { return filepath.Join(trees, ".trash") }

// throwAway moves a folder of trees' entry to their trash, if it exists.
func throwAway(path string) error {
	if !exists(path) {
		return nil
	}
	trash := Trash(filepath.Dir(path))
	if err := os.MkdirAll(trash, 0o700); err != nil {
		return RemoveAll(path) // a full disk has no room for the folder
	}
	if os.Rename(path, filepath.Join(trash, rand.Text())) != nil {
		return RemoveAll(path)
	}
	return nil
}

// Abandon throws away a tree in which no worker has ever run, which is a spare or a half-made one. It leaves any other.
func (t Tree) Abandon() error {
	if !exists(t.unfinished()) {
		return nil
	}
	_ = os.Remove(t.spareFile())
	if err := throwAway(t.Path); err != nil {
		return err
	}
	return os.Remove(t.unfinished())
}

// EmptyTrash deletes the removed trees among a folder of trees.
func EmptyTrash(trees string) error {
	entries, err := os.ReadDir(Trash(trees))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		err = errors.Join(err, RemoveAll(filepath.Join(Trash(trees), entry.Name())))
	}
	return err
}

// Size adds up the files below a path, as far as they can be read.
func Size(path string) (bytes int64) {
	_ = filepath.WalkDir(path, func(_ string, d fs.DirEntry, err error) error {
		if err == nil {
			bytes += sizeOf(d)
		}
		return nil
	})
	return bytes
}

func sizeOf(d fs.DirEntry) int64 {
	if info, err := d.Info(); err == nil && !d.IsDir() {
		return info.Size()
	}
	return 0
}
