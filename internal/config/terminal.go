package config

import (
	"cmp"
	"regexp"
	"slices"

	"orch/internal/agent"
	"orch/internal/proc"
	"orch/internal/userfile"
)

// terminalSettings reads what only a terminal-managed agent may have.
func (e *agentEntry) terminalSettings(file *userfile.File, a agent.Agent) (s agent.TerminalSettings, err error) {
	if a.Protocol != agent.Terminal {
		if e.Ready+e.ReadyTimeout+e.IdleAfter != "" {
			line := cmp.Or(file.Line(&e.Ready), file.Line(&e.ReadyTimeout), file.Line(&e.IdleAfter))
			err = file.Errorf(line, "agent %q is not terminal-managed, so it has no screen to wait for", a.Name).Then("remove this, or set `driver` to terminal")
		}
		return s, err
	}
	if a.Model != "" {
		return s, file.Errorf(file.Line(&e.Model), "agent %q is terminal-managed, so orch cannot set its model", a.Name).Then("name the model in its `args`")
	}
	if _, err := regexp.Compile(e.Ready); err != nil {
		return s, file.Errorf(file.Line(&e.Ready), "ready is not a regular expression: %v", err).Then("put a backslash before each character that stands for itself")
	}
	s = agent.TerminalSettings{Ready: e.Ready, ReadyTimeout: userfile.DurationOr(e.ReadyTimeout, 0), IdleAfter: userfile.DurationOr(e.IdleAfter, 0)}
	return s, cmp.Or(file.Duration(&e.ReadyTimeout, "ready_timeout"), file.Duration(&e.IdleAfter, "idle_after"))
}

// IsTerminal reports whether the agent of that name is terminal-managed.
func (u User) IsTerminal(name string) bool {
	if name == "" {
		return false
	}
	a, _ := u.Agent(name)
	return a.Protocol == agent.Terminal
}

// HasTerminal reports whether the user has set up or installed a terminal-managed agent.
func (u User) HasTerminal(env proc.Env) bool {
	return slices.ContainsFunc(u.Names(), func(name string) bool {
		a, _ := u.Agent(name)
		return a.Protocol == agent.Terminal && a.Find(env.With(a.Env...)) == nil
	})
}
