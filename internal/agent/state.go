package agent

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"orch/internal/proc"
)

// State is what an agent needs of the user's files, in a sandbox.
type State struct {
	Write    []string // its conversations and its login, which must exist
	Settings []string // what decides how it behaves in the user's own sessions, which a worker must not change
	Managed  []string // the same, but the agent rewrites these by itself, so a change is no news
	Env      proc.Env // added to its environment
}

// A Stateful is a Driver whose agent keeps files of its own.
type Stateful interface {
	State(l Launch) State
}

// Folder returns the absolute path of a folder of the agent's. It makes the folder, since a sandbox can open only what exists.
func (l Launch) Folder(path string) string {
	if !filepath.IsAbs(path) {
		return filepath.Join(l.Dir, path)
	}
	_ = os.MkdirAll(path, 0o700)
	return filepath.Clean(path)
}

// Entries returns the paths of names in dir. One with a * stands for those that exist and match it.
func Entries(dir, names string) (paths []string) {
	for name := range strings.FieldsSeq(names) {
		matches := []string{name}
		if strings.Contains(name, "*") {
			matches, _ = fs.Glob(os.DirFS(dir), name)
		}
		for _, match := range matches {
			paths = append(paths, filepath.Join(dir, match))
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// Paths lists the absolute paths that the agent's program and arguments name, alone or after an equals sign.
func (a Agent) Paths() (paths []string) {
	if a.Protocol == Command {
		return nil
	}
	for _, arg := range a.Argv() {
		if _, value, ok := strings.Cut(arg, "="); ok && !filepath.IsAbs(arg) {
			arg = strings.Trim(value, `"'`)
		}
		if filepath.IsAbs(arg) {
			paths = append(paths, filepath.Clean(arg))
		}
	}
	return paths
}
