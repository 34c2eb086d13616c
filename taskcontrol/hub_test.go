package taskcontrol

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"orch/internal/seeded"
)

func TestMain(m *testing.M) { seeded.Main(m) }

const (
	taskID   = "6f1c2a9e-3b54-4d07-9a10-52c8e7b4d3f1"
	runID    = "c3d9f0a4-17be-4e62-b5a8-09f4c6d2e771"
	sessionA = "0b7e41d2-96ac-4f35-8c02-7d1e5a9f3b68"
	sessionB = "1b7e41d2-96ac-4f35-8c02-7d1e5a9f3b68"
	hex16    = "0123456789abcdef"
	scope    = hex16 + hex16 + hex16 + hex16
	callID   = hex16 + hex16 + hex16 + "aaaaaaaaaaaaaaaa"
	when     = `"2027-01-04T09:30:12.250Z"`

	bindingJSON = `{"schema_version":"bailing.agent-task-binding.v1","task_id":"` + taskID + `","scope_hash":"` + scope + `"}`
	toolJSON    = `{"name":"add_picture","description":"Adds one","input_schema":{"type":"object"},"scope":"shop","risk":"low","approval_required":false,"readonly":false,"idempotent":false}`
	capsJSON    = `{"schema_version":"bailing.agent-task-control-capabilities.v1","supported":true,"mode":"required","task_schema":"bailing.agent-task.v1","metering":"write_invocation","same_hub_only":true,"controls":["pause","resume","cancel"],"inspect_invocation":true}`
	inspectJSON = `{"schema_version":"bailing.agent-invocation-inspection-capabilities.v1","receipt_schema":"bailing.agent-invocation-receipt.v1","read_only":true}`
	taskJSON    = `{"schema_version":"bailing.agent-task.v1","task_id":"` + taskID + `","state":"active","revision":1,"ledger_sequence":4,"scope_hash":"` + scope + `","member_count":2,"member":{"session_id":"` + sessionA + `","client_app_id":"orch-agent","workspace":"shop","client_conversation_id":"conv-7","allowed_tools":["add_picture","list"]},"policy":{"max_write_calls":5,"max_concurrent":2,"expires_at":null},"counters":{"write_reserved":0,"write_consumed":1,"active_permits":0},"metering":"write_invocation","snapshot_is_dispatch_permission":false}`
	turnJSON    = `{"schema_version":"bailing.agent-turn-context.v1","run_id":"` + runID + `","profile_revision":"` + scope + `","capability_revision":"` + scope + `","task_binding":` + bindingJSON + `,"context":{},"active_tools":[` + toolJSON + `]}`
	resultJSON  = `{"schema_version":"bailing.agent-tool-invocation.v1","invocation_id":"` + callID + `","route":"shop","tool":"add_picture","state":"executed","ok":true,"auto_retry_allowed":false,"text":"added"}`
	receiptJSON = `{"schema_version":"bailing.agent-invocation-receipt.v1","read_only":true,"business_operation_performed":false,"invocation_id":"` + callID + `","agent_run_id":"` + runID + `","route":"shop","tool":"add_picture","observed_at":` + when + `,"result":` + resultJSON + `,"result_source":"job","dispatch_state":"attempted","approval":{"status":"none"},"journal_state":"completed"}`
	searchJSON  = `{"schema_version":"bailing.agent-capability-search.v1","capability_revision":"` + scope + `","tools":[]}`
	endJSON     = `{"schema_version":"bailing.agent-run-completion.v1","run_id":"` + runID + `","status":"completed"}`
	sessionJSON = `{"session_id":"` + sessionA + `","client_app_id":"orch-agent","device_label":"test","principal":{},"on_behalf_of":"me","allowed_routes":["shop"],"created_at":` + when + `,"expires_at":` + when + `,"refresh_expires_at":` + when + `}`
	tokenJSON   = `{"token_type":"Bearer","access_token":"access-2","refresh_token":"refresh-2","expires_in":900,"refresh_expires_in":9000,"session_id":"` + sessionA + `","client_app_id":"orch-agent"}`
)

var invocation = Invocation{ID: callID, RunID: runID, Tool: "add_picture"}

func turnInput() TurnInput {
	return TurnInput{ClientConversationID: "conv-7", ClientTurnID: "t-1", UserMessageID: "m-1", UserInput: "Add pictures"}
}

// routes gives each endpoint a short name, its pattern and a valid reply.
var routes = map[string]struct{ pattern, reply string }{
	"caps":     {"GET /agent-api/v1/task-control/capabilities", capsJSON},
	"task":     {"GET /agent-api/v1/tasks/" + taskID, taskJSON},
	"inspect":  {"GET /agent-api/v1/tool-invocations/inspection-capabilities", inspectJSON},
	"turn":     {"POST /agent-api/v1/workspaces/shop/turns", turnJSON},
	"invoke":   {"POST /agent-api/v1/tool-invocations", resultJSON},
	"receipt":  {"GET /agent-api/v1/tool-invocations/" + callID + "/receipt", receiptJSON},
	"resume":   {"POST /agent-api/v1/tool-invocations/" + callID + "/resume", resultJSON},
	"search":   {"POST /agent-api/v1/workspaces/shop/capabilities/search", searchJSON},
	"complete": {"POST /agent-api/v1/runs/" + runID + "/complete", endJSON},
	"session":  {"GET /agent-auth/v1/session", sessionJSON},
	"token":    {"POST /agent-auth/v1/token", tokenJSON},
}

type request struct {
	name, query, body string
	header            http.Header
}

// hub is a scripted server on loopback, with a client that has one connection to it.
type hub struct {
	*Client
	t      *testing.T
	server *httptest.Server
	memory *MemoryStore
	creds  Credentials
	conn   Connection

	lock     sync.Mutex
	handlers map[string]http.HandlerFunc
	log      []request
}

func newHub(t *testing.T) *hub {
	h := &hub{t: t, memory: &MemoryStore{}, handlers: map[string]http.HandlerFunc{}}
	mux := http.NewServeMux()
	for name, route := range routes {
		h.handlers[name] = answer(200, route.reply)
		mux.HandleFunc(route.pattern, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			h.lock.Lock()
			h.log = append(h.log, request{name, r.URL.RawQuery, string(body), r.Header})
			handler := h.handlers[name]
			h.lock.Unlock()
			handler(w, r)
		})
	}
	h.server = httptest.NewServer(mux)
	t.Cleanup(h.server.Close)
	later := NewTime(time.Now().Add(time.Hour))
	h.creds = Credentials{h.server.URL, "orch-agent", sessionA, []string{"shop"}, "access-1", "refresh-1", later, later}
	h.conn = h.creds.Connection("shop", "shop")
	h.save("shop", func(*Credentials) {})
	h.reopen(h.memory, Options{})
	return h
}

func (h *hub) reopen(store Store, options Options) {
	if options.Transport == nil {
		options.Transport = h.server.Client().Transport
	}
	var err error
	h.Client, err = New(store, options)
	ok(h.t, err)
}

func (h *hub) save(key string, change func(*Credentials)) Credentials {
	c := h.creds
	change(&c)
	if err := h.memory.Save(context.Background(), key, c); err != nil {
		h.t.Error(err)
	}
	return c
}

func (h *hub) swapSession() { h.save("shop", func(c *Credentials) { c.SessionID = sessionB }) }

func (h *hub) nearExpiry() {
	h.save("shop", func(c *Credentials) { c.AccessExpiresAt = NewTime(time.Now().Add(29 * time.Second)) })
}

// stored is the stored access token, or "" if the credentials are gone.
func (h *hub) stored() string {
	c, _, _ := h.memory.Load(context.Background(), "shop")
	return c.AccessToken
}

func (h *hub) on(name string, handler http.HandlerFunc) {
	h.lock.Lock()
	defer h.lock.Unlock()
	h.handlers[name] = handler
}

// take returns the requests since it was last called.
func (h *hub) take() []request {
	h.lock.Lock()
	defer h.lock.Unlock()
	log := h.log
	h.log = nil
	return log
}

// saw checks the names of the requests since the last check.
func (h *hub) saw(want string) []request {
	h.t.Helper()
	log := h.take()
	var got []string
	for _, r := range log {
		got = append(got, r.name)
	}
	if strings.Join(got, " ") != want {
		h.t.Fatalf("the hub saw %q, want %q", got, want)
	}
	return log
}

func (h *hub) do(name string) error { return h.doIn(h.t.Context(), name) }

// doIn makes a valid call that ends at the named endpoint.
func (h *hub) doIn(ctx context.Context, name string) (err error) {
	switch name {
	case "caps":
		_, err = h.Capabilities(ctx, h.conn)
	case "task":
		_, err = h.Task(ctx, h.conn, taskID, "conv-7")
	case "inspect":
		_, err = h.InspectionCapabilities(ctx, h.conn)
	case "turn":
		_, err = h.StartTurn(ctx, h.conn, turnInput(), TurnOptions{new(NewTaskBinding(taskID, scope))})
	case "invoke":
		_, err = h.Invoke(ctx, h.conn, invocation, scope, nil)
	case "receipt":
		_, err = h.Receipt(ctx, h.conn, invocation)
	case "resume":
		_, err = h.Resume(ctx, h.conn, invocation)
	case "search":
		_, err = h.Search(ctx, h.conn, SearchRequest{Limit: 3, RunID: runID})
	case "complete":
		_, err = h.CompleteRun(ctx, h.conn, runID, CompleteRequest{AssistantMessageID: "a-1", Status: RunCompleted})
	case "session":
		_, err = h.Status(ctx, h.conn)
	case "token":
		h.nearExpiry()
		_, err = h.AccessToken(ctx, h.conn)
	default:
		panic(name)
	}
	return err
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func refuse(status int, code Code) http.HandlerFunc {
	return answer(status, `{"error":"`+string(code)+`","message":"server text"}`)
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func after(first func(), then http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { first(); then(w, r) }
}

// hold makes a handler that tells of its first request, and answers once released.
func hold(then http.HandlerFunc) (handler http.HandlerFunc, arrived <-chan struct{}, release func()) {
	in, out := make(chan struct{}), make(chan struct{})
	tell := sync.OnceFunc(func() { close(in) })
	return after(func() { tell(); <-out }, then), in, sync.OnceFunc(func() { close(out) })
}

// edit replaces the first of each old text, given in pairs with the new.
func edit(text string, pairs ...string) string {
	for i := 0; i < len(pairs); i += 2 {
		if !strings.Contains(text, pairs[i]) {
			panic("no " + pairs[i])
		}
		text = strings.Replace(text, pairs[i], pairs[i+1], 1)
	}
	return text
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v\nwant %v", got, want)
	}
}

func failure(t *testing.T, err error) Error {
	t.Helper()
	e, is := errors.AsType[*Error](err)
	if !is {
		t.Fatalf("got %v, want an *Error", err)
	}
	return *e
}

// fails checks an error's code, origin, category, dispatch, next action, retryable and disposition, in that order.
func fails(t *testing.T, err error, want string) Error {
	t.Helper()
	e := failure(t, err)
	equal(t, strings.TrimSpace(fmt.Sprintln(e.Code, e.Origin, e.Category, e.Dispatch, e.NextAction, e.Retryable, e.Disposition)), want)
	shown, _ := json.Marshal(e)
	if e.Schema != SchemaFeedback || e.Message == "" || strings.Contains(string(shown)+e.Error(), "server text") {
		t.Errorf("bad feedback %s", shown)
	}
	return e
}
