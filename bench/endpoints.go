package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"time"

	"orch/internal/api"
	"orch/internal/host"
	tc "orch/taskcontrol"
)

// endpoints times each HTTP endpoint, of hosts and of the web board.
func endpoints(m *machine) table {
	return m.tour("HTTP endpoints", "Each is called on loopback, over an open connection. The board's stream is timed to its first full update.", nil,
		tourist.hostAPI, tourist.webBoard)
}

// serving runs one of orch's servers while use does, and gives that the line of JSON that it begins with.
func (t tourist) serving(use func(first outcome), args ...string) {
	cmd := t.command(t.ctx, "orch", append(args, "--json")...)
	out, err := cmd.StdoutPipe()
	t.check(err)
	began := time.Now()
	if t.check(cmd.Start()); !t.ok() {
		return
	}
	defer func() { _, _ = cmd.Process.Signal(syscall.SIGTERM), cmd.Wait() }()
	line, err := bufio.NewReader(out).ReadString('\n')
	t.check(err)
	use(t.note(commandName(args)+", until it listens", outcome{m: t.machine, line: args[0], stdout: line, took: time.Since(began)}))
}

// A caller makes requests of one server.
type caller struct {
	tourist
	url, token string
}

// request times an endpoint, which is a method and a path with {id} for the id. The format gives the body.
func (c caller) request(endpoint, id, format string, args ...any) outcome {
	method, path, _ := strings.Cut(endpoint, " ")
	o := outcome{m: c.machine, line: endpoint, began: time.Now()}
	req, err := http.NewRequestWithContext(c.ctx, method, c.url+strings.Replace(path, "{id}", id, 1), strings.NewReader(fmt.Sprintf(format, args...)))
	if c.check(err); !c.ok() {
		return o
	}
	req.Header = http.Header{"Authorization": {"Bearer " + c.token}, "Content-Type": {"application/json"}}
	if strings.HasPrefix(path, "/api/") {
		req.Header.Set("Origin", c.url)
	}
	resp, err := http.DefaultClient.Do(req)
	if c.check(err); !c.ok() {
		return o
	}
	defer resp.Body.Close()
	var body []byte
	if resp.Header.Get("Content-Type") == "application/x-ndjson" {
		lines := bufio.NewReader(resp.Body)
		_, _ = lines.ReadBytes('\n') // the list of acts
		body, err = lines.ReadBytes('\n')
	} else {
		body, err = io.ReadAll(resp.Body)
	}
	o.took, o.stdout = time.Since(o.began), string(body)
	c.expect(err == nil && resp.StatusCode == http.StatusOK, "%s: %s, %v: %s", endpoint, resp.Status, err, body)
	name, _, _ := strings.Cut(endpoint, "?")
	return c.note("`"+name+"`", o)
}

func (t tourist) hostAPI() {
	t.serving(func(first outcome) {
		server := decode[struct {
			URL   string `json:"url"`
			Token string `json:"admin_token"`
		}](first)
		keys := decode[tc.Credentials](t.orch("host", "add", "--app", "assistant", "--workspace", "shop", "--url", server.URL, "--json"))
		admin, member := caller{t, server.URL, server.Token}, caller{t, server.URL, keys.AccessToken}
		const get, post = "GET " + tc.AgentPrefix, "POST " + tc.AgentPrefix
		t.orch("tool", "list") // which starts the server

		member.request("GET "+tc.AuthPrefix+"/session", "", "")
		task := decode[tc.Snapshot](admin.request("POST "+host.AdminPrefix, "", `{"request_id":%q,"policy":{"max_write_calls":9,"max_concurrent":2,"expires_at":null},"members":[`+
			`{"session_id":%q,"client_app_id":"assistant","workspace":"shop","client_conversation_id":"c","allowed_tools":["write","echo","die"]}]}`, t.name("request"), keys.SessionID))
		member.request(get+"/task-control/capabilities", "", "")
		member.request(get+"/tool-invocations/inspection-capabilities", "", "")
		member.request(get+"/tasks/{id}?workspace=shop&client_conversation_id=c", task.TaskID, "")
		binding, _ := json.Marshal(tc.NewTaskBinding(task.TaskID, task.ScopeHash))
		turn := decode[tc.TurnContext](member.request(post+"/workspaces/{id}/turns", "shop",
			`{"client_conversation_id":"c","client_turn_id":"t","user_message_id":"m","user_input":"Write","task_binding":%s}`, binding))
		member.request(post+"/workspaces/{id}/capabilities/search", "shop", `{"limit":5,"query":"write","run_id":%q}`, turn.RunID).saying("write")
		invoke := func(tool, state string) string {
			id := tc.NewInvocationID()
			member.request(post+"/tool-invocations", "", `{"invocation_id":%q,"route":"shop","capability_revision":%q,"agent_run_id":%q,"tool":%q,"arguments":{}}`,
				id, turn.CapabilityRevision, turn.RunID, tool).saying(state)
			return id
		}
		const about = `{"request_id":%q,"session_id":%q,"invocation_id":%[1]q,%[3]s}`
		member.request(get+"/tool-invocations/{id}/receipt", invoke("write", "executed"), "").saying("executed")
		waiting := invoke("echo", "awaiting_approval")
		admin.request("POST "+host.AdminPrefix+"/{id}/decide", task.TaskID, about, waiting, keys.SessionID, `"decision":"approve"`)
		member.request(post+"/tool-invocations/{id}/resume", waiting, "{}").saying("executed")
		admin.request("POST "+host.AdminPrefix+"/{id}/reconcile", task.TaskID, about, invoke("die", "reconciliation_required"), keys.SessionID, `"finding":"not_dispatched","reason":"No trace"`)
		member.request(post+"/runs/{id}/complete", turn.RunID, `{"assistant_message_id":"a","content":"Done","status":"completed"}`)
		admin.request("GET "+host.AdminPrefix, "", "").saying(task.TaskID)
		now := decode[host.AdminDetail](admin.request("GET "+host.AdminPrefix+"/{id}", task.TaskID, ""))
		admin.request("POST "+host.AdminPrefix+"/{id}/control", task.TaskID, `{"request_id":%q,"expected_revision":%d,"action":"cancel"}`, t.name("request"), now.Task.Revision)
		member.request("POST "+tc.AuthPrefix+"/token", "", `{"grant_type":"refresh_token","client_app_id":"assistant","refresh_token":%q}`, keys.RefreshToken)
	}, "host", "serve", "--listen", "127.0.0.1:0")
}

func (t tourist) webBoard() {
	keys, run := t.begin(usualTasks)
	t.serving(func(first outcome) {
		link, err := url.Parse(decode[struct{ URL string }](first).URL)
		if t.check(err); !t.ok() {
			return
		}
		c := caller{t, "http://" + link.Host, link.Fragment}
		c.request("GET /", "", "").saying("<html")
		c.token = decode[string](c.request("POST /api/enter", "", ""))
		c.request("POST /api/task", "", `{"key":%q}`, keys[0]).saying(keys[0])
		c.request("POST /api/watch", "", `{"session":%q}`, keys[0]).saying("hello")
		c.request("POST /api/course", "", `{"run":%q}`, run).saying("lanes")
		c.request("POST /api/diff", "", `{"session":%q}`, keys[0]).saying(keys[0])
		c.request("POST /api/act", "", `{"act":%q,"run":%q,"task":%q}`, api.ActCancel, run, keys[1]).saying("Cancelled")
		c.request("POST /api/board", "", "").saying(keys[0])
	}, "board", "--web", "--no-open")
	t.end(run, keys...)
}
