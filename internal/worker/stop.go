package worker

import (
	"context"
	"errors"
	"fmt"

	"orch/internal/keeper"
	"orch/internal/proc"
	"orch/internal/project"
	"orch/internal/wire"
	"orch/internal/work"
)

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
