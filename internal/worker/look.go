package worker

import (
	"cmp"
	"context"
	"os"

	"orch/internal/api"
	"orch/internal/fault"
	"orch/internal/keeper"
	"orch/internal/work"
)

func (p *Pool) withTree(session string) (w work.Worker, job work.Job, err error) {
	if w, job, err = p.loadWithJob(session); err != nil {
		return w, job, err
	}
	if w.On != "" && w.State.Live() {
		return w, job, fault.New(fault.WrongState, "the tree of %s is on %s", session, w.Where()).Then("once it has stopped, bring it here with `orch worktree restore %s`", session)
	}
	if _, err := os.Stat(w.Path); err != nil {
		return w, job, fault.New(fault.WrongState, "%s has no tree now", session).Then("orch worktree restore %s", session)
	}
	return w, job, p.ours(w)
}

// Locate says how to run something in a worker's tree, as its worker would.
func (p *Pool) Locate(_ context.Context, from api.Caller, req api.SessionRef) (keeper.Spec, error) {
	w, job, err := p.withTree(req.Session)
	job.Env = from.Env
	return keeper.Spec{Home: p.Home, Tree: w.Path, Variables: p.Environ(job, w), Checkout: job.Policy.Checkout}, err
}

// Captured is a worker's files as a commit. That may have stray commits among its parents, so the worker's own history is Head's.
type Captured struct{ Commit, Head, Base string }

// Capture returns a worker's job, and a commit that the project has of its work as it stands. No ref keeps that.
func (p *Pool) Capture(ctx context.Context, from api.Caller, session string) (job work.Job, c Captured, err error) {
	w, job, err := p.loadWithJob(session)
	if job.Env = from.Env; err != nil || job.Task.Commit != "" {
		return job, Captured{job.Task.Commit, job.Task.Commit, w.Base}, err
	}
	if w.On != "" && w.Head != "" && p.FarLink(w) == nil {
		return job, Captured{cmp.Or(w.Saved, w.Head), w.Head, w.Base}, outOfSight(w)
	}
	if _, _, err := p.withTree(session); err != nil && p.FarLink(w) == nil {
		return job, c, err
	}
	link := p.Link(session)
	if link == nil {
		if p.take(session) != nil {
			return job, c, fault.New(fault.WrongState, "%s is starting or stopping", session).Then("try again in a moment")
		}
		defer p.letGo(session)
		if link, err = p.borrow(ctx, w, from.Env); err != nil {
			return job, c, err
		}
		defer link.Exit()
	}
	saved, err := keeper.Snapshot.Call(ctx, link.Peer, w.Base)
	if c = (Captured{cmp.Or(saved.Commit, saved.Head), saved.Head, w.Base}); err == nil {
		err = copyObjects(ctx, p.Home.Project().Repo(from.Env), link, []string{c.Commit, c.Head}, []string{w.Head, w.Base})
	}
	return job, c, err
}
