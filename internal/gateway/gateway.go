// Package gateway sends calls to outside tools, each under a permit from its Mandate's ledger.
// The permit is on disk before the first byte leaves, and a call whose outcome is unknown is never sent again.
package gateway

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"orch/internal/config"
	"orch/internal/fault"
	"orch/internal/mandate"
	"orch/internal/store"
	"orch/internal/upstream"
	"orch/internal/work"
)

// MaxArguments bounds a call's arguments, which are stored.
const MaxArguments = 1 << 20

// Gateway is the hub's way to the servers that the user has named.
type Gateway struct {
	DB   *store.DB
	Pool *upstream.Pool

	flights flights
	config  config.Cache
}

// Request is a call that a caller wants made.
type Request struct {
	Caller, Invocation string // together they name it for good
	Run                string
	Task               int64
	Turn               string
	Server, Tool       string
	Arguments          json.RawMessage
	// Revision is the catalogue that a host has seen. An agent has none.
	Revision string

	// Admit returns the Mandate under which the caller acts now, and whether that grants them the tool.
	Admit func(*store.Reader) (mandate string, granted bool, err error)
	// Forgetful says that the caller, like a model, makes a new call where it should go on with an old one.
	// So a call that must wait reserves nothing, and one that repeats a call whose outcome it has not had stands for that one.
	Forgetful bool
}

// canonical rewrites arguments with one spelling, and no key twice: what a person approves is what is sent.
func canonical(arguments json.RawMessage) (json.RawMessage, error) {
	if len(arguments) > MaxArguments {
		return nil, fault.New(fault.Usage, "the arguments have %d bytes, and the limit is %d", len(arguments), MaxArguments).Then("send less in one call")
	}
	var value any
	in := json.NewDecoder(bytes.NewReader(arguments))
	if in.UseNumber(); len(arguments) == 0 || string(arguments) == "null" {
		return json.RawMessage("{}"), nil
	}
	if err := in.Decode(&value); err != nil || bytes.TrimSpace(arguments)[0] != '{' {
		return nil, fault.New(fault.Usage, "the arguments are not a JSON object").Then(`write them as {"name": "value"}`)
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSpace(out.Bytes()), err
}

// Invoke admits a call and, if it may go now, sends it. It does not wait for the answer; Await does.
// With a Wait, the call has not been sent. A call that its caller has made before is returned as it is, with known.
func (g *Gateway) Invoke(ctx context.Context, req Request) (c work.Call, known bool, wait *mandate.Wait, err error) {
	if req.Arguments, err = canonical(req.Arguments); err != nil {
		return c, false, nil, err
	}
	digest := fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%s.%s %s", req.Server, req.Tool, req.Arguments)))
	var id string
	_, err = store.Read(g.DB, func(r *store.Reader) (granted bool, err error) {
		if c, known, err = earlier(r, req, digest); err == nil && !known {
			// An agent starts no server that it has no tool of. A host hears first that its catalogue is stale.
			if id, granted, err = req.Admit(r); err == nil && !granted && req.Revision == "" {
				err = notGranted(id, req)
			}
		}
		return granted, err
	})
	if err != nil || known {
		return c, known, nil, err
	}
	if err := mandate.Verify(g.DB, id); err != nil {
		return c, false, nil, err
	}
	target, err := g.find(ctx, req.Server, req.Tool, req.Revision)
	if err != nil {
		return c, false, nil, err
	}
	wait, err = g.permit(target, req.Arguments, &c, func(tx *store.Tx) (wait *mandate.Wait, err error) {
		if c, known, err = earlier(tx.Reader, req, digest); err != nil || known {
			return nil, cmp.Or(err, errNothing)
		}
		c = work.Call{
			Caller: req.Caller, Invocation: req.Invocation, Run: req.Run, Task: req.Task, Turn: req.Turn, Server: req.Server, Tool: req.Tool,
			Revision: req.Revision, Contract: target.tool.Contract, Digest: digest, ReadOnly: target.tool.ReadOnly, Approval: work.ApprovalNone,
		}
		if target.tool.Approval {
			c.Approval = work.ApprovalPending
		}
		return admit(tx, req, &c)
	})
	return c, known, wait, err
}

// errNothing ends a transaction that must leave nothing behind.
var errNothing = errors.New("nothing to do")

// earlier finds the call that a request repeats, if there is one.
func earlier(r *store.Reader, req Request, digest string) (work.Call, bool, error) {
	c, err := r.Invocation(req.Caller, req.Invocation)
	switch {
	case err == nil && (c.Digest != digest || c.Turn != req.Turn || c.Revision != req.Revision):
		return c, false, fault.New(fault.RequestReused, "that id was already used, for another call").Then("repeat the first call exactly, or choose a new id")
	case err == nil:
		return c, true, nil
	case !errors.Is(err, store.ErrNoRow):
		return c, false, err
	case !req.Forgetful:
		return c, false, nil
	}
	same, err := r.OpenCalls(`digest = ? AND (resumable AND caller = ? AND approval != 'none' OR permit = 'unknown' AND NOT readonly) LIMIT 1`, digest, req.Caller)
	if len(same) == 0 && err == nil {
		same, err = r.Calls(`digest = ? AND unheard AND caller = ? LIMIT 1`, digest, req.Caller)
	}
	if len(same) == 0 {
		return c, false, err
	}
	return same[0], true, nil
}

func notGranted(id string, req Request) error {
	return fault.New(fault.ToolNotAllowed, "Mandate %s does not grant the tool %.80s.%.80s", work.ShortID(id), req.Server, req.Tool).
		Then("see what it grants with `orch tool list`; only the user can grant more")
}

// admit takes a new call through the Mandate's gates, in the order that hosts are promised.
func admit(tx *store.Tx, req Request, c *work.Call) (*mandate.Wait, error) {
	id, granted, err := req.Admit(tx.Reader)
	if err != nil {
		return nil, err
	}
	m, err := tx.Mandate(id)
	if err := cmp.Or(err, mandate.Permits(tx.Reader, m)); err != nil {
		return nil, err
	}
	if !granted {
		return nil, notGranted(id, req)
	}
	if err := mandate.Admit(tx, &m, c, req.Arguments); err != nil || c.Approval == work.ApprovalPending {
		return nil, err
	}
	wait, err := mandate.Grant(tx, &m, c)
	if err == nil && wait != nil && req.Forgetful {
		err = errNothing
	}
	return wait, err
}

// Resume sends a stored call that has not been sent, if it may go now. It returns any other as it is.
func (g *Gateway) Resume(ctx context.Context, c work.Call) (_ work.Call, wait *mandate.Wait, err error) {
	if !c.Resumable {
		return c, nil, nil
	}
	if err := mandate.Verify(g.DB, c.Mandate); err != nil {
		return c, nil, err
	}
	arguments, err := store.Read(g.DB, func(r *store.Reader) (json.RawMessage, error) {
		m, err := r.Mandate(c.Mandate)
		arguments, _, payloadErr := r.Payload(c.ID)
		return arguments, cmp.Or(err, payloadErr, mandate.Permits(r, m))
	})
	if err != nil {
		return c, nil, err
	}
	target, err := g.find(ctx, c.Server, c.Tool, "")
	if err == nil && target.tool.Contract != c.Contract || fault.Is(err, fault.NoTool) || fault.Is(err, fault.NoServer) {
		err = fault.New(fault.ToolChanged, "%s has changed since call %s was made", c.Name(), c.ID).
			Then("give it up with `orch mandate reconcile %s --as not_dispatched --reason TEXT`, and make a new call", c.ID)
	}
	if err != nil {
		return c, nil, err
	}
	wait, err = g.permit(target, arguments, &c, func(tx *store.Tx) (_ *mandate.Wait, err error) {
		if c, err = tx.Call(c.ID); err != nil || !c.Resumable || c.Approval == work.ApprovalPending {
			return nil, cmp.Or(err, errNothing)
		}
		m, err := tx.Mandate(c.Mandate)
		if err := cmp.Or(err, mandate.Permits(tx.Reader, m)); err != nil {
			return nil, err
		}
		return mandate.Grant(tx, &m, &c)
	})
	return c, wait, err
}

// permit runs a transaction that may give c its permit, and sends c if it did.
func (g *Gateway) permit(to target, arguments json.RawMessage, c *work.Call, grant func(*store.Tx) (*mandate.Wait, error)) (wait *mandate.Wait, err error) {
	if !g.flights.begin() {
		return nil, fault.New(fault.CutShort, "the hub is stopping").Then("try again")
	}
	granted := false
	err = g.DB.Write(func(tx *store.Tx) (err error) {
		wait, err = grant(tx)
		granted = err == nil && c.Permit == work.PermitHeld
		return err
	})
	if granted && err == nil {
		go g.send(to, *c, arguments)
		return nil, nil
	}
	switch g.flights.end(); {
	case granted:
		return nil, fault.New(fault.PermitInDoubt, "the call was not sent, and its permit may have been stored: %v", err).Then("%s", fault.From(err).Next)
	case errors.Is(err, errNothing):
		return wait, nil
	}
	return wait, err
}

// Await returns a call once it no longer waits, or after patience.
func (g *Gateway) Await(ctx context.Context, c work.Call, patience time.Duration, waits func(work.Call) bool) (_ work.Call, err error) {
	timeout := time.After(patience)
	for {
		changed := g.DB.Changed(store.CallChanged(c.ID))
		if c, err = store.Read(g.DB, func(r *store.Reader) (work.Call, error) { return r.Call(c.ID) }); err != nil || !waits(c) {
			return c, err
		}
		select {
		case <-changed:
		case <-timeout:
			return c, nil
		case <-ctx.Done():
			return c, ctx.Err()
		}
	}
}

// UnderWay reports whether a call waits for its server's answer.
func UnderWay(c work.Call) bool { return c.State == work.CallRunning }
