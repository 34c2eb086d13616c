package mandate

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"orch/internal/fault"
	"orch/internal/mail"
	"orch/internal/store"
	"orch/internal/work"
)

// maxText bounds the text that is stored with a call. Its whole answer is stored apart.
const maxText = 8000

// change is the one way in which a call moves, so its Mandate's counters are always the sum over its calls.
func change(tx *store.Tx, m *work.Mandate, c *work.Call, move func()) error {
	before := c.Counts()
	move()
	after := c.Counts()
	m.Counters.WriteReserved += after.WriteReserved - before.WriteReserved
	m.Counters.WriteConsumed += after.WriteConsumed - before.WriteConsumed
	m.Counters.ActivePermits += after.ActivePermits - before.ActivePermits
	c.Text = work.Clip(c.Text, maxText)
	return errors.Join(tx.SaveCall(c), tx.SaveMandate(m))
}

// about is the task or the Run whose people must hear of a call.
func about(r *store.Reader, c work.Call) work.Task {
	if t, err := r.Task(c.Task); err == nil {
		return t
	}
	return work.Task{Run: c.Run}
}

func tell(tx *store.Tx, c work.Call, what string) error {
	return tx.TaskEvent(about(tx.Reader, c), work.CallEvent, fmt.Sprintf("call %s to %s %s", c.ID, c.Name(), what))
}

// needPerson announces a call that only the operator can move on.
func needPerson(tx *store.Tx, c work.Call, what string) error {
	if c.Run == "" {
		return tell(tx, c, what)
	}
	return mail.EscalateState(tx, about(tx.Reader, c), fmt.Sprintf("Call %s to %s %s. Only the user can go on: %s", c.ID, c.Name(), what, c.Next()))
}

// Admit stores a new call and, if it is a write, reserves one. It is not sent until it has a permit.
func Admit(tx *store.Tx, m *work.Mandate, c *work.Call, arguments json.RawMessage) error {
	used := m.Counters.WriteReserved + m.Counters.WriteConsumed
	if limit := m.Terms.MaxWriteCalls; !c.ReadOnly && limit != nil && used >= *limit {
		refusal := m.Exhausted(work.FlagWrites, fmt.Sprintf("%d of %s", used, work.Count(int(*limit), "write call")))
		if *limit == 0 {
			refusal.Message = fmt.Sprintf("%s is read-only, and %s is a write", m, c.Name())
		}
		return refusal
	}
	c.Mandate, c.At, c.State, c.Permit, c.Resumable = m.ID, time.Now().UTC().Truncate(time.Millisecond), work.CallNotSent, work.PermitNone, true
	if c.Approval == work.ApprovalPending {
		c.State = work.CallAwaiting
	}
	if err := tx.AddCall(c, arguments); err != nil {
		return err
	}
	err := change(tx, m, c, func() {
		if !c.ReadOnly {
			c.Budget = work.BudgetReserved
		}
	})
	if told := len(m.Told); err == nil && !c.ReadOnly {
		if err = warn(tx, m, about(tx.Reader, *c)); len(m.Told) > told {
			err = errors.Join(err, tx.SaveMandate(m))
		}
	}
	if err != nil || c.State != work.CallAwaiting {
		return err
	}
	return needPerson(tx, *c, "needs a person's approval")
}

// Wait is why a call has no permit yet. It has used no budget, and waiting gives none back.
type Wait struct {
	Rate  *work.Rate // if nil, too many calls are under way
	Until time.Time  // when the rate allows another
}

// RateWait is when the Mandate's rate next allows a call, or zero if it does now.
func RateWait(r *store.Reader, m work.Mandate) (time.Time, error) {
	rate := m.Terms.Rate
	if rate == nil {
		return time.Time{}, nil
	}
	oldest, err := store.One(r, func(t *time.Time) []any { return []any{store.Millis(t)} },
		`SELECT coalesce(max(at), 0) FROM permit WHERE mandate = ? AND number = ?`, m.ID, m.Permits-rate.Count+1)
	// The stored time is rounded down.
	if until := oldest.Add(rate.Window() + time.Millisecond); until.After(time.Now()) {
		return until, err
	}
	return time.Time{}, err
}

// Grant gives an admitted call its permit, unless it must wait. It may be sent, once, when the transaction is on disk.
func Grant(tx *store.Tx, m *work.Mandate, c *work.Call) (*Wait, error) {
	if m.Counters.ActivePermits >= *m.Terms.MaxConcurrent {
		return &Wait{}, nil
	}
	until, err := RateWait(tx.Reader, *m)
	if err != nil || !until.IsZero() {
		return &Wait{Rate: m.Terms.Rate, Until: until}, err
	}
	if m.Permits++; m.Terms.Rate != nil {
		err = errors.Join(
			tx.Exec(`INSERT INTO permit (mandate, number, at) VALUES (?, ?, ?)`, m.ID, m.Permits, time.Now().UnixMilli()),
			tx.Exec(`DELETE FROM permit WHERE mandate = ? AND number <= ?`, m.ID, m.Permits-m.Terms.Rate.Count))
	}
	return nil, errors.Join(err, change(tx, m, c, func() {
		c.State, c.Permit, c.Attempt, c.Resumable, c.Text = work.CallRunning, work.PermitHeld, c.Attempt+1, false, ""
	}))
}

// Outcome is what became of one permit.
type Outcome struct {
	State     work.CallState
	Text      string
	Result    json.RawMessage
	Resumable bool // it was not sent, and keeps its reservation
}

// Settle records the outcome of a call's permit. A late answer settles one that was unknown, but the operator's word stands.
func Settle(tx *store.Tx, permit work.Call, o Outcome) error {
	c, m, err := load(tx.Reader, permit.ID)
	switch {
	case err != nil || c.Attempt != permit.Attempt || o.State == work.CallUnknown && c.Permit != work.PermitHeld:
		return err
	case c.Permit == work.PermitSettled:
		return tell(tx, c, fmt.Sprintf("was reconciled as %s, and its server's late answer is %s: %s", c.State, o.State, work.Headline(o.Text, 200)))
	case o.State == work.CallUnknown:
		err := change(tx, &m, &c, func() { c.State, c.Permit, c.Text, c.Unheard = o.State, work.PermitUnknown, o.Text, !c.ReadOnly })
		return errors.Join(err, needPerson(tx, c, "may or may not have acted, and will not be sent again"))
	case o.Resumable:
		return change(tx, &m, &c, func() { c.State, c.Permit, c.Text, c.Resumable = o.State, work.PermitSettled, o.Text, true })
	}
	late := c.Permit == work.PermitUnknown
	if err = change(tx, &m, &c, func() { c.End(o.State, o.Text) }); o.Result != nil {
		err = errors.Join(err, tx.SaveResult(c.ID, o.Result))
	}
	if err == nil && late {
		err = tellAgent(tx, c, fmt.Sprintf("Your call %s to %s has had its answer after all, and is %s. Read it with call_receipt.", c.ID, c.Name(), c.State))
	}
	if err != nil || c.ReadOnly {
		return err
	}
	return tell(tx, c, "is "+string(c.State))
}

func load(r *store.Reader, id work.CallID) (c work.Call, m work.Mandate, err error) {
	if c, err = r.Call(id); err == nil {
		m, err = r.Mandate(c.Mandate)
	}
	return c, m, err
}

// Recover gives up on the calls that the last hub had under way. Nobody can say whether they were sent.
func Recover(db *store.DB) error {
	return db.Write(func(tx *store.Tx) error {
		held, err := tx.OpenCalls(`permit = 'held'`)
		for _, c := range held {
			err = errors.Join(err, Settle(tx, c, Outcome{State: work.CallUnknown, Text: "orch's hub ended while the call was under way."}))
		}
		return err
	})
}

// AwaitsApproval reports whether a task's worker waits for a person's word on a call.
func AwaitsApproval(r *store.Reader, task int64) (bool, error) {
	pending, err := r.OpenCalls(`task = ? AND approval = 'pending' LIMIT 1`, task)
	return len(pending) > 0, err
}

func wrongState(c work.Call, verb string) error {
	return fault.New(fault.WrongState, "call %s cannot be %s: it is %s, and its approval is %s", c.ID, verb, c.State, c.Approval).Then("orch tool receipt %s", c.ID)
}

// dropUnsent gives up the calls of a Mandate that has ended which a WHERE clause picks, and tells those who wait for them.
func dropUnsent(tx *store.Tx, m *work.Mandate, where, why string) error {
	unsent, err := tx.OpenCalls(`mandate = ? AND resumable AND `+where, m.ID)
	for _, c := range unsent {
		err = errors.Join(err, change(tx, m, &c, func() { c.End(work.CallNotSent, why) }), tell(tx, c, "is given up"),
			tellAgent(tx, c, fmt.Sprintf("Your call %s to %s is given up. %s", c.ID, c.Name(), why)))
	}
	return err
}
