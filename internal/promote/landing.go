package promote

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"orch/internal/failpoint"
	"orch/internal/fault"
	"orch/internal/git"
	"orch/internal/proc"
	"orch/internal/store"
	"orch/internal/work"
)

// landing is the intent to move a task's target from old, which is "" if it does not exist, to new.
type landing struct {
	task     int64
	old, new string
	checks   []work.Result // of the merged tree
}

var (
	errTargetMoved = errors.New("the target moved")
	errUnrecorded  = errors.New("but that could not be recorded")
)

// move records the intent, moves the files and the ref, and records the result.
// From the first of those on it is not cancelled, and the task cannot be.
func (p *Promoter) move(ctx context.Context, job work.Job, l landing) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	err := p.db.Write(func(tx *store.Tx) error {
		t, err := tx.TaskIn(l.task, work.Accepted)
		if err != nil {
			return err
		}
		if t.Commit != job.Task.Commit {
			return store.ErrMoved
		}
		a, err := tx.LastAttempt(t.ID)
		if err != nil {
			return err
		}
		t.Target, t.Checked, a.Verdict.Merged = job.Task.Target, t.Checked || work.Ran(l.checks), l.checks
		if err := errors.Join(tx.SaveTask(&t), tx.MoveAttempt(&a, a.State)); err != nil {
			return err
		}
		tx.Notify(store.Work)
		return tx.Exec(`INSERT OR REPLACE INTO landing (task, old, new) VALUES (?, ?, ?)`, l.task, l.old, l.new)
	})
	if err != nil {
		return err
	}
	return p.finish(context.WithoutCancel(ctx), job, l)
}

func (p *Promoter) finish(ctx context.Context, job work.Job, l landing) error {
	if job.Env == nil { // a reboot has removed it
		job.Env = os.Environ()
	}
	job.Env = append(job.Env, p.mark())
	failure := advance(ctx, p.project, job, l)
	for deaths := 0; fault.Is(failure, fault.CutShort) && deaths < rounds; deaths++ {
		failure = advance(ctx, p.project, job, l)
	}
	unlockAll(p.project)
	failpoint.TargetMoved.Pass()
	err := p.db.Write(func(tx *store.Tx) error {
		tx.Notify(store.Work)
		if err := tx.Exec(`DELETE FROM landing WHERE task = ?`, l.task); err != nil || failure != nil {
			return err
		}
		t, err := tx.TaskIn(l.task, work.Accepted)
		if err != nil {
			return err
		}
		a, err := tx.LastAttempt(t.ID)
		if err != nil {
			return err
		}
		t.Landed, t.Behind, t.Feedback, a.Verdict.Landed = l.new, false, "", true
		return errors.Join(tx.MoveAttempt(&a, a.State), tx.Move(&t, work.Promoted, ""), queueHeirs(tx, t))
	})
	if err != nil && failure == nil {
		unknown := fault.New(fault.Unknown, "%v", err).Then("%s, then promote it again", fault.From(err).Next)
		return fmt.Errorf("%s has moved to %s, %w: %w", job.Task.Target, git.Short(l.new), errUnrecorded, unknown)
	}
	return errors.Join(failure, err)
}

// mark is in the environment of each git that lands something.
func (p *Promoter) mark() string { return "ORCH_LANDING=" + p.project.CommonDir }

// Recover finishes the landing that was begun and not recorded, if there is one. Call it before serving anyone.
func (p *Promoter) Recover(ctx context.Context) error {
	open, err := store.Read(p.db, func(r *store.Reader) ([]landing, error) {
		return store.All(r, func(l *landing) []any { return []any{&l.task, &l.old, &l.new} }, `SELECT task, old, new FROM landing`)
	})
	for _, l := range open {
		proc.Await(p.mark(), time.Minute) // a dead hub's git may still be writing files
		job, err := store.Read(p.db, func(r *store.Reader) (work.Job, error) { return r.Job(l.task) })
		if err != nil {
			return err
		}
		if err := p.finish(ctx, job, l); errors.Is(err, errUnrecorded) {
			return err
		} else if err != nil && !errors.Is(err, errTargetMoved) {
			if _, err := p.turnAway(l.task, err); err != nil {
				return err
			}
		}
	}
	return err
}
