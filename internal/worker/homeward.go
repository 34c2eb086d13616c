package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"orch/internal/awake"
	"orch/internal/failpoint"
	"orch/internal/fault"
	"orch/internal/git"
	"orch/internal/keeper"
	"orch/internal/proc"
	"orch/internal/remote"
	"orch/internal/wire"
	"orch/internal/work"
)

// leavePatience is how long a stop waits for a far worker's link, before it leaves the worker to a later try.
const leavePatience = 15 * time.Second

// Seal commits a worker's tree. A far one's commit is brought home at once, since its machine may not last.
func (p *Pool) Seal(ctx context.Context, link *keeper.Link, job work.Job, summary string) (work.Seal, error) {
	seal, err := keeper.Seal.Call(ctx, link.Peer, job.Task.CommitMessage(job.Task.Title, summary))
	if err != nil || !link.Far() || seal.Commit == "" {
		return seal, err
	}
	w, err := p.load(job.Task.Session)
	if err != nil {
		return seal, err
	}
	repo := p.Home.Project().Repo(envOf(job))
	if err := copyObjects(ctx, repo, link, []string{seal.Commit}, []string{w.Head, w.Base}); err != nil {
		return seal, err
	}
	failpoint.SealFetched.Pass()
	return seal, repo.UpdateRefs("orch: import "+w.Session, git.SetRef(pin(w, sealedPin), seal.Commit))
}

// Checkpoint brings a far worker's tree and transcript home, as they are at the end of a turn.
func (h *Hold) Checkpoint(ctx context.Context, link *keeper.Link) error {
	if !link.Far() {
		return nil
	}
	w, err := h.Worker()
	if err != nil {
		return err
	}
	return h.checkpoint(ctx, link, w, w.Base)
}

// checkpoint is given the commit that the tree builds on, which may be newer than the stored one.
func (h *Hold) checkpoint(ctx context.Context, link *keeper.Link, w work.Worker, base string) error {
	_, _ = link.Mirror(ctx) // the work matters more
	saved, err := keeper.Snapshot.Call(ctx, link.Peer, base)
	if err == nil && !saved.Missing {
		err = h.pool.bringHome(ctx, h.repo(), link, w, saved.Head, keptAs("turn", saved))
	}
	if err == nil || keeper.Died(err) || ctx.Err() != nil {
		return err
	}
	return h.pool.update(w, work.WorkerEvent, "its work could not be brought home yet: "+err.Error(), func(*work.Worker) {})
}

func nestedIn(ctx context.Context, link *keeper.Link) (string, error) {
	contents, err := keeper.Contents.Call(ctx, link.Peer, wire.None{})
	return contents.Nested, err
}

// errAway means that a far worker cannot be stopped now, and may be at work.
func errAway(w work.Worker, cause any) *fault.Error {
	return fault.New(fault.Unreachable, "%s cannot be reached: %v", w.Where(), cause)
}

// outOfSight refuses a look at a far tree that is out of reach, for which what last came home must not be taken.
func outOfSight(w work.Worker) error {
	if w.Site == "" || w.Health.Condition != work.Unreachable {
		return nil
	}
	return errAway(w, w.Health.Evidence).
		Then("try again once it answers; `git diff %s %s` shows what last came home", git.Short(w.Base), git.Short(cmp.Or(w.Saved, w.Head)))
}

// leave stops a far worker, brings its work home, and removes its place. If the work cannot be saved, the place stays.
func (h *Hold) leave(ctx context.Context, w work.Worker) (last keeper.Status, err error) {
	for tries := 0; ; tries++ {
		linking, cancel := awake.WithTimeout(ctx, leavePatience)
		if w.Head == "" && h.tether != nil { // nothing has been sent there, and it may be pending for ever
			cancel()
			return last, h.giveUp(ctx, w)
		}
		link, err := h.farLink(linking, w)
		if cancel(); err == nil {
			if last, err = h.save(ctx, link); err == nil {
				return last, h.clear(ctx, link, w)
			}
		}
		lost, isLost := errors.AsType[*remote.Lost](err)
		switch {
		case isLost && lost.Files && tries < 3:
			if err := h.reclaim(ctx, w); err != nil {
				return last, errAway(w, err)
			}
		case isLost && lost.Files:
			return last, err
		case isLost:
			return last, h.giveUp(ctx, w)
		case link == nil && fault.Is(err, fault.Unreachable):
			return last, err
		case link == nil:
			if now, _ := h.Worker(); now.Health.Condition == work.Pending {
				return last, h.giveUp(ctx, w)
			} else if awake.Expired(linking) {
				return last, errAway(w, now.Health.Evidence)
			}
			return last, errAway(w, err)
		case !keeper.Died(err):
			return last, err
		case tries >= 10 || proc.Within(mirrorGap, ctx.Done()):
			return last, errAway(w, err)
		}
	}
}

// clear ends a far keeper whose work is home, and removes its place unless that holds what no snapshot does.
func (h *Hold) clear(ctx context.Context, link *keeper.Link, w work.Worker) error {
	_, _ = link.Mirror(ctx)
	nested, _ := nestedIn(ctx, link) // it may have no tree
	if nested == "" {
		return h.giveUp(ctx, w)
	}
	link.Exit()
	_, err := h.tether.await(ctx)
	if lost, _ := errors.AsType[*remote.Lost](err); lost != nil && !lost.Files {
		return errors.Join(h.giveUp(ctx, w), h.pool.update(w, work.WorkerEvent, "the repository in "+nested+" went with its place", func(*work.Worker) {}))
	}
	return h.pool.update(w, work.WorkerEvent, fmt.Sprintf("%s stays on %s, since it holds another repository, in %s", link.Tree(), w.Where(), nested), func(*work.Worker) {})
}

// StandAside stops a far worker that has reported, so that checks can have its room. Another attempt gets a new place.
func (h *Hold) StandAside(ctx context.Context) error {
	w, err := h.Worker()
	if err != nil || !w.State.Live() {
		return err
	}
	if err := h.pool.update(w, work.WorkerEvent, "gives up its place, since checks have no room on "+w.Where(), func(*work.Worker) {}); err != nil {
		return err
	}
	return h.releaseFar(ctx, w)
}

// releaseFar is Release for a worker that is on another machine.
func (h *Hold) releaseFar(ctx context.Context, w work.Worker) (err error) {
	var last keeper.Status
	if w.Site != "" {
		last, err = h.leave(ctx, w)
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case fault.Is(err, fault.Unreachable): // it stays live, and is tried again
		return errors.Join(err, h.pool.update(w, work.HealthEvent, "", func(w *work.Worker) {
			if w.Health.Condition != work.Unreachable {
				w.Health = work.Health{Condition: work.Unreachable, Evidence: err.Error()}
			}
		}))
	}
	return h.stopped(w, last, w.Where(), err)
}
