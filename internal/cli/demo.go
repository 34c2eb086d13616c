package cli

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"orch/internal/api"
	"orch/internal/console"
	"orch/internal/demo"
	"orch/internal/git"
	"orch/internal/plan"
	"orch/internal/render"
	"orch/internal/work"
)

const demoIntroduction = `This is the real supervisor on a scratch repository. The workers are shell scripts
that stand in for agents, so nothing here needs a model, a key or the network.
Two of them work at once. Watch "sum": it says that it is done when it is not.

`

func (a *app) demo() *cobra.Command {
	var keep bool
	var serve webFlags
	cmd := &cobra.Command{
		Use: "demo", Short: "Show the whole job on a scratch repository, with script workers", Example: "  orch demo", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			ctx := cmd.Context()
			if err := cmp.Or(api.RunPlan.Permit(a.role()), serve.check()); err != nil {
				return err
			}
			if _, err := git.Version(ctx, a.env); err != nil {
				return err
			}
			root, err := os.MkdirTemp("", "orch-demo-")
			if err != nil {
				return err
			}
			planFile := demo.Plain
			if serve.on {
				planFile = demo.Team
			}
			scratch, err := demo.Make(ctx, root, a.env, planFile)
			a.dir, a.env = scratch.Repo.Dir, scratch.Repo.Env
			if !keep {
				defer func() { err = errors.Join(err, a.removeScratch(ctx, root)) }()
			}
			if err != nil {
				return err
			}
			if serve.on {
				return a.serveDemo(ctx, scratch, serve)
			}
			return a.runDemo(ctx, scratch, keep)
		},
	}
	serve.add(cmd)
	cmd.Flags().BoolVar(&keep, "keep", false, "keep the scratch repository, to look around in")
	return cmd
}

func (a *app) runDemo(ctx context.Context, scratch demo.Scratch, keep bool) error {
	p, err := plan.Read(scratch.Plan)
	if err != nil {
		return err
	}
	if !a.json {
		a.out.Write(demoIntroduction)
	}
	end, err := a.follower().Follow(ctx, func() (api.Begun, error) { return call(ctx, a, api.RunPlan, api.PlanRequest{Plan: &p}) })
	if err != nil {
		return err
	}
	if failure := end.Failure("orch demo"); a.json || failure != nil {
		return a.finish(end.Status, failure, func() {})
	}

	render.Ends(a.out, end.Status)
	history, err := scratch.Repo.Graph(ctx)
	a.out.Printf("\n%s\n", console.Bold.Paint("The history of main:"))
	a.out.Block("  ", history)
	if keep {
		a.out.Printf("\nThe plan is %s\nNext: orch -C %s task show sum\n", scratch.Plan, scratch.Repo.Dir)
	} else {
		a.out.Printf("\nThe scratch repository is deleted; --keep keeps it.\nNext: write a plan for your own repository, and run it with orch run plan.yaml\n")
	}
	return err
}

// serveDemo shows a Run that needs a person on the web board, until they stop it.
func (a *app) serveDemo(ctx context.Context, scratch demo.Scratch, serve webFlags) error {
	listening, stop := untilSignalled(ctx)
	defer stop()
	p, err := plan.Read(scratch.Plan)
	if err != nil {
		return err
	}
	req := api.PlanRequest{Plan: &p}
	req.Grant.Limits = &api.Limits{Terms: work.Terms{MaxAttempts: new(int64(20))}}
	begun, err := call(ctx, a, api.RunPlan, req)
	if err != nil {
		return err
	}
	if !a.json {
		a.out.Printf("Shell scripts stand in for agents, in the scratch repository %s.\nAnswer their question, comment on a diff, and promote what is ready.\n\n", scratch.Repo.Dir)
	}
	err = a.serveBoard(listening, "", serve)
	_, stopErr := call(ctx, a, api.Pause, api.Selection{InRun: api.InRun{Run: begun.Run}})
	return errors.Join(err, stopErr)
}

func (a *app) removeScratch(ctx context.Context, root string) error {
	if p, err := a.client().Project(); err == nil {
		if err := a.client().StopHub(ctx, ""); err != nil {
			return err
		}
		if home, ok := p.Home(); ok {
			defer os.RemoveAll(home.Runtime)
		}
	}
	return os.RemoveAll(root)
}
