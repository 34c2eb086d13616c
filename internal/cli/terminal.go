package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"orch/internal/api"
	"orch/internal/console"
	"orch/internal/fault"
	"orch/internal/follow"
	"orch/internal/render"
	"orch/internal/terminal"
	"orch/internal/work"
)

func (a *app) printScreen(s api.Screen) {
	a.out.Block("", s.Text)
	if s.TimedOut {
		return
	}
	if a.err.Printf("%s\n", console.Dim.Paint(render.Waiting(s.Session, s.Health))); s.Next != "" {
		a.err.Printf("%s %s\n", console.Dim.Paint("Next:"), s.Next)
	}
}

func (a *app) workerScreen() *cobra.Command {
	cmd := a.command(api.UseTerminal.Info, "screen SESSION", "orch worker screen search", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		return show(ctx, a, api.UseTerminal, api.TerminalRequest{Session: args[0]}, a.printScreen)
	})
	cmd.Short = "Print a terminal-managed worker's screen"
	cmd.ResetFlags() // it changes nothing, so it has no request id
	return cmd
}

func (a *app) workerWait() *cobra.Command {
	var timeout time.Duration
	cmd := a.command(api.UseTerminal.Info, "wait SESSION", "orch worker wait search --timeout 30m", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		if timeout <= 0 {
			return fault.New(fault.Usage, "--timeout cannot be %s", timeout).Then("pass one such as 30m")
		}
		s, err := call(ctx, a, api.UseTerminal, api.TerminalRequest{Session: args[0], Wait: timeout.String()})
		if err != nil {
			return err
		}
		failure := api.Failure(s)
		if failure == nil && s.Health.Condition != work.Idle {
			failure = fault.New(fault.NeedsPerson, "%s", render.Waiting(s.Session, s.Health)).Then("%s", cmp.Or(s.Next, "orch status"))
			return a.finish(s, failure, func() { a.out.Block("", s.Text) })
		}
		return a.finish(s, failure, func() { a.printScreen(s) })
	})
	cmd.Short = "Wait until a terminal-managed worker is idle, which means ready and never done"
	cmd.ResetFlags()
	cmd.Flags().DurationVar(&timeout, "timeout", 10*time.Minute, "exit 4 after this `DURATION`")
	return cmd
}

func (a *app) workerSend() *cobra.Command {
	var req api.TerminalRequest
	var noEnter bool
	const example = "orch worker send search 'Now add a test'\n  orch worker send search --key down --key enter"
	cmd := a.command(api.UseTerminal.Info, "send SESSION [TEXT]", example, cobra.RangeArgs(1, 2), func(ctx context.Context, args []string) error {
		if req.Session = args[0]; len(args) == 2 {
			if req.Text = args[1]; len(req.Keys) == 0 && !noEnter {
				req.Keys = []string{"enter"}
			}
		}
		if req.Text == "" && len(req.Keys) == 0 && !req.Deliver {
			return fault.New(fault.Usage, "there is nothing to send").Then("give TEXT, - for standard input, or --key")
		}
		if err := a.texts(&req.Text); err != nil {
			return err
		}
		if len(args) == 2 && args[1] == "-" { // its last line's end is not a second Enter
			req.Text = console.TrimLineEnd(req.Text)
		}
		return show(ctx, a, api.UseTerminal, req, func(s api.Screen) {
			if req.Wait != "" {
				a.printScreen(s)
			} else {
				a.out.Printf("Typed to %s.\nNext: orch worker wait %s\n", s.Session, work.ShellWord(s.Session))
			}
		})
	})
	cmd.Flags().StringArrayVar(&req.Keys, "key", nil, "a `KEY` to press after the text, in place of Enter; repeatable: "+terminal.KeyNames)
	cmd.Flags().BoolVar(&noEnter, "no-enter", false, "press no key after the text")
	cmd.Flags().BoolVar(&req.Deliver, "deliver", false, "give it its task now, although its screen does not look ready")
	cmd.Flags().StringVar(&req.Wait, "wait", "", "then wait up to this `DURATION` for it to be idle, and print its screen")
	return cmd
}

func (a *app) taskSubmit() *cobra.Command {
	var req api.SubmitRequest
	const example = "orch task submit search --summary 'Add the index' --met 2"
	cmd := a.command(api.SubmitTask.Info, "submit KEY", example, cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		req.Key = args[0]
		if err := a.texts(&req.Summary); err != nil {
			return err
		}
		begun, err := call(ctx, a, api.SubmitTask, req)
		if err != nil {
			return err
		}
		d, err := follow.Verdict(ctx, a.client(), begun)
		if err != nil {
			return err
		}
		return a.finish(d, refusedWork(d), func() {
			if d.Submission != nil {
				a.printSubmission(*d.Submission)
			}
			if refusedWork(d) == nil {
				a.out.Printf("\n%s is %s: %s\nNext: %s\n", d.Key, render.State(d.State), d.Reason, render.NextStep([]work.Task{d.Task}))
			}
		})
	})
	cmd.Flags().StringVar(&req.Summary, "summary", "", "what was done, as `TEXT` or -, for the commit's message")
	cmd.Flags().IntSliceVar(&req.Met, "met", nil, "vouch for the criterion `N`, which has no check; repeatable")
	return runFlag(cmd, &req.Run)
}

func refusedWork(d api.TaskDetail) *fault.Error {
	key := work.ShellWord(d.Key)
	switch {
	case d.State == work.Accepted || d.State.Succeeded():
		return nil
	case d.Submission == nil:
		return fault.New(fault.NeedsPerson, "%s has no verdict; it is %s: %s", d.Key, d.State, d.Reason).Then("orch task show %s", key)
	}
	refused := fault.New(fault.Failed, "%s did not pass: %s", d.Key, d.Submission.Verdict.Problem)
	switch {
	case d.Submission.Verdict.Arguable && d.Submission.Verdict.Review == nil:
		return refused.Then("if it is met, say so with `orch task submit %s --met N`", key)
	case d.State == work.Running:
		return refused.Then("tell its worker with `orch worker send %s TEXT`, then submit again", work.ShellWord(d.Session))
	}
	return refused.Then("start its program again with `orch task retry %s`", key)
}

func (a *app) printSubmission(s api.Submission) {
	a.printAttempt("Submitted:", work.Attempt{Seal: s.Seal, Verdict: &s.Verdict})
}

// agentLabel names a task's agent, and says so if orch does not supervise it.
func agentLabel(name string, terminal bool) string {
	if terminal {
		return name + " (" + work.TerminalManaged + ")"
	}
	return name
}
