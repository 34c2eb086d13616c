package follow

import (
	"cmp"
	"slices"
	"strings"

	"orch/internal/console"
	"orch/internal/fault"
	"orch/internal/render"
	"orch/internal/work"
)

// Failure says whether every task ended as was asked, and if not, what to type next.
// resume is the command that goes on with a whole Run; for lone tasks it is "".
func (end End) Failure(resume string) *fault.Error {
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
		return fault.New(fault.Interrupted, "interrupted: the workers are stopped, and their work is kept").Then("%s", cmp.Or(resume, render.NextStep(open)))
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
		next := render.NextStep(end.Tasks)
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

// Print says what landed, what did not and why, the usage, and the next command.
func (end End) Print(out, errs *console.Screen, failure *fault.Error) {
	if failure != nil {
		cause, screen, _ := strings.Cut(failure.Message, "\n")
		errs.Printf("%s\n", console.Red.Paint(cause))
		errs.Block("", screen)
	}

	render.Ends(out, end.Status)
	render.PullRequest(out, end.Description)
	next := render.NextStep(end.Tasks)
	switch {
	case failure != nil:
		next = failure.Next
	case !slices.ContainsFunc(end.Tasks, func(t work.Task) bool { return t.State != work.Promoted }): // their trees go by themselves
		next = "git log --first-parent " + work.ShellWord(end.Run.Target)
	case !slices.ContainsFunc(end.Tasks, func(t work.Task) bool { return !t.State.Succeeded() }):
		next = "orch worktree prune"
	}
	render.OpenCalls(out, slices.DeleteFunc(end.Calls, func(c work.Call) bool { return c.Run != end.Run.ID }))
	render.Budget(out, end.Status)
	out.Printf("Next: %s\n", console.Bold.Paint(next))
}
