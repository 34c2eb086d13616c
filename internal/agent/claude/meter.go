package claude

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"

	"github.com/google/uuid"

	"orch/internal/agent"
	"orch/internal/work"
)

// modelUsage is what each model has used, Claude Code's side calls included.
type modelUsage map[string]struct {
	InputTokens, CacheReadInputTokens, CacheCreationInputTokens, OutputTokens int64
	CostUSD                                                                   *float64
}

func (models modelUsage) sum() (sum work.Usage) {
	for _, m := range models {
		more := work.Usage{
			Known:        true,
			InputTokens:  m.InputTokens + m.CacheReadInputTokens + m.CacheCreationInputTokens,
			OutputTokens: m.OutputTokens,
			CostUSD:      m.CostUSD,
		}
		if agent.Plausible(more) {
			sum = sum.Plus(more)
		}
	}
	return sum
}

// A meter keeps two tallies of what this process has used: the results of its turns, and
// readings of its running total, which also cover a turn that has not ended.
type meter struct {
	before  work.Usage  // the worker's, at launch
	origin  *work.Usage // the running total at launch, once known. A resume may or may not carry one over
	results work.Usage
	reading work.Usage
}

func (m *meter) total() work.Usage { return m.before.Plus(agent.Higher(m.results, m.reading)) }

// read takes the running total, and reports whether it has grown.
func (m *meter) read(running work.Usage) bool {
	if m.origin == nil {
		m.origin = &running
		return false
	}
	running.InputTokens -= m.origin.InputTokens
	running.OutputTokens -= m.origin.OutputTokens
	if running.CostUSD != nil && m.origin.CostUSD != nil {
		running.CostUSD = new(max(0, *running.CostUSD-*m.origin.CostUSD))
	}
	if running.InputTokens <= m.reading.InputTokens && running.OutputTokens <= m.reading.OutputTokens {
		return false
	}
	m.reading = agent.Higher(m.reading, running)
	return true
}

// readingPrefix marks the ids of requests for the running total. Their answers are
// counted in the order of the frames, so that all are told before the session is Done.
const readingPrefix = "usage-"

// readingRequest leaves out a scan of the week's transcripts. It is detached, since with a
// subscription the answer may wait for the provider's figures, and an interrupt must not.
func readingRequest() controlFrame {
	return controlFrame{
		Type: "control_request", RequestID: readingPrefix + uuid.NewString(),
		Request: request{Subtype: "get_usage", SkipBehaviors: true, Detached: true},
	}
}

// takeReading returns once the Sink has heard of every call that has ended.
func (s *session) takeReading(ctx context.Context) error {
	r := readingRequest()
	_, err := s.Ask(ctx, r.RequestID, r)
	return err
}

func (s *session) onReading(answer json.RawMessage) {
	var r struct {
		Session struct {
			Models modelUsage `json:"model_usage"`
		}
	}
	if agent.Decode(answer, &r); r.Session.Models != nil && s.meter.read(r.Session.Models.sum()) {
		s.sink.Used(s.meter.total())
	}
}

// onStreamEvent takes a reading when a reply ends, which no other frame tells of until its
// tools have run. There is an event for every few tokens, so they are not decoded.
func (s *session) onStreamEvent(frame []byte) {
	if bytes.Contains(frame, []byte(`"message_stop"`)) {
		s.Tell(readingRequest())
	} else if bytes.Contains(frame, []byte(`"stop_reason":"max_tokens"`)) {
		go s.catchUp()
	}
}

// catchUp follows a reply that was cut short. Claude Code asks for the rest with no hook, so all it can do is end the turn.
func (s *session) catchUp() {
	if s.takeReading(context.Background()) == nil && !s.sink.Proceed() {
		_ = s.Interrupt(context.Background())
	}
}

// checkpoint answers a hook that a model call may follow, once the budget allows one.
// If it does not, the hook waits until the agent is ended.
func (s *session) checkpoint(requestID, event string) {
	if _, ended := errors.AsType[*agent.EndedError](s.takeReading(context.Background())); ended {
		return
	}
	answer := "{}"
	if !s.sink.Proceed() {
		if event != atStop {
			return
		}
		answer = `{"continue":false}` // the turn may end, but no hook of the user's may prolong it
	}
	s.Write(controlFrame{Type: "control_response", Response: response{Subtype: "success", RequestID: requestID, Response: []byte(answer)}})
}
