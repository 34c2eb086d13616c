package acp

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"orch/internal/agent"
)

type update struct {
	SessionUpdate, MessageID, Title, Status string

	Content block
	Used    int64
	Cost    *money
	Meta    struct{ Usage *tokens } `json:"_meta"`
}

func (s *session) onUpdate(params json.RawMessage, frame []byte) {
	var n struct{ Update json.RawMessage }
	var u update
	agent.Decode(params, &n)
	agent.Decode(n.Update, &u)
	if !s.prompted {
		s.replayed = s.replayed || u.SessionUpdate == "user_message_chunk" || u.SessionUpdate == "agent_message_chunk"
	}
	working := false
	switch u.SessionUpdate {
	case "agent_message_chunk":
		if working = true; s.prompted {
			s.scribe.say(u.MessageID, u.Content.Text)
		}
	case "tool_call", "tool_call_update":
		if working = true; s.prompted {
			s.scribe.follow(s.scribe.merge(n.Update))
		}
	case "agent_thought_chunk", "plan", "plan_update":
		working = true
	case "notice":
		s.sink.Record(agent.Note, u.Title)
	case "compaction_update":
		if u.Status == "completed" && s.prompted {
			s.sink.Record(agent.Note, "the conversation was compacted")
		}
	case "user_message_chunk":
		if t := s.turn; t != nil && t.echoed != nil {
			close(t.echoed)
			t.echoed = nil
		}
	case "usage_update", "session_info_update", "available_commands_update", "current_mode_update",
		"config_option_update", "plan_removed", "compaction_summary_chunk":
	default:
		s.Unknown("session/update "+u.SessionUpdate, frame)
	}
	if working && s.turn != nil {
		s.turn.hear()
		s.turn.replied = true
	}
	if t := s.turn; t != nil && t.interrupted && s.scribe.busy() {
		s.cancel(t) // it was waiting for the model call to end
	}
	if s.prompted && s.meter.read(u) {
		if s.sink.Used(s.meter.total); s.turn != nil {
			s.whenAllowed(s.turn, func() {}) // in case its next tool asks nobody
		}
	}
}

// Bounds on what a scribe holds.
const (
	maxText  = 64 << 10
	maxCalls = 1000
)

// A scribe makes whole entries of the pieces in which an agent tells of its words and its tools.
type scribe struct {
	sink   agent.Sink
	prefix string // the agent's for orch's tools

	message string // the id of the one in text
	text    strings.Builder
	last    string // its latest words
	calls   map[string]*toolCall
}

func (s *scribe) say(message, text string) {
	if text == "" {
		return
	}
	if message != s.message || s.text.Len() > maxText {
		s.flush()
	}
	s.message = message
	s.text.WriteString(text)
}

func (s *scribe) flush() {
	if text := s.text.String(); strings.TrimSpace(text) != "" {
		s.last = text
		s.sink.Record(agent.Text, text)
	}
	s.text.Reset()
}

// merge adds a frame's fields to what is known of its call.
func (s *scribe) merge(fields json.RawMessage) *toolCall {
	var head struct{ ToolCallID string }
	agent.Decode(fields, &head)
	if s.calls == nil || len(s.calls) > maxCalls {
		s.calls = map[string]*toolCall{}
	}
	c := cmp.Or(s.calls[head.ToolCallID], &toolCall{})
	known := *c
	c.RawInput, c.RawOutput, c.Content, c.Locations = nil, nil, nil, nil
	if agent.Decode(fields, c); known.RawInput != nil && len(c.RawInput) <= len("null") { // none, or an empty one
		c.RawInput = known.RawInput
	}
	c.RawOutput, c.Content, c.Locations = updated(known.RawOutput, c.RawOutput), updated(known.Content, c.Content), updated(known.Locations, c.Locations)
	if diffs := slices.DeleteFunc(c.content(), func(part content) bool { return part.Type != "diff" }); len(diffs) > 0 {
		c.diffs = diffs
	}
	s.calls[head.ToolCallID] = c
	return c
}

// updated returns a field's latest value. In the protocol, null leaves it as it was.
func updated(was, now json.RawMessage) json.RawMessage {
	if now == nil || string(now) == "null" {
		return was
	}
	return now
}

// follow records a call once it runs with its input, and its result once it has one.
func (s *scribe) follow(c *toolCall) {
	s.flush()
	switch c.Status {
	case "in_progress":
		if string(c.RawInput) != "{}" {
			s.announce(c)
		}
	case "completed", "failed":
		kind, text := c.outcome()
		s.close(c, kind, text)
		delete(s.calls, c.ToolCallID)
	}
}

func (s *scribe) announce(c *toolCall) {
	if s.flush(); !c.announced {
		c.announced = true
		s.sink.Record(agent.Tool, c.String(s.prefix))
	}
}

func (s *scribe) close(c *toolCall, kind agent.Kind, text string) {
	if s.announce(c); !c.closed {
		c.closed = true
		c.recordEdit(s.sink)
		s.sink.Record(kind, text)
	}
}

// busy reports whether a tool is called and has no result yet.
func (s *scribe) busy() bool { return len(s.calls) > 0 }

// finish follows the answer to a prompt.
func (s *scribe) finish() {
	s.flush()
	clear(s.calls)
}
