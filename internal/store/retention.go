package store

import (
	"context"
	"time"
)

// History is kept for this long, within these counts. Tasks, verdicts and mail are kept for good.
const (
	Retention  = 90 * 24 * time.Hour
	mostEvents = 2_000_000
	// leastEvents stay whatever their age, since the last one says which Run is the latest.
	leastEvents = 10_000
	// forgetBatch is how many rows one write removes, so that no other write waits long.
	forgetBatch = 2000
)

// Forget removes old events and receipts, and hosts' old turns but for those that a stored call belongs to.
func (db *DB) Forget(ctx context.Context, now time.Time) error {
	oldest := now.Add(-Retention).UnixMilli()
	for _, step := range []struct {
		query string
		args  []any
	}{
		{`DELETE FROM event WHERE seq < (SELECT min(seq) FROM event) + ?1 AND
			seq <= (SELECT max(seq) FROM event) - iif(at < ?2, ?3, ?4)`, []any{forgetBatch, oldest, leastEvents, mostEvents}},
		{`DELETE FROM notified WHERE at < ?`, []any{oldest}},
		{`DELETE FROM receipt WHERE rowid < (SELECT min(rowid) FROM receipt) + ? AND at < ?`, []any{forgetBatch, oldest}},
		{`DELETE FROM turn WHERE id IN (SELECT id FROM turn WHERE began < ? AND id NOT IN (SELECT turn FROM call) LIMIT ?)`, []any{oldest, forgetBatch}},
	} {
		for removed := int64(1); removed > 0 && ctx.Err() == nil; {
			err := db.Write(func(tx *Tx) error {
				result, err := tx.exec(step.query, step.args...)
				if err == nil {
					removed, err = result.RowsAffected()
				}
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}
