package store

import (
	"strings"
	"time"

	"orch/internal/fault"
	"orch/internal/work"
)

const (
	mandateChanging = `state, revision, sequence, attempts, usage, reserved, consumed, active, permits, successor, told, updated`
	mandateSlots    = `?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?`
	mandateColumns  = `id, terms, scope_hash, implicit, created, ` + mandateChanging
)

func mandateFields(m *work.Mandate) []any {
	return []any{
		&m.ID, JSON(&m.Terms), &m.ScopeHash, &m.Implicit, Millis(&m.CreatedAt),
		&m.State, &m.Revision, &m.Sequence, &m.Attempts, JSON(&m.Usage), &m.Counters.WriteReserved, &m.Counters.WriteConsumed, &m.Counters.ActivePermits,
		&m.Permits, &m.Successor, JSON(&m.Told), Millis(&m.UpdatedAt),
	}
}

// Mandates returns the Mandates that a WHERE clause picks.
func (r *Reader) Mandates(where string, args ...any) ([]work.Mandate, error) {
	return All(r, mandateFields, `SELECT `+mandateColumns+` FROM mandate WHERE `+where, args...)
}

// Mandate returns the Mandate whose id begins as given.
func (r *Reader) Mandate(id string) (work.Mandate, error) {
	found, err := r.Mandates(`id >= ?1 AND id < ?1 || 'z' LIMIT 2`, strings.ToLower(id))
	switch {
	case err != nil:
		return work.Mandate{}, err
	case len(found) == 0 || len(id) < 4:
		return work.Mandate{}, fault.New(fault.NotFound, "there is no Mandate %.80q", id).Then("see them with `orch mandate list`")
	case len(found) > 1:
		return work.Mandate{}, fault.New(fault.Usage, "more than one Mandate begins with %q", id).Then("give more of its id; `orch mandate list --json` has it whole")
	}
	return found[0], nil
}

// AddMandate stores a new Mandate.
func (tx *Tx) AddMandate(m *work.Mandate) error {
	return tx.Exec(`INSERT INTO mandate (`+mandateColumns+`) VALUES (?, ?, ?, ?, ?, `+mandateSlots+`)`, mandateFields(m)...)
}

// SaveMandate stores a change to anything but a Mandate's terms, which never change.
func (tx *Tx) SaveMandate(m *work.Mandate) error {
	m.Sequence, m.UpdatedAt = m.Sequence+1, time.Now().UTC().Truncate(time.Millisecond)
	tx.Notify(MandateChanged(m.ID), Anything)
	return tx.Exec(`UPDATE mandate SET (`+mandateChanging+`) = (`+mandateSlots+`) WHERE id = ?`, append(mandateFields(m)[5:], m.ID)...)
}
