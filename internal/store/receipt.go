package store

import (
	"context"
	"encoding/json"
	"errors"
	"time"
)

// Receipt is the stored answer to a request that changed something.
type Receipt struct {
	ID     string
	Digest string
	Result json.RawMessage
	Done   bool // if not, it was begun, and may have taken some of its steps
}

type requestKey struct{}

type request struct {
	id, digest   string
	acknowledged bool
}

// WithRequest says which request the work under ctx is for.
func WithRequest(ctx context.Context, id, digest string) context.Context {
	return context.WithValue(ctx, requestKey{}, &request{id: id, digest: digest})
}

// Acknowledge stores the result of ctx's request, if there is one. An operation that
// must not act twice calls it in the transaction in which it acts.
func (tx *Tx) Acknowledge(ctx context.Context, result any) error {
	r, ok := ctx.Value(requestKey{}).(*request)
	if !ok {
		return nil
	}
	r.acknowledged = true
	return tx.Exec(`INSERT OR REPLACE INTO receipt (id, digest, result, done, at) VALUES (?, ?, ?, TRUE, ?)`,
		r.id, r.digest, JSON(result), time.Now().UnixMilli())
}

// Intend records that ctx's request has begun.
func (tx *Tx) Intend(ctx context.Context) error {
	r, _ := ctx.Value(requestKey{}).(*request)
	return tx.Exec(`INSERT OR IGNORE INTO receipt (id, digest, result, done, at) VALUES (?, ?, 'null', FALSE, ?)`, r.id, r.digest, time.Now().UnixMilli())
}

// Once runs the step of a pending request that must not be taken again when the request is repeated.
func (tx *Tx) Once(ctx context.Context, step func() error) error {
	r, _ := ctx.Value(requestKey{}).(*request)
	if err := tx.guarded(`UPDATE receipt SET result = 'true' WHERE id = ? AND result = 'null'`, r.id); errors.Is(err, ErrMoved) {
		return nil
	} else if err != nil {
		return err
	}
	return step()
}

// Withdraw frees the id of ctx's request, which was refused.
func (tx *Tx) Withdraw(ctx context.Context) error {
	r, _ := ctx.Value(requestKey{}).(*request)
	return tx.Exec(`DELETE FROM receipt WHERE id = ? AND NOT done`, r.id)
}

// Acknowledged reports whether Acknowledge has been called for ctx's request.
func Acknowledged(ctx context.Context) bool {
	r, ok := ctx.Value(requestKey{}).(*request)
	return ok && r.acknowledged
}

// Receipt returns a request's receipt, or ErrNoRow.
func (r *Reader) Receipt(id string) (Receipt, error) {
	return One(r, func(r *Receipt) []any { return []any{&r.ID, &r.Digest, JSON(&r.Result), &r.Done} },
		`SELECT id, digest, result, done FROM receipt WHERE id = ?`, id)
}
