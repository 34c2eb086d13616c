package render

import (
	"strings"

	"orch/internal/api"
	"orch/internal/console"
	"orch/internal/git"
	"orch/internal/work"
)

// Ends prints what landed, what had nothing to land, and what did not land.
func Ends(out *console.Screen, end api.Status) {
	var landed, unchanged, left []console.Row
	for _, t := range end.Tasks {
		switch t.State {
		case work.Promoted:
			landed = append(landed, console.Row{t.Key, console.Green.Paint(git.Short(t.Landed)), t.Title, console.Dim.Paint(proof(t))})
		case work.Done:
			unchanged = append(unchanged, console.Row{t.Key, t.Title, console.Dim.Paint(proof(t))})
		default:
			left = append(left, console.Row{t.Key, State(t.State), t.Reason})
		}
	}
	out.Section("Landed on "+end.Run.Target, landed)
	out.Section("Done, with nothing to land", unchanged)
	out.Section("Not landed", left)
}

// proof says in a few words how much of a task's success is proved.
func proof(t work.Task) string {
	parts := []string{"unchecked"}
	if t.Checked {
		parts = []string{"checks passed"}
	}
	if criteria := t.CriteriaTally(); criteria != "" {
		parts = append(parts, criteria)
	}
	if t.Terminal {
		parts = append(parts, work.TerminalManaged)
	}
	if t.Attempts > 1 {
		parts = append(parts, work.Count(t.Attempts, "attempt"))
	}
	return strings.Join(parts, ", ")
}

// PullRequest prints how to open one, if the Run is on a branch of its own.
func PullRequest(to *console.Screen, d api.Description) {
	if len(d.Commands) > 0 {
		to.Printf("\n%s\n", console.Bold.Paint("To open a pull request:"))
		to.Block("  ", strings.Join(d.Commands, "\n"))
	}
}
