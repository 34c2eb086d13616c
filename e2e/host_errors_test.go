package e2e

import (
	"net/http"
	"testing"
	"time"

	"github.com/google/uuid"

	tc "orch/taskcontrol"
)

// How the SDK classes what it is told. Where this hub never gives an answer, the link rewrites a real one.

func (h *hostRig) binding() *tc.TaskBinding { return h.a.turn.TaskBinding }

// wantUnsupported checks that, once the hub has been asked again, no Mandate is read and no turn is sent.
func (h *hostRig) wantUnsupported() {
	h.t.Helper()
	_, err := h.sdk.Task(h.t.Context(), h.a.conn, h.task, "conv:1")
	wantFeedback(h.t, wantCode(h.t, err, tc.CodeTaskUnsupported), tc.CategoryUnsupported, tc.NotDispatched, tc.ActionCheckCompatibility)
	_, err = h.a.tryTurn("t-2", h.binding())
	wantCode(h.t, err, tc.CodeTaskUnsupported)

	h.link.mend()
	other := turnInput("t-2")
	other.UserInput = "This would conflict, had that turn been sent"
	_, err = h.sdk.StartTurn(h.t.Context(), h.a.conn, other, tc.TurnOptions{TaskBinding: h.binding()})
	h.ok(err)
	h.wantCounts(0, "0/0/0")
}

func TestHostOldEndpointOrFutureSchema(t *testing.T) {
	h := newMandated(t)
	for _, fault := range []func(*http.Response) error{answering(404, ""), answering(405, ""), answering(501, ""), replacing(".v1", ".v2")} {
		h.link.on("/capabilities", fault)
		_, err := h.sdk.Capabilities(t.Context(), h.a.conn)
		wantCode(t, err, tc.CodeTaskUnsupported)
		h.wantUnsupported()
	}
}

func TestHostSupportedFalse(t *testing.T) {
	h := newMandated(t)
	h.link.on("/capabilities", replacing(`"supported":true`, `"supported":false`))
	got, err := h.sdk.Capabilities(t.Context(), h.a.conn)
	if h.ok(err); got.Supported || got.Mode != tc.ModeRequired {
		t.Errorf("got %+v", got)
	}
	h.wantUnsupported()
}

func TestHostUnavailableKeepsTheBinding(t *testing.T) {
	h := newMandated(t)
	before := h.a.credentials()
	h.link.on("", loseReply)
	_, err := h.verify()
	wantFeedback(t, wantCode(t, err, tc.CodeTransportUnavailable), tc.CategoryTransportUnavailable, tc.DispatchAttempted, tc.ActionRestoreScope)
	h.link.mend()

	mend := h.loseTable("host")
	_, err = h.verify()
	wantFeedback(t, wantCode(t, err, tc.CodeTaskUnavailable), tc.CategoryTransportUnavailable, tc.DispatchAttempted, tc.ActionRestoreScope)
	h.wantRefusal(503, tc.CodeTaskUnavailable, before.AccessToken, "GET", tc.AuthPrefix+"/session", "")
	h.wantRefusal(503, tc.CodeTaskUnavailable, "", "POST", tc.AuthPrefix+"/token", refreshBody(before))
	mend()

	if h.a.begin("t-2"); !h.a.credentials().Same(before) {
		t.Error("the credentials changed")
	}
	h.wantCounts(0, "0/0/0")
}

// Each refusal comes from the first gate that the call fails, and some of these calls fail several.
func TestHostTaskControlRefusals(t *testing.T) {
	h := newMandated(t, "--max-write-calls=1", "--max-concurrent-calls=1")
	refused := func(err error, code tc.Code) {
		t.Helper()
		e := wantCode(t, err, code)
		if wantFeedback(t, e, tc.CategoryTaskControl, tc.NotDispatched, tc.ActionNone); e.Code != code || e.Retryable || e.Status != http.StatusConflict {
			t.Errorf("got %+v", e)
		}
	}
	_, err := h.a.tryTurn("t-2", nil)
	refused(err, tc.CodeTaskRequired)
	_, err = h.a.tryTurn("t-2", new(tc.NewTaskBinding(h.task, tc.NewInvocationID())))
	refused(err, tc.CodeTaskBindingConflict)
	_, err = h.addHost("other", "shop").tryTurn("t-2", h.binding())
	refused(err, tc.CodeTaskMemberMismatch)

	h.b.begin("t-2")
	flying := h.holdCall()
	refused(h.b.call("write_many", `{}`).invoke().err, tc.CodeTaskToolNotAllowed)
	refused(h.b.call("write", `{}`).invoke().err, tc.CodeTaskWriteBudgetExhausted)
	refused(h.b.call("read", `{}`).invoke().err, tc.CodeTaskConcurrencyExhausted)
	flying.release()

	h.must("orch", "mandate", "pause", h.task)
	refused(h.b.call("write_many", `{}`).invoke().err, tc.CodeTaskPaused)
	_, err = h.a.tryTurn("t-3", h.binding())
	refused(err, tc.CodeTaskPaused)
	h.b.call("absent", `{}`).invoke().fails(tc.CodeToolNotFound)
	h.b.turn.CapabilityRevision = tc.NewInvocationID()
	h.b.call("absent", `{}`).invoke().fails(tc.CodeCapabilityChanged)
	h.must("orch", "mandate", "cancel", h.task)
	refused(h.a.call("read", `{}`).invoke().err, tc.CodeTaskCancelled)
	h.must("orch", "host", "revoke", h.a.id())
	refused(h.b.call("absent", `{}`).invoke().err, tc.CodeTaskScopeBlocked)
	h.wantCounts(1, "0/1/0")

	h.keep("a", "renew", h.a.id())
	h.task = decode[tc.Snapshot](t, h.admin("", h.creation("r-1", `"max_write_calls":1,"max_concurrent":1,"expires_at":"`+tc.NewTime(time.Now().Add(2*time.Second)).String()+`"`))).TaskID
	group, err := h.verify()
	h.ok(err)
	eventually(func() bool {
		_, err = h.a.tryTurn("t-4", &group.Binding)
		return err != nil
	})
	if refused(err, tc.CodeTaskExpired); h.ledger().Task.State != tc.TaskActive {
		t.Error("expiry changed the state")
	}
}

func TestHostMalformedSnapshot(t *testing.T) {
	h := newMandated(t)
	for old, with := range map[string]string{`"write_consumed":0`: `"write_consumed":3`, `"active_permits":0`: `"active_permits":3`, `"active"`: `"completed"`, `"policy"`: `"terms"`} {
		h.link.on(h.task, replacing(old, with))
		got, err := h.sdk.Task(t.Context(), h.a.conn, h.task, "conv:1")
		if wantCode(t, err, tc.CodeTaskRecordInvalid); got.TaskID != "" {
			t.Errorf("got %+v beside the error", got)
		}
	}
}

func TestHostNotFoundInactiveAndInvalid(t *testing.T) {
	h := newMandated(t)
	_, err := h.sdk.Task(t.Context(), h.a.conn, uuid.NewString(), "conv:1")
	missing := wantCode(t, err, tc.CodeTaskNotFound)
	_, err = h.sdk.CompleteRun(t.Context(), h.a.conn, h.a.turn.RunID, tc.CompleteRequest{AssistantMessageID: "m-2", Status: tc.RunFailed})
	h.ok(err)
	ended := h.a.call("write", `{}`).invoke().fails(tc.CodeTaskRunInactive)
	for status, e := range map[int]tc.Error{404: missing, 409: ended} {
		if e.Status != status || e.Category != tc.CategoryTaskControl {
			t.Errorf("got %+v, want %d", e, status)
		}
	}
	h.wantRefusal(400, tc.CodeTaskInvalidInput, h.a.credentials().AccessToken, "GET", tc.AgentPrefix+"/tasks/"+h.task, "")
	_, err = h.sdk.StartTurn(t.Context(), h.a.conn, map[string]string{"task_id": h.task}, tc.TurnOptions{})
	wantFeedback(t, wantCode(t, err, tc.CodeTaskInvalidInput), tc.CategoryInvalidRequest, tc.NotDispatched, tc.ActionNone)
	h.wantCounts(0, "0/0/0")
}

func TestHostUnknownOutcomeOutranksTaskErrors(t *testing.T) {
	h := newMandated(t)
	c := h.a.call("die", `{}`)
	c.invoke().is(tc.StateReconciliationRequired)
	for _, act := range [][]string{{"mandate", "pause", h.task}, {"mandate", "cancel", h.task}, {"host", "revoke", h.b.id()}} {
		h.must("orch", act...)
		c.invoke().is(tc.StateReconciliationRequired)
		e := *c.resume().is(tc.StateReconciliationRequired).Feedback(tc.OpResume)
		wantFeedback(t, e, tc.CategoryOutcomeUnknown, tc.DispatchAttempted, tc.ActionInspectOriginal)
	}
	h.wantCounts(1, "1/0/1")
}

func TestHostUncertainDispatchIsInspected(t *testing.T) {
	h := newMandated(t)
	c := h.a.call("write", `{}`)
	mend := h.loseTable("payload")
	unavailable := c.invoke().fails(tc.CodeTaskUnavailable)
	mend()
	h.wantCounts(0, "0/0/0") // nothing is sent that the ledger could not hold

	h.link.on("/tool-invocations", answering(409, `{"error":"TASK_DISPATCH_UNCERTAIN","message":""}`))
	for _, e := range []tc.Error{unavailable, c.invoke().fails(tc.CodeTaskDispatchUncertain)} {
		if wantFeedback(t, e, tc.CategoryOutcomeUnknown, tc.DispatchUnknown, tc.ActionInspectOriginal); e.InvocationID != c.ID || e.Retryable {
			t.Errorf("got %+v", e)
		}
	}
	c.inspect().is(tc.StateExecuted)
	h.wantCounts(1, "0/1/0")
}
