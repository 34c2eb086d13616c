package schedule

import (
	"errors"
	"slices"

	"orch/internal/mail"
	"orch/internal/store"
	"orch/internal/work"
)

// Pending reports whether the store has work that goes on without being asked.
func Pending(r *store.Reader) (bool, error) {
	return store.One(r, store.Value[bool], `SELECT
		EXISTS (SELECT 1 FROM task INDEXED BY task_active WHERE `+store.Active+`) OR
		EXISTS (SELECT 1 FROM task INDEXED BY task_startable WHERE state = 'ready' AND NOT held) OR
		EXISTS (SELECT 1 FROM task INDEXED BY task_queued WHERE queued) OR
		EXISTS (SELECT 1 FROM worker INDEXED BY worker_live WHERE `+store.Live+`) OR
		EXISTS (SELECT 1 FROM landing)`)
}

// AfterReboot holds all the work that was going on, since nobody may be there to pay for it any more.
func (s *Scheduler) AfterReboot() error {
	const why = "interrupted: its processes were gone when orch started again"
	return s.DB.Write(func(tx *store.Tx) error {
		open, err := tx.Tasks(store.Unended)
		var runs []string
		for _, t := range open {
			if !t.Busy() || s.Seats.Alive(t.Seat) {
				continue
			}
			if err = errors.Join(err, pause(tx, &t, why)); !slices.Contains(runs, t.Run) {
				runs = append(runs, t.Run)
			}
		}
		for _, run := range runs {
			err = errors.Join(err, tx.RunEvent(run, "paused, because all of orch's processes had ended, as in a reboot"),
				mail.Notify(tx, work.RunInbox(run), "All of orch's processes had ended, as in a reboot. No work is lost. Tasks that were under way wait for `orch resume %s`, or task_run.", run))
		}
		return err
	})
}
