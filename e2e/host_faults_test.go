package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"orch/e2e/upstreams"
	tc "orch/taskcontrol"
)

// The six families of faults after which a host must recover a call: RUN, ACK, UNK, NEW, AUTH and BIND.

func TestHostRUNStillRunning(t *testing.T) {
	h := newMandated(t)
	c := h.holdCall()
	c.inspect().is(tc.StateInProgress)
	c.invoke().is(tc.StateInProgress)
	c.resume().is(tc.StateInProgress)
	if len(c.first) > 0 {
		t.Error("the duplicates were answered only after the first request")
	}
	(<-c.first).is(tc.StateInProgress) // this is the one test that waits out the 10 s
	h.wantCounts(1, "1/0/1")
	c.release()
	c.inspect().is(tc.StateExecuted)
	h.wantCounts(1, "0/1/0")
}

func TestHostACKLostAcknowledgement(t *testing.T) {
	h := newMandated(t)
	c := h.a.call("write", `{"id":"w"}`)
	h.link.on("/tool-invocations", loseReply)
	if e := c.invoke().fails(tc.CodeTransportUnavailable); e.Disposition != tc.AcceptedUnknown {
		t.Errorf("got %+v", e)
	}
	h.link.mend()
	h.crashHub()
	for _, again := range []func() hostStep{c.inspect, c.resume, c.invoke} {
		wantText(t, again().is(tc.StateExecuted).Text, "wrote w")
	}
	h.wantCounts(1, "0/1/0")
}

func (h *hostRig) wantUnknownUntilReconciled(c hostCall, finding, counters string) {
	h.t.Helper()
	for range 2 {
		h.crashHub()
		for _, again := range []func() hostStep{c.inspect, c.resume, c.invoke} {
			again().is(tc.StateReconciliationRequired)
		}
	}
	h.wantCounts(1, "1/0/1")
	c.adminSays("reconcile", `"finding":"`+finding+`","reason":"I looked in the shop"`)
	if !c.resume().Final() || len(h.ledger().Invocations) != 1 {
		h.t.Error("the call is not settled, or there is another")
	}
	h.wantCounts(1, counters)
	wantText(h.t, h.auditFile(), "reconciled as "+finding+": I looked in the shop")
}

func TestHostUNKUpstreamDiesAfterItsEffect(t *testing.T) {
	h := newMandated(t)
	c := h.a.call("die", `{"id":"w","effect":true}`)
	c.invoke().is(tc.StateReconciliationRequired)
	h.wantUnknownUntilReconciled(c, "executed", "0/1/0")
}

func TestHostUNKUpstreamDiesBeforeItsEffect(t *testing.T) {
	h := newMandated(t)
	c := h.a.call("die", `{"id":"w"}`)
	c.invoke().is(tc.StateReconciliationRequired)
	h.wantUnknownUntilReconciled(c, "not_dispatched", "0/0/0")
}

func TestHostUNKHubKilledInFlight(t *testing.T) {
	h := newMandated(t)
	c := h.holdCall()
	h.wantUnknownUntilReconciled(c.hostCall, "business_rejected", "0/1/0")
	if e := (<-c.first).fails(tc.CodeTransportUnavailable); e.Disposition != tc.AcceptedUnknown {
		t.Errorf("got %+v", e)
	}
}

// newUnsent has a write that provably never reached the shop, which had forgotten the connection.
func newUnsent(t *testing.T) (*hostRig, hostCall) {
	h := newHosts(t)
	h.shop = upstreams.HTTP(t)
	h.pointShop(strings.Replace(h.shop.YAML("shop"), "[read]", "[read, forget]", 1))
	h.grantHosts()
	h.a.call("forget", `{}`).invoke().is(tc.StateExecuted)
	c := h.a.call("write", `{"id":"w"}`)
	if c.invoke().is(tc.StateRejectedBeforeDispatch).Final() || c.receipt().DispatchState != tc.NotDispatched {
		t.Error("the call cannot be resumed, or counts as sent")
	}
	h.wantCounts(0, "1/0/0")
	return h, c
}

func TestHostResumesWhatWasNotSent(t *testing.T) {
	h, c := newUnsent(t)
	c.resume().is(tc.StateExecuted)
	if h.wantCounts(1, "0/1/0"); h.lineOf(c).Attempt != 2 {
		t.Errorf("got %+v, want a second permit", h.lineOf(c))
	}
}

func TestHostNEWAfterAFinalRejection(t *testing.T) {
	h, old := newUnsent(t)
	old.adminSays("reconcile", `"finding":"not_dispatched","reason":"Give it up"`)
	h.a.call("write", `{"id":"w"}`).invoke().is(tc.StateExecuted)
	if !old.resume().is(tc.StateRejectedBeforeDispatch).Final() || !old.invoke().is(tc.StateRejectedBeforeDispatch).Final() {
		t.Error("the old id can still run")
	}
	h.wantCounts(1, "0/1/0")
}

func TestHostNEWWithTheSamePayload(t *testing.T) {
	h := newMandated(t)
	for range 2 {
		h.a.call("write", `{"id":"w"}`).invoke().is(tc.StateExecuted)
	}
	h.a.begin("t-2")
	h.b.begin("t-3")
	for _, m := range []*hostMember{h.a, h.b} { // neither a new turn nor another system has a budget of its own
		m.call("write", `{"id":"w"}`).invoke().fails(tc.CodeTaskWriteBudgetExhausted)
		m.call("read", `{}`).invoke().is(tc.StateExecuted)
	}
	h.wantCounts(2, "0/2/0")
}

func TestHostAUTHAccessTokenExpires(t *testing.T) {
	h := newHosts(t)
	h.a = h.addHost("a", "shop", "--access-ttl", "2s")
	h.grantHosts()
	c := h.a.call("write", `{}`)
	c.invoke().is(tc.StateExecuted)

	stale := h.a.credentials()
	stale.AccessExpiresAt = tc.NewTime(time.Now().Add(time.Hour)) // so that the SDK learns of it only from orch
	h.ok(h.store.Save(t.Context(), "a", stale))
	eventually(func() bool {
		status, _ := h.raw(stale.AccessToken, "GET", tc.AuthPrefix+"/session", "")
		return status == http.StatusUnauthorized
	})
	var refreshes atomic.Int32
	h.link.on("/token", func(*http.Response) error { refreshes.Add(1); return nil })
	c.inspect().is(tc.StateExecuted)
	if now := h.a.credentials(); refreshes.Load() != 1 || now.SessionID != stale.SessionID || now.RefreshToken == stale.RefreshToken {
		t.Errorf("%d refreshes gave %v", refreshes.Load(), now)
	}
	h.wantCounts(1, "0/1/0")
}

func TestHostAUTHMandateCancelled(t *testing.T) {
	h := newMandated(t)
	c := h.a.call("write", `{}`)
	c.invoke().is(tc.StateExecuted)
	h.must("orch", "mandate", "cancel", h.task)
	c.inspect().is(tc.StateExecuted)
	h.a.call("read", `{}`).invoke().fails(tc.CodeTaskCancelled)
	h.wantCounts(1, "0/1/0")
}

func TestHostAUTHAnotherMemberRevoked(t *testing.T) {
	h := newMandated(t)
	c := h.holdCall()
	wantText(t, h.must("orch", "host", "revoke", h.b.id()), h.task[:8]+" is blocked")
	if state := h.ledger().Task.State; state != tc.TaskBlocked {
		t.Errorf("before any request, the Mandate is %s", state)
	}
	c.inspect().fails(tc.CodeTaskScopeBlocked)
	h.a.call("read", `{}`).invoke().fails(tc.CodeTaskScopeBlocked)
	c.release()
	(<-c.first).is(tc.StateExecuted)
	h.wantCounts(1, "0/1/0")
}

func TestHostAUTHApprovedWhilePaused(t *testing.T) {
	h := newMandated(t)
	c := h.a.call("echo", `{}`)
	approval := c.invoke().is(tc.StateAwaitingApproval).ApprovalID
	h.must("orch", "mandate", "pause", h.task)
	h.must("orch", "tool", "approve", fmt.Sprint("c", approval))
	c.resume().fails(tc.CodeTaskPaused)
	if got := c.receipt().Approval; got != (tc.Approval{Status: tc.ApprovalApproved, ApprovalID: approval}) {
		t.Errorf("the approval is %+v", got)
	}
	h.wantCounts(0, "1/0/0")
}

func TestHostBINDSessionSwappedDuringRead(t *testing.T) {
	h := newMandated(t)
	c := h.a.call("write", `{}`)
	c.invoke().is(tc.StateExecuted)
	other := h.addHost("other", "shop").credentials()
	h.link.on("/receipt", func(*http.Response) error { return h.store.Save(t.Context(), "a", other) })
	c.inspect().fails(tc.CodeBindingChanged)
	h.wantCounts(1, "0/1/0")
}

func TestHostBINDAnotherSessionAsks(t *testing.T) {
	h := newMandated(t)
	c := h.a.call("write", `{}`)
	c.invoke().is(tc.StateExecuted)
	for _, c.m = range []*hostMember{h.b, h.addHost("other", "shop")} {
		c.inspect().fails(tc.CodeInvocationNotFound)
		c.resume().fails(tc.CodeInvocationNotFound)
	}
	h.wantCounts(1, "0/1/0")
}

func TestHostBINDToolPointedElsewhere(t *testing.T) {
	h := newMandated(t)
	sent, unsent := h.a.call("write", `{"id":"w"}`), h.a.call("echo", `{}`)
	sent.invoke().is(tc.StateExecuted)
	unsent.invoke().is(tc.StateAwaitingApproval)
	unsent.adminSays("decide", `"decision":"approve"`)

	elsewhere := upstreams.Stdio(t)
	h.pointShop(elsewhere.YAML("shop", "approve: [echo]"))
	for _, again := range []func() hostStep{sent.inspect, sent.resume, sent.invoke} {
		wantText(t, again().is(tc.StateExecuted).Text, "wrote w")
	}
	unsent.resume().fails(tc.CodeCapabilityChanged)
	h.a.call("read", `{}`).invoke().fails(tc.CodeCapabilityChanged)
	if calls, state := elsewhere.Calls(), h.ledger().Task.State; len(calls) > 0 || state != tc.TaskActive {
		t.Errorf("the new server got %v, and the Mandate is %s", calls, state)
	}
	h.must("orch", "mandate", "reconcile", h.lineOf(unsent).Job.String(), "--as", "not_dispatched", "--reason", "Its tool has moved")
	h.wantCounts(1, "0/1/0")
}
