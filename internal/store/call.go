package store

import (
	"encoding/json"
	"errors"

	"orch/internal/fault"
	"orch/internal/work"
)

const (
	callChanging = `state, budget, permit, attempt, approval, resumable, text, unheard`
	callColumns  = `id, mandate, caller, invocation, run, task, turn, server, tool, revision, contract, digest, readonly, at, ` + callChanging
)

func callFields(c *work.Call) []any {
	return []any{
		&c.ID, &c.Mandate, &c.Caller, &c.Invocation, &c.Run, &c.Task, &c.Turn, &c.Server, &c.Tool, &c.Revision, &c.Contract, &c.Digest, &c.ReadOnly, Millis(&c.At),
		&c.State, &c.Budget, &c.Permit, &c.Attempt, &c.Approval, &c.Resumable, &c.Text, &c.Unheard,
	}
}

// Calls returns the calls that a WHERE clause picks.
func (r *Reader) Calls(where string, args ...any) ([]work.Call, error) {
	return All(r, callFields, `SELECT `+callColumns+` FROM call WHERE `+where, args...)
}

// OpenCalls is Calls among those that have not ended, at a cost that does not grow with history.
func (r *Reader) OpenCalls(where string, args ...any) ([]work.Call, error) {
	return All(r, callFields, `SELECT `+callColumns+` FROM call INDEXED BY call_open WHERE (resumable OR permit IN ('held', 'unknown')) AND `+where, args...)
}

// Call returns a call by its id.
func (r *Reader) Call(id work.CallID) (work.Call, error) {
	c, err := One(r, callFields, `SELECT `+callColumns+` FROM call WHERE id = ?`, id)
	if errors.Is(err, ErrNoRow) {
		return c, fault.New(fault.NotFound, "there is no such call").Then("pass an id such as c12; `orch mandate show` lists them")
	}
	return c, err
}

// Invocation returns a call by its caller's own id, or ErrNoRow.
func (r *Reader) Invocation(caller, id string) (work.Call, error) {
	return One(r, callFields, `SELECT `+callColumns+` FROM call WHERE caller = ? AND invocation = ?`, caller, id)
}

// Payload returns a call's arguments, and its server's answer or null.
func (r *Reader) Payload(id work.CallID) (arguments, result json.RawMessage, err error) {
	both, err := One(r, func(p *[2]string) []any { return []any{&p[0], &p[1]} }, `SELECT arguments, result FROM payload WHERE call = ?`, id)
	return json.RawMessage(both[0]), json.RawMessage(both[1]), err
}

// AddCall stores a call that holds nothing yet, and sets its id.
func (tx *Tx) AddCall(c *work.Call, arguments json.RawMessage) error {
	id, err := tx.Insert(`INSERT INTO call (`+callColumns+`) VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`, callFields(c)[1:]...)
	if c.ID = work.CallID(id); err != nil {
		return err
	}
	return tx.Exec(`INSERT INTO payload (call, arguments, result) VALUES (?, ?, 'null')`, id, string(arguments))
}

// SaveCall stores a change to a call. Its Mandate's counters are the caller's to keep in step.
func (tx *Tx) SaveCall(c *work.Call) error {
	tx.Notify(CallChanged(c.ID))
	return tx.Exec(`UPDATE call SET (`+callChanging+`) = (?, ?, ?, ?, ?, ?, ?, ?) WHERE id = ?`, append(callFields(c)[14:], c.ID)...)
}

// SaveResult stores a call's answer.
func (tx *Tx) SaveResult(id work.CallID, result json.RawMessage) error {
	return tx.Exec(`UPDATE payload SET result = ? WHERE call = ?`, string(result), id)
}
