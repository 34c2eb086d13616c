package api

import (
	"encoding/json"

	"orch/internal/fault"
	"orch/internal/work"
)

// Operations on the gateway.
var (
	ListOffers = define[OffersRequest, Offers](Info{
		Name: "tool_list", Roles: anyone,
		Summary: "List the outside tools of your Mandate; for the operator, those of every server",
	})
	CallTool = define[ToolRequest, CallReceipt](Info{
		Name: "tool_call", Roles: anyone, Effect: Changes, Repeatable: true,
		Summary: "Call an outside tool under your Mandate",
	})
	ShowCall = define[ReceiptRequest, CallReceipt](Info{
		Name: "call_receipt", Roles: anyone,
		Summary: "Show what became of a call; this executes nothing",
		Tools:   governed("Read what became of a call to an outside tool. This executes nothing."),
	})
	ResumeCall = define[CallRef, CallReceipt](Info{
		Name: "call_resume", Roles: anyone, Effect: Changes, Repeatable: true,
		Summary: "Send a call that was approved or held back",
		Tools:   governed("Send your call to an outside tool, once the user has approved it."),
	})
	DecideCall = define[DecideRequest, work.Call](Info{
		Name: "call_decide", Roles: operator, Effect: Changes,
		Summary: "Approve or deny a call",
	})
)

func governed(text string) []Tool {
	return []Tool{{For: Chair, Text: text, Governed: true}, {For: Worker, Text: text, Governed: true}}
}

// OffersRequest asks for the caller's tools or, from the operator, for a Mandate's.
type OffersRequest struct{ Granting }

// Offers is a list of outside tools.
type Offers struct {
	Tools []work.Offer `json:"tools"`
}

// ToolRequest calls an outside tool.
type ToolRequest struct {
	Granting
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments"`
}

// CallRef names a call.
type CallRef struct {
	Call string `json:"call" jsonschema:"Its id, such as c12"`
}

// CallID is the id that it names, or 0.
func (r CallRef) CallID() work.CallID { return work.CallID(work.ParseID("c", r.Call)) }

// ReceiptRequest reads a call.
type ReceiptRequest struct {
	CallRef
	Wait Duration `json:"wait,omitempty" jsonschema:"How long to wait for the user's word on it, such as 10m"`
}

// DecideRequest approves or denies a call.
type DecideRequest struct {
	CallRef
	Approve bool   `json:"approve"`
	Reason  string `json:"reason,omitempty"`
}

// CallReceipt is a call with its arguments and, if its server has answered, an MCP tool result.
type CallReceipt struct {
	work.Call
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Result    json.RawMessage `json:"result"`
}

// Problem is why the call has not been executed, or nil.
func (r CallReceipt) Problem() *fault.Error {
	name := "call " + r.ID.String() + " to " + r.Name()
	switch {
	case r.State == work.CallExecuted:
		return nil
	case r.State == work.CallUnknown:
		return fault.New(fault.CallUnknown, "%s may or may not have acted: %s", name, r.Text).
			Then("do not make it again; the user must look, and then run: %s", r.Next())
	case r.State == work.CallRunning:
		return fault.New(fault.Timeout, "%s is under way", name).Then("read its receipt later")
	case r.Resumable && r.Approval == work.ApprovalPending:
		return fault.New(fault.NeedsPerson, "%s has not been sent: it needs the user's approval", name).Then("once they have run `orch tool approve %s`, resume it", r.ID)
	case r.Resumable:
		return fault.New(fault.NeedsPerson, "%s has not been sent", name).Then("send it with `%s`", r.Next())
	case r.State == work.CallDenied:
		return fault.New(fault.Denied, "%s was not sent: %s", name, r.Text).Then("do not try it another way")
	}
	return fault.New(fault.Failed, "%s is %s: %s", name, r.State, r.Text).Then("mend the cause, then make a new call")
}
