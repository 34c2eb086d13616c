package acp

import (
	"context"
	"slices"
	"strings"

	"orch/internal/agent"
)

const rpcVersion = "2.0"

// The codes of errors that orch acts on.
const (
	authRequired  = -32000
	internalError = -32603
)

func (s *session) call(ctx context.Context, method string, params, result any) error {
	return s.Call(ctx, agent.Outgoing{Version: rpcVersion, Method: method, Params: params}, result)
}

// post sends a frame after those posted before it, and does not wait. The caller holds mu.
func (s *session) post(frame agent.Outgoing) (written <-chan struct{}) {
	frame.Version = rpcVersion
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
	var m agent.Incoming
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
		s.post(agent.Outgoing{ID: m.ID, Result: struct{}{}})
	default:
		chatter := slices.ContainsFunc(s.profile.Chatter, func(start string) bool { return strings.HasPrefix(m.Method, start) })
		if !chatter && m.Method != "$/cancel_request" {
			s.Unknown(m.Method, frame)
		}
		if m.ID != nil {
			s.post(m.Refusal())
		}
	}
}

func (s *session) onAnswer(m agent.Incoming) {
	if id := m.Answers(); s.turn != nil && id != "" && id == s.turn.prompt {
		s.onStop(s.turn, m)
	} else {
		s.Settle(m)
	}
}
