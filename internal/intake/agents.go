package intake

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"orch/internal/agent"
	"orch/internal/agent/catalogue"
	"orch/internal/agent/drivers"
	"orch/internal/config"
	"orch/internal/fault"
	"orch/internal/launch"
	"orch/internal/plan"
	"orch/internal/proc"
	"orch/internal/project"
	"orch/internal/sandbox"
)

// agents picks the agent of each task, and remembers which ones are used.
type agents struct {
	user     config.User
	env      proc.Env
	fallback string
	used     []agent.Agent
}

func readAgents(env proc.Env, fallback string) (*agents, error) {
	user, err := config.ReadUser(env)
	return &agents{user: user, env: env, fallback: fallback}, err
}

// launcher returns the name of a known launcher, or "" for this machine.
func (a *agents) launcher(name string) (string, error) {
	if name == "" || name == launch.Local {
		return "", nil
	}
	_, err := a.user.Launcher(name)
	return name, err
}

// pick does not count an agent as used here if it runs on a launcher, where it is looked for when it starts.
func (a *agents) pick(name, model, on string) (_ string, err error) {
	if name == "" && a.fallback == "" {
		if a.fallback, err = a.installed(); err != nil {
			return "", err
		}
	}
	picked, err := a.user.Agent(cmp.Or(name, a.fallback))
	if err == nil && model != "" && picked.Protocol == agent.Command {
		return "", fault.New(fault.Usage, "agent %s is a line of shell, so orch cannot give it the model %s", picked.Name, model).
			Then("leave the model out, or choose another agent")
	}
	if err == nil && model != "" && picked.Protocol == agent.Terminal {
		return "", fault.New(fault.Usage, "agent %s is terminal-managed, so orch cannot give it the model %s", picked.Name, model).
			Then("leave the model out, and name it in the agent's `args`")
	}
	if err == nil && on == "" && !slices.ContainsFunc(a.used, func(u agent.Agent) bool { return u.Name == picked.Name }) {
		a.used = append(a.used, picked)
	}
	return picked.Name, err
}

// installed returns claude, else codex, else the only built-in agent whose program is there.
func (a *agents) installed() (string, error) {
	var found []string
	for _, name := range catalogue.Names() {
		candidate, _ := a.user.Agent(name)
		if candidate.Find(a.env.With(candidate.Env...)) != nil {
			continue
		}
		if name == "claude" || name == "codex" {
			return name, nil
		}
		found = append(found, name)
	}
	switch len(found) {
	case 0:
		return "", fault.New(fault.AgentMissing, "no agent is installed: none of %s is on your PATH", strings.Join(catalogue.Names(), ", ")).
			Then("install one, or give the task a command")
	case 1:
		return found[0], nil
	}
	return "", fault.New(fault.Usage, "no agent is named, and several are installed: %s", strings.Join(found, ", ")).
		Then("choose one with --agent, or with `agent` in the plan or in orch.yaml")
}

func (a *agents) check(ctx context.Context) error {
	if _, err := Sandbox(a.user); err != nil && len(a.used) > 0 {
		return err
	}
	steps := make([]func() error, len(a.used))
	for i, used := range a.used {
		steps[i] = func() error { return CheckAgent(ctx, used, a.env) }
	}
	return together(steps...)
}

// Sandbox describes what confines workers here. It is an error if nothing does, and the user has not chosen that.
func Sandbox(user config.User) (string, error) {
	if user.Sandbox.Off {
		return "off, by your configuration: workers can do whatever you can", nil
	}
	support, err := sandbox.Probe()
	if err != nil {
		return err.Error(), err
	}
	if len(support.Gaps) > 0 {
		return support.Name + "; on this kernel a worker can still " + strings.Join(support.Gaps, ", and "), nil
	}
	return support.Name, nil
}

// CheckAgent says why an agent could not work with env, if it could not.
func CheckAgent(ctx context.Context, a agent.Agent, env proc.Env) error {
	return drivers.For(a.Protocol).Check(ctx, a, env.With(a.Env...))
}

// Warnings lists what would keep a valid plan's agents from running here.
func Warnings(ctx context.Context, p project.Project, env proc.Env, pl plan.Plan) []*fault.Error {
	warnings := []*fault.Error{}
	warn := func(err error) {
		if err != nil && !slices.ContainsFunc(warnings, func(w *fault.Error) bool { return w.Message == err.Error() }) {
			warnings = append(warnings, fault.From(err))
		}
	}
	conf, err := config.ReadProject(p.Checkout)
	warn(err)
	agents, err := readAgents(env, cmp.Or(pl.Agent, conf.Agent))
	warn(err)
	for _, t := range pl.Tasks {
		on, err := agents.launcher(cmp.Or(t.On, pl.On))
		if warn(err); t.Command == "" {
			_, err := agents.pick(t.Agent, pl.ModelOf(t), on)
			warn(err)
		}
	}
	for _, used := range agents.used {
		warn(CheckAgent(ctx, used, env))
	}
	return warnings
}
