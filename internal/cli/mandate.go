package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"orch/internal/api"
	"orch/internal/console"
	"orch/internal/render"
	"orch/internal/work"
)

func (a *app) mandates() *cobra.Command {
	return group("mandate", "Budgets that you set, and no model can reset",
		a.mandateCreate(), a.mandateList(), a.mandateShow(),
		a.mandateControl(api.PauseMandate, "Stop a Mandate's workers and calls, keeping their work"),
		a.mandateControl(api.ResumeMandate, "Let a paused Mandate's work go on; no call is sent by this"),
		a.mandateControl(api.CancelMandate, "End a Mandate for good, keeping its work and rolling nothing back"),
		a.mandateSupersede(), a.mandateReconcile())
}

func (a *app) mandateCreate() *cobra.Command {
	var req api.MandateRequest
	const example = "orch mandate create --max-cost 20 --max-attempts 50 --expires 8h"
	return limitFlags(memberFlag(&req, a.command(api.CreateMandate.Info, "create", example, cobra.NoArgs, func(ctx context.Context, _ []string) error {
		return show(ctx, a, api.CreateMandate, req, func(m api.MandateView) {
			if a.printMandate(m); req.Typed != nil {
				a.out.Printf("Next: give its whole id to the host\n")
			} else {
				a.out.Printf("Next: orch run PLAN --mandate %s\n", work.ShortID(m.ID))
			}
		})
	})), &req.Granting)
}

func pageFlags(cmd *cobra.Command, page *api.Page, items string) *cobra.Command {
	cmd.Flags().IntVar(&page.Limit, "limit", 0, "list at most `N` "+items)
	cmd.Flags().StringVar(&page.Before, "before", "", "list the "+items+" before this `ID`")
	return cmd
}

func (a *app) mandateList() *cobra.Command {
	var page api.Page
	return pageFlags(a.command(api.ListMandates.Info, "list", "orch mandate list", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		return show(ctx, a, api.ListMandates, api.MandatesRequest{Page: page}, func(list api.Mandates) {
			rows := []console.Row{console.Header("MANDATE", "STATE", "CREATED", "USED")}
			for _, m := range list.Mandates {
				rows = append(rows, console.Row{work.ShortID(m.ID), render.MandateState(m), work.Moment(m.CreatedAt), render.Used(m)})
			}
			if a.out.Table("", rows); list.Next != "" {
				a.out.Printf("Next: orch mandate list --before %s\n", work.ShortID(list.Next))
			}
		})
	}), &page, "Mandates")
}

func (a *app) printMandate(m api.MandateView) {
	t := m.Terms
	var atOnce, window, expires, calls, rate string
	if t.MaxWorkers != nil {
		atOnce = fmt.Sprint(*t.MaxWorkers, " at once")
	}
	if t.MaxUsage != nil {
		window = fmt.Sprintf("no new work once %d%% is used", *t.MaxUsage)
	}
	if t.ExpiresAt != nil {
		expires = work.Moment(*t.ExpiresAt)
	}
	if n := m.Counters; len(t.Tools) > 0 || m.Sequence > 1 && n != (work.Counters{}) {
		calls = fmt.Sprintf("%d writes consumed, %d reserved; %d of %d permits in use", n.WriteConsumed, n.WriteReserved, n.ActivePermits, *t.MaxConcurrent)
	}
	if t.Rate != nil {
		if rate = t.Rate.String(); !m.RateWait.IsZero() {
			rate += "; calls wait until " + work.Moment(m.RateWait)
		}
	}
	a.out.Printf("%s\n", console.Bold.Paint("Mandate "+m.ID))
	a.facts(console.Row{"state", render.MandateState(m)}, console.Row{"used", render.Used(m)}, console.Row{"warning", console.Yellow.Paint(strings.Join(m.Warnings, ", "))},
		console.Row{"workers", atOnce}, console.Row{"window", window}, console.Row{"expires", expires},
		console.Row{"tools", strings.Join(t.Tools, ", ")}, console.Row{"calls", calls}, console.Row{"rate", rate}, console.Row{"successor", m.Successor})
}

func (a *app) mandateShow() *cobra.Command {
	var req api.ShowMandateRequest
	return pageFlags(a.command(api.ShowMandate.Info, "show ID", "orch mandate show 6f1c2a9e", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		req.ID = args[0]
		return show(ctx, a, api.ShowMandate, req, func(d api.MandateDetail) {
			a.printMandate(d.MandateView)
			var members []console.Row
			for _, run := range d.Runs {
				members = append(members, console.Row{"Run", run})
			}
			for _, m := range d.Members {
				members = append(members, console.Row{"host", m.Session, m.Workspace, m.Conversation, work.List(m.Tools)})
			}
			a.out.Section("Members", members)
			render.Spend(a.out, d.Spend)
			a.out.Section("Calls", callRows(d.Calls))
			if render.OpenCalls(a.out, d.Open); d.Next != "" {
				a.out.Printf("\nEarlier calls: orch mandate show %s --before %s\n", work.ShortID(d.ID), d.Next)
			}
			if d.Hold != nil {
				a.out.Printf("\n%s\nNext: %s\n", d.Hold.Message, d.Hold.Next)
			}
		})
	}), &req.Page, "calls")
}

func (a *app) mandateControl(action api.Control, summary string) *cobra.Command {
	cmd := a.command(api.ControlMandate.Info, string(action)+" ID", "orch mandate "+string(action)+" 6f1c2a9e", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		return show(ctx, a, api.ControlMandate, api.ControlRequest{ID: args[0], Action: action}, a.printMandate)
	})
	cmd.Short = summary
	return cmd
}

func (a *app) mandateSupersede() *cobra.Command {
	var req api.SupersedeRequest
	cmd := a.command(api.SupersedeMandate.Info, "supersede ID", "orch mandate supersede 6f1c2a9e --max-cost 5", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		req.ID = args[0]
		return show(ctx, a, api.SupersedeMandate, req, func(m api.MandateView) {
			if a.printMandate(m); m.Hold != nil {
				a.out.Printf("No new attempt can begin: %s.\nNext: %s\n", m.Hold.Message, m.Hold.Next)
				return
			}
			a.out.Printf("The work goes on under it.\nNext: orch status, or follow a plan with orch resume\n")
		})
	})
	return limitFlags(mandateFlag(cmd, &req.Granting, "the `ID` of a successor that exists"), &req.Granting)
}

func (a *app) mandateReconcile() *cobra.Command {
	var req api.ReconcileRequest
	const example = "orch mandate reconcile c12 --as executed --reason 'The issue is closed in the tracker'"
	cmd := a.command(api.ReconcileCall.Info, "reconcile CALL --as FINDING --reason TEXT", example, cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		req.Call = args[0]
		if err := a.texts(&req.Reason); err != nil {
			return err
		}
		return show(ctx, a, api.ReconcileCall, req, func(c work.Call) { a.out.Table("", callRows([]work.Call{c})) })
	})
	cmd.Flags().StringVar(&req.Finding, "as", "", "the `FINDING`: executed, business_rejected or not_dispatched")
	cmd.Flags().StringVar(&req.Reason, "reason", "", "what you saw, as `TEXT` or -, for the audit file")
	return cmd
}
