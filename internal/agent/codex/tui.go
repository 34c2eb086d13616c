package codex

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"time"

	"orch/internal/agent"
	"orch/internal/proc"
)

// Open starts an app-server that has orch's tools, for the TUI to connect to. A TUI
// that ran its own would be out of reach for a wake-up.
func (Driver) Open(ctx context.Context, s agent.Seat) (agent.TUI, error) {
	if err := s.Agent.Find(s.Env); err != nil {
		return agent.TUI{}, err
	}
	theirs, operands := agent.SplitOperands(s.Args)
	socket, remote := filepath.Join(s.Temp, "codex.sock"), filepath.Join(s.Temp, "tui.sock")
	stop, err := serve(ctx, s, socket)
	if err != nil {
		return agent.TUI{}, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", remote)
	if err != nil {
		stop()
		return agent.TUI{}, err
	}
	relay := newRelay(socket)
	go func() { _ = http.Serve(listener, relay) }()

	args := append(slices.Clone(theirs), "--remote", "unix://"+remote)
	if s.Conversation != "" {
		args = append([]string{"resume", s.Conversation}, args...)
	}
	if s.Agent.Model != "" && len(flagValues(slices.Concat(s.Agent.Args, theirs), "-m", "--model")) == 0 {
		args = append(args, "--model", s.Agent.Model)
	}
	// A remote TUI that is not told its folder skips the question of trust, and resumes any project's threads.
	if len(flagValues(slices.Concat(s.Agent.Args, theirs), "-C", "--cd")) == 0 {
		args = append(args, "--cd", s.Dir)
	}
	if s.Prompt != "" {
		operands = []string{"--", s.Prompt}
	}
	return agent.TUI{
		Argv: s.Agent.Argv(append(args, operands...)...), Env: s.Env, Wake: relay.wake,
		Close: func() {
			listener.Close()
			stop()
		},
	}, nil
}

// Resumes looks for the subcommands that open an earlier thread.
func (Driver) Resumes(args []string) bool {
	flags, _ := agent.SplitOperands(args)
	return slices.Contains(flags, "resume") || slices.Contains(flags, "fork")
}

// serve returns once the server listens. A server with a socket has no input to lose, so
// without a tether it would outlive a killed orch and keep its threads locked.
func serve(ctx context.Context, s agent.Seat, socket string) (stop func(), err error) {
	theirs, _ := agent.SplitOperands(s.Args)
	s.Agent.Args = slices.Concat(s.Agent.Args, configFlags(theirs))
	instructions, err := seatInstructions(ctx, s)
	if err != nil {
		return nil, err
	}
	var output proc.Excerpt
	server, cut, err := proc.StartTethered(proc.Spec{
		Argv: s.Agent.Argv(
			"-c", "developer_instructions="+tomlString(instructions),
			"-c", "mcp_servers."+agent.ServerName+"="+newMCPServer(s.Tools).toml(),
			"app-server", "--listen", "unix://"+socket),
		Dir: s.Dir, Env: s.Env, Output: &output,
	})
	if err != nil {
		return nil, fmt.Errorf("start agent %s: %w", s.Agent.Name, err)
	}
	stop = func() {
		quit(server)
		server.Stop()
		cut()
	}
	for {
		conn, err := dial(ctx, socket)
		switch {
		case err == nil:
			_ = conn.CloseNow()
			return stop, nil
		case ctx.Err() != nil:
			stop()
			return nil, fmt.Errorf("wait for agent %s: %w", s.Agent.Name, err)
		case proc.Within(10*time.Millisecond, server.Done()): // nothing announces the socket
			server.Drain()
			stop()
			return nil, &agent.EndedError{Agent: s.Agent.Name, Exit: server.Exit(), Stderr: output.String()}
		}
	}
}
