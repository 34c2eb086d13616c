package host

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"orch/internal/gateway"
	"orch/internal/mandate"
	"orch/internal/store"
	"orch/internal/work"
	tc "orch/taskcontrol"
)

// patience is how long a request waits for a server. Clients give up after 15 s.
const patience = 10 * time.Second

func (s *Service) invoke(r *http.Request, who session) (none tc.InvocationResult, err error) {
	var req tc.InvokeRequest
	if err := readBody(r, &req); err != nil {
		return none, err
	}
	if err := who.enter(req.Route); err != nil {
		return none, err
	}
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	c, known, wait, err := s.Gateway.Invoke(ctx, gateway.Request{
		Caller: who.ID, Invocation: req.InvocationID, Turn: strings.ToLower(req.AgentRunID),
		Server: req.Route, Tool: req.Tool, Arguments: req.Arguments, Revision: req.CapabilityRevision,
		Admit: func(r *store.Reader) (string, bool, error) {
			t, err := activeTurn(r, who, req.AgentRunID, req.Route)
			if err != nil || t.mandate == "" {
				return "", false, cmp.Or(err, refuse(tc.CodeToolNotFound, "a run has tools only under a Mandate"))
			}
			_, own, err := membership(r, t.mandate, who.ID, t.workspace, t.conversation)
			return t.mandate, slices.Contains(own.Tools, req.Tool), err
		},
	})
	switch {
	case err != nil:
		return none, err
	case known:
		return s.goOn(ctx, who, c)
	}
	return s.outcome(ctx, c, wait)
}

func (s *Service) resume(r *http.Request, who session) (none tc.InvocationResult, err error) {
	if err := readBody(r, &tc.ResumeRequest{}); err != nil {
		return none, err
	}
	c, err := s.ownCall(who.ID, r.PathValue("id"))
	if err != nil {
		return none, err
	}
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	return s.goOn(ctx, who, c)
}

// goOn sends a stored call that has not been sent. Any other is answered at once, as it stands.
func (s *Service) goOn(ctx context.Context, who session, c work.Call) (none tc.InvocationResult, err error) {
	if c.Resumable {
		c, wait, err := s.Gateway.Resume(ctx, c)
		if err != nil {
			return none, err
		}
		return s.outcome(ctx, c, wait)
	}
	t, err := store.Read(s.DB, func(r *store.Reader) (turn, error) { return ownTurn(r, who, c.Turn) })
	if err == nil && t.identity != who.identity { // the result belongs to who the session was
		err = refuse(tc.CodeTaskScopeBlocked, "the session was rebound after it made the call")
	}
	return result(c), err
}

// outcome answers for a call that has just asked for its permit, and waits for its server for as long as ctx lasts.
func (s *Service) outcome(ctx context.Context, c work.Call, wait *mandate.Wait) (reply tc.InvocationResult, err error) {
	switch {
	case wait != nil && wait.Rate == nil:
		return reply, refuse(tc.CodeTaskConcurrencyExhausted, "too many calls are under way; this one is stored, so resume it under the same id")
	case wait != nil:
		c.State, c.Text = work.CallNotSent, "The Mandate allows calls at "+wait.Rate.String()+". This one is stored: resume it after the wait."
		reply = result(c)
		reply.RetryAfterMS = min(max(time.Until(wait.Until).Milliseconds()+1, 1), tc.MaxRetryAfterMS)
		reply.RateLimit = &tc.RateLimit{
			Level: tc.RateLevelProvider, Count: wait.Rate.Count, WindowSec: int(wait.Rate.Seconds), Scope: tc.RateScope, Source: tc.RateSourceProviderTotal,
		}
		return reply, nil
	case gateway.UnderWay(c):
		// It has had a permit, so no error may say that it was not sent. If it cannot be read, it is in progress.
		if later, err := s.Gateway.Await(ctx, c, patience, gateway.UnderWay); err == nil {
			c = later
		}
	}
	return result(c), nil
}

func result(c work.Call) tc.InvocationResult {
	return tc.InvocationResult{
		SchemaVersion: tc.SchemaInvocation, InvocationID: c.Invocation, Route: c.Server, Tool: c.Tool, State: tc.InvocationState(c.State),
		OK: c.State == work.CallExecuted, AutoRetryAllowed: c.State == work.CallNotSent && c.Resumable, Text: c.Text, ApprovalID: approvalID(c),
	}
}

// approvalID is the number in the call's own id, so approval 12 is decided with `orch tool approve c12`.
func approvalID(c work.Call) int64 {
	if c.Approval == work.ApprovalNone {
		return 0
	}
	return int64(c.ID)
}

func (s *Service) ownCall(session, invocation string) (work.Call, error) {
	if !tc.IsHex64(invocation) {
		return work.Call{}, refuse(tc.CodeInvalidRequest, "an invocation's id is 64 lower-case hex digits")
	}
	c, err := store.Read(s.DB, func(r *store.Reader) (work.Call, error) { return r.Invocation(session, invocation) })
	if errors.Is(err, store.ErrNoRow) {
		err = refuse(tc.CodeInvocationNotFound, "the session has no such invocation, which does not prove that none is on its way")
	}
	return c, err
}

func inspection(r *http.Request, _ session) (tc.InspectionCapabilities, error) {
	_, err := readQuery(r)
	return tc.NewInspectionCapabilities(), err
}

// receipt reads a call. It needs no server, so it holds wherever the configuration points now.
func (s *Service) receipt(r *http.Request, who session) (reply tc.Receipt, err error) {
	if _, err := readQuery(r); err != nil {
		return reply, err
	}
	c, err := s.ownCall(who.ID, r.PathValue("id"))
	if err == nil {
		err = mandate.Verify(s.DB, c.Mandate)
	}
	reply = tc.Receipt{
		SchemaVersion: tc.SchemaReceipt, ReadOnly: true, InvocationID: c.Invocation, AgentRunID: c.Turn, Route: c.Server, Tool: c.Tool,
		ObservedAt: tc.NewTime(time.Now()), Result: new(result(c)), ResultSource: tc.SourceJob, DispatchState: tc.NotDispatched,
		Approval: tc.Approval{Status: tc.ApprovalStatus(c.Approval), ApprovalID: approvalID(c)}, JournalState: tc.JournalCompleted,
	}
	switch {
	case c.Permit == work.PermitNone:
		reply.JournalState = tc.JournalAbsent
	case c.Permit == work.PermitHeld:
		reply.ResultSource, reply.DispatchState, reply.JournalState = tc.SourceJournal, tc.DispatchAttempted, tc.JournalDispatching
	case c.Permit == work.PermitUnknown:
		reply.ResultSource, reply.DispatchState, reply.JournalState = tc.SourceJournal, tc.DispatchUnknown, tc.JournalUncertain
	case c.State != work.CallNotSent:
		reply.DispatchState = tc.DispatchAttempted
	}
	return reply, err
}
