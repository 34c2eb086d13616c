// Package agent defines how a keeper drives a coding agent. Each protocol has a package below it.
package agent

import (
	"context"
	"time"

	"orch/internal/proc"
	"orch/internal/work"
)

// Protocol names a driver.
type Protocol string

// The protocols that orch speaks.
const (
	Claude  Protocol = "claude"  // Claude Code's stream-json
	Codex   Protocol = "codex"   // Codex's app-server
	ACP     Protocol = "acp"     // the Agent Client Protocol
	Command Protocol = "command" // a line of shell, which ends its turn by exiting

	Terminal Protocol = "terminal" // none: any TUI, which orch holds in a PTY and does not supervise
)

// Agent is a program that can be a worker: a built-in one, or one of the user's own.
type Agent struct {
	Name     string
	Protocol Protocol
	BuiltIn  string   // the built-in agent that it is, or is a variant of, if any
	Command  string   // the program; for the Command protocol, a line of shell
	Args     []string // the user's own arguments
	Model    string   // "" for the agent's own default
	Env      proc.Env // added to the task's environment
	Provider string   // whose limits it shares: by default its built-in agent's, or else its own
	State    []string // the user's word on where else it must write

	Terminal TerminalSettings
}

// TerminalSettings say how to read the screen of an agent that has no protocol. A zero one has its default.
type TerminalSettings struct {
	Ready        string // a pattern that its screen matches when it can take a task
	ReadyTimeout time.Duration
	IdleAfter    time.Duration
}

// Launch is all that a driver needs to start an agent in a tree.
type Launch struct {
	Agent Agent
	Dir   string
	Env   proc.Env // the whole environment, Agent.Env included

	Sandbox proc.Sandbox // its process must start in this, if there is one
	Gate    Gate         // to be asked before each tool call that edits a file or runs a command

	Briefing string    // standing instructions, added to the agent's system prompt
	Tools    MCPServer // orch's tools

	Conversation string     // the one to continue, or "" for a new one
	Usage        work.Usage // the worker's so far

	// OnTrial asks for a Witness, and for a conversation that leaves nothing in the agent's own files, where a later sample could read it.
	OnTrial bool
}

// A Gate judges tool calls. Each method returns "" to allow one, or else what to tell the agent. dir is the call's folder.
type Gate interface {
	Edit(dir, path string) string
	Command(dir, line string) string
}

// MCPServer is a stdio server that the agent must have.
type MCPServer struct {
	Argv []string
	Env  map[string]string
}

// A Driver speaks one protocol.
type Driver interface {
	// Abilities says what orch can do with the agent.
	Abilities(a Agent) Abilities
	// Check returns a fault.AgentMissing or fault.AgentLoggedOut error if the agent
	// could not work with env. It calls no model.
	Check(ctx context.Context, a Agent, env proc.Env) error

	// Start returns once the agent is ready for a prompt and has orch's tools. ctx
	// bounds only the start. If the conversation cannot be continued, it starts a new one.
	Start(ctx context.Context, l Launch, sink Sink) (Session, error)
}

// Abilities are what an agent's protocol lets orch do, beyond giving it a task.
type Abilities struct {
	Gates   bool `json:"gates_tools"` // it asks before it edits a file or runs a command
	Tokens  bool `json:"tokens"`      // it says what each model call used, before the next but one
	Cost    bool `json:"cost"`        // and what that cost
	Quota   bool `json:"quota"`       // it says how much of a subscription's window is used
	Steers  bool `json:"mid_turn_mail"`
	Resumes bool `json:"resumes"`

	Identifies bool `json:"trials"` // it can be on trial
}

// A Session is one running agent.
type Session interface {
	// Send starts a turn, and returns once the agent has taken the text.
	Send(ctx context.Context, text string) error

	// Interrupt asks the agent to end its turn now. The Sink hears when it has.
	Interrupt(ctx context.Context) error

	// Quit ends the process, if the agent has a quicker way than SIGTERM that keeps its
	// conversation. The owner then ends whatever is left.
	Quit()

	// Conversation is the agent's id for this conversation, or "" if it keeps none.
	Conversation() string

	// Process is the agent's process. Its owner ends it by signal.
	Process() *proc.Process

	// Done is closed once the process has ended and the Sink has heard all that it said.
	Done() <-chan struct{}
}

// A Sink hears what an agent does. Its methods may be called concurrently, and but for Proceed they do not block.
type Sink interface {
	// Record adds to the transcript.
	Record(kind Kind, text string)

	// Used gives the worker's total usage so far, Launch.Usage included, after each model call. No count ever falls.
	Used(total work.Usage)
	// Proceed waits until all that Used has said is on the books. If it returns false the budget is spent,
	// and the agent is about to be ended: the driver must not let it go on to another model call.
	Proceed() bool

	// Limited comes before TurnEnded if the provider's plan limit ended the turn.
	// until is when the limit resets, or zero if the agent did not say.
	Limited(until time.Time)

	// Faltered comes before TurnEnded if the model itself caused the turn's failure: it ran
	// over its output limit or out of context, or what it was doing was refused.
	Faltered()

	// Quota says how much of the provider's fullest window is used, in percent.
	Quota(percent float64, resets time.Time)

	// TurnEnded follows the turn's last Used. If the model could not be reached or
	// refused the login, failure says so. It is not called when the process just ends.
	TurnEnded(failure string)
}

// Kind says what an entry of a transcript is.
type Kind string

// The kinds of entry.
const (
	Prompt  Kind = "prompt"  // from orch to the agent
	Text    Kind = "text"    // the agent's words
	Tool    Kind = "tool"    // a call, whose first line reads like "Bash: go test ./..."
	Diff    Kind = "diff"    // what the call before it changes, as lines of a unified diff
	Result  Kind = "result"  // what a tool returned
	Failure Kind = "failure" // what a tool returned that did not work
	Output  Kind = "output"  // a line that the process printed
	Note    Kind = "note"    // a remark by orch or the agent's harness, such as a retry

	Identified Kind = "identity" // an Identity, in JSON
)

// Outcome is the kind of entry for what a tool returned.
func Outcome(failed bool) Kind {
	if failed {
		return Failure
	}
	return Result
}
