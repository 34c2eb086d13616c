package store

import (
	"time"

	"orch/internal/work"
)

const spareColumns = `number, path, kind, base, set_up, made, session`

func spareFields(s *work.Spare) []any {
	return []any{&s.Number, &s.Path, &s.Kind, &s.Base, &s.SetUp, &s.Made, &s.Session}
}

// Spares lists the spare trees, oldest first.
func (r *Reader) Spares() ([]work.Spare, error) {
	return All(r, spareFields, `SELECT `+spareColumns+` FROM spare ORDER BY number`)
}

// NextNumber returns a number that no worker and no spare has.
func (tx *Tx) NextNumber() (int64, error) {
	return One(tx.Reader, Value[int64], `SELECT 1 + max(ifnull((SELECT max(number) FROM worker), 0), ifnull((SELECT max(number) FROM spare), 0))`)
}

// SaveSpare stores a spare, new or not.
func (tx *Tx) SaveSpare(s work.Spare) error {
	return tx.Exec(`REPLACE INTO spare (`+spareColumns+`) VALUES (?, ?, ?, ?, ?, ?, ?)`, spareFields(&s)...)
}

// ClaimSpare gives a session the oldest spare that is whole and was made after a time, or returns ErrNoRow.
func (tx *Tx) ClaimSpare(session string, after time.Time) (work.Spare, error) {
	return One(tx.Reader, spareFields, `UPDATE spare SET session = ?
		WHERE number = (SELECT min(number) FROM spare WHERE session = '' AND made > ?) RETURNING `+spareColumns, session, after.Unix())
}

// WithdrawSpare keeps a spare from being claimed. It returns ErrMoved if that has happened since it was read.
func (tx *Tx) WithdrawSpare(s work.Spare) error {
	return tx.guarded(`UPDATE spare SET made = 0 WHERE number = ? AND session = ?`, s.Number, s.Session)
}

// ForgetSpare drops a spare's row.
func (tx *Tx) ForgetSpare(s work.Spare) error {
	return tx.Exec(`DELETE FROM spare WHERE number = ?`, s.Number)
}
