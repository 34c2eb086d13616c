package main

import (
	"encoding/json"
	"fmt"
	"strings"

	"orch/internal/api"
	"orch/internal/work"
)

// tools times each MCP tool of a Chair and of a worker.
func tools(m *machine) table {
	var offered []string
	t := m.tour("MCP tools", "Each is called on a live `orch mcp`.", nil, func(t tourist) {
		mandate := decode[api.MandateView](t.orch("mandate", "create", "--tool", "shop", "--max-write-calls", "10", "--json")).ID
		keys, run := t.begin(1)
		t.connect([]string{"orch", "seat", "--run", run, "--mandate", mandate, "--", "orch", "mcp"}, func(c chair) {
			offered, keys = c.tools(), append(keys, chairing{t, c}.all()...)
		})
		t.end(run, keys...)
	})
	t.leftOut(offered)
	return t
}

// chairing is a tourist in the Chair's seat.
type chairing struct {
	tourist
	chair chair
}

// use times a tool. The format gives its arguments as JSON.
func (c chairing) use(tool, text, format string, args ...any) outcome {
	return c.note("`"+tool+"`", c.chair.call(tool, json.RawMessage(fmt.Sprintf(format, args...))), text)
}

func (c chairing) awaitState(key string, state work.State) {
	c.await(key+" to be "+string(state), func() bool {
		return decode[work.Task](c.orch("task", "show", key, "--json")).State == state
	})
	c.settle()
}

// all returns the sessions whose trees are left.
func (c chairing) all() (sessions []string) {
	sessions = []string{c.landing(), c.mending(), c.terminal()}
	c.talk()
	p := c.writePlan(1, 1, addFile)
	c.use("run_plan", p.keys[0], `{"file":%q}`, p.path)
	c.awaitState(p.keys[0], work.Promoted)
	return sessions
}

func (c chairing) landing() string {
	key := c.name("task")
	c.use("dispatch_worker", key, `{"name":%q,"prompt":"Add a file","command":%q}`, key, "echo hello; "+addFile)
	c.awaitState(key, work.Accepted)
	for range c.pick(5, 1) {
		c.use("status", key, `{}`)
		c.use("task_show", key, `{"key":%q}`, key)
		c.use("worker_read", "hello", `{"session":%q}`, key)
	}
	c.use("diff", "new file", `{"session":%q}`, key)
	c.use("worker_retain", key, `{"session":%q}`, key)
	c.use("worktree_promote", key, `{"sessions":[%q]}`, key)
	c.use("worker_release", key, `{"session":%q}`, key)
	return key
}

func (c chairing) mending() string {
	key := c.name("task")
	c.use("task_add", key, `{"name":%q,"prompt":"Add a file","command":%q}`, key, addFile+"; orch report --unmet 1 # "+key) // the same work may not fail again and again
	c.use("task_edit", key, `{"key":%q,"acceptance_criteria":[{"text":"It reads well"}]}`, key)
	c.use("task_run", key, `{"keys":[%q]}`, key)
	c.awaitState(key, work.Failed)
	c.use("task_retry", key, `{"key":%q}`, key)
	c.awaitState(key, work.Failed)
	c.use("task_accept", key, `{"key":%q,"reason":"It reads well enough"}`, key)
	c.use("task_cancel", key, `{"key":%q}`, key)
	return key
}

func (c chairing) terminal() string {
	key := c.name("task")
	c.chair.call("dispatch_worker", json.RawMessage(fmt.Sprintf(`{"name":%q,"prompt":"Add a file","agent":"tui"}`, key)))
	c.awaitTerminal(key)
	c.use("worker_terminal", "noted", `{"session":%q}`, key)
	c.use("task_submit", key, `{"key":%q}`, key)
	c.orch("task", "cancel", key)
	c.settle()
	return key
}

func (c chairing) talk() {
	point := decode[work.Point](c.use("ledger_add", "", `{"text":"Which port?"}`)).ID
	c.use("ledger_resolve", "", `{"id":%q,"resolution":"8080"}`, point)

	c.chair.call("shop__read", json.RawMessage(`{"id":"first"}`)) // which starts the server
	c.note("An outside tool", c.chair.call("shop__write", json.RawMessage(`{"id":"a"}`)), "wrote a")
	_, _ = c.chair.try("shop__echo", json.RawMessage(`{"id":"b"}`))
	call := c.awaitingApproval()
	c.orch("tool", "approve", call)
	c.use("call_resume", "", `{"call":%q}`, call)
	c.use("call_receipt", `"b"`, `{"call":%q}`, call)

	start := func(command string) {
		c.chair.call("dispatch_worker", json.RawMessage(fmt.Sprintf(`{"name":%q,"prompt":"Talk","command":%q}`, c.name("task"), command)))
	}
	c.startReaders(1, start, func(workers []*reader) {
		w := workers[0]
		own := func(tool, text, arguments string) { c.note("A worker's `"+tool+"`", w.call(tool, arguments), text) }
		c.use("msg_send", "", `{"to":%q,"text":"Use the other port"}`, w.session)
		w.next(0)
		w.next(0)
		own("msg_send", "", `{"text":"Half done"}`)
		for range c.pick(5, 1) {
			c.use("inbox", "", `{}`)
		}
		reply := func(id string) { c.use("reply", "", `{"id":%q,"text":"8080"}`, id) }
		c.note("A worker's `ask`, with a `status` and a `reply`", c.answering(reply, func() outcome { return w.call("ask", `{"question":"Which port?"}`) }), "8080")
		own("verify_report", "", `{"summary":"Nothing to do"}`)
	})
	c.settle()
}

func (t tourist) awaitingApproval() string {
	for _, call := range decode[api.Status](t.orch("status", "--json")).Calls {
		return call.ID.String()
	}
	t.expect(false, "no call awaits approval")
	return ""
}

func (t tourist) awaitTerminal(key string) {
	t.await("the terminal to take its task", func() bool {
		return strings.Contains(t.exiting(anyStatus).orch("worker", "screen", key).stdout, "noted")
	})
	t.orch("worker", "wait", key)
}
