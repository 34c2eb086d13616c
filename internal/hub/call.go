package hub

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"sync"

	"orch/internal/api"
	"orch/internal/fault"
	"orch/internal/keeper"
	"orch/internal/proc"
	"orch/internal/store"
	"orch/internal/wire"
)

// maxRequestID bounds an id, which is stored for good.
const maxRequestID = 200

// serveConn answers a client until it goes.
func (h *hub) serveConn(conn *net.UnixConn) {
	pid, err := proc.PeerPID(conn)
	kept := err != nil || h.launcher.Holds(pid)

	mux := wire.Mux{}
	wire.Method[api.Call, json.RawMessage](keeper.Call).Handle(mux, func(ctx context.Context, call api.Call) (json.RawMessage, error) {
		from, err := h.identify(pid, kept, call)
		if err != nil {
			h.unlessStopping()
			return nil, err
		}
		return h.serve(ctx, from, call)
	})
	<-wire.NewPeer(conn, mux).Done()
}

// unlessStopping returns only in a hub that goes on. The caller of one that is stopping
// sees its connection end in place of an error, and asks the next hub.
func (h *hub) unlessStopping() {
	if h.life.Err() != nil {
		select {}
	}
}

func (h *hub) serveWorker(ctx context.Context, session string, forwarded keeper.Forwarded) (json.RawMessage, error) {
	var call api.Call
	if err := json.Unmarshal(forwarded.Call, &call); err != nil {
		return nil, fault.New(fault.Usage, "bad call: %v", err)
	}
	return h.serve(ctx, api.Caller{Role: api.Worker, Session: session, Attempt: forwarded.Attempt}, call)
}

func (h *hub) serve(ctx context.Context, from api.Caller, call api.Call) (json.RawMessage, error) {
	op, ok := h.handlers[call.Op]
	if !ok {
		return nil, fault.New(fault.Usage, "the running hub does not know the operation %s, so it is older than this orch", call.Op).
			Then("run `orch hub stop` and try again; workers go on meanwhile")
	}
	if err := op.Permit(from.Role); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(h.life, cancel)()

	from.Agent, from.Request = call.Agent, call.Request
	result, err := h.once(ctx, op, from, call)
	if err != nil {
		h.unlessStopping()
	}
	return result, err
}

// once runs an operation, unless its request already has a receipt.
func (h *hub) once(ctx context.Context, op handler, from api.Caller, call api.Call) (json.RawMessage, error) {
	if op.Effect < api.Changes {
		return marshal(op.run(ctx, from, call.Args))
	}
	if err := h.fence(from); err != nil {
		return nil, err
	}
	if call.Request == "" || len(call.Request) > maxRequestID {
		return nil, fault.New(fault.Usage, "a request id has 1 to %d bytes", maxRequestID).Then("pass a shorter --request-id")
	}
	if op.Repeatable && call.Problem == nil {
		return marshal(op.run(ctx, from, call.Args))
	}
	// A worker's ids are its attempt's own, so it can neither read nor use up another caller's.
	id := fmt.Sprintf("%d/%s", from.Attempt, call.Request)
	digest := fmt.Sprintf("%s %x", op.Name, sha256.Sum256(call.Args))
	defer h.requests.lock(id)()

	receipt, err := store.Read(h.db, func(r *store.Reader) (store.Receipt, error) { return r.Receipt(id) })
	switch {
	case err == nil && receipt.Digest == digest:
		return receipt.Result, nil
	case err == nil:
		return nil, fault.New(fault.RequestReused, "the request id %q was already used, with other arguments", call.Request).
			Then("repeat the first command exactly, or choose a new id")
	case !errors.Is(err, store.ErrNoRow):
		return nil, err
	case call.Problem != nil:
		return nil, call.Problem
	}

	// Operations that create something store their receipt as they act. The rest are safe to repeat.
	ctx = store.WithRequest(ctx, id, digest)
	result, err := op.run(ctx, from, call.Args)
	if err == nil && api.Failure(result) == nil && !store.Acknowledged(ctx) {
		err = h.db.Write(func(tx *store.Tx) error { return tx.Acknowledge(ctx, result) })
	}
	return marshal(result, err)
}

func marshal(result any, err error) (json.RawMessage, error) {
	if err != nil {
		return nil, err
	}
	return json.Marshal(result)
}

// requests makes a repeated request wait for the first, if that is still running.
type requests struct {
	mu      sync.Mutex
	running map[string]chan struct{}
}

func (r *requests) lock(id string) (unlock func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for done := r.running[id]; done != nil; done = r.running[id] {
		r.await(done)
	}
	if r.running == nil {
		r.running = map[string]chan struct{}{}
	}
	r.running[id] = make(chan struct{})
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		close(r.running[id])
		delete(r.running, id)
	}
}

// drain waits until no request is running.
func (r *requests) drain() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(r.running) > 0 {
		for _, done := range r.running {
			r.await(done)
			break
		}
	}
}

func (r *requests) await(done <-chan struct{}) {
	r.mu.Unlock()
	defer r.mu.Lock()
	<-done
}
