package worktree

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"orch/internal/awake"
	"orch/internal/failpoint"
	"orch/internal/git"
	"orch/internal/proc"
	"orch/internal/work"
)

// A spare is a tree that stays unfinished, so that nothing takes it for a worker's. A file beside it, which no sandbox
// can write, says what it holds. Create removes that file before it touches the spare, so whatever is cut short is made again.

// SpareLife bounds how old a set-up can be. It rests on more than its inputs, such as a registry.
const SpareLife = 12 * time.Hour

// Kind stands for all that a tree rests on besides its commit. A spare serves only a Start of the same Kind.
type Kind struct {
	Files string // what shapes a checkout
	SetUp string // what else set-up sees
}

// spare is what the file beside a spare says.
type spare struct {
	Kind   Kind
	Commit string
	SetUp  bool
}

func (t Tree) spareFile() string { return t.beside("spare") }

// KindOf returns the Kind of the trees that are made from a source, for a target, under an environment. known is all
// else that set-up rests on, or "" if it is never run ahead. It reads only the user's files, so the hub may call it.
func KindOf(s Source, target string, env proc.Env, known string) Kind {
	stamp := sha256.New()
	addFile := func(path string) {
		data, _ := os.ReadFile(path)
		fmt.Fprintf(stamp, "%q %d ", path, len(data))
		stamp.Write(data)
	}
	// What a shell or an agent sets for each of its children says nothing of the user's wishes.
	env = env.Without(func(name string) bool { return name == "_" || name == "SHLVL" })
	slices.Sort(env)
	forGit := env
	if !s.hasOwnFilter() { // which could read any variable
		forGit = env.Without(func(name string) bool {
			return !slices.Contains([]string{"HOME", "XDG_CONFIG_HOME"}, name) && !hasPrefix(name, "GIT_LFS_", "GIT_ATTR_", "GIT_NO_", "GIT_REPLACE_")
		})
	}
	fmt.Fprintf(stamp, "%q %q %q %q %q %q %q %q", s.CommonDir, s.Checkout, s.ObjectFormat, s.Settings, s.core, s.Sparse, target, forGit)
	for _, name := range borrowed {
		addFile(filepath.Join(s.CommonDir, name))
	}
	config := cmp.Or(env.Get("XDG_CONFIG_HOME"), filepath.Join(env.Get("HOME"), ".config"))
	addFile(expand(cmp.Or(s.Settings.Get("core.attributesfile"), filepath.Join(config, "git", "attributes")), env))
	kind := Kind{Files: fmt.Sprintf("%x", stamp.Sum(nil))}
	if known == "" {
		return kind
	}
	fmt.Fprintf(stamp, "%q %q", known, env)
	addFile(expand(cmp.Or(s.Settings.Get("core.excludesfile"), filepath.Join(config, "git", "ignore")), env))
	for _, include := range s.Includes {
		from := filepath.Join(s.Checkout, include)
		if info, err := os.Stat(from); err == nil && info.Mode().IsRegular() {
			fmt.Fprint(stamp, info.Mode())
			addFile(from)
		}
	}
	kind.SetUp = fmt.Sprintf("%x", stamp.Sum(nil))
	return kind
}

func hasPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s, prefix) })
}

func expand(path string, env proc.Env) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(env.Get("HOME"), rest)
	}
	return path
}

func (s Source) hasOwnFilter() bool {
	return slices.ContainsFunc(s.Settings, func(s git.Setting) bool {
		return strings.HasPrefix(s.Key, "filter.") && !strings.HasPrefix(s.Key, "filter.lfs.")
	})
}

// Outdates reports whether a tree that is moved by the changes could differ from a new one. If it is set up, inputs are set-up's.
func Outdates(changes []git.Change, setUp bool, inputs []string) bool {
	return slices.ContainsFunc(changes, func(c git.Change) bool {
		switch name := path.Base(c.Path); {
		case name == ".gitattributes" || name == ".lfsconfig" || name == ".gitmodules": // they bear on files that have not changed
			return true
		case setUp:
			return c.Submodule || name == ".gitignore" || name == checkoutHook || work.Matches(inputs, c.Path)
		}
		return false
	})
}

const checkoutHook = "post-checkout"

// hooked reports whether git runs a hook when it fills a new tree like this one.
func (t Tree) hooked(s Source) bool {
	hook := filepath.Join(expand(s.Settings.Get("core.hookspath"), t.repo.Env), checkoutHook)
	return filepath.IsAbs(hook) && exists(hook) || t.has(hook) || slices.ContainsFunc(s.Settings, func(s git.Setting) bool {
		return strings.HasPrefix(s.Key, "hook.") && s.Value == checkoutHook
	})
}

// Stock makes a spare. setUp, unless it is nil, is run if that can be done ahead.
func (t Tree) Stock(ctx context.Context, s Start, setUp func() error) (isSetUp bool, err error) {
	if err := t.begin(); err != nil {
		return false, err
	}
	// Its worker's start runs the hook. One core is enough for what nobody waits for.
	t.repo = t.repo.Unhooked()
	bare := s
	bare.Source.Includes, bare.Source.Settings = nil, slices.Concat(s.Source.Settings, git.Config{{Key: "checkout.workers", Value: "1"}})
	if err := t.build(ctx, bare); err != nil {
		return false, err
	}
	empty, err := t.EmptyModules(ctx)
	if err != nil {
		return false, err
	}
	made := spare{Kind: s.Kind, Commit: s.Commit}
	if setUp != nil && len(empty) == 0 && !t.hooked(s.Source) { // or else the tree that it would see is not yet the worker's
		if err := t.fill(ctx, s); err != nil {
			return false, err
		}
		if err := setUp(); err != nil {
			return false, err
		}
		made.SetUp = true
	}
	// Git rereads each file that is from the same second as the index.
	awake.Sleep(ctx, time.Until(time.Now().Truncate(time.Second).Add(time.Second+20*time.Millisecond)))
	if err := t.repo.SettleIndex(ctx); err != nil {
		return false, err
	}
	failpoint.SpareHalfMade.Pass()
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(made); err != nil {
		return false, err
	}
	return made.SetUp, os.WriteFile(t.spareFile(), data.Bytes(), 0o600)
}

// errUnfit means that the tree is no spare, or would not end up as a new tree does.
var errUnfit = errors.New("no spare fits")

// adopt makes the spare at the tree's path into what build would make. After an error the tree must be built.
func (t Tree) adopt(ctx context.Context, s Start) (isSetUp bool, err error) {
	var had spare
	data, readErr := os.ReadFile(t.spareFile())
	made, err := os.Stat(t.spareFile())
	if readErr != nil || err != nil {
		return false, errUnfit
	}
	if err := errors.Join(os.Remove(t.spareFile()), gob.NewDecoder(bytes.NewReader(data)).Decode(&had)); err != nil {
		return false, err
	}
	failpoint.SpareTaken.Pass()
	setUp := had.SetUp
	// Its worker may have had it for long, as through a laptop's sleep, which the hub's timer does not count.
	if time.Since(made.ModTime()) >= SpareLife || had.Kind.Files != s.Kind.Files || setUp && (had.Kind.SetUp != s.Kind.SetUp || s.Saved != "" || t.gainedHook(s.Source)) {
		return false, errUnfit
	}
	var changes []git.Change
	if had.Commit != s.Commit {
		if changes, err = t.repo.Diff(ctx, had.Commit, s.Commit); err != nil || Outdates(changes, setUp, s.Inputs) {
			return false, errUnfit
		}
	}
	// The reflogs name a commit that no ref of the project keeps.
	if err := t.inRoot(func(root *os.Root) error { return root.RemoveAll(gitFile("logs")) }); err != nil {
		return false, err
	}
	if setUp {
		return true, t.moveSetUp(ctx, s)
	}
	// With HEAD unborn, the hook is told of a new tree.
	if err := errors.Join(t.write(gitFile("HEAD"), []byte("ref: "+git.BranchRef(s.Branch)+"\n")), t.borrow(s.Source)); err != nil {
		return false, err
	}
	if err := t.move(ctx, changes, s); err != nil {
		return false, err
	}
	if err := t.furnish(s); err != nil {
		return false, err
	}
	return false, t.finish(ctx, s)
}

// fewChanges bounds a move by path, for which git matches each path against every file.
const fewChanges = 64

// move writes only the files that differ, where that is sure to end as a checkout does, which looks at every file.
func (t Tree) move(ctx context.Context, changes []git.Change, s Start) error {
	has := func(is func(git.Change) bool) bool { return slices.ContainsFunc(changes, is) }
	// An added path may meet a deleted one: as its folder, or as the same name in another letter case.
	mixed := has(func(c git.Change) bool { return c.Added }) && has(func(c git.Change) bool { return c.Deleted })
	if mixed || len(changes) > fewChanges || s.Source.Sparse != nil || t.hooked(s.Source) || t.has(".gitmodules") ||
		has(func(c git.Change) bool { return c.Submodule || path.Base(c.Path) == checkoutHook }) {
		return t.checkout(ctx, s)
	}
	if err := t.repo.Unhooked().TakeFiles(ctx, s.Commit, git.Paths(changes)); err != nil {
		return err
	}
	return errors.Join(t.repo.Unhooked().UpdateRefs("orch: start", git.SetRef(git.BranchRef(s.Branch), s.Commit)), t.findHooks(s.Source))
}

// gainedHook reports whether a hook has been put outside the tree. One inside it is set-up's, or shows as a change.
func (t Tree) gainedHook(s Source) bool {
	return filepath.IsAbs(expand(s.Settings.Get("core.hookspath"), t.repo.Env)) && t.hooked(s)
}

// moveSetUp moves a spare and leaves all that set-up wrote. Git refuses if the commit has changed one of those files.
func (t Tree) moveSetUp(ctx context.Context, s Start) (err error) {
	if err := t.repo.Unhooked().Carry(ctx, s.Branch, s.Commit); err != nil {
		return err
	}
	if err := t.furnish(s); err != nil {
		return err
	}
	n := t.notes()
	if n.Base = s.Base; n.AfterSetup != "" {
		if err := t.note(notes{Base: n.Base}); err != nil { // so that all that it wrote is seen
			return err
		}
		n.BeforeSetup = s.Commit
		if n.AfterSetup, err = t.files(ctx); err != nil {
			return err
		}
	}
	return t.note(n)
}
