package promote

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"orch/internal/api"
	"orch/internal/failpoint"
	"orch/internal/fault"
	"orch/internal/git"
	"orch/internal/mail"
	"orch/internal/store"
	"orch/internal/work"
)

// How much a worker is told of the tasks that landed before its own.
const (
	maxRivals = 3
	maxIntent = 2000 // bytes of each
)

// behind is a failure that the worker can mend, once it has the target's new work.
type behind struct {
	cause     *fault.Error
	feedback  string
	conflicts []string
}

func (b *behind) Error() string { return b.cause.Message }

// settle gives each task of a batch its outcome. It follows the move, so a worker that is sent back gets all that landed.
func (q *queue) settle(ctx context.Context, batch []*entry) error {
	for _, e := range batch {
		if task := e.job.Task; e.failure == nil {
			q.outcomes[task.ID] = api.Promotion{Session: task.Session, Target: task.Target, Commit: e.commit, Note: join(leftBehind(e), q.unpushed(ctx, e))}
		}
	}
	for _, e := range batch {
		if e.failure != nil {
			failpoint.BatchLanded.Pass()
			if err := q.refuse(ctx, e); err != nil {
				return err
			}
		}
	}
	return nil
}

// blame returns the entries to refuse for a landing that failed. If files of
// the user's were in the way, that is those which change them, and the rest go on.
func (q *queue) blame(ctx context.Context, batch []*entry, failure error) (blamed []*entry) {
	if o, ok := errors.AsType[*obstacle](failure); ok {
		for _, e := range batch {
			if e.failure != nil {
				continue
			}
			changes, _ := q.project.Repo(e.job.Env).Diff(ctx, e.parent, e.commit)
			if own := o.to(changes); len(own.paths) > 0 {
				e.failure, blamed = own, append(blamed, e)
			}
		}
	}
	if len(blamed) > 0 {
		return blamed
	}
	for _, e := range batch {
		e.failure = failure
	}
	return batch
}

// refuse settles an entry by its failure.
func (q *queue) refuse(ctx context.Context, e *entry) error {
	task := e.job.Task
	if b, ok := errors.AsType[*behind](e.failure); ok {
		b.feedback += q.intents(ctx, e, b.conflicts)
	}
	why, err := q.turnAway(task.ID, e.failure)
	if err == nil {
		q.outcomes[task.ID] = api.Promotion{Session: task.Session, Target: task.Target, Error: why}
	}
	return err
}

// intents tells a worker what the latest tasks that landed since its base were for: given paths, those that changed one.
func (p *Promoter) intents(ctx context.Context, e *entry, paths []string) string {
	commits, _ := p.project.Repo(e.job.Env).Mainline(ctx, git.BranchRef(e.job.Task.Target), []string{e.worker.Base}, paths[:min(len(paths), maxPaths)])
	text, _ := store.Read(p.db, func(r *store.Reader) (string, error) { // the worker can do without it
		rivals, err := store.All(r, store.Value[int64], `SELECT task FROM landed WHERE landed IN (SELECT value FROM json_each(?)) AND parent != landed AND task != ?
			GROUP BY task ORDER BY max(id) DESC LIMIT ?`, store.JSON(&commits), e.job.Task.ID, maxRivals)
		var b strings.Builder
		for _, id := range rivals {
			rival, err := r.Job(id)
			if err != nil {
				return "", err
			}
			intent := work.Clip(strings.TrimSpace(rival.Task.Title+"\n\n"+rival.Definition.Spec), maxIntent)
			fmt.Fprintf(&b, "\nThe task %s landed meanwhile. Keep its work whole. It is not yours to do, and was given as:\n%s", rival.Task.Key, work.Fenced(intent))
		}
		return b.String(), err
	})
	return text
}

// turnAway records why a task did not land, and sends it back to its worker if that can help.
func (p *Promoter) turnAway(id int64, failure error) (*fault.Error, error) {
	why := fault.From(failure)
	if why.Code == fault.Unknown { // nothing was changed, or land would have said so
		why = fault.New(fault.Failed, "%v", failure)
	}
	mendable, isBehind := errors.AsType[*behind](failure)
	if isBehind {
		why = mendable.cause
	}
	err := p.db.Write(func(tx *store.Tx) error {
		t, err := tx.TaskIn(id, work.Accepted)
		if err != nil {
			return err
		}
		if t.Queued && (!isBehind || !t.AttemptsLeft()) { // nobody is waiting for this answer
			if err := mail.Notify(tx, work.RunInbox(t.Run), "Task %s was not promoted: %q.", t.Key, why.Message); err != nil {
				return err
			}
		}
		t.Queued, t.Behind = false, isBehind
		if isBehind {
			t.Feedback = mendable.feedback
		}
		if isBehind && t.AttemptsLeft() {
			why.Next = "it has gone back to its worker; watch it with `orch status`"
			t.Held = false
			return tx.Move(&t, work.Ready, why.Message+"; back to its worker")
		}
		if why.Next != "" {
			why.Next += ", then "
		}
		why.Next += "run `" + t.Next() + "`"
		return tx.Restate(&t, "not promoted: "+why.Message)
	})
	return why, err
}

// leftBehind warns of commits on the worker's branch that came after the verdict.
func leftBehind(e *entry) string {
	if accepted := e.job.Task.Commit; e.branch != "" && e.branch != accepted {
		return fmt.Sprintf("%s has moved since its verdict; only the checked commit %s landed", e.worker.Branch, git.Short(accepted))
	}
	return ""
}

// unpushed warns that a landing points submodules at commits which others may be unable to fetch.
func (p *Promoter) unpushed(ctx context.Context, e *entry) string {
	if !e.job.Task.Guarded { // a moved pointer always is
		return ""
	}
	changes, _ := p.project.Repo(e.job.Env).Diff(ctx, e.parent, e.commit)
	var moved []string
	for _, c := range changes {
		if c.Submodule {
			moved = append(moved, c.Path+" at "+git.Short(c.Object))
		}
	}
	if len(moved) == 0 {
		return ""
	}
	return fmt.Sprintf("it points the submodule %s, which may be on this machine alone; run `git submodule update`, and push there before you push %s", work.List(moved), e.job.Task.Target)
}
