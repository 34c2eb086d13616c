// Package propose works out a project's first settings from the files in its checkout. It runs none of the project's code.
package propose

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"orch/internal/git"
	"orch/internal/work"
)

// Proposal is what a project's settings could be.
type Proposal struct {
	Setup    []Step `json:"setup"`
	Checks   []Item `json:"checks"`
	Env      []Item `json:"env"` // each is NAME: VALUE
	Includes []Item `json:"includes"`
	LeftOut  []Item `json:"left_out"`
}

// Item is a command or a path, and why it is where it is.
type Item struct {
	Value  string `json:"value"`
	Reason string `json:"reason"`
}

// Step is one part of set-up.
type Step struct {
	Item
	Inputs []string `json:"inputs,omitempty"` // with none, it must run every time
	Keeps  []string `json:"keeps,omitempty"`
}

// survey is one look at a checkout. Only tracked files count, since a tree holds no others.
type survey struct {
	Proposal
	root    string
	tracked map[string]bool
	files   []string        // those that may describe the project, in order
	covered map[string]bool // what the checks so far are for, such as "test"
}

// foreign are folders whose manifests describe something other than the project.
var foreign = work.Pattern(`(^|/)(\.[^/]+|_+[^/]*|node_modules|vendor|third_party|testdata|fixtures?|examples?|templates?)/`)

// For surveys the checkout that repo is at the top of.
func For(ctx context.Context, repo git.Repo) (Proposal, error) {
	files, err := repo.Tracked(ctx)
	if err != nil {
		return Proposal{}, err
	}
	s := &survey{root: repo.Dir, tracked: map[string]bool{}, covered: map[string]bool{}}
	s.Proposal = Proposal{Setup: []Step{}, Checks: []Item{}, Env: []Item{}, Includes: []Item{}, LeftOut: []Item{}}
	for _, file := range files {
		if s.tracked[file] = true; !foreign().MatchString(file) {
			s.files = append(s.files, file)
		}
	}
	s.golang()
	s.node()
	s.python()
	s.rust()
	s.makefile()
	err = s.envFiles(ctx, repo)
	return s.Proposal, err
}

// read returns "" for what is not a tracked, plain file of a sane size.
func (s *survey) read(dir, name string) string {
	file := filepath.Join(s.root, dir, name)
	if info, err := os.Stat(file); err != nil || !s.has(dir, name) || !info.Mode().IsRegular() || info.Size() > 16<<20 {
		return ""
	}
	data, _ := os.ReadFile(file)
	return strings.TrimPrefix(string(data), "\ufeff")
}

func (s *survey) has(dir, name string) bool { return s.tracked[path.Join(dir, name)] }

// present returns the paths of those of the names that dir has.
func (s *survey) present(dir string, names ...string) (paths []string) {
	for _, name := range names {
		if s.has(dir, name) {
			paths = append(paths, path.Join(dir, name))
		}
	}
	return paths
}

// folders lists those that hold a file of one of the names, each before those within it.
func (s *survey) folders(names ...string) (dirs []string) {
	for _, file := range s.files {
		if slices.Contains(names, path.Base(file)) {
			dirs = append(dirs, path.Dir(file)+"/")
		}
	}
	slices.SortFunc(dirs, func(a, b string) int {
		return strings.Compare(strings.TrimPrefix(a, "./"), strings.TrimPrefix(b, "./"))
	})
	for i, dir := range dirs {
		dirs[i] = path.Clean(dir)
	}
	return slices.Compact(dirs)
}

// projects leaves out the folders that lie in another and have no lockfile of their own.
func (s *survey) projects(dirs []string, lockfiles ...string) (roots []string) {
	for _, dir := range dirs {
		inner := slices.ContainsFunc(roots, func(root string) bool { return root == "." || strings.HasPrefix(dir, root+"/") })
		if !inner || len(s.present(dir, lockfiles...)) > 0 {
			roots = append(roots, dir)
		}
	}
	return roots
}

func in(dir, command string) string {
	if dir == "." {
		return command
	}
	if dir[0] == '-' {
		dir = "./" + dir
	}
	return "(cd " + work.ShellWord(dir) + " && " + command + ")"
}

// globs puts patterns under a folder.
func globs(dir string, patterns ...string) (all []string) {
	for _, pattern := range patterns {
		all = append(all, path.Join(work.EscapeGlob(dir), pattern))
	}
	return all
}

func (s *survey) setUp(dir, command, reason string, inputs, keeps []string) {
	s.Setup = append(s.Setup, Step{Item{in(dir, command), reason}, globs(dir, inputs...), globs(dir, keeps...)})
}

func (s *survey) check(purpose, dir, command, reason string) {
	s.Checks, s.covered[purpose] = append(s.Checks, Item{in(dir, command), reason}), true
}

func (s *survey) leaveOut(what, reason string) { s.LeftOut = append(s.LeftOut, Item{what, reason}) }

// envFiles looks only beside tracked files, so it never reads through installed packages.
func (s *survey) envFiles(ctx context.Context, repo git.Repo) error {
	dirs := []string{"."}
	for _, file := range s.files {
		if strings.Count(file, "/") <= 3 {
			dirs = append(dirs, path.Dir(file))
		}
	}
	slices.Sort(dirs)
	var found []string
	for _, dir := range slices.Compact(dirs) {
		entries, _ := os.ReadDir(filepath.Join(s.root, dir))
		for _, entry := range entries {
			if name := entry.Name(); name == ".env" || strings.HasPrefix(name, ".env.") {
				if info, err := os.Stat(filepath.Join(s.root, dir, name)); err == nil && info.Mode().IsRegular() {
					found = append(found, "./"+path.Join(dir, name))
				}
			}
		}
	}
	ignored, err := repo.Ignored(ctx, found)
	for _, file := range ignored {
		if file = path.Clean(file); regexp.MustCompile(`(?i)\.(prod|production|staging|live)\b`).MatchString(path.Base(file)) {
			s.leaveOut(file, "workers could read it, and its name suggests real credentials")
		} else {
			s.Includes = append(s.Includes, Item{file, "git ignores it, so a tree would lack it; workers can read it"})
		}
	}
	return err
}
