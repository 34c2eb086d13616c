package cli

import (
	"cmp"
	"slices"
	"strings"

	"orch/internal/api"
	"orch/internal/fault"
	"orch/internal/git"
	"orch/internal/work"
)

// outcome says whether every task ended as was asked, and if not, what to type next.
// resume is the command that goes on with a whole Run; for lone tasks it is "".
func outcome(end followed, resume string) *fault.Error {
	var failed, open []work.Task
	for _, t := range end.Tasks {
		switch {
		case t.State.Stuck() || t.State == work.Accepted && t.Behind:
			failed = append(failed, t)
		case t.State.Succeeded(), t.State == work.Accepted && (t.Promote == work.Manual || resume == ""):
		default:
			open = append(open, t)
		}
	}
	total := work.Count(len(end.Tasks), "task")
	barring := slices.IndexFunc(end.Mandates, end.Bars)
	switch {
	case end.overdue && len(open) > 0:
		return fault.New(fault.Timeout, "the deadline has passed: the workers are stopped, and their work is kept").Then("%s", resume)
	case end.interrupted && len(open) > 0:
		return fault.New(fault.Interrupted, "interrupted: the workers are stopped, and their work is kept").Then("%s", cmp.Or(resume, nextStep(open)))
	case barring >= 0:
		hold := end.Mandates[barring].Hold
		return fault.New(hold.Code, "%s; %d of %s wait, and their work is kept", hold.Message, len(open), total).Then("%s && %s", hold.Next, cmp.Or(resume, "orch status"))
	case len(end.unanswered) > 0:
		q := end.unanswered[0]
		return fault.New(fault.NeedsPerson, "%s waits for an answer to %s: %s", q.From, q.ID, work.Headline(q.Text, 200)).
			Then("%s && %s", q.ReplyLine(), cmp.Or(resume, "orch status"))
	case end.waiting != nil && resume != "":
		return end.waiting.Then("%s && %s", end.waiting.Next, resume)
	case end.waiting != nil:
		return end.waiting
	case len(failed) > 0 && len(open) > 0 && strings.HasPrefix(end.Breaker, "in "+end.Run.ID):
		return fault.New(fault.Failed, "the Run is paused: %s", end.Breaker).Then("mend the cause, then orch resume %s", end.Run.ID)
	case len(failed) > 0:
		// A blocked task is only the echo of another.
		first := failed[max(0, slices.IndexFunc(failed, func(t work.Task) bool { return t.State != work.Blocked }))]
		return fault.New(fault.Failed, "%d of %s did not succeed; %s is %s: %s", len(failed), total, first.Key, first.State, first.Reason).
			Then("orch task show %s", work.ShellWord(first.Key))
	case len(open) > 0:
		next := nextStep(end.Tasks)
		if resume != "" && open[0].State == work.Ready && !open[0].Unsubmitted() {
			next = resume
		} else if resume != "" {
			next += " && " + resume
		}
		return fault.New(fault.NeedsPerson, "%d of %s cannot go on without you; %s is %s: %s", len(open), total, open[0].Key, open[0].State, open[0].Reason).
			Then("%s", next)
	}
	return nil
}

// nextStep is the first command that one of the tasks is waiting for.
func nextStep(tasks []work.Task) string {
	for _, t := range tasks {
		if next := t.Next(); next != "" {
			return next
		}
	}
	return "orch status"
}

// summarise prints what landed, what did not and why, the usage, and the next command. result is what --json prints.
func (a *app) summarise(result any, end followed, resume string) error {
	failure := outcome(end, resume)
	if a.json {
		return a.finish(result, failure, nil)
	}
	if failure != nil {
		cause, screen, _ := strings.Cut(failure.Message, "\n")
		a.err.printf("%s\n", paint(red, cause))
		a.err.block("", screen)
	}

	a.printEnds(end.Status)
	a.pullRequest(a.out, end.description)
	next := nextStep(end.Tasks)
	switch {
	case failure != nil:
		next = failure.Next
	case !slices.ContainsFunc(end.Tasks, func(t work.Task) bool { return t.State != work.Promoted }): // their trees go by themselves
		next = "git log --first-parent " + work.ShellWord(end.Run.Target)
	case !slices.ContainsFunc(end.Tasks, func(t work.Task) bool { return !t.State.Succeeded() }):
		next = "orch worktree prune"
	}
	a.printOpenCalls(slices.DeleteFunc(end.Calls, func(c work.Call) bool { return c.Run != end.Run.ID }))
	a.printBudget(end.Status)
	a.out.printf("Next: %s\n", paint(bold, next))
	if failure != nil {
		return told{failure}
	}
	return nil
}

func (a *app) printEnds(end api.Status) {
	var landed, unchanged, left []row
	for _, t := range end.Tasks {
		switch t.State {
		case work.Promoted:
			landed = append(landed, row{t.Key, paint(green, git.Short(t.Landed)), t.Title, paint(dim, proof(t))})
		case work.Done:
			unchanged = append(unchanged, row{t.Key, t.Title, paint(dim, proof(t))})
		default:
			left = append(left, row{t.Key, paintState(t.State), t.Reason})
		}
	}
	a.section("Landed on "+end.Run.Target, landed)
	a.section("Done, with nothing to land", unchanged)
	a.section("Not landed", left)
}

func (a *app) section(title string, rows []row) {
	if len(rows) > 0 {
		a.out.printf("\n%s\n", paint(bold, title+":"))
		a.out.table("  ", rows)
	}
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
