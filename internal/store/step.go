package store

import (
	"time"

	"orch/internal/work"
)

// Steps lists what has happened in a trial's sample, in order.
func (r *Reader) Steps() (work.Steps, error) {
	return All(r, document[work.Step], `SELECT body FROM step ORDER BY seq`)
}

// AddStep appends to that.
func (tx *Tx) AddStep(s work.Step) error {
	s.At = time.Now().UTC().Truncate(time.Millisecond)
	return tx.Exec(`INSERT INTO step (body) VALUES (?)`, JSON(&s))
}
