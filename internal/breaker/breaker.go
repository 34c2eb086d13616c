// Package breaker stops orch from paying for the same failure again and again. It belongs
// to the project, so a new key or a new Run does not reset it. Only the operator does.
package breaker

import (
	"crypto/sha256"
	"errors"
	"fmt"

	"orch/internal/api"
	"orch/internal/audit"
	"orch/internal/fault"
	"orch/internal/mail"
	"orch/internal/project"
	"orch/internal/store"
	"orch/internal/work"
)

const (
	// maxStreak is how many tasks in a row fail the same way before their Run is paused.
	maxStreak = 5
	// maxFailures is how often the same work fails, each time with all its attempts, before a Chair cannot ask for it again.
	maxFailures = 3
)

func digest(d work.Definition) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(d.Spec+"\x00"+d.Command)))
}

// TaskMoved counts a task's outcome, in the same transaction.
func TaskMoved(tx *store.Tx, t work.Task, from work.State) error {
	if !from.Active() || t.Reviews != 0 || t.State != work.Failed && t.State != work.Accepted && t.State != work.Done {
		return nil
	}
	def, err := tx.Definition(t.ID)
	if err != nil {
		return err
	}
	if t.State != work.Failed {
		return errors.Join(tx.Exec(`DELETE FROM streak`), tx.Exec(`DELETE FROM failure WHERE work = ?`, digest(def)))
	}

	streak, err := store.All(tx.Reader, func(t *work.Task) []any { return []any{&t.Key, &t.Reason} }, `SELECT key, reason FROM streak`)
	if len(streak) > 0 && !work.FailedAlike(streak[0], t) {
		streak, err = nil, tx.Exec(`DELETE FROM streak`)
	}
	err = errors.Join(err,
		tx.Exec(`INSERT INTO streak (key, reason) VALUES (?, ?)`, t.Key, t.Reason),
		tx.Exec(`INSERT INTO failure (work, count) VALUES (?, 1) ON CONFLICT DO UPDATE SET count = count + 1`, digest(def)))
	if err != nil || len(streak)+1 < maxStreak {
		return err
	}
	return trip(tx, t)
}

// trip lets the workers that are at work finish, and starts no more.
func trip(tx *store.Tx, last work.Task) error {
	why := fmt.Sprintf("%d tasks in a row failed the same way: %s", maxStreak, work.Headline(last.Reason, 200))
	if known, err := Open(tx.Reader, last.Run); err != nil || known == "" {
		text := fmt.Sprintf("The Run is paused, because %q. Once the cause is mended, the user can go on with `orch resume %s`.", why, last.Run)
		if err := errors.Join(err, tx.RunEvent(last.Run, "paused: "+why), mail.EscalateState(tx, work.Task{Run: last.Run}, text)); err != nil {
			return err
		}
	}
	return errors.Join(
		tx.Exec(`DELETE FROM streak`),
		tx.Exec(`INSERT OR REPLACE INTO breaker (run, reason) VALUES (?, ?)`, last.Run, why),
		tx.Exec(`UPDATE task SET held = TRUE, reason = iif(state = 'ready', ?, reason), changed = (SELECT max(seq) FROM event)
			WHERE run = ? AND state IN ('ready', 'waiting') AND NOT held`, "paused: "+why, last.Run))
}

// Open says why the breaker is open, for one Run or with "" for any, or is "".
func Open(r *store.Reader, run string) (string, error) {
	why, err := store.One(r, store.Value[string], `SELECT 'in ' || run || ', ' || reason FROM breaker WHERE ? IN ('', run)`, run)
	if errors.Is(err, store.ErrNoRow) {
		return "", nil
	}
	return why, err
}

// Permit refuses a Chair that would start a worker on the work. The operator's own word always holds.
func Permit(r *store.Reader, from api.Caller, def work.Definition) error {
	if from.Role == api.Operator {
		return nil
	}
	why, err := Open(r, "")
	if err == nil && why == "" {
		var failures int
		failures, err = store.One(r, store.Value[int], `SELECT coalesce(max(count), 0) FROM failure WHERE work = ?`, digest(def))
		if failures >= maxFailures {
			why = fmt.Sprintf("this same work has failed %d times", failures)
		}
	}
	if err != nil || why == "" {
		return err
	}
	return fault.New(fault.BreakerOpen, "no worker may start: %s", why).Then("tell the user; once the cause is mended, they can lift this with `orch resume`")
}

// Lift closes the breaker, and forgets the failures so far.
func Lift(tx *store.Tx, p project.Project, by api.Caller) error {
	why, err := Open(tx.Reader, "")
	if err == nil && why != "" {
		err = audit.Record(p, by, "lift the breaker", why)
	}
	return errors.Join(err, tx.Exec(`DELETE FROM breaker`), tx.Exec(`DELETE FROM streak`), tx.Exec(`DELETE FROM failure`))
}
