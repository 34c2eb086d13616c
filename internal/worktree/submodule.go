package worktree

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"orch/internal/git"
	"orch/internal/project"
)

// A submodule is filled as a tree within the tree. Its git directory borrows the objects of
// the project's own clone of it, which is called its store, and new work goes back there.

// module is a submodule of a tree.
type module struct {
	Tree
	git.Gitlink // its Path is from the tree that holds it
}

// modules lists the tree's submodules. A repository with none pays no start of git.
func (t Tree) modules(ctx context.Context) ([]module, error) {
	if !t.has(".gitmodules") {
		return nil, nil
	}
	links, err := t.repo.Unhooked().Gitlinks(ctx)
	var modules []module
	for _, link := range links {
		inner := At(filepath.Join(t.Path, link.Path), t.repo.Env, t.repo.Sandbox)
		inner.outermost, inner.repo.Hooks = cmp.Or(t.outermost, t.Path), false
		if inner.has(".") { // or else it was deleted, or is outside the sparse set
			modules = append(modules, module{inner, link})
		}
	}
	return modules, err
}

// eachModule visits the submodules at every depth, each before those that it holds.
func (t Tree) eachModule(ctx context.Context, visit func(module) error) error {
	modules, err := t.modules(ctx)
	for _, m := range modules {
		if err = visit(m); err == nil && m.filled() {
			err = m.eachModule(ctx, visit)
		}
		if err != nil {
			break
		}
	}
	return err
}

// name is the module's path from the top of the whole tree.
func (m module) name() string { return strings.TrimPrefix(m.Tree.Path, m.outermost+"/") }

func (m module) filled() bool { return m.has(".git") }

// store returns the git directory that the module says it borrows from, or "".
func (m module) store() string {
	objects, _ := m.read(gitFile("objects/info/alternates"))
	store, _ := strings.CutSuffix(string(objects), "/objects\n")
	return store
}

// untouched reports whether orch filled the module, and it holds nothing but what it was filled with.
func (m module) untouched(ctx context.Context) bool {
	base := m.notes().Base
	if base == "" {
		return false
	}
	s, err := m.Snapshot(ctx, base)
	return err == nil && s.Head == base && s.Commit == ""
}

// empty deletes all that the module holds.
func (m module) empty() error {
	return m.inRoot(func(root *os.Root) error {
		entries, err := fs.ReadDir(root.FS(), ".")
		for _, entry := range entries {
			err = errors.Join(err, root.RemoveAll(entry.Name()))
		}
		return err
	})
}

// stores lists where the project may keep its clone of a submodule.
func (s Source) stores(name, path string) (stores []string) {
	own := filepath.Join(s.Checkout, path, ".git")
	if link, err := os.ReadFile(own); err == nil {
		if own = strings.TrimSpace(strings.TrimPrefix(string(link), "gitdir:")); !filepath.IsAbs(own) {
			own = filepath.Join(s.Checkout, path, own)
		}
	}
	stores = []string{own}
	if filepath.IsLocal(name) {
		stores = append(stores, filepath.Join(s.CommonDir, "modules", name))
		linked, _ := os.ReadDir(filepath.Join(s.CommonDir, "worktrees"))
		for _, dir := range linked {
			stores = append(stores, filepath.Join(s.CommonDir, "worktrees", dir.Name(), "modules", name))
		}
	}
	return slices.DeleteFunc(slices.Compact(stores), func(store string) bool { return !exists(filepath.Join(store, "objects")) })
}

// inner is what a submodule takes over from its store.
func (s Source) inner(store, path string) Source {
	hooks := git.Setting{Key: "core.hookspath", Value: filepath.Join(store, "hooks")}
	settings := slices.DeleteFunc(slices.Clone(s.Settings), func(s git.Setting) bool { return strings.HasPrefix(s.Key, "remote.") })
	return Source{CommonDir: store, Checkout: filepath.Join(s.Checkout, path), Settings: append(settings, hooks), top: cmp.Or(s.top, s.Checkout)}
}

// fillModules makes each submodule hold the commit that the index names, if the project has that commit, and
// otherwise empties it. It discards what they held. before lists the submodules that the index had earlier.
func (t Tree) fillModules(ctx context.Context, s Start, before []module) error {
	modules, err := t.modules(ctx)
	if err != nil {
		return err
	}
	for _, old := range before {
		if !holds(modules, old) { // its files are now tracked, or about to be cleaned away
			_ = old.inRoot(func(root *os.Root) error { return root.RemoveAll(".git") })
		}
	}
	return t.fillEach(ctx, s, modules)
}

func holds(modules []module, m module) bool {
	return slices.ContainsFunc(modules, func(other module) bool { return other.Gitlink.Path == m.Gitlink.Path })
}

func (t Tree) fillEach(ctx context.Context, s Start, modules []module) error {
	if len(modules) == 0 {
		return nil
	}
	names, err := t.repo.SubmoduleNames(ctx)
	if _, malformed := errors.AsType[*git.Error](err); err != nil && !malformed {
		return err
	}
	for _, m := range modules {
		if err := m.fillFrom(ctx, s, names[m.Gitlink.Path]); err != nil {
			return fmt.Errorf("cannot fill the submodule %s: %w", m.name(), err)
		}
	}
	return nil
}

func (m module) fillFrom(ctx context.Context, outer Start, name string) error {
	keeps := keepsWithin(m.Gitlink.Path, outer.Keeps)
	for _, store := range outer.Source.stores(name, m.Gitlink.Path) {
		s, used := outer.Source.inner(store, m.Gitlink.Path), m.store() == store
		if !used {
			format := "sha1"
			if len(m.Commit) == 2*sha256.Size {
				format = "sha256"
			}
			if err := m.empty(); err != nil {
				return err
			}
			if err := m.repo.Init(ctx, format); err != nil {
				return err
			}
		}
		if err := m.borrow(s); err != nil {
			return err
		}
		if found, err := m.repo.Resolve(ctx, m.Commit+"^{commit}"); err != nil {
			return err
		} else if found == "" {
			continue
		}
		if err := m.checkout(ctx, Start{Source: s, Commit: m.Commit, Keeps: keeps}); err != nil {
			return err
		}
		if used {
			if err := m.repo.CleanExcept(ctx, keeps); err != nil {
				return err
			}
		}
		return m.note(notes{Base: m.Commit})
	}
	return m.empty()
}

// keepsWithin returns the gitignore patterns as they read from inside a folder.
func keepsWithin(dir string, patterns []string) (within []string) {
	for _, p := range patterns {
		if rest, ok := strings.CutPrefix(p, dir+"/"); ok {
			within = append(within, "/"+cmp.Or(rest, "*"))
		} else if strings.HasPrefix(p, "**/") || !strings.Contains(strings.TrimSuffix(p, "/"), "/") {
			within = append(within, p)
		}
	}
	return within
}

// followModules runs a merge, and takes the submodules along. Left behind, they would undo the
// target's change of their pointers at the next commit. One that holds work is never emptied.
func (t Tree) followModules(ctx context.Context, s Source, merge func() error) error {
	before, err := t.modules(ctx)
	if err != nil {
		return err
	}
	if err := merge(); err != nil {
		return err
	}
	after, err := t.modules(ctx)
	if err != nil {
		return err
	}
	for _, old := range before {
		if !holds(after, old) && old.untouched(ctx) {
			if err := t.dropModule(ctx, old); err != nil {
				return err
			}
		}
	}
	var refill []module
	for _, m := range after {
		if !m.filled() {
			refill = append(refill, m)
		} else if head, _ := m.head(ctx); head == m.Commit {
			continue
		} else if m.untouched(ctx) {
			refill = append(refill, m)
		} else {
			_ = m.repo.Detach(ctx, m.Commit) // if git refuses, the pointer differs, and only the operator lands that
		}
	}
	return t.fillEach(ctx, Start{Source: s}, refill)
}

// dropModule removes what is left of a submodule that the index no longer has.
func (t Tree) dropModule(ctx context.Context, m module) error {
	if err := m.inRoot(func(root *os.Root) error { return root.RemoveAll(".git") }); err != nil {
		return err
	}
	return t.repo.Unhooked().CleanFolder(ctx, m.Gitlink.Path)
}

// filledModules finds the submodules without git, which cannot read a tree whose project has been moved.
func (t Tree) filledModules() (paths []string) {
	if !t.has(".gitmodules") {
		return nil
	}
	_ = t.inRoot(func(root *os.Root) error {
		return fs.WalkDir(root.FS(), ".", func(name string, d fs.DirEntry, err error) error {
			if err != nil || name == "." || !d.IsDir() {
				return nil //nolint:nilerr // a folder that cannot be read is not orch's
			}
			if _, err := root.Lstat(path.Join(name, ".git")); err == nil {
				paths = append(paths, name)
			} else if name != ".git" {
				return nil
			}
			return fs.SkipDir
		})
	})
	return paths
}

// EmptyModules names the submodules that nothing has filled.
func (t Tree) EmptyModules(ctx context.Context) (names []string, err error) {
	err = t.eachModule(ctx, func(m module) error {
		if !m.filled() {
			names = append(names, m.name())
		}
		return nil
	})
	return names, err
}

// changesInModules lists what is uncommitted within the submodules, which no commit of the tree can hold.
func (t Tree) changesInModules(ctx context.Context, untracked bool) (paths []string, err error) {
	err = t.eachModule(ctx, func(m module) error {
		if !m.filled() {
			return nil
		}
		status, err := m.repo.Status(ctx, untracked)
		for _, changed := range status.Changed {
			paths = append(paths, path.Join(m.name(), changed))
		}
		return err
	})
	return paths, err
}

// ownStore returns the module's store if it is one of the project's own, or else "". A worker can name any folder.
func (m module) ownStore(commonDir string) string {
	dir, err := filepath.EvalSymlinks(m.store())
	if err != nil || !exists(filepath.Join(dir, "objects")) || !exists(filepath.Join(dir, "HEAD")) {
		return ""
	}
	holdsIt := func(checkout string) bool {
		return checkout != "" && strings.HasPrefix(filepath.Dir(dir), checkout+"/")
	}
	if strings.HasPrefix(dir, commonDir+"/") || filepath.Base(dir) == ".git" && slices.ContainsFunc(project.Checkouts(commonDir, ""), holdsIt) {
		return dir
	}
	return ""
}

// Export gives the project what no pack of the tree holds: its new large files, and the work in its submodules.
// That work is filed under each of the tree's own commits that goes with it.
func (t Tree) Export(ctx context.Context, commonDir, session string, with ...string) error {
	if err := t.exportLFS(commonDir); err != nil {
		return err
	}
	return t.eachModule(ctx, func(m module) error {
		if store := m.ownStore(commonDir); store != "" {
			if err := errors.Join(m.exportLFS(store), m.exportCommits(ctx, store, session, with)); err != nil {
				return fmt.Errorf("cannot save the submodule %s: %w", m.name(), err)
			}
		}
		return nil
	})
}

func (m module) exportCommits(ctx context.Context, store, session string, with []string) error {
	base := m.notes().Base
	s, err := m.Snapshot(ctx, cmp.Or(base, "HEAD"))
	tip := cmp.Or(s.Commit, s.Head)
	if err != nil || tip == base {
		return err
	}
	pack, err := m.Pack(ctx, []string{tip}, slices.DeleteFunc([]string{base}, func(id string) bool { return id == "" }))
	if err != nil {
		return err
	}
	defer pack.Close()
	if _, err := pack.Seek(0, 0); err != nil {
		return err
	}
	// This git is in no sandbox, so it takes nothing from the tree's environment, whose PATH may lead into the tree.
	// The store's core.worktree may name a folder that has gone, which git refuses unless it is given another.
	repo := git.Repo{Dir: store, Env: project.Plain(os.Environ())}.With("GIT_DIR="+store, "GIT_WORK_TREE="+store)
	if err := repo.Unpack(ctx, pack); err != nil {
		return err
	}
	refs := []git.RefUpdate{git.SetRef("refs/orch/workers/"+session+"/"+git.Short(tip), tip)}
	for _, outer := range slices.Compact(slices.Sorted(slices.Values(with))) {
		if git.IsID(outer) {
			refs = append(refs, git.SetRef(withinRef(outer), tip))
		}
	}
	return repo.Durable().UpdateRefs("orch: import "+session, refs...) // the tree may be removed next
}

// withinRef names, in a store, what the submodule held when the whole tree was saved as a commit.
func withinRef(outer string) string { return "refs/orch/within/" + outer }

// restoreModules puts back what the submodules of a new tree held when its snapshot was taken.
func (t Tree) restoreModules(ctx context.Context, snapshot string) error {
	return t.eachModule(ctx, func(m module) error {
		if !m.filled() {
			return nil
		}
		tip, err := m.repo.With("GIT_DIR="+m.store(), "GIT_WORK_TREE="+m.store()).Resolve(ctx, withinRef(snapshot))
		if err != nil || tip == "" {
			return err
		}
		message, err := m.repo.Message(ctx, tip)
		if err != nil {
			return err
		}
		if subject, _, _ := strings.Cut(message, "\n"); subject != snapshotSubject { // it was all committed
			return m.repo.Detach(ctx, tip)
		}
		if err := m.repo.Detach(ctx, tip+"^"); err != nil {
			return err
		}
		return m.restore(ctx, tip, m.Commit)
	})
}

// removableModules returns the submodules whose loss would lose nothing, and their git directories:
// those that Export saves, and clones that hold only what their remotes have.
func (t Tree) removableModules(ctx context.Context, commonDir string) (map[string]bool, error) {
	removable := map[string]bool{}
	return removable, t.eachModule(ctx, func(m module) error {
		if m.ownStore(commonDir) != "" {
			removable[m.Tree.Path] = true
		} else if m.filled() {
			status, statusErr := m.repo.Status(ctx, true)
			unpublished, historyErr := m.repo.Unpublished(ctx)
			gitDir, err := m.repo.GitDir(ctx)
			if errors.Join(statusErr, historyErr, err) == nil && !unpublished && len(status.Changed) == 0 {
				removable[m.Tree.Path], removable[gitDir] = true, true
			}
		}
		return nil
	})
}
