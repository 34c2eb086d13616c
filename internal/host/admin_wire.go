package host

import (
	"cmp"

	"orch/internal/api"
	"orch/internal/work"
	tc "orch/taskcontrol"
)

// The admin endpoints' types are not in package taskcontrol, which must hold no way to create or control a Mandate.

// AdminPrefix is the path of the admin endpoints.
const AdminPrefix = "/admin/api/agent-tasks"

// adminRequest is the part that each admin POST has.
type adminRequest struct {
	RequestID string `json:"request_id"`
}

func (r adminRequest) Validate() error {
	n := tc.UTF16Len(r.RequestID)
	return need(n >= 1 && n <= 128, "request_id", "must have 1 to 128 characters")
}

func need(ok bool, field, problem string) error {
	if ok {
		return nil
	}
	return &tc.FieldError{Field: field, Problem: problem}
}

type createRequest struct {
	adminRequest
	Members []work.Member `json:"members"`
	Policy  tc.Policy     `json:"policy"`
}

func (r createRequest) Validate() error {
	return cmp.Or(r.adminRequest.Validate(), need(len(r.Members) > 0, "members", "must not be empty"), r.Policy.Validate())
}

type controlRequest struct {
	adminRequest
	Revision int64       `json:"expected_revision"`
	Action   api.Control `json:"action"`
}

func (r controlRequest) Validate() error {
	return cmp.Or(r.adminRequest.Validate(), need(r.Revision > 0, "expected_revision", "must be at least 1"))
}

// callRequest is about one call.
type callRequest struct {
	adminRequest
	Session    string `json:"session_id"`
	Invocation string `json:"invocation_id"`
}

type reconcileRequest struct {
	callRequest
	Finding string `json:"finding"`
	Reason  string `json:"reason"`
}

type decideRequest struct {
	callRequest
	Decision string `json:"decision"`
	Reason   string `json:"reason,omitempty"`
}

func (r decideRequest) Validate() error {
	return cmp.Or(r.adminRequest.Validate(), need(r.Decision == "approve" || r.Decision == "deny", "decision", "must be approve or deny"))
}

// AdminView is a snapshot with all its members.
type AdminView struct {
	tc.Snapshot
	NoMember  *struct{}     `json:"member,omitempty"` // hides the snapshot's
	Members   []work.Member `json:"members"`
	CreatedAt tc.Time       `json:"created_at"`
	UpdatedAt tc.Time       `json:"updated_at"`
}

func (sc scope) adminView() AdminView {
	return AdminView{Snapshot: sc.snapshot(work.Member{}), Members: sc.members, CreatedAt: tc.NewTime(sc.CreatedAt), UpdatedAt: tc.NewTime(sc.UpdatedAt)}
}

// AdminList is a page of Mandates.
type AdminList struct {
	Items []AdminView `json:"items"`
	Next  *string     `json:"next_cursor"`
}

// AdminDetail is a Mandate with a page of its calls.
type AdminDetail struct {
	Task        AdminView   `json:"task"`
	Invocations []AdminCall `json:"invocations"`
	Next        *string     `json:"next_cursor"`
}

// AdminCall is a call's line in the ledger, with no arguments or result. An agent's call has no session or run.
type AdminCall struct {
	Session    *string           `json:"session_id"`
	Invocation string            `json:"invocation_id"`
	Run        *string           `json:"run_id"`
	Job        work.CallID       `json:"job_id"`
	Tool       string            `json:"tool"`
	ReadOnly   bool              `json:"readonly"`
	Budget     *work.BudgetState `json:"budget_state"`
	Permit     work.PermitState  `json:"permit_state"`
	Outcome    *string           `json:"outcome"`
	Terminal   bool              `json:"terminal"`
	Attempt    int               `json:"attempt"`
	ApprovalID *int64            `json:"approval_id"`
}

func adminCall(c work.Call) AdminCall {
	line := AdminCall{
		Invocation: c.Invocation, Run: orNull(c.Turn), Job: c.ID, Tool: c.Tool, ReadOnly: c.ReadOnly, Budget: orNull(c.Budget), Permit: c.Permit,
		Terminal: result(c).Final(), Attempt: c.Attempt, ApprovalID: orNull(approvalID(c)),
	}
	if c.Turn != "" {
		line.Session = &c.Caller
	}
	switch {
	case c.State == work.CallUnknown:
		line.Outcome = new("unknown")
	case c.State == work.CallExecuted || c.State == work.CallRejected:
		line.Outcome = new("confirmed_dispatched")
	case line.Terminal || c.Permit == work.PermitSettled:
		line.Outcome = new("confirmed_not_dispatched")
	}
	return line
}

func orNull[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}
