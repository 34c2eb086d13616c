package cli

import (
	"cmp"
	"context"
	"errors"
	"strconv"

	"github.com/spf13/cobra"

	"orch/internal/api"
	"orch/internal/console"
	"orch/internal/fault"
	"orch/internal/gate"
	"orch/internal/git"
	"orch/internal/render"
	"orch/internal/work"
)

// taskFlags describe one task on the command line.
type taskFlags struct {
	api.TaskRequest
	criteria []string
}

func (f *taskFlags) bind(cmd *cobra.Command) *cobra.Command {
	flags := cmd.Flags()
	flags.StringVar(&f.Prompt, "prompt", "", "the task's spec, as `TEXT` or - for stdin")
	flags.StringVar(&f.Name, "name", "", "the task's `KEY`; by default the prompt's first words")
	flags.StringVar(&f.Title, "title", "", "the subject of its commit, as `TEXT`")
	flags.StringVar(&f.Context, "context", "", "background for the worker, as `TEXT` or -")
	flags.StringVar(&f.Agent, "agent", "", "the `AGENT` to give it to")
	flags.StringVar(&f.Model, "model", "", "the `MODEL` that its agent must use")
	flags.StringVar(&f.On, "on", "", "the `LAUNCHER` on which it runs")
	flags.StringVar(&f.Command, "command", "", "a line of `SHELL` to run in place of an agent")
	flags.StringArrayVar(&f.criteria, "criterion", nil, "an acceptance criterion, as `TEXT`; repeatable")
	flags.StringArrayVar(&f.Checks, "check", nil, "a line of `SHELL` that must exit 0; repeatable")
	flags.StringArrayVar(&f.Scope, "scope", nil, "let it change only paths that match a `GLOB`; repeatable")
	flags.StringArrayVar(&f.Guards, "guard", nil, "a `GLOB` of files that its checks rest on; only you can land a change to one; repeatable")
	flags.StringArrayVar(&f.AllowCommands, "allow-command", nil, "let its agent run only commands that begin with these `WORDS`; repeatable")
	flags.StringSliceVar(&f.Needs, "needs", nil, "the `KEYS` of the tasks that must be promoted first, as A,B; repeatable")
	flags.StringVar(&f.Target, "target", "", "the `BRANCH` that it is for; created if missing")
	flags.StringVar(&f.Base, "base", "", "the `REF` at which a new --target starts; with no --target, where the task starts")
	flags.StringVar(&f.From, "from", "", "start on the unpromoted work of the task `KEY`, or on a ref")
	flags.StringVar(&f.Review, "review", "", "the `AGENT` that judges its diff before it is accepted")
	flags.StringArrayVar(&f.Attach, "attach", nil, "a `FILE` to give its worker; repeatable")
	flags.StringVar(&f.Run, "run", "", "the `RUN` to join; by default the standing one")
	flags.Func("attempts", "give it up to `N` attempts", func(text string) (err error) {
		if f.Attempts, err = strconv.Atoi(text); err == nil && f.Attempts == 0 { // which would be taken for the default
			return errors.New("give at least 1")
		}
		return err
	})
	flags.StringVar(&f.Timeout, "timeout", "", "end an attempt after this `DURATION`")
	flags.StringVar(&f.CheckTimeout, "check-timeout", "", "end each --check after this `DURATION`")
	flags.BoolVar(&f.ReadOnly, "read-only", false, "it must change no file; its report is its result")
	flags.BoolVar(&f.AllowEmpty, "allow-empty", false, "accept its work even if no file has changed")
	return grantFlags(cmd, &f.Granting)
}

func (a *app) taskRequest(f *taskFlags) (api.TaskRequest, error) {
	req := f.TaskRequest
	texts := []*string{&req.Prompt, &req.Context, &req.Command, &req.Title}
	req.Criteria = make([]api.Criterion, len(f.criteria))
	for i, text := range f.criteria {
		req.Criteria[i].Text = text
		texts = append(texts, &req.Criteria[i].Text)
	}
	err := a.texts(texts...)
	for i, path := range req.Attach {
		if err == nil {
			req.Attach[i], err = a.absolute(path)
		}
	}
	return req, err
}

func (a *app) dispatch() *cobra.Command {
	const example = "orch dispatch --name login --prompt 'Fix the login test' --check 'go test ./auth' --wait"
	return a.dispatchAs("dispatch --prompt TEXT", example, cobra.NoArgs)
}

func (a *app) workerReuse() *cobra.Command {
	cmd := a.dispatchAs("reuse SESSION --prompt TEXT", "orch worker reuse search --prompt 'Now document it'", cobra.ExactArgs(1))
	cmd.Short = "Dispatch a task to a worker whose last one has landed, in the same tree and conversation"
	return cmd
}

// dispatchAs makes a command that dispatches, to the worker that its argument names if it has one.
func (a *app) dispatchAs(use, example string, args cobra.PositionalArgs) *cobra.Command {
	var flags taskFlags
	var wait bool
	cmd := a.command(api.Dispatch.Info, use, example, args, func(ctx context.Context, args []string) error {
		flags.Worker = cmp.Or(args...)
		req, err := a.taskRequest(&flags)
		if err != nil {
			return err
		}
		if a.dry {
			return a.dryRun(ctx, api.Dispatch.Info, req)
		}
		if !wait {
			return a.dispatchAndLeave(ctx, req)
		}
		var d api.Dispatched
		end, err := a.follower().Follow(ctx, func() (_ api.Begun, err error) {
			if d, err = call(ctx, a, api.Dispatch, req); err == nil && !a.json {
				a.printDispatched(d)
			}
			return api.Begun{Run: d.Run, Tasks: []string{d.Task}, After: d.After}, err
		})
		if err != nil {
			return err
		}
		return a.summarise(struct {
			api.Dispatched
			State  work.State `json:"state"`
			Reason string     `json:"reason"`
		}{d, end.Tasks[0].State, end.Tasks[0].Reason}, end, "")
	})
	return a.tmuxFlag(a.dryFlag(a.waitFlag(forceFlag(flags.bind(cmd), &flags.Forcing), &wait)))
}

func (a *app) dispatchAndLeave(ctx context.Context, req api.TaskRequest) error {
	d, err := call(ctx, a, api.Dispatch, req)
	if err != nil {
		return err
	}
	if a.tmux {
		a.windows().Open(ctx, d.Session)
	}
	return a.finish(d, nil, func() {
		if a.printDispatched(d); d.Terminal {
			a.out.Printf("It is %s: orch will not know when it has finished.\nNext: orch attach %s\n", work.TerminalManaged, work.ShellWord(d.Session))
		} else {
			a.out.Printf("Next: orch task show %s\n", work.ShellWord(d.Task))
		}
	})
}

func (a *app) dryFlag(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&a.dry, "dry-run", false, "print what each gate would decide, and create nothing")
	return cmd
}

func (a *app) dryRun(ctx context.Context, op *api.Info, req any) error {
	result, err := a.client().DryRun(ctx, op, req)
	if err != nil {
		return err
	}
	return a.finish(result, result.Refusal, func() {
		var rows []console.Row
		for _, d := range result.Decisions {
			shade := map[gate.Outcome]console.Colour{gate.Pass: console.Green, gate.Wait: console.Yellow, gate.Refuse: console.Red}[d.Outcome]
			rows = append(rows, console.Row{shade.Paint(string(d.Outcome)), d.Gate, d.Detail})
		}
		a.out.Table("", rows)
	})
}

func (a *app) printDispatched(d api.Dispatched) {
	where := "in " + d.Path
	if d.On != "" {
		where = "on " + d.On
	}
	a.out.Printf("Dispatched %s on %s, from %s\n  %s\n", d.Task, d.Branch, cmp.Or(d.From, cmp.Or(d.Target, "the detached HEAD")+" at "+git.Short(d.Base)), where)
	render.Unseen(a.err, d.Unseen, "are not in its tree")
}

func (a *app) taskAdd() *cobra.Command {
	var flags taskFlags
	const example = "orch task add docs --prompt 'Document the search' --needs search"
	return flags.bind(a.command(api.AddTask.Info, "add [KEY] --prompt TEXT", example, cobra.MaximumNArgs(1), func(ctx context.Context, args []string) error {
		if len(args) == 1 && flags.Name != "" {
			return fault.New(fault.Usage, "the task is named twice").Then("give KEY or --name, not both")
		}
		flags.Name = cmp.Or(append(args, flags.Name)...)
		req, err := a.taskRequest(&flags)
		if err != nil {
			return err
		}
		return show(ctx, a, api.AddTask, req, func(d api.Dispatched) {
			a.out.Printf("Added %s to the Run %s.\nNext: orch task run %s\n", d.Task, d.Run, work.ShellWord(d.Task))
		})
	}))
}
