package acp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/google/uuid"

	"orch/internal/agent"
	"orch/internal/proc"
)

type session struct {
	*agent.Child
	name, dir string
	profile   Profile
	sink      agent.Sink
	gate      agent.Gate
	done      chan struct{}

	// These are set as it opens.
	conversation
	lists bool // it has session/list

	mu        sync.Mutex
	unsaid    string // what must come before the next prompt: the briefing, or what the agent has forgotten
	deafUntil time.Time
	posted    chan struct{} // closed when all that was posted is written
	prompted  bool          // until then, updates are a replay
	replayed  bool          // a message was
	turn      *turn         // the running one
	meter     meter
	scribe    scribe
}

// A turn is one as orch sees it. The agent may see several, since a refusal has no room for its reason, and a new prompt has.
type turn struct {
	prompt      string            // the id of the request that the agent is working on, or "" between two
	text        string            // what that says
	replied     bool              // the model has begun to answer it
	stopped     chan struct{}     // closed when that is answered
	cancelled   bool              // it was cancelled
	cutOff      bool              // and that was in a model call
	asked       []json.RawMessage // the ids of permission requests that wait for an answer
	refusals    []string          // that the model has yet to hear the reasons for
	interrupted bool

	mail   chan string   // for the agent to fetch
	echoed chan struct{} // closed when it has taken what was pushed
	heard  chan struct{} // closed at the first sign of work
	ended  chan struct{}
}

func newSession(child *agent.Child, l agent.Launch, p Profile, sink agent.Sink) *session {
	c := parseConversation(l)
	return &session{
		Child: child, name: l.Agent.Name, dir: l.Dir, profile: p, sink: sink, gate: l.Gate, done: make(chan struct{}),
		conversation: c, meter: newMeter(l.Usage, c, p.Tokens), scribe: scribe{sink: sink, prefix: p.ToolPrefix},
	}
}

func newTurn() *turn {
	return &turn{mail: make(chan string), heard: make(chan struct{}), ended: make(chan struct{})}
}

func (t *turn) hear() {
	select {
	case <-t.heard:
	default:
		close(t.heard)
	}
}

func (s *session) Conversation() string  { return s.saved() }
func (s *session) Done() <-chan struct{} { return s.done }

// Quit does nothing, since SIGTERM ends these agents at once.
func (*session) Quit() {}

type block struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

// blocks keeps text from being taken for one of the agent's commands, such as /clear.
func blocks(text string) []block {
	if start := strings.TrimLeftFunc(text, unicode.IsSpace); start != "" && strings.ContainsAny(start[:1], "/$!#") {
		text = "orch:\n" + text
	}
	return []block{{"text", text}}
}

type turnParams struct {
	SessionID string  `json:"sessionId"`
	Prompt    []block `json:"prompt,omitempty"`
	Steer     []block `json:"contentBlocks,omitempty"`
	MessageID string  `json:"clientUserMessageId,omitempty"` // without one, it is not echoed
}

// Send takes for its receipt the first sign of work, or the answer to a request that follows the prompt, since ACP has none.
func (s *session) Send(ctx context.Context, text string) error {
	s.mu.Lock()
	deaf := time.Until(s.deafUntil)
	s.mu.Unlock()
	proc.Within(deaf, ctx.Done())
	if err := s.AwaitBudget(ctx); err != nil {
		return err
	}
	s.mu.Lock()
	if s.turn != nil {
		s.mu.Unlock()
		return errors.New("a turn is still running")
	}
	t := newTurn()
	s.turn, s.prompted = t, true
	written := s.prompt(t, text)
	s.mu.Unlock()

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	read := make(chan error, 1)
	go func() { read <- s.ping(ctx, written) }()
	select {
	case <-t.heard:
		return nil
	case err := <-read:
		if proc.Within(0, t.heard) {
			return nil
		}
		return err
	}
}

// ping returns once the agent has read all that was written. Any answer will do, but some agents log a method that they lack.
func (s *session) ping(ctx context.Context, written <-chan struct{}) error {
	select {
	case <-written:
	case <-ctx.Done():
	}
	method, params := "_orch/ping", struct {
		Cwd       string `json:"cwd,omitempty"`
		SessionID string `json:"sessionId,omitempty"`
		ModeID    string `json:"modeId,omitempty"`
	}{}
	if s.lists {
		method, params.Cwd = "session/list", s.dir
	} else if s.profile.Mode != "" {
		method, params.SessionID, params.ModeID = "session/set_mode", s.id, s.profile.Mode
	}
	err := s.call(ctx, method, params, nil)
	if _, answered := errors.AsType[*agent.RPCError](err); answered {
		return nil
	}
	return err
}

func (s *session) prompt(t *turn, text string) (written <-chan struct{}) {
	if s.unsaid != "" {
		text, s.unsaid = s.unsaid+"\n\n"+text, ""
	}
	t.prompt, t.text, t.stopped = uuid.NewString(), text, make(chan struct{})
	t.replied, t.cancelled, t.cutOff = false, false, false
	return s.post(agent.Outgoing{ID: t.prompt, Method: "session/prompt", Params: turnParams{SessionID: s.id, Prompt: blocks(text)}})
}

func (s *session) Interrupt(context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.turn != nil {
		s.interrupt(s.turn)
	}
	return nil
}

// grace is how long an interrupt lets a model call go on, if the agent would forget its prompt.
// A keeper ends the process sooner, and the conversation is then whole.
const grace = 3 * time.Second

func (s *session) interrupt(t *turn) {
	switch t.interrupted = true; {
	case t.prompt == "":
		s.end(t, "")
	case s.profile.Forgets && !s.scribe.busy():
		time.AfterFunc(grace, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			if s.turn == t {
				s.cancel(t)
			}
		})
	default:
		s.cancel(t)
	}
}

// cancelAgain is how often a cancel is repeated. An agent drops one that comes before it has begun on the prompt.
const cancelAgain = time.Second

// cancel asks the agent to give up its prompt.
func (s *session) cancel(t *turn) {
	notice := agent.Outgoing{Method: "session/cancel", Params: turnParams{SessionID: s.id}}
	if !t.cancelled {
		t.cancelled, t.cutOff = true, !s.scribe.busy()
		s.post(notice)
		go func(stopped <-chan struct{}) {
			for !proc.Within(cancelAgain, stopped) && !proc.Within(0, s.Process().Done()) {
				s.mu.Lock()
				if !proc.Within(0, stopped) {
					s.post(notice)
				}
				s.mu.Unlock()
			}
		}(t.stopped)
	}
	s.withdraw(t)
}

// whenAllowed waits in the background for the budget, and then calls next with mu held, unless the turn is over or must end.
func (s *session) whenAllowed(t *turn, next func()) {
	go func() {
		allowed := s.sink.Proceed()
		s.mu.Lock()
		defer s.mu.Unlock()
		switch {
		case s.turn != t || t.interrupted:
		case allowed:
			next()
		default:
			s.interrupt(t)
		}
	}()
}

// onStop takes the answer to a prompt.
func (s *session) onStop(t *turn, m agent.Incoming) {
	var answer struct {
		StopReason string
		Usage      *tokens
	}
	agent.Decode(m.Result, &answer)
	t.hear()
	t.prompt = ""
	close(t.stopped)
	s.withdraw(t)
	s.scribe.finish()
	if t.cancelled {
		s.deafUntil = time.Now().Add(s.profile.Deaf)
	}
	if s.profile.Forgets && (t.cutOff && answer.StopReason == "cancelled" || m.Error != nil && !t.replied) {
		s.unsaid = t.text
	}
	if s.meter.endPrompt(answer.Usage) {
		s.sink.Used(s.meter.total)
	}
	switch {
	case t.interrupted:
		s.end(t, "")
	case m.Error != nil && !t.cancelled:
		s.end(t, cmp.Or(m.Error.Error(), "the turn failed"))
	case len(t.refusals) > 0:
		text := strings.Join(t.refusals, "\n") + "\nThe user has not stopped you. Go on with your task."
		t.refusals = nil
		s.whenAllowed(t, func() { s.prompt(t, text) })
	case answer.StopReason == "refusal":
		s.end(t, cmp.Or(s.scribe.last, "the model refused to go on"))
	default:
		if answer.StopReason != "end_turn" {
			s.sink.Record(agent.Note, "the agent ended its turn: "+answer.StopReason)
		}
		s.end(t, "")
	}
}

func (s *session) end(t *turn, failure string) {
	s.turn = nil
	close(t.ended)
	s.sink.TurnEnded(failure)
}
