package acp

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/google/uuid"

	"orch/internal/agent"
)

// outgoing is a request, a notification or an answer.
type outgoing struct {
	JSONRPC string    `json:"jsonrpc"`
	ID      any       `json:"id,omitempty"`
	Method  string    `json:"method,omitempty"`
	Params  any       `json:"params,omitempty"`
	Result  any       `json:"result,omitempty"`
	Error   *rpcError `json:"error,omitempty"`
}

type incoming struct {
	ID, Params, Result json.RawMessage
	Method             string
	Error              *rpcError
}

type rpcError struct {
	Code    int             `json:"code"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data,omitempty"`
}

// Error includes the data, since the message is often just "Internal error".
func (e *rpcError) Error() string {
	var data struct{ Details string }
	if agent.Decode(e.Data, &data); data.Details == "" && string(e.Data) != "null" {
		data.Details = string(e.Data)
	}
	if strings.Contains(e.Message, data.Details) {
		return e.Message
	}
	return e.Message + ": " + data.Details
}

const (
	authRequired   = -32000
	methodNotFound = -32601
	internalError  = -32603
)

func (s *session) call(ctx context.Context, method string, params, result any) error {
	id := uuid.NewString()
	answer, err := s.Ask(ctx, id, outgoing{JSONRPC: "2.0", ID: id, Method: method, Params: params})
	if err == nil && result != nil {
		agent.Decode(answer, result)
	}
	return err
}

// post sends a frame after those posted before it, and does not wait. The caller holds mu.
func (s *session) post(frame outgoing) (written <-chan struct{}) {
	frame.JSONRPC = "2.0"
	before, after := s.posted, make(chan struct{})
	s.posted = after
	go func() {
		defer close(after)
		if before != nil {
			<-before
		}
		s.Write(frame)
	}()
	return after
}

func (s *session) handle(frame []byte) {
	var m incoming
	agent.Decode(frame, &m)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case m.Method == "" && m.ID != nil:
		s.onAnswer(m)
	case m.Method == "session/update":
		s.onUpdate(m.Params, frame)
	case m.Method == "session/request_permission" && m.ID != nil:
		s.onPermission(m)
	case m.Method == drainMethod && m.ID != nil && s.profile.Mail == Fetched:
		s.onDrain(m.ID)
	case m.Method == s.profile.Mirrors && m.ID != nil:
		s.post(outgoing{ID: m.ID, Result: struct{}{}})
	default:
		chatter := slices.ContainsFunc(s.profile.Chatter, func(start string) bool { return strings.HasPrefix(m.Method, start) })
		if !chatter && m.Method != "$/cancel_request" {
			s.Unknown(m.Method, frame)
		}
		if m.ID != nil {
			s.post(outgoing{ID: m.ID, Error: &rpcError{Code: methodNotFound, Message: "orch does not answer " + m.Method}})
		}
	}
}

func (s *session) onAnswer(m incoming) {
	var id string
	agent.Decode(m.ID, &id)
	switch {
	case s.turn != nil && id != "" && id == s.turn.prompt:
		s.onStop(s.turn, m)
	case m.Error != nil:
		s.Answer(id, nil, m.Error)
	default:
		s.Answer(id, m.Result, nil)
	}
}
