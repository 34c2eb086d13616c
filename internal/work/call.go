package work

import (
	"encoding/json"
	"fmt"
	"time"
)

// CallID is written as c12.
type CallID int64

func (id CallID) String() string { return fmt.Sprintf("c%d", int64(id)) }

// MarshalText writes the id as users see it.
func (id CallID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText is the reverse of MarshalText.
func (id *CallID) UnmarshalText(text []byte) error {
	*id = CallID(ParseID("c", string(text)))
	return nil
}

// CallState is what its caller is told of a Call.
type CallState string

// The states of a Call.
const (
	CallExecuted CallState = "executed"
	CallRejected CallState = "business_rejected" // its server answered with a failure
	CallAwaiting CallState = "awaiting_approval" // until a person decides, and then until it is resumed
	CallDenied   CallState = "denied"
	CallNotSent  CallState = "rejected_before_dispatch"
	CallRunning  CallState = "in_progress"
	CallUnknown  CallState = "reconciliation_required" // until a late answer, or the operator's word
)

// BudgetState is a write's share of its Mandate's budget. A read has none.
type BudgetState string

// The states of that share.
const (
	BudgetReserved BudgetState = "reserved"
	BudgetConsumed BudgetState = "consumed"
	BudgetReleased BudgetState = "released"
)

// PermitState is a Call's right to be sent, once.
type PermitState string

// The states of a permit.
const (
	PermitNone    PermitState = "none"
	PermitHeld    PermitState = "held"
	PermitSettled PermitState = "settled"
	PermitUnknown PermitState = "unknown"
)

// Approval is a person's word on a Call.
type Approval string

// The states of an Approval.
const (
	ApprovalNone    Approval = "none" // it needs none
	ApprovalPending Approval = "pending"
	ApprovalGiven   Approval = "approved"
	ApprovalDenied  Approval = "denied"
)

// Call is one invocation of an outside tool, through the gateway.
type Call struct {
	ID         CallID    `json:"id"`
	Mandate    string    `json:"mandate"`
	Caller     string    `json:"caller"`        // a host's session, a task, a Run's Chair or the operator
	Invocation string    `json:"invocation_id"` // its caller's own id for it
	Run        string    `json:"run,omitempty"`
	Server     string    `json:"server"`
	Tool       string    `json:"tool"`
	ReadOnly   bool      `json:"readonly"`
	At         time.Time `json:"at"`

	State     CallState   `json:"state"`
	Budget    BudgetState `json:"budget_state,omitempty"`
	Permit    PermitState `json:"permit_state"`
	Attempt   int         `json:"attempt"` // counts its permits
	Approval  Approval    `json:"approval"`
	Resumable bool        `json:"resumable,omitempty"` // it has not been sent, and a resume may send it
	Text      string      `json:"text,omitempty"`      // the start of its server's answer, or why there is none

	Unheard  bool   `json:"-"` // it may have acted, and its caller left without its outcome
	Task     int64  `json:"-"`
	Turn     string `json:"-"` // a host's run
	Revision string `json:"-"` // of the catalogue that a host had
	Contract string `json:"-"` // of its tool, when it was admitted
	Digest   string `json:"-"` // of its server, tool and arguments
}

// Name is the tool as users write it.
func (c Call) Name() string { return c.Server + "." + c.Tool }

// Counts is the Call's share of its Mandate's Counters.
func (c Call) Counts() (n Counters) {
	switch c.Budget {
	case BudgetReserved:
		n.WriteReserved = 1
	case BudgetConsumed:
		n.WriteConsumed = 1
	}
	if c.Permit == PermitHeld || c.Permit == PermitUnknown {
		n.ActivePermits = 1
	}
	return n
}

// End settles the Call for good. A write that was sent is consumed, whatever its server made of it.
func (c *Call) End(state CallState, text string) {
	if c.State, c.Text, c.Resumable = state, text, false; c.Permit != PermitNone {
		c.Permit = PermitSettled
	}
	switch {
	case c.ReadOnly:
	case state == CallExecuted || state == CallRejected:
		c.Budget = BudgetConsumed
	default:
		c.Budget, c.Unheard = BudgetReleased, false
	}
}

// Next is the operator's command that moves the Call on, or "".
func (c Call) Next() string {
	switch {
	case c.State == CallUnknown:
		return fmt.Sprintf("orch mandate reconcile %s --as executed|business_rejected|not_dispatched --reason TEXT", c.ID)
	case c.Resumable && c.Approval == ApprovalPending:
		return fmt.Sprintf("orch tool receipt %[1]s, then orch tool approve %[1]s or orch tool deny %[1]s", c.ID)
	case c.Resumable:
		return "orch tool resume " + c.ID.String()
	}
	return ""
}

// Offer is a Mandate's tool, as an agent is shown it.
type Offer struct {
	Name        string          `json:"name"` // as SERVER.TOOL
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"input_schema"`
	ReadOnly    bool            `json:"readonly"`
	Approval    bool            `json:"approval_required"`
}
