package cli

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"orch/internal/api"
	"orch/internal/console"
	"orch/internal/fault"
	"orch/internal/intake"
	"orch/internal/plan"
	"orch/internal/render"
	"orch/internal/work"
)

// planFlags are what the command line may say in place of a plan's own settings.
type planFlags struct {
	agent, target, base, on string
	jobs                    int
	cmd                     *cobra.Command
}

func (f *planFlags) bind(cmd *cobra.Command) *cobra.Command {
	f.cmd = cmd
	cmd.Flags().StringVar(&f.agent, "agent", "", "the `AGENT` for tasks that name none")
	cmd.Flags().StringVar(&f.on, "on", "", "the `LAUNCHER` for tasks that name none")
	cmd.Flags().IntVar(&f.jobs, "jobs", 0, "run at most `N` tasks at once")
	cmd.Flags().StringVar(&f.target, "target", "", "the `BRANCH` to promote to; created if missing")
	cmd.Flags().StringVar(&f.base, "base", "", "the `REF` at which a new target starts, and that its pull request is for")
	return cmd
}

func (a *app) readPlan(path string, f *planFlags) (plan.Plan, error) {
	if f.cmd.Flags().Changed("jobs") && (f.jobs < 1 || f.jobs > plan.MaxJobs) {
		return plan.Plan{}, fault.New(fault.Usage, "--jobs cannot be %d", f.jobs).Then("pass a number from 1 to %d", plan.MaxJobs)
	}
	if path != "-" && !filepath.IsAbs(path) {
		path = filepath.Join(a.dir, path)
	}
	p, err := plan.Read(path)
	if f.agent != "" && p.Agent != "" && !strings.EqualFold(f.agent, p.Agent) && p.Model != "" {
		return p, fault.New(fault.Usage, "the plan's model %s is for %s, not %s", p.Model, p.Agent, f.agent).Then("change or remove its `model`")
	}
	p.Agent, p.Target, p.Jobs = cmp.Or(f.agent, p.Agent), cmp.Or(f.target, p.Target), cmp.Or(f.jobs, p.Jobs)
	p.Base, p.On = cmp.Or(f.base, p.Base), cmp.Or(f.on, p.On)
	return p, cmp.Or(err, intake.CheckTarget(p.Target))
}

func (a *app) run() *cobra.Command {
	var flags planFlags
	var detach bool
	var req api.PlanRequest
	cmd := a.command(api.RunPlan.Info, "run PLAN", "orch run plan.yaml --agent codex --jobs 2", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		p, err := a.readPlan(args[0], &flags)
		if err != nil {
			return err
		}
		if req.Plan = &p; a.dry {
			return a.dryRun(ctx, api.RunPlan.Info, req)
		}
		if detach {
			return show(ctx, a, api.RunPlan, req, func(b api.Begun) {
				render.Unseen(a.err, b.Unseen, "are in no worker's tree")
				a.out.Printf("Started %s: %s for %s.\nNext: orch resume %s\n", b.Run, work.Count(len(b.Tasks), "task"), b.Target, b.Run)
			})
		}
		return a.followRun(ctx, func() (api.Begun, error) { return call(ctx, a, api.RunPlan, req) })
	})
	cmd.Flags().BoolVar(&detach, "detach", false, "start the Run and return; follow it later with orch resume")
	a.endingFlags(grantFlags(cmd, &req.Granting), &req.Unattended)
	refuseTogether(a.tmuxFlag(cmd), "detach", "deadline", "out", "tmux")
	return a.dryFlag(a.patienceFlag(forceFlag(flags.bind(cmd), &req.Forcing)))
}

func (a *app) resume() *cobra.Command {
	var req api.ResumeRequest
	cmd := a.command(api.Resume.Info, "resume [RUN]", "orch resume", cobra.MaximumNArgs(1), func(ctx context.Context, args []string) error {
		req.Run = cmp.Or(args...)
		return a.followRun(ctx, func() (api.Begun, error) { return call(ctx, a, api.Resume, req) })
	})
	return a.endingFlags(a.patienceFlag(forceFlag(grantFlags(a.tmuxFlag(cmd), &req.Granting), &req.Forcing)), &req.Unattended)
}

// planReport is the result of `plan check`.
type planReport struct {
	Valid    bool           `json:"valid"`
	Tasks    int            `json:"tasks"`
	Warnings []*fault.Error `json:"warnings"`
	Plan     plan.Plan      `json:"plan"` // as it was read
}

func (a *app) planCheck() *cobra.Command {
	var flags planFlags
	return flags.bind(&cobra.Command{
		Use: "check PLAN", Short: "Judge a plan's file, changing nothing", Example: "  orch plan check plan.yaml", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			p, err := a.readPlan(args[0], &flags)
			if err != nil {
				return err
			}
			project, _ := a.client().Project() // a plan can be judged outside any repository
			report := planReport{Valid: true, Tasks: len(p.Tasks), Plan: p, Warnings: intake.Warnings(cmd.Context(), project, a.client().Env, p)}
			return a.finish(report, nil, func() {
				for _, w := range report.Warnings {
					a.err.Printf("%s %s; %s\n", console.Yellow.Paint("warning:"), w.Message, w.Next)
				}
				a.out.Printf("The plan is valid: %s.\n", work.Count(report.Tasks, "task"))
			})
		},
	})
}

func (a *app) planLoad() *cobra.Command {
	var flags planFlags
	var grant api.Granting
	return grantFlags(flags.bind(a.command(api.LoadPlan.Info, "load PLAN", "orch plan load plan.yaml", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		p, err := a.readPlan(args[0], &flags)
		if err != nil {
			return err
		}
		return show(ctx, a, api.LoadPlan, api.PlanRequest{Plan: &p, Granting: grant}, func(b api.Begun) {
			a.out.Printf("Loaded %s: %s for %s, none started.\nNext: orch task run KEY, or for all of them orch resume %s\n",
				b.Run, work.Count(len(b.Tasks), "task"), b.Target, b.Run)
		})
	})), &grant)
}

func (a *app) runsList() *cobra.Command {
	return a.command(api.ListRuns.Info, "list", "orch runs list", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		return show(ctx, a, api.ListRuns, api.None{}, func(all api.Runs) {
			rows := []console.Row{console.Header("RUN", "TARGET", "TASKS", "OBJECTIVE")}
			for _, r := range all.Runs {
				rows = append(rows, console.Row{r.ID, r.Target, work.States(r.Tasks), work.Headline(r.Objective, 60)})
			}
			a.out.Table("", rows)
		})
	})
}

func (a *app) runsPause() *cobra.Command {
	return a.command(api.Pause.Info, "pause [RUN]", "orch runs pause", cobra.MaximumNArgs(1), func(ctx context.Context, args []string) error {
		return show(ctx, a, api.Pause, api.Selection{InRun: api.InRun{Run: cmp.Or(args...)}}, func(paused api.Tasks) {
			render.Tasks(a.out, paused.Tasks)
			a.out.Printf("Next: orch resume %s\n", cmp.Or(args...))
		})
	})
}

func (a *app) runsDescribe() *cobra.Command {
	return a.command(api.Describe.Info, "describe [RUN]", "orch runs describe", cobra.MaximumNArgs(1), func(ctx context.Context, args []string) error {
		return show(ctx, a, api.Describe, api.RunRef{InRun: api.InRun{Run: cmp.Or(args...)}}, func(d api.Description) {
			a.out.Block("", d.Body)
			render.PullRequest(a.err, d)
		})
	})
}

func (a *app) runsCancel() *cobra.Command {
	return a.command(api.CancelRun.Info, "cancel [RUN]", "orch runs cancel", cobra.MaximumNArgs(1), func(ctx context.Context, args []string) error {
		return show(ctx, a, api.CancelRun, api.RunRef{InRun: api.InRun{Run: cmp.Or(args...)}}, func(all api.Tasks) { render.Tasks(a.out, all.Tasks) })
	})
}
