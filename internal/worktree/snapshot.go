package worktree

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"orch/internal/git"
)

// Snapshot is all the work in a tree, ignored files aside.
type Snapshot struct {
	Head  string
	Dirty []string // paths that differ from Head, in the files, the index or a submodule
	Tree  string   // the files, if any is dirty

	// Commit holds the files. Its parents are Head, then the index, then the tips of stashes
	// and other branches. It is "" if Head alone holds everything.
	Commit string
}

// Snapshot records the tree without changing its files, index or refs.
// The history of known is not counted as the tree's own.
func (t Tree) Snapshot(ctx context.Context, known string) (Snapshot, error) {
	repo := t.repo.Unhooked().With(recorder...)
	status, err := repo.Status(ctx, true)
	if err != nil {
		return Snapshot{}, err
	}
	s := Snapshot{Head: status.Head}
	strays, err := repo.StrayTips(ctx, s.Head, known)
	if err != nil {
		return s, err
	}
	staged := s.Head + "^{tree}"
	if len(status.Changed) > 0 {
		if staged, err = t.recordFiles(ctx, repo, &s); err != nil {
			return s, err
		}
	}
	if t.outermost == "" {
		within, err := t.changesInModules(ctx, true)
		if err != nil {
			return s, err
		}
		s.Dirty = append(s.Dirty, within...)
	}
	if len(s.Dirty)+len(strays) == 0 {
		return s, nil
	}
	index, err := repo.CommitTree(ctx, git.NewCommit{Tree: staged, Parents: []string{s.Head}, Message: "Save the index"})
	if err != nil {
		return s, err
	}
	message := snapshotSubject
	if t.has(".gitmodules") { // their work is filed under this commit, which two trees that differ only in them would share
		message += "\n\nSnapshot: " + rand.Text()
	}
	if other, _ := t.read(gitFile("MERGE_HEAD")); git.IsID(strings.TrimSpace(string(other))) {
		message += merging + strings.TrimSpace(string(other))
	}
	s.Commit, err = repo.CommitTree(ctx, git.NewCommit{
		Tree: cmp.Or(s.Tree, s.Head+"^{tree}"), Parents: append([]string{s.Head, index}, strays...), Message: message,
	})
	return s, err
}

const snapshotSubject = "Save the worktree"

// merging comes before the commit that was being merged in, at the end of a snapshot's message.
const merging = "\n\nMerging: "

// recorder is named on snapshots, which must work whatever the caller's settings are. They never land.
var recorder = []string{
	"GIT_AUTHOR_NAME=orch", "GIT_AUTHOR_EMAIL=orch@localhost",
	"GIT_COMMITTER_NAME=orch", "GIT_COMMITTER_EMAIL=orch@localhost",
}

// recordFiles fills in the snapshot's files, and returns the tree that is staged.
func (t Tree) recordFiles(ctx context.Context, repo git.Repo, s *Snapshot) (staged string, err error) {
	// In a folder of its own, its lock is safe from Unlock, which the tree's keeper may call while another keeper is here.
	scratch := gitFile("orch-index-" + rand.Text())
	index := scratch + "/index"
	defer t.remove(scratch)
	defer t.remove(index)
	if err := t.inRoot(func(root *os.Root) error {
		return cmp.Or(root.Mkdir(scratch, 0o700), git.CopyIndex(root, gitFile("index"), index))
	}); err != nil {
		return "", err
	}
	repo = repo.With("GIT_INDEX_FILE=" + filepath.Join(t.Path, index))

	inIndex, err := repo.DiffIndex(ctx, s.Head)
	if err != nil {
		return "", err
	}
	stagedTree, err := repo.WriteTree(ctx)
	if _, refused := errors.AsType[*git.Error](err); refused { // the index holds conflicts, whose sides are all in commits
		stagedTree = s.Head + "^{tree}"
	} else if err != nil {
		return "", err
	}
	if err := t.stage(ctx, repo); err != nil {
		return "", err
	}
	inFiles, err := repo.DiffIndex(ctx, s.Head)
	if err != nil {
		return "", err
	}
	s.Dirty = slices.Compact(slices.Sorted(slices.Values(git.Paths(append(inIndex, inFiles...)))))
	if len(s.Dirty) > 0 {
		s.Tree, err = repo.WriteTree(ctx)
	}
	return stagedTree, err
}

// restore puts back all that a snapshot holds, in a new tree at its Head.
// What were stashes and other branches become branches. A merge of base that was under way goes on.
func (t Tree) restore(ctx context.Context, snapshot, base string) error {
	repo := t.repo.Unhooked()
	message, err := repo.Message(ctx, snapshot)
	if err == nil && strings.HasSuffix(strings.TrimSpace(message), merging+base) {
		err = t.write(gitFile("MERGE_HEAD"), []byte(base+"\n"))
	}
	if err != nil {
		return err
	}
	parents, err := repo.Parents(ctx, snapshot)
	if err != nil {
		return err
	}
	if len(parents) < 2 {
		return fmt.Errorf("%s is no snapshot", snapshot)
	}
	paths := []string{"."}
	if t.has(gitFile(sparseFile)) { // so that it stays sparse
		changes, err := repo.Diff(ctx, parents[0], snapshot)
		if err != nil {
			return err
		}
		paths = git.Paths(changes)
	}
	if err := repo.RestoreFiles(ctx, snapshot, paths); err != nil {
		return err
	}
	var branches []git.RefUpdate
	for _, tip := range parents[2:] {
		branches = append(branches, git.SetRef(git.BranchRef("restored/"+git.Short(tip)), tip))
	}
	return errors.Join(repo.ReadIndex(ctx, parents[1]), repo.UpdateRefs("orch: restore", branches...))
}

// Survey is how a tree stands against its target.
type Survey struct {
	Head   string   `json:"head"`
	Ahead  int      `json:"ahead"`
	Behind int      `json:"behind"`
	Dirty  []string `json:"dirty"`
}

// Survey compares the tree with the commit tip. It takes no lock, so the worker can go on.
func (t Tree) Survey(ctx context.Context, tip string) (Survey, error) {
	status, err := t.repo.Status(ctx, true)
	if err != nil {
		return Survey{}, err
	}
	within, err := t.changesInModules(ctx, true)
	if err != nil {
		return Survey{}, err
	}
	s := Survey{Head: status.Head, Dirty: append(append([]string{}, status.Changed...), within...)}
	s.Ahead, s.Behind, err = t.repo.Distance(ctx, status.Head, tip)
	return s, err
}

// Patch returns a stretch of the diff from a commit to the files as they are.
func (t Tree) Patch(ctx context.Context, req git.PatchRequest) (patch git.Patch, err error) {
	if req.To, err = t.files(ctx); err != nil {
		return patch, err
	}
	return t.repo.Patch(ctx, req)
}

// Pack returns a file, with no name, of the objects of the commits in want that the project lacks.
func (t Tree) Pack(ctx context.Context, want, have []string) (*os.File, error) {
	f, err := os.CreateTemp(filepath.Dir(cmp.Or(t.outermost, t.Path)), ".pack-")
	if err != nil {
		return nil, err
	}
	return f, errors.Join(os.Remove(f.Name()), t.repo.Pack(ctx, f, want, have))
}
