package cli

import (
	"context"

	"github.com/spf13/cobra"

	"orch/internal/api"
	"orch/internal/console"
	"orch/internal/fault"
	"orch/internal/work"
)

func forceFlag(cmd *cobra.Command, f *api.Forcing) *cobra.Command {
	cmd.Flags().BoolVar(&f.Force, "force", false, "start although the ledger has open points; this is audited")
	return cmd
}

func (a *app) printPoints(points ...work.Point) {
	var rows []console.Row
	for _, p := range points {
		if p.Open {
			rows = append(rows, console.Row{p.ID, console.Yellow.Paint("open"), p.Text})
		} else {
			rows = append(rows, console.Row{p.ID, console.Green.Paint("decided"), p.Text + " → " + p.Resolution})
		}
	}
	a.out.Table("", rows)
}

func (a *app) ledgerAdd() *cobra.Command {
	var req api.PointRequest
	cmd := a.command(api.AddPoint.Info, "add TEXT", "orch ledger add 'Which database?'", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		req.Text = args[0]
		if err := a.texts(&req.Text, &req.Resolution); err != nil {
			return err
		}
		return show(ctx, a, api.AddPoint, req, func(p work.Point) { a.printPoints(p) })
	})
	cmd.Flags().StringVar(&req.Resolution, "resolution", "", "settle it at once, with this `TEXT`")
	return cmd
}

func (a *app) ledgerResolve() *cobra.Command {
	return a.command(api.ResolvePoint.Info, "resolve ID TEXT", "orch ledger resolve p1 SQLite", cobra.ExactArgs(2), func(ctx context.Context, args []string) error {
		req := api.ResolveRequest{ID: args[0], Resolution: args[1]}
		if err := a.texts(&req.Resolution); err != nil {
			return err
		}
		return show(ctx, a, api.ResolvePoint, req, func(p work.Point) { a.printPoints(p) })
	})
}

func (a *app) ledgerList() *cobra.Command {
	return a.command(api.ListPoints.Info, "list", "orch ledger list", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		return show(ctx, a, api.ListPoints, api.LedgerRequest{}, func(list api.Points) {
			if a.printPoints(list.Points...); len(list.Points) == 0 {
				a.out.Printf("The ledger is empty.\n")
			}
		})
	})
}

func (a *app) ledgerCheck() *cobra.Command {
	cmd := a.command(api.ListPoints.Info, "check", "orch ledger check && orch run plan.yaml", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		open, err := call(ctx, a, api.ListPoints, api.LedgerRequest{Open: true})
		if err != nil {
			return err
		}
		if len(open.Points) == 0 {
			return a.finish(open, nil, func() { a.out.Printf("No point is open.\n") })
		}
		failure := fault.New(fault.Failed, "%s", open.Unsettled()).Then("orch ledger resolve %s TEXT", open.Points[0].ID)
		return a.finish(open, failure, func() { a.printPoints(open.Points...) })
	})
	cmd.Short = "Exit 1 while the ledger has an open point"
	return cmd
}
