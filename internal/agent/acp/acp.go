// Package acp drives any agent that speaks version 1 of the Agent Client Protocol.
// What the protocol leaves to each agent is in its Profile.
package acp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"orch/internal/agent"
	"orch/internal/fault"
	"orch/internal/proc"
	"orch/internal/work"
)

// Driver is the agent.Driver for agent.ACP.
type Driver struct {
	// Profile finds what is known of an agent.
	Profile func(agent.Agent) Profile
}

// Abilities follow from the profile.
func (d Driver) Abilities(a agent.Agent) agent.Abilities {
	p := d.Profile(a)
	return agent.Abilities{Gates: p.Asks, Tokens: p.Tokens == PerCall, Steers: p.Mail != NoMail, Resumes: p.Loads}
}

// Check has the agent open a session, unless there is a sign of a login, since that takes seconds.
// Only a clear no counts as logged out.
func (d Driver) Check(ctx context.Context, a agent.Agent, env proc.Env) error {
	p := d.Profile(a)
	if err := a.Find(env); err != nil || p.HasLogin != nil && p.HasLogin(env) {
		return err
	}
	dir, err := os.MkdirTemp("", "orch-check-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	ctx, cancel := context.WithTimeout(ctx, agent.CheckTimeout)
	defer cancel()
	s, err := start(ctx, agent.Launch{Agent: a, Dir: dir, Env: env}, p, agent.Discard{})
	if err == nil {
		s.Stop()
	} else if fault.Is(err, fault.AgentLoggedOut) {
		return err
	}
	return nil
}

// State is the profile's, if it has one.
func (d Driver) State(l agent.Launch) agent.State {
	if state := d.Profile(l.Agent).State; state != nil {
		return state(l)
	}
	return agent.State{}
}

// Start starts the agent in the tree, with one session.
func (d Driver) Start(ctx context.Context, l agent.Launch, sink agent.Sink) (agent.Session, error) {
	p := d.Profile(l.Agent)
	s, err := start(ctx, l, p, sink)
	if lost, ok := errors.AsType[*lostError](err); ok {
		// In a new process, since this one may have bound itself to the session that it failed to load.
		sink.Record(agent.Note, fmt.Sprintf("cannot continue conversation %s (%s); starting a new one", l.Conversation, lost.why))
		l.Conversation = ""
		s, err = start(ctx, l, p, sink)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// A lostError says that a conversation cannot be continued.
type lostError struct{ why string }

func (e *lostError) Error() string { return e.why }

func start(ctx context.Context, l agent.Launch, p Profile, sink agent.Sink) (*session, error) {
	if err := l.Agent.Find(l.Env); err != nil {
		return nil, err
	}
	temp, err := os.MkdirTemp(l.Env.Get("TMPDIR"), "orch-acp-")
	if err != nil {
		return nil, err
	}
	setup := &Setup{Agent: l.Agent, Env: l.Env, Briefing: l.Briefing, Tools: l.Tools, temp: temp}
	setup.run = func(spec proc.Spec) (proc.Exit, error) {
		spec.Dir, spec.Sandbox = l.Dir, l.Sandbox
		return proc.Run(ctx, spec)
	}
	var child *agent.Child
	if err = setup.apply(p, p.Worker); err == nil {
		l.Agent, l.Env = setup.Agent, setup.Env
		child, err = agent.StartChild(l, setup.args, sink)
	}
	if err != nil {
		os.RemoveAll(temp)
		return nil, err
	}
	s := newSession(child, l, p, sink)
	child.Listen(s.handle)
	go func() {
		defer close(s.done)
		<-child.Done()
		os.RemoveAll(temp)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.scribe.flush()
		if s.meter.endPrompt(nil) {
			sink.Used(s.meter.total)
		}
	}()
	if err := s.open(ctx, l, setup); err != nil {
		child.Stop()
		<-s.done
		if refusal, ok := errors.AsType[*agent.RPCError](err); ok && refusal.Code == authRequired {
			err = fault.New(fault.AgentLoggedOut, "agent %s is not logged in: %s", l.Agent.Name, work.Headline(refusal.Error(), 300)).
				Then("run `%s` and log in, or choose another agent", l.Agent.Command)
		}
		return nil, err
	}
	return s, nil
}

// hello offers no files and no terminal: the agent uses its own, inside the sandbox.
const hello = `{"protocolVersion":1,"clientCapabilities":{"_meta":%s},"clientInfo":{"name":"orch","version":"1"}}`

type sessionParams struct {
	SessionID  string      `json:"sessionId,omitempty"`
	Cwd        string      `json:"cwd"`
	MCPServers []mcpServer `json:"mcpServers"`
}

type mcpServer struct {
	Name    string     `json:"name"`
	Command string     `json:"command"`
	Args    []string   `json:"args"`
	Env     []variable `json:"env"`
}

type variable struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

func mcpServers(tools agent.MCPServer) []mcpServer {
	if len(tools.Argv) == 0 {
		return []mcpServer{}
	}
	server := mcpServer{Name: agent.ServerName, Command: tools.Argv[0], Args: tools.Argv[1:], Env: []variable{}}
	for _, name := range slices.Sorted(maps.Keys(tools.Env)) {
		server.Env = append(server.Env, variable{name, tools.Env[name]})
	}
	return []mcpServer{server}
}

// open gives the session what the setup has not put on the command line.
func (s *session) open(ctx context.Context, l agent.Launch, setup *Setup) error {
	var greeting struct {
		ProtocolVersion   int
		AgentCapabilities struct {
			LoadSession         bool
			SessionCapabilities struct{ List *struct{} }
		}
	}
	if err := s.call(ctx, "initialize", json.RawMessage(fmt.Sprintf(hello, cmp.Or(s.profile.Offers, "{}"))), &greeting); err != nil {
		if l.Agent.BuiltIn == "" {
			err = fmt.Errorf("%w; check that its `args` make it speak ACP", err)
		}
		return err
	}
	if greeting.ProtocolVersion != 1 {
		return fmt.Errorf("agent %s speaks version %d of ACP, and orch speaks version 1", s.name, greeting.ProtocolVersion)
	}
	s.lists = greeting.AgentCapabilities.SessionCapabilities.List != nil

	params := sessionParams{SessionID: s.id, Cwd: l.Dir, MCPServers: mcpServers(setup.Tools)}
	var opened openedSession
	var err error
	switch {
	case l.Conversation == "":
		err = s.create(ctx, params, &opened)
		s.unsaid = setup.Briefing
	case !greeting.AgentCapabilities.LoadSession:
		err = &lostError{"the agent cannot load one"}
	default:
		err = s.load(ctx, params, &opened)
		opened.SessionID = s.id
	}
	if err != nil {
		return err
	}
	s.mu.Lock()
	s.id = opened.SessionID
	s.sink.Used(s.meter.total)
	s.mu.Unlock()
	if err = s.useModel(ctx, l.Agent.Model, opened); err != nil && l.Conversation != "" && ctx.Err() == nil {
		return &lostError{err.Error()} // it may be tied to the model that it began with
	}
	return err
}

// create asks once more after an internal error, which OpenCode can give on a busy machine. At worst that leaves an empty session.
func (s *session) create(ctx context.Context, params sessionParams, opened *openedSession) error {
	err := s.call(ctx, "session/new", params, opened)
	if refusal, ok := errors.AsType[*agent.RPCError](err); ok && refusal.Code == internalError {
		err = s.call(ctx, "session/new", params, opened)
	}
	if err == nil && opened.SessionID == "" {
		return fmt.Errorf("agent %s opened no session", s.name)
	}
	return err
}

// load wants the replay that the protocol promises, since an agent may load an unknown session as an empty one.
func (s *session) load(ctx context.Context, params sessionParams, opened *openedSession) error {
	err := s.call(ctx, "session/load", params, opened)
	if refusal, ok := errors.AsType[*agent.RPCError](err); ok && refusal.Code != authRequired {
		return &lostError{work.Headline(refusal.Error(), 200)}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil && !s.replayed {
		return &lostError{"the agent has none of it"}
	}
	return err
}
