package schedule

import (
	"cmp"
	"context"
	"errors"

	"orch/internal/api"
	"orch/internal/fault"
	"orch/internal/keeper"
	"orch/internal/mail"
	"orch/internal/mandate"
	"orch/internal/seat"
	"orch/internal/store"
	"orch/internal/work"
)

// SeatWorker gives a task to an interactive seat, in place of its agent or command.
// It returns once the task's tree is set up, with the prompt.
func (s *Scheduler) SeatWorker(ctx context.Context, from api.Caller, req api.SeatRequest) (result api.Seated, err error) {
	if result.Seat, err = s.Seats.New(from, req); err != nil {
		return result, err
	}
	if known, err := store.Read(s.DB, func(r *store.Reader) (work.Seat, error) { return seat.Find(r, req.ID) }); err == nil {
		result.Seat = known // the request is a repeat
	} else if err := s.assign(ctx, from, req, &result.Seat); err != nil {
		return result, err
	}
	s.Seats.Watch(result.Seat)

	for {
		changed := s.DB.Changed(store.AnyEvent)
		prompt, err := store.Read(s.DB, func(r *store.Reader) (work.Message, error) { return s.firstPrompt(r, &result) })
		if err == nil {
			return result, s.DB.Write(func(tx *store.Tx) error { return mail.Dismiss(tx, prompt.ID) })
		}
		if !errors.Is(err, store.ErrNoRow) {
			return result, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return result, ctx.Err()
		}
	}
}

func (s *Scheduler) assign(ctx context.Context, from api.Caller, req api.SeatRequest, taker *work.Seat) error {
	_, err := s.setGoing(ctx, from, api.Selection{InRun: api.InRun{Run: req.Run}, Keys: []string{req.Task}}, func(tx *store.Tx, _ work.Run, t *work.Task) error {
		if t.State != work.Ready || s.Seats.Alive(t.Seat) {
			return wrongState(*t, "opened in a seat")
		}
		if last, err := tx.LastAttempt(t.ID); err != nil || t.Terminal && last.ID != 0 {
			return cmp.Or(err, errManagement(*t))
		}
		t.Seat, taker.Task, taker.Run = taker.ID, t.ID, t.Run
		m, err := mandate.Bind(tx, from, "")
		if from.Mandate = m.ID; err != nil {
			return err
		}
		return cmp.Or(fund(tx, from, t), seat.Add(tx, taker), unhold(tx, t))
	})
	return err
}

// firstPrompt fills in where the seat works, or returns store.ErrNoRow while that is not ready.
func (s *Scheduler) firstPrompt(r *store.Reader, result *api.Seated) (prompt work.Message, err error) {
	job, err := r.Job(result.Seat.Task)
	if err != nil {
		return prompt, err
	}
	if t := job.Task; t.Seat != result.Seat.ID || !t.Busy() {
		return prompt, fault.New(fault.Failed, "%s is %s: %s", t.Key, t.State, t.Reason).Then("orch task show %s", work.ShellWord(t.Key))
	}
	if prompt, err = mail.First(r, work.WorkerInbox(job.Task.Session), result.Seat.After); err != nil {
		return prompt, err
	}
	w, err := r.Worker(job.Task.Session)
	result.Target, result.Dir, result.Prompt, result.Env = job.Task.Target, w.Path, prompt.Text, s.Workers.Environ(job, w).All()
	return prompt, err
}

// attendSeat sees an attempt through in a seat. Its prompts go by mail, and a person sets the pace, so it has no timeout.
func (s *supervisor) attendSeat(ctx context.Context, job work.Job, a work.Attempt) error {
	taker, err := store.Read(s.DB, func(r *store.Reader) (work.Seat, error) { return seat.Find(r, job.Task.Seat) })
	if err != nil {
		return err
	}
	if _, err := s.hold.Link(ctx); err != nil {
		return err
	}
	if a.State == work.AttemptStarting {
		err := s.change(job.Task, func(tx *store.Tx, t *work.Task) error {
			p, err := s.newPrompt(tx.Reader, job, a)
			if err != nil {
				return err
			}
			p.scripted = !taker.Tools
			inbox, text := work.WorkerInbox(t.Session), p.whole()
			if _, err := mail.First(tx.Reader, inbox, taker.After); err == nil {
				text = p.feedback()
			}
			return errors.Join(count(tx, t, &a), mail.Notify(tx, inbox, "%s", text),
				tx.UpdateWorker(t.Session, func(w *work.Worker) { w.State, w.PID = work.WorkerWorking, taker.PID }))
		})
		if err != nil {
			return err
		}
	}
	link := s.Workers.Link(job.Task.Session)
	if link == nil {
		return keeper.ErrGone
	}
	select {
	case <-link.Done(): // the report will need another
	case <-s.Seats.Watch(taker):
	case <-ctx.Done():
	}
	return nil
}
