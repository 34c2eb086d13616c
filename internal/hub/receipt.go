package hub

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"

	"orch/internal/api"
	"orch/internal/fault"
	"orch/internal/store"
	"orch/internal/work"
)

// maxRequestID bounds an id, which is stored.
const maxRequestID = 200

// receiptID keeps a worker's ids its attempt's own, so that it can neither read nor use up another caller's.
func receiptID(from api.Caller, request string) string {
	return fmt.Sprintf("%d/%s", from.Attempt, request)
}

// once runs an operation, unless its request already has a receipt.
func (h *hub) once(ctx context.Context, op handler, from api.Caller, call api.Call) (json.RawMessage, error) {
	if op.Effect < api.Changes {
		if call.Problem != nil {
			return nil, call.Problem
		}
		return marshal(op.run(ctx, from, call.Args))
	}
	if err := h.fence(from); err != nil {
		return nil, err
	}
	if call.Request == "" || len(call.Request) > maxRequestID {
		return nil, fault.New(fault.Usage, "a request id has 1 to %d bytes", maxRequestID).Then("pass a shorter --request-id")
	}
	if op.Repeatable && !call.Named && call.Problem == nil {
		return marshal(op.run(ctx, from, call.Args))
	}
	id, digest := receiptID(from, call.Request), fmt.Sprintf("%s %x", op.Name, sha256.Sum256(call.Args))
	defer h.requests.lock(id, op.Name)()

	receipt, err := store.Read(h.db, func(r *store.Reader) (store.Receipt, error) { return r.Receipt(id) })
	switch {
	case err == nil && receipt.Digest != digest:
		return nil, fault.New(fault.RequestReused, "the request id %q was already used, with other arguments", call.Request).
			Then("repeat the first command exactly, or choose a new id")
	case err == nil && receipt.Done:
		return receipt.Result, nil
	case err != nil && !errors.Is(err, store.ErrNoRow):
		return nil, err
	case call.Problem != nil:
		return nil, call.Problem
	}
	return marshal(h.act(store.WithRequest(ctx, id, digest), op, from, call.Args))
}

// act runs an operation and stores its receipt. Those that create something store it themselves, as they act.
// The rest are safe to repeat, and one that takes several steps is first recorded as pending.
func (h *hub) act(ctx context.Context, op handler, from api.Caller, args json.RawMessage) (any, error) {
	if op.Stepwise {
		if err := h.db.Write(func(tx *store.Tx) error { return tx.Intend(ctx) }); err != nil {
			return nil, err
		}
	}
	result, err := op.run(ctx, from, args)
	switch refused := err != nil && fault.From(err).Code.Exit() < 4 || err == nil && api.Failure(result) != nil && !api.Acted(result); {
	case refused && op.Stepwise:
		_ = h.db.Write(func(tx *store.Tx) error { return tx.Withdraw(ctx) }) // if not, it is shown as pending
	case err == nil && !refused && !store.Acknowledged(ctx):
		if err = h.db.Write(func(tx *store.Tx) error { return tx.Acknowledge(ctx, result) }); err != nil {
			err = fault.New(fault.Unknown, "it was done, but could not be recorded: %v", err).Then("%s, then repeat the command", fault.From(err).Next)
		}
	}
	return result, err
}

func marshal(result any, err error) (json.RawMessage, error) {
	if err != nil {
		return nil, err
	}
	return json.Marshal(result)
}

// showRequest says what became of a request.
func (h *hub) showRequest(_ context.Context, from api.Caller, req api.RequestRef) (api.Receipt, error) {
	id := receiptID(from, req.ID)
	// This comes first, so that a request which ends in between is not taken for absent.
	shown := api.Receipt{ID: req.ID, State: api.Absent, Operation: h.requests.operation(id)}
	if shown.Running = shown.Operation != ""; shown.Running {
		shown.State = api.Pending
	}
	return store.Read(h.db, func(r *store.Reader) (api.Receipt, error) {
		receipt, err := r.Receipt(id)
		if errors.Is(err, store.ErrNoRow) {
			return shown, nil
		}
		shown.Operation, _, _ = strings.Cut(receipt.Digest, " ")
		if shown.State = api.Pending; receipt.Done {
			shown.State, shown.Result, shown.Running = api.Completed, receipt.Result, false
		}
		if d := (api.Dispatched{}); shown.Operation == api.Dispatch.Name && json.Unmarshal(receipt.Result, &d) == nil {
			var t work.Task
			t, err = r.FindTask(d.Run, d.Task)
			shown.Task = &t
		}
		return shown, err
	})
}

// requests makes a repeated request wait for the first, if that is still running.
type requests struct {
	mu      sync.Mutex
	running map[string]running
}

type running struct {
	operation string
	done      chan struct{}
}

func (r *requests) lock(id, operation string) (unlock func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for first, ok := r.running[id]; ok; first, ok = r.running[id] {
		r.await(first.done)
	}
	if r.running == nil {
		r.running = map[string]running{}
	}
	r.running[id] = running{operation, make(chan struct{})}
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		close(r.running[id].done)
		delete(r.running, id)
	}
}

// operation names what a running request is doing, or is "".
func (r *requests) operation(id string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.running[id].operation
}

// drain waits until no request is running.
func (r *requests) drain() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(r.running) > 0 {
		for _, one := range r.running {
			r.await(one.done)
			break
		}
	}
}

func (r *requests) await(done <-chan struct{}) {
	r.mu.Unlock()
	defer r.mu.Lock()
	<-done
}
