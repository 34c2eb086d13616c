// Package promote lands accepted work on its target, in batches, and takes it back. The
// target moves only to a tree that passed its checks, and nothing is ever pushed.
package promote

import (
	"context"
	"log"
	"slices"
	"time"

	"orch/internal/api"
	"orch/internal/fault"
	"orch/internal/project"
	"orch/internal/store"
	"orch/internal/verify"
)

// Promoter is the project's promote queue.
type Promoter struct {
	db       *store.DB
	project  project.Project
	verifier *verify.Verifier
	turn     chan struct{} // held during a promote or an undo
}

// New returns a Promoter.
func New(db *store.DB, p project.Project, v *verify.Verifier) *Promoter {
	return &Promoter{db: db, project: p, verifier: v, turn: make(chan struct{}, 1)}
}

// Serve promotes the tasks that `orch run` has queued, in the order of their acceptance, until ctx ends.
func (p *Promoter) Serve(ctx context.Context) {
	queued := func(r *store.Reader) ([]int64, error) {
		return store.All(r, store.Value[int64], `SELECT id FROM task WHERE queued ORDER BY moved LIMIT ?`, maxBatch)
	}
	for ctx.Err() == nil {
		changed := p.db.Changed(store.Work)
		next, err := store.Read(p.db, queued)
		if err == nil && len(next) > 0 {
			err = p.inTurn(ctx, func() (err error) {
				q := queue{Promoter: p}
				if q.waiting, err = store.Read(p.db, queued); err != nil { // more may have come while it waited
					return err
				}
				return q.drain(ctx)
			})
			if err == nil {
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
			if !slices.Contains(ids, w.Task) {
				ids = append(ids, w.Task)
			}
		}
		return ids, nil
	})
	if err != nil {
		return result, err
	}
	q := queue{Promoter: p, from: &from, target: req.Target, request: from.Request, waiting: slices.Clone(tasks)}
	err = p.inTurn(ctx, func() error { return q.drain(ctx) })
	for _, id := range tasks {
		if q.settled(id) {
			result.Promotions = append(result.Promotions, q.outcomes[id])
		}
	}
	return result, err
}

// inTurn runs fn while nothing else moves a target, and no landing is half made.
func (p *Promoter) inTurn(ctx context.Context, fn func() error) error {
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := p.Recover(context.WithoutCancel(ctx)); err != nil { // the disk may have been full
		return err
	}
	return fn()
}
