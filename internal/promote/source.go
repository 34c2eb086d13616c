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

// prerequisite returns the task that must land before an entry can, or 0, or why the entry cannot land.
// taken says which tasks are about to.
func (q *queue) prerequisite(ctx context.Context, e *entry, taken func(int64) bool) (int64, error) {
	if e.job.Env == nil {
		return 0, fault.New(fault.Failed, "its environment was in the runtime folder, which has been cleared")
	}
	if first, err := q.source(ctx, e, taken); first != 0 || err != nil {
		return first, err
	}
	undone, err := store.Read(q.db, func(r *store.Reader) ([]work.Task, error) {
		return r.Tasks(`id IN (SELECT needs FROM need WHERE task = ?) AND state NOT IN ('promoted', 'done')
			AND EXISTS (SELECT 1 FROM landed WHERE landed.task = task.id AND undone != '')`, e.job.Task.ID)
	})
	for _, t := range undone {
		switch {
		case taken(t.ID):
			return t.ID, nil
		case !t.State.Stuck() || !q.byOperator():
			return 0, fault.New(fault.Failed, "it needs %s, whose promote was undone", t.Key).Then("land that again")
		}
	}
	return 0, err
}

func (q *queue) byOperator() bool { return q.from != nil && q.from.Role == api.Operator }

// source sees to the unlanded work that a task started on. That lands in an earlier batch,
// so that its own checks and guards hold. Only the operator can land work that rests on failed work.
func (q *queue) source(ctx context.Context, e *entry, taken func(int64) bool) (int64, error) {
	job, w := e.job, e.worker
	if job.Definition.FromTask == 0 {
		return 0, nil
	}
	repo := q.project.Repo(job.Env)
	source, err := store.Read(q.db, func(r *store.Reader) (work.Task, error) { return r.Task(job.Definition.FromTask) })
	if err == nil && source.State == work.Promoted && source.Target == job.Task.Target {
		var holds bool
		if holds, err = repo.IsAncestor(ctx, source.Commit, job.Task.Commit); holds {
			e.inherited = source.Commit
		}
	}
	if err != nil || source.State.Succeeded() || w.Origin == "" && !source.State.Stuck() {
		return 0, err
	}
	if landed, _ := repo.IsAncestor(ctx, w.Origin, git.BranchRef(job.Task.Target)); landed {
		return 0, nil
	}
	switch refused := q.outcomes[source.ID].Error; {
	case source.State.Stuck() || source.Target != job.Task.Target:
		if q.byOperator() {
			return 0, nil
		}
		return 0, fault.New(fault.Denied, "it holds the work of %s, which is %s and will not land here by itself", source.Key, source.State).
			Then("have the user review all of it with `orch diff %s`", work.ShellWord(w.Session))
	case refused != nil:
		return 0, fault.New(refused.Code, "it holds the work of %s, which cannot land: %s", source.Key, refused.Message).Then("%s", refused.Next)
	case q.from == nil && !taken(source.ID) || q.settled(source.ID):
		return 0, fault.New(fault.Failed, "it holds the work of %s, which has not landed", source.Key)
	}
	return source.ID, nil
}

// queueHeirs queues the accepted tasks that started on one which has now landed.
func queueHeirs(tx *store.Tx, landed work.Task) error {
	heirs, err := tx.Tasks(`id IN (SELECT task FROM need WHERE needs = ? AND early) AND state = 'accepted' AND NOT queued AND NOT held`, landed.ID)
	for _, t := range heirs {
		run, runErr := tx.Run(t.Run)
		t.Queued = run.Lands(t)
		err = errors.Join(err, runErr, tx.SaveTask(&t))
	}
	return err
}
