package promote

import (
	"cmp"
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

// act is why a target moves.
type act string

const (
	promoting act = "promote"
	undoing   act = "undo" // back, to where it was before a promote
	reverting act = "revert"
)

// landing is the intent to move a target from old, which is "" if it does not exist, to new.
type landing struct {
	act      act
	request  string
	old, new string
	parts    []part // in order
}

// part is one task's share of a landing.
type part struct {
	task           int64
	parent, landed string

	// These are not in the record of the intent, since they are used as it is made.
	accepted string
	checks   []work.Result // of the merged tree
}

var (
	errTargetMoved = errors.New("the target moved")
	errUnrecorded  = errors.New("but that could not be recorded")
)

// move records the intent, moves the files and the ref, and records the result. job is that of any part.
// From the first of those on it is not cancelled, and the tasks cannot be.
func (p *Promoter) move(ctx context.Context, job work.Job, l landing) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	err := p.db.Write(func(tx *store.Tx) error {
		tx.Notify(store.Work)
		for place, part := range l.parts {
			if err := cmp.Or(claim(tx, l.act, job.Task.Target, part), tx.Exec(
				`INSERT INTO landing (task, old, new, act, request, place, parent, landed) VALUES (?, ?, ?, ?, ?, ?, ?, ?)`,
				part.task, l.old, l.new, l.act, l.request, place, part.parent, part.landed)); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	failpoint.LandingNoted.Pass()
	return p.finish(context.WithoutCancel(ctx), job, l)
}

// claim makes sure that a task is still as the landing found it, and stores what a promote has learnt of it.
func claim(tx *store.Tx, why act, target string, part part) error {
	if why != promoting {
		_, err := tx.TaskIn(part.task, work.Promoted)
		return err
	}
	t, a, err := judged(tx, part.task, work.Accepted)
	if err != nil || t.Commit != part.accepted {
		return cmp.Or(err, store.ErrMoved)
	}
	t.Target, t.Checked, a.Verdict.Merged = target, t.Checked || work.Ran(part.checks), part.checks
	return errors.Join(tx.SaveTask(&t), tx.MoveAttempt(&a, a.State))
}

// judged returns a task with the attempt that has its verdict.
func judged(tx *store.Tx, id int64, state work.State) (t work.Task, a work.Attempt, err error) {
	if t, err = tx.TaskIn(id, state); err == nil {
		a, err = tx.LastAttempt(id)
	}
	if err == nil && a.Verdict == nil {
		err = fmt.Errorf("task %s is %s with no verdict", t.Key, state)
	}
	return t, a, err
}

func (p *Promoter) finish(ctx context.Context, job work.Job, l landing) error {
	env := job.Env
	if env == nil { // a reboot has removed it
		job.Env = os.Environ()
	}
	job.Env = proc.Env(job.Env).With(p.mark())
	failure := advance(ctx, p.project, job, l)
	for deaths := 0; fault.Is(failure, fault.CutShort) && deaths < rounds; deaths++ {
		failure = advance(ctx, p.project, job, l)
	}
	unlockAll(p.project)
	failpoint.TargetMoved.Pass()
	err := p.db.Write(func(tx *store.Tx) error {
		tx.Notify(store.Work)
		if err := tx.Exec(`DELETE FROM landing`); err != nil || failure != nil {
			return err
		}
		if l.act == promoting {
			return recordPromote(tx, l)
		}
		return recordUndo(tx, l, env)
	})
	if err != nil && failure == nil {
		unknown := fault.New(fault.Unknown, "%v", err).Then("%s, then promote it again", fault.From(err).Next)
		if l.act != promoting {
			unknown.Next = fault.From(err).Next + ", then run `orch hub stop`; the next hub records it"
		}
		return fmt.Errorf("%s has moved to %s, %w: %w", job.Task.Target, git.Short(l.new), errUnrecorded, unknown)
	}
	return errors.Join(failure, err)
}

func recordPromote(tx *store.Tx, l landing) error {
	for _, part := range l.parts {
		t, a, err := judged(tx, part.task, work.Accepted)
		if err != nil {
			return err
		}
		t.Landed, t.Behind, t.Feedback, a.Verdict.Landed = part.landed, false, "", true
		if err := errors.Join(tx.MoveAttempt(&a, a.State), tx.Move(&t, work.Promoted, ""), queueHeirs(tx, t),
			tx.Exec(`INSERT INTO landed (task, target, parent, landed, request) VALUES (?, ?, ?, ?, ?)`, t.ID, t.Target, part.parent, part.landed, l.request)); err != nil {
			return err
		}
	}
	return nil
}

// mark is in the environment of each git that lands something.
func (p *Promoter) mark() string { return "ORCH_LANDING=" + p.project.CommonDir }

// Recover finishes the landing that was begun and not recorded, if there is one. Call it before serving anyone.
func (p *Promoter) Recover(ctx context.Context) error {
	var l landing
	job, err := store.Read(p.db, func(r *store.Reader) (_ work.Job, err error) {
		l.parts, err = store.All(r, func(part *part) []any {
			return []any{&part.task, &part.parent, &part.landed, &l.old, &l.new, &l.act, &l.request}
		},
			`SELECT task, parent, landed, old, new, act, request FROM landing ORDER BY place`)
		if len(l.parts) == 0 {
			return work.Job{}, err
		}
		return r.Job(l.parts[0].task)
	})
	if err != nil || len(l.parts) == 0 {
		return err
	}
	proc.Await(p.mark(), time.Minute) // a dead hub's git may still be writing files
	failure := p.finish(ctx, job, l)
	if errors.Is(failure, errUnrecorded) || fault.Is(failure, fault.BadStore) {
		return failure
	}
	// Those that are queued come round again, and then an obstacle holds up only the tasks that meet it.
	if _, partial := errors.AsType[*obstacle](failure); failure == nil || l.act != promoting || errors.Is(failure, errTargetMoved) || partial && len(l.parts) > 1 {
		return nil
	}
	for _, part := range l.parts {
		if _, err := p.turnAway(part.task, failure); err != nil {
			return err
		}
	}
	return nil
}
