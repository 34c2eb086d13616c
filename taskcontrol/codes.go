package taskcontrol

import "net/http"

// Code names a failure.
type Code string

// ErrorBody is the body of every reply but a 200. Clients read only Error.
type ErrorBody struct {
	Error   Code   `json:"error"`
	Message string `json:"message"`
}

// Codes that a server sends about a Mandate.
const (
	CodeTaskRequired             Code = "TASK_REQUIRED"
	CodeTaskScopeBlocked         Code = "TASK_SCOPE_BLOCKED"
	CodeTaskMemberMismatch       Code = "TASK_MEMBER_MISMATCH"
	CodeTaskBindingConflict      Code = "TASK_BINDING_CONFLICT"
	CodeTaskPaused               Code = "TASK_PAUSED"
	CodeTaskCancelled            Code = "TASK_CANCELLED"
	CodeTaskExpired              Code = "TASK_EXPIRED"
	CodeTaskWriteBudgetExhausted Code = "TASK_WRITE_BUDGET_EXHAUSTED"
	CodeTaskConcurrencyExhausted Code = "TASK_CONCURRENCY_EXHAUSTED"
	CodeTaskToolNotAllowed       Code = "TASK_TOOL_NOT_ALLOWED"
	CodeTaskRunInactive          Code = "TASK_RUN_INACTIVE"
	CodeTaskRevisionConflict     Code = "TASK_REVISION_CONFLICT"
	CodeTaskNotFound             Code = "TASK_NOT_FOUND"
	CodeTaskInvalidInput         Code = "TASK_INVALID_INPUT"
	CodeTaskUnsupported          Code = "TASK_UNSUPPORTED"
	CodeTaskUnavailable          Code = "TASK_UNAVAILABLE"
	CodeTaskDispatchUncertain    Code = "TASK_DISPATCH_UNCERTAIN"
	CodeTaskRecordInvalid        Code = "TASK_RECORD_INVALID"
)

// The other codes of the agent endpoints.
const (
	CodeInvalidRequest           Code = "invalid_request"
	CodeInvalidRoute             Code = "invalid_route"
	CodeArgumentsTooLarge        Code = "arguments_too_large"
	CodePageContextTooLarge      Code = "page_context_too_large"
	CodeCapabilityChanged        Code = "capability_changed"
	CodeInvocationConflict       Code = "invocation_conflict"
	CodeInvocationNotFound       Code = "invocation_not_found"
	CodeInvocationRecordInvalid  Code = "invocation_record_invalid"
	CodeUnauthorized             Code = "unauthorized"
	CodeRouteNotAllowed          Code = "route_not_allowed"
	CodeAudienceNotAllowed       Code = "audience_not_allowed"
	CodeAgentDirectDisabled      Code = "agent_direct_disabled"
	CodeAgentClientDisabled      Code = "agent_client_disabled"
	CodeToolNotFound             Code = "tool_not_found"
	CodeRouteUnavailable         Code = "route_unavailable"
	CodeRunNotFound              Code = "run_not_found"
	CodeHubPaused                Code = "hub_paused"
	CodeAgentToolsUnavailable    Code = "agent_tools_unavailable"
	CodeTurnConflict             Code = "turn_conflict"
	CodeRunCompletionConflict    Code = "run_completion_conflict"
	CodeAssistantMessageConflict Code = "assistant_message_conflict"
	CodeAgentRuntimeUnavailable  Code = "agent_runtime_unavailable"
)

// Codes that a server sends and that have no class of their own: those of the token and admin endpoints, and faults.
const (
	CodeInvalidGrant           Code = "invalid_grant"
	CodeUnsupportedGrantType   Code = "unsupported_grant_type"
	CodeForbidden              Code = "forbidden"
	CodeTaskConflict           Code = "TASK_CONFLICT"
	CodeTaskControlConflict    Code = "TASK_CONTROL_CONFLICT"
	CodeAgentRunConflict       Code = "agent_run_conflict"
	CodeAgentToolInternalError Code = "agent_tool_internal_error"
)

// Codes that only the client raises.
const (
	CodeUnknownFailure           Code = "unknown_failure"
	CodeReconciliationRequired   Code = "reconciliation_required"
	CodeBindingChanged           Code = "agent_binding_changed"
	CodeAuthorizationUnavailable Code = "agent_authorization_unavailable"
	CodeTransportUnavailable     Code = "agent_transport_unavailable"
	CodeRequestTimeout           Code = "agent_request_timeout"
	CodeRequestCancelled         Code = "agent_request_cancelled"
	CodeSchemaUnsupported        Code = "agent_schema_unsupported"
	CodeInvalidResponse          Code = "agent_invalid_response"
	CodeStorageError             Code = "storage_error" // the credential store failed
)

// HTTPStatus is the status with which a server sends c. It is 500 for a code that no server sends.
func (c Code) HTTPStatus() int {
	switch c {
	case CodeTaskInvalidInput, CodeInvalidRequest, CodeInvalidRoute, CodeInvalidGrant, CodeUnsupportedGrantType:
		return http.StatusBadRequest
	case CodeUnauthorized:
		return http.StatusUnauthorized
	case CodeRouteNotAllowed, CodeAudienceNotAllowed, CodeAgentDirectDisabled, CodeAgentClientDisabled, CodeForbidden:
		return http.StatusForbidden
	case CodeTaskNotFound, CodeInvocationNotFound, CodeToolNotFound, CodeRouteUnavailable, CodeRunNotFound:
		return http.StatusNotFound
	case CodeTaskRequired, CodeTaskScopeBlocked, CodeTaskMemberMismatch, CodeTaskBindingConflict, CodeTaskPaused,
		CodeTaskCancelled, CodeTaskExpired, CodeTaskWriteBudgetExhausted, CodeTaskConcurrencyExhausted,
		CodeTaskToolNotAllowed, CodeTaskRunInactive, CodeTaskRevisionConflict, CodeTaskDispatchUncertain,
		CodeTaskRecordInvalid, CodeCapabilityChanged, CodeInvocationConflict, CodeTurnConflict, CodeRunCompletionConflict,
		CodeAssistantMessageConflict, CodeTaskConflict, CodeTaskControlConflict, CodeAgentRunConflict:
		return http.StatusConflict
	case CodeArgumentsTooLarge, CodePageContextTooLarge:
		return http.StatusRequestEntityTooLarge
	case CodeTaskUnsupported:
		return http.StatusNotImplemented
	case CodeTaskUnavailable, CodeInvocationRecordInvalid, CodeHubPaused, CodeAgentToolsUnavailable, CodeAgentRuntimeUnavailable:
		return http.StatusServiceUnavailable
	default:
		return http.StatusInternalServerError
	}
}
