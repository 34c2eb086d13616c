package worktree

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// exportLFS gives the project the large files that were added in the tree. Git LFS reads the
// project's own through the tree's alternates, and can write only the tree's.
func (t Tree) exportLFS(commonDir string) error {
	return t.inRoot(func(root *os.Root) error {
		return fs.WalkDir(root.FS(), gitFile("lfs/objects"), func(name string, d fs.DirEntry, err error) error {
			if err != nil || !d.Type().IsRegular() || len(d.Name()) != 2*sha256.Size {
				return nil //nolint:nilerr // most trees have none
			}
			id := d.Name()
			if to := filepath.Join(commonDir, "lfs", "objects", id[:2], id[2:4], id); !exists(to) {
				return exportObject(root, name, to)
			}
			return nil
		})
	})
}

// exportObject passes over a file that does not hold what its name says.
func exportObject(root *os.Root, name, to string) error {
	src, err := openPlain(root, name)
	if err != nil {
		return err
	}
	defer src.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, src); err != nil || fmt.Sprintf("%x", hash.Sum(nil)) != filepath.Base(to) {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return err
	}
	dst, err := os.CreateTemp(filepath.Dir(to), "orch-")
	if err != nil {
		return err
	}
	defer os.Remove(dst.Name())
	hash.Reset() // the worker may be changing it
	_, err = io.Copy(io.MultiWriter(dst, hash), io.NewSectionReader(src, 0, 1<<62))
	if err := errors.Join(err, dst.Chmod(0o644), dst.Sync(), dst.Close()); err != nil || fmt.Sprintf("%x", hash.Sum(nil)) != filepath.Base(to) {
		return err
	}
	return os.Rename(dst.Name(), to)
}

// NewLargeFiles lists the files that a commit adds to Git LFS. No pack holds their content.
func (t Tree) NewLargeFiles(ctx context.Context, commit string) (paths []string, err error) {
	if !t.has(gitFile("lfs/objects")) {
		return nil, nil
	}
	changes, err := t.repo.Diff(ctx, t.notes().Base, commit)
	for _, c := range changes {
		if c.Deleted || c.Submodule {
			continue
		}
		blob, err := t.repo.Blob(ctx, c.Object)
		if err != nil {
			return nil, err
		}
		if strings.HasPrefix(blob, "version https://git-lfs.github.com/spec/") {
			paths = append(paths, c.Path)
		}
	}
	return paths, err
}
