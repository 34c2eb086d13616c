package agent

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/google/uuid"
)

// This is the JSON-RPC that ACP and Codex share. The MCP SDK's codec would refuse Codex's frames, which name no version.

// Outgoing is a request, a notification or an answer.
type Outgoing struct {
	Version string    `json:"jsonrpc,omitempty"`
	ID      any       `json:"id,omitempty"`
	Method  string    `json:"method,omitempty"`
	Params  any       `json:"params,omitempty"`
	Result  any       `json:"result,omitempty"`
	Error   *RPCError `json:"error,omitempty"`
}

// Incoming is any frame from an agent. An answer has no Method, and a notification no ID.
type Incoming struct {
	ID, Params, Result json.RawMessage
	Method             string
	Error              *RPCError
}

// Answers returns the id of the request of orch's that an answer is for.
func (m Incoming) Answers() (id string) {
	Decode(m.ID, &id)
	return id
}

// Refusal answers a request whose method orch lacks.
func (m Incoming) Refusal() Outgoing {
	const methodNotFound = -32601
	return Outgoing{ID: m.ID, Error: &RPCError{Code: methodNotFound, Message: "orch does not answer " + m.Method}}
}

// RPCError is the refusal of a request.
type RPCError struct {
	Code    int             `json:"code"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data,omitempty"`
}

// Error includes the data, since the message is often just "Internal error".
func (e *RPCError) Error() string {
	var data struct{ Details string }
	if Decode(e.Data, &data); data.Details == "" && string(e.Data) != "null" {
		data.Details = string(e.Data)
	}
	if strings.Contains(e.Message, data.Details) {
		return e.Message
	}
	return e.Message + ": " + data.Details
}

// Call sends a request under a new id, and decodes its answer into result, which may be nil.
func (c *Child) Call(ctx context.Context, request Outgoing, result any) error {
	id := uuid.NewString()
	request.ID = id
	answer, err := c.Ask(ctx, id, request)
	if err == nil && result != nil {
		Decode(answer, result)
	}
	return err
}

// Settle ends the Ask that an answer is for.
func (c *Child) Settle(m Incoming) {
	if m.Error != nil {
		c.Answer(m.Answers(), nil, m.Error)
	} else {
		c.Answer(m.Answers(), m.Result, nil)
	}
}
