package taskcontrol

import (
	"errors"
	"fmt"
)

// Category is the kind of a failure.
type Category string

// The kinds of failure.
const (
	CategoryTaskControl              Category = "task_control"
	CategoryInvalidRequest           Category = "invalid_request"
	CategoryUnsupported              Category = "unsupported"
	CategoryOutcomeUnknown           Category = "invocation_outcome_unknown"
	CategoryTransportUnavailable     Category = "transport_unavailable"
	CategoryCapabilityChanged        Category = "capability_changed"
	CategoryAuthorizationUnavailable Category = "authorization_unavailable"
	CategoryCancelled                Category = "cancelled"
	CategoryUnknownFailure           Category = "unknown_failure"
)

// Origin says who found a failure.
type Origin string

// The server, and this package.
const (
	OriginCore Origin = "core"
	OriginSDK  Origin = "sdk"
)

// Operation is the kind of call that failed.
type Operation string

// The kinds of call.
const (
	OpScope     Operation = "scope" // capabilities, snapshots, turns, the end of a run, and the session
	OpSearch    Operation = "search"
	OpInvoke    Operation = "invoke"
	OpResume    Operation = "resume"
	OpInspect   Operation = "inspect"
	OpAuthorize Operation = "authorize"
)

func (op Operation) dispatches() bool { return op == OpInvoke || op == OpResume }

// Action is what a host may do after a failure. None of them is a new invocation.
type Action string

// The next actions.
const (
	ActionNone               Action = "none"
	ActionCheckCompatibility Action = "check_compatibility"
	ActionInspectOriginal    Action = "inspect_original" // read the receipt
	ActionResumeOriginal     Action = "resume_original"  // resume the same id, and only on explicit intent
	ActionRestoreScope       Action = "restore_scope"    // verify the same connections again
	ActionRediscover         Action = "rediscover"
	ActionRetryDiscovery     Action = "retry_discovery"
	ActionReauthorize        Action = "reauthorize"
)

// Disposition sums up what became of a request.
type Disposition string

// The dispositions.
const (
	DefinitiveRejection Disposition = "definitive_rejection"
	AcceptedUnknown     Disposition = "accepted_unknown"
	RefreshRequired     Disposition = "refresh_required"
)

// Error is how a call fails. Its JSON holds no text from the server, and is safe to show to a model.
type Error struct {
	Schema       string      `json:"schema"`
	Category     Category    `json:"category"`
	Code         Code        `json:"code"`
	Origin       Origin      `json:"origin"`
	Operation    Operation   `json:"operation"`
	Dispatch     Dispatch    `json:"dispatch"` // of this request, not of an earlier one with the same id
	NextAction   Action      `json:"next_action"`
	Retryable    bool        `json:"retryable"` // permits NextAction only
	InvocationID string      `json:"invocation_id,omitempty"`
	Disposition  Disposition `json:"disposition,omitempty"`
	Message      string      `json:"message"`

	Status     int  `json:"-"` // the HTTP status, or 0 if there is none
	PublicCode Code `json:"-"` // the server's own code, which Code hides if it has no class
	cause      error
}

func (e *Error) Error() string {
	text := fmt.Sprintf("%s: %s: %s (dispatch: %s; next: %s)", e.Operation, e.Code, e.Message, e.Dispatch, e.NextAction)
	if field, ok := errors.AsType[*FieldError](e.cause); ok {
		return text + ": " + field.Error()
	}
	return text
}

// Unwrap gives the local cause, such as a [*FieldError], a network error, or an *Error that this one outranks.
func (e *Error) Unwrap() error { return e.cause }

// Feedback classifies a result in the state reconciliation_required, and is nil for any other.
func (r InvocationResult) Feedback(op Operation) *Error {
	if r.State != StateReconciliationRequired {
		return nil
	}
	e := attempt{op: op, invocationID: r.InvocationID, sent: true}.local(CodeReconciliationRequired, nil)
	e.Origin = OriginCore
	return e
}
