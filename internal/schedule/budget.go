package schedule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"orch/internal/api"
	"orch/internal/config"
	"orch/internal/fault"
	"orch/internal/keeper"
	"orch/internal/mail"
	"orch/internal/mandate"
	"orch/internal/store"
	"orch/internal/work"
)

// userOf reads a caller's configuration. If that cannot be read, the worker's start says so.
func userOf(from api.Caller) config.User {
	user, _ := config.ReadUser(from.Env)
	return user
}

// afford refuses an Order that its Mandate has no room for, or could not meter. A plan starts if it has room for one task.
func afford(r *store.Reader, from api.Caller, m work.Mandate, start bool) error {
	user := userOf(from)
	for _, t := range from.Order.Tasks {
		if err := user.Unmetered(m.Terms, work.Task{Key: t.Key, Agent: t.Agent}, t.Definition); err != nil {
			return err
		}
	}
	if !start || m.ID == "" {
		return nil
	}
	return refusal(mandate.Room(r, m, work.Task{}))
}

// refusal makes one error of the ledger's two.
func refusal(refused *fault.Error, err error) error {
	if err == nil && refused != nil {
		return refused
	}
	return err
}

// mayAfford is afford before the Mandate is bound, so that a refusal leaves nothing behind.
func mayAfford(r *store.Reader, from api.Caller, run work.Run, start bool) (err error) {
	var m work.Mandate
	if id := cmp.Or(from.Mandate, run.Mandate); from.Draft != nil {
		m.Terms = from.Draft.Terms
	} else if id == "" {
		return nil
	} else if m, err = r.Mandate(id); err != nil {
		return err
	}
	return afford(r, from, m, start)
}

// bind returns the id of the Mandate for an Order's tasks, or "".
func bind(tx *store.Tx, from api.Caller, run work.Run, start bool) (string, error) {
	m, err := mandate.Bind(tx, from, run.Mandate)
	if err != nil || m.ID == "" {
		return "", err
	}
	if err := afford(tx.Reader, from, m, start); err != nil || !start {
		return m.ID, err
	}
	return m.ID, countStarts(tx, from, m, len(from.Order.Tasks))
}

// countStarts stops a looping Chair whose Mandate, being the operator's for more than a seat, has no limit on attempts.
func countStarts(tx *store.Tx, from api.Caller, m work.Mandate, tasks int) error {
	if from.Seat == "" || m.Terms.MaxAttempts != nil {
		return nil
	}
	before, err := store.One(tx.Reader, store.Value[int], `UPDATE seat SET starts = starts + ?1 WHERE id = ?2 RETURNING starts - ?1`, tasks, from.Seat)
	if err == nil && before >= work.DefaultSeatAttempts {
		return fault.New(fault.BudgetExhausted, "this seat has started %d tasks, which is its cap", before).Then("%s", m.Raise(work.FlagAttempts))
	}
	return err
}

// adopt puts a stored task under the Mandate of whoever starts or changes it, if it has none. A Chair cannot act under another.
func adopt(tx *store.Tx, from api.Caller, t *work.Task) error {
	switch {
	case from.Mandate == "" && from.Role == api.Operator || t.Mandate == from.Mandate:
		return nil
	case t.Mandate == "":
		t.Mandate = from.Mandate
		return tx.Exec(`UPDATE task SET mandate = ? WHERE id = ?`, t.Mandate, t.ID)
	case from.Role == api.Operator:
		return fault.New(fault.Usage, "%s is under Mandate %s", t.Key, work.ShortID(t.Mandate)).Then("leave that, or move its work with `orch mandate supersede`")
	}
	return fault.New(fault.Denied, "%s is under Mandate %s, which is not this Chair's", t.Key, work.ShortID(t.Mandate)).Then("ask the user to start or change it")
}

// metered refuses a stored task that its Mandate could not meter.
func metered(r *store.Reader, user config.User, t work.Task) error {
	if t.Mandate == "" {
		return nil
	}
	job, err := r.Job(t.ID)
	return refusal(user.Unmetered(job.Mandate.Terms, t, job.Definition), err)
}

// fund readies a stored task's Mandate for its next attempt, or refuses. The caller then stores the task.
func fund(tx *store.Tx, from api.Caller, t *work.Task) error {
	if err := adopt(tx, from, t); err != nil || t.Mandate == "" {
		return err
	}
	m, err := tx.Mandate(t.Mandate)
	return cmp.Or(err, metered(tx.Reader, userOf(from), *t), refusal(mandate.Reserve(tx.Reader, t)), countStarts(tx, from, m, 1))
}

// pay reserves the attempt that a task is about to begin, and reports whether it may. If not, the task is barred.
func pay(tx *store.Tx, t *work.Task) (bool, error) {
	if t.Mandate == "" {
		return true, nil
	}
	if last, err := tx.LastAttempt(t.ID); err != nil || last.State == work.AttemptReported { // a verdict costs nothing
		return err == nil, err
	}
	refused, err := mandate.Reserve(tx.Reader, t)
	if err != nil || refused == nil {
		return err == nil, errors.Join(err, tx.SaveTask(t))
	}
	return false, bar(tx, t, refused)
}

// bar holds a task until its Mandate allows more. Its worker is stopped and its work saved, and an attempt that is cut short is not paid for twice.
func bar(tx *store.Tx, t *work.Task, why *fault.Error) error {
	last, err := tx.LastAttempt(t.ID)
	first, firstErr := store.One(tx.Reader, store.Value[bool], `SELECT NOT EXISTS (
		SELECT 1 FROM task WHERE mandate = ? AND mandate != '' AND state = 'ready' AND barred AND run = ?)`, t.Mandate, t.Run)
	if err := errors.Join(err, firstErr); err != nil {
		return err
	}
	if first {
		err = mail.EscalateState(tx, *t, fmt.Sprintf("%s. Its tasks wait, and their work is kept. Only the user can go on: %s", why.Message, why.Next))
	}
	if last.State == work.AttemptWorking {
		t.Slot = work.SlotCarried
	} else if t.Slot == work.SlotReserved {
		t.Slot = ""
	}
	if t.Barred, t.Held = true, true; t.State.Active() {
		err = errors.Join(err, interrupt(tx, t, why.Message))
	} else {
		err = errors.Join(err, tx.Restate(t, why.Message))
	}
	if err != nil || t.Reviews == 0 {
		return err
	}
	reviewed, err := tx.Task(t.Reviews)
	if err != nil || !reviewed.State.Active() {
		return err
	}
	return bar(tx, &reviewed, why)
}

// halt bars all that runs or would start under a Mandate that allows no more. Work that has been reported is still judged and landed.
func halt(tx *store.Tx, id string) (barred []work.Task, err error) {
	m, err := tx.Mandate(id)
	why := m.Halt(time.Now())
	if err != nil || why == nil {
		return nil, err
	}
	open, err := tx.Tasks(`mandate = ? AND mandate != '' AND state IN ('ready', 'running') AND NOT held AND NOT EXISTS (
		SELECT 1 FROM attempt WHERE task = task.id AND state = 'reported')`, id)
	for i := range open {
		if err == nil {
			err = bar(tx, &open[i], why)
		}
	}
	return open, err
}

// unbar lets the tasks that a Mandate held start again.
func unbar(tx *store.Tx, id string) error {
	barred, err := tx.Tasks(`mandate = ? AND mandate != '' AND state = 'ready' AND barred`, id)
	for _, t := range barred {
		err = errors.Join(err, unhold(tx, &t))
	}
	return err
}

// passOnSlot offers the attempt that a task never used to those that its Mandate bars.
func passOnSlot(tx *store.Tx, t work.Task, from work.State) error {
	if t.Mandate == "" || !t.State.Stuck() || from != work.Ready && from != work.Running {
		return nil
	}
	m, err := tx.Mandate(t.Mandate)
	if err != nil {
		return err
	}
	if refused, err := mandate.Room(tx.Reader, m, work.Task{}); refused != nil || err != nil {
		return err
	}
	return unbar(tx, m.ID)
}

// takeOver is for a Mandate that has just been given work which exists.
func takeOver(tx *store.Tx, from api.Caller, m work.Mandate) error {
	open, err := tx.Tasks(`mandate = ? AND mandate != '' AND state IN ('waiting', 'ready', 'running', 'verifying')`, m.ID)
	user := userOf(from)
	for _, t := range open {
		err = cmp.Or(err, metered(tx.Reader, user, t))
	}
	return cmp.Or(err, unbar(tx, m.ID))
}

// Regrant puts a Run under what the operator grants now, and lets it go on.
func (s *Scheduler) Regrant(tx *store.Tx, from api.Caller, run, current string) (work.Mandate, error) {
	return s.Mandates.Regrant(tx, from, run, current, takeOver)
}

// ControlMandate pauses, resumes or cancels a Mandate. It returns once the workers that must stop have, and their work is saved.
func (s *Scheduler) ControlMandate(ctx context.Context, from api.Caller, req api.ControlRequest) (result api.MandateView, err error) {
	var barred []work.Task
	err = s.DB.Write(func(tx *store.Tx) error {
		m, err := s.Mandates.Control(tx, from, req)
		if err != nil {
			return err
		}
		if m.State == work.MandateActive {
			err = unbar(tx, m.ID)
		} else {
			barred, err = halt(tx, m.ID)
		}
		if err == nil {
			result, err = mandate.View(tx.Reader, m)
		}
		return errors.Join(err, tx.Acknowledge(ctx, result))
	})
	if err != nil {
		return result, err
	}
	return result, s.windDown(ctx, barred...)
}

// SupersedeMandate moves a Mandate's work to a successor, where it goes on.
func (s *Scheduler) SupersedeMandate(ctx context.Context, from api.Caller, req api.SupersedeRequest) (result api.MandateView, err error) {
	err = s.DB.Write(func(tx *store.Tx) error {
		m, err := s.Mandates.Supersede(tx, from, req.ID, takeOver)
		if err == nil {
			result, err = mandate.View(tx.Reader, m)
		}
		return cmp.Or(err, tx.Acknowledge(ctx, result))
	})
	return result, err
}

// Meter books a worker's usage, and says whether its agent may make another model call.
func (s *Scheduler) Meter(session string, total work.Usage) (answer keeper.Metered, err error) {
	err = s.DB.Write(func(tx *store.Tx) error {
		var task int64
		if err := tx.UpdateWorker(session, func(w *work.Worker) { w.Usage, task = w.Usage.Latest(total), w.Task }); err != nil {
			return err
		}
		t, err := tx.Task(task)
		if answer.Mandated = t.Mandate != ""; err != nil || !answer.Mandated {
			return err
		}
		m, err := tx.Mandate(t.Mandate)
		if answer.Halt = m.Halt(time.Now()) != nil; err == nil && answer.Halt {
			_, err = halt(tx, m.ID)
		}
		return err
	})
	return answer, err
}

// enforce acts on what has become of the Mandates of tasks in hand, and returns when time alone will next call for that.
func (s *Scheduler) enforce(inHand []work.Task) (next time.Time, err error) {
	for _, t := range inHand {
		m, err := store.Read(s.DB, func(r *store.Reader) (work.Mandate, error) { return r.Mandate(t.Mandate) })
		switch due := mandate.Due(m); {
		case err != nil:
		case m.Halt(time.Now()) != nil:
			err = s.DB.Write(func(tx *store.Tx) error {
				_, err := halt(tx, m.ID)
				return err
			})
		case due.IsZero():
		case due.After(time.Now()):
			next = earliest(next, due)
		default:
			err = s.DB.Write(func(tx *store.Tx) error { return mandate.Warn(tx, t) })
			next = time.Now()
		}
		if err != nil {
			return next, err
		}
	}
	return next, nil
}

// earliest takes zero for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
