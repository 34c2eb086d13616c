package wire

import (
	"context"
	"encoding/json"
	"fmt"

	"orch/internal/fault"
)

// Method names a call, and fixes its request and result types for both ends.
type Method[Req, Res any] string

// None is the request or result of a method that has none.
type None struct{}

// Mux holds the handlers of one end.
type Mux map[string]func(context.Context, json.RawMessage) (any, error)

// Call runs the method at the other end. Cancelling ctx cancels it there too.
func (m Method[Req, Res]) Call(ctx context.Context, p *Peer, req Req) (Res, error) {
	var res Res
	body, err := p.call(ctx, string(m), req)
	if err != nil {
		return res, err
	}
	if err := json.Unmarshal(body, &res); err != nil {
		return res, fmt.Errorf("cannot read the answer to %s: %w", m, err)
	}
	return res, nil
}

// Handle makes fn the method's handler in mux.
func (m Method[Req, Res]) Handle(mux Mux, fn func(context.Context, Req) (Res, error)) {
	mux[string(m)] = func(ctx context.Context, body json.RawMessage) (any, error) {
		var req Req
		if err := json.Unmarshal(body, &req); err != nil {
			return nil, fmt.Errorf("cannot read the call to %s: %w", m, err)
		}
		return fn(ctx, req)
	}
}

// After returns a Mux whose calls wait until ready is closed.
func (mux Mux) After(ready <-chan struct{}) Mux {
	held := Mux{}
	for method, handler := range mux {
		held[method] = func(ctx context.Context, body json.RawMessage) (any, error) {
			<-ready
			return handler(ctx, body)
		}
	}
	return held
}

func (mux Mux) serve(ctx context.Context, method string, body json.RawMessage) (any, error) {
	handler, ok := mux[method]
	if !ok {
		return nil, fault.New(fault.Usage, "this orch process does not know the call %q", method).
			Then("it may be of another version: run `orch hub stop`, then try again")
	}
	return handler(ctx, body)
}
