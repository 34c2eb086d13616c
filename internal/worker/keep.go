package worker

import (
	"context"

	"orch/internal/api"
	"orch/internal/fault"
	"orch/internal/store"
	"orch/internal/work"
)

// Retain keeps a worker's tree from any prune, until it is released.
func (p *Pool) Retain(_ context.Context, _ api.Caller, req api.SessionRef) (api.Pruning, error) {
	defer p.Still()()
	w, err := p.load(req.Session)
	if err != nil {
		return api.Pruning{}, err
	}
	if w.State == work.WorkerPruned {
		return api.Pruning{}, fault.New(fault.WrongState, "the tree of %s has been pruned", w.Session).Then("bring it back first, with `orch worktree restore %s`", w.Session)
	}
	return api.Pruning{Session: w.Session, Reason: retained}, p.update(w, work.WorkerEvent, "retained", func(w *work.Worker) { w.Retained = true })
}

const retained = "it is retained, until `orch worker release`"

// Release is done with a worker whose task has ended. Its tree goes if all its work has landed.
func (p *Pool) Release(ctx context.Context, from api.Caller, req api.SessionRef) (api.Pruning, error) {
	w, job, err := p.loadWithJob(req.Session)
	if err != nil {
		return api.Pruning{}, err
	}
	if t := job.Task; t.Busy() || t.State == work.Waiting || t.State == work.Ready {
		return api.Pruning{}, fault.New(fault.Kept, "%s cannot be released: its task is %s", w.Session, t.State).
			Then("wait for its verdict, or end it with `orch worker stop %s`", w.Session)
	}
	if w.State.Live() {
		return api.Pruning{}, fault.New(fault.Kept, "%s cannot be released: it is not proved dead", w.Session).Then("orch worker show %s", w.Session)
	}
	if err := p.update(w, work.WorkerEvent, "released", func(w *work.Worker) { w.Retained = false }); err != nil {
		return api.Pruning{}, err
	}
	outcome, err := p.prune(context.WithoutCancel(ctx), w.Session, from, api.PruneRequest{})
	outcome.Session = w.Session
	return outcome, err
}

// Reuse gives a new task to a worker whose last one has succeeded. It keeps its tree and its conversation.
func (p *Pool) Reuse(tx *store.Tx, t *work.Task, session string) (work.Worker, error) {
	w, err := tx.Worker(session)
	if err != nil {
		return w, err
	}
	last, err := tx.Task(w.Task)
	switch {
	case err != nil:
		return w, err
	case !last.State.Succeeded():
		return w, fault.New(fault.WrongState, "%s cannot be reused: its task %s is %s", session, last.Key, last.State).
			Then("promote that first, or send it back with `orch task retry %s --note TEXT`", work.ShellWord(last.Key))
	case p.Seated(last.Seat):
		return w, fault.New(fault.WrongState, "%s cannot be reused: a seat is open in its tree", session).Then("close that first")
	case last.Agent != t.Agent || last.Target != t.Target:
		return w, fault.New(fault.Usage, "%s can be reused only with the same agent, and the target %s", session, last.Target).Then("name those, or dispatch a new worker")
	}
	t.Session, t.Behind = session, true
	if err := tx.Exec(`UPDATE worker SET task = ? WHERE id = ?`, t.ID, w.ID); err != nil {
		return w, err
	}
	return w, tx.SaveTask(t)
}
