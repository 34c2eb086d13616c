package mandate

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"orch/internal/api"
	"orch/internal/audit"
	"orch/internal/fault"
	"orch/internal/mail"
	"orch/internal/store"
	"orch/internal/work"
)

// Decide approves or denies a call. It sends nothing: only a resume does.
func (o Office) Decide(ctx context.Context, from api.Caller, req api.DecideRequest) (work.Call, error) {
	word := map[bool]work.Approval{true: work.ApprovalGiven, false: work.ApprovalDenied}[req.Approve]
	return o.putWord(ctx, from, req.CallID(), string(word), req.Reason, func(c *work.Call) (string, error) {
		if !c.Resumable || c.Approval != work.ApprovalPending {
			return "", wrongState(*c, string(word))
		}
		if c.Approval = word; req.Approve {
			return "It has not been sent. If it is still wanted, send it with call_resume.", nil
		}
		c.End(work.CallDenied, strings.TrimSpace("The user denied the call. "+req.Reason))
		return "Do not try it another way.", nil
	})
}

// Reconcile settles for good a call whose outcome is unknown, or gives up one that was never sent.
func (o Office) Reconcile(ctx context.Context, from api.Caller, req api.ReconcileRequest) (work.Call, error) {
	state, known := map[string]work.CallState{"executed": work.CallExecuted, "business_rejected": work.CallRejected, "not_dispatched": work.CallNotSent}[req.Finding]
	if !known || strings.TrimSpace(req.Reason) == "" {
		return work.Call{}, fault.New(fault.Usage, "a reconcile needs one of the three findings, and a reason").
			Then("look in the outside system, then pass --as executed, business_rejected or not_dispatched, and --reason")
	}
	return o.putWord(ctx, from, req.CallID(), "reconciled as "+req.Finding, req.Reason, func(c *work.Call) (string, error) {
		if c.Permit != work.PermitUnknown && (!c.Resumable || state != work.CallNotSent) {
			return "", wrongState(*c, "reconciled as "+req.Finding)
		}
		c.End(state, fmt.Sprintf("The user reconciled the call as %s: %s", req.Finding, req.Reason))
		return "That settles it.", nil
	})
}

// putWord audits and records the operator's word on a call, and tells its agent. move returns what that should do next.
func (o Office) putWord(ctx context.Context, from api.Caller, id work.CallID, word, reason string, move func(*work.Call) (string, error)) (c work.Call, err error) {
	err = o.DB.Write(func(tx *store.Tx) (err error) {
		var m work.Mandate
		if c, m, err = load(tx.Reader, id); err != nil {
			return err
		}
		moved := c
		advice, err := move(&moved)
		if err != nil {
			return err
		}
		if reason = work.Headline(reason, 1000); reason != "" {
			word += ": " + reason
		}
		if err := audit.Record(o.Project, from, "call "+c.ID.String(), fmt.Sprintf("%s of %s under %s is %s", c.Name(), c.Caller, c.Mandate, word)); err != nil {
			return err
		}
		return errors.Join(change(tx, &m, &c, func() { c = moved }), tell(tx, c, "is "+word),
			tellAgent(tx, c, fmt.Sprintf("Your call %s to %s is %s. %s", c.ID, c.Name(), word, advice)), tx.Acknowledge(ctx, c))
	})
	return c, err
}

// tellAgent wakes the agent that made a call. A script reads the receipt instead, since mail would hold its report.
func tellAgent(tx *store.Tx, c work.Call, text string) error {
	letter := work.Message{Inbox: work.RunInbox(c.Run), Kind: work.Letter, From: work.FromOperator, Text: text}
	switch t := about(tx.Reader, c); {
	case t.ByAgent() && (t.State == work.Running || t.State == work.Ready):
		letter.Inbox = work.WorkerInbox(t.Session)
	case c.Task != 0 || c.Run == "":
		return nil
	}
	return mail.Post(tx, &letter)
}
