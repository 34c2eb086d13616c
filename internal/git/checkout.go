package git

import (
	"context"
	"errors"
	"io"
	"strings"
)

// Location is where a folder's repository is.
type Location struct {
	CommonDir string
	Checkout  string // the top of the working tree, or "" if the folder is in none
}

// Locate finds the repository of r.Dir. Both paths are absolute, with symlinks resolved.
func (r Repo) Locate(ctx context.Context) (Location, error) {
	// Outside a working tree git prints the first answer, then fails on the second.
	out, err := r.output(ctx, "rev-parse", "--path-format=absolute", "--git-common-dir", "--show-toplevel")
	common, top, _ := strings.Cut(out, "\n")
	if !strings.HasPrefix(common, "/") {
		return Location{}, errors.Join(err, errNoAnswer)
	}
	return Location{CommonDir: common, Checkout: top}, nil
}

var errNoAnswer = errors.New("git names no repository")

// GitDir returns the git directory of this one worktree.
func (r Repo) GitDir(ctx context.Context) (string, error) {
	return r.output(ctx, "rev-parse", "--absolute-git-dir")
}

// Worktree is a working tree that git knows of.
type Worktree struct {
	Path   string
	Branch string // the full ref, or "" on a detached HEAD
}

// Worktrees lists the repository's working trees whose folders exist.
func (r Repo) Worktrees(ctx context.Context) ([]Worktree, error) {
	f, err := r.fields(ctx, "worktree", "list", "--porcelain", "-z")
	var trees []Worktree
	for _, field := range f {
		switch name, value, _ := strings.Cut(field, " "); name {
		case "worktree":
			trees = append(trees, Worktree{Path: value})
		case "branch":
			trees[len(trees)-1].Branch = value
		case "bare", "prunable":
			trees = trees[:len(trees)-1]
		}
	}
	return trees, err
}

// Init makes r.Dir an empty repository, with nothing from the user's template.
func (r Repo) Init(ctx context.Context, objectFormat string) error {
	return r.run(ctx, "init", "--quiet", "--template=", "--object-format="+objectFormat)
}

// Checkout makes the files match a commit, discarding changes. With no branch, HEAD is detached.
func (r Repo) Checkout(ctx context.Context, branch, commit string) error {
	if branch == "" {
		return r.run(ctx, "checkout", "--quiet", "--force", "--detach", commit)
	}
	return r.run(ctx, "checkout", "--quiet", "--force", "-B", branch, commit)
}

// Carry checks out a commit on a new branch, and keeps local changes. It refuses to overwrite any file, even an ignored one.
func (r Repo) Carry(ctx context.Context, branch, commit string) error {
	return r.run(ctx, "checkout", "--quiet", "--no-overwrite-ignore", "-B", branch, commit)
}

// SettleIndex writes the index again, so that git need not reread the files that were as new as it.
func (r Repo) SettleIndex(ctx context.Context) error {
	return r.run(ctx, "update-index", "-q", "--refresh", "--force-write-index")
}

// Detach checks out a commit, unless that would discard a change.
func (r Repo) Detach(ctx context.Context, commit string) error {
	return r.run(ctx, "checkout", "--quiet", "--detach", commit)
}

// CleanFolder deletes all that is not tracked in one folder.
func (r Repo) CleanFolder(ctx context.Context, dir string) error {
	return r.With("GIT_LITERAL_PATHSPECS=1").run(ctx, "clean", "-ffdxq", "--", dir)
}

// Clean deletes everything that is neither tracked nor ignored.
func (r Repo) Clean(ctx context.Context) error {
	return r.run(ctx, "clean", "-fdq")
}

// Adopt puts HEAD on a new branch at a commit, and leaves the files as they are.
func (r Repo) Adopt(ctx context.Context, branch, commit string) error {
	if err := r.stream(ctx, nil, nil, "symbolic-ref", "HEAD", BranchRef(branch)); err != nil {
		return err
	}
	return r.run(ctx, "reset", "--quiet", commit, "--")
}

// RestoreFiles makes the paths as a commit has them, as uncommitted changes, also outside a sparse set.
func (r Repo) RestoreFiles(ctx context.Context, commit string, paths []string) error {
	return r.restore(ctx, commit, paths, "--ignore-skip-worktree-bits")
}

// TakeFiles makes the paths as a commit has them, in the index too. It looks at no other file.
func (r Repo) TakeFiles(ctx context.Context, commit string, paths []string) error {
	return r.restore(ctx, commit, paths, "--staged")
}

func (r Repo) restore(ctx context.Context, commit string, paths []string, how string) error {
	if len(paths) == 0 {
		return nil
	}
	_, err := r.With("GIT_LITERAL_PATHSPECS=1").feed(ctx, strings.Join(paths, "\x00"),
		"restore", "--source="+commit, "--worktree", how, "--pathspec-from-file=-", "--pathspec-file-nul")
	return err
}

// CheckoutFile writes a file again as the index has it.
func (r Repo) CheckoutFile(ctx context.Context, path string) error {
	return r.run(ctx, "checkout-index", "--force", "--index", "--", path)
}

// WriteFileOf writes a commit's file as a checkout would.
func (r Repo) WriteFileOf(ctx context.Context, w io.Writer, commit, path string) error {
	return r.stream(ctx, nil, w, "cat-file", "--filters", commit+":"+path)
}

// ReadIndex makes the index that of a commit, and leaves the files.
func (r Repo) ReadIndex(ctx context.Context, commit string) error {
	return r.run(ctx, "read-tree", "--reset", commit)
}

// HashFile returns the id that a file would have if it were added.
func (r Repo) HashFile(ctx context.Context, path string) (string, error) {
	return r.output(ctx, "hash-object", "--", path)
}

// Stage puts the paths in the index as they are on disk.
func (r Repo) Stage(ctx context.Context, paths []string) error {
	_, err := r.feed(ctx, strings.Join(paths, "\x00")+"\x00", "update-index", "--add", "--remove", "--replace", "-z", "--stdin")
	return err
}

// Status is the state of a working tree.
type Status struct {
	Head    string
	Changed []string // staged, unstaged, unmerged or, if asked for, untracked
}

// Status reads the working tree without writing to it. Of a submodule it sees only which commit is checked out.
func (r Repo) Status(ctx context.Context, untracked bool, paths ...string) (Status, error) {
	mode := "--untracked-files=no"
	if untracked {
		mode = "--untracked-files=all"
	}
	f, err := r.fields(ctx, append([]string{"status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames", "--ignore-submodules=dirty", mode, "--"}, paths...)...)
	fieldsBeforePath := map[byte]int{'1': 8, 'u': 10, '?': 1}
	var s Status
	for _, line := range f {
		if head, ok := strings.CutPrefix(line, "# branch.oid "); ok {
			s.Head = head
		} else if n, ok := fieldsBeforePath[line[0]]; ok {
			s.Changed = append(s.Changed, strings.SplitN(line, " ", n+1)[n])
		}
	}
	return s, err
}

// AddAll stages every change that is not ignored, also to files that were written outside a sparse set.
func (r Repo) AddAll(ctx context.Context) error { return r.run(ctx, "add", "--all", "--sparse") }

// Unstage puts the paths in the index back as HEAD has them.
func (r Repo) Unstage(ctx context.Context, paths []string) error {
	_, err := r.With("GIT_LITERAL_PATHSPECS=1").feed(ctx, strings.Join(paths, "\x00"),
		"reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul")
	return err
}

// WriteTree stores the index as a tree.
func (r Repo) WriteTree(ctx context.Context) (string, error) { return r.output(ctx, "write-tree") }

// Commit commits the index, if it differs from HEAD.
func (r Repo) Commit(ctx context.Context, message string) error {
	_, failure := r.feed(ctx, message, "commit", "--quiet", "--cleanup=whitespace", "--file=-")
	if _, refused := errors.AsType[*Error](failure); !refused {
		return failure
	}
	// git fails alike for a hook's refusal and for nothing to commit.
	if staged, err := r.DiffIndex(ctx, "HEAD"); err == nil && len(staged) == 0 {
		return nil
	}
	return failure
}

// Merge merges a commit into the working tree. It returns the paths left in conflict.
func (r Repo) Merge(ctx context.Context, commit, message string) ([]string, error) {
	return r.conflicts(ctx, r.run(ctx, "merge", "--quiet", "--ff", "--no-edit", "--no-verify-signatures", "-m", message, commit))
}

// Apply makes a commit's changes in the working tree. It returns the paths left in conflict.
func (r Repo) Apply(ctx context.Context, commit string) ([]string, error) {
	return r.conflicts(ctx, r.run(ctx, "cherry-pick", "--no-commit", commit))
}

// conflicts tells a command that stopped at conflicts from one that failed.
func (r Repo) conflicts(ctx context.Context, failure error) ([]string, error) {
	if _, refused := errors.AsType[*Error](failure); !refused {
		return nil, failure
	}
	paths, err := r.Unmerged(ctx)
	if err != nil || len(paths) == 0 {
		return nil, failure
	}
	return paths, nil
}

// Unmerged lists the paths that are in conflict in the index.
func (r Repo) Unmerged(ctx context.Context) ([]string, error) {
	return r.fields(ctx, "diff", "--name-only", "--diff-filter=U", "-z")
}

// SwitchTree takes the index and files from one commit to another and keeps
// unrelated edits, as a fast-forward does. It overwrites ignored files.
func (r Repo) SwitchTree(ctx context.Context, from, to string) error {
	// Without a refresh, a file that was only touched counts as edited. git says so, in any language, before it changes anything.
	args := []string{"read-tree", "-m", "-u", "--no-recurse-submodules", from, to}
	if err := r.run(ctx, args...); err == nil || !strings.Contains(err.Error(), "not uptodate") {
		return err
	}
	if _, err := answer(r.run(ctx, "update-index", "-q", "--refresh")); err != nil {
		return err
	}
	return r.run(ctx, args...)
}

// Ignored returns those of the paths that git ignores.
func (r Repo) Ignored(ctx context.Context, paths []string) ([]string, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	out, err := r.feed(ctx, strings.Join(paths, "\x00"), "check-ignore", "-z", "--stdin")
	_, err = answer(err)
	return splitNUL(out), err
}

// Untracked lists the untracked files that match patterns in gitignore syntax.
func (r Repo) Untracked(ctx context.Context, patterns []string) ([]string, error) {
	args := []string{"ls-files", "-z", "--others", "--ignored"}
	for _, p := range patterns {
		args = append(args, "--exclude="+p)
	}
	return r.fields(ctx, args...)
}

// Tracked lists the files in the index.
func (r Repo) Tracked(ctx context.Context) ([]string, error) {
	return r.fields(ctx, "ls-files", "-z", "--deduplicate")
}
