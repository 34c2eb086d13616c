package e2e

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	tc "orch/taskcontrol"
)

// What is counted, and what is kept when something goes wrong.

func TestHostBatchIsOneWrite(t *testing.T) {
	h := newMandated(t, "--max-write-calls=21")
	batch := h.a.call("write_many", `{"items":[1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20]}`)
	wantText(t, batch.invoke().is(tc.StateExecuted).Text, "wrote 20 items")
	h.wantCounts(1, "0/1/0")
	for range 19 {
		h.a.call("write", `{}`).invoke().is(tc.StateExecuted)
	}
	h.a.call("reject", `{}`).invoke().is(tc.StateBusinessRejected) // it counts, though nothing succeeded
	h.wantCounts(21, "0/21/0")
}

func TestHostZeroIsReadOnlyAndNullIsUnlimited(t *testing.T) {
	h := newMandated(t, "--max-write-calls=0")
	wantText(t, h.admin("/"+h.task, ""), `"max_write_calls":0`)
	h.a.call("write", `{}`).invoke().fails(tc.CodeTaskWriteBudgetExhausted)
	h.a.call("read", `{}`).invoke().is(tc.StateExecuted)
	h.wantCounts(0, "0/0/0")

	h.task = decode[tc.Snapshot](t, h.admin("", h.creation("r-1", `"max_write_calls":null,"max_concurrent":1,"expires_at":null`))).TaskID
	wantText(t, h.admin("/"+h.task, ""), `"max_write_calls":null`)
	h.a.begin("t-2")
	for range 3 {
		h.a.call("write", `{}`).invoke().is(tc.StateExecuted)
	}
	h.wantCounts(3, "0/3/0")
}

func TestHostPauseStopsOnlyNewPermits(t *testing.T) {
	h := newMandated(t)
	flying, asked := h.holdCall(), h.a.call("echo", `{}`)
	asked.invoke().is(tc.StateAwaitingApproval)
	h.must("orch", "mandate", "pause", h.task)
	asked.adminSays("decide", `"decision":"approve"`)
	flying.release()
	flying.inspect().is(tc.StateExecuted)
	asked.invoke().fails(tc.CodeTaskPaused)

	h.must("orch", "mandate", "resume", h.task)
	before := h.ledger().Task.LedgerSequence
	if asked.inspect().is(tc.StateAwaitingApproval); h.ledger().Task.LedgerSequence != before {
		t.Error("reading a receipt changed the ledger")
	}
	h.wantCounts(1, "1/1/0")
	asked.resume().is(tc.StateExecuted)
	h.wantCounts(2, "0/2/0")
}

func TestHostLateResultAfterCancel(t *testing.T) {
	h := newMandated(t)
	c := h.holdCall()
	h.must("orch", "mandate", "cancel", h.task)
	h.wantCounts(1, "1/0/1")
	c.release()
	c.inspect().is(tc.StateExecuted)
	if d := h.ledger(); d.Task.State != tc.TaskCancelled || len(d.Invocations) != 1 {
		t.Errorf("got %+v, want the one call of a cancelled Mandate", d)
	}
	h.wantCounts(1, "0/1/0")
}

func TestHostNetworkLostAfterWrite(t *testing.T) {
	h := newMandated(t)
	c := h.a.call("write", `{}`)
	c.invoke()
	h.link.on("", loseReply)
	if e := c.invoke().fails(tc.CodeTransportUnavailable); e.InvocationID != c.ID || e.Category != tc.CategoryOutcomeUnknown {
		t.Errorf("got %+v", e)
	}
	if e := c.inspect().fails(tc.CodeTransportUnavailable); e.NextAction != tc.ActionInspectOriginal {
		t.Errorf("got %+v", e)
	}
	h.link.mend()
	if r := c.receipt(); r.AgentRunID != h.a.turn.RunID || r.DispatchState != tc.DispatchAttempted || !r.Result.OK {
		t.Errorf("got %+v", r)
	}
	c.arguments = []byte(`{"id":"other"}`)
	c.invoke().fails(tc.CodeInvocationConflict)
	h.wantCounts(1, "0/1/0")
}

func (h *hostRig) wantGroupError(blocked bool) {
	h.t.Helper()
	group, err := h.verify()
	if e, ok := errors.AsType[*tc.GroupError](err); !ok || e.Blocked != blocked || group.Snapshots != nil {
		h.t.Fatalf("got %+v and %v, want blocked to be %t", group, err, blocked)
	}
}

func TestHostMemberRevokedOrRebound(t *testing.T) {
	h := newMandated(t)
	h.link.on("", loseReply)
	h.wantGroupError(false)
	h.link.mend()
	h.must("orch", "host", "edit", h.b.id(), "--label", "A label is no identity")

	for i, fault := range []struct{ harm, repair func() }{
		{func() { h.must("orch", "host", "revoke", h.b.id()) }, func() { h.keep("b", "renew", h.b.id()) }},
		{func() { h.must("orch", "host", "edit", h.b.id(), "--on-behalf-of", "mei") }, func() { h.must("orch", "host", "edit", h.b.id(), "--on-behalf-of", "operator") }},
	} {
		h.a.begin(fmt.Sprint("t-", i))
		fault.harm()
		h.wantGroupError(true)
		h.a.call("write", `{}`).invoke().fails(tc.CodeTaskScopeBlocked)
		fault.repair()
		h.a.call("write", `{}`).invoke().fails(tc.CodeTaskScopeBlocked) // a repair alone is not enough
		h.must("orch", "mandate", "pause", h.task)
		h.must("orch", "mandate", "resume", h.task)
		h.a.call("write", `{}`).invoke().is(tc.StateExecuted)
	}
	h.wantCounts(2, "0/2/0")
	wantText(t, h.auditFile(), "host add", "host revoke", "host renew", "host edit")

	c := h.a.call("read", `{}`)
	c.invoke().is(tc.StateExecuted)
	h.must("orch", "host", "edit", h.a.id(), "--on-behalf-of", "mei")
	c.resume().fails(tc.CodeTaskScopeBlocked) // what it read is not the new identity's to see
}

func TestHostRevokingStopsTheMandatesWorkers(t *testing.T) {
	h := newMandated(t)
	h.must("orch", "dispatch", "--name", "idle", "--mandate", h.task, "--command", `echo $$ > "$WORK/pid"; exec sleep 300`)
	if !eventually(func() bool { return h.run("sh", "-c", `kill -0 "$(cat "$WORK/pid")"`).exit == 0 }) {
		t.Fatal("the worker never started")
	}
	h.must("orch", "host", "revoke", h.b.id())
	if !eventually(func() bool { return h.run("sh", "-c", `kill -0 "$(cat "$WORK/pid")"`).exit != 0 }) {
		t.Error("the worker goes on")
	}
}

func TestHostRefusedAtThePermitKeepsItsReservation(t *testing.T) {
	h := newMandated(t, "--max-write-calls=2", "--max-concurrent-calls=1")
	flying, next := h.holdCall(), h.a.call("write", `{}`)
	next.invoke().fails(tc.CodeTaskConcurrencyExhausted)
	next.resume().fails(tc.CodeTaskConcurrencyExhausted)
	h.wantCounts(1, "2/0/1")
	flying.release()
	h.a.call("write", `{}`).invoke().fails(tc.CodeTaskWriteBudgetExhausted)

	_, err := h.sdk.CompleteRun(t.Context(), h.a.conn, next.RunID, tc.CompleteRequest{AssistantMessageID: "m-2", Status: tc.RunCompleted})
	h.ok(err)
	next.invoke().is(tc.StateExecuted) // though its run has ended
	h.wantCounts(2, "0/2/0")
}

func TestHostRacingDuplicatesAreSentOnce(t *testing.T) {
	h := newMandated(t)
	fresh, approved := h.a.call("write", `{}`), h.a.call("echo", `{}`)
	approved.invoke().is(tc.StateAwaitingApproval)
	approved.adminSays("decide", `"decision":"approve"`)
	var racers sync.WaitGroup
	for _, c := range slices.Repeat([]hostCall{fresh, approved}, 16) {
		racers.Go(func() {
			if r, err := c.send(); err != nil || !r.OK && r.State != tc.StateInProgress {
				t.Errorf("got %+v and %v", r, err)
			}
		})
	}
	racers.Wait()
	h.wantCounts(2, "0/2/0")
}

func TestHostRateWaitIsNotOutOfBudget(t *testing.T) {
	h := newMandated(t, "--rate=1/h")
	h.a.call("read", `{}`).invoke().is(tc.StateExecuted)
	plain, approved := h.a.call("write", `{}`), h.a.call("echo", `{}`)
	approved.invoke().is(tc.StateAwaitingApproval)
	approved.adminSays("decide", `"decision":"approve"`)
	for _, try := range []func() hostStep{plain.invoke, plain.resume, approved.resume} {
		r := try().is(tc.StateRejectedBeforeDispatch)
		if !r.AutoRetryAllowed || r.RetryAfterMS < 3_000_000 || r.RateLimit.Count != 1 || r.RateLimit.WindowSec != 3600 {
			t.Errorf("got %+v", r)
		}
	}
	h.wantCounts(0, "2/0/0")
}

func TestHostDeniedCallGivesItsWriteBack(t *testing.T) {
	h := newMandated(t)
	c := h.a.call("echo", `{}`)
	c.invoke().is(tc.StateAwaitingApproval)
	c.resume().is(tc.StateAwaitingApproval)
	c.adminSays("decide", `"decision":"deny","reason":"Not today"`)
	c.inspect().is(tc.StateDenied)
	wantText(t, c.resume().is(tc.StateDenied).Text, "Not today")
	h.wantCounts(0, "0/0/0")
}
