package glance

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"orch/internal/api"
	"orch/internal/store"
	"orch/internal/work"
)

const mostNews = 20

// Digest says what needs a person, and which tasks have come to rest since the operator last asked.
func (e Eye) Digest(_ context.Context, from api.Caller, req api.DigestRequest) (api.Digest, error) {
	var looked, last int64
	d, err := store.Read(e.DB, func(r *store.Reader) (d api.Digest, err error) {
		d = api.Digest{Project: e.Name(), Path: e.Path()}
		var errs [6]error
		_, errs[0] = store.One(r, func(*api.None) []any { return []any{&looked, store.Millis(&d.Looked)} }, `SELECT event, at FROM looked`)
		if errors.Is(errs[0], store.ErrNoRow) {
			errs[0] = nil
		}
		// A move is stored just before its event, so `changed` lets the index find it.
		const news = `changed >= ?1 AND moved > ?1 AND reviews = 0 AND state IN ('accepted', 'promoted', 'done', 'failed', 'cancelled')`
		d.News, errs[1] = r.Tasks(news+` ORDER BY changed DESC, moved DESC LIMIT ?2`, looked, mostNews)
		d.More, errs[2] = store.One(r, store.Value[int], `SELECT count(*) - ?2 FROM task WHERE `+news, looked, len(d.News))
		d.Busy, errs[3] = store.One(r, store.Value[int], `SELECT count(*) FROM task INDEXED BY task_active WHERE `+store.Active)
		d.Needs, errs[4] = e.Needs(r)
		last, errs[5] = r.LastEvent()
		slices.Reverse(d.News)
		d.News = append([]work.Task{}, d.News...)
		return d, cmp.Or(errs[:]...)
	})
	if err != nil || req.Peek || from.Role != api.Operator || last == looked {
		return d, err
	}
	return d, e.DB.Write(func(tx *store.Tx) error {
		return tx.Exec(`INSERT OR REPLACE INTO looked VALUES (1, ?, ?)`, last, time.Now().UnixMilli())
	})
}
