// Package codex drives Codex through its app-server protocol.
package codex

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"orch/internal/agent"
	"orch/internal/proc"
)

// Driver is the agent.Driver for agent.Codex.
type Driver struct{}

// Abilities lack a cost, since Codex knows no prices.
func (Driver) Abilities(agent.Agent) agent.Abilities {
	return agent.Abilities{Gates: true, Tokens: true, Quota: true, Steers: true, Resumes: true, Identifies: true}
}

// Check asks an app-server for its account. `codex login status` knows nothing of
// providers that need no login. Only a clear no counts as logged out.
func (Driver) Check(ctx context.Context, a agent.Agent, env proc.Env) error {
	if err := a.Find(env); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, agent.CheckTimeout)
	defer cancel()
	var status accountStatus
	if s, err := connect(ctx, agent.Launch{Agent: a, Env: env}, agent.Discard{}, nil); err == nil {
		status = s.account(ctx)
		s.Stop()
	}
	if status.Account == nil && status.RequiresOpenaiAuth != nil && *status.RequiresOpenaiAuth {
		return a.LoggedOut("login")
	}
	return nil
}

// Start starts an app-server in the tree, with one thread.
func (Driver) Start(ctx context.Context, l agent.Launch, sink agent.Sink) (agent.Session, error) {
	turnstile, err := newTurnstile(l.Env.Get("TMPDIR"))
	if err != nil {
		return nil, fmt.Errorf("make the pipe that holds Codex to its budget: %w", err)
	}
	s, err := connect(ctx, l, sink, turnstile)
	if err != nil {
		turnstile.close()
		return nil, err
	}
	go func() {
		<-s.Done()
		turnstile.close()
	}()
	provider, err := s.open(ctx, l)
	if err != nil {
		s.Stop()
		return nil, err
	}
	s.meter.before = l.Usage.Plus(s.account(ctx).login(provider))
	sink.Used(s.meter.before)
	return s, nil
}

var hello = json.RawMessage(`{"clientInfo":{"name":"orch","version":"1"},"capabilities":{"experimentalApi":true}}`)

// connect needs a turnstile only for a server that will run turns.
func connect(ctx context.Context, l agent.Launch, sink agent.Sink, turnstile *turnstile) (*session, error) {
	l.Env = l.Env.With("NO_COLOR=1") // its log goes to the transcript
	// Threads are told this too. Told only there, the server complains that it has no sandbox program.
	child, err := agent.StartChild(l, []string{"-c", "sandbox_mode=" + noSandbox, "app-server"}, sink)
	if err != nil {
		return nil, err
	}
	s := &session{Child: child, sink: sink, gate: l.Gate, witness: l.Witness(sink), turnstile: turnstile}
	child.Listen(s.handle)
	if err := s.call(ctx, "initialize", hello, nil); err != nil {
		child.Stop()
		return nil, err
	}
	child.Write(agent.Outgoing{Method: "initialized"})
	return s, nil
}

// open resumes the launch's thread, or starts one. It returns the name of the model's provider.
func (s *session) open(ctx context.Context, l agent.Launch) (provider string, err error) {
	var opened struct {
		Thread               struct{ ID string }
		Model, ModelProvider string
	}
	if l.Conversation != "" {
		params := newThreadParams(l, s.turnstile.config())
		params.ThreadID, params.ExcludeTurns = l.Conversation, true
		err := s.load(ctx, "thread/resume", params, &opened)
		if _, refused := errors.AsType[*agent.RPCError](err); !refused {
			s.thread = opened.Thread.ID
			return opened.ModelProvider, err
		}
		s.sink.Record(agent.Note, fmt.Sprintf("cannot continue conversation %s (%v); starting a new one", l.Conversation, err))
	}
	if err := s.load(ctx, "thread/start", newThreadParams(l, s.turnstile.config()), &opened); err != nil {
		return "", fmt.Errorf("start a Codex thread: %w", err)
	}
	s.thread = opened.Thread.ID
	s.witness.Saw(agent.Identity{Conversation: s.thread, Model: opened.Model})
	return opened.ModelProvider, nil
}

// load asks again if Codex gave up reading its configuration, as it does when its login is refreshed meanwhile.
func (s *session) load(ctx context.Context, method string, params threadParams, result any) (err error) {
	for range 3 {
		if err = s.call(ctx, method, params, result); err == nil || !strings.Contains(err.Error(), "network permission was revoked") {
			break
		}
	}
	return err
}
