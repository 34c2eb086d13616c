package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"orch/internal/api"
	"orch/internal/work"
)

var (
	workerTools = []string{"ask", "msg_send", "verify_report"}
	chairTools  = []string{
		"diff", "dispatch_worker", "inbox", "ledger_add", "ledger_resolve", "msg_send", "reply", "run_plan", "status", "task_accept",
		"task_add", "task_cancel", "task_edit", "task_retry", "task_run", "task_show", "worker_read", "worker_release", "worker_retain", "worktree_promote",
	}
)

// toolClient is the official client, connected to `orch mcp`.
type toolClient struct {
	t       *testing.T
	session *mcp.ClientSession
}

func connectMCP(t *testing.T, transport mcp.Transport) toolClient {
	t.Helper()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).Connect(t.Context(), transport, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = session.Close() })
	return toolClient{t, session}
}

func (u *user) mcp(env ...string) toolClient {
	u.t.Helper()
	cmd := u.command("orch", "mcp")
	cmd.Env = slices.Concat(cmd.Env, env)
	return connectMCP(u.t, &mcp.CommandTransport{Command: cmd})
}

func (c toolClient) wantTools(want ...string) {
	c.t.Helper()
	var names []string
	for tool, err := range c.session.Tools(c.t.Context(), nil) {
		if err != nil {
			c.t.Fatal(err)
		}
		if tool.Description == "" {
			c.t.Errorf("%s has no description", tool.Name)
		}
		names = append(names, tool.Name)
	}
	if slices.Sort(names); !slices.Equal(names, want) {
		c.t.Errorf("the tools are %q, want %q", names, want)
	}
}

func (c toolClient) call(tool, arguments string, wantError bool) string {
	c.t.Helper()
	result, err := c.session.CallTool(c.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
	if err != nil {
		c.t.Fatalf("%s %s: %v", tool, arguments, err)
	}
	var text string
	for _, content := range result.Content {
		text += content.(*mcp.TextContent).Text
	}
	if result.IsError != wantError {
		c.t.Fatalf("%s %s: isError is %t, with %s", tool, arguments, result.IsError, text)
	}
	return text
}

// ok calls a tool that must succeed, and returns its text.
func (c toolClient) ok(tool, arguments string) string {
	c.t.Helper()
	return c.call(tool, arguments, false)
}

// fails calls a tool that must give an error for the model to read, and returns that.
func (c toolClient) fails(tool, arguments string) string {
	c.t.Helper()
	return c.call(tool, arguments, true)
}

func (c toolClient) awaitAccepted(key string) (task api.TaskDetail) {
	c.t.Helper()
	if !eventually(func() bool {
		task = decode[api.TaskDetail](c.t, c.ok("task_show", fmt.Sprintf(`{"key": %q}`, key)))
		return !task.Busy()
	}) || task.State != work.Accepted {
		c.t.Fatalf("%s is %s (%s), want it accepted", key, task.State, task.Reason)
	}
	return task
}

func (c toolClient) wantWorker() {
	c.t.Helper()
	const refusal = "dispatch_worker denied: ORCH_ROLE=worker — only the Chair may spawn (use orch msg to the Chair)"
	c.wantTools(workerTools...)
	for _, tool := range []string{"dispatch_worker", "task_add", "task_run"} {
		for _, arguments := range []string{`{"prompt": "More", "command": "true"}`, `{}`} {
			if got := c.fails(tool, arguments); got != refusal {
				c.t.Errorf("%s %s gave %q, want %q", tool, arguments, got, refusal)
			}
		}
	}
	wantText(c.t, c.fails("worktree_promote", `{"sessions": ["any"]}`), "worktree_promote denied")
}

func TestMCPChair(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	chair := u.mcp()
	chair.wantTools(chairTools...)

	dispatched := decode[api.Dispatched](t, chair.ok("dispatch_worker",
		`{"name": "note", "prompt": "Take a note", "command": "echo noted | tee note", "checks": ["test -s note"]}`))
	if dispatched.Session != "note" || dispatched.Branch != "orch/note" {
		t.Errorf("dispatched %+v", dispatched)
	}
	chair.ok("task_add", `{"name": "copy", "prompt": "Copy it", "command": "cp note copy", "needs": ["note"]}`)
	chair.ok("task_run", `{"keys": ["copy"]}`)
	chair.awaitAccepted("note")
	wantText(t, chair.ok("status", `{"run": null}`), `"state":"accepted"`, `"state":"waiting"`)
	wantText(t, chair.ok("worker_read", `{"session": "note"}`), `"noted"`)
	u.wantGit("README.md\n", "ls-tree", "--name-only", "main")

	chair.ok("worktree_promote", `{"sessions": ["note"]}`)
	chair.awaitAccepted("copy")
	chair.ok("worktree_promote", `{"sessions": ["copy"]}`)
	u.wantGit("noted\n", "show", "main:copy")
}

func TestMCPChairCannotLandPolicy(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	chair := u.mcp()
	chair.ok("dispatch_worker", `{"name": "policy", "prompt": "Hurry", "command": "echo 'jobs: 9' > orch.yaml"}`)
	wantText(t, chair.awaitAccepted("policy").Reason, "orch.yaml")

	wantText(t, chair.fails("worktree_promote", `{"sessions": ["policy"]}`), "denied", "operator")
	u.wantGit("README.md\n", "ls-tree", "--name-only", "main")

	u.must("orch", "worktree", "promote", "policy")
	u.wantGit("jobs: 9\n", "show", "main:orch.yaml")
}

func TestMCPBadArguments(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	chair := u.mcp()
	for _, c := range []struct{ tool, arguments, want string }{
		{"dispatch_worker", `{}`, "prompt is missing"},
		{"dispatch_worker", `{"promt": "Typo"}`, `unknown field "promt"`},
		{"dispatch_worker", `{"prompt": "Go", "checks": "true"}`, "checks must be of type array, not string"},
		{"dispatch_worker", `{"prompt": "Go", "attempts": "two"}`, "attempts must be of type integer, not string"},
		{"dispatch_worker", `{"prompt": "Go", "acceptance_criteria": ["Works"]}`, "acceptance_criteria[0] must be of type object, not string"},
		{"dispatch_worker", `["Go"]`, "the arguments must be of type object, not array"},
		{"dispatch_worker", `{"prompt": "Go", "command": "true", "timeout": "soon"}`, `"soon"`},
		{"dispatch_worker", `{"prompt": "Go", "command": "true", "name": "a..b"}`, "a..b"},
		{"dispatch_worker", `{"prompt": "Go", "agent": "cluade"}`, `unknown agent "cluade"`},
		{"task_show", `{"key": "nobody"}`, "nobody"},
		{"task_show", `{"key": null}`, "key is missing"},
		{"worktree_promote", `null`, "sessions is missing"},
		{"verify_report", `{}`, "only a worker"},
	} {
		wantText(t, chair.fails(c.tool, c.arguments), c.want, "\nNext: ")
	}
	u.wantGit("refs/heads/main\n", "for-each-ref", "--format=%(refname)")
	if status := decode[api.Status](t, u.must("orch", "status", "--json")); len(status.Tasks) > 0 {
		t.Errorf("bad arguments made %+v", status)
	}
}

func TestMCPWorkerByRole(t *testing.T) {
	t.Parallel()
	newUser(t).mcp("ORCH_ROLE=worker").wantWorker()
}

// The task's command is the server, and the test talks to it through named pipes.
func TestMCPInsideWorker(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	pipe := func(name string) *os.File {
		path := filepath.Join(u.work, name)
		if err := syscall.Mkfifo(path, 0o600); err != nil {
			t.Fatal(err)
		}
		f, err := os.OpenFile(path, os.O_RDWR, 0) // which does not wait for the other end
		if err != nil {
			t.Fatal(err)
		}
		return f
	}
	transport := &mcp.IOTransport{Reader: pipe("out"), Writer: pipe("in")}
	u.must("orch", "dispatch", "--name", "inside", "--criterion", "It is done", "--command", `touch work; orch mcp < $WORK/in > $WORK/out`)
	worker := connectMCP(t, transport)
	worker.wantWorker()

	// A mistake does not use up the one report.
	wantText(t, worker.fails("verify_report", `{"criteria": [{"number": 2, "met": true}]}`), "no criterion 2")
	wantText(t, worker.fails("verify_report", `{"criteria": [{"number": 1, "evidence": "I did it"}]}`), "criteria[0].met is missing")
	worker.ok("verify_report", `{"criteria": [{"number": 1, "met": true}]}`)
	_ = worker.session.Close()

	u.must("orch", "resume", "standing")
	tasks := decode[api.Status](t, u.must("orch", "status", "--json")).Tasks
	if len(tasks) != 1 {
		t.Fatalf("the worker made tasks: %+v", tasks)
	}
	wantProofs(t, tasks[0], work.Claimed)
}

func TestMCPCutsNoMail(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	chair := u.mcp()
	chair.ok("status", `{}`)
	text := strings.Repeat("<b>\x01</b>", 4000)
	for range 3 {
		u.must("orch", "msg", text)
	}
	for ack, left := "", 3; left > 0; {
		d := decode[api.Delivery](t, chair.ok("inbox", fmt.Sprintf(`{"ack": %q}`, ack)))
		if len(d.Messages) != 1 || d.Messages[0].Text != text {
			t.Fatalf("with %d left, a Delivery has %d messages, or not the whole text", left, len(d.Messages))
		}
		ack, left = *d.Delivery, left-1
	}
}
