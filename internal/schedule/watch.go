package schedule

import (
	"context"
	"errors"
	"fmt"
	"time"

	"orch/internal/awake"
	"orch/internal/keeper"
	"orch/internal/mail"
	"orch/internal/store"
	"orch/internal/work"
)

const (
	// looks is how often a worker is looked at within the project's stall_after.
	looks = 4
	// lookPatience is how much later than asked a keeper may answer. It may have a large tree to read.
	lookPatience = time.Minute
)

// watch follows a turn for signs that it is getting nowhere. It ends nothing: only a timeout or a person does.
func (s *supervisor) watch(ctx context.Context, link *keeper.Link, job work.Job) {
	look := keeper.Observation{After: job.Policy.StallAfter / looks}
	var shown work.Condition
	for quiet := 0; ; {
		asking, cancel := awake.WithTimeout(ctx, look.After+lookPatience)
		signs, err := keeper.Observe.Call(asking, link.Peer, look)
		if cancel(); err != nil && !awake.Expired(asking) {
			return
		}
		waiting, _ := store.Read(s.DB, func(r *store.Reader) (bool, error) { return waitsForPerson(r, job) })
		if quiet++; waiting || signs.Progress != look.Progress {
			quiet = 0
		}
		health, loops := signs.Health(time.Now(), quiet >= looks), signs.Repeats/work.LoopRepeats
		alarm := loops > look.Loops || quiet > 0 && quiet%looks == 0
		switch {
		case err != nil:
			health, alarm = work.Health{Condition: work.Uncertain, Evidence: keeper.ErrSilent.Error()}, true
		case waiting:
			health.Condition = work.Progressing
			fallthrough
		default:
			look.Progress, look.Loops = signs.Progress, loops
		}
		if alarm || health.Condition != shown && (shown != "" || health.Condition != work.Progressing) {
			if ctx.Err() != nil || s.setHealth(job, health, alarm) != nil {
				return
			}
			shown = health.Condition
		}
	}
}

// setHealth records how a worker is. An attempt's first alarm is a nudge to the worker, and its second an escalation.
func (s *supervisor) setHealth(job work.Job, health work.Health, alarm bool) error {
	return s.change(job.Task, func(tx *store.Tx, t *work.Task) error {
		a, err := tx.LastAttempt(t.ID)
		if err := errors.Join(err, tx.RecordHealth(*t, health)); err != nil || !alarm || a.Alarms == work.Escalated {
			return err
		}
		if a.Alarms++; health.Condition == work.Uncertain {
			a.Alarms = work.Escalated
		}
		if a.Alarms == work.Nudged {
			err = errors.Join(mail.Notify(tx, work.WorkerInbox(t.Session), "%s", nudge(health)), tx.TaskEvent(*t, work.HealthEvent, "nudged"))
		} else {
			err = mail.EscalateState(tx, *t, fmt.Sprintf("%s is %s. orch leaves it running, until its timeout of %s. Read its transcript, then steer it or cancel its task.",
				t.Session, health, job.Definition.Timeout))
		}
		return errors.Join(err, tx.SetAlarms(a))
	})
}

func nudge(health work.Health) string {
	if health.Condition == work.Looping {
		return "The same call keeps failing. Do not run it again unchanged: read its error and try another way. If you cannot, ask, or report that you failed."
	}
	return "Nothing has come of your work for a while. Finish the first acceptance criterion that is still unmet, and check just that. If something blocks you, ask."
}
