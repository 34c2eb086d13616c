package codex

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/google/uuid"

	"orch/internal/agent"
	"orch/internal/proc"
)

// promptPrefix marks the ids of requests that wait for a receipt, not just for an answer.
const promptPrefix = "prompt-"

type session struct {
	*agent.Child
	sink    agent.Sink
	gate    agent.Gate
	thread  string
	witness *agent.Witness

	turnstile *turnstile

	// Once the session has started, only handle touches these.
	meter   meter
	unheld  bool // the turnstile has missed a call
	limits  rateLimits
	prompts []string            // ids of those that the running turn was given
	edits   map[string][]string // by item, the paths of file changes that have started

	mu   sync.Mutex
	turn string // the running one, or ""
}

type turnParams struct {
	ThreadID  string  `json:"threadId"`
	TurnID    string  `json:"turnId,omitempty"`
	Expected  string  `json:"expectedTurnId,omitempty"`
	MessageID string  `json:"clientUserMessageId,omitempty"`
	Input     []input `json:"input,omitempty"`
}

type input struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

func (s *session) Conversation() string { return s.thread }

func (s *session) Send(ctx context.Context, text string) error {
	return s.prompt(ctx, "turn/start", "", text)
}

// Steer names the turn, so that Codex refuses the text if that one has ended.
// Codex has no way to take text back: after an error from ctx, the turn may still get it.
func (s *session) Steer(ctx context.Context, text string) error {
	turn := s.running()
	if turn == "" {
		return agent.ErrNoTurn
	}
	return s.prompt(ctx, "turn/steer", turn, text)
}

// prompt waits for the receipt, which says that the text is in the conversation.
func (s *session) prompt(ctx context.Context, method, turn, text string) error {
	id := promptPrefix + uuid.NewString()
	params := turnParams{ThreadID: s.thread, Expected: turn, MessageID: id, Input: []input{{"text", text}}}
	_, err := s.Ask(ctx, id, agent.Outgoing{ID: id, Method: method, Params: params})
	return err
}

func (s *session) Interrupt(ctx context.Context) error {
	turn := s.running()
	if turn == "" {
		return nil
	}
	err := s.call(ctx, "turn/interrupt", turnParams{ThreadID: s.thread, TurnID: turn}, nil)
	if err != nil && s.running() == turn { // if not, it ended by itself meanwhile
		return err
	}
	// The turn's commands outlive it.
	return s.call(ctx, "thread/backgroundTerminals/clean", turnParams{ThreadID: s.thread}, nil)
}

func (s *session) Quit() { quit(s.Process()) }

// quit sends SIGINT, since Codex lingers for two seconds after SIGTERM or the end of its input.
// The whole group gets it, because the process may be a wrapper around the real one.
func quit(p *proc.Process) {
	if !proc.Within(0, p.Done()) {
		_ = syscall.Kill(-p.PID, syscall.SIGINT)
		proc.Within(time.Second, p.Done())
	}
}

func (s *session) running() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.turn
}

func (s *session) setRunning(turn string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.turn = turn
}

func (s *session) onAnswer(m agent.Incoming) {
	id := m.Answers()
	if m.Error != nil || !strings.HasPrefix(id, promptPrefix) {
		s.Settle(m)
		return
	}
	// The answer to a steer can trail the end of its turn.
	var steered struct{ TurnID string }
	if agent.Decode(m.Result, &steered); steered.TurnID != "" && steered.TurnID != s.running() {
		s.Answer(id, nil, agent.ErrNoTurn)
		return
	}
	s.prompts = append(s.prompts, id)
}

type turn struct {
	ID, Status string
	Error      problem
}

type problem struct {
	Message, AdditionalDetails string
	CodexErrorInfo             string // empty for the kinds that Codex gives as objects
}

func (p problem) String() string {
	if p.AdditionalDetails == "" {
		return p.Message
	}
	return p.Message + ": " + p.AdditionalDetails
}

func (s *session) onNotification(method string, params json.RawMessage, frame []byte) {
	var n struct {
		TurnID, Message   string
		ThreadID, ToModel string
		Turn              turn
		Item              item
		TokenUsage        struct{ Total tokens }
		Run               hookRun
		Error             problem
		WillRetry         bool
		RateLimits        rateLimits
	}
	agent.Decode(params, &n)
	switch method {
	case "turn/started":
		s.setRunning(n.Turn.ID)
	case "turn/completed":
		s.endTurn(n.Turn)
	case "item/started":
		if n.Item.Type == "collabAgentToolCall" {
			s.witness.Saw(agent.Identity{Conversation: n.ThreadID, Parent: n.Item.ID})
		}
		s.expectEdit(n.Item)
		n.Item.recordStart(s.sink)
	case "item/completed":
		if n.Item.Type == "userMessage" {
			s.Answer(n.Item.ClientID, nil, nil)
		}
		delete(s.edits, n.Item.ID)
		if n.Item.recordEnd(s.sink); !n.Item.isKnown() {
			s.Unknown(method+" "+n.Item.Type, frame)
		}
	case "thread/tokenUsage/updated":
		if s.meter.read(n.TokenUsage.Total, n.TurnID != "" && n.TurnID == s.running()) {
			s.sink.Used(s.meter.total())
			s.catchUp(n.TurnID)
		}
	case "hook/completed":
		if n.Run.is("postModelRequest") && s.meter.add(&s.meter.replies, s.turnstile.lastReply()) {
			s.sink.Used(s.meter.total())
		}
	case "hook/started":
		if n.Run.is("preModelRequest") {
			s.turnstile.admit(s.sink.Proceed)
		}
	case "account/rateLimits/updated":
		s.limits.update(n.RateLimits)
		agent.TellQuota(s.sink, s.limits.Primary, s.limits.Secondary)
	case "error":
		if n.WillRetry { // if not, the turn's end repeats it
			s.sink.Record(agent.Note, n.Error.String())
		}
	case "warning":
		s.sink.Record(agent.Note, n.Message)
	case "model/rerouted":
		s.witness.Saw(agent.Identity{Conversation: n.ThreadID, Model: n.ToModel})
		s.sink.Record(agent.Note, "the provider answered with another model: "+string(params))
	default:
		if !isDull(method) {
			s.Unknown(method, frame)
		}
	}
}

// catchUp follows a call that the turnstile did not hear of. The next may have begun, so all it can do is end the turn.
func (s *session) catchUp(turn string) {
	if !s.unheld {
		s.unheld = true
		s.sink.Record(agent.Note, "Codex did not run orch's hooks, so a budget may be overshot by more than one model call")
	}
	go func() {
		if !s.sink.Proceed() {
			_ = s.call(context.Background(), "turn/interrupt", turnParams{ThreadID: s.thread, TurnID: turn}, nil)
		}
	}()
}

func (s *session) endTurn(t turn) {
	s.setRunning("")
	s.turnstile.endTurn()
	var failure string
	if t.Status == "failed" {
		failure = cmp.Or(t.Error.String(), "the turn failed")
	}
	for _, id := range s.prompts { // those without a receipt by now are lost
		s.Answer(id, nil, errors.New("the turn ended before Codex took the prompt: "+cmp.Or(failure, t.Status)))
	}
	s.prompts = nil
	if failure != "" && t.Error.isPlanLimit() {
		s.sink.Record(agent.Text, failure) // as Claude Code does, since it is the evidence that a person is shown
		s.sink.Limited(s.limits.reset())
	}
	if failure != "" && t.Error.isTheModels() {
		s.sink.Faltered()
	}
	s.sink.TurnEnded(failure)
}
