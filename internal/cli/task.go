package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"orch/internal/api"
	"orch/internal/console"
	"orch/internal/fault"
	"orch/internal/git"
	"orch/internal/render"
	"orch/internal/work"
)

func runFlag(cmd *cobra.Command, run *string) *cobra.Command {
	cmd.Flags().StringVar(run, "run", "", "the `RUN` to look in; by default the latest")
	return cmd
}

func (a *app) waitFlag(cmd *cobra.Command, wait *bool) *cobra.Command {
	cmd.Flags().BoolVar(wait, "wait", false, "follow the work, and exit 0 once it is accepted or done")
	return a.patienceFlag(cmd)
}

func (a *app) taskRun() *cobra.Command {
	var req api.StartRequest
	var wait bool
	cmd := a.command(api.RunTasks.Info, "run KEY...", "orch task run search docs --wait", cobra.MinimumNArgs(1), func(ctx context.Context, keys []string) error {
		req.Keys = keys
		return a.followTasks(ctx, wait, func() (api.Begun, error) { return call(ctx, a, api.RunTasks, req) })
	})
	return a.waitFlag(runFlag(forceFlag(cmd, &req.Forcing), &req.Run), &wait)
}

func (a *app) taskRetry() *cobra.Command {
	var req api.RetryRequest
	var wait bool
	const example = "orch task retry search --note 'Keep the old API' --wait"
	cmd := a.command(api.RetryTask.Info, "retry KEY", example, cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		req.Key = args[0]
		if err := a.texts(&req.Note); err != nil {
			return err
		}
		return a.followTasks(ctx, wait, func() (api.Begun, error) { return call(ctx, a, api.RetryTask, req) })
	})
	cmd.Flags().StringVar(&req.Note, "note", "", "what to tell the worker, as `TEXT` or -")
	return a.waitFlag(runFlag(forceFlag(cmd, &req.Forcing), &req.Run), &wait)
}

func (a *app) taskRecheck() *cobra.Command {
	var req api.TaskRef
	var wait bool
	cmd := a.command(api.RecheckTask.Info, "recheck KEY", "orch task recheck search --wait", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		req.Key = args[0]
		return a.followTasks(ctx, wait, func() (api.Begun, error) { return call(ctx, a, api.RecheckTask, req) })
	})
	return a.waitFlag(runFlag(cmd, &req.Run), &wait)
}

func (a *app) taskAccept() *cobra.Command {
	var req api.AcceptRequest
	const example = "orch task accept search --reason 'The docs can follow later'"
	cmd := a.command(api.AcceptTask.Info, "accept KEY --reason TEXT", example, cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		req.Key = args[0]
		if err := a.texts(&req.Reason); err != nil {
			return err
		}
		return show(ctx, a, api.AcceptTask, req, func(t work.Task) { render.Tasks(a.out, []work.Task{t}) })
	})
	cmd.Flags().StringVar(&req.Reason, "reason", "", "why the work is good enough, as `TEXT` or -")
	return runFlag(cmd, &req.Run)
}

func (a *app) taskCancel() *cobra.Command {
	var req api.TaskRef
	return runFlag(a.command(api.CancelTask.Info, "cancel KEY", "orch task cancel search", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		req.Key = args[0]
		return show(ctx, a, api.CancelTask, req, func(t work.Task) { a.out.Printf("Cancelled %s; its work is kept.\n", t.Key) })
	}), &req.Run)
}

func (a *app) taskList() *cobra.Command {
	var req api.RunRef
	return runFlag(a.command(api.ListTasks.Info, "list", "orch task list", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		return show(ctx, a, api.ListTasks, req, func(list api.Tasks) { render.Tasks(a.out, list.Tasks) })
	}), &req.Run)
}

func (a *app) taskShow() *cobra.Command {
	var req api.ShowRequest
	return runFlag(a.command(api.ShowTask.Info, "show KEY", "orch task show search", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		req.Key = args[0]
		return show(ctx, a, api.ShowTask, req, a.printTask)
	}), &req.Run)
}

// facts prints a table of names and values, leaving out the empty ones.
func (a *app) facts(pairs ...console.Row) {
	var rows []console.Row
	for _, pair := range pairs {
		if fmt.Sprint(pair[1]) != "" {
			rows = append(rows, pair)
		}
	}
	a.out.Table("  ", rows)
}

func (a *app) printTask(d api.TaskDetail) {
	a.out.Printf("%s: %s\n", console.Bold.Paint(d.Key), d.Title)
	a.facts(
		console.Row{"state", render.State(d.State)}, console.Row{"reason", d.Reason}, console.Row{"run", d.Run}, console.Row{"target", d.Target},
		console.Row{"agent", agentLabel(d.Agent, d.Terminal)}, console.Row{"model", d.Definition.Model}, console.Row{"on", d.Definition.On}, console.Row{"command", work.Headline(d.Definition.Command, 100)}, console.Row{"session", d.Session},
		console.Row{"needs", strings.Join(d.Needs, ", ")}, console.Row{"scope", strings.Join(d.Definition.Scope, ", ")},
		console.Row{"from", d.Definition.From}, console.Row{"review", d.Definition.Review}, console.Row{"attached", strings.Join(d.Definition.Attached, ", ")},
		console.Row{"guards", strings.Join(d.Definition.Guards, ", ")}, console.Row{"commands", strings.Join(d.Definition.AllowCommands, ", ")}, console.Row{"landed", git.Short(d.Landed)},
	)
	if d.FailedStart != nil {
		a.out.Printf("\nIts start failed at %s.\n", d.FailedStart)
	}
	if d.Definition.Spec != "" {
		a.out.Printf("\n%s\n", console.Bold.Paint("Spec:"))
		a.out.Block("  ", d.Definition.Spec)
	}
	var criteria []console.Row
	for i, f := range d.Criteria {
		shade := map[work.Proof]console.Colour{work.Verified: console.Green, work.Claimed: console.Yellow, work.Unmet: console.Red}[f.State]
		criteria = append(criteria, console.Row{i + 1, shade.Paint(string(f.State)), f.Text, console.Dim.Paint(f.Evidence)})
	}
	a.out.Section("Criteria", criteria)

	for i, attempt := range d.History {
		if d.Result != "" && i == len(d.History)-1 {
			attempt.Report.Summary = "" // it is the result
		}
		a.printAttempt(fmt.Sprintf("Attempt %d:", attempt.Number), attempt)
	}
	if d.Submission != nil {
		a.printSubmission(*d.Submission)
	}
	if d.Result != "" {
		a.out.Printf("\n%s\n", console.Bold.Paint("Result:"))
		a.out.Block("", d.Result)
	}
	// Why set-up or a promote failed belongs to no attempt.
	if d.Feedback != "" && (d.Attempts == 0 && (!d.Terminal || d.FailedStart != nil) || d.State == work.Accepted || strings.HasPrefix(d.Reason, work.OnRedBase)) {
		a.out.Block("", "\n"+strings.TrimSpace(d.Feedback))
	}
	if next := d.Next(); next != "" {
		a.out.Printf("\nNext: %s\n", next)
	}
}

func (a *app) printAttempt(title string, attempt work.Attempt) {
	a.out.Printf("\n%s %s\n", console.Bold.Paint(title), attempt.Outcome())
	if attempt.Report != nil && attempt.Report.Summary != "" {
		a.out.Printf("  The worker's summary:\n")
		a.out.Block("    ", attempt.Report.Summary)
	}
	if attempt.Report != nil && len(attempt.Report.Assumptions) > 0 {
		a.out.Printf("  It assumed:\n")
		a.out.Block("    ", strings.Join(attempt.Report.Assumptions, "\n"))
	}
	if attempt.Late != nil {
		a.out.Printf("  A report came after its end, and settles nothing:\n")
		a.out.Block("    ", attempt.Late.Summary)
	}
	a.out.Block("  ", attempt.Seal.Rejected)
	if attempt.Verdict != nil {
		for _, r := range attempt.Verdict.AllChecks() {
			a.out.Printf("  %s\n", r)
			a.out.Block("    ", r.Output)
		}
		for _, how := range attempt.Verdict.Weakened {
			a.out.Printf("  %s\n", console.Yellow.Paint("The Chair "+how))
		}
		if review := attempt.Verdict.Review; review != nil {
			a.out.Printf("  The review by %s, which is its word and no proof:\n", review.Agent)
			a.out.Block("    ", strings.Join(append(review.Findings, review.Summary), "\n"))
		}
	}
}

func (a *app) report() *cobra.Command {
	var report work.Report
	var met, unmet []string
	const example = "orch report --summary 'Added the index' --met 1 --met 2='go test passes' --unmet 3='needs a key'"
	cmd := a.command(api.Report.Info, "report", example, cobra.NoArgs, func(ctx context.Context, _ []string) error {
		if err := a.texts(&report.Summary); err != nil {
			return err
		}
		for i, claim := range append(met, unmet...) {
			number, evidence, _ := strings.Cut(claim, "=")
			n, err := strconv.Atoi(strings.TrimSpace(number))
			if err != nil {
				return fault.New(fault.Usage, "%q is not the number of a criterion", number).Then("write --met N, or --met N=EVIDENCE")
			}
			report.Criteria = append(report.Criteria, work.Claim{Number: n, Met: i < len(met), Evidence: evidence})
		}
		return show(ctx, a, api.Report, report, func(r api.Reported) { a.out.Printf("%s\n", r.Next) })
	})
	cmd.Flags().StringVar(&report.Summary, "summary", "", "what you did, as `TEXT` or -")
	cmd.Flags().StringArrayVar(&report.Assumptions, "assumption", nil, "a decision that you had to take with nobody to ask, as `TEXT`")
	cmd.Flags().BoolVar(&report.Failed, "failed", false, "you could not do the task")
	cmd.Flags().StringArrayVar(&met, "met", nil, "a criterion that is met, as `N[=EVIDENCE]`, counting from 1")
	cmd.Flags().StringArrayVar(&unmet, "unmet", nil, "a criterion that is not, as `N[=WHY]`")
	return cmd
}
