package worker

import (
	"cmp"
	"context"
	"fmt"

	"orch/internal/git"
	"orch/internal/store"
	"orch/internal/work"
)

// startAt sets where a new worker starts: at its target's tip, or on the work or the ref that its task names.
func (h *Hold) startAt(ctx context.Context, job work.Job, w *work.Worker, tip string) error {
	w.Base, w.Head = tip, tip
	from := job.Definition.FromCommit
	if job.Definition.FromTask != 0 {
		other, err := store.Read(h.pool.DB, func(r *store.Reader) (other work.Worker, err error) {
			t, err := r.Task(job.Definition.FromTask)
			if err != nil || t.State.Succeeded() && !job.Definition.ReadOnly || t.Session == "" {
				return other, err
			}
			if other, err = r.Worker(t.Session); t.Commit != "" {
				other.Head, other.Saved = t.Commit, ""
			}
			return other, err
		})
		if err != nil {
			return err
		}
		if from = other.Head; !job.Definition.ReadOnly {
			w.Saved = other.Saved
		}
	}
	if from == "" || from == tip {
		return nil
	}
	fork, err := h.repo().MergeBase(ctx, tip, from)
	if err == nil && fork == "" {
		err = fmt.Errorf("%s shares no history with %s", job.Definition.From, cmp.Or(job.Task.Target, git.Short(tip)))
	}
	if w.Base, w.Head = fork, from; fork != from {
		w.Origin = from
	}
	return err
}
