package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"orch/internal/fault"
	"orch/internal/work"
)

// The columns of a task that change, and all of them, in the order of taskFields.
const (
	taskChanging = `agent, deferred, state, reason, target, session, attempts, max_attempts, criteria, checked,
		accepted, landed, held, queued, behind, guarded, seat, forced, feedback, failed_start, policy, env, slot, barred, terminal`
	taskSlots   = `?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?`
	taskColumns = `id, run, key, title, promote, reviews, mandate, ` + taskChanging
)

func changingFields(t *work.Task) []any {
	return []any{
		&t.Agent, &t.Deferred, &t.State, &t.Reason, &t.Target, &t.Session, &t.Attempts, &t.MaxAttempts, JSON(&t.Criteria), &t.Checked,
		&t.Commit, &t.Landed, &t.Held, &t.Queued, &t.Behind, &t.Guarded, &t.Seat, &t.Forced, &t.Feedback, JSON(&t.FailedStart), &t.Policy, &t.Env,
		&t.Slot, &t.Barred, &t.Terminal,
	}
}

func taskFields(t *work.Task) []any {
	return append([]any{&t.ID, &t.Run, &t.Key, &t.Title, &t.Promote, &t.Reviews, &t.Mandate}, changingFields(t)...)
}

// Tasks returns the tasks that a WHERE clause picks.
func (r *Reader) Tasks(where string, args ...any) ([]work.Task, error) {
	return All(r, taskFields, `SELECT `+taskColumns+` FROM task WHERE `+where, args...)
}

// Task returns a task by its id.
func (r *Reader) Task(id int64) (work.Task, error) {
	return One(r, taskFields, `SELECT `+taskColumns+` FROM task WHERE id = ?`, id)
}

// TaskIn returns a task, or ErrMoved if it is not in the state.
func (r *Reader) TaskIn(id int64, state work.State) (work.Task, error) {
	t, err := r.Task(id)
	if err == nil && t.State != state {
		err = ErrMoved
	}
	return t, err
}

// FindTask returns the task that a user names: the one in the Run or, with no Run, the newest.
func (r *Reader) FindTask(run, key string) (work.Task, error) {
	t, err := One(r, taskFields, `SELECT `+taskColumns+` FROM task WHERE key = ?1 AND ?2 IN ('', run) ORDER BY id DESC LIMIT 1`, key, run)
	if errors.Is(err, ErrNoRow) {
		return t, fault.New(fault.NotFound, "there is no task %q", key).Then("see the tasks with `orch task list`, and the Runs with `orch runs list`")
	}
	return t, err
}

// Definition returns what a task asks for.
func (r *Reader) Definition(task int64) (work.Definition, error) {
	return One(r, document[work.Definition], `SELECT body FROM definition WHERE task = ?`, task)
}

// Job returns a task with all that is needed to work on it.
func (r *Reader) Job(id int64) (j work.Job, err error) {
	if j.Task, err = r.Task(id); err != nil {
		return j, err
	}
	if j.Run, err = r.Run(j.Task.Run); err != nil {
		return j, err
	}
	if j.Definition, err = r.Definition(id); err != nil {
		return j, err
	}
	if j.Task.Mandate != "" {
		if j.Mandate, err = r.Mandate(j.Task.Mandate); err != nil {
			return j, err
		}
	}
	j.Policy, err = One(r, document[work.Policy], `SELECT body FROM policy WHERE id = ?`, j.Task.Policy)
	j.Env = r.db.readEnv(j.Task.Env)
	return j, err
}

// WatchJob returns a task's Job, and a context that ends when the task moves on from there.
func (db *DB) WatchJob(ctx context.Context, id int64) (work.Job, context.Context, context.CancelFunc, error) {
	lastMove := func(r *Reader) (int64, error) { return One(r, Value[int64], `SELECT moved FROM task WHERE id = ?`, id) }
	changed := db.Changed(TaskMoved(id))
	var seen int64
	job, err := Read(db, func(r *Reader) (_ work.Job, err error) {
		if seen, err = lastMove(r); err != nil {
			return work.Job{}, err
		}
		return r.Job(id)
	})

	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		// A notice comes just after its commit, so it may be of a move that was already read.
		for now := seen; now == seen; now, _ = Read(db, lastMove) {
			select {
			case <-changed:
				changed = db.Changed(TaskMoved(id))
			case <-ctx.Done():
				return
			}
		}
	}()
	return job, ctx, cancel, err
}

// AddPolicy stores a policy and returns its id.
func (tx *Tx) AddPolicy(p work.Policy) (int64, error) {
	return tx.Insert(`INSERT INTO policy (body) VALUES (?)`, JSON(&p))
}

// RewriteCheckouts changes the path of the checkout in each policy.
func (tx *Tx) RewriteCheckouts(rewrite func(string) string) error {
	paths, err := All(tx.Reader, Value[string], `SELECT DISTINCT body ->> 'checkout' FROM policy`)
	for _, path := range paths {
		err = errors.Join(err, tx.Exec(`UPDATE policy SET body = json_set(body, '$.checkout', ?) WHERE body ->> 'checkout' = ?`, rewrite(path), path))
	}
	return err
}

// AddTask stores a new task and sets its id.
func (tx *Tx) AddTask(t *work.Task, def work.Definition) (err error) {
	t.ID, err = tx.Insert(`INSERT INTO task (`+taskColumns+`, changed) VALUES (NULL, ?, ?, ?, ?, ?, ?, `+taskSlots+`, `+lastEvent+`)`, taskFields(t)[1:]...)
	if err != nil {
		return err
	}
	return tx.Exec(`INSERT INTO definition (task, body) VALUES (?, ?)`, t.ID, JSON(&def))
}

// Redefine stores what a task asks for now.
func (tx *Tx) Redefine(t work.Task, def work.Definition) error {
	return errors.Join(tx.Exec(`UPDATE definition SET body = ? WHERE task = ?`, JSON(&def), t.ID), tx.SaveTask(&t))
}

// Attach stores a task's attachment.
func (tx *Tx) Attach(task int64, f work.Attachment) error {
	return tx.Exec(`INSERT INTO attachment (task, name, data) VALUES (?, ?, coalesce(?, x''))`, task, f.Name, f.Data)
}

// Attachments returns a task's attachments.
func (r *Reader) Attachments(task int64) ([]work.Attachment, error) {
	return All(r, func(f *work.Attachment) []any { return []any{&f.Name, &f.Data} }, `SELECT name, data FROM attachment WHERE task = ?`, task)
}

// SaveTask stores a change that leaves the task's state as it is.
func (tx *Tx) SaveTask(t *work.Task) error { return tx.updateTask(t, t.State) }

func (tx *Tx) updateTask(t *work.Task, from work.State) error {
	tx.Notify(Anything)
	return tx.guarded(`UPDATE task SET (`+taskChanging+`) = (`+taskSlots+`), changed = `+lastEvent+` WHERE id = ? AND state = ?`,
		append(changingFields(t), t.ID, from)...)
}

// Move stores the task in a new state, with its event, and passes the change on to its dependants.
func (tx *Tx) Move(t *work.Task, to work.State, reason string) error {
	from := t.State
	if !from.CanBecome(to) {
		return fmt.Errorf("task %s cannot go from %s to %s", t.Key, from, to)
	}
	t.State, t.Barred = to, t.Barred && to == work.Ready && t.Held
	if to != work.Ready && to != work.Running {
		t.Slot = ""
	}
	if t.Queued = t.Queued && to == work.Accepted; to != work.Failed {
		t.FailedStart = nil
	}
	if err := tx.announce(t, from, reason); err != nil {
		return err
	}
	if tx.db.OnMove != nil {
		if err := tx.db.OnMove(tx, *t, from); err != nil {
			return err
		}
	}
	tx.Notify(Turns)
	tx.envsFreed = tx.envsFreed || to.Succeeded() || to.Stuck()
	if to.Succeeded() || to.Stuck() != from.Stuck() || to == work.Accepted || from == work.Accepted {
		return tx.updateDependants(t)
	}
	return nil
}

// Restate stores a task whose state stays, but for a new reason that its watchers must hear of.
func (tx *Tx) Restate(t *work.Task, reason string) error { return tx.announce(t, t.State, reason) }

func (tx *Tx) announce(t *work.Task, from work.State, reason string) error {
	t.Reason = reason
	if err := tx.updateTask(t, from); err != nil {
		return err
	}
	tx.Notify(TaskMoved(t.ID))
	if err := tx.TaskEvent(*t, work.TaskEvent, reason); err != nil {
		return err
	}
	return tx.Exec(`UPDATE task SET moved = last_insert_rowid(), worked = worked + iif(?3, max(0, ?2 - since), 0), since = ?2 WHERE id = ?1`,
		t.ID, time.Now().UnixMilli(), from.Active())
}
