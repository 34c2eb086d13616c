// Package command runs a line of shell as a worker. It finds its prompt in a
// file that its environment names, and ends its only turn by exiting.
package command

import (
	"context"
	"fmt"
	"slices"

	"orch/internal/agent"
	"orch/internal/proc"
)

// Driver is the agent.Driver for agent.Command.
type Driver struct{}

// Abilities are none, since orch sees only its output.
func (Driver) Abilities(agent.Agent) agent.Abilities { return agent.Abilities{} }

// Check finds nothing: only the shell knows which programs the line needs.
func (Driver) Check(context.Context, agent.Agent, proc.Env) error { return nil }

// Start runs the line at once, with the agent's arguments as "$@".
func (Driver) Start(ctx context.Context, l agent.Launch, sink agent.Sink) (agent.Session, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	output := agent.Lines(sink, agent.Output)
	process, err := proc.Start(proc.Spec{
		Argv: slices.Concat(proc.Shell(l.Agent.Command), []string{"sh"}, l.Agent.Args), // "sh" is $0
		Dir:  l.Dir, Env: l.Env, Sandbox: l.Sandbox, Output: output,
	})
	if err != nil {
		return nil, fmt.Errorf("start the command: %w", err)
	}
	s := &session{process: process, done: make(chan struct{})}
	go func() {
		defer close(s.done)
		<-process.Done()
		process.Drain()
		output.Close()
	}()
	return s, nil
}

type session struct {
	process *proc.Process
	done    chan struct{}
}

func (*session) Send(context.Context, string) error { return nil }
func (*session) Interrupt(context.Context) error    { return nil }
func (*session) Quit()                              {}
func (*session) Conversation() string               { return "" }
func (s *session) Process() *proc.Process           { return s.process }
func (s *session) Done() <-chan struct{}            { return s.done }
