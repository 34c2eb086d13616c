package sit

import (
	"context"
	"path/filepath"
	"slices"

	"orch/internal/agent"
	"orch/internal/agent/drivers"
	"orch/internal/api"
	"orch/internal/config"
	"orch/internal/fault"
)

// Agent opens the TUI of the agent that the request names, with orch's tools.
func (t *Sitter) Agent(ctx context.Context, req api.SeatRequest, args []string) error {
	name := req.Name
	env := t.Client.Env
	user, err := config.ReadUser(env)
	if err != nil {
		return err
	}
	chosen, err := user.Agent(name)
	if err != nil {
		return err
	}
	seater, err := SeaterFor(chosen)
	if err != nil {
		return err
	}
	if req.Continue && chosen.Protocol == agent.ACP {
		return fault.New(fault.Usage, "orch never learns which conversation the TUI of %s has open", name).
			Then("pass the agent's own flag, as in `orch %s -- --continue`", name)
	}
	if err := chosen.Find(env.With(chosen.Env...)); err != nil {
		return err
	}
	theirs := seater.Resumes(slices.Concat(chosen.Args, args))
	req.Continue = req.Continue && !theirs
	return t.sit(ctx, req, func(held api.Seated, s agent.Seat) (agent.TUI, error) {
		s.Agent, s.Args, s.Env = chosen, args, s.Env.With(chosen.Env...)
		switch {
		case held.Last == nil || theirs:
		case req.Continue:
			s.Conversation = held.Last.Conversation
		case held.Inherited:
			t.Err.Printf("To go on with the last Chair's conversation (%s), quit and run `orch %s --continue`.\n", held.Last.Conversation, name)
		}
		return seater.Open(ctx, s)
	})
}

// Program opens any command.
func (t *Sitter) Program(ctx context.Context, req api.SeatRequest, argv []string) error {
	program, err := t.Env.LookPath(argv[0])
	if err == nil {
		program, err = filepath.Abs(program) // it will start in another folder
	}
	if err != nil {
		return fault.New(fault.AgentMissing, "cannot run %s: %v", argv[0], err).Then("check its name, and your PATH")
	}
	req.Name = filepath.Base(argv[0])
	return t.sit(ctx, req, func(_ api.Seated, s agent.Seat) (agent.TUI, error) {
		return agent.TUI{Argv: append([]string{program}, argv[1:]...), Env: s.Env, Bell: true}, nil
	})
}

// SeaterFor returns what opens an agent's TUI, or why there is none.
func SeaterFor(chosen agent.Agent) (agent.Seater, error) {
	seater, ok := drivers.For(chosen.Protocol).(agent.Seater)
	if !ok {
		return nil, fault.New(fault.Usage, "orch knows no TUI for the agent %s", chosen.Name).Then("open any program with `orch seat -- COMMAND`")
	}
	if chooser, ok := seater.(agent.Chooser); ok {
		return seater, chooser.Refusal(chosen)
	}
	return seater, nil
}
