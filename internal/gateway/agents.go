package gateway

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"orch/internal/api"
	"orch/internal/fault"
	"orch/internal/mandate"
	"orch/internal/store"
	"orch/internal/work"
)

// maxRateWait is how long a call waits for its Mandate's rate, before its caller is told to come back.
const maxRateWait = 90 * time.Second

// actor is whose calls they are. A task's outlast its attempts, and a Chair's its seat.
type actor struct {
	name, run, mandate string
	task               int64
}

// actorOf takes the Mandate from who the caller is. Only the operator names one.
func actorOf(r *store.Reader, from api.Caller) (actor, error) {
	switch from.Role {
	case api.Operator:
		return actor{name: "operator", mandate: from.Mandate}, nil
	case api.Chair:
		return actor{name: "chair of " + from.Run, run: from.Run, mandate: from.Mandate}, nil
	}
	t, _, err := r.OpenAttempt(from.Session, from.Attempt)
	return actor{name: "task " + t.Key + " of " + t.Run, run: t.Run, mandate: t.Mandate, task: t.ID}, err
}

// Offers lists the caller's tools.
func (g *Gateway) Offers(ctx context.Context, from api.Caller, _ api.OffersRequest) (result api.Offers, err error) {
	if from.Role == api.Operator && from.Mandate == "" {
		user, err := g.config.Read(g.Pool.Env)
		if err == nil {
			result.Tools, err = g.offers(ctx, slices.Collect(maps.Keys(user.Tools)))
		}
		return result, err
	}
	result.Tools, err = store.Read(g.DB, func(r *store.Reader) ([]work.Offer, error) {
		if w, err := r.Worker(from.Session); err == nil { // its agent may be starting, or between attempts
			t, err := r.Task(w.Task)
			if from.Mandate = t.Mandate; err != nil {
				return nil, err
			}
		}
		return mandate.Offers(r, from.Mandate)
	})
	return result, err
}

// Call makes a call for a worker, a Chair or the operator, and waits for its outcome.
func (g *Gateway) Call(ctx context.Context, from api.Caller, req api.ToolRequest) (api.CallReceipt, error) {
	who, err := store.Read(g.DB, func(r *store.Reader) (actor, error) { return actorOf(r, from) })
	if err == nil && who.mandate == "" {
		err = fault.New(fault.ToolNotAllowed, "outside tools are called only under a Mandate, and there is none").
			Then("the user grants one with `orch mandate create --tool SERVER`, and passes it with --mandate")
	}
	if err != nil {
		return api.CallReceipt{}, err
	}
	server, tool, _ := strings.Cut(req.Tool, ".")
	call := Request{
		Caller: who.name, Invocation: fmt.Sprintf("%x", sha256.Sum256([]byte(from.Request))), Run: who.run, Task: who.task,
		Server: strings.ToLower(server), Tool: tool, Arguments: req.Arguments, Forgetful: true,
	}
	call.Admit = func(r *store.Reader) (string, bool, error) {
		now, err := actorOf(r, from)
		if err != nil {
			return "", false, err
		}
		granted, err := store.One(r, store.Value[bool], `SELECT EXISTS (SELECT 1 FROM offer WHERE mandate = ? AND name = ?)`, now.mandate, call.Server+"."+tool)
		return now.mandate, granted, err
	}
	return g.persist(ctx, who.mandate, func() (work.Call, *mandate.Wait, error) {
		c, _, wait, err := g.Invoke(ctx, call)
		return c, wait, err
	})
}

// ResumeCall sends a call that was approved, and waits for its outcome.
func (g *Gateway) ResumeCall(ctx context.Context, from api.Caller, req api.CallRef) (api.CallReceipt, error) {
	c, err := g.own(from, req, false)
	if err != nil {
		return api.CallReceipt{}, err
	}
	return g.persist(ctx, c.Mandate, func() (work.Call, *mandate.Wait, error) { return g.Resume(ctx, c) })
}

// persist asks for a permit until it has one, unless that would take long or a person, and then waits for the outcome.
func (g *Gateway) persist(ctx context.Context, id string, try func() (work.Call, *mandate.Wait, error)) (api.CallReceipt, error) {
	for {
		changed := g.DB.Changed(store.MandateChanged(id))
		c, wait, err := try()
		if err == nil && wait == nil {
			receipt, err := g.receipt(ctx, c, math.MaxInt64, UnderWay)
			g.noteHearing(c, receipt, err)
			receipt.Arguments = nil // the caller has them
			return receipt, err
		}
		if err == nil {
			err = g.hopeless(id, *wait)
		}
		if err != nil {
			return api.CallReceipt{}, err
		}
		var due <-chan time.Time
		if wait.Rate != nil {
			due = time.After(time.Until(wait.Until))
		}
		select {
		case <-changed:
		case <-due:
		case <-ctx.Done():
			return api.CallReceipt{}, ctx.Err()
		}
	}
}

// noteHearing records whether a write's caller has had its outcome. One that was stopped meanwhile will make the call again.
func (g *Gateway) noteHearing(c work.Call, got api.CallReceipt, err error) {
	heard := err == nil && got.State != work.CallUnknown && !UnderWay(got.Call)
	if c.ReadOnly || c.Turn != "" || heard && !got.Unheard {
		return
	}
	_ = g.DB.Write(func(tx *store.Tx) error { // if it cannot be written, neither can a repeat's permit
		return tx.Exec(`UPDATE call SET unheard = ? AND attempt > 0 AND budget != 'released' WHERE id = ?`, !heard, c.ID)
	})
}

func (g *Gateway) hopeless(id string, wait mandate.Wait) error {
	if wait.Rate != nil {
		if time.Until(wait.Until) <= maxRateWait {
			return nil
		}
		return fault.New(fault.RateWait, "the call was not sent: Mandate %s allows %s, and is not out of budget", work.ShortID(id), wait.Rate).
			Then("make it again after %s", work.Moment(wait.Until))
	}
	_, err := store.Read(g.DB, func(r *store.Reader) (bool, error) {
		m, err := r.Mandate(id)
		unknown, callsErr := r.OpenCalls(`mandate = ? AND permit = 'unknown'`, id)
		if err := cmp.Or(err, callsErr); err != nil || int64(len(unknown)) < *m.Terms.MaxConcurrent {
			return false, err
		}
		return false, fault.New(fault.NoPermit, "the call was not sent: every permit of %s is held by a call whose outcome is unknown", m).
			Then("the user must settle those: %s", unknown[0].Next())
	})
	return err
}

// Receipt reads a call. It executes nothing, and uses up no approval.
func (g *Gateway) Receipt(ctx context.Context, from api.Caller, req api.ReceiptRequest) (api.CallReceipt, error) {
	patience, err := req.Wait.Or(0)
	c, ownErr := g.own(from, req.CallRef, true)
	if err := cmp.Or(err, ownErr); err != nil {
		return api.CallReceipt{}, err
	}
	receipt, err := g.receipt(ctx, c, patience, func(c work.Call) bool {
		return UnderWay(c) || c.State == work.CallUnknown || c.Resumable && c.Approval == work.ApprovalPending
	})
	if who, _ := store.Read(g.DB, func(r *store.Reader) (actor, error) { return actorOf(r, from) }); receipt.Unheard && who.name == c.Caller {
		g.noteHearing(c, receipt, err)
	}
	return receipt, err
}

// own returns a call that is the caller's. The operator has all, and a Chair may read those of its Run.
func (g *Gateway) own(from api.Caller, ref api.CallRef, reading bool) (work.Call, error) {
	return store.Read(g.DB, func(r *store.Reader) (work.Call, error) {
		who, err := actorOf(r, from)
		if err != nil {
			return work.Call{}, err
		}
		c, err := r.Call(ref.CallID())
		if err == nil && c.Caller != who.name && from.Role != api.Operator && (!reading || from.Seat == "" || from.Role != api.Chair || c.Run != who.run) {
			return work.Call{}, fault.New(fault.Denied, "call %s is not yours", c.ID).Then("pass the id that your own call gave")
		}
		return c, err
	})
}

func (g *Gateway) receipt(ctx context.Context, c work.Call, patience time.Duration, waits func(work.Call) bool) (result api.CallReceipt, err error) {
	if result.Call, err = g.Await(ctx, c, patience, waits); err != nil {
		return result, err
	}
	return store.Read(g.DB, func(r *store.Reader) (_ api.CallReceipt, err error) {
		result.Arguments, result.Result, err = r.Payload(c.ID)
		return result, err
	})
}
