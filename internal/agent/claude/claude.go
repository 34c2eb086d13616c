// Package claude drives Claude Code through its stream-json protocol.
package claude

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/google/uuid"

	"orch/internal/agent"
	"orch/internal/proc"
	"orch/internal/work"
)

// Driver is the agent.Driver for agent.Claude.
type Driver struct{}

// Abilities are all that there are.
func (Driver) Abilities(agent.Agent) agent.Abilities {
	return agent.Abilities{Gates: true, Tokens: true, Cost: true, Quota: true, Steers: true, Resumes: true, Identifies: true}
}

// Check asks Claude Code whether it has a login. Only a clear no counts as logged out.
func (Driver) Check(ctx context.Context, a agent.Agent, env proc.Env) error {
	if err := a.Find(env); err != nil {
		return err
	}
	// The question leaves out the user's arguments, since after some of them it would be a prompt.
	// It then has no meaning for a wrapper, nor if the login may be in the settings that they name.
	wrapped := len(a.Args) > 0 && !strings.HasPrefix(a.Args[0], "-")
	if _, ok := agent.FlagValue(a.Args, "--settings"); ok || wrapped {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, agent.CheckTimeout)
	defer cancel()
	var out bytes.Buffer
	_, _ = proc.Run(ctx, proc.Spec{Argv: []string{a.Command, "auth", "status"}, Env: env, Stdout: &out})
	status := struct{ LoggedIn bool }{LoggedIn: true}
	if agent.Decode(out.Bytes(), &status); !status.LoggedIn {
		return a.LoggedOut("auth login")
	}
	return nil
}

// Start starts Claude Code in the tree.
func (Driver) Start(ctx context.Context, l agent.Launch, sink agent.Sink) (agent.Session, error) {
	if l.Conversation != "" {
		s, err := start(ctx, l, "--resume", sink)
		// Claude Code exits with status 1 when it does not have the conversation.
		if ended, ok := errors.AsType[*agent.EndedError](err); !ok || ended.Exit.Code != 1 {
			return s, err
		}
		sink.Record(agent.Note, "cannot continue conversation "+l.Conversation+"; starting a new one")
	}
	l.Conversation = uuid.NewString()
	return start(ctx, l, "--session-id", sink)
}

func start(ctx context.Context, l agent.Launch, conversationFlag string, sink agent.Sink) (agent.Session, error) {
	briefing, err := briefing(l.Agent, l.Dir, l.Briefing)
	if err != nil {
		return nil, err
	}
	mcpConfig, err := writeMCPConfig(l.Env.Get("TMPDIR"), l.Tools)
	if err != nil {
		return nil, fmt.Errorf("write the MCP configuration: %w", err)
	}
	defer os.Remove(mcpConfig)

	l.Env = l.Env.With("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1") // one that ends would start a turn of its own
	args := append(arguments(l.Agent, mcpConfig), conversationFlag, l.Conversation)
	if l.OnTrial {
		args, l.Env = append(args, "--no-session-persistence"), l.Env.With("CLAUDE_CODE_DISABLE_AUTO_MEMORY=1")
	}
	if _, theirs := agent.FlagValue(l.Agent.Args, "--fallback-model"); l.Agent.Model != "" && !theirs {
		l.Env = l.Env.With("CLAUDE_CODE_NO_MODEL_FALLBACK=1") // or after an error it goes on with an older one
	}
	child, err := agent.StartChild(l, args, sink)
	if err != nil {
		return nil, err
	}
	s := &session{Child: child, sink: sink, conversation: l.Conversation, gate: l.Gate, witness: l.Witness(sink), parts: map[string][]string{}}
	if s.meter.before = l.Usage; conversationFlag != "--resume" {
		s.meter.origin = &work.Usage{}
	}
	child.Listen(s.handle)
	if err := s.prepare(ctx, briefing); err != nil {
		child.Stop()
		return nil, err
	}
	return s, nil
}

func (s *session) prepare(ctx context.Context, briefing string) error {
	var ready struct {
		HooksApplied bool `json:"hooks_applied"`
		Account      account
	}
	err := s.control(ctx, request{Subtype: "initialize", Hooks: hooks(), AppendSystemPrompt: briefing}, &ready)
	if err != nil {
		return err
	}
	if !ready.HooksApplied {
		// Without the gate, dontAsk would refuse nearly every tool.
		return errors.New("orch's hook was not accepted: update Claude Code, and check that no policy forbids hooks")
	}
	if err := s.control(ctx, request{Subtype: "apply_flag_settings", Settings: []byte(settings)}, nil); err != nil {
		return err
	}
	if err := s.awaitTools(ctx); err != nil {
		return err
	}
	if s.meter.origin == nil {
		if err := s.takeReading(ctx); err != nil {
			return fmt.Errorf("ask Claude Code what the conversation has used: %w", err)
		}
	}
	s.meter.before = s.meter.before.Plus(ready.Account.login())
	s.sink.Used(s.meter.before)
	return nil
}

// awaitTools waits for orch's server to connect. Claude Code itself would go on without it.
func (s *session) awaitTools(ctx context.Context) error {
	for {
		var status struct {
			MCPServers []struct{ Name, Status, Error string }
		}
		if err := s.control(ctx, request{Subtype: "mcp_status"}, &status); err != nil {
			return err
		}
		state, why := "not listed", ""
		for _, server := range status.MCPServers {
			if server.Name == agent.ServerName {
				state, why = server.Status, server.Error
			}
		}
		switch state {
		case "connected":
			return nil
		case "pending":
			proc.Within(25*time.Millisecond, ctx.Done()) // no frame announces the change
		default:
			return fmt.Errorf("orch's MCP server did not connect to Claude Code: %s", cmp.Or(why, state))
		}
	}
}
