package store

import (
	"database/sql/driver"
	"errors"
	"time"

	"orch/internal/fault"
	"orch/internal/work"
)

const runColumns = `id, objective, target, jobs, checks, promotes, pinned, reader, base, unattended, mandate`

func runFields(r *work.Run) []any {
	return []any{&r.ID, &r.Objective, &r.Target, &r.Jobs, JSON(&r.Checks), &r.Promotes, &r.Pinned, &r.Reader, &r.Base, &r.Unattended, &r.Mandate}
}

// Run returns a Run by its id.
func (r *Reader) Run(id string) (work.Run, error) {
	run, err := One(r, runFields, `SELECT `+runColumns+` FROM run WHERE id = ?`, id)
	if errors.Is(err, ErrNoRow) {
		return run, fault.New(fault.NotFound, "there is no Run %q", id).Then("see the Runs with `orch runs list`")
	}
	return run, err
}

// FindRun returns the Run that a user names or, with no name, the one that changed last.
// It returns ErrNoRow if there is no Run at all.
func (r *Reader) FindRun(id string) (work.Run, error) {
	if id != "" {
		return r.Run(id)
	}
	return One(r, runFields, `SELECT `+runColumns+` FROM run WHERE id = coalesce(
		(SELECT run FROM event WHERE run != '' AND kind NOT IN ('seat', 'release') ORDER BY seq DESC LIMIT 1), (SELECT id FROM run ORDER BY rowid DESC LIMIT 1))`)
}

// OpenRuns lists the Runs that have a Begun task. A plan that was loaded and never started is not open.
func (r *Reader) OpenRuns() ([]string, error) {
	return All(r, Value[string], `SELECT DISTINCT run FROM task INDEXED BY task_begun WHERE `+Begun)
}

// Settled reports whether nothing more will happen in a Run unless someone asks.
func (r *Reader) Settled(run string) (bool, error) {
	return One(r, Value[bool], `SELECT NOT (
		EXISTS (SELECT 1 FROM task INDEXED BY task_active WHERE run = ?1 AND `+Active+`) OR
		EXISTS (SELECT 1 FROM task INDEXED BY task_startable WHERE run = ?1 AND state = 'ready' AND NOT held) OR
		EXISTS (SELECT 1 FROM task INDEXED BY task_queued WHERE run = ?1 AND queued) OR
		EXISTS (SELECT 1 FROM worker INDEXED BY worker_live CROSS JOIN task ON task.id = worker.task
			WHERE run = ?1 AND `+Live+`))`, run)
}

// Tally counts a Run's tasks by state.
func (r *Reader) Tally(run string) (map[work.State]int, error) {
	return One(r, document[map[work.State]int], `SELECT json_group_object(state, n) FROM (SELECT state, count(*) n FROM task WHERE run = ? AND reviews = 0 GROUP BY state)`, run)
}

// Runs lists all Runs, oldest first.
func (r *Reader) Runs() ([]work.Run, error) {
	return All(r, runFields, `SELECT `+runColumns+` FROM run ORDER BY rowid`)
}

// SaveRun stores a Run, new or changed. Only a new one takes its Mandate from here.
func (tx *Tx) SaveRun(run work.Run) error {
	return tx.Exec(`INSERT INTO run (`+runColumns+`) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)
		ON CONFLICT DO UPDATE SET (target, jobs, promotes, pinned, reader, base, unattended) = (?3, ?4, ?6, ?7, ?8, ?9, ?10)`, runFields(&run)...)
}

// RunEvent appends an event about a whole Run.
func (tx *Tx) RunEvent(run, text string) error {
	return tx.TaskEvent(work.Task{Run: run}, work.RunEvent, text)
}

// TaskEvent appends an event about a task.
func (tx *Tx) TaskEvent(t work.Task, kind work.EventKind, text string) error {
	if tx.Notify(AnyEvent, Anything); kind != work.MailEvent && kind != work.HeartbeatEvent && kind != work.CallEvent {
		tx.Notify(Work)
	}
	return tx.Exec(`INSERT INTO event (at, run, task, kind, state, text) VALUES (?, ?, ?, ?, ?, ?)`,
		time.Now().UnixMilli(), t.Run, t.Key, kind, t.State, text)
}

const lastEvent = `(SELECT coalesce(max(seq), 0) FROM event)`

// LastEvent returns the number of the newest event, or 0.
func (r *Reader) LastEvent() (int64, error) {
	return One(r, Value[int64], `SELECT `+lastEvent)
}

// Events returns up to limit events after seq, of one Run or, with none, of all.
func (r *Reader) Events(run string, after int64, limit int) ([]work.Event, error) {
	fields := func(e *work.Event) []any {
		return []any{&e.Seq, Millis(&e.At), &e.Run, &e.Task, &e.Kind, &e.State, &e.Text}
	}
	const query = `SELECT seq, at, run, task, kind, state, text FROM event WHERE seq > ? `
	if run == "" {
		return All(r, fields, query+`ORDER BY seq LIMIT ?`, after, limit)
	}
	return All(r, fields, query+`AND run = ? ORDER BY seq LIMIT ?`, after, run, limit)
}

// Millis reads and writes a column of Unix milliseconds.
func Millis(t *time.Time) any { return millis{t} }

type millis struct{ time *time.Time }

func (m millis) Value() (driver.Value, error) { return m.time.UnixMilli(), nil }

func (m millis) Scan(column any) error {
	ms, _ := column.(int64)
	*m.time = time.UnixMilli(ms).UTC()
	return nil
}
