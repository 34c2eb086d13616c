package e2e

import (
	_ "embed"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"orch/e2e/agents"
	"orch/internal/api"
	"orch/internal/work"
)

//go:embed testdata/client.cjs
var typescriptClient string

// typescriptCommand makes the calls in $CALLS.
const typescriptCommand = `"$NODE" ~/client.cjs "$CALLS"`

// typescriptSession is what the client prints.
type typescriptSession struct {
	Tools        []string
	Instructions string
	Results      []struct {
		Text    string
		IsError bool
	}
}

func newTypeScriptUser(t *testing.T, calls string) *user {
	t.Helper()
	node, dir := agents.Node(t)
	u := newUser(t)
	u.write("../home/client.cjs", typescriptClient)
	u.env = append(u.env, "NODE="+node, "NODE_PATH="+filepath.Join(dir, "node_modules"), "CALLS="+calls)
	return u
}

// want checks the tools, and which of the calls were errors.
func (s typescriptSession) want(t *testing.T, tools []string, failed ...bool) {
	t.Helper()
	if !slices.Equal(s.Tools, tools) {
		t.Errorf("the tools are %q, want %q", s.Tools, tools)
	}
	var got []bool
	for _, r := range s.Results {
		got = append(got, r.IsError)
	}
	if !slices.Equal(got, failed) {
		t.Fatalf("the results are %+v, want isError to be %v", s.Results, failed)
	}
}

func TestTypeScriptChair(t *testing.T) {
	t.Parallel()
	u := newTypeScriptUser(t, `[
		{"name": "dispatch_worker", "arguments": {"name": "note", "prompt": "Take a note", "command": "echo noted > note", "checks": ["test -s note"]}},
		{"name": "inbox", "arguments": {"wait": "50s"}},
		{"name": "status", "arguments": {}},
		{"name": "diff", "arguments": {"session": "note"}},
		{"name": "worktree_promote", "arguments": {"sessions": ["note"]}},
		{"name": "verify_report", "arguments": {}}
	]`)
	s := decode[typescriptSession](t, u.must("sh", "-c", typescriptCommand))
	s.want(t, chairTools, false, false, false, false, false, true)
	wantText(t, s.Instructions, "Chair")
	wantText(t, s.Results[0].Text, `"orch/note"`)
	wantText(t, s.Results[1].Text, "Task note is accepted")
	wantText(t, s.Results[2].Text, `"state":"accepted"`)
	wantText(t, s.Results[3].Text, "+noted")
	wantText(t, s.Results[5].Text, "only a worker")
	u.wantGit("noted\n", "show", "main:note")
}

func TestTypeScriptWorker(t *testing.T) {
	t.Parallel()
	u := newTypeScriptUser(t, `[
		{"name": "dispatch_worker", "arguments": {"prompt": "More", "command": "true"}},
		{"name": "msg_send", "arguments": {"text": "Under way"}},
		{"name": "ask", "arguments": {"question": "Which colour?", "options": ["red", "blue"]}},
		{"name": "verify_report", "arguments": {"criteria": [{"number": 1, "met": true}]}}
	]`)
	u.must("orch", "dispatch", "--name", "inside", "--criterion", "It is done", "--command", "touch work; "+typescriptCommand+" > $WORK/session")

	var inbox []work.Message
	if !eventually(func() bool {
		inbox = decode[api.Delivery](t, u.must("orch", "inbox", "--peek", "--json")).Messages
		return len(inbox) == 2
	}) || inbox[0].From != "inside" || inbox[0].Text != "Under way" || inbox[1].Kind != work.Question {
		t.Fatalf("the inbox has %+v, and the worker printed:\n%s", inbox, u.must("orch", "worker", "read", "inside"))
	}
	u.must("orch", "reply", inbox[1].ID.String(), "blue")
	u.must("orch", "resume", "standing")
	task, _ := u.wantTask("inside", work.Accepted, 1)
	wantProofs(t, task, work.Claimed)

	var printed []byte
	if !eventually(func() bool {
		printed, _ = os.ReadFile(filepath.Join(u.work, "session"))
		return len(printed) > 0
	}) {
		t.Fatal("the client printed nothing")
	}
	s := decode[typescriptSession](t, string(printed))
	s.want(t, workerTools, true, false, false, false)
	if want := "dispatch_worker denied: ORCH_ROLE=worker — only the Chair may spawn (use orch msg to the Chair)"; s.Results[0].Text != want {
		t.Errorf("the refusal is %q, want %q", s.Results[0].Text, want)
	}
	wantText(t, s.Results[2].Text, `"answer":"blue"`)
}
