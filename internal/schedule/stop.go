package schedule

import (
	"context"

	"orch/internal/api"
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
		for i := range result.Tasks {
			if err := pause(tx, &result.Tasks[i]); err != nil {
				return err
			}
		}
		if len(req.Keys) > 0 {
			return nil
		}
		return tx.RunEvent(run.ID, "paused")
	})
	if err != nil {
		return result, err
	}
	s.DB.Notify(store.AnyEvent, store.Work)
	return result, s.windDown(ctx, result.Tasks...)
}

func pause(tx *store.Tx, t *work.Task) error {
	switch {
	case t.State.Active():
		return interrupt(tx, t, "interrupted")
	case t.Queued && notLanding(tx, *t) == nil:
		t.Queued = false
		return tx.Restate(t, "interrupted before it was promoted")
	case t.State == work.Ready && !t.Held:
		t.Reason = work.NotStarted
	case t.State != work.Waiting:
		return nil
	}
	t.Held = true
	return tx.SaveTask(t)
}

// Cancel ends a task. It returns once the task's worker has stopped and its work is saved.
func (s *Scheduler) Cancel(ctx context.Context, from api.Caller, req api.TaskRef) (t work.Task, err error) {
	err = s.DB.Write(func(tx *store.Tx) (err error) {
		if t, err = tx.FindTask(req.Run, req.Key); err != nil || t.State == work.Cancelled {
			return err
		}
		if !t.State.CanBecome(work.Cancelled) {
			return wrongState(t, "cancelled")
		}
		return cancel(tx, &t, "cancelled by the "+string(from.Role))
	})
	if err != nil {
		return t, err
	}
	return t, s.windDown(ctx, t)
}

// StopWorker ends a worker's processes. A task that it had not finished is cancelled, and can be retried.
func (s *Scheduler) StopWorker(ctx context.Context, from api.Caller, req api.SessionRef) error {
	var t work.Task
	err := s.DB.Write(func(tx *store.Tx) error {
		w, err := tx.Worker(req.Session)
		if err != nil {
			return err
		}
		if t, err = tx.Task(w.Task); err != nil || !t.State.Active() && (t.State != work.Ready || t.Held) {
			return err
		}
		return cancel(tx, &t, "its worker was stopped by the "+string(from.Role))
	})
	if err != nil {
		return err
	}
	return s.windDown(ctx, t)
}

// Dismiss stops a worker that is only finishing its turn. It leaves one whose task is active.
func (s *Scheduler) Dismiss(ctx context.Context, session string) error {
	t, err := store.Read(s.DB, func(r *store.Reader) (work.Task, error) {
		w, err := r.Worker(session)
		if err != nil {
			return work.Task{}, err
		}
		return r.Task(w.Task)
	})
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
