package worker

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"orch/internal/git"
	"orch/internal/keeper"
	"orch/internal/project"
	"orch/internal/store"
	"orch/internal/work"
	"orch/internal/worktree"
)

// checkSlots are the port slots of check trees. Workers take the rest in turn.
const checkSlots = 256

// Prepare makes the worker's branch and tree if they are missing, brings in the target if
// the task is behind it, and runs set-up.
func (h *Hold) Prepare(ctx context.Context, job work.Job, lease string) (keeper.Prepared, error) {
	h.job = job
	if err := h.settleIn(ctx); err != nil {
		return keeper.Prepared{}, work.StageKeeper.Failed(err)
	}
	linked := make(chan error, 1)
	go func() { // the keeper starts while git answers
		_, err := h.Link(ctx)
		linked <- err
	}()
	prep, err := h.preparation(ctx, job)
	if err := cmp.Or(work.StageKeeper.Failed(<-linked), work.StageBranch.Failed(err)); err != nil {
		return keeper.Prepared{}, err
	}
	link, err := h.Link(ctx)
	if err != nil {
		return keeper.Prepared{}, work.StageKeeper.Failed(err)
	}
	prep.Lease = lease
	prepared, err := link.Prepare(ctx, h.repo(), prep)
	if h.pool.Expect(job, ""); prep.Start.Kind != (worktree.Kind{}) {
		h.pool.DB.Notify(trashed) // its spare may not have fitted
	}
	if warning := prepared.Warning(); err == nil && warning != "" {
		err = h.pool.DB.Write(func(tx *store.Tx) error { return tx.TaskEvent(job.Task, work.WorkerEvent, warning) })
	}
	if err != nil || prep.Merge == "" {
		return prepared, work.StageTree.Failed(err)
	}
	w, err := h.Worker()
	if err == nil && link.Far() { // or the next place could start on the new base without the merge
		if err = h.checkpoint(ctx, link, w, prepared.Base); err == nil {
			w, err = h.Worker()
		}
	}
	if err != nil {
		return prepared, err
	}
	w.Base = prepared.Base
	return prepared, h.pinBase(w, "")
}

func (h *Hold) preparation(ctx context.Context, job work.Job) (prep keeper.Preparation, err error) {
	w, err := h.Worker()
	if err != nil {
		return prep, err
	}
	if prep.Start, err = h.pool.startOf(ctx, job); err != nil {
		return prep, err
	}
	if filepath.Base(w.Path) != w.Session && w.On == "" { // it has a spare's path
		prep.Start.Kind = h.pool.kindOf(job, prep.Start.Source)
	}
	if len(job.Definition.Attached) > 0 {
		if prep.Attachments, err = store.Read(h.pool.DB, func(r *store.Reader) ([]work.Attachment, error) { return r.Attachments(job.Task.ID) }); err != nil {
			return prep, err
		}
	}
	var tip string
	if w.Head == "" || job.Task.Behind {
		if tip, err = Tip(ctx, h.repo(), job); err != nil {
			return prep, err
		}
	}
	if w.Head == "" {
		if err := h.startAt(ctx, job, &w, tip); err != nil {
			return prep, err
		}
		tip, prep.Start.Saved = w.Base, w.Saved
		event := fmt.Sprintf("starts on %s at %s", w.Branch, git.Short(w.Head))
		err = h.pinBase(w, event, git.MoveRef(git.BranchRef(w.Branch), w.Head, ""), git.SetRef(pin(w, "head"), w.Head))
	} else {
		prep.Merge, prep.Start.Saved = tip, w.Saved
		err = h.revive(ctx, w)
	}

	prep.Variables, prep.Setup = h.pool.Environ(job, work.Worker{Number: w.Number, Base: cmp.Or(tip, w.Base)}), keeper.SetupOf(job.Policy)
	prep.Start.Commit, prep.Start.Branch, prep.Start.Base = w.Head, w.Branch, w.Base
	return prep, err
}

// startOf says what a job's tree holds, besides its commits.
func (p *Pool) startOf(ctx context.Context, job work.Job) (s worktree.Start, err error) {
	s.Source, err = worktree.ReadSource(ctx, p.Home.Project(), job)
	if s.Target = job.Task.Target; job.Task.ByAgent() {
		s.Source.Includes = slices.Concat(s.Source.Includes, job.Policy.Instructions)
	}
	if job.Policy.Setup != nil {
		s.Inputs = job.Policy.Setup.Inputs
	}
	return s, err
}

// Environ is the environment of a worker's tree.
func (p *Pool) Environ(job work.Job, w work.Worker) keeper.Variables {
	return keeper.Environ(p.Home, job, checkSlots+int(w.Number%(project.Slots-checkSlots)), w.Base)
}

// pinBase records the commit that the tree borrows, and keeps it under a ref.
func (h *Hold) pinBase(w work.Worker, event string, more ...git.RefUpdate) error {
	err := h.pool.update(w, work.WorkerEvent, event, func(stored *work.Worker) { stored.Base, stored.Head, stored.Origin = w.Base, w.Head, w.Origin })
	if err != nil {
		return err
	}
	return h.repo().UpdateRefs("orch: start "+w.Session, append(more, git.SetRef(pin(w, "base"), w.Base))...)
}

// revive makes a worker's branch again if it has gone, and its pin if a crash came between the two.
func (h *Hold) revive(ctx context.Context, w work.Worker) error {
	branch, err := h.repo().Branch(ctx, w.Branch)
	switch {
	case err != nil:
		return err
	case branch.Commit == "":
		return h.pinBase(w, "", git.MoveRef(branch.Name, w.Head, ""))
	}
	return h.pinBase(w, "")
}

// Tip returns the commit that a job builds on: its target's, or with no target the one it was created at.
func Tip(ctx context.Context, repo git.Repo, job work.Job) (string, error) {
	if job.Task.Target == "" {
		return job.Policy.Head, nil
	}
	tip, err := repo.Resolve(ctx, git.BranchRef(job.Task.Target))
	if err == nil && tip == "" {
		err = fmt.Errorf("the target branch %s no longer exists; create it again", job.Task.Target)
	}
	return tip, err
}
