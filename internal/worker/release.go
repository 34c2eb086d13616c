package worker

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"orch/internal/api"
	"orch/internal/keeper"
	"orch/internal/store"
	"orch/internal/work"
)

// releaseBacklog is how many promoted workers may pile up while starts and landings go first.
const releaseBacklog = 32

// promoted lists the stopped workers whose task, or the task that they reviewed, has landed.
func promoted(r *store.Reader) ([]string, error) {
	return store.All(r, store.Value[string], `SELECT worker.session FROM worker INDEXED BY worker_releasable
		CROSS JOIN task own ON own.id = worker.task CROSS JOIN task ON task.id = iif(own.reviews, own.reviews, own.id)
		WHERE worker.state = 'stopped' AND NOT kept AND NOT retained AND task.state = 'promoted'`)
}

func anyoneWaits(r *store.Reader) (bool, error) {
	if starting, err := anyStarting(r); starting || err != nil {
		return starting, err
	}
	return store.One(r, store.Value[bool], `SELECT EXISTS (SELECT 1 FROM task INDEXED BY task_queued WHERE queued)`)
}

// releasePromoted prunes the workers whose work has landed, just as an unforced prune would.
func (p *Pool) releasePromoted(ctx context.Context) (next again, err error) {
	sessions, err := store.Read(p.DB, promoted)
	for i, session := range sessions {
		if waits, readErr := store.Read(p.DB, anyoneWaits); readErr != nil || ctx.Err() != nil || waits && len(sessions)-i < releaseBacklog {
			return again{atEvent: true}, errors.Join(err, readErr)
		}
		inUse := true
		_, failure := p.withPruner(ctx, session, api.Caller{Env: os.Environ()}, func(pr *pruner) (api.Pruning, error) {
			inUse = false
			return api.Pruning{}, pr.release(context.WithoutCancel(ctx))
		})
		next.atEvent, err = next.atEvent || inUse && failure == nil, errors.Join(err, failure)
	}
	return next, err
}

// release looks at a tree once. One that must stay is left to the user from then on.
func (p *pruner) release(ctx context.Context) error {
	if due, err := store.Read(p.pool.DB, promoted); err != nil || !slices.Contains(due, p.worker.Session) {
		return err // it has been restored, reused or retried meanwhile
	}
	// Nobody has asked for this removal, so it must not take what a person has put there since.
	stopped, err := store.Read(p.pool.DB, func(r *store.Reader) ([]int64, error) {
		return store.All(r, store.Value[int64], `SELECT at FROM event WHERE run = ? AND task = ? AND kind = ? ORDER BY seq DESC LIMIT 1`, p.job.Task.Run, p.job.Task.Key, work.StopEvent)
	})
	if err != nil {
		return err
	}
	if p.event = work.ReleaseEvent; len(stopped) > 0 {
		p.since = time.UnixMilli(stopped[0] + 1)
	}
	outcome, err := p.run(ctx, api.PruneRequest{})
	switch {
	case keeper.Died(err):
		return err
	case err != nil:
		outcome.Reason = err.Error()
	case outcome.Removed:
		return nil
	}
	return p.pool.update(p.worker, p.event, "its tree is kept, because "+outcome.Reason, func(w *work.Worker) { w.Kept = true })
}

// Still keeps any tree from being removed, until the caller calls done.
func (p *Pool) Still() (done func()) {
	p.pruning.RLock()
	return p.pruning.RUnlock
}
