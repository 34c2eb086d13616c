package agent

import (
	"context"
	"errors"
	"slices"

	"orch/internal/proc"
)

// Seat is all that a driver needs to open an agent's own TUI for a person.
type Seat struct {
	Agent Agent
	Dir   string
	Env   proc.Env // the whole environment, Agent.Env included
	Args  []string // the person's own, for the TUI
	Temp  string   // a private folder with a short path, which lasts as long as the seat

	Briefing string    // added to the agent's system prompt
	Tools    MCPServer // offered beside the user's own servers, and allowed without asking
	Prompt   string    // the first message, or "" to leave that to the person

	Conversation string // the one to open, or "" to leave that to Args
}

// A TUI is an agent's own interface, ready to be run in the user's terminal.
type TUI struct {
	Argv []string
	Env  proc.Env

	// Wake gives the agent a message, and so a turn if it is idle, without touching what the
	// person is typing. It is nil if only the agent's MCP server can do that; see Waker.
	Wake Waker

	// Bell says that nothing can wake the agent, so the person must be told of mail.
	Bell bool

	// Close ends whatever was started for the TUI. It may be nil.
	Close func()
}

// A Waker gives an interactive agent a message. No two messages should be equal.
type Waker func(ctx context.Context, text string) error

// A Seater is a Driver whose agent has a TUI.
type Seater interface {
	// Open prepares the TUI, editing none of the user's configuration.
	Open(ctx context.Context, s Seat) (TUI, error)

	// Resumes reports whether the person's arguments choose a conversation.
	Resumes(args []string) bool
}

// A Chooser is a Seater that can open only some of its agents.
type Chooser interface {
	// Refusal says why the agent cannot be given a seat, if it cannot.
	Refusal(a Agent) error
}

// A Steerer is a Session that takes mail in the middle of a turn.
type Steerer interface {
	// Steer adds text to the running turn at its next tool boundary, and returns once the agent
	// has taken it. It never starts a turn: if none runs, or that one ends first, it returns an
	// error, and the agent has not seen the text and never will. The text is never interpreted.
	Steer(ctx context.Context, text string) error
}

// ErrNoTurn is Steer's error when no turn took the text.
var ErrNoTurn = errors.New("the agent has no turn running")

// SplitOperands cuts a command line before its "--", after which no flag can be added.
func SplitOperands(args []string) (flags, operands []string) {
	if i := slices.Index(args, "--"); i >= 0 {
		return args[:i:i], args[i:]
	}
	return args, nil
}
