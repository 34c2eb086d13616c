package codex

import (
	"context"
	"encoding/json"

	"github.com/google/uuid"

	"orch/internal/agent"
)

// request is a notification if it has no ID.
type request struct {
	ID     string `json:"id,omitempty"`
	Method string `json:"method"`
	Params any    `json:"params,omitempty"`
}

// message is any frame from Codex, or an answer to one.
type message struct {
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method,omitempty"`
	Params json.RawMessage `json:"params,omitempty"`
	Result json.RawMessage `json:"result,omitempty"`
	Error  *rpcError       `json:"error,omitempty"`
}

type rpcError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (e *rpcError) Error() string { return e.Message }

const methodNotFound = -32601

func (s *session) call(ctx context.Context, method string, params, result any) error {
	id := uuid.NewString()
	answer, err := s.Ask(ctx, id, request{ID: id, Method: method, Params: params})
	if err == nil && result != nil {
		agent.Decode(answer, result)
	}
	return err
}

func (s *session) handle(frame []byte) {
	var m message
	agent.Decode(frame, &m)
	switch {
	case m.Method == "":
		s.onAnswer(m)
	case m.ID == nil:
		s.onNotification(m.Method, m.Params, frame)
	case m.Method == commandApproval, m.Method == editApproval:
		s.onApproval(m)
	default:
		s.sink.Record(agent.Note, "refused "+m.Method+": a worker has nobody to ask")
		answer := refusal(m)
		if answer.Error != nil {
			s.Unknown(m.Method, frame)
		}
		s.Tell(answer)
	}
}

// refusal says no to a request, in the request's own terms where it has any.
func refusal(m message) message {
	var result string
	switch m.Method {
	case "item/permissions/requestApproval":
		result = `{"permissions":{}}`
	case "item/tool/requestUserInput":
		result = `{"answers":{}}`
	case "mcpServer/elicitation/request":
		result = `{"action":"decline"}`
	default:
		return message{ID: m.ID, Error: &rpcError{methodNotFound, "orch does not answer " + m.Method}}
	}
	return message{ID: m.ID, Result: json.RawMessage(result)}
}
