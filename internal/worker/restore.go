package worker

import (
	"context"
	"os"

	"orch/internal/api"
	"orch/internal/fault"
	"orch/internal/work"
)

// Restore brings back the branch and the tree of a worker that has ended, as they were last saved. It runs no set-up.
func (p *Pool) Restore(ctx context.Context, from api.Caller, req api.SessionRef) (api.Restored, error) {
	defer p.Still()()
	w, job, err := p.loadWithJob(req.Session)
	if err != nil {
		return api.Restored{}, err
	}
	if w.Head == "" {
		return api.Restored{}, fault.New(fault.WrongState, "%s never had a tree", w.Session).Then("orch task show %s", work.ShellWord(job.Task.Key))
	}
	if w.State.Live() || job.Task.Busy() || p.take(w.Session) != nil {
		return api.Restored{}, fault.New(fault.Kept, "%s cannot be restored: its worker is active", w.Session).Then("end it first, with `orch worker stop %s`", w.Session)
	}
	defer p.letGo(w.Session)

	_, missing := os.Stat(w.Path)
	if w.Site != "" {
		return api.Restored{}, fault.New(fault.Kept, "%s cannot be restored: its tree is still on %s", w.Session, w.Where()).
			Then("run its task again or, to give that tree up, run `orch worktree prune --force %s`", w.Session)
	}
	job.Env, job.Task.Behind, job.Policy.Setup = from.Env, false, nil
	link, err := p.borrow(ctx, w, from.Env)
	if err != nil {
		return api.Restored{}, err
	}
	defer link.Exit()
	prep, err := (&Hold{pool: p, session: w.Session, job: job}).preparation(ctx, job)
	if prep.Attachments = nil; err == nil { // no worker is there to read them
		_, err = link.Prepare(ctx, p.Home.Project().Repo(from.Env), prep)
	}
	if err != nil {
		return api.Restored{}, err
	}
	result := api.Restored{Session: w.Session, Branch: w.Branch, Path: w.Path, Made: missing != nil}
	return result, p.update(w, work.WorkerEvent, "restored", func(w *work.Worker) {
		w.On = ""
		w.State, w.Kept = work.WorkerStopped, job.Task.State.Succeeded() // or it would be released again at once
	})
}
