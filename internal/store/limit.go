package store

import (
	"time"

	"orch/internal/work"
)

// Limits lists the usage limits, the first to end first.
func (r *Reader) Limits() ([]work.Limit, error) {
	return All(r, func(l *work.Limit) []any { return []any{&l.Agent, Millis(&l.Until)} }, `SELECT agent, until FROM usage_limit ORDER BY until`)
}

// Limited returns when an agent's usage limit ends, or zero if it has none.
func (r *Reader) Limited(agent string) (time.Time, error) {
	limits, err := r.Limits()
	for _, l := range limits {
		if l.Agent == agent {
			return l.Until, err
		}
	}
	return time.Time{}, err
}

// SetLimit records a usage limit.
func (tx *Tx) SetLimit(l work.Limit) error {
	tx.Notify(Limits, Work)
	return tx.Exec(`INSERT OR REPLACE INTO usage_limit (agent, until) VALUES (?, ?)`, l.Agent, l.Until.UnixMilli())
}

// LiftLimit removes a usage limit, unless a newer one has replaced it.
func (tx *Tx) LiftLimit(l work.Limit) error {
	tx.Notify(Limits, Work)
	return tx.Exec(`DELETE FROM usage_limit WHERE agent = ? AND until = ?`, l.Agent, l.Until.UnixMilli())
}
