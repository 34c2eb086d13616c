// Package promote lands accepted work on its target, one task at a time. The target
// moves only to a tree that passed its checks, and nothing is ever pushed.
package promote

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"time"

	"orch/internal/api"
	"orch/internal/fault"
	"orch/internal/git"
	"orch/internal/mail"
	"orch/internal/project"
	"orch/internal/store"
	"orch/internal/verify"
	"orch/internal/work"
)

// Promoter is the project's promote queue.
type Promoter struct {
	db       *store.DB
	project  project.Project
	verifier *verify.Verifier
	turn     chan struct{} // held during a promote
}

// New returns a Promoter.
func New(db *store.DB, p project.Project, v *verify.Verifier) *Promoter {
	return &Promoter{db: db, project: p, verifier: v, turn: make(chan struct{}, 1)}
}

// Serve promotes the tasks that `orch run` has queued, in the order of their acceptance, until ctx ends.
func (p *Promoter) Serve(ctx context.Context) {
	for ctx.Err() == nil {
		changed := p.db.Changed(store.Work)
		next, err := store.Read(p.db, func(r *store.Reader) ([]work.Task, error) { return r.Tasks(`queued ORDER BY moved LIMIT 1`) })
		if err == nil && len(next) > 0 {
			if _, err = p.promote(ctx, next[0].ID, nil, ""); err == nil {
				continue
			}
		}
		var retry <-chan time.Time
		if err != nil && ctx.Err() == nil {
			log.Printf("cannot promote: %v", err)
			changed, retry = nil, time.After(time.Second)
		}
		select {
		case <-changed:
		case <-retry:
		case <-ctx.Done():
		}
	}
}

// Promote lands the named workers' work. One that cannot land does not hold up the rest.
func (p *Promoter) Promote(ctx context.Context, from api.Caller, req api.PromoteRequest) (result api.Promotions, err error) {
	if len(req.Sessions) == 0 {
		return result, fault.New(fault.Usage, "no session is named").Then("see what is accepted with `orch status`")
	}
	tasks, err := store.Read(p.db, func(r *store.Reader) (ids []int64, _ error) {
		for _, session := range req.Sessions {
			w, err := r.Worker(session)
			if err != nil {
				return nil, err
			}
			ids = append(ids, w.Task)
		}
		return ids, nil
	})
	for _, id := range tasks {
		promotion, err := p.promote(ctx, id, &from, req.Target)
		if err != nil {
			return result, err
		}
		result.Promotions = append(result.Promotions, promotion)
	}
	return result, err
}

// promote takes one task through the queue, for a caller or, with none, for its Run.
// Why the task did not land is in the Promotion; an error is orch's own failure.
func (p *Promoter) promote(ctx context.Context, id int64, from *api.Caller, target string) (api.Promotion, error) {
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return api.Promotion{}, ctx.Err()
	}
	if err := p.Recover(context.WithoutCancel(ctx)); err != nil { // the disk may have been full
		return api.Promotion{}, err
	}
	for {
		if promotion, err := p.try(ctx, id, from, target); !errors.Is(err, store.ErrMoved) {
			return promotion, err
		}
	}
}

// try returns store.ErrMoved if the task was cancelled, paused or sent back meanwhile.
func (p *Promoter) try(ctx context.Context, id int64, from *api.Caller, target string) (api.Promotion, error) {
	job, step, cancel, err := p.db.WatchJob(ctx, id)
	defer cancel()
	if err != nil || from == nil && !job.Task.Queued {
		return api.Promotion{}, err
	}
	if from != nil && job.Env == nil {
		job.Env = from.Env
	}
	if job.Task.Target == "" {
		job.Task.Target = target
	}
	promotion := api.Promotion{Session: job.Task.Session, Target: job.Task.Target, Commit: job.Task.Landed}
	switch job.Task.State {
	case work.Promoted:
		promotion.Note = "it was already promoted"
		return promotion, nil
	case work.Done:
		promotion.Note = "nothing to promote: it changed no file"
		return promotion, nil
	}
	if promotion.Error = refusal(job.Task, from, target); promotion.Error != nil {
		return promotion, nil
	}

	if err = p.landSource(step, job, from); err == nil {
		promotion.Commit, err = p.land(step, job)
	}
	switch {
	case err == nil:
		promotion.Note = strings.Trim(p.leftBehind(ctx, job)+"; "+p.unpushed(ctx, job, promotion.Commit), "; ")
		return promotion, nil
	case ctx.Err() != nil:
		return promotion, ctx.Err()
	case errors.Is(err, errUnrecorded) || fault.Is(err, fault.BadStore):
		return promotion, err
	case step.Err() != nil || errors.Is(err, store.ErrMoved):
		return promotion, store.ErrMoved
	}
	promotion.Error, err = p.turnAway(id, err)
	return promotion, err
}

func refusal(t work.Task, from *api.Caller, target string) *fault.Error {
	switch {
	case t.State != work.Accepted:
		return fault.New(fault.Failed, "its task is %s, not accepted", t.State).
			Then("see why with `orch task show %s`", work.ShellWord(t.Key))
	case t.Target == "":
		return fault.New(fault.Usage, "it was dispatched from a detached HEAD, so it has no target").Then("%s", t.Next())
	case target != "" && target != t.Target:
		return fault.New(fault.Usage, "its target is %s, not %s", t.Target, target).Then("leave out --target")
	case t.Guarded && (from == nil || from.Role != api.Operator):
		return fault.New(fault.Denied, "it changes a protected path, which only the operator may land (%s)", t.Reason).
			Then("ask the user to review it and run `%s`", t.Next())
	}
	return nil
}

// behind is a failure that the worker can mend, once it has the target's new work.
type behind struct {
	cause    *fault.Error
	feedback string
}

func (b *behind) Error() string { return b.cause.Message }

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
func (p *Promoter) leftBehind(ctx context.Context, job work.Job) string {
	w, err := store.Read(p.db, func(r *store.Reader) (work.Worker, error) { return r.Worker(job.Task.Session) })
	if err != nil {
		return ""
	}
	if tip, _ := p.project.Repo(job.Env).Resolve(ctx, git.BranchRef(w.Branch)); tip != "" && tip != job.Task.Commit {
		return fmt.Sprintf("%s has moved since its verdict; only the checked commit %s landed", w.Branch, git.Short(job.Task.Commit))
	}
	return ""
}

// unpushed warns that a landing points submodules at commits which others may be unable to fetch.
func (p *Promoter) unpushed(ctx context.Context, job work.Job, landed string) string {
	if !job.Task.Guarded { // a moved pointer always is
		return ""
	}
	changes, _ := p.project.Repo(job.Env).Diff(ctx, landed+"^", landed)
	var moved []string
	for _, c := range changes {
		if c.Submodule {
			moved = append(moved, c.Path+" at "+git.Short(c.Object))
		}
	}
	if len(moved) == 0 {
		return ""
	}
	return fmt.Sprintf("it points the submodule %s, which may be on this machine alone; run `git submodule update`, and push there before you push %s", work.List(moved), job.Task.Target)
}
