package cli

import (
	"context"
	"encoding/json"

	"github.com/spf13/cobra"

	"orch/internal/agent"
	"orch/internal/api"
	"orch/internal/console"
	"orch/internal/fault"
	"orch/internal/render"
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
				a.out.Printf("There are no outside tools. Name servers under `tools` in ~/.config/orch/config.yaml, and grant them with --tool.\n")
				return
			}
			rows := []console.Row{console.Header("TOOL", "CLASS", "DESCRIPTION")}
			for _, t := range list.Tools {
				class := map[bool]string{true: "read", false: "write"}[t.ReadOnly] + map[bool]string{true: ", needs approval"}[t.Approval]
				rows = append(rows, console.Row{t.Name, class, work.Headline(t.Description, 70)})
			}
			a.out.Table("", rows)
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
			a.out.Verbatim(answer(r) + "\n")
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
			a.out.Printf("%s: %s\n", console.Bold.Paint(r.ID.String()), r.Name())
			a.facts(console.Row{"state", render.CallState(r.Call)}, console.Row{"by", r.Caller}, console.Row{"at", work.Moment(r.At)}, console.Row{"mandate", work.ShortID(r.Mandate)}, console.Row{"budget", r.Budget})
			arguments, _ := json.MarshalIndent(r.Arguments, "", "  ")
			a.out.Printf("\n%s\n", console.Bold.Paint("Arguments:"))
			if a.out.Block("  ", string(arguments)); answer(r) != "" {
				a.out.Printf("\n%s\n", console.Bold.Paint("Answer:"))
				a.out.Block("  ", answer(r))
			}
			if r.Resumable && r.Approval == work.ApprovalPending {
				a.out.Printf("\nNext: orch tool approve %[1]s, or orch tool deny %[1]s\n", r.ID)
			} else if r.Next() != "" {
				a.out.Printf("\nNext: %s\n", r.Next())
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
			if a.out.Table("", callRows([]work.Call{c})); c.Resumable {
				a.out.Printf("Nothing has been sent. Its caller can resume it now, and so can you: %s\n", c.Next())
			}
		})
	})
	cmd.Short = summary
	cmd.Flags().StringVar(&req.Reason, "reason", "", "why, as `TEXT` or -, for its caller and the audit file")
	return cmd
}

func callRows(calls []work.Call) (rows []console.Row) {
	for _, c := range calls {
		rows = append(rows, console.Row{c.ID, c.Name(), render.CallState(c), console.Dim.Paint(c.Caller)})
	}
	return rows
}
