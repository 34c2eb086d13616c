package schedule

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"orch/internal/awake"
	"orch/internal/fault"
	"orch/internal/gate"
	"orch/internal/keeper"
	"orch/internal/mail"
	"orch/internal/proc"
	"orch/internal/project"
	"orch/internal/remote"
	"orch/internal/store"
	"orch/internal/wire"
	"orch/internal/work"
	"orch/internal/worker"
)

// How long a worker that has reported may take to end its turn. An agent says its last words then.
const (
	agentGrace   = 30 * time.Second
	commandGrace = 5 * time.Second
)

// maxDeaths is how often in a row a step is begun again because a process of orch's own was killed.
const maxDeaths = 10

// A supervisor takes one task from running to its verdict, and then releases its worker.
type supervisor struct {
	*Scheduler
	task   int64
	hold   *worker.Hold
	lease  *gate.Lease // nil if it needs none, or its keeper has it from an earlier hub
	done   chan struct{}
	deaths int
	losses int

	patient context.Context // ends when someone is waiting for the worker to stop
	hurry   context.CancelFunc
}

func newSupervisor(ctx context.Context, s *Scheduler, task int64) *supervisor {
	sup := &supervisor{Scheduler: s, task: task, done: make(chan struct{})}
	sup.patient, sup.hurry = context.WithCancel(ctx)
	return sup
}

// run does the step that the task's state calls for, again and again. A step is cut
// short when the task moves, whoever moved it, and is safe to begin again.
func (s *supervisor) run(ctx context.Context) {
	defer s.hurry()
	defer s.lease.Release()
	for ctx.Err() == nil {
		job, step, cancel, err := s.DB.WatchJob(ctx, s.task)
		finished := err == nil && !job.Task.State.Active()
		if finished {
			err = s.release(ctx, job)
		} else if err == nil {
			err = s.after(step, job, s.step(step, job))
		}
		cancel()
		if err != nil && !errors.Is(err, store.ErrMoved) && ctx.Err() == nil {
			log.Printf("task %s: %v", job.Task.Key, err)
			proc.Within(backoff, ctx.Done())
		}
		if finished {
			return
		}
	}
}

// after deals with how a step ended. A fault of the machine is never the worker's failure.
func (s *supervisor) after(ctx context.Context, job work.Job, err error) error {
	lost, isLost := errors.AsType[*remote.Lost](err)
	switch {
	case err == nil || errors.Is(err, store.ErrMoved) || ctx.Err() != nil:
		s.deaths = 0
		return nil //nolint:nilerr // the task has moved on, and the step no longer matters
	case fault.Is(err, fault.BadStore):
		return err
	case isLost && lost.Files:
		return s.replace(ctx, job, lost.Error(), "")
	case isLost:
		return s.replace(ctx, job, lost.Error(),
			"Your machine was lost, through no fault of yours. The worktree is as it was when your last turn ended; look at it before you go on.\n")
	case fault.Is(err, fault.Unreachable):
		return s.suspend(job.Task, strings.TrimSuffix(err.Error()+"; "+fault.From(err).Next, "; "))
	case s.hold != nil && s.hold.Far() && (errors.Is(err, wire.ErrClosed) || errors.Is(err, keeper.ErrGone)): // a cut link, however often, is no death
		proc.Within(project.Settling, ctx.Done())
		return nil
	case keeper.Died(err) && s.deaths < maxDeaths:
		s.deaths++
		proc.Within(project.Settling, ctx.Done())
		return nil
	case errors.Is(err, keeper.ErrSilent):
		return errors.Join(err, s.setHealth(job, work.Health{Condition: work.Uncertain, Evidence: err.Error()}, true))
	case fault.Is(err, fault.BadDisk):
		return s.suspend(job.Task, "its disk is full or read-only: "+work.LastLine(err.Error()))
	}
	return s.fail(job.Task, err)
}

// maxLosses is how often a worker's place may be lost before its task is held. The task itself may be what uses up the memory.
const maxLosses = 3

// replace goes on after a fault of the worker's place, in a new one if need be. It costs no attempt. An agent that was at work gets the feedback.
func (s *supervisor) replace(ctx context.Context, job work.Job, why, feedback string) error {
	if s.losses++; s.losses >= maxLosses {
		return s.suspend(job.Task, fmt.Sprintf("%s (%d times now)", why, s.losses))
	}
	if job.Task.State == work.Verifying {
		_, err := s.hold.Prepare(ctx, job, "")
		return err
	}
	return s.change(job.Task, func(tx *store.Tx, t *work.Task) error {
		a, err := tx.LastAttempt(t.ID)
		if err := errors.Join(err, excuseAttempt(tx, t, why)); err != nil {
			return err
		}
		if a.State == work.AttemptWorking && feedback != "" {
			t.Feedback = feedback
		}
		return tx.Move(t, work.Running, why)
	})
}

func (s *supervisor) step(ctx context.Context, job work.Job) error {
	attempt, err := store.Read(s.DB, func(r *store.Reader) (work.Attempt, error) { return r.LastAttempt(s.task) })
	if err != nil {
		return err
	}
	if job.Env == nil {
		if !attempt.State.Open() || s.Workers.Link(job.Task.Session) == nil {
			return s.suspend(job.Task, "its environment was in the runtime folder, which has been cleared")
		}
		job.Env = os.Environ() // its keeper has the real one, so the worker can finish
	}
	if job.Task.Seat != "" && attempt.State != work.AttemptReported && !s.Seats.Alive(job.Task.Seat) {
		return s.suspend(job.Task, "its seat closed with its task unfinished")
	}
	if err := s.takeWorker(ctx, &job); err != nil {
		return work.StageName.Failed(err)
	}

	switch {
	case job.Task.State == work.Verifying && job.Task.Terminal && attempt.Seal == work.Seal{}:
		return s.sealSubmitted(ctx, job, attempt)
	case job.Task.State == work.Verifying:
		return s.judge(ctx, job, attempt)
	case attempt.State == work.AttemptReported: // it was interrupted, or is being rechecked
		return s.change(job.Task, func(tx *store.Tx, t *work.Task) error { return tx.Move(t, work.Verifying, "") })
	case attempt.State == work.AttemptEnded:
		return s.begin(ctx, job, attempt)
	case job.Task.Seat != "":
		return s.attendSeat(ctx, job, attempt)
	case job.Task.Terminal:
		return s.attendTerminal(ctx, job, attempt)
	}
	return s.attend(ctx, job, attempt)
}

// takeWorker gets hold of the task's worker, naming one if it has none.
func (s *supervisor) takeWorker(ctx context.Context, job *work.Job) (err error) {
	if job.Task.Session == "" {
		taken, err := s.Workers.ReadTaken(ctx, job.Task.Key, job.Env)
		if err != nil {
			return err
		}
		err = s.change(job.Task, func(tx *store.Tx, t *work.Task) error {
			_, err := s.Workers.Reserve(tx, t, taken)
			job.Task = *t
			return err
		})
		if err != nil {
			return err
		}
	}
	if s.hold == nil {
		s.hold, err = s.Workers.Hold(ctx, *job)
	}
	return err
}

// change runs fn on the stored task, if it is still in the state in which this step found it.
func (s *supervisor) change(seen work.Task, fn func(*store.Tx, *work.Task) error) error {
	return s.DB.Write(func(tx *store.Tx) error {
		t, err := tx.TaskIn(seen.ID, seen.State)
		if err != nil {
			return err
		}
		return fn(tx, &t)
	})
}

// suspend puts a task on hold, at no cost in attempts, until someone starts it again.
func (s *supervisor) suspend(seen work.Task, why string) error {
	return s.change(seen, func(tx *store.Tx, t *work.Task) error {
		return errors.Join(interrupt(tx, t, why), mail.Notify(tx, work.RunInbox(t.Run), "Task %s is on hold: %s.", t.Key, why))
	})
}

// fail ends a task that orch could not take further. A report that has no verdict is kept for a recheck.
func (s *supervisor) fail(seen work.Task, cause error) error {
	return s.change(seen, func(tx *store.Tx, t *work.Task) error {
		why := cause.Error()
		if _, err := closeAttempt(tx, t, why); err != nil {
			return err
		}
		if start, ok := errors.AsType[*work.StageError](cause); ok {
			failedStart(tx, t, start.Stage)
			where := ""
			if w, _ := tx.Worker(t.Session); w.On != "" {
				where = " on " + w.Where()
			}
			why = fmt.Sprintf("the worker did not start%s, at stage %s: %s", where, start.Stage, why)
		}
		return tx.Move(t, work.Failed, why)
	})
}

// failedStart notes a stage's failure. A branch that has no tree and no work is removed when its worker is released.
func failedStart(tx *store.Tx, t *work.Task, stage work.Stage) {
	t.FailedStart = &work.FailedStart{Stage: stage, Left: []string{}}
	w, _ := tx.Worker(t.Session)
	if _, err := os.Stat(w.Path); err == nil {
		t.FailedStart.Left = []string{w.Branch, w.Path}
	} else if w.Head != w.Base {
		t.FailedStart.Left = []string{w.Branch}
	}
}

// letFinish gives a worker that has reported a little time to end its turn.
func (s *supervisor) letFinish(ctx context.Context, t work.Task) {
	link := s.Workers.Link(t.Session)
	if link == nil || t.Terminal {
		return
	}
	grace := agentGrace
	if t.Agent == "" {
		grace = commandGrace
	}
	ctx, cancel := awake.WithTimeout(ctx, grace)
	defer cancel()
	_, _ = keeper.Wait.Call(ctx, link.Peer, wire.None{})
}

func (s *supervisor) release(ctx context.Context, job work.Job) error {
	if job.Task.Session == "" {
		return nil
	}
	if err := s.takeWorker(ctx, &job); err != nil {
		return err
	}
	if job.Task.State != work.Cancelled && !job.Task.Held {
		s.letFinish(s.patient, job.Task)
		s.awaitDetach(job.Task)
	}
	return s.hold.Release(ctx)
}
