package worktree

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"orch/internal/git"
)

// maxParcel bounds the included files that go to another machine.
const maxParcel = 32 << 20

// Parcel is the files that a Source names, for a machine that cannot read them.
type Parcel struct {
	Info     map[string][]byte // by their names in the git directory
	Includes []parcelFile
}

type parcelFile struct {
	Path []byte // it need not be UTF-8
	Mode fs.FileMode
	Data []byte
}

var infoFiles = []string{"info/exclude", "info/attributes"}

// staysHere reports whether a setting may hold a credential, or names a file of this machine.
func staysHere(s git.Setting) bool {
	isPath := s.Key == "core.hookspath" || s.Key == "core.excludesfile" || s.Key == "core.attributesfile"
	isHarmless := slices.Contains([]string{"lfs.storage", "user.name", "user.email", "user.useconfigonly"}, s.Key)
	return hasPrefix(s.Key, "remote.", "lfs.", "user.", "hook.") && !isHarmless || // git never reads user.password, but many people set it
		isPath && (filepath.IsAbs(s.Value) || strings.HasPrefix(s.Value, "~"))
}

// Wrap makes the Source fit for another machine. The included files go only if the user has said so.
func (s *Source) Wrap(includes bool) (Parcel, error) {
	p := Parcel{Info: map[string][]byte{}}
	for _, name := range infoFiles {
		data, err := os.ReadFile(filepath.Join(s.CommonDir, name))
		if p.Info[name] = data; err != nil && !errors.Is(err, fs.ErrNotExist) {
			return p, err
		}
	}
	room := int64(maxParcel)
	for _, path := range s.Includes {
		info, err := os.Stat(filepath.Join(s.Checkout, path))
		if !includes || err != nil || !info.Mode().IsRegular() {
			continue
		}
		if room -= info.Size(); room < 0 {
			return p, fmt.Errorf("the files that .worktreeinclude names come to more than %d MB, which is too much to send", maxParcel>>20)
		}
		data, err := os.ReadFile(filepath.Join(s.Checkout, path))
		if err != nil {
			return p, err
		}
		p.Includes = append(p.Includes, parcelFile{[]byte(path), info.Mode().Perm(), data})
	}
	s.CommonDir, s.Checkout, s.Settings = "", "", slices.DeleteFunc(slices.Clone(s.Settings), staysHere)
	return p, nil
}

// Unwrap is the reverse of Wrap. The cache stands in for the project, and the folder checkout is made anew.
func (s *Source) Unwrap(p Parcel, cache, checkout string) error {
	s.CommonDir, s.Checkout = cache, checkout
	err := errors.Join(RemoveAll(checkout), os.MkdirAll(checkout, 0o700))
	for _, name := range infoFiles {
		err = errors.Join(err, Tree{Path: cache}.write(name, p.Info[name]))
	}
	return errors.Join(err, Tree{Path: checkout}.inRoot(func(root *os.Root) (err error) {
		for _, f := range p.Includes {
			err = errors.Join(err, root.MkdirAll(filepath.Dir(string(f.Path)), 0o700), root.WriteFile(string(f.Path), f.Data, f.Mode))
		}
		return err
	}))
}
