package taskcontrol

import (
	"cmp"
	"encoding/json"
)

// InvokeRequest is the body of POST /tool-invocations.
type InvokeRequest struct {
	InvocationID       string          `json:"invocation_id"`
	Route              string          `json:"route"` // the workspace
	CapabilityRevision string          `json:"capability_revision"`
	AgentRunID         string          `json:"agent_run_id"`
	Tool               string          `json:"tool"`
	Arguments          json.RawMessage `json:"arguments"`
}

// Validate implements [Validator].
func (r InvokeRequest) Validate() error {
	return cmp.Or(
		hexField("invocation_id", r.InvocationID),
		workspaceField("route", r.Route),
		hexField("capability_revision", r.CapabilityRevision),
		uuidField("agent_run_id", r.AgentRunID),
		toolField("tool", r.Tool),
		object("arguments", r.Arguments, MaxArgumentsBytes, CodeArgumentsTooLarge),
	)
}

// ResumeRequest is the body of POST /tool-invocations/{hex64}/resume. A server also accepts no body at all.
type ResumeRequest struct{}

// Validate implements [Validator].
func (ResumeRequest) Validate() error { return nil }

// InvocationState is where a tool call stands.
type InvocationState string

// The states of a tool call.
const (
	StateExecuted               InvocationState = "executed"                 // the upstream reported success
	StateBusinessRejected       InvocationState = "business_rejected"        // the upstream answered with a failure
	StateAwaitingApproval       InvocationState = "awaiting_approval"        // waits for a person, then for a resume
	StateDenied                 InvocationState = "denied"                   // the person refused
	StateRejectedBeforeDispatch InvocationState = "rejected_before_dispatch" // provably not sent
	StateInProgress             InvocationState = "in_progress"
	StateReconciliationRequired InvocationState = "reconciliation_required" // may have been sent; never sent again
)

// RateLimit describes the rate that a call waits on. Waiting is not being out of budget.
type RateLimit struct {
	Level     string `json:"level"`
	Count     int64  `json:"count"`
	WindowSec int    `json:"window_sec"`
	Scope     string `json:"scope"`
	Source    string `json:"source"`
}

// The values of a [RateLimit]'s Level, Scope and Source.
const (
	RateLevelTool             = "tool"
	RateLevelProvider         = "provider"
	RateScope                 = "tool_provider_shared"
	RateSourceDeclaration     = "declaration"
	RateSourceToolOverride    = "tool_override"
	RateSourceProviderDefault = "provider_default"
	RateSourceProviderTotal   = "provider_total"
)

// Validate implements [Validator].
func (r RateLimit) Validate() error {
	return cmp.Or(
		oneOf("level", r.Level, RateLevelTool, RateLevelProvider),
		between("count", r.Count, 1, MaxInt),
		oneOf("window_sec", r.WindowSec, 1, 60, 3600, 86400),
		oneOf("scope", r.Scope, RateScope),
		oneOf("source", r.Source, RateSourceDeclaration, RateSourceToolOverride, RateSourceProviderDefault, RateSourceProviderTotal),
	)
}

// InvocationResult is the reply to an invoke or a resume.
type InvocationResult struct {
	SchemaVersion    string          `json:"schema_version"`
	InvocationID     string          `json:"invocation_id"`
	Route            string          `json:"route"`
	Tool             string          `json:"tool"`
	State            InvocationState `json:"state"`
	OK               bool            `json:"ok"`
	AutoRetryAllowed bool            `json:"auto_retry_allowed"`
	Text             string          `json:"text"`
	BusinessStatus   int             `json:"business_status,omitempty"`
	ApprovalID       int64           `json:"approval_id,omitempty"`
	RetryAfterMS     int64           `json:"retry_after_ms,omitempty"`
	RateLimit        *RateLimit      `json:"rate_limit,omitempty"`
}

// Final reports whether the call's state can no longer change.
func (r InvocationResult) Final() bool {
	return r.State == StateExecuted || r.State == StateBusinessRejected || r.State == StateDenied ||
		r.State == StateRejectedBeforeDispatch && !r.AutoRetryAllowed
}

// Validate implements [Validator].
func (r InvocationResult) Validate() error {
	waits := r.State == StateRejectedBeforeDispatch && r.AutoRetryAllowed
	return cmp.Or(
		oneOf("schema_version", r.SchemaVersion, SchemaInvocation),
		hexField("invocation_id", r.InvocationID),
		workspaceField("route", r.Route),
		toolField("tool", r.Tool),
		oneOf("state", r.State, StateExecuted, StateBusinessRejected, StateAwaitingApproval, StateDenied,
			StateRejectedBeforeDispatch, StateInProgress, StateReconciliationRequired),
		must(r.OK == (r.State == StateExecuted), "ok", "must be true exactly when the state is executed"),
		length("text", r.Text, 0, MaxResultText),
		between("business_status", cmp.Or(r.BusinessStatus, 100), 100, 599),
		between("approval_id", r.ApprovalID, 0, MaxInt),
		must(r.State != StateAwaitingApproval || r.ApprovalID > 0, "approval_id", "is required while awaiting approval"),
		between("retry_after_ms", r.RetryAfterMS, 0, MaxRetryAfterMS),
		must(waits || r.RetryAfterMS == 0 && r.RateLimit == nil, "retry_after_ms",
			"and rate_limit need rejected_before_dispatch with auto_retry_allowed"),
		optional("rate_limit", r.RateLimit),
	)
}

// InspectionCapabilities is the reply to GET /tool-invocations/inspection-capabilities.
type InspectionCapabilities struct {
	SchemaVersion string `json:"schema_version"`
	ReceiptSchema string `json:"receipt_schema"`
	ReadOnly      bool   `json:"read_only"`
}

// NewInspectionCapabilities is the one valid answer.
func NewInspectionCapabilities() InspectionCapabilities {
	return InspectionCapabilities{SchemaInspectionCapabilities, SchemaReceipt, true}
}

// Validate implements [Validator].
func (c InspectionCapabilities) Validate() error {
	return must(c == NewInspectionCapabilities(), "", "must offer read-only receipts of "+SchemaReceipt)
}

// Dispatch says whether something was sent.
type Dispatch string

// What is known of a dispatch.
const (
	NotDispatched     Dispatch = "not_dispatched"
	DispatchAttempted Dispatch = "attempted" // sent, with no proof of arrival
	DispatchUnknown   Dispatch = "unknown"
)

// ResultSource is where a receipt's result was read.
type ResultSource string

// The sources of a result.
const (
	SourceJob     ResultSource = "job"
	SourceJournal ResultSource = "journal"
	SourceNone    ResultSource = "none"
)

// ApprovalStatus is a person's decision on a call.
type ApprovalStatus string

// The statuses of an approval. An approved call still waits for a resume.
const (
	ApprovalNone     ApprovalStatus = "none"
	ApprovalPending  ApprovalStatus = "pending"
	ApprovalApproved ApprovalStatus = "approved"
	ApprovalDenied   ApprovalStatus = "denied"
)

// Approval is a receipt's account of a call's approval.
type Approval struct {
	Status     ApprovalStatus `json:"status"`
	ApprovalID int64          `json:"approval_id,omitempty"`
}

// Validate implements [Validator].
func (a Approval) Validate() error {
	return cmp.Or(
		oneOf("status", a.Status, ApprovalNone, ApprovalPending, ApprovalApproved, ApprovalDenied),
		between("approval_id", a.ApprovalID, 0, MaxInt),
		must((a.ApprovalID == 0) == (a.Status == ApprovalNone), "approval_id", "must be present exactly when the status is not none"),
	)
}

// JournalState is the state of a call's dispatch record.
type JournalState string

// The states of a dispatch record.
const (
	JournalAbsent           JournalState = "absent"
	JournalDispatching      JournalState = "dispatching"
	JournalResponseRecorded JournalState = "response_recorded"
	JournalCompleted        JournalState = "completed"
	JournalUncertain        JournalState = "uncertain"
	JournalEvidenceDegraded JournalState = "evidence_degraded"
	JournalUnknown          JournalState = "unknown"
)

// Receipt is the reply to GET /tool-invocations/{hex64}/receipt.
type Receipt struct {
	SchemaVersion              string            `json:"schema_version"`
	ReadOnly                   bool              `json:"read_only"`                    // of this GET: always true
	BusinessOperationPerformed bool              `json:"business_operation_performed"` // by this GET: always false
	InvocationID               string            `json:"invocation_id"`
	AgentRunID                 string            `json:"agent_run_id"`
	Route                      string            `json:"route"`
	Tool                       string            `json:"tool"`
	ObservedAt                 Time              `json:"observed_at"`
	Result                     *InvocationResult `json:"result"`
	ResultSource               ResultSource      `json:"result_source"`
	DispatchState              Dispatch          `json:"dispatch_state"`
	Approval                   Approval          `json:"approval"`
	JournalState               JournalState      `json:"journal_state"`
}

// Validate implements [Validator].
func (r Receipt) Validate() error {
	return cmp.Or(
		oneOf("schema_version", r.SchemaVersion, SchemaReceipt),
		must(r.ReadOnly, "read_only", "must be true"),
		must(!r.BusinessOperationPerformed, "business_operation_performed", "must be false"),
		hexField("invocation_id", r.InvocationID),
		uuidField("agent_run_id", r.AgentRunID),
		workspaceField("route", r.Route),
		toolField("tool", r.Tool),
		within("observed_at", r.ObservedAt.Validate()),
		oneOf("result_source", r.ResultSource, SourceJob, SourceJournal, SourceNone),
		must((r.Result == nil) == (r.ResultSource == SourceNone), "result_source", "must be none exactly when result is null"),
		oneOf("dispatch_state", r.DispatchState, NotDispatched, DispatchAttempted, DispatchUnknown),
		within("approval", r.Approval.Validate()),
		oneOf("journal_state", r.JournalState, JournalAbsent, JournalDispatching, JournalResponseRecorded,
			JournalCompleted, JournalUncertain, JournalEvidenceDegraded, JournalUnknown),
		optional("result", r.Result),
		r.agreesWithResult(),
	)
}

func (r Receipt) agreesWithResult() error {
	if r.Result == nil {
		return nil
	}
	if r.Result.InvocationID != r.InvocationID || r.Result.Route != r.Route || r.Result.Tool != r.Tool {
		return &FieldError{Field: "result", Problem: "must be of the receipt's own call"}
	}
	switch r.Result.State {
	case StateExecuted, StateBusinessRejected:
		return oneOf("dispatch_state", r.DispatchState, DispatchAttempted)
	case StateAwaitingApproval, StateDenied, StateRejectedBeforeDispatch:
		return oneOf("dispatch_state", r.DispatchState, NotDispatched)
	case StateReconciliationRequired:
		return oneOf("dispatch_state", r.DispatchState, DispatchAttempted, DispatchUnknown)
	default:
		return nil
	}
}
