package worktree

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"io/fs"
	"os"
	"path"
	"time"
)

// A check runs a worker's code, which can write the check tree's git directory. With a changed index, a replacement
// ref or a hook there, git would leave a tampered file in place for the next task's checks. So the directory is
// recorded before anything runs, outside the sandbox, and put back before the tree is used again.

// trusted is one git directory as orch left it.
type trusted struct {
	Changed map[string]int64 // when each file last was; no process can set that back
	Index   []byte
	Written time.Time // git reads again the files that are as new as the index
}

func (t Tree) trustFile() string { return t.beside("trusted") }

// trust records the git directories of the tree and its submodules.
func (t Tree) trust(ctx context.Context) error {
	dirs := map[string]trusted{".git": {}}
	err := t.eachModule(ctx, func(m module) error {
		if m.filled() {
			dirs[path.Join(m.name(), ".git")] = trusted{}
		}
		return nil
	})
	for dir := range dirs {
		err = errors.Join(err, t.inRoot(func(root *os.Root) (err error) {
			dirs[dir], err = readTrusted(root, dir)
			return err
		}))
	}
	var data bytes.Buffer
	if err := errors.Join(err, gob.NewEncoder(&data).Encode(dirs)); err != nil {
		return err
	}
	_ = os.Remove(t.trustFile()) // replacing a file can cost a sync, and one that is lost or torn only costs a new tree
	return os.WriteFile(t.trustFile(), data.Bytes(), 0o600)
}

func readTrusted(root *os.Root, dir string) (known trusted, err error) {
	known.Changed = map[string]int64{}
	err = eachFile(root, dir, func(name string, info fs.FileInfo) (err error) {
		if known.Changed[name] = changeTime(info); name == path.Join(dir, "index") {
			known.Index, err = root.ReadFile(name)
			known.Written = info.ModTime()
		}
		return err
	})
	return known, err
}

// distrust deletes what has been written in the git directories since, and puts their indexes back.
func (t Tree) distrust() error {
	data, err := os.ReadFile(t.trustFile())
	var dirs map[string]trusted
	if err := errors.Join(err, gob.NewDecoder(bytes.NewReader(data)).Decode(&dirs)); err != nil {
		return err
	}
	return t.inRoot(func(root *os.Root) (err error) {
		for dir, known := range dirs {
			err = errors.Join(err, known.restore(root, dir))
		}
		return err
	})
}

func (known trusted) restore(root *os.Root, dir string) error {
	if info, err := root.Lstat(dir); err != nil || !info.IsDir() {
		return errors.New("its git directory is gone")
	}
	err := eachFile(root, dir, func(name string, info fs.FileInfo) error {
		if name == gitFile(notesFile) || known.Changed[name] == changeTime(info) {
			return nil
		}
		return root.Remove(name)
	})
	index := path.Join(dir, "index")
	if _, missing := root.Lstat(index); err != nil || missing == nil {
		return err
	}
	return errors.Join(root.WriteFile(index, known.Index, 0o666), root.Chtimes(index, known.Written, known.Written))
}

func eachFile(root *os.Root, dir string, visit func(name string, info fs.FileInfo) error) error {
	return fs.WalkDir(root.FS(), dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		return visit(name, info)
	})
}
