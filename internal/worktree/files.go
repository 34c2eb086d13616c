package worktree

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
)

// A worker can put a symlink or a pipe anywhere in its tree, and a keeper is in no sandbox.
// So whatever a keeper itself does to the files goes through a Root, which no link leads out of.

// maxRead bounds a file that a keeper reads.
const maxRead = 64 << 20

func gitFile(name string) string { return path.Join(".git", name) }

func (t Tree) inRoot(fn func(*os.Root) error) error {
	root, err := os.OpenRoot(cmp.Or(t.outermost, t.Path))
	if err != nil {
		return err
	}
	defer root.Close()
	if t.outermost != "" {
		name := strings.TrimPrefix(t.Path, t.outermost+"/")
		if info, err := root.Lstat(name); err != nil || !info.IsDir() { // a link could lead to the rest of the tree
			return &fs.PathError{Op: "open", Path: t.Path, Err: syscall.ENOTDIR}
		}
		if root, err = root.OpenRoot(name); err != nil {
			return err
		}
		defer root.Close()
	}
	return fn(root)
}

func (t Tree) has(name string) bool {
	return t.inRoot(func(root *os.Root) error {
		_, err := root.Lstat(name)
		return err
	}) == nil
}

func openPlain(root *os.Root, name string) (*os.File, error) {
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(&fs.PathError{Op: "read", Path: name, Err: fs.ErrInvalid}, file.Close())
	}
	return file, nil
}

func (t Tree) read(name string) (data []byte, err error) {
	err = t.inRoot(func(root *os.Root) error {
		file, err := openPlain(root, name)
		if err != nil {
			return err
		}
		defer file.Close()
		data, err = io.ReadAll(io.LimitReader(file, maxRead))
		return err
	})
	return data, err
}

// write replaces whatever has the name, and no crash leaves half of the file.
func (t Tree) write(name string, data []byte) error {
	if old, err := t.read(name); err == nil && bytes.Equal(old, data) { // replacing a file can cost a sync
		return nil
	}
	return t.inRoot(func(root *os.Root) error {
		if err := root.MkdirAll(path.Dir(name), 0o777); err != nil {
			return err
		}
		draft := name + "." + rand.Text()
		if err := root.WriteFile(draft, data, 0o666); err != nil {
			return errors.Join(err, root.Remove(draft))
		}
		return root.Rename(draft, name)
	})
}

func (t Tree) remove(name string) {
	_ = t.inRoot(func(root *os.Root) error { return root.Remove(name) })
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
