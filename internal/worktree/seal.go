package worktree

import (
	"context"
	"encoding/hex"
	"errors"
	"strings"

	"orch/internal/git"
	"orch/internal/work"
)

// Seal commits what the worker left uncommitted, with the project's hooks.
// What the worker must mend first comes back as a rejection, not as an error.
func (t Tree) Seal(ctx context.Context, message string) (work.Seal, error) {
	rejected, err := t.commit(ctx, message)
	if refusal, ok := errors.AsType[*git.Error](err); ok {
		return work.Seal{Rejected: refusal.Error()}, nil
	}
	if err != nil || rejected != "" {
		return work.Seal{Rejected: rejected}, err
	}
	commit, err := t.head(ctx)
	return work.Seal{Commit: commit}, err
}

// head saves the waiting worker a start of git when its branch is a plain file, as it is after a commit.
func (t Tree) head(ctx context.Context) (string, error) {
	head, _ := t.read(gitFile("HEAD"))
	if ref, ok := strings.CutPrefix(strings.TrimSpace(string(head)), "ref: "); ok {
		file, _ := t.read(gitFile(ref))
		if id, err := hex.DecodeString(strings.TrimSpace(string(file))); err == nil && len(id) > 0 {
			return hex.EncodeToString(id), nil
		}
	}
	return t.repo.Head(ctx)
}

func (t Tree) commit(ctx context.Context, message string) (rejected string, err error) {
	marked, undecided, err := t.unresolved(ctx)
	switch {
	case !t.has(gitFile("objects/info/alternates")):
		return "the worktree's own git directory is gone", nil
	case err != nil:
		return "", err
	case t.has(gitFile("rebase-merge")) || t.has(gitFile("rebase-apply")):
		return "a rebase is in progress; finish or abort it", nil
	case len(marked) > 0:
		return "conflict markers are left in " + work.List(marked), nil
	case len(undecided) > 0:
		return "these conflicts need a decision, with `git add` or `git rm`: " + work.List(undecided), nil
	}
	if left, err := t.changesInModules(ctx, false); err != nil {
		return "", err
	} else if len(left) > 0 {
		return "changes in a submodule must be committed there, or undone: " + work.List(left), nil
	}
	if err := t.stage(ctx, t.repo); err != nil {
		return "", err
	}
	return "", t.repo.Commit(ctx, message)
}
