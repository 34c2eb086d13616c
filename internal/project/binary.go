package project

import (
	"errors"
	"io"
	"os"
	"path/filepath"
)

// KeepBinary makes this process's own binary the orch that keepers and workers run. They get a link
// to the file itself, or a copy, so that replacing or deleting the installed one changes nothing under them.
func (h Home) KeepBinary() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if self, err = filepath.EvalSymlinks(self); err != nil {
		return err
	}
	ours, err := os.Stat(self)
	if err != nil {
		return err
	}
	if kept, err := os.Stat(h.Binary()); err != nil || kept.Size() != ours.Size() || !kept.ModTime().Equal(ours.ModTime()) {
		err := replace(h.Binary(), func(draft string) error {
			if os.Link(self, draft) == nil {
				return nil
			}
			return errors.Join(copyFile(self, draft), os.Chtimes(draft, ours.ModTime(), ours.ModTime()))
		})
		if err != nil {
			return err
		}
	}
	return replace(h.Orch(), func(draft string) error { return os.Symlink(h.Binary(), draft) })
}

func replace(path string, write func(draft string) error) error {
	draft := path + ".new"
	_ = os.Remove(draft)
	if err := write(draft); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

func copyFile(from, to string) error {
	src, err := os.Open(from)
	if err != nil {
		return err
	}
	defer src.Close()
	dst, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return err
	}
	_, err = io.Copy(dst, src)
	return errors.Join(err, dst.Sync(), dst.Close())
}
