package store

import (
	"context"
	"encoding/json"
)

// Receipt is the stored answer to a request that changed something.
type Receipt struct {
	ID     string
	Digest string
	Result json.RawMessage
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
	return tx.Exec(`INSERT INTO receipt (id, digest, result) VALUES (?, ?, ?)`, r.id, r.digest, JSON(result))
}

// Acknowledged reports whether Acknowledge has been called for ctx's request.
func Acknowledged(ctx context.Context) bool {
	r, ok := ctx.Value(requestKey{}).(*request)
	return ok && r.acknowledged
}

// Receipt returns a request's receipt, or ErrNoRow.
func (r *Reader) Receipt(id string) (Receipt, error) {
	return One(r, func(r *Receipt) []any { return []any{&r.ID, &r.Digest, JSON(&r.Result)} },
		`SELECT id, digest, result FROM receipt WHERE id = ?`, id)
}
