package schedule

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"orch/internal/api"
	"orch/internal/audit"
	"orch/internal/fault"
	"orch/internal/store"
	"orch/internal/work"
)

// Pause stops the selected tasks' workers and starts no more, until they are resumed.
func (s *Scheduler) Pause(ctx context.Context, _ api.Caller, req api.Selection) (result api.Tasks, err error) {
	err = s.DB.Write(func(tx *store.Tx) (err error) {
		var run work.Run
		if run, result.Tasks, err = selected(tx.Reader, req); err != nil {
			return err
		}
		return tx.Once(ctx, func() error {
			for i := range result.Tasks {
				if err := pause(tx, &result.Tasks[i], "interrupted"); err != nil {
					return err
				}
			}
			if len(req.Keys) > 0 {
				return nil
			}
			return tx.RunEvent(run.ID, "paused")
		})
	})
	if err != nil {
		return result, err
	}
	s.DB.Notify(store.AnyEvent, store.Work)
	return result, s.windDown(ctx, result.Tasks...)
}

func pause(tx *store.Tx, t *work.Task, why string) error {
	switch {
	case t.State.Active():
		return interrupt(tx, t, why)
	case t.Queued && notLanding(tx, *t) == nil:
		t.Queued = false
		return tx.Restate(t, "interrupted before it was promoted")
	case t.State == work.Ready && !t.Held:
		t.Reason = work.NotStarted
	case t.Barred: // or its Mandate's resume would start it
		t.Barred, t.Reason = false, why
	case t.State != work.Waiting:
		return nil
	}
	if t.Held = true; t.Slot == work.SlotReserved {
		t.Slot = ""
	}
	return tx.SaveTask(t)
}

// Cancel ends a task. It returns once the task's worker has stopped and its work is saved.
func (s *Scheduler) Cancel(ctx context.Context, from api.Caller, req api.TaskRef) (t work.Task, err error) {
	err = s.DB.Write(func(tx *store.Tx) (err error) {
		if t, err = tx.FindTask(req.Run, req.Key); err != nil {
			return err
		}
		if t.State != work.Cancelled {
			if t.State.Succeeded() || !t.State.CanBecome(work.Cancelled) {
				return wrongState(t, "cancelled")
			}
			if err := cancel(tx, &t, "cancelled by the "+string(from.Role)); err != nil {
				return err
			}
		}
		return tx.Acknowledge(ctx, t) // or a repeat after the hub's death could cancel a retry
	})
	if err != nil {
		return t, err
	}
	return t, s.windDown(ctx, t)
}

// CancelRun cancels each of a Run's tasks that has not ended. Their work is kept.
func (s *Scheduler) CancelRun(ctx context.Context, from api.Caller, req api.RunRef) (result api.Tasks, err error) {
	err = s.DB.Write(func(tx *store.Tx) error {
		run, tasks, err := selected(tx.Reader, api.Selection{InRun: req.InRun})
		for _, t := range slices.Backward(tasks) {
			if err == nil {
				t, err = tx.Task(t.ID) // an earlier cancel may have blocked it
			}
			if err == nil && t.State != work.Failed && !t.State.Succeeded() && t.State.CanBecome(work.Cancelled) {
				err = cancel(tx, &t, "its Run was cancelled by the "+string(from.Role))
			}
		}
		if err != nil {
			return err
		}
		result.Tasks, err = tx.Tasks(`run = ? ORDER BY id`, run.ID)
		return errors.Join(err, tx.RunEvent(run.ID, "cancelled"), tx.Acknowledge(ctx, result))
	})
	if err != nil {
		return result, err
	}
	return result, s.windDown(ctx, result.Tasks...)
}

// StopWorker ends a worker's processes. A task that it had not finished is cancelled, and can be retried.
func (s *Scheduler) StopWorker(ctx context.Context, from api.Caller, req api.SessionRef) error {
	return s.stopWorker(ctx, req.Session, "its worker was stopped by the "+string(from.Role))
}

// stopWorker fences first, so that nothing the worker says as it ends can count.
func (s *Scheduler) stopWorker(ctx context.Context, session, why string) error {
	var t work.Task
	err := s.DB.Write(func(tx *store.Tx) error {
		w, err := tx.Worker(session)
		if err != nil {
			return err
		}
		if t, err = tx.Task(w.Task); err != nil {
			return err
		}
		return tx.Once(ctx, func() error {
			if !t.State.Active() && (t.State != work.Ready || t.Held) {
				return nil
			}
			return cancel(tx, &t, why)
		})
	})
	if err != nil {
		return err
	}
	return s.windDown(ctx, t)
}

// Settle closes the books on a worker whose processes are proved dead, or that the caller says are.
func (s *Scheduler) Settle(ctx context.Context, from api.Caller, req api.SettleRequest) error {
	if strings.TrimSpace(req.Reason) == "" {
		return fault.New(fault.Usage, "no reason is given").Then("say why the worker is being settled, with --reason")
	}
	w, err := store.Read(s.DB, func(r *store.Reader) (work.Worker, error) { return r.Worker(req.Session) })
	if err != nil {
		return err
	}
	act := "worker_settle" + map[bool]string{true: " --force"}[req.Force] + map[bool]string{true: " --destroy"}[req.Destroy]
	if err := audit.Record(s.Project, from, act, w.Session+": "+req.Reason); err != nil {
		return err
	}
	if doubt := s.Workers.Doubt(ctx, w); doubt != "" && !req.Force {
		_ = audit.Record(s.Project, from, "worker_settle refused", w.Session+": "+doubt)
		return fault.New(fault.NotProvedDead, "%s is not proved dead: %s", w.Session, doubt).
			Then("look with `orch worker show %[1]s`; end it with `orch worker stop %[1]s`, or pass --force", w.Session)
	}
	if req.Force {
		if err := s.Workers.Forsake(w); err != nil {
			return err
		}
	}
	return s.stopWorker(ctx, req.Session, fmt.Sprintf("settled by the %s: %s", from.Role, work.Headline(req.Reason, 300)))
}

// Dismiss stops a worker that is only finishing its turn. It leaves one whose task is active.
func (s *Scheduler) Dismiss(ctx context.Context, session string) error {
	t, err := store.Read(s.DB, func(r *store.Reader) (work.Task, error) { return r.TaskOf(session) })
	if err != nil || t.State.Active() || t.State == work.Ready {
		return err
	}
	return s.windDown(ctx, t)
}

func cancel(tx *store.Tx, t *work.Task, why string) error {
	if err := notLanding(tx, *t); err != nil {
		return err
	}
	if _, err := closeAttempt(tx, t, why); err != nil {
		return err
	}
	return tx.Move(t, work.Cancelled, why)
}
