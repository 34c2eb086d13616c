package agents

import "time"

// Every reply of the model reports this usage.
const (
	InputTokens  = 1000 // cached ones included
	OutputTokens = 50

	cachedTokens = 200
)

// ClaudeCostUSD is the price that the pinned Claude Code puts on one reply of its default model.
const ClaudeCostUSD = 0.00424

// FailureText is the message of the error that Fail gives.
const FailureText = "the script says no"

// A Step is one reply of the model, in terms that hold for any agent.
type Step struct {
	action action
	name   string // of a file or a tool
	text   string
	status int
	reset  time.Duration
	after  <-chan struct{}
	used   int
	also   []Step
	stop   string // why the reply ended, if not by itself
	pick   func(Conversation) Step
}

type action int

const (
	say action = iota
	shell
	write
	patch
	call
	builtin
	fail
	limit
	hang
	overflow
)

// Say ends the turn with text.
func Say(text string) Step { return Step{action: say, text: text} }

// Shell runs a command in the agent's shell. Codex moves on after 30 seconds.
func Shell(command string) Step { return Step{action: shell, text: command} }

// Write creates a file with the agent's own editing tool. Codex ends it with a newline.
func Write(path, content string) Step { return Step{action: write, name: path, text: content} }

// Move renames a file that holds just that line, with Codex's editing tool.
func Move(from, to, line string) Step {
	return Step{action: patch, text: "*** Update File: " + from + "\n*** Move to: " + to + "\n@@\n-" + line + "\n+" + line}
}

// Call calls a tool of orch's MCP server, with arguments in JSON.
func Call(tool, arguments string) Step { return Step{action: call, name: tool, text: arguments} }

// Builtin calls one of the agent's own tools, with arguments in JSON.
func Builtin(tool, arguments string) Step { return Step{action: builtin, name: tool, text: arguments} }

// Fail answers with an HTTP error until the next prompt, which ends the turn.
func Fail(status int) Step { return Step{action: fail, status: status} }

// Limit answers that the plan's usage limit is reached, and resets in about that long. Claude Code needs Subscribe.
func Limit(reset time.Duration) Step { return Step{action: limit, reset: reset} }

// Hang does not answer until the agent gives up.
func Hang() Step { return Step{action: hang} }

// Using has the reply say that the plan's weekly window is that full, in percent, and a shorter one half as full.
// Claude Code needs Subscribe.
func (s Step) Using(percent int) Step {
	s.used = percent
	return s
}

// And adds calls of tools to the same reply.
func (s Step) And(more ...Step) Step {
	s.also = more
	return s
}

// CutShort has the reply say that it met the limit on output tokens. Only Claude Code and Codex are told.
func (s Step) CutShort() Step {
	s.stop = "max_tokens"
	return s
}

// Refusing has the reply say that the provider's policy stopped it. Only Claude Code and Codex are told.
func (s Step) Refusing() Step {
	s.stop = "refusal"
	return s
}

// Overflow tells Claude Code or Codex that the conversation does not fit the model's context.
func Overflow() Step { return Step{action: overflow} }

// After holds the step back until ready is closed.
func (s Step) After(ready <-chan struct{}) Step {
	s.after = ready
	return s
}

// Given picks a step by what the conversation holds, such as a receipt that a tool has returned.
func Given(pick func(Conversation) Step) Step { return Step{pick: pick} }
