package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"orch/internal/git"
	"orch/internal/keeper"
	"orch/internal/proc"
	"orch/internal/project"
	"orch/internal/store"
	"orch/internal/wire"
	"orch/internal/work"
	"orch/internal/worktree"
)

// checkSlots are the port slots of check trees. Workers take the rest in turn.
const checkSlots = 256

// Hold is sole use of one worker, from its start until it is released.
type Hold struct {
	pool    *Pool
	session string
	job     work.Job
	tether  *tether // while it has a place on another machine
}

// Hold waits for sole use of a job's worker.
func (p *Pool) Hold(ctx context.Context, job work.Job) (*Hold, error) {
	for busy := p.take(job.Task.Session); busy != nil; busy = p.take(job.Task.Session) {
		select {
		case <-busy:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	h := &Hold{pool: p, session: job.Task.Session, job: job}
	h.job.Env = envOf(job)
	if w, err := h.Worker(); err == nil && w.Site != "" && w.State.Live() {
		_ = h.tie(w) // its keeper may be waiting to be heard. Link says what went wrong
	}
	return h, nil
}

// envOf is a job's environment or, if a reboot has removed that, the hub's own, since the work must still be saved.
func envOf(job work.Job) proc.Env {
	if job.Env == nil {
		return os.Environ()
	}
	return job.Env
}

// Worker returns the worker as it is stored.
func (h *Hold) Worker() (work.Worker, error) { return h.pool.load(h.session) }

func (h *Hold) repo() git.Repo { return h.pool.Home.Project().Repo(h.job.Env) }

// Link returns the link to the worker's keeper, and starts one if it has none.
func (h *Hold) Link(ctx context.Context) (*keeper.Link, error) {
	p := h.pool
	if link := p.Link(h.session); link != nil {
		return link, nil
	}
	w, err := h.Worker()
	if err := cmp.Or(err, p.ours(w)); err != nil {
		return nil, err
	}
	if w.On != "" {
		return h.farLink(ctx, w)
	}
	spec := p.spec(w)
	spec.Variables = p.Environ(h.job, w) // one that replaces a dead keeper may get a turn with no Prepare
	spec.Checkout = h.job.Policy.Checkout
	link, err := p.Launcher.Attach(spec, p.mux(w))
	if errors.Is(err, keeper.ErrGone) {
		if !w.State.Live() { // stored first, so that the next hub looks for the keeper
			if err := p.update(w, work.WorkerEvent, "", func(w *work.Worker) { w.State, w.Kept = work.WorkerStarting, false }); err != nil {
				return nil, err
			}
		}
		link, err = p.Launcher.Start(ctx, spec, p.mux(w))
	}
	p.setLink(h.session, link)
	return link, err
}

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

// Import brings a sealed commit into the project, and moves the worker's branch to it.
func (h *Hold) Import(ctx context.Context, commit string) (work.Worker, error) {
	var link *keeper.Link
	w, err := h.Worker()
	if err == nil && w.On == "" { // or else it came when it was sealed
		link, err = h.Link(ctx)
	}
	if err != nil {
		return w, err
	}
	return w, h.pool.bringHome(ctx, h.repo(), link, w, commit, kept{name: sealedPin, commit: commit})
}

// Release stops the worker's processes, saves its work under refs, and ends its keeper.
// A tree on this machine stays as it is.
func (h *Hold) Release(ctx context.Context) error {
	defer h.pool.letGo(h.session)
	defer h.untie()
	w, err := h.Worker()
	if err != nil || !w.State.Live() {
		return err
	}
	if w.On != "" {
		return h.releaseFar(ctx, w)
	}
	last, err := h.stop(ctx)
	for deaths := 0; (keeper.Died(err) || errors.Is(err, keeper.ErrSilent)) && deaths < 10 && ctx.Err() == nil; deaths++ {
		if err = keeper.EndAll(h.pool.spec(w)); err == nil {
			proc.Within(project.Settling, ctx.Done())
			last, err = h.stop(ctx)
		}
	}
	if ctx.Err() != nil {
		return ctx.Err() // the next hub finishes this
	}
	if link := h.pool.Link(h.session); link != nil {
		link.Exit()
	}
	h.pool.setLink(h.session, nil)

	if err != nil {
		if doubt := h.pool.Doubt(ctx, w); doubt != "" { // it stays live, so that nothing else starts in its tree
			unknown := work.Health{Condition: work.Uncertain, Evidence: fmt.Sprintf("%s: %v", doubt, err)}
			return errors.Join(err, h.pool.update(w, work.HealthEvent, "", func(w *work.Worker) { w.Health = unknown }))
		}
	}
	return h.stopped(w, last, w.Path, err)
}

// stopped records that the worker has no process. unsaved is why its work is only where it was done, if it is.
func (h *Hold) stopped(w work.Worker, last keeper.Status, where string, unsaved error) error {
	kind, event := work.StopEvent, "its worker has stopped"
	if unsaved != nil {
		kind, event = work.WorkerEvent, fmt.Sprintf("stopped; its work is only in %s, because saving it failed: %v", where, unsaved)
	}
	return h.pool.update(w, kind, event, func(w *work.Worker) {
		last.Update(w)
		w.State, w.PID, w.Health = work.WorkerStopped, 0, work.Health{}
	})
}

func (h *Hold) stop(ctx context.Context) (keeper.Status, error) {
	link, err := h.Link(ctx)
	if err != nil {
		return keeper.Status{}, err
	}
	if !link.Answers(ctx) {
		return keeper.Status{}, keeper.ErrSilent
	}
	return h.save(ctx, link)
}

// save ends the worker's processes, and brings its work home.
func (h *Hold) save(ctx context.Context, link *keeper.Link) (keeper.Status, error) {
	w, err := h.Worker()
	if err != nil {
		return keeper.Status{}, err
	}
	last, err := keeper.Stop.Call(ctx, link.Peer, wire.None{})
	if err != nil || w.Head == "" {
		return last, err
	}
	if teardown := h.job.Policy.Teardown; teardown != nil {
		if result, err := keeper.Teardown.Call(ctx, link.Peer, *teardown); err != nil {
			return last, err
		} else if !result.OK() {
			_ = h.pool.update(w, work.CheckEvent, result.String()+": "+work.LastLine(result.Output), func(*work.Worker) {}) // the work must be saved even so
		}
	}
	saved, err := keeper.Snapshot.Call(ctx, link.Peer, w.Base)
	switch {
	case err != nil:
		return last, err
	case saved.Missing && w.Head == w.Base: // the tree was never made, so its branch would be a stray
		return last, dropBranch(ctx, h.repo(), w)
	case saved.Missing:
		return last, nil
	}
	return last, h.pool.bringHome(ctx, h.repo(), link, w, saved.Head, keptAs(savedPin, saved))
}
