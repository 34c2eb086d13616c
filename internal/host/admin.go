package host

import (
	"cmp"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"orch/internal/api"
	"orch/internal/fault"
	"orch/internal/store"
	"orch/internal/work"
	tc "orch/taskcontrol"
)

// The admin endpoints' limits.
const (
	maxAdminBody = 64 << 10
	maxAdminPage = 100
)

// admin is whoever has the token that one `orch host serve` printed. They act as the operator who ran it.
type admin struct {
	*Service
	operator  api.Caller
	tokenHash string
}

func asAdmin[Reply any](a admin, fn func(*http.Request) (Reply, error)) http.Handler {
	return endpoint(func(r *http.Request) (none Reply, err error) {
		if subtle.ConstantTimeCompare([]byte(bearerHash(r)), []byte(a.tokenHash)) != 1 {
			_, err := a.authenticate(r)
			return none, cmp.Or(err, refuse(tc.CodeForbidden, "a session's token is not the admin token"))
		}
		reply, err := fn(r)
		if err != nil && badInput(err) {
			err = refuse(tc.CodeTaskInvalidInput, err.Error())
		}
		return reply, err
	})
}

func badInput(err error) bool {
	_, field := errors.AsType[*tc.FieldError](err)
	return field || slices.Contains([]fault.Code{fault.Usage, fault.NotFound, fault.NoServer, fault.NoTool}, fault.From(err).Code)
}

// operate runs one of the hub's operations, once for each request id about a subject. conflict is the code for
// an id that was used with other content, and for a move that the state does not allow.
func operate[Req, Res any](r *http.Request, a admin, op api.Op[Req, Res], subject string, id adminRequest, conflict tc.Code, req Req) (res Res, err error) {
	call := api.Call{Op: op.Name, Request: "admin-" + digest([]string{op.Name, subject, id.RequestID}), Named: true, Version: a.operator.Version}
	if call.Args, err = json.Marshal(req); err != nil {
		return res, err
	}
	answer, err := a.Operate(r.Context(), a.operator, call)
	switch {
	case fault.Is(err, fault.RequestReused):
		return res, refuse(conflict, "that request_id was already used, with other content")
	case fault.Is(err, fault.WrongState):
		return res, refuse(conflict, err.Error())
	case err != nil:
		return res, err
	}
	return res, json.Unmarshal(answer, &res)
}

// view reads a Mandate as it is now, after a replay too.
func (a admin) view(id string) (AdminView, error) {
	sc, err := store.Read(a.DB, func(r *store.Reader) (scope, error) { return readScope(r, id) })
	if err != nil {
		return AdminView{}, err
	}
	return sc.adminView(), nil
}

func (a admin) create(r *http.Request) (none AdminView, err error) {
	var req createRequest
	if err := decodeBody(r, &req, maxAdminBody); err != nil {
		return none, err
	}
	limits := api.Limits{Terms: work.Terms{MaxWriteCalls: req.Policy.MaxWriteCalls, MaxConcurrent: &req.Policy.MaxConcurrent}}
	if at := req.Policy.ExpiresAt; at != nil {
		limits.ExpiresAt = &at.Time
	}
	m, err := operate(r, a, api.CreateMandate, "", req.adminRequest, tc.CodeTaskConflict,
		api.MandateRequest{Granting: api.Granting{Grant: api.Grant{Limits: &limits}}, Members: req.Members})
	if err != nil {
		return none, err
	}
	return a.view(m.ID)
}

// change reads a request about the path's Mandate, has act carry it out, and returns the Mandate.
func (a admin) change(r *http.Request, req tc.Validator, act func(id string) error) (none AdminView, err error) {
	before, err := a.view(r.PathValue("id"))
	if err := cmp.Or(decodeBody(r, req, maxAdminBody), err); err != nil {
		return none, err
	}
	if err := act(before.TaskID); err != nil {
		return none, err
	}
	return a.view(before.TaskID)
}

func (a admin) control(r *http.Request) (AdminView, error) {
	var req controlRequest
	return a.change(r, &req, func(id string) error {
		_, err := operate(r, a, api.ControlMandate, id, req.adminRequest, tc.CodeTaskControlConflict, api.ControlRequest{ID: id, Action: req.Action, Revision: req.Revision})
		return err
	})
}

func (a admin) reconcile(r *http.Request) (AdminView, error) {
	var req reconcileRequest
	return a.change(r, &req, func(id string) error {
		ref, err := a.callUnder(id, req.callRequest)
		if err == nil {
			_, err = operate(r, a, api.ReconcileCall, id, req.adminRequest, tc.CodeTaskControlConflict, api.ReconcileRequest{CallRef: ref, Finding: req.Finding, Reason: req.Reason})
		}
		return err
	})
}

func (a admin) decide(r *http.Request) (AdminView, error) {
	var req decideRequest
	return a.change(r, &req, func(id string) error {
		ref, err := a.callUnder(id, req.callRequest)
		if err == nil {
			_, err = operate(r, a, api.DecideCall, id, req.adminRequest, tc.CodeTaskControlConflict, api.DecideRequest{CallRef: ref, Approve: req.Decision == "approve", Reason: req.Reason})
		}
		return err
	})
}

func (a admin) callUnder(mandate string, req callRequest) (api.CallRef, error) {
	c, err := a.ownCall(strings.ToLower(req.Session), req.Invocation)
	if err == nil && c.Mandate != mandate {
		err = refuse(tc.CodeInvocationNotFound, "that invocation is under another Mandate")
	}
	return api.CallRef{Call: c.ID.String()}, err
}

func readPage(r *http.Request) (page api.Page, err error) {
	query, err := readQuery(r, "limit", "before")
	if page.Before = query.Get("before"); err == nil && query.Has("limit") {
		page.Limit, _ = strconv.Atoi(query.Get("limit"))
		err = need(page.Limit >= 1 && page.Limit <= maxAdminPage, "limit", "must be from 1 to 100")
	}
	return page, err
}

func (a admin) list(r *http.Request) (reply AdminList, err error) {
	page, err := readPage(r)
	if err != nil {
		return reply, err
	}
	list, err := a.Mandates.List(r.Context(), a.operator, api.MandatesRequest{Page: page, Hosted: true})
	reply = AdminList{Items: make([]AdminView, len(list.Mandates)), Next: orNull(list.Next)}
	for i, m := range list.Mandates {
		if err == nil {
			reply.Items[i], err = a.view(m.ID)
		}
	}
	return reply.fitted(), err
}

// fitted ends a page before the item that would take it over the contract's limit. The first always stays.
func (l AdminList) fitted() AdminList {
	size := 256 // for the cursor and the braces
	for i, item := range l.Items {
		data, _ := json.Marshal(item)
		if size += len(data) + 1; size > tc.MaxResponseBytes && i > 0 {
			return AdminList{Items: l.Items[:i], Next: &l.Items[i-1].TaskID}
		}
	}
	return l
}

func (a admin) show(r *http.Request) (reply AdminDetail, err error) {
	page, pageErr := readPage(r)
	task, err := a.view(r.PathValue("id"))
	if err := cmp.Or(pageErr, err); err != nil {
		return reply, err
	}
	d, err := a.Mandates.Show(r.Context(), a.operator, api.ShowMandateRequest{Page: page, ID: task.TaskID})
	if err != nil {
		return reply, err
	}
	// The counters come from the same reading as the calls, so that they agree.
	reply = AdminDetail{Task: scope{d.Mandate, d.Members}.adminView(), Invocations: make([]AdminCall, len(d.Calls)), Next: orNull(d.Next)}
	for i, c := range d.Calls {
		reply.Invocations[i] = adminCall(c)
	}
	return reply, nil
}
