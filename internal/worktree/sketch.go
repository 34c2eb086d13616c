package worktree

import (
	"context"
	"io"
	"slices"

	"orch/internal/git"
)

// maxSketch bounds the objects of a Sketch.
const maxSketch = 16 << 20

// Touched lists what differs from base, committed or not, without reading any file's content into git.
func (t Tree) Touched(ctx context.Context, base string) (changes []git.Change, err error) {
	status, err := t.repo.Status(ctx, true)
	if err == nil && status.Head != base {
		changes, err = t.repo.Diff(ctx, base, status.Head)
	}
	for _, path := range status.Changed {
		exists := t.has(path)
		changes = append(changes, git.Change{Path: path, Added: exists, Deleted: !exists})
	}
	return changes, err
}

// Sketch is a tree's files as a commit, to try merges with. The same files give the same commit.
type Sketch struct {
	Commit string // "" if it would be too large
	Pack   []byte
}

// Sketch records the files as they are, on top of base. It changes no file, index or ref.
func (t Tree) Sketch(ctx context.Context, base string) (s Sketch, err error) {
	snapshot, err := t.Snapshot(ctx, "HEAD")
	if err != nil {
		return s, err
	}
	if s.Commit = snapshot.Head; snapshot.Tree != "" {
		// In the middle of a merge, base is not yet in the history of HEAD.
		if s.Commit, err = Timeless(t.repo).CommitTree(ctx, git.NewCommit{Tree: snapshot.Tree, Parents: slices.Compact([]string{snapshot.Head, base})}); err != nil {
			return s, err
		}
	}
	pack, err := t.Pack(ctx, []string{s.Commit}, []string{base})
	if err != nil {
		return s, err
	}
	defer pack.Close()
	if s.Pack, err = io.ReadAll(io.NewSectionReader(pack, 0, maxSketch)); len(s.Pack) == maxSketch {
		return Sketch{}, nil
	}
	return s, err
}

// Timeless makes commits whose ids depend only on what they hold.
func Timeless(repo git.Repo) git.Repo {
	return repo.With(recorder...).With("GIT_AUTHOR_DATE=@1 +0000", "GIT_COMMITTER_DATE=@1 +0000")
}
