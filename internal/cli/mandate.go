package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"orch/internal/api"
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
				a.out.printf("Next: give its whole id to the host\n")
			} else {
				a.out.printf("Next: orch run PLAN --mandate %s\n", work.ShortID(m.ID))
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
			rows := []row{header("MANDATE", "STATE", "CREATED", "USED")}
			for _, m := range list.Mandates {
				rows = append(rows, row{work.ShortID(m.ID), paintMandate(m), work.Moment(m.CreatedAt), used(m)})
			}
			if a.out.table("", rows); list.Next != "" {
				a.out.printf("Next: orch mandate list --before %s\n", work.ShortID(list.Next))
			}
		})
	}), &page, "Mandates")
}

// paintMandate names a Mandate's state and, since they leave that as it is, its expiry or a spent budget.
func paintMandate(m api.MandateView) painted {
	switch {
	case m.Successor != "":
		return paint(dim, "superseded")
	case m.State != work.MandateActive:
		return paint(yellow, string(m.State))
	case m.Hold != nil:
		return paint(red, strings.ReplaceAll(strings.TrimPrefix(string(m.Hold.Code), "mandate_"), "_", " "))
	}
	return paint(green, string(m.State))
}

func used(m api.MandateView) string {
	return cmp.Or(strings.Join(m.Used, ", "), work.Count(int(m.Attempts), "attempt")+", with no limit on those")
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
	a.out.printf("%s\n", paint(bold, "Mandate "+m.ID))
	a.facts(row{"state", paintMandate(m)}, row{"used", used(m)}, row{"warning", paint(yellow, strings.Join(m.Warnings, ", "))},
		row{"workers", atOnce}, row{"window", window}, row{"expires", expires},
		row{"tools", strings.Join(t.Tools, ", ")}, row{"calls", calls}, row{"rate", rate}, row{"successor", m.Successor})
}

func (a *app) mandateShow() *cobra.Command {
	var req api.ShowMandateRequest
	return pageFlags(a.command(api.ShowMandate.Info, "show ID", "orch mandate show 6f1c2a9e", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		req.ID = args[0]
		return show(ctx, a, api.ShowMandate, req, func(d api.MandateDetail) {
			a.printMandate(d.MandateView)
			var members []row
			for _, run := range d.Runs {
				members = append(members, row{"Run", run})
			}
			for _, m := range d.Members {
				members = append(members, row{"host", m.Session, m.Workspace, m.Conversation, work.List(m.Tools)})
			}
			a.section("Members", members)
			a.printSpend(d.Spend)
			a.section("Calls", callRows(d.Calls))
			if a.printOpenCalls(d.Open); d.Next != "" {
				a.out.printf("\nEarlier calls: orch mandate show %s --before %s\n", work.ShortID(d.ID), d.Next)
			}
			if d.Hold != nil {
				a.out.printf("\n%s\nNext: %s\n", d.Hold.Message, d.Hold.Next)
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
				a.out.printf("No new attempt can begin: %s.\nNext: %s\n", m.Hold.Message, m.Hold.Next)
				return
			}
			a.out.printf("The work goes on under it.\nNext: orch status, or follow a plan with orch resume\n")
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
		return show(ctx, a, api.ReconcileCall, req, func(c work.Call) { a.out.table("", callRows([]work.Call{c})) })
	})
	cmd.Flags().StringVar(&req.Finding, "as", "", "the `FINDING`: executed, business_rejected or not_dispatched")
	cmd.Flags().StringVar(&req.Reason, "reason", "", "what you saw, as `TEXT` or -, for the audit file")
	return cmd
}
