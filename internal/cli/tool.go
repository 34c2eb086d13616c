package cli

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"orch/internal/agent"
	"orch/internal/api"
	"orch/internal/fault"
	"orch/internal/work"
)

func (a *app) tools() *cobra.Command {
	return group("tool", "Outside tools, through the gateway", a.toolList(), a.toolCall(), a.toolReceipt(), a.toolResume(),
		a.toolDecide("approve", "Approve a call; nothing is sent until it is resumed"), a.toolDecide("deny", "Refuse a call for good"))
}

func (a *app) toolList() *cobra.Command {
	var req api.OffersRequest
	return mandateFlag(a.command(api.ListOffers.Info, "list", "orch tool list", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		return show(ctx, a, api.ListOffers, req, func(list api.Offers) {
			if len(list.Tools) == 0 {
				a.out.printf("There are no outside tools. Name servers under `tools` in ~/.config/orch/config.yaml, and grant them with --tool.\n")
				return
			}
			rows := []row{header("TOOL", "CLASS", "DESCRIPTION")}
			for _, t := range list.Tools {
				class := map[bool]string{true: "read", false: "write"}[t.ReadOnly] + map[bool]string{true: ", needs approval"}[t.Approval]
				rows = append(rows, row{t.Name, class, work.Headline(t.Description, 70)})
			}
			a.out.table("", rows)
		})
	}), &req.Granting, "only those of the Mandate `ID`")
}

func (a *app) toolCall() *cobra.Command {
	var req api.ToolRequest
	const example = `orch tool call tracker.issue_close '{"number": 41}'`
	return mandateFlag(a.command(api.CallTool.Info, "call SERVER.TOOL [JSON]", example, cobra.RangeArgs(1, 2), func(ctx context.Context, args []string) error {
		arguments := append(args, "{}")[1]
		if err := a.texts(&arguments); err != nil {
			return err
		}
		if req.Tool, req.Arguments = args[0], json.RawMessage(arguments); !json.Valid(req.Arguments) {
			return fault.New(fault.Usage, "the arguments are not valid JSON").Then(`write them as '{"name": "value"}'`)
		}
		return a.showOutcome(call(ctx, a, api.CallTool, req))
	}), &req.Granting, "for the operator, the `ID` of the Mandate to call under")
}

func (a *app) toolResume() *cobra.Command {
	return a.command(api.ResumeCall.Info, "resume CALL", "orch tool resume c12", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		return a.showOutcome(call(ctx, a, api.ResumeCall, api.CallRef{Call: args[0]}))
	})
}

// showOutcome prints what a tool answered, and exits 0 only if it was executed.
func (a *app) showOutcome(r api.CallReceipt, err error) error {
	if err != nil {
		return err
	}
	return a.finish(r, r.Problem(), func() {
		if r.State == work.CallExecuted {
			a.out.verbatim(answer(r) + "\n")
		}
	})
}

func answer(r api.CallReceipt) string {
	result := struct{ Content agent.Content }{agent.Content(r.Text)}
	agent.Decode(r.Result, &result)
	return string(result.Content)
}

func (a *app) toolReceipt() *cobra.Command {
	var req api.ReceiptRequest
	cmd := a.command(api.ShowCall.Info, "receipt CALL", "orch tool receipt c12", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		req.Call = args[0]
		return show(ctx, a, api.ShowCall, req, func(r api.CallReceipt) {
			a.out.printf("%s: %s\n", paint(bold, r.ID.String()), r.Name())
			a.facts(row{"state", paintCall(r.Call)}, row{"by", r.Caller}, row{"at", work.Moment(r.At)}, row{"mandate", work.ShortID(r.Mandate)}, row{"budget", r.Budget})
			arguments, _ := json.MarshalIndent(r.Arguments, "", "  ")
			a.out.printf("\n%s\n", paint(bold, "Arguments:"))
			if a.out.block("  ", string(arguments)); answer(r) != "" {
				a.out.printf("\n%s\n", paint(bold, "Answer:"))
				a.out.block("  ", answer(r))
			}
			if r.Resumable && r.Approval == work.ApprovalPending {
				a.out.printf("\nNext: orch tool approve %[1]s, or orch tool deny %[1]s\n", r.ID)
			} else if r.Next() != "" {
				a.out.printf("\nNext: %s\n", r.Next())
			}
		})
	})
	cmd.Flags().StringVar((*string)(&req.Wait), "wait", "", "wait up to this `DURATION` for its answer, or for the user's word on it")
	return cmd
}

func (a *app) toolDecide(verb, summary string) *cobra.Command {
	req := api.DecideRequest{Approve: verb == "approve"}
	cmd := a.command(api.DecideCall.Info, verb+" CALL", "orch tool "+verb+" c12", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		req.Call = args[0]
		if err := a.texts(&req.Reason); err != nil {
			return err
		}
		return show(ctx, a, api.DecideCall, req, func(c work.Call) {
			if a.out.table("", callRows([]work.Call{c})); c.Resumable {
				a.out.printf("Nothing has been sent. Its caller can resume it now, and so can you: %s\n", c.Next())
			}
		})
	})
	cmd.Short = summary
	cmd.Flags().StringVar(&req.Reason, "reason", "", "why, as `TEXT` or -, for its caller and the audit file")
	return cmd
}

func paintCall(c work.Call) painted {
	switch {
	case c.State == work.CallExecuted:
		return paint(green, string(c.State))
	case c.Resumable && c.Approval == work.ApprovalGiven:
		return paint(yellow, "approved, and not sent")
	case c.Next() != "" || c.State == work.CallRunning:
		return paint(yellow, string(c.State))
	}
	return paint(red, string(c.State))
}

func callRows(calls []work.Call) (rows []row) {
	for _, c := range calls {
		rows = append(rows, row{c.ID, c.Name(), paintCall(c), paint(dim, c.Caller)})
	}
	return rows
}

func (a *app) printOpenCalls(calls []work.Call) {
	var rows []row
	for _, c := range calls {
		rows = append(rows, row{c.ID, fmt.Sprintf("%s, by %s", c.Name(), c.Caller), paintCall(c)}, row{"", paint(dim, c.Next())})
	}
	if len(rows) > 0 {
		a.out.printf("\n%s\n", paint(bold, "Calls that wait:"))
	}
	for _, r := range rows {
		a.out.table("  ", []row{r})
	}
}
