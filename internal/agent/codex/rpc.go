package codex

import (
	"context"
	"encoding/json"

	"orch/internal/agent"
)

func (s *session) call(ctx context.Context, method string, params, result any) error {
	return s.Call(ctx, agent.Outgoing{Method: method, Params: params}, result)
}

func (s *session) handle(frame []byte) {
	var m agent.Incoming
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
func refusal(m agent.Incoming) agent.Outgoing {
	var result string
	switch m.Method {
	case "item/permissions/requestApproval":
		result = `{"permissions":{}}`
	case "item/tool/requestUserInput":
		result = `{"answers":{}}`
	case "mcpServer/elicitation/request":
		result = `{"action":"decline"}`
	default:
		return m.Refusal()
	}
	return agent.Outgoing{ID: m.ID, Result: json.RawMessage(result)}
}
