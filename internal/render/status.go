package render

import (
	"cmp"
	"fmt"
	"slices"

	"orch/internal/api"
	"orch/internal/console"
	"orch/internal/work"
)

// Tasks prints a table of tasks.
func Tasks(out *console.Screen, tasks []work.Task) {
	rows := []console.Row{console.Header("TASK", "STATE", "ATTEMPTS", "CRITERIA", "NOTE")}
	for _, t := range tasks {
		note := cmp.Or(t.Reason, t.Title)
		if t.State == work.Promoted && !t.Checked {
			note += " (unchecked)"
		}
		attempts := fmt.Sprintf("%d/%d", t.Attempts, t.MaxAttempts)
		if t.Terminal {
			attempts = work.TerminalManaged
		}
		rows = append(rows, console.Row{t.Key, State(t.State), attempts, cmp.Or(t.CriteriaTally(), "-"), note})
	}
	out.Table("", rows)
}

// Status prints a Run as it stands, and the next command.
func Status(out *console.Screen, s api.Status) {
	out.Printf("%s for %s  %s\n\n", console.Bold.Paint("Run "+s.Run.ID), cmp.Or(s.Run.Target, "no target"), work.Headline(s.Run.Objective, 100))
	Tasks(out, s.Tasks)
	Spend(out, s.Spend)
	OpenCalls(out, s.Calls)
	for _, w := range s.Workers {
		if w.Health != (work.Health{}) && w.Health.Condition != work.Asking {
			out.Printf("\n%s is %s", w.Session, Health(w.Health))
		}
	}
	for _, hold := range s.Holds() {
		out.Printf("\n%s %s", console.Yellow.Paint("On hold:"), hold)
	}
	for _, q := range s.Questions {
		out.Write("\n" + Message(out, q))
	}
	if s.Chair != nil {
		out.Printf("\nChair: %s (%s)", s.Chair.ID, s.Chair.Name)
		if s.Chair.Run != s.Run.ID {
			out.Printf(", of %s", s.Chair.Run)
		}
	}
	if len(s.Unread) > 0 {
		out.Printf("\nUnread: %s", work.Kinds(s.Unread))
	}
	Budget(out, s)
	waiting := slices.IndexFunc(s.Workers, func(w work.Worker) bool { return w.Health.Condition.Waits() })
	if its := slices.IndexFunc(s.Tasks, func(t work.Task) bool { return t.Terminal && waiting >= 0 && t.Session == s.Workers[waiting].Session }); its >= 0 {
		out.Printf("Next: %s\n", s.Tasks[its].TerminalNext(s.Workers[waiting].Health.Condition))
	} else if slices.ContainsFunc(s.Tasks, work.Task.Interrupted) {
		out.Printf("Next: orch resume %s\n", s.Run.ID)
	} else if next := NextStep(s.Tasks); next != "orch status" {
		out.Printf("Next: %s\n", next)
	}
}

// NextStep is the first command that one of the tasks is waiting for.
func NextStep(tasks []work.Task) string {
	for _, t := range tasks {
		if next := t.Next(); next != "" {
			return next
		}
	}
	return "orch status"
}

// Unseen warns of the caller's uncommitted files.
func Unseen(out *console.Screen, paths api.Unseen, fate string) {
	if paths.Count > 0 {
		out.Printf("%s your uncommitted changes %s: %s\n", console.Yellow.Paint("note:"), fate, paths)
	}
}
