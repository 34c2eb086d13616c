package mandate

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"orch/internal/fault"
	"orch/internal/mail"
	"orch/internal/store"
	"orch/internal/work"
)

// warnAt is the share of a limit at which its people are told.
const warnAt = 0.8

// Room returns why the Mandate has no attempt for a task, or nil. Those that other tasks have reserved are taken.
func Room(r *store.Reader, m work.Mandate, t work.Task) (*fault.Error, error) {
	if halt := m.Halt(time.Now()); halt != nil || m.Terms.MaxAttempts == nil || t.Slot == work.SlotCarried {
		return halt, nil
	}
	reserved, err := store.One(r, store.Value[int64], `SELECT count(*) FROM task INDEXED BY task_reserving
		WHERE mandate = ? AND slot = 'reserved' AND state IN ('ready', 'running') AND id != ?`, m.ID, t.ID)
	if limit := *m.Terms.MaxAttempts; err == nil && m.Attempts+reserved >= limit {
		used := fmt.Sprintf("%d of %s", m.Attempts, work.Count(int(limit), "attempt"))
		if reserved > 0 {
			used += fmt.Sprintf(", and reserved %d for tasks that are starting", reserved)
		}
		return m.Exhausted(work.FlagAttempts, used), nil
	}
	return nil, err
}

// Reserve sets an attempt aside for a task, which the caller then stores, or returns why there is none.
func Reserve(r *store.Reader, t *work.Task) (*fault.Error, error) {
	if t.Mandate == "" {
		return nil, nil
	}
	m, err := r.Mandate(t.Mandate)
	if err != nil {
		return nil, err
	}
	refusal, err := Room(r, m, *t)
	if refusal == nil && t.Slot == "" && t.State != work.Waiting { // that could starve the task that it waits for
		t.Slot = work.SlotReserved
	}
	return refusal, err
}

// Count books an attempt whose prompt has been delivered. The caller then stores the task.
func Count(tx *store.Tx, t *work.Task) error {
	carried := t.Slot == work.SlotCarried
	if t.Slot = ""; t.Agent != "" || t.Seat != "" { // until its agent says what it used, that is unknown
		if err := spend(tx, *t, work.Usage{}); err != nil {
			return err
		}
	}
	if t.Mandate == "" || carried {
		return nil
	}
	return book(tx, *t, func(m *work.Mandate) { m.Attempts++ })
}

// Charge books what a task's agent has used since it last said.
func Charge(tx *store.Tx, t work.Task, more work.Usage) error {
	if err := announceLogin(tx, t, more); err != nil {
		return err
	}
	if err := spend(tx, t, more); err != nil || t.Mandate == "" || !more.Known {
		return err
	}
	more.Login = "" // a Mandate can have several
	return book(tx, t, func(m *work.Mandate) { m.Usage = m.Usage.Plus(more) })
}

func spend(tx *store.Tx, t work.Task, more work.Usage) error {
	agent := t.Agent
	if t.Seat != "" {
		agent = "a seat"
	}
	sum, err := store.One(tx.Reader, func(u *work.Usage) []any { return []any{store.JSON(u)} },
		`SELECT usage FROM spend WHERE task = ? AND agent = ? AND mandate = ?`, t.ID, agent, t.Mandate)
	if sum = sum.Plus(more); err != nil && !errors.Is(err, store.ErrNoRow) {
		return err
	}
	return tx.Exec(`INSERT OR REPLACE INTO spend (task, agent, mandate, usage) VALUES (?, ?, ?, ?)`, t.ID, agent, t.Mandate, store.JSON(&sum))
}

// announceLogin says once in a Run which login pays for an agent.
func announceLogin(tx *store.Tx, t work.Task, u work.Usage) error {
	known, err := store.One(tx.Reader, store.Value[bool], `SELECT CASE
		WHEN ?1 = '' OR EXISTS (SELECT 1 FROM spend WHERE task = ?4 AND usage ->> 'login' = ?1) THEN TRUE
		ELSE EXISTS (SELECT 1 FROM task CROSS JOIN spend ON spend.task = task.id WHERE run = ?2 AND spend.agent = ?3 AND usage ->> 'login' = ?1) END`,
		u.Login, t.Run, t.Agent, t.ID)
	if err != nil || known {
		return err
	}
	return event(tx, t, fmt.Sprintf("%s is paid for by: %s", t.Agent, u.Login))
}

func book(tx *store.Tx, t work.Task, use func(*work.Mandate)) error {
	m, err := tx.Mandate(t.Mandate)
	if err != nil {
		return err
	}
	use(&m)
	return errors.Join(warn(tx, &m, t), tx.SaveMandate(&m))
}

// warnings lists the limits that are nearly used up.
func warnings(m work.Mandate) []work.Gauge {
	return slices.DeleteFunc(m.Gauges(time.Now()), func(g work.Gauge) bool { return g.Limit == 0 || !g.Reached(warnAt) })
}

// warn tells a task's Run of each such limit, once. The caller then stores the Mandate.
func warn(tx *store.Tx, m *work.Mandate, about work.Task) (err error) {
	for _, g := range warnings(*m) {
		if slices.Contains(m.Told, g.Flag) {
			continue
		}
		m.Told = append(m.Told, g.Flag)
		text := fmt.Sprintf("%s has used %s", m, g.Text)
		if err = errors.Join(err, event(tx, about, "warning: "+text)); about.Run != "" {
			err = errors.Join(err, mail.Notify(tx, work.RunInbox(about.Run), "%s. Only the user can grant more.", text))
		}
	}
	return err
}

// Due is when time alone will next call for a warning or a stop, or zero.
func Due(m work.Mandate) time.Time {
	end := m.Terms.ExpiresAt
	switch {
	case end == nil:
		return time.Time{}
	case slices.Contains(m.Told, work.FlagExpires):
		return *end
	}
	return m.CreatedAt.Add(time.Duration(warnAt*float64(end.Sub(m.CreatedAt))) + time.Millisecond)
}

// Warn gives the warnings that time alone has called for.
func Warn(tx *store.Tx, about work.Task) error { return book(tx, about, func(*work.Mandate) {}) }
