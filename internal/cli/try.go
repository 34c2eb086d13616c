package cli

import (
	"cmp"
	"context"
	"os"
	"time"

	"github.com/spf13/cobra"

	"orch/internal/api"
	"orch/internal/config"
	"orch/internal/console"
	"orch/internal/git"
	"orch/internal/keeper"
	"orch/internal/render"
	"orch/internal/sit"
	"orch/internal/work"
)

func (a *app) check() *cobra.Command {
	return a.command(api.Check.Info, "check [SESSION]", "orch check", cobra.MaximumNArgs(1), func(ctx context.Context, args []string) error {
		if a.err.Terminal {
			a.err.Printf("Running set-up and the checks in a check tree.\n")
		}
		return show(ctx, a, api.Check, api.CheckRequest{Session: cmp.Or(args...)}, func(c api.Checked) {
			a.out.Printf("At %s:\n", git.Short(c.Commit))
			for _, r := range c.Results {
				shade := console.Red
				if r.OK() {
					shade = console.Green
				}
				a.out.Printf("  %s %s\n", shade.Paint(r.String()), console.Dim.Paint(r.Took.Round(10*time.Millisecond).String()))
				a.out.Block("    ", r.Output)
			}
			render.Unseen(a.err, c.Unseen, "were not checked")
		})
	})
}

func (a *app) exec() *cobra.Command {
	cmd := a.command(api.Locate.Info, "exec SESSION -- COMMAND...", "orch exec search -- npm run dev", cobra.MinimumNArgs(2), func(ctx context.Context, args []string) error {
		spec, err := call(ctx, a, api.Locate, api.SessionRef{Session: args[0]})
		if err != nil {
			return err
		}
		user, err := config.ReadUser(a.env)
		if err != nil {
			return err
		}
		spec.Sandbox = user.Sandbox
		visit, temp, err := keeper.Visit(spec, args[1:])
		if err != nil {
			return err
		}
		defer os.RemoveAll(temp)
		return sit.InTerminal(visit)
	})
	return cmd
}

func (a *app) taskWaive() *cobra.Command {
	var req api.WaiveRequest
	var wait bool
	const example = "orch task waive search --check 'npm run e2e' --reason 'It is red on main'"
	cmd := a.command(api.WaiveCheck.Info, "waive KEY --check SHELL --reason TEXT", example, cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		req.Key = args[0]
		if err := a.texts(&req.Reason); err != nil {
			return err
		}
		return a.followTasks(ctx, wait, func() (api.Begun, error) { return call(ctx, a, api.WaiveCheck, req) })
	})
	cmd.Flags().StringVar(&req.Check, "check", "", "the check's line of `SHELL`, as it is written")
	cmd.Flags().StringVar(&req.Reason, "reason", "", "why it need not pass, as `TEXT` or -")
	return a.waitFlag(runFlag(cmd, &req.Run), &wait)
}

func (a *app) taskEdit() *cobra.Command {
	var req api.EditRequest
	var criteria []string
	cmd := a.command(api.EditTask.Info, "edit KEY", "orch task edit search --prompt 'Index only the titles'", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		req.Key = args[0]
		if err := a.texts(&req.Prompt, &req.Context); err != nil {
			return err
		}
		req.Checks, req.Scope, req.Guards = given(req.Checks), given(req.Scope), given(req.Guards)
		if criteria != nil {
			req.Criteria = []api.Criterion{}
		}
		for _, text := range given(criteria) {
			req.Criteria = append(req.Criteria, api.Criterion{Text: text})
		}
		return show(ctx, a, api.EditTask, req, func(t work.Task) { render.Tasks(a.out, []work.Task{t}) })
	})
	flags := cmd.Flags()
	flags.StringVar(&req.Prompt, "prompt", "", "the new spec, as `TEXT` or -")
	flags.StringVar(&req.Context, "context", "", "the new background, as `TEXT` or -")
	flags.StringVar(&req.Agent, "agent", "", "the `AGENT` that takes over, in the same tree")
	flags.StringArrayVar(&criteria, "criterion", nil, "each criterion that it now has, as `TEXT`; one that is unchanged keeps its check")
	flags.StringArrayVar(&req.Checks, "check", nil, "each check of its own that it now has, as `SHELL`, or '' for none")
	flags.StringArrayVar(&req.Scope, "scope", nil, "each `GLOB` that it may now change, or '' for all")
	flags.StringArrayVar(&req.Guards, "guard", nil, "each `GLOB` that now guards its checks, or '' for none")
	flags.StringSliceVar(&req.Needs, "needs", nil, "the `KEYS` of the tasks that must now be promoted first, or '' for none")
	requireOne(cmd, "prompt", "context", "agent", "criterion", "check", "scope", "guard", "needs")
	return runFlag(cmd, &req.Run)
}

// given turns a flag's one empty value into an empty list, which is not the same as leaving the flag out.
func given(values []string) []string {
	if len(values) == 1 && values[0] == "" {
		return []string{}
	}
	return values
}
