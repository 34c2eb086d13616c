package hub

import (
	"cmp"
	"context"
	"os"

	"orch/internal/api"
	"orch/internal/status"
	"orch/internal/work"
)

// These operations take more than one capability, or are about the hub itself.

func (h *hub) view() status.Viewer {
	return status.Viewer{DB: h.db, Home: h.home, Seats: h.seats, Pool: h.workers}
}

func (h *hub) stopWorker(ctx context.Context, from api.Caller, req api.SessionRef) (api.WorkerDetail, error) {
	if err := h.scheduler.StopWorker(ctx, from, req); err != nil {
		return api.WorkerDetail{}, err
	}
	return h.view().Worker(ctx, from, req)
}

func (h *hub) settleWorker(ctx context.Context, from api.Caller, req api.SettleRequest) (result api.Settled, err error) {
	if err := h.scheduler.Settle(ctx, from, req); err != nil {
		return result, err
	}
	if req.Destroy {
		pruned, err := h.workers.Prune(ctx, from, api.PruneRequest{Sessions: []string{req.Session}, Force: true})
		if err != nil {
			return result, err
		}
		result.Pruning = &pruned.Worktrees[0]
	}
	result.WorkerDetail, err = h.view().Worker(ctx, from, api.SessionRef{Session: req.Session})
	return result, err
}

func (h *hub) releaseWorker(ctx context.Context, from api.Caller, req api.SessionRef) (api.Pruning, error) {
	if err := h.workers.Unwatched(req.Session); err != nil {
		return api.Pruning{}, err
	}
	if err := h.scheduler.Dismiss(ctx, req.Session); err != nil {
		return api.Pruning{}, err
	}
	return h.workers.Release(ctx, from, req)
}

func (h *hub) surveyTrees(ctx context.Context, from api.Caller, req api.None) (api.Trees, error) {
	trees, err := h.workers.Survey(ctx, from, req)
	return trees, cmp.Or(err, h.radar.Survey(ctx, from, trees.Worktrees))
}

func (h *hub) takeChair(ctx context.Context, from api.Caller, req api.SeatRequest) (api.Seated, error) {
	seated, err := h.seats.TakeChair(ctx, from, req)
	if err == nil {
		err = h.scheduler.Branch(ctx, from, req.Target)
	}
	if err == nil {
		next := work.Task{Target: cmp.Or(seated.Target, from.Order.Target)}
		h.workers.Expect(work.Job{Task: next, Policy: from.Order.Policy, Env: from.Env}, seated.Seat.ID)
	}
	return seated, err
}

func (h *hub) describe(context.Context, api.Caller, api.None) (api.Hub, error) {
	return api.Hub{Running: true, PID: os.Getpid()}, nil
}

func (h *hub) retire(context.Context, api.Caller, api.None) (api.Hub, error) {
	h.standby.retire(h.workers.Keepers())
	h.stop()
	return api.Hub{PID: os.Getpid()}, nil
}
