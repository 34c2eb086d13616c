package agent

import (
	"cmp"
	"slices"
	"time"

	"orch/internal/fault"
	"orch/internal/proc"
	"orch/internal/work"
)

// What the drivers agree on.
const (
	// ServerName is what an agent calls orch's MCP server.
	ServerName = "orch"

	// ToolTimeout is how long one of orch's tools may take. Some wait for a person.
	ToolTimeout = time.Hour

	// CheckTimeout is how long a Check waits to hear about the login, before it assumes there is one.
	CheckTimeout = 10 * time.Second
)

// Argv is the agent's command line. The user's arguments come before the
// driver's, so that the program can be a wrapper around the real one.
func (a Agent) Argv(args ...string) []string {
	return slices.Concat([]string{a.Command}, a.Args, args)
}

// Label tells apart launches that cannot share a process.
func (a Agent) Label() string { return a.Name + " " + a.Model }

// Find returns a fault.AgentMissing error unless env has the agent's program.
func (a Agent) Find(env proc.Env) error {
	if _, err := env.LookPath(a.Command); err != nil {
		return fault.New(fault.AgentMissing, "agent %s needs the program %q, which was not found", a.Name, a.Command).
			Then("install it and put it on PATH, or choose another agent")
	}
	return nil
}

// LoggedOut is the error for an agent that has no login. login is the command that gives it one.
func (a Agent) LoggedOut(login string) error {
	return fault.New(fault.AgentLoggedOut, "agent %s is not logged in", a.Name).
		Then("run `%s %s`, or choose another agent", a.Command, login)
}

// ResetTime reads a provider's Unix time, which is 0 if it gave none.
func ResetTime(seconds int64) time.Time {
	const latest = 1 << 33 // in the 23rd century; JSON cannot carry every time
	if seconds <= 0 || seconds > latest {
		return time.Time{}
	}
	return time.Unix(seconds, 0)
}

// A Window is a span over which a provider limits a subscription.
type Window struct {
	UsedPercent float64
	ResetsAt    int64 // in Unix seconds
}

// TellQuota tells the sink of the fullest window, and of two as full the later. One with no reset time does not count.
func TellQuota(sink Sink, windows ...Window) {
	windows = slices.DeleteFunc(slices.Clone(windows), func(w Window) bool { return w.UsedPercent < 0 || ResetTime(w.ResetsAt).IsZero() })
	if len(windows) == 0 {
		return
	}
	fullest := slices.MaxFunc(windows, func(a, b Window) int {
		return cmp.Or(cmp.Compare(a.UsedPercent, b.UsedPercent), cmp.Compare(a.ResetsAt, b.ResetsAt))
	})
	sink.Quota(min(fullest.UsedPercent, 100), ResetTime(fullest.ResetsAt))
}

// Plausible reports whether an agent can have used that much in one step. A sum of others could overflow.
func Plausible(u work.Usage) bool {
	const most = 1 << 40
	return min(u.InputTokens, u.OutputTokens) >= 0 && max(u.InputTokens, u.OutputTokens) < most &&
		(u.CostUSD == nil || *u.CostUSD >= 0 && *u.CostUSD < most)
}

// Discard is a Sink that keeps nothing.
type Discard struct{}

// Record does nothing.
func (Discard) Record(Kind, string) {}

// Used does nothing.
func (Discard) Used(work.Usage) {}

// Proceed has no objection.
func (Discard) Proceed() bool { return true }

// Limited does nothing.
func (Discard) Limited(time.Time) {}

// Faltered does nothing.
func (Discard) Faltered() {}

// Quota does nothing.
func (Discard) Quota(float64, time.Time) {}

// TurnEnded does nothing.
func (Discard) TurnEnded(string) {}
