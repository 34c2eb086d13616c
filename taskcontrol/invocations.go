package taskcontrol

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"net/http"
	"strings"
)

// NewInvocationID returns 32 random bytes in hex. Save it before sending: it is the only way to learn what became of
// the call. Two intended calls get two ids even if they are alike.
func NewInvocationID() string {
	var id [32]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

// An Invocation is what a host saves of a tool call before sending it. Replies are checked against all of it. To read
// a receipt or resume, ID alone is enough.
type Invocation struct {
	ID    string `json:"invocation_id"`
	RunID string `json:"agent_run_id,omitempty"`
	Tool  string `json:"tool,omitempty"`
}

// is reports whether a reply is about this call.
func (i Invocation) is(conn Connection, id, route, tool string) bool {
	return id == i.ID && route == conn.Binding.Workspace && tool == cmp.Or(i.Tool, tool)
}

// Invoke calls a tool, as one write however many objects it touches. The arguments must marshal to a JSON object; nil
// is an empty one. A result of any state comes with a nil error, so check its State or OK.
func (c *Client) Invoke(ctx context.Context, conn Connection, inv Invocation, capabilityRevision string, arguments any) (InvocationResult, error) {
	k := c.begin(conn, OpInvoke, inv.ID)
	raw, err := marshal(arguments)
	if err != nil {
		return InvocationResult{}, k.local(CodeInvalidRequest, &FieldError{Field: "arguments", Problem: "cannot be written as JSON"})
	}
	if string(raw) == "null" {
		raw = []byte("{}")
	}
	body, err := encode(InvokeRequest{inv.ID, conn.Binding.Workspace, capabilityRevision, inv.RunID, inv.Tool, raw})
	return run(ctx, k, err, func(out *InvocationResult) *Error { return k.dispatch(ctx, "/tool-invocations", body, inv, out) })
}

// Resume continues a stored call, and may be what first executes it. Call it only on explicit intent: never to poll,
// and never because an approval arrived or the network came back.
func (c *Client) Resume(ctx context.Context, conn Connection, inv Invocation) (InvocationResult, error) {
	k := c.begin(conn, OpResume, inv.ID)
	return run(ctx, k, hexField("invocation_id", inv.ID), func(out *InvocationResult) *Error {
		return k.dispatch(ctx, "/tool-invocations/"+inv.ID+"/resume", []byte("{}"), inv, out)
	})
}

func (k *call) dispatch(ctx context.Context, path string, body []byte, inv Invocation, out *InvocationResult) *Error {
	if e := k.fetch(ctx, endpoint{path: path, schema: SchemaInvocation}, body, out); e != nil {
		return e
	}
	return k.expect(inv.is(k.conn, out.InvocationID, out.Route, out.Tool))
}

// Receipt reads what is known of a call. It executes nothing and uses no approval. Its failure is no sign that the
// call did not run.
func (c *Client) Receipt(ctx context.Context, conn Connection, inv Invocation) (Receipt, error) {
	k := c.begin(conn, OpInspect, inv.ID)
	return run(ctx, k, hexField("invocation_id", inv.ID), func(out *Receipt) *Error {
		if e := k.prove(ctx, receiptProtocol); e != nil {
			return e
		}
		if e := k.fetch(ctx, endpoint{path: "/tool-invocations/" + inv.ID + "/receipt", schema: SchemaReceipt}, nil, out); e != nil {
			return e
		}
		return k.expect(inv.is(conn, out.InvocationID, out.Route, out.Tool) && (inv.RunID == "" || strings.EqualFold(out.AgentRunID, inv.RunID)))
	})
}

// InspectionCapabilities asks the hub whether it gives receipts. It always makes the request.
func (c *Client) InspectionCapabilities(ctx context.Context, conn Connection) (InspectionCapabilities, error) {
	k := c.begin(conn, OpInspect, "")
	return run(ctx, k, nil, func(out *InspectionCapabilities) *Error { return k.inspection(ctx, out) })
}

func (k *call) inspection(ctx context.Context, out *InspectionCapabilities) *Error {
	g, _ := k.client.proofs.current(k.conn, receiptProtocol)
	e := k.fetch(ctx, endpoint{
		path: "/tool-invocations/inspection-capabilities", schema: SchemaInspectionCapabilities, absent: []int{http.StatusNotFound},
	}, nil, out)
	if e == nil {
		k.client.proofs.store(g, k.conn, receiptProtocol)
	}
	return e
}
