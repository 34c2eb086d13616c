package taskcontrol

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

const (
	final        = " false definitive_rejection"
	again        = " true definitive_rejection"
	resumeDoubt  = "invocation_outcome_unknown attempted resume_original true accepted_unknown"
	inspectDoubt = "invocation_outcome_unknown attempted inspect_original false accepted_unknown"
	inspectBlind = "invocation_outcome_unknown unknown inspect_original false accepted_unknown"
	refusedTask  = "task_control not_dispatched none" + final
	changed      = "agent_binding_changed sdk authorization_unavailable not_dispatched restore_scope" + again
	unsupported  = "TASK_UNSUPPORTED sdk unsupported not_dispatched check_compatibility" + final
	noAuth       = "agent_authorization_unavailable sdk authorization_unavailable not_dispatched reauthorize" + final
)

func TestServerCodes(t *testing.T) {
	type at = map[string]string // from an endpoint to the feedback there
	everywhere := func(want string) at { return at{"turn": want, "invoke": want, "resume": want} }
	unlessResume := func(class, next string) at {
		return at{"turn": class + next + final, "invoke": class + next + final, "resume": class + "inspect_original" + final}
	}
	rows := []struct {
		name    string
		codes   map[int]string
		unnamed bool // reported as unknown_failure
		want    at
	}{
		{"scope refusals", map[int]string{409: "TASK_REQUIRED TASK_SCOPE_BLOCKED TASK_MEMBER_MISMATCH TASK_BINDING_CONFLICT"}, false, everywhere(refusedTask)},
		{"gates", map[int]string{409: "TASK_PAUSED TASK_CANCELLED TASK_EXPIRED TASK_WRITE_BUDGET_EXHAUSTED TASK_CONCURRENCY_EXHAUSTED TASK_TOOL_NOT_ALLOWED TASK_RUN_INACTIVE TASK_REVISION_CONFLICT"}, false, everywhere(refusedTask)},
		{"not found is not an old hub", map[int]string{404: "TASK_NOT_FOUND"}, false, at{"task": refusedTask, "caps": refusedTask}},
		{"invalid input", map[int]string{400: "TASK_INVALID_INPUT invalid_request invalid_route", 413: "arguments_too_large"}, false, unlessResume("invalid_request not_dispatched ", "none")},
		{"page context", map[int]string{413: "page_context_too_large"}, false, at{"turn": "invalid_request attempted none" + final}},
		{"unsupported", map[int]string{501: "TASK_UNSUPPORTED"}, false, unlessResume("unsupported not_dispatched ", "check_compatibility")},
		{"dispatch uncertain", map[int]string{503: "TASK_UNAVAILABLE", 409: "TASK_DISPATCH_UNCERTAIN"}, false, at{"invoke": inspectBlind, "resume": inspectBlind}},
		{"unavailable elsewhere", map[int]string{503: "TASK_UNAVAILABLE"}, false, at{
			"caps": "transport_unavailable attempted restore_scope" + again, "task": "transport_unavailable attempted restore_scope" + again,
			"receipt": "transport_unavailable attempted inspect_original" + again, "search": "transport_unavailable attempted retry_discovery" + again}},
		{"record invalid", map[int]string{409: "TASK_RECORD_INVALID"}, false, at{"task": "task_control attempted none" + final, "invoke": resumeDoubt, "resume": resumeDoubt}},
		{"capability changed", map[int]string{409: "capability_changed"}, false, at{
			"invoke": "capability_changed not_dispatched rediscover true refresh_required", "resume": "capability_changed not_dispatched inspect_original false refresh_required"}},
		{"invocation conflict", map[int]string{409: "invocation_conflict"}, false, at{"invoke": inspectDoubt, "resume": inspectDoubt}},
		{"no record", map[int]string{404: "invocation_not_found", 503: "invocation_record_invalid"}, false, at{
			"receipt": "invocation_outcome_unknown attempted inspect_original" + final, "resume": resumeDoubt}},
		{"unauthorized", map[int]string{401: "unauthorized"}, true, unlessResume("authorization_unavailable not_dispatched ", "reauthorize")},
		{"forbidden", map[int]string{403: "route_not_allowed audience_not_allowed agent_direct_disabled agent_client_disabled"}, false, unlessResume("authorization_unavailable not_dispatched ", "reauthorize")},
		{"nothing to call", map[int]string{404: "tool_not_found route_unavailable run_not_found", 503: "hub_paused agent_tools_unavailable"}, false, unlessResume("unknown_failure not_dispatched ", "none")},
		{"run conflicts", map[int]string{409: "turn_conflict run_completion_conflict assistant_message_conflict", 503: "agent_runtime_unavailable"}, false, at{
			"turn": "unknown_failure attempted none" + final, "complete": "unknown_failure attempted none" + final}},
		{"any other code", map[int]string{409: "agent_run_conflict", 500: "agent_tool_internal_error new_code agent_binding_changed"}, true, at{
			"task": "unknown_failure attempted none" + final, "invoke": resumeDoubt, "resume": resumeDoubt}},
	}
	operations := map[string]Operation{"caps": OpScope, "task": OpScope, "turn": OpScope, "complete": OpScope,
		"invoke": OpInvoke, "resume": OpResume, "receipt": OpInspect, "search": OpSearch}
	for _, row := range rows {
		t.Run(row.name, func(t *testing.T) {
			h := newHub(t)
			for status, codes := range row.codes {
				for code := range strings.FieldsSeq(codes) {
					equal(t, Code(code).HTTPStatus(), status)
					reported := code
					if row.unnamed {
						reported = "unknown_failure"
					}
					for name, want := range row.want {
						h.on(name, refuse(status, Code(code)))
						e := fails(t, h.do(name), reported+" core "+want)
						equal(t, e.Status, status)
						equal(t, e.PublicCode, Code(code))
						equal(t, e.Operation, operations[name])
						equal(t, e.InvocationID == callID, name == "invoke" || name == "resume" || name == "receipt")
						h.on(name, answer(200, routes[name].reply))
					}
				}
			}
		})
	}
}

func TestLocalCodes(t *testing.T) {
	const (
		outage     = "TASK_UNAVAILABLE sdk transport_unavailable not_dispatched restore_scope" + again
		badRecord  = "TASK_RECORD_INVALID sdk " + refusedTask
		badReply   = "agent_invalid_response sdk unknown_failure not_dispatched none" + final
		badResult  = "agent_invalid_response sdk " + resumeDoubt
		badEcho    = "TASK_BINDING_CONFLICT sdk " + refusedTask
		notMine    = "TASK_MEMBER_MISMATCH sdk " + refusedTask
		foreign    = "agent_schema_unsupported sdk unsupported not_dispatched check_compatibility" + final
		noNetwork  = "agent_transport_unavailable sdk transport_unavailable attempted "
		otherScope = hex16 + hex16 + hex16 + "ffffffffffffffff"
	)
	with := func(text string, pairs ...string) http.HandlerFunc { return answer(200, edit(text, pairs...)) }
	rows := []struct {
		name, call, at string
		handler        http.HandlerFunc
		want           string
	}{
		{"old hub 404", "turn", "caps", refuse(404, "not_found"), unsupported},
		{"old hub 405", "turn", "caps", answer(405, ""), unsupported},
		{"old hub 501", "turn", "caps", answer(501, "<html>"), unsupported},
		{"future capabilities", "turn", "caps", with(capsJSON, "capabilities.v1", "capabilities.v2"), unsupported},
		{"future task schema", "turn", "caps", with(capsJSON, "task.v1", "task.v2"), unsupported},
		{"future snapshot", "task", "task", with(taskJSON, "task.v1", "task.v2"), unsupported},
		{"supported false stops a turn", "turn", "caps", with(capsJSON, `"supported":true`, `"supported":false`), unsupported},
		{"supported false stops a read", "task", "caps", with(capsJSON, `"supported":true`, `"supported":false`), unsupported},
		{"bare 5xx from capabilities", "turn", "caps", answer(502, ""), outage},
		{"bare 5xx from the snapshot", "task", "task", answer(500, ""), outage},
		{"bare 429", "invoke", "invoke", answer(429, ""), "unknown_failure core " + resumeDoubt},
		{"supported without receipts", "caps", "caps", with(capsJSON, `"inspect_invocation":true`, `"inspect_invocation":false`), badRecord},
		{"snapshot over budget", "task", "task", with(taskJSON, `"write_reserved":0`, `"write_reserved":5`), badRecord},
		{"snapshot over concurrency", "task", "task", with(taskJSON, `"active_permits":0`, `"active_permits":3`), badRecord},
		{"snapshot without a limit", "task", "task", with(taskJSON, `"max_write_calls":5,`, ``), badRecord},
		{"snapshot completed", "task", "task", with(taskJSON, `"active"`, `"completed"`), badRecord},
		{"snapshot revision ahead", "task", "task", with(taskJSON, `"revision":1`, `"revision":5`), badRecord},
		{"snapshot as permission", "task", "task", with(taskJSON, `permission":false`, `permission":true`), badRecord},
		{"snapshot wildcard", "task", "task", with(taskJSON, `"list"`, `"*"`), badRecord},
		{"snapshot too large", "task", "task", answer(200, taskJSON+strings.Repeat(" ", MaxResponseBytes)), badRecord},
		{"snapshot of another task", "task", "task", with(taskJSON, taskID, runID), badEcho},
		{"snapshot of another session", "task", "task", with(taskJSON, sessionA, sessionB), notMine},
		{"snapshot of another app", "task", "task", with(taskJSON, "orch-agent", "other"), notMine},
		{"snapshot of another workspace", "task", "task", with(taskJSON, "shop", "stock"), notMine},
		{"snapshot of another conversation", "task", "task", with(taskJSON, "conv-7", "conv-8"), notMine},
		{"echo missing", "turn", "turn", with(turnJSON, `"task_binding":`+bindingJSON+",", ""), badEcho},
		{"echo different", "turn", "turn", with(turnJSON, `hash":"`+scope, `hash":"`+otherScope), badEcho},
		{"echo malformed", "turn", "turn", with(turnJSON, bindingJSON, "{}"), badEcho},
		{"turn repeats a tool", "turn", "turn", with(turnJSON, toolJSON, toolJSON+","+toolJSON), badReply},
		{"turn with a bad tool schema", "turn", "turn", with(turnJSON, `"object"`, `"array"`), badReply},
		{"completion of another run", "complete", "complete", with(endJSON, runID, taskID), badReply},
		{"no receipts for a turn", "turn", "inspect", answer(404, ""), foreign},
		{"no receipts", "receipt", "inspect", refuse(404, CodeInvocationNotFound), foreign},
		{"future receipt", "receipt", "receipt", with(receiptJSON, "receipt.v1", "receipt.v2"), foreign},
		{"future result", "invoke", "invoke", with(resultJSON, ".v1", ".v2"), "agent_schema_unsupported sdk invocation_outcome_unknown unknown resume_original true accepted_unknown"},
		{"receipt that acted", "receipt", "receipt", with(receiptJSON, `performed":false`, `performed":true`), badReply},
		{"receipt of another run", "receipt", "receipt", with(receiptJSON, runID, taskID), badReply},
		{"receipt with no source", "receipt", "receipt", with(receiptJSON, `"job"`, `"none"`), badReply},
		{"receipt against its result", "receipt", "receipt", with(receiptJSON, `"attempted"`, `"not_dispatched"`), badReply},
		{"receipt with no approval id", "receipt", "receipt", with(receiptJSON, `"status":"none"`, `"status":"pending"`), badReply},
		{"result not JSON", "invoke", "invoke", answer(200, "ok"), badResult},
		{"result of another call", "resume", "resume", with(resultJSON, callID, scope), badResult},
		{"result of another tool", "invoke", "invoke", with(resultJSON, "add_picture", "list"), badResult},
		{"result ok but denied", "invoke", "invoke", with(resultJSON, "executed", "denied"), badResult},
		{"result with a stray delay", "invoke", "invoke", with(resultJSON, `"ok"`, `"retry_after_ms":5,"ok"`), badResult},
		{"202 is no success", "invoke", "invoke", answer(202, resultJSON), "unknown_failure core " + resumeDoubt},
		{"network lost is not unsupported", "turn", "caps", hangUp, noNetwork + "restore_scope" + again},
		{"network lost on inspect", "receipt", "receipt", hangUp, noNetwork + "inspect_original" + again},
		{"network lost on search", "search", "search", hangUp, noNetwork + "retry_discovery" + again},
	}
	for _, row := range rows {
		t.Run(row.name, func(t *testing.T) {
			h := newHub(t)
			h.on(row.at, row.handler)
			fails(t, h.do(row.call), row.want)
			log := h.take()
			equal(t, log[len(log)-1].name, row.at) // nothing follows a failure
		})
	}
}

func TestReconciliationRequiredIsAnUnknownOutcome(t *testing.T) {
	h := newHub(t)
	h.on("invoke", answer(200, edit(resultJSON, `"executed","ok":true`, `"reconciliation_required","ok":false`)))
	result, err := h.Invoke(t.Context(), h.conn, invocation, scope, nil)
	ok(t, err)
	equal(t, result.Final(), false)
	equal(t, fails(t, result.Feedback(OpInvoke), "reconciliation_required core "+inspectDoubt).InvocationID, callID)
}

func TestTimeout(t *testing.T) {
	h := newHub(t)
	h.reopen(h.memory, Options{Timeout: time.Millisecond, Transport: transport(func(r *http.Request) (*http.Response, error) {
		<-r.Context().Done()
		return nil, errors.New("gave up")
	})})
	equal(t, fails(t, h.do("invoke"), "agent_request_timeout sdk "+resumeDoubt).Status, 408)
	fails(t, h.do("caps"), "agent_request_timeout sdk transport_unavailable attempted restore_scope"+again)
}

func TestCancellation(t *testing.T) {
	for name, want := range map[string]string{"invoke": resumeDoubt, "caps": "cancelled attempted none" + final} {
		h := newHub(t)
		ctx, cancel := context.WithCancel(t.Context())
		h.on(name, func(_ http.ResponseWriter, r *http.Request) { cancel(); <-r.Context().Done() })
		err := h.doIn(ctx, name)
		equal(t, fails(t, err, "agent_request_cancelled sdk "+want).Status, 499)
		equal(t, errors.Is(err, context.Canceled), true)
		fails(t, h.doIn(ctx, name), "agent_request_cancelled sdk cancelled not_dispatched none"+final)
		h.saw(name)
	}
}

func TestNoConnectionIsNotDispatched(t *testing.T) {
	h := newHub(t)
	h.reopen(h.memory, Options{Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("refused")
	}}})
	fails(t, h.do("invoke"), "agent_transport_unavailable sdk transport_unavailable not_dispatched restore_scope"+again)
}

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }
