package schedule

import (
	"context"
	"errors"
	"fmt"
	"time"

	"orch/internal/keeper"
	"orch/internal/mail"
	"orch/internal/store"
	"orch/internal/work"
)

// If a provider gives no reset time, its agent is tried again at this interval, for longer than a five-hour window.
const (
	limitGuess = 15 * time.Minute
	maxLimits  = 24 // in one attempt
)

// waitOut holds a worker that has met a usage limit, and its agent's queue, until the reset. That spends no attempt and no time.
func (s *supervisor) waitOut(job work.Job, a work.Attempt, end keeper.TurnEnd) error {
	if a.Limits == maxLimits {
		return s.endUnreported(job, a, end.Status, fmt.Sprintf("%s met its usage limit %d times", job.Task.Agent, maxLimits), false)
	}
	until := end.Limit.Until
	if until.IsZero() {
		until = time.Now().Add(limitGuess)
	} else if !until.After(time.Now()) { // the clocks differ
		until = time.Now().Add(time.Duration(a.Limits) * time.Minute)
	}
	return s.change(job.Task, func(tx *store.Tx, t *work.Task) error {
		known, err := tx.Limited(t.Agent)
		if err == nil && known.IsZero() && a.Limits == 0 {
			err = mail.Notify(tx, work.RunInbox(t.Run), "%s is at its usage limit. Its tasks wait until %s, and then go on by themselves.", t.Agent, work.Moment(until))
		}
		a.Turn, a.Limits, a.Paused = a.Turn+1, a.Limits+1, true
		return errors.Join(err, tx.MoveAttempt(&a, a.State), tx.SetLimit(work.Limit{Agent: t.Agent, Until: until}), tx.UpdateWorker(t.Session, end.Status.Update),
			tx.RecordHealth(*t, work.Health{Condition: work.Limited, Evidence: fmt.Sprintf("until %s: %q", work.Moment(until), end.Output)}))
	})
}

// awaitReset returns once the task's agent is under no usage limit.
func (s *supervisor) awaitReset(ctx context.Context, t work.Task) error {
	for {
		changed := s.DB.Changed(store.Limits)
		until, err := store.Read(s.DB, func(r *store.Reader) (time.Time, error) { return r.Limited(t.Agent) })
		if err != nil || until.IsZero() {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// liftLimits ends the limits whose time has come, and returns when the next one's will, or zero.
func (s *Scheduler) liftLimits(limits []work.Limit) (next time.Time, err error) {
	for _, l := range limits {
		if l.Until.After(time.Now()) {
			return l.Until, err
		}
		err = errors.Join(err, s.DB.Write(func(tx *store.Tx) error { return tx.LiftLimit(l) }))
	}
	return next, err
}
