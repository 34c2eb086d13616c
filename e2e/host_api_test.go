package e2e

import (
	"bufio"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"orch/e2e/upstreams"
	"orch/internal/api"
	"orch/internal/host"
	"orch/internal/proc"
	"orch/internal/upstream"
	tc "orch/taskcontrol"
)

const plainPolicy = `"max_write_calls":2,"max_concurrent":2,"expires_at":null`

// creation is the body with which an admin puts both sessions under a Mandate.
func (h *hostRig) creation(request, policy string) string {
	const member = `{"session_id":%q,"client_app_id":"assistant","workspace":%q,"client_conversation_id":"conv:1","allowed_tools":["read","write"]}`
	return fmt.Sprintf(`{"request_id":%q,"members":[`+member+`,`+member+`],"policy":{%s}}`, request, h.a.id(), "shop", h.b.id(), "stock", policy)
}

func refreshBody(c tc.Credentials) string {
	return fmt.Sprintf(`{"grant_type":"refresh_token","client_app_id":%q,"refresh_token":%q}`, c.ClientAppID, c.RefreshToken)
}

func TestHostStrictRequests(t *testing.T) {
	h := newMandated(t)
	token, c := h.a.credentials().AccessToken, h.a.call("write", `{}`)
	const calls = tc.AgentPrefix + "/tool-invocations"
	good := fmt.Sprintf(`{"invocation_id":%q,"route":"shop","capability_revision":%q,"agent_run_id":%q,"tool":"write","arguments":{}}`, c.ID, h.a.turn.CapabilityRevision, c.RunID)
	for _, bad := range []struct {
		old, with string
		code      tc.Code
	}{
		{`"tool"`, `"Tool"`, tc.CodeInvalidRequest},
		{`"tool"`, `"task_id":"x","tool"`, tc.CodeInvalidRequest},
		{`"tool"`, `"tool":"read","tool"`, tc.CodeInvalidRequest},
		{`,"arguments":{}`, ``, tc.CodeInvalidRequest},
		{`{}`, `null`, tc.CodeInvalidRequest},
		{good, ``, tc.CodeInvalidRequest},
		{good, good + strings.Repeat(" ", tc.MaxRequestBytes), tc.CodeInvalidRequest},
		{`{}`, `{"a":"` + strings.Repeat("x", tc.MaxArgumentsBytes) + `"}`, tc.CodeArgumentsTooLarge},
		{`"shop"`, `"stock"`, tc.CodeRouteNotAllowed},
		{c.RunID, h.task, tc.CodeRunNotFound},
	} {
		h.wantRefusal(bad.code.HTTPStatus(), bad.code, token, "POST", calls, strings.Replace(good, bad.old, bad.with, 1))
	}
	h.wantRefusal(401, tc.CodeUnauthorized, "", "POST", calls, "the token comes before the body")
	h.wantCounts(0, "0/0/0")

	for _, request := range [][2]string{{"", good}, {"/" + c.ID + "/resume", ""}, {"/" + c.ID + "/resume", "{}"}} {
		var result tc.InvocationResult // read as strictly as a request, so that it has no field but the contract's
		if _, reply := h.raw(token, "POST", calls+request[0], request[1]); tc.DecodeRequest([]byte(reply), &result) != nil || !result.OK {
			t.Errorf("%q: got %s", request, reply)
		}
	}
	h.wantRefusal(400, tc.CodeInvalidRequest, token, "POST", calls+"/"+c.ID+"/resume", `{"arguments":{}}`)
	for _, path := range []string{"/" + c.ID + "/receipt?a=1", "/inspection-capabilities?a", "/c1/receipt"} {
		h.wantRefusal(400, tc.CodeInvalidRequest, token, "GET", calls+path, "")
	}
	for _, path := range []string{"", "/" + c.ID + "/resume", "//inspection-capabilities", "/inspection-capabilities/"} {
		h.wantRefusal(404, "not_found", token, "GET", calls+path, "")
	}
	h.wantCounts(1, "0/1/0")
}

func TestHostTurnsAndSearch(t *testing.T) {
	h := newHosts(t)
	ctx := t.Context()
	capabilities, err := h.sdk.Capabilities(ctx, h.a.conn)
	h.ok(err)
	h.a.turn, err = h.a.tryTurn("free", nil)
	if h.ok(err); capabilities.Mode != tc.ModeOptional || len(h.a.turn.ActiveTools) > 0 {
		t.Errorf("with no Mandate, got %+v and %+v", capabilities, h.a.turn)
	}
	unbound := h.a.call("read", `{}`)
	unbound.invoke().fails(tc.CodeToolNotFound)

	h.grantHosts()
	unbound.invoke().fails(tc.CodeTaskRequired)
	_, err = h.sdk.Search(ctx, h.a.conn, tc.SearchRequest{Limit: 1})
	wantCode(t, err, tc.CodeTaskRequired)
	first := h.a.turn
	if h.a.begin("t-1"); h.a.turn.RunID != first.RunID || len(first.ActiveTools) != tc.MaxActiveTools {
		t.Errorf("the same turn gave %+v, then %+v", first, h.a.turn)
	}
	_, err = h.a.tryTurn("free", h.binding())
	wantCode(t, err, tc.CodeTurnConflict)

	h.b.begin("t-1")
	for _, search := range []struct {
		by          *hostMember
		query, want string
	}{{h.a, "write_many", "[write_many write]"}, {h.a, "zebra", "[]"}, {h.b, "", "[read write]"}} {
		found, err := h.sdk.Search(ctx, search.by.conn, tc.SearchRequest{Limit: 3, Query: search.query, RunID: search.by.turn.RunID})
		var names []string
		for _, tool := range found.Tools {
			names = append(names, tool.Name)
		}
		if h.ok(err); fmt.Sprint(names) != search.want || found.CapabilityRevision != search.by.turn.CapabilityRevision {
			t.Errorf("%q found %v, want %s", search.query, names, search.want)
		}
	}
	wantText(t, h.a.call("big", `{"size":50000}`).invoke().is(tc.StateExecuted).Text, "[…]")

	complete := func(run string, status tc.RunStatus) error {
		_, err := h.sdk.CompleteRun(ctx, h.a.conn, run, tc.CompleteRequest{AssistantMessageID: "m-2", Status: status})
		return err
	}
	h.ok(complete(first.RunID, tc.RunCompleted))
	h.ok(complete(first.RunID, tc.RunCompleted))
	wantCode(t, complete(first.RunID, tc.RunFailed), tc.CodeRunCompletionConflict)
	wantCode(t, complete(unbound.RunID, tc.RunCompleted), tc.CodeAssistantMessageConflict)
	wantCode(t, complete(h.b.turn.RunID, tc.RunCompleted), tc.CodeRunNotFound)
}

func TestHostHearsNoStderr(t *testing.T) {
	h := newMandated(t)
	h.pointShop("  shop: {command: sh, args: [-c, 'echo my-private-complaint >&2']}\n")
	wantText(t, h.run("orch", "tool", "list").stderr, "my-private-complaint")
	var reply string
	h.link.on("/tool-invocations", rewriteReply(503, func(body string) string { reply = body; return body }))
	if h.a.call("write", `{}`).invoke().fails(tc.CodeAgentToolsUnavailable); strings.Contains(reply, "complaint") {
		t.Errorf("the host was told %s", reply)
	}
	h.wantCounts(0, "0/0/0")
}

func TestHostTokens(t *testing.T) {
	h := newHosts(t)
	const session, token = tc.AuthPrefix + "/session", tc.AuthPrefix + "/token"
	old := h.a.credentials()
	who, err := h.sdk.Status(t.Context(), h.a.conn)
	if h.ok(err); who.SessionID != old.SessionID || !slices.Equal(who.AllowedRoutes, []string{"shop"}) {
		t.Errorf("got %+v", who)
	}
	for _, wrong := range []string{"", "made-up", old.RefreshToken, h.AdminToken} {
		h.wantRefusal(401, tc.CodeUnauthorized, wrong, "GET", session, "")
	}
	h.wantRefusal(400, tc.CodeInvalidGrant, "", "POST", token, strings.Replace(refreshBody(old), "assistant", "another", 1))
	h.wantRefusal(400, tc.CodeUnsupportedGrantType, "", "POST", token, strings.Replace(refreshBody(old), "refresh_token", "password", 1))

	_, reply := h.raw("", "POST", token, refreshBody(old))
	var fresh tc.TokenResponse
	h.ok(tc.DecodeRequest([]byte(reply), &fresh))
	h.wantRefusal(400, tc.CodeInvalidGrant, "", "POST", token, refreshBody(old))
	h.wantRefusal(401, tc.CodeUnauthorized, old.AccessToken, "GET", session, "")
	if status, reply := h.raw(fresh.AccessToken, "GET", session, ""); status != 200 {
		t.Errorf("a spent token ended the session: %s", reply)
	}
	h.must("orch", "host", "revoke", old.SessionID)
	old.RefreshToken = fresh.RefreshToken
	h.wantRefusal(401, tc.CodeUnauthorized, fresh.AccessToken, "GET", session, "")
	h.wantRefusal(400, tc.CodeInvalidGrant, "", "POST", token, refreshBody(old))
	h.keep("a", "renew", old.SessionID)
	h.wantRefusal(401, tc.CodeUnauthorized, fresh.AccessToken, "GET", session, "")
}

func TestHostAdmin(t *testing.T) {
	h := newHosts(t)
	refused := func(code tc.Code, path, body string) {
		t.Helper()
		h.wantRefusal(code.HTTPStatus(), code, h.AdminToken, map[bool]string{true: "GET", false: "POST"}[body == ""], host.AdminPrefix+path, body)
	}
	good := h.creation("r-1", plainPolicy)
	h.wantRefusal(401, tc.CodeUnauthorized, "", "POST", host.AdminPrefix, good)
	h.wantRefusal(403, tc.CodeForbidden, h.a.credentials().AccessToken, "POST", host.AdminPrefix, good)
	for old, with := range map[string]string{
		`,"expires_at":null`: ``, `"read"`: `"write"`, `"write"`: `"absent"`, `["read","write"]`: `[]`, `"r-1"`: `""`, `"max_concurrent":2`: `"max_concurrent":0`,
		h.b.id() + `","client_app_id":"assistant","workspace":"stock`: h.a.id() + `","client_app_id":"assistant","workspace":"shop`,
	} {
		refused(tc.CodeTaskInvalidInput, "", strings.Replace(good, old, with, 1))
	}
	refused(tc.CodeTaskScopeBlocked, "", strings.Replace(good, `"shop"`, `"stock"`, 1))
	refused(tc.CodeTaskExpired, "", strings.Replace(good, `null`, `"2001-01-01T00:00:00Z"`, 1))

	first := h.admin("", good)
	if h.task = decode[host.AdminView](t, first).TaskID; h.admin("", good) != first || strings.Contains(first, `"member":`) {
		t.Errorf("a replay differs from %s, or that has a member", first)
	}
	refused(tc.CodeTaskConflict, "", strings.Replace(good, `:2,`, `:3,`, 1))
	h.a.begin("t-1")
	var calls []string
	for range 3 {
		calls = append(calls, h.a.call("read", `{}`).invoke().is(tc.StateExecuted).InvocationID)
	}

	control := func(request string, revision int, action string) string {
		return fmt.Sprintf(`{"request_id":%q,"expected_revision":%d,"action":%q}`, request, revision, action)
	}
	path := "/" + h.task + "/control"
	h.admin(path, control("c-1", 1, "pause"))
	refused(tc.CodeTaskRevisionConflict, path, control("c-2", 1, "resume"))
	refused(tc.CodeTaskControlConflict, path, control("c-1", 2, "resume"))
	refused(tc.CodeTaskInvalidInput, path, control("c-2", 0, "resume"))
	refused(tc.CodeTaskInvalidInput, path, control("c-2", 2, "complete"))
	h.admin(path, control("c-2", 2, "resume"))
	h.crashHub()
	wantText(t, h.admin(path, control("c-1", 1, "pause")), `"state":"active","revision":3`)
	refused(tc.CodeTaskControlConflict, path, control("c-3", 3, "resume"))
	done := hostCall{m: h.a, Invocation: tc.Invocation{ID: calls[0]}}
	refused(tc.CodeTaskControlConflict, "/"+h.task+"/reconcile", done.about(`"finding":"executed","reason":"It is settled already"`))
	refused(tc.CodeTaskInvalidInput, "/"+h.task+"/reconcile", done.about(`"finding":"executed","reason":" "`))

	teams := decode[api.MandateView](t, h.must("orch", "mandate", "create", "--json")).ID
	second := decode[host.AdminView](t, h.admin("", h.creation("r-2", plainPolicy))).TaskID
	refused(tc.CodeTaskNotFound, "/"+teams, "")
	refused(tc.CodeTaskNotFound, "/"+teams+"/control", control("c-4", 1, "cancel"))
	refused(tc.CodeInvocationNotFound, "/"+second+"/decide", done.about(`"decision":"deny"`))
	for _, query := range []string{"?limit=0", "?limit=101", "?limit=x", "?before=nothing", "/" + h.task + "?before=nothing"} {
		refused(tc.CodeTaskInvalidInput, query, "")
	}
	newer := decode[host.AdminList](t, h.admin("?limit=1", ""))
	older := decode[host.AdminList](t, h.admin("?limit=1&before="+*newer.Next, ""))
	if newer.Items[0].TaskID != second || older.Items[0].TaskID != h.task || older.Next != nil {
		t.Errorf("the pages are %+v and %+v", newer, older)
	}
	late := decode[host.AdminDetail](t, h.admin("/"+h.task+"?limit=2", ""))
	early := decode[host.AdminDetail](t, h.admin("/"+h.task+"?limit=2&before="+*late.Next, ""))
	if len(late.Invocations) != 2 || len(early.Invocations) != 1 || early.Invocations[0].Invocation != calls[0] || early.Next != nil {
		t.Errorf("the pages are %+v and %+v", late, early)
	}
}

func TestHostCommands(t *testing.T) {
	h := newHosts(t)
	add := []string{"host", "add", "--app", "assistant", "--workspace", "SHOP", "--json", "--request-id", "once"}
	c := decode[tc.Credentials](t, h.must("orch", add...))
	wantText(t, h.orchExits(3, add...).stdout, "orch host renew "+c.SessionID[:8])
	for line, want := range map[string]string{
		"host add --app X --workspace shop":                                       "cannot name an app",
		"host add --app assistant":                                                "needs a workspace",
		"host add --app assistant --workspace absent":                             "none is named",
		"host add --app assistant --workspace shop --access-ttl 0s":               "from 1s to 24h",
		"host add --app assistant --workspace shop --url ftp://localhost":         "--url must be",
		"host edit " + c.SessionID:                                                "nothing says what to change",
		"host revoke 00000000":                                                    "no host session",
		"host serve --listen " + strings.TrimPrefix(h.URL, "http://"):             "address already in use",
		"mandate create --member " + c.SessionID + "/shop":                        host.MemberSyntax,
		"mandate create --member " + c.SessionID + "/shop/c=wrote":                "has no tool wrote",
		"mandate create" + strings.Repeat(" --member "+c.SessionID+"/shop/c", 2):  "repeats",
		"mandate create" + strings.Repeat(" --member "+c.SessionID+"/shop/c", 65): "at most 64",
	} {
		wantText(t, h.orchExits(2, strings.Fields(line)...).stderr, want)
	}
	if list := decode[api.Hosts](t, h.must("orch", "host", "list", "--json")); len(list.Hosts) != 3 {
		t.Errorf("got %+v, want three sessions", list)
	}

	// With no flags, serve listens where add said that it would. Another program may have that port, and then it says so.
	serve := h.command("sh", "-c", "exec orch host serve --json")
	out, err := serve.StdoutPipe()
	h.ok(err)
	h.ok(serve.Start())
	line, _ := bufio.NewReader(out).ReadString('\n')
	wantText(t, line, strings.TrimPrefix(c.HubURL, "http://"))
	_ = serve.Process.Signal(syscall.SIGINT)
	if err := serve.Wait(); err != nil && !strings.Contains(line, "in use") {
		t.Errorf("at Ctrl-C: %v", err)
	}
}

func TestHostServeOutlastsManyHubs(t *testing.T) {
	h := newMandated(t)
	for range 12 { // more than a client repeats one request
		h.must("orch", "hub", "stop")
		h.link.CloseIdleConnections()
		h.a.call("read", `{}`).invoke().is(tc.StateExecuted)
	}
}

func TestHostTokensAreOutOfAWorkersReach(t *testing.T) {
	h := newMandated(t)
	h.a.call("write", `{}`).invoke().is(tc.StateExecuted)
	tokens := []string{h.AdminToken, h.a.credentials().AccessToken, h.a.credentials().RefreshToken}
	renewed := h.keep("b", "renew", h.b.id(), "--request-id", "r-1")
	tokens = append(tokens, renewed.AccessToken, renewed.RefreshToken)

	for _, root := range []string{h.home, h.repo, proc.Env(h.env).Get("ORCH_RUNTIME_DIR")} {
		h.ok(filepath.WalkDir(root, func(path string, entry fs.DirEntry, _ error) error {
			if entry != nil && entry.Type().IsRegular() && entry.Name() != "orch" { // the binary is large, and older than the tokens
				data, _ := os.ReadFile(path)
				if slices.ContainsFunc(tokens, func(token string) bool { return strings.Contains(string(data), token) }) {
					t.Errorf("%s holds a token", path)
				}
			}
			return nil
		}))
	}

	h.ok(tc.FileStore{Dir: filepath.Join(h.home, ".config", "orch")}.Save(t.Context(), "stock", renewed))
	const read = `cat ~/.config/orch/stock.json`
	wantText(t, h.must("sh", "-c", read), renewed.AccessToken)
	h.must("orch", "dispatch", "--wait", "--command", `exec > "$WORK/seen" 2>&1; env; `+read+`
		for act in 'add --app worker --workspace shop' 'renew `+h.a.id()+`' 'revoke `+h.a.id()+`' list 'serve --listen 127.0.0.1:0'; do
			orch host $act; echo "exit $?"
		done`)
	seen := h.must("cat", filepath.Join(h.work, "seen"))
	if strings.Count(seen, "exit 3") != 5 || strings.Contains(seen, "orch_access_") || strings.Contains(seen, "orch_admin_") {
		t.Errorf("the worker saw:\n%s", seen)
	}
}

func TestHostExample(t *testing.T) {
	t.Parallel()
	u, example := newUser(t), filepath.Join(t.TempDir(), "shop")
	goOutput(t, "build", "-o", example, "../examples/shop")
	wantText(t, u.must(example, "-orch", orchPath),
		"2 of 2 members", "TASK_MEMBER_MISMATCH", "added pictures to mug, cap, pen", "awaiting_approval", "approval approved, not_dispatched", "mug now costs 9",
		"TASK_WRITE_BUDGET_EXHAUSTED", "mug: 12 in stock", "2 consumed", "TASK_SCOPE_BLOCKED")
}

// TestHostOverhead prints the figures in docs/hosts.md.
func TestHostOverhead(t *testing.T) {
	if os.Getenv("ORCH_TEST_OVERHEAD") == "" {
		t.Skip("set ORCH_TEST_OVERHEAD=1 to measure")
	}
	h := newMandated(t, "--max-concurrent-calls=1")
	pool := &upstream.Pool{}
	defer pool.Close()
	direct, err := pool.Open(t.Context(), upstreams.Stdio(t).Server("direct"))
	h.ok(err)
	file, err := os.Create(filepath.Join(h.repo, "synced"))
	h.ok(err)
	defer file.Close()
	measure := func(name string, succeeds func() bool) {
		times := make([]time.Duration, 1000)
		for i := range times {
			began := time.Now()
			if !succeeds() {
				t.Fatal(name, " failed")
			}
			times[i] = time.Since(began)
		}
		slices.Sort(times)
		t.Logf("%s: median %s, 99th percentile %s", name, times[500], times[990])
	}
	measure("a direct call", func() bool { return direct.Call("write", nil).Outcome == upstream.Executed })
	measure("one sync", func() bool { _, err := file.WriteAt(make([]byte, 4096), 0); return err == nil && file.Sync() == nil })
	measure("an invoke", func() bool { result, _ := h.a.call("write", `{}`).send(); return result.OK })
}
