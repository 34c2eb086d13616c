package promote

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"orch/internal/api"
	"orch/internal/audit"
	"orch/internal/fault"
	"orch/internal/git"
	"orch/internal/store"
	"orch/internal/verify"
	"orch/internal/work"
)

// revert lands a commit that takes one task's work out of its target.
func (p *Promoter) revert(ctx context.Context, from api.Caller, req api.UndoRequest) error {
	var parts []part
	job, err := store.Read(p.db, func(r *store.Reader) (work.Job, error) {
		t, err := r.FindTask(req.Run, req.Key)
		if err == nil {
			parts, err = landedParts(r, `task = ? AND parent != landed`, t.ID)
		}
		if err != nil {
			return work.Job{}, err
		}
		return r.Job(t.ID)
	})
	switch t := job.Task; {
	case err != nil:
		return err
	case t.State != work.Promoted:
		return fault.New(fault.WrongState, "%s cannot be reverted: it is %s, not promoted", t.Key, t.State).Then("orch task show %s", work.ShellWord(t.Key))
	case len(parts) == 0:
		return fault.New(fault.WrongState, "orch has no record of a commit of its own that landed %s", t.Key).Then("revert it with `git revert`")
	}
	// The task's own checks are meant to fail without it. The project's are today's, in the caller's environment.
	job.Definition, job.Policy, job.Env, job.Task.Env = work.Definition{}, from.Order.Policy, from.Env, from.Request
	return p.persist(ctx, job, func() (landing, error) {
		l, err := p.buildRevert(ctx, job, parts)
		if err != nil {
			return l, err
		}
		l.act, l.request, l.parts = reverting, from.Request, parts[len(parts)-1:]
		return l, audit.Record(p.project, from, "undo", fmt.Sprintf("%s from %s to %s, which reverts %s", job.Task.Target, l.old, l.new, job.Task.Key))
	})
}

func (p *Promoter) buildRevert(ctx context.Context, job work.Job, parts []part) (l landing, err error) {
	m, err := p.newMerger(ctx, job, nil)
	if err != nil {
		return l, err
	}
	defer m.draft.Close()
	task, tree := job.Task, m.old
	var body []string
	for _, part := range slices.Backward(parts) {
		if tree, err = m.without(ctx, task, tree, part); err != nil {
			return l, err
		}
		body = append(body, "This reverts commit "+part.landed+".")
	}
	// With no Orch-Task trailer, so that it is not counted as the task's work.
	message := fmt.Sprintf("Revert %s\n\n%s\n\nOrch-Revert: %s\nOrch-Run: %s\n", task.Key, strings.Join(body, "\n"), task.Key, task.Run)
	l.old, l.new = m.old, m.old
	if now, err := m.repo.Resolve(ctx, m.old+"^{tree}"); err != nil || now == tree { // it was reverted by hand, and only the record is left to put right
		return l, err
	}
	if l.new, err = m.commit(ctx, tree, []string{m.old}, message); err != nil {
		return l, err
	}
	if err := m.draft.Flush(ctx); err != nil {
		return l, err
	}
	_, failed, err := p.verifier.Merged(ctx, verify.Merge{Jobs: []work.Job{job}, Commit: l.new, Tip: m.old})
	if failure := work.Failure(failed); failure != nil {
		cause := fault.New(fault.Failed, "%s was not reverted: without it, %s", task.Key, join(failure.String(), work.LastLine(failure.Output)))
		if failure.RedBase {
			return l, cause.Then("that fails on %s as it is too, so mend it there first", task.Target)
		}
		return l, cause.Then("revert what rests on it first, or dispatch a task to take it out")
	}
	return l, err
}

// without returns a tree less the changes of one landing: a merge from that commit towards its parent.
func (m *merger) without(ctx context.Context, task work.Task, tree string, part part) (string, error) {
	if holds, _ := m.repo.IsAncestor(ctx, part.landed, m.old); !holds {
		return "", fault.New(fault.WrongState, "%s no longer holds %s, which landed %s", task.Target, git.Short(part.landed), task.Key).
			Then("it was rewritten or deleted, so take out what is left with `git revert`")
	}
	ours, err := m.standIn(ctx, tree, part.landed)
	if err != nil {
		return "", err
	}
	theirs, err := m.standIn(ctx, part.parent, part.landed)
	if err != nil {
		return "", err
	}
	merged, err := m.repo.MergeTree(ctx, ours, theirs)
	if err == nil && !merged.Clean {
		err = fault.New(fault.Conflict, "%s was not reverted: later commits on %s have changed %s", task.Key, task.Target, work.List(merged.Conflicts)).
			Then("revert those first, or resolve it yourself with `git revert -m 1 %s`", git.Short(part.landed))
	}
	return merged.Tree, err
}
