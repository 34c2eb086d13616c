package trial

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"

	"orch/internal/agent"
	"orch/internal/agent/drivers"
	"orch/internal/config"
	"orch/internal/fault"
	"orch/internal/git"
	"orch/internal/proc"
	"orch/internal/work"
)

// Campaign is a trial with nothing left to choose. Its hash is its id.
type Campaign struct {
	File
	Hidden map[string][]git.Entry `json:"hidden"` // by problem, its verifier's files
	Agents map[string]string      `json:"agents"` // a hash of how the user's configuration starts each
}

// Hash stands for the whole campaign.
func (c Campaign) Hash() string { return work.Hash(c) }

// ID names the trial.
func (c Campaign) ID() string { return c.Hash()[:12] }

// freeze resolves each name in a file to what it stands for now.
func (l Lab) freeze(ctx context.Context, f File) (c Campaign, err error) {
	c = Campaign{File: f, Hidden: map[string][]git.Entry{}, Agents: map[string]string{}}
	for i := range c.Problems {
		if c.Hidden[c.Problems[i].Key], err = l.resolve(ctx, &c.Problems[i]); err != nil {
			return c, err
		}
	}
	user, err := config.ReadUser(l.Env)
	if err != nil {
		return c, err
	}
	for _, id := range c.identities() {
		a, err := user.Agent(id.Agent)
		if err != nil {
			return c, err
		}
		c.Agents[id.Agent] = launchHash(a)
	}
	return c, nil
}

func launchHash(a agent.Agent) string {
	a.Env = nil // it may hold a key, which can be changed
	return work.Hash(a)
}

func (c Campaign) identities() []work.Identity {
	if !slices.Contains(c.Arms, Team) {
		return []work.Identity{c.Root}
	}
	return append([]work.Identity{c.Root}, c.Children...)
}

// resolve puts commits in place of a problem's revisions, and returns its verifier's files.
func (l Lab) resolve(ctx context.Context, p *Problem) (hidden []git.Entry, err error) {
	for _, rev := range []*string{&p.Base, &p.Verifier.From} {
		if *rev, err = l.commit(ctx, *rev); err != nil {
			return nil, err
		}
	}
	before, err := l.repo().Entries(ctx, p.Base)
	after, afterErr := l.repo().Entries(ctx, p.Verifier.From)
	if err := cmp.Or(err, afterErr); err != nil {
		return nil, err
	}
	known := map[string]git.Entry{}
	for _, e := range before {
		known[e.Path] = git.Entry{Path: e.Path}
	}
	for _, e := range after {
		known[e.Path] = e
	}
	for _, name := range p.Verifier.Files {
		e, ok := known[path.Clean(name)]
		if !ok {
			return nil, fault.New(fault.InvalidPlan, "the verifier of %s names %q, which neither of its commits has", p.Key, name).Then("name each file by its path from the root")
		}
		hidden = append(hidden, e)
	}
	return hidden, nil
}

func (l Lab) commit(ctx context.Context, rev string) (string, error) {
	commit, err := l.repo().Resolve(ctx, rev+"^{commit}")
	if err == nil && commit == "" {
		err = fault.New(fault.Usage, "%.80q names no commit", rev).Then("name one that this repository has; fetch it first if need be")
	}
	return commit, err
}

// checkAgents refuses, before anything is spent, an agent whose samples could not count. The user's
// configuration can change at any time, so each sample asks again. It returns the agents as they are now.
func (c Campaign) checkAgents(env proc.Env) (all []agent.Agent, err error) {
	user, err := config.ReadUser(env)
	if err == nil && user.Sandbox.Off {
		err = fault.New(fault.NoSandbox, work.NeedsSandbox).Then("take `enabled: false` out of your configuration")
	}
	terms, _ := c.Budget.terms()
	for _, id := range c.identities() {
		a, agentErr := user.Agent(id.Agent)
		switch err = cmp.Or(err, agentErr); {
		case err != nil:
			return nil, err
		case launchHash(a) != c.Agents[id.Agent]:
			return nil, fault.New(fault.InvalidConfig, "%s has been configured otherwise since the trial was frozen", a.Name).Then("put its settings back, and run the trial again")
		case !drivers.For(a.Protocol).Abilities(a).Identifies:
			return nil, fault.New(fault.Unmetered, "%s does not report which model answers, so its samples could not be proved", a.Name).Then("choose claude or codex, or a variant of one")
		}
		if refusal := user.Unmetered(terms, work.Task{Key: "of the trial", Agent: a.Name}, work.Definition{}); refusal != nil {
			return nil, fault.New(refusal.Code, "%s cannot be held to the trial's budget", a.Name).Then("give the budget as `max_tokens` alone")
		}
		all = append(all, a)
	}
	return all, nil
}

// maxTries bounds the tries at a slot, so that no fault buys a model chances without end.
const maxTries = 5

// A slot is one sample that a campaign calls for.
type slot struct {
	problem Problem
	arm     Arm
	number  int
}

// name is that of one try at the slot. There is a second only after a fault of the machine.
func (s slot) name(try int) string {
	if try == 1 {
		return fmt.Sprintf("%s.%s.%d", s.problem.Key, s.arm, s.number)
	}
	return fmt.Sprintf("%s.try%d", s.name(1), try)
}

// slots lists the samples in the order in which they run. The arms take turns to go first, so that neither always has the warmer cache.
func (c Campaign) slots() (slots []slot) {
	for number := 1; number <= c.Samples; number++ {
		for i, p := range c.Problems {
			for turn := range c.Arms {
				slots = append(slots, slot{p, c.Arms[(number-1+i+turn)%len(c.Arms)], number})
			}
		}
	}
	return slots
}

// rules are those that a sample's hub holds its agents to.
func (c Campaign) rules(s slot, try int) work.Trial {
	t := work.Trial{Sample: c.Hash() + "/" + s.name(try)}
	if t.Team = s.arm == Team; t.Team {
		t.MaxChildren, t.Children = c.MaxChildren, c.Children
	}
	return t
}
