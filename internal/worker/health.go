package worker

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"orch/internal/awake"
	"orch/internal/keeper"
	"orch/internal/work"
)

// observePatience is how long a person's look waits for a keeper.
const observePatience = 5 * time.Second

// Examine says how a worker is getting on at this moment. It has no Signs if it has no keeper that answers.
func (p *Pool) Examine(ctx context.Context, w work.Worker, t work.Task) (work.Health, *work.Signs) {
	link := p.Link(w.Session)
	switch {
	case !w.State.Live() && w.State != work.WorkerQueued:
		h := work.Health{Condition: work.Ended, Evidence: strings.TrimSuffix(fmt.Sprintf("its task is %s: %s", t.State, t.Reason), ": ")}
		if _, err := os.Stat(w.Path); err != nil && w.State != work.WorkerPruned && w.Head != "" && w.On == "" {
			h.Evidence += "; its folder is gone"
		}
		return h, nil
	case link == nil && w.On != "" && w.State != work.WorkerStarting && w.State != work.WorkerQueued:
		if !w.Health.Condition.OfPlace() {
			w.Health = work.Health{Condition: work.Unreachable, Evidence: "its link is being opened"}
		}
		return w.Health, nil
	case link == nil && p.spec(w).Lock.Taken() && w.State != work.WorkerStarting:
		return work.Health{Condition: work.Uncertain, Evidence: keeper.ErrSilent.Error()}, nil
	case t.Terminal && w.State == work.WorkerWorking:
		return cmp.Or(w.Health, work.Health{Condition: work.Progressing}), nil
	case link == nil || w.State != work.WorkerWorking || t.Seat != "":
		return w.Health, nil
	}
	ctx, cancel := awake.WithTimeout(ctx, observePatience)
	defer cancel()
	signs, err := keeper.Observe.Call(ctx, link.Peer, keeper.Observation{})
	if err != nil {
		return work.Health{Condition: work.Uncertain, Evidence: keeper.ErrSilent.Error()}, nil
	}
	if w.Health.Condition == work.Limited {
		return w.Health, &signs
	}
	return signs.Health(time.Now(), w.Health.Condition == work.Stalled), &signs
}

// Doubt says why a worker is not proved dead, or is "". The proof is that nobody holds its keeper's lock or bears its mark.
func (p *Pool) Doubt(ctx context.Context, w work.Worker) string {
	spec := p.spec(w)
	switch link := p.Link(w.Session); {
	case link != nil && link.Answers(ctx):
		return "it is alive, and " + string(w.State)
	case w.Site != "" && w.State.Live():
		return "it is on " + w.Where() + ", which does not answer"
	case spec.Lock.Taken():
		return keeper.ErrSilent.Error()
	}
	if left := keeper.Processes(spec); len(left) > 0 && p.ours(w) == nil {
		return fmt.Sprintf("its process %d still runs", left[0].PID)
	}
	return ""
}

// KeeperOf returns the pid of a session's keeper, or 0. The store need not know the session.
func (p *Pool) KeeperOf(session string) int {
	if lock := p.spec(work.Worker{Session: session}).Lock; lock.Taken() {
		return lock.Holder().PID
	}
	return 0
}
