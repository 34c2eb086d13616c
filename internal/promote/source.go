package promote

import (
	"context"
	"errors"

	"orch/internal/api"
	"orch/internal/fault"
	"orch/internal/git"
	"orch/internal/store"
	"orch/internal/work"
)

// landSource sees to the unlanded work that a task started on. That lands first and by itself,
// so that its own checks and guards hold. Only the operator can land work that rests on failed work.
func (p *Promoter) landSource(ctx context.Context, job work.Job, from *api.Caller) error {
	if job.Definition.FromTask == 0 {
		return nil
	}
	var source work.Task
	w, err := store.Read(p.db, func(r *store.Reader) (_ work.Worker, err error) {
		if source, err = r.Task(job.Definition.FromTask); err != nil {
			return work.Worker{}, err
		}
		return r.Worker(job.Task.Session)
	})
	if err != nil || source.State.Succeeded() || w.Origin == "" && !source.State.Stuck() {
		return err
	}
	if landed, _ := p.project.Repo(job.Env).IsAncestor(ctx, w.Origin, git.BranchRef(job.Task.Target)); landed {
		return nil
	}
	switch {
	case source.State.Stuck() || source.Target != job.Task.Target:
		if from != nil && from.Role == api.Operator {
			return nil
		}
		return fault.New(fault.Denied, "it holds the work of %s, which is %s and will not land here by itself", source.Key, source.State).
			Then("have the user review all of it with `orch diff %s`", work.ShellWord(w.Session))
	case from == nil:
		return fault.New(fault.Failed, "it holds the work of %s, which has not landed", source.Key)
	}
	first, err := p.try(ctx, source.ID, from, "")
	if err != nil || first.Error == nil {
		return err
	}
	return fault.New(first.Error.Code, "it holds the work of %s, which cannot land: %s", source.Key, first.Error.Message).Then("%s", first.Error.Next)
}

// queueHeirs queues the accepted tasks that started on one which has now landed.
func queueHeirs(tx *store.Tx, landed work.Task) error {
	heirs, err := tx.Tasks(`id IN (SELECT task FROM need WHERE needs = ? AND early) AND state = 'accepted' AND NOT queued AND NOT held`, landed.ID)
	for _, t := range heirs {
		run, runErr := tx.Run(t.Run)
		t.Queued = run.Promotes && t.SelfPromotes()
		err = errors.Join(err, runErr, tx.SaveTask(&t))
	}
	return err
}
