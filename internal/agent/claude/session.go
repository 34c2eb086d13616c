package claude

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"orch/internal/agent"
)

type session struct {
	*agent.Child
	sink         agent.Sink
	conversation string
	witness      *agent.Witness
	gate         agent.Gate
	mail         mailbox

	// Once the session has started, only handle touches these.
	meter    meter
	limit    planLimit
	prompted bool
	cut      bool                // the latest reply was Claude Code's word that the output limit was met
	parts    map[string][]string // by tool call, the mail for those of its hooks that have yet to fire
}

type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

func (s *session) Conversation() string { return s.conversation }

func (s *session) Send(ctx context.Context, text string) error {
	if err := s.AwaitBudget(ctx); err != nil { // a hook would take the prompt and then lose it
		return err
	}
	id := uuid.NewString()
	_, err := s.Ask(ctx, id, struct {
		Type     string  `json:"type"`
		UUID     string  `json:"uuid"`
		Verbatim bool    `json:"client_composed"` // or "/clear" and "@file" in the text would be obeyed
		Message  message `json:"message"`
	}{"user", id, true, message{"user", text}})
	return err
}

func (s *session) Interrupt(ctx context.Context) error {
	s.mail.setOpen(false) // Claude Code may drop what a hook says from here on
	return s.control(ctx, request{Subtype: "interrupt", CancelQueued: true}, nil)
}

// Quit does nothing, since SIGTERM ends Claude Code at once.
func (*session) Quit() {}

// request is a control request to Claude Code. Each subtype has its own fields.
type request struct {
	Subtype            string            `json:"subtype"`
	Hooks              map[string][]hook `json:"hooks,omitempty"`
	AppendSystemPrompt string            `json:"appendSystemPrompt,omitempty"`
	Settings           json.RawMessage   `json:"settings,omitempty"`
	CancelQueued       bool              `json:"cancel_queued,omitempty"`
	SkipBehaviors      bool              `json:"skip_behaviors,omitempty"`
	Detached           bool              `json:"detached,omitempty"`
}

// response answers a control request, in either direction.
type response struct {
	Subtype   string          `json:"subtype"`
	RequestID string          `json:"request_id"`
	Response  json.RawMessage `json:"response,omitempty"`
	Error     string          `json:"error,omitempty"`
}

type controlFrame struct {
	Type      string   `json:"type"`
	RequestID string   `json:"request_id,omitempty"`
	Request   request  `json:"request,omitzero"`
	Response  response `json:"response,omitzero"`
}

func (s *session) control(ctx context.Context, r request, result any) error {
	id := uuid.NewString()
	answer, err := s.Ask(ctx, id, controlFrame{Type: "control_request", RequestID: id, Request: r})
	if err == nil && result != nil {
		agent.Decode(answer, result)
	}
	return err
}

func (s *session) handle(frame []byte) {
	var head struct{ Type string }
	if bytes.HasPrefix(frame, []byte(`{"type":"stream_event"`)) { // nearly all are
		head.Type = "stream_event"
	} else {
		agent.Decode(frame, &head)
	}
	switch head.Type {
	case "stream_event":
		s.onStreamEvent(frame)
	case "control_response":
		s.onResponse(frame)
	case "control_request":
		s.onRequest(frame)
	case "command_lifecycle":
		s.onReceipt(frame)
	case "assistant", "user":
		s.onMessage(head.Type, frame)
	case "system":
		s.onSystem(frame)
	case "rate_limit_event":
		s.onLimit(frame)
	case "result":
		s.onResult(frame)
	case "keep_alive", "control_cancel_request", "tool_progress", "tool_use_summary", "auth_status", "prompt_suggestion":
	default:
		s.Unknown(head.Type, frame)
	}
}

func (s *session) onResponse(frame []byte) {
	var f controlFrame
	agent.Decode(frame, &f)
	var err error
	if f.Response.Subtype != "success" {
		err = errors.New("refused by Claude Code: " + f.Response.Error)
	} else if strings.HasPrefix(f.Response.RequestID, readingPrefix) {
		s.onReading(f.Response.Response)
	}
	s.Answer(f.Response.RequestID, f.Response.Response, err)
}

// onRequest answers every request, so that the agent never waits on a dialog.
func (s *session) onRequest(frame []byte) {
	var f struct {
		RequestID string `json:"request_id"`
		Request   struct {
			Subtype string
			Input   toolCall
		}
	}
	agent.Decode(frame, &f)
	if event := f.Request.Input.Event; event == afterTools || event == afterCompaction || event == atStop {
		go s.checkpoint(f.RequestID, event)
		return
	}
	r := response{Subtype: "error", RequestID: f.RequestID, Error: "nobody is here to answer"}
	if f.Request.Subtype == "hook_callback" {
		r = response{Subtype: "success", RequestID: f.RequestID, Response: s.onHook(f.Request.Input)}
	} else {
		s.Unknown("control_request "+f.Request.Subtype, frame)
	}
	s.Tell(controlFrame{Type: "control_response", Response: r})
}

func (s *session) onReceipt(frame []byte) {
	var f struct {
		Prompt string `json:"command_uuid"`
		State  string
	}
	agent.Decode(frame, &f)
	switch f.State {
	case "queued": // an interrupt could still drop it
	case "started", "completed":
		s.prompted = true
		if f.State == "started" {
			s.mail.setOpen(true)
		}
		s.Answer(f.Prompt, nil, nil)
	default:
		s.Answer(f.Prompt, nil, fmt.Errorf("the prompt was not taken: Claude Code says it is %s", f.State))
	}
}
