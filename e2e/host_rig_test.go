package e2e

import (
	"bufio"
	"cmp"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"orch/e2e/upstreams"
	"orch/internal/host"
	"orch/internal/work"
	tc "orch/taskcontrol"
)

// hostRig is a user who serves hosts, with two tool servers. In shop, echo needs approval.
type hostRig struct {
	*user
	URL        string `json:"url"`
	AdminToken string `json:"admin_token"`

	shop, stock *upstreams.Fake
	store       *tc.MemoryStore
	sdk         *tc.Client
	link        *faultyLink
	task        string // the Mandate that each step checks
	a, b        *hostMember
}

// faultyLink stands between the SDK and orch.
type faultyLink struct {
	http.Transport
	fault atomic.Pointer[linkFault]
}

type linkFault struct {
	suffix string
	after  func(*http.Response) error
}

func (l *faultyLink) RoundTrip(r *http.Request) (*http.Response, error) {
	resp, err := l.Transport.RoundTrip(r)
	if f := l.fault.Load(); err == nil && f != nil && strings.HasSuffix(r.URL.Path, f.suffix) {
		if err := f.after(resp); err != nil {
			return nil, errors.Join(err, resp.Body.Close())
		}
	}
	return resp, err
}

// on has after see, change or lose each reply for a path with that suffix.
func (l *faultyLink) on(suffix string, after func(*http.Response) error) {
	l.fault.Store(&linkFault{suffix, after})
}

func (l *faultyLink) mend() { l.fault.Store(nil) }

func loseReply(*http.Response) error { return io.ErrUnexpectedEOF }

func rewriteReply(status int, edit func(string) string) func(*http.Response) error {
	return func(resp *http.Response) error {
		body, err := io.ReadAll(resp.Body)
		resp.StatusCode, resp.Body = status, io.NopCloser(strings.NewReader(edit(string(body))))
		return err
	}
}

func replacing(old, with string) func(*http.Response) error {
	return rewriteReply(http.StatusOK, strings.NewReplacer(old, with).Replace)
}

func answering(status int, body string) func(*http.Response) error {
	return rewriteReply(status, func(string) string { return body })
}

// newHosts serves two sessions that are members of nothing yet.
func newHosts(t *testing.T) *hostRig {
	t.Helper()
	t.Parallel()
	h := &hostRig{user: newUser(t), shop: upstreams.Stdio(t), stock: upstreams.Stdio(t), store: &tc.MemoryStore{}, link: &faultyLink{}}
	t.Cleanup(h.link.CloseIdleConnections)
	h.pointShop(h.shop.YAML("shop", "approve: [echo]"))
	serve := h.command("orch", "host", "serve", "--listen", "127.0.0.1:0", "--json")
	out, err := serve.StdoutPipe()
	if err := cmp.Or(err, serve.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = serve.Wait() }) // the end of the test's context has killed it
	line, _ := bufio.NewReader(out).ReadString('\n')
	if err := json.Unmarshal([]byte(line), h); err != nil || h.AdminToken == "" {
		t.Fatalf("orch host serve printed %q", line)
	}
	if h.sdk, err = tc.New(h.store, tc.Options{Transport: h.link}); err != nil {
		t.Fatal(err)
	}
	h.a, h.b = h.addHost("a", "shop"), h.addHost("b", "stock")
	return h
}

// newMandated is newHosts with both under one Mandate, and a turn begun in the shop. Without limits, the budget and the concurrency are 2.
func newMandated(t *testing.T, limits ...string) *hostRig {
	t.Helper()
	h := newHosts(t)
	h.grantHosts(limits...)
	return h
}

func (h *hostRig) grantHosts(limits ...string) {
	h.t.Helper()
	if limits == nil {
		limits = []string{"--max-write-calls=2", "--max-concurrent-calls=2"}
	}
	args := []string{"mandate", "create", "--json", "--member", h.a.id()[:8] + "/shop/conv:1", "--member", h.b.id() + "/stock/conv:1=read,write"}
	h.task = decode[work.Mandate](h.t, h.must("orch", append(args, limits...)...)).ID
	h.a.begin("t-1")
}

func (h *hostRig) pointShop(entry string) {
	h.write("../home/.config/orch/config.yaml", "sandbox: {write: [$WORK]}\ntools:\n"+entry+h.stock.YAML("stock"))
}

// hostMember is one connection of the host.
type hostMember struct {
	h    *hostRig
	conn tc.Connection
	turn tc.TurnContext
}

func (h *hostRig) addHost(key, workspace string, flags ...string) *hostMember {
	h.t.Helper()
	c := h.keep(key, append([]string{"add", "--app", "assistant", "--workspace", workspace}, flags...)...)
	return &hostMember{h: h, conn: c.Connection(key, workspace)}
}

// keep stores the credentials that a command prints.
func (h *hostRig) keep(key string, args ...string) (c tc.Credentials) {
	h.t.Helper()
	out := h.must("orch", slices.Concat([]string{"host"}, args, []string{"--url", h.URL, "--json"})...)
	if err := tc.DecodeRequest([]byte(out), &c); err != nil {
		h.t.Fatal(err)
	}
	h.ok(h.store.Save(h.t.Context(), key, c))
	return c
}

func (h *hostRig) ok(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (m *hostMember) id() string { return m.conn.Binding.SessionID }

func (m *hostMember) credentials() tc.Credentials {
	c, _, err := m.h.store.Load(m.h.t.Context(), m.conn.Key)
	m.h.ok(err)
	return c
}

func (h *hostRig) verify() (tc.Group, error) {
	return h.sdk.VerifyTask(h.t.Context(), h.task, []tc.Selection{{Connection: h.a.conn, ConversationID: "conv:1"}, {Connection: h.b.conn, ConversationID: "conv:1"}})
}

func turnInput(name string) tc.TurnInput {
	return tc.TurnInput{ClientConversationID: "conv:1", ClientTurnID: name, UserMessageID: "m-1", UserInput: "Add the pictures"}
}

func (m *hostMember) tryTurn(name string, binding *tc.TaskBinding) (tc.TurnContext, error) {
	return m.h.sdk.StartTurn(m.h.t.Context(), m.conn, turnInput(name), tc.TurnOptions{TaskBinding: binding})
}

func (m *hostMember) begin(name string) {
	m.h.t.Helper()
	group, err := m.h.verify()
	m.h.ok(err)
	m.turn, err = m.tryTurn(name, &group.Binding)
	m.h.ok(cmp.Or(err, m.turn.Validate()))
}

// hostCall is a call that its host has saved. Each step on it checks the reply and the ledger.
type hostCall struct {
	m *hostMember
	tc.Invocation
	arguments json.RawMessage
}

func (m *hostMember) call(tool, arguments string) hostCall {
	return hostCall{m, tc.Invocation{ID: tc.NewInvocationID(), RunID: m.turn.RunID, Tool: tool}, json.RawMessage(arguments)}
}

// hostStep is what a request came to.
type hostStep struct {
	t *testing.T
	tc.InvocationResult
	err error
}

func (c hostCall) step(result tc.InvocationResult, err error) hostStep {
	c.m.h.t.Helper()
	if err == nil {
		c.m.h.ok(result.Validate())
	}
	c.m.h.ledger()
	return hostStep{c.m.h.t, result, err}
}

func (c hostCall) send() (tc.InvocationResult, error) {
	return c.m.h.sdk.Invoke(c.m.h.t.Context(), c.m.conn, c.Invocation, c.m.turn.CapabilityRevision, c.arguments)
}

func (c hostCall) invoke() hostStep {
	c.m.h.t.Helper()
	return c.step(c.send())
}

func (c hostCall) resume() hostStep {
	c.m.h.t.Helper()
	return c.step(c.m.h.sdk.Resume(c.m.h.t.Context(), c.m.conn, c.Invocation))
}

func (c hostCall) receipt() tc.Receipt {
	c.m.h.t.Helper()
	receipt, err := c.m.h.sdk.Receipt(c.m.h.t.Context(), c.m.conn, c.Invocation)
	c.m.h.ok(cmp.Or(err, receipt.Validate()))
	return receipt
}

func (c hostCall) inspect() hostStep {
	c.m.h.t.Helper()
	receipt, err := c.m.h.sdk.Receipt(c.m.h.t.Context(), c.m.conn, c.Invocation)
	return c.step(*cmp.Or(receipt.Result, &tc.InvocationResult{}), err)
}

func (s hostStep) is(state tc.InvocationState) tc.InvocationResult {
	s.t.Helper()
	if s.err != nil || s.State != state {
		s.t.Fatalf("got %+v and %v, want %s", s.InvocationResult, s.err, state)
	}
	return s.InvocationResult
}

func (s hostStep) fails(code tc.Code) tc.Error {
	s.t.Helper()
	return wantCode(s.t, s.err, code)
}

func wantCode(t *testing.T, err error, code tc.Code) tc.Error {
	t.Helper()
	e, ok := errors.AsType[*tc.Error](err)
	if !ok || e.PublicCode != code {
		t.Fatalf("got %v, want %s", err, code)
	}
	return *e
}

func wantFeedback(t *testing.T, e tc.Error, category tc.Category, dispatch tc.Dispatch, next tc.Action) {
	t.Helper()
	if e.Category != category || e.Dispatch != dispatch || e.NextAction != next {
		t.Errorf("got %+v, want %s, %s and %s", e, category, dispatch, next)
	}
}

// heldCall is a write that the shop has received, and does not answer until it is released.
type heldCall struct {
	hostCall
	first chan hostStep
}

func (h *hostRig) holdCall() heldCall {
	h.t.Helper()
	c := heldCall{h.a.call("hold", fmt.Sprintf(`{"id":"w","until":%q}`, filepath.Join(h.work, "released"))), make(chan hostStep, 1)}
	go func() {
		result, err := c.send()
		c.first <- hostStep{h.t, result, err}
	}()
	h.shop.Await("hold", "w")
	return c
}

// release lets the shop answer, and waits for the ledger to settle.
func (c heldCall) release() {
	h := c.m.h
	h.t.Helper()
	h.signal("released")
	if !eventually(func() bool { return h.lineOf(c.hostCall).Terminal }) {
		h.t.Fatal("the call never settled")
	}
}

// raw makes a request as no SDK would, and checks what holds for every reply.
func (h *hostRig) raw(token, method, path, body string) (status int, reply string) {
	h.t.Helper()
	req, err := http.NewRequestWithContext(h.t.Context(), method, h.URL+path, strings.NewReader(body))
	h.ok(err)
	if req.Close = true; token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := http.DefaultTransport.RoundTrip(req)
	h.ok(err)
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	if h.ok(err); resp.Header.Get("Cache-Control") != "no-store" || !json.Valid(data) {
		h.t.Errorf("%s %s: got %v and %s", method, path, resp.Header, data)
	}
	return resp.StatusCode, string(data)
}

func (h *hostRig) wantRefusal(status int, code tc.Code, token, method, path, body string) {
	h.t.Helper()
	if got, reply := h.raw(token, method, path, body); got != status || decode[tc.ErrorBody](h.t, reply).Error != code {
		h.t.Errorf("%s %s %.200s: got %d %.300s, want %d %s", method, path, body, got, reply, status, code)
	}
}

// admin makes a request that must succeed: a POST if it has a body.
func (h *hostRig) admin(path, body string) string {
	h.t.Helper()
	status, reply := h.raw(h.AdminToken, map[bool]string{true: "GET", false: "POST"}[body == ""], host.AdminPrefix+path, body)
	if status != http.StatusOK {
		h.t.Fatalf("%s %s: %d %s", path, body, status, reply)
	}
	return reply
}

// about is the body of an admin's request about a call.
func (c hostCall) about(fields string) string {
	return fmt.Sprintf(`{"request_id":%q,"session_id":%q,"invocation_id":%q,%s}`, c.ID, c.m.id(), c.ID, fields)
}

func (c hostCall) adminSays(verb, fields string) {
	c.m.h.t.Helper()
	c.m.h.admin("/"+c.m.h.task+"/"+verb, c.about(fields))
}

// ledger reads the Mandate, and checks that it keeps to its limits (I1, I2) and that its counters are the sum over its calls (I3).
func (h *hostRig) ledger() (d host.AdminDetail) {
	h.t.Helper()
	if h.task == "" {
		return d
	}
	d = decode[host.AdminDetail](h.t, h.admin("/"+h.task+"?limit=100", ""))
	var sum tc.Counters
	for _, c := range d.Invocations {
		if c.Budget != nil && *c.Budget == "reserved" {
			sum.WriteReserved++
		} else if c.Budget != nil && *c.Budget == "consumed" {
			sum.WriteConsumed++
		}
		if c.Permit == "held" || c.Permit == "unknown" {
			sum.ActivePermits++
		}
	}
	if err := d.Task.Counters.Within(d.Task.Policy); err != nil || sum != d.Task.Counters {
		h.t.Fatalf("the counters are %+v, and the calls add up to %+v: %v", d.Task.Counters, sum, err)
	}
	return d
}

func (h *hostRig) lineOf(c hostCall) host.AdminCall {
	calls := h.ledger().Invocations
	return calls[slices.IndexFunc(calls, func(line host.AdminCall) bool { return line.Invocation == c.ID })]
}

// wantCounts checks how many writes the shop has received, and the counters as reserved/consumed/permits.
func (h *hostRig) wantCounts(writes int, counters string) {
	h.t.Helper()
	got := slices.DeleteFunc(h.shop.Calls(), func(c upstreams.Call) bool { return c.Tool == "read" || c.Tool == "effect" || c.Tool == "forget" })
	n := h.ledger().Task.Counters
	if shown := fmt.Sprintf("%d/%d/%d", n.WriteReserved, n.WriteConsumed, n.ActivePermits); len(got) != writes || shown != counters {
		h.t.Fatalf("the shop got %v at %s, want %d writes at %s", got, shown, writes, counters)
	}
}

// crashHub kills the hub, and waits for `orch host serve` to bring the next.
func (h *hostRig) crashHub() {
	h.t.Helper()
	h.killHub()
	h.must("orch", "status")
	h.link.CloseIdleConnections()
	h.ledger()
}

// loseTable makes the store fail for one table, until mend.
func (h *hostRig) loseTable(name string) (mend func()) {
	db, err := sql.Open("sqlite", filepath.Join(h.repo, ".git/orch/orch.db")+"?_pragma=busy_timeout(10000)")
	h.ok(err)
	_, err = db.Exec(`ALTER TABLE ` + name + ` RENAME TO lost`)
	h.ok(err)
	return func() {
		_, err := db.Exec(`ALTER TABLE lost RENAME TO ` + name)
		h.ok(errors.Join(err, db.Close()))
	}
}

func (h *hostRig) auditFile() string {
	data, err := os.ReadFile(filepath.Join(h.repo, ".git/orch/audit.ndjson"))
	h.ok(err)
	return string(data)
}
