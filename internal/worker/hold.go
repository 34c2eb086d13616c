package worker

import (
	"cmp"
	"context"
	"errors"
	"os"

	"orch/internal/git"
	"orch/internal/keeper"
	"orch/internal/proc"
	"orch/internal/work"
)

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
