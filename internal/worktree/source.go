package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"orch/internal/git"
	"orch/internal/project"
	"orch/internal/work"
)

// Source is what a tree takes over from its project.
type Source struct {
	CommonDir    string
	Checkout     string
	ObjectFormat string
	Settings     git.Config
	Includes     work.Paths
	Sparse       []byte // the patterns of a sparse checkout, or nil

	top  string     // for a submodule, the checkout of the whole project
	core git.Config // the settings that git may also find for itself in a tree; only KindOf reads them
}

// carried are the prefixes of the settings that shape commits and files. Remotes
// are not among them, so a tree has nowhere to push to.
var carried = []string{
	"user.", "author.", "committer.", "filter.", "lfs.", "merge.", "diff.", "i18n.", "hook.",
	"core.autocrlf", "core.eol", "core.safecrlf", "core.whitespace",
	"core.excludesfile", "core.attributesfile", "core.hookspath", "core.sparsecheckoutcone",
}

// ReadSource reads what a job's trees take over. It runs git only in the project, so the hub may call it.
func ReadSource(ctx context.Context, p project.Project, job work.Job) (Source, error) {
	repo, checkout := p.In(job.Policy.Checkout, job.Env), cmp.Or(job.Policy.Checkout, p.CommonDir)
	config, err := repo.Config(ctx)
	if err != nil {
		return Source{}, err
	}
	defaults := git.Config{{Key: "core.hookspath", Value: filepath.Join(p.CommonDir, "hooks")}}
	theirs := slices.DeleteFunc(slices.Clone(config), func(s git.Setting) bool {
		return !hasPrefix(s.Key, carried...)
	})
	ours := git.Config{
		{Key: "commit.gpgsign", Value: "false"}, // nobody is there to unlock a key; the landing commit is signed
		{Key: "tag.gpgsign", Value: "false"},
		{Key: "lfs.storage", Value: "lfs"}, // its own; see exportLFS
		{Key: "core.fsmonitor", Value: "false"},
		{Key: "core.splitindex", Value: "false"}, // snapshots copy the index
		{Key: "core.fsync", Value: "committed"},  // a report is acknowledged once its commit is here
		{Key: "core.fsyncmethod", Value: "batch"},
		{Key: "submodule.recurse", Value: "false"}, // orch fills them itself
		{Key: "gc.auto", Value: "0"},
		{Key: "maintenance.auto", Value: "false"},
	}
	if config.Get("checkout.workers") == "" {
		ours = append(ours, git.Setting{Key: "checkout.workers", Value: "0"}) // one for each core
	}
	var sparse []byte
	if config.Bool("core.sparsecheckout") {
		if sparse, err = sparsePatterns(ctx, repo); err != nil {
			return Source{}, err
		}
	}
	return Source{
		CommonDir:    p.CommonDir,
		Checkout:     checkout,
		Sparse:       sparse,
		ObjectFormat: cmp.Or(config.Get("extensions.objectformat"), "sha1"),
		Settings:     slices.Concat(defaults, theirs, promisors(config), ours),
		Includes:     job.Policy.Includes,
		core:         slices.DeleteFunc(config, func(s git.Setting) bool { return !hasPrefix(s.Key, "core.", "index.", "feature.") }),
	}, nil
}

const sparseFile = "info/sparse-checkout"

func sparsePatterns(ctx context.Context, checkout git.Repo) ([]byte, error) {
	gitDir, err := checkout.GitDir(ctx)
	if err != nil {
		return nil, err
	}
	patterns, err := os.ReadFile(filepath.Join(gitDir, sparseFile))
	if errors.Is(err, fs.ErrNotExist) { // git then checks out everything
		return nil, nil
	}
	return patterns, err
}

// promisors lets the tree of a partial clone fetch the objects that the project lacks, from remotes that take no push.
func promisors(config git.Config) (remotes git.Config) {
	for _, s := range config {
		rest, isRemote := strings.CutPrefix(s.Key, "remote.")
		name, isURL := strings.CutSuffix(rest, ".url")
		if isRemote && isURL && (config.Bool("remote."+name+".promisor") || config.Get("extensions.partialclone") == name) {
			key := "remote.promised-" + name
			remotes = append(remotes,
				git.Setting{Key: key + ".url", Value: s.Value},
				git.Setting{Key: key + ".pushurl", Value: os.DevNull},
				git.Setting{Key: key + ".promisor", Value: "true"},
				git.Setting{Key: key + ".partialclonefilter", Value: cmp.Or(config.Get("remote."+name+".partialclonefilter"), "blob:none")})
		}
	}
	return remotes
}

// checkout makes the files those of the commit, in the submodules too.
func (t Tree) checkout(ctx context.Context, s Start) error {
	before, err := t.modules(ctx)
	if err != nil {
		return err
	}
	if err := t.repo.Checkout(ctx, s.Branch, s.Commit); err != nil {
		return err
	}
	if err := t.findHooks(s.Source); err != nil {
		return err
	}
	return t.fillModules(ctx, s, before)
}

// findHooks points the tree at the checkout's hooks if a relative core.hooksPath names
// a folder that no commit holds, such as the one that husky writes. Git would run none, and say nothing.
func (t Tree) findHooks(s Source) error {
	dir := s.Settings.Get("core.hookspath")
	if dir == "" || filepath.IsAbs(dir) || dir[0] == '~' || t.has(dir) || !exists(filepath.Join(s.Checkout, dir)) {
		return nil
	}
	config, err := t.read(gitFile("config"))
	if err != nil {
		return err
	}
	hooks := git.Config{{Key: "core.hookspath", Value: filepath.Join(s.Checkout, dir)}}
	return t.write(gitFile("config"), append(config, hooks.File()...))
}

// borrowed are the files of the project's git directory that a tree gets a copy of.
var borrowed = []string{"info/exclude", "info/attributes", "shallow"}

// borrow ties the tree's git directory to the project, in place of whatever was set there before.
func (t Tree) borrow(s Source) error {
	if s.Sparse == nil && t.has(gitFile(sparseFile)) {
		return errors.New("it is sparse, and the project no longer is") // its index would go on hiding files
	}
	// What `git init` wrote is kept aside the first time, so that a reused tree can return to it.
	fresh := gitFile("orch-config")
	if !t.has(fresh) {
		if err := t.inRoot(func(root *os.Root) error { return root.Rename(gitFile("config"), fresh) }); err != nil {
			return err
		}
	}
	initial, err := t.read(fresh)
	if err != nil {
		return err
	}
	files := map[string]string{
		"config":                  string(initial) + s.Settings.File(),
		"objects/info/alternates": filepath.Join(s.CommonDir, "objects") + "\n",
		project.Pointer:           cmp.Or(s.top, s.Checkout),
	}
	if s.Sparse != nil {
		files[sparseFile] = string(s.Sparse)
		files["config"] += git.Config{{Key: "core.sparsecheckout", Value: "true"}}.File()
	}
	for _, name := range borrowed {
		switch data, err := os.ReadFile(filepath.Join(s.CommonDir, name)); {
		case err == nil:
			files[name] = string(data)
		case !errors.Is(err, fs.ErrNotExist):
			return err
		case name != "info/exclude":
			t.remove(gitFile(name))
		}
	}
	// Included files are never committed, even if the rule that ignores them was not.
	escape := strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, ` `, `\ `, "\n", "?")
	var excludes strings.Builder
	for _, path := range s.Includes {
		excludes.WriteString("\n/" + escape.Replace(path))
	}
	files["info/exclude"] += excludes.String() + "\n"

	for name, content := range files {
		if err := t.write(gitFile(name), []byte(content)); err != nil {
			return err
		}
	}
	return nil
}

// copyIncludes goes through a Root, because the commit's own symlinks must not lead a secret out of the tree.
func (t Tree) copyIncludes(s Source) error {
	root, err := os.OpenRoot(t.Path)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, path := range s.Includes {
		if err := copyInto(root, path, filepath.Join(s.Checkout, path)); err != nil {
			return fmt.Errorf("cannot copy %s, which .worktreeinclude names: %w", path, err)
		}
	}
	return nil
}

func copyInto(root *os.Root, path, from string) error {
	info, err := os.Stat(from)
	if err != nil || !info.Mode().IsRegular() {
		return nil //nolint:nilerr // it was deleted since it was listed, or is no file
	}
	if _, err := root.Lstat(path); err == nil {
		return nil // the commit has its own, and that is what is being checked
	}
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	if err := root.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return root.WriteFile(path, data, info.Mode().Perm())
}

// Follow points the tree at its project, which has been moved.
func (t Tree) Follow(m project.Move) error {
	for _, path := range t.filledModules() {
		inner := Tree{Path: filepath.Join(t.Path, path), outermost: cmp.Or(t.outermost, t.Path)}
		if err := inner.Follow(m); err != nil {
			return err
		}
	}
	for _, name := range []string{"config", "objects/info/alternates", project.Pointer} {
		if data, err := t.read(gitFile(name)); err == nil {
			if err := t.write(gitFile(name), []byte(m.Rewrite(string(data)))); err != nil {
				return err
			}
		}
	}
	return nil
}
