package config

import (
	"cmp"

	"orch/internal/agent"
	"orch/internal/agent/drivers"
	"orch/internal/fault"
	"orch/internal/work"
)

// Unmetered refuses a task whose agent or reviewer does not report what one of the limits rests on. It is nil for any other.
func (u User) Unmetered(terms work.Terms, t work.Task, def work.Definition) *fault.Error {
	for _, name := range []string{cmp.Or(t.Seat, t.Agent), def.Review} {
		var can agent.Abilities
		if a, err := u.Agent(name); err == nil {
			can = drivers.For(a.Protocol).Abilities(a)
		} else if name == t.Seat && name != "" {
			name = "a seat"
		}
		flag, what := "", ""
		switch {
		case name == "":
			continue
		case terms.MaxTokens != nil && !can.Tokens:
			flag, what = work.FlagTokens, "its tokens"
		case terms.MaxCost != nil && !can.Cost:
			flag, what = work.FlagCost, "its cost"
		case terms.MaxUsage != nil && !can.Quota:
			flag, what = "max-usage", "its share of a provider's window"
		default:
			continue
		}
		instead := "--max-attempts or --expires"
		if can.Tokens {
			instead = "--max-tokens"
		}
		return fault.New(fault.Unmetered, "%s cannot be held to --%s, because it does not report %s as it goes (task %s)", name, flag, what, t.Key).
			Then("choose another agent, or have the user set %s in its place", instead)
	}
	return nil
}
