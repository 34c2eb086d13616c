package store

import (
	"errors"

	"orch/internal/fault"
	"orch/internal/work"
)

const (
	workerChanging = `state, pid, base, head, usage, conversation, retained, saved, health, origin, kept, launcher, site`
	workerColumns  = `id, session, task, branch, path, number, ` + workerChanging
	attemptColumns = `id, task, number, state, turn, reminders, report, seal, verdict, ending, limits, paused`
)

func workerFields(w *work.Worker) []any {
	return []any{
		&w.ID, &w.Session, &w.Task, &w.Branch, &w.Path, &w.Number,
		&w.State, &w.PID, &w.Base, &w.Head, JSON(&w.Usage), &w.Conversation, &w.Retained, &w.Saved, JSON(&w.Health), &w.Origin, &w.Kept, &w.On, &w.Site,
	}
}

// Workers returns the workers that a WHERE clause picks.
func (r *Reader) Workers(where string, args ...any) ([]work.Worker, error) {
	return All(r, workerFields, `SELECT `+workerColumns+` FROM worker WHERE `+where, args...)
}

// Worker returns a worker by its session.
func (r *Reader) Worker(session string) (work.Worker, error) {
	w, err := One(r, workerFields, `SELECT `+workerColumns+` FROM worker WHERE session = ?`, session)
	if errors.Is(err, ErrNoRow) {
		return w, r.noWorker(session)
	}
	return w, err
}

// noWorker explains the common slip of giving a task's key where its worker has another name, or it has none.
func (r *Reader) noWorker(name string) error {
	missing := fault.New(fault.NotFound, "there is no worker %q", name)
	switch t, err := r.FindTask("", name); {
	case err != nil:
		return missing.Then("see the sessions with `orch worker list --all`")
	case t.Session == "":
		return missing.Then("the task of that name is %s, and has had no worker; see `orch task show %s`", t.State, work.ShellWord(t.Key))
	default:
		return missing.Then("that is a task's key; name its worker, %s", t.Session)
	}
}

// TaskOf returns the task that a worker has now, or had last.
func (r *Reader) TaskOf(session string) (work.Task, error) {
	w, err := r.Worker(session)
	if err != nil {
		return work.Task{}, err
	}
	return r.Task(w.Task)
}

// AddWorker stores a new worker and sets its id. No two have the same folded name.
func (tx *Tx) AddWorker(w *work.Worker, folded string) (err error) {
	w.ID, err = tx.Insert(`INSERT INTO worker (`+workerColumns+`, folded) VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		append(workerFields(w)[1:], folded)...)
	return err
}

// UpdateWorker applies a change to the stored worker.
func (tx *Tx) UpdateWorker(session string, change func(*work.Worker)) error {
	w, err := tx.Worker(session)
	if err != nil {
		return err
	}
	before, was, site := w.Usage, w.State, w.Site
	tx.Notify(Anything)
	if change(&w); w.State == work.WorkerReported {
		w.Health = work.Health{}
	}
	if w.State != was {
		tx.Notify(Workers)
	}
	if site != "" && (w.Site != site || w.State == work.WorkerStopped) {
		tx.envsFreed = true
		tx.Notify(Slots)
	}
	if more := w.Usage.Since(before); tx.db.OnUsed != nil && (more.Known || more.Login != before.Login) {
		t, err := tx.Task(w.Task)
		if err == nil {
			err = errors.Join(tx.db.OnUsed(tx, t, more), tx.Exec(`UPDATE task SET changed = `+lastEvent+` WHERE id = ?`, t.ID))
		}
		if err != nil {
			return err
		}
	}
	return tx.Exec(`UPDATE worker SET (`+workerChanging+`) = (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) WHERE id = ?`, append(workerFields(&w)[6:], w.ID)...)
}

// RecordHealth stores a Condition that is worth a person's look, and announces each change.
func (tx *Tx) RecordHealth(t work.Task, health work.Health) error {
	changed := false
	err := tx.UpdateWorker(t.Session, func(w *work.Worker) {
		before := w.Health.Condition
		if w.Health = health; health.Condition == work.Progressing {
			w.Health = work.Health{}
		}
		changed = w.Health.Condition != before
	})
	if err != nil || !changed {
		return err
	}
	return tx.TaskEvent(t, work.HealthEvent, health.String())
}

func attemptFields(a *work.Attempt) []any {
	return []any{&a.ID, &a.Task, &a.Number, &a.State, &a.Turn, &a.Reminders, JSON(&a.Report), JSON(&a.Seal), JSON(&a.Verdict), &a.Ending, &a.Limits, &a.Paused}
}

// attempts also reads the columns that are written apart, by others than the attempt's supervisor.
func (r *Reader) attempts(where string, args ...any) ([]work.Attempt, error) {
	return All(r, func(a *work.Attempt) []any { return append(attemptFields(a), &a.Alarms, JSON(&a.Late), &a.RetryOf) },
		`SELECT `+attemptColumns+`, alarms, late, number - 1 FROM attempt WHERE `+where, args...)
}

// Attempts lists a task's attempts, oldest first.
func (r *Reader) Attempts(task int64) ([]work.Attempt, error) {
	return r.attempts(`task = ? ORDER BY number`, task)
}

// LastAttempt returns a task's newest attempt. If it has had none, that is an ended one with no id.
func (r *Reader) LastAttempt(task int64) (work.Attempt, error) {
	last, err := r.attempts(`task = ? ORDER BY number DESC LIMIT 1`, task)
	if len(last) == 0 {
		return work.Attempt{State: work.AttemptEnded}, err
	}
	return last[0], nil
}

// OpenAttempt returns a worker's task and attempt. It refuses a worker whose attempt has ended or been replaced.
func (r *Reader) OpenAttempt(session string, attempt int64) (t work.Task, a work.Attempt, err error) {
	if session == "" {
		return t, a, fault.New(fault.Denied, "only a worker's own agent or command can do this").
			Then("run it with the environment that orch gave the task")
	}
	if t, err = r.TaskOf(session); err != nil {
		return t, a, err
	}
	a, err = r.LastAttempt(t.ID)
	switch {
	case err != nil:
		return t, a, err
	case a.ID == attempt && a.Report != nil:
		return t, a, fault.New(fault.Inactive, "dispatch_inactive: this attempt has already reported").Then("end your turn")
	case a.ID != attempt || !a.State.Open() || t.State != work.Running:
		return t, a, fault.New(fault.Inactive, "dispatch_inactive: this attempt has ended").Then("do no more work")
	}
	return t, a, nil
}

// AddAttempt stores a new attempt and sets its id.
func (tx *Tx) AddAttempt(a *work.Attempt) (err error) {
	a.ID, err = tx.Insert(`INSERT INTO attempt (`+attemptColumns+`) VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`, attemptFields(a)[1:]...)
	return err
}

// MoveAttempt stores the attempt in a state, if the store still has it in the one it was read in.
func (tx *Tx) MoveAttempt(a *work.Attempt, to work.AttemptState) error {
	from := a.State
	a.State = to
	return tx.guarded(`UPDATE attempt SET (state, turn, reminders, report, seal, verdict, ending, limits, paused) = (?, ?, ?, ?, ?, ?, ?, ?, ?) WHERE id = ? AND state = ?`,
		append(attemptFields(a)[3:], a.ID, from)...)
}

// SetAlarms stores how often an attempt has been found stuck.
func (tx *Tx) SetAlarms(a work.Attempt) error {
	return tx.Exec(`UPDATE attempt SET alarms = ? WHERE id = ?`, a.Alarms, a.ID)
}

// KeepLate stores the first report that came after an attempt had ended without one, and returns its
// task. It returns ErrNoRow for any other.
func (tx *Tx) KeepLate(attempt int64, report work.Report) (work.Task, error) {
	task, err := One(tx.Reader, Value[int64], `UPDATE attempt SET late = ?
		WHERE id = ? AND state = 'ended' AND report = 'null' AND late = 'null' RETURNING task`, JSON(&report), attempt)
	if err != nil {
		return work.Task{}, err
	}
	return tx.Task(task)
}

// DropAttempt forgets an attempt whose prompt was never delivered, and so does not count.
func (tx *Tx) DropAttempt(a work.Attempt) error {
	return tx.guarded(`DELETE FROM attempt WHERE id = ? AND state = ?`, a.ID, work.AttemptStarting)
}
