package host

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"time"

	"orch/internal/api"
	"orch/internal/fault"
	"orch/internal/project"
	tc "orch/taskcontrol"
)

// Serve answers HTTP on a socket in the private runtime folder, until its caller goes.
func (s *Service) Serve(ctx context.Context, from api.Caller, req api.ServeHostsRequest) (none api.None, err error) {
	if !tc.IsHex64(req.AdminHash) {
		return none, fault.New(fault.Usage, "the admin token's hash is missing").Then("use `orch host serve`")
	}
	server := &http.Server{
		Handler:           s.routes(admin{s, from, req.AdminHash}),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 30 * time.Second, WriteTimeout: tc.MaxTimeout, IdleTimeout: 2 * time.Minute,
		MaxHeaderBytes: 16 << 10, DisableGeneralOptionsHandler: true,
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	listener, err := project.Listen(s.Home.HostSocket(req.Socket))
	if err == nil {
		err = server.Serve(listener)
	}
	return none, cmp.Or[error](ctx.Err(), fault.New(fault.Failed, "the hub cannot serve hosts: %v", err).Then("check the set-up with `orch doctor`"))
}

func (s *Service) routes(a admin) http.Handler {
	const get, post = "GET ", "POST "
	mux := http.NewServeMux()
	mux.Handle(get+tc.AuthPrefix+"/session", asSession(s, describeSession))
	mux.Handle(post+tc.AuthPrefix+"/token", endpoint(s.refresh))

	mux.Handle(get+tc.AgentPrefix+"/task-control/capabilities", asSession(s, s.capabilities))
	mux.Handle(get+tc.AgentPrefix+"/tasks/{id}", asSession(s, s.showTask))
	mux.Handle(post+tc.AgentPrefix+"/workspaces/{workspace}/turns", asSession(s, s.startTurn))
	mux.Handle(post+tc.AgentPrefix+"/workspaces/{workspace}/capabilities/search", asSession(s, s.search))
	mux.Handle(post+tc.AgentPrefix+"/runs/{id}/complete", asSession(s, s.completeTurn))
	mux.Handle(get+tc.AgentPrefix+"/tool-invocations/inspection-capabilities", asSession(s, inspection))
	mux.Handle(post+tc.AgentPrefix+"/tool-invocations", asSession(s, s.invoke))
	mux.Handle(get+tc.AgentPrefix+"/tool-invocations/{id}/receipt", asSession(s, s.receipt))
	mux.Handle(post+tc.AgentPrefix+"/tool-invocations/{id}/resume", asSession(s, s.resume))

	mux.Handle(post+AdminPrefix, asAdmin(a, a.create))
	mux.Handle(get+AdminPrefix, asAdmin(a, a.list))
	mux.Handle(get+AdminPrefix+"/{id}", asAdmin(a, a.show))
	mux.Handle(post+AdminPrefix+"/{id}/control", asAdmin(a, a.control))
	mux.Handle(post+AdminPrefix+"/{id}/reconcile", asAdmin(a, a.reconcile))
	mux.Handle(post+AdminPrefix+"/{id}/decide", asAdmin(a, a.decide))

	missing := endpoint(func(*http.Request) (any, error) { return nil, refuse(codeNoEndpoint, "there is no such endpoint") })
	mux.Handle("/", missing)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if path.Clean("/"+r.URL.Path) != r.URL.Path { // the mux would redirect, which the contract forbids
			missing(w, r)
		} else {
			mux.ServeHTTP(w, r)
		}
	})
}

// endpoint answers with a 200 and fn's reply, or with its error.
func endpoint[Reply any](fn func(*http.Request) (Reply, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		reply, err := fn(r)
		body := any(reply)
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Cache-Control", "no-store")
		if err != nil {
			failure := translate(err)
			if body = (tc.ErrorBody{Error: failure.code, Message: failure.message}); failure.code == tc.CodeUnauthorized {
				w.Header().Set("WWW-Authenticate", tc.TokenTypeBearer)
			}
			w.WriteHeader(failure.status())
		}
		out := json.NewEncoder(w)
		out.SetEscapeHTML(false)
		_ = out.Encode(body) // the host may have gone
	}
}

func asSession[Reply any](s *Service, fn func(*http.Request, session) (Reply, error)) http.Handler {
	return endpoint(func(r *http.Request) (none Reply, err error) {
		who, err := s.authenticate(r)
		if err != nil {
			return none, err
		}
		return fn(r, who)
	})
}

// readBody reads a host's request strictly.
func readBody(r *http.Request, into tc.Validator) error {
	if err := decodeBody(r, into, tc.MaxRequestBytes); err != nil {
		return refuse(tc.RequestCode(err), err.Error())
	}
	return nil
}

// decodeBody takes no body for an empty object.
func decodeBody(r *http.Request, into tc.Validator, limit int) error {
	data, err := io.ReadAll(io.LimitReader(r.Body, int64(limit)+1))
	switch {
	case err != nil:
		return &tc.FieldError{Problem: "did not arrive whole"}
	case len(data) > limit:
		return &tc.FieldError{Problem: fmt.Sprintf("must be at most %d bytes", limit)}
	case len(data) == 0:
		data = []byte("{}")
	}
	return tc.DecodeRequest(data, into)
}

// readQuery refuses a parameter that is not allowed, or is repeated.
func readQuery(r *http.Request, allowed ...string) (url.Values, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	ok := err == nil && (len(query) > 0 || r.URL.RawQuery == "")
	for name, values := range query {
		ok = ok && len(values) == 1 && slices.Contains(allowed, name)
	}
	if !ok {
		return nil, refuse(tc.CodeInvalidRequest, "the query has a parameter that is malformed, unknown or repeated")
	}
	return query, nil
}
