package main

import (
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"orch/internal/api"
	"orch/internal/cli"
	"orch/internal/work"
)

// commands times each command that ends by itself.
func commands(m *machine) table {
	t := m.tour("Commands", "Both projects are small, and the hub is running. A command with `--wait` includes its script worker.",
		map[string]float64{"`orch status`": statusLimit, "`orch msg`": statusLimit},
		tourist.overviews, tourist.landing, tourist.mending, tourist.plans, tourist.talk, tourist.terminal, tourist.budgets, tourist.restart)
	t.leftOut(leaves(cli.Commands()))
	return t
}

func leaves(cmd *cobra.Command) (paths []string) {
	for _, sub := range cmd.Commands() {
		if paths = append(paths, leaves(sub)...); sub.IsAvailableCommand() && !sub.HasSubCommands() {
			paths = append(paths, sub.CommandPath())
		}
	}
	return paths
}

// begin starts a Run whose tasks end up accepted.
func (t tourist) begin(tasks int) (keys []string, run string) {
	p := t.writePlanThat("manual", tasks, 4, "echo hello; "+addFile)
	run = decode[api.Begun](t.orch("run", "--detach", "--json", p.path)).Run
	t.await("the tasks to be accepted", func() bool {
		return strings.Count(t.orch("task", "list", "--json").stdout, `"state":"accepted"`) == tasks
	})
	t.settle()
	return p.keys, run
}

// settle waits until the current Run has no live worker.
func (t tourist) settle() {
	if run := decode[api.Status](t.orch("status", "--json")).Run; run != nil {
		t.awaitRestOf(run.ID)
	}
}

// end leaves nothing of a Run open.
func (t tourist) end(run string, sessions ...string) {
	t.orch("runs", "cancel", run)
	t.settle()
	for _, session := range sessions {
		t.orch("worktree", "prune", "--force", session)
	}
	t.awaitDeletion()
}

func (t tourist) overviews() {
	keys, run := t.begin(usualTasks)
	key := keys[0]
	t.look("", "--json")
	for range t.pick(5, 1) {
		t.look(key, "status")
	}
	t.look("", "status", "--all")
	t.look(key, "task", "list")
	t.look(string(work.Accepted), "task", "show", key)
	t.look(key, "events", "--run", run)
	t.look(key, "worker", "list")
	t.look("orch/"+key, "worker", "show", key)
	t.look("hello", "worker", "read", key)
	t.look("new file", "diff", key)
	t.look("hello", "exec", key, "--", "echo", "hello")
	t.look(key, "runs", "describe")
	t.look(run, "runs", "list")
	t.look(key, "inbox", "--peek")
	t.do(key, "worktree", "status")
	t.do(key, "worktree", "prune", "--dry-run")
	t.note("Completing a task's key", t.orch("__complete", "task", "show", ""), key)
	t.note("Completing a session", t.orch("__complete", "diff", ""), key)
	t.look(strconv.Itoa(t.hubPID()), "hub", "status")
	t.look("", "trial", "list")
	t.look("", "guide")
	t.look("tasks", "schema", "plan")
	t.look("", "init", "--dry-run")
	agentless := shell{machine: t.machine, dir: t.dir, vars: []string{"PATH=" + t.bin()}} // an installed agent's start-up would be timed as orch's
	t.note("`orch doctor`", agentless.orch("doctor"), "repository", "store")
	t.end(run, keys...)
}

func (t tourist) landing() {
	keys, run := t.begin(1)
	key, next := keys[0], t.name("task")
	t.do(key, "worker", "retain", key)
	t.do(key, "worktree", "promote", key)
	t.do(key, "undo")
	t.orch("worktree", "promote", key)
	t.note("`orch undo KEY`", t.orch("undo", key), key)

	t.do(next, "dispatch", "--wait", "--name", next, "--command", "true", "--allow-empty")
	t.settle()
	last := t.name("task")
	t.do(last, "worker", "reuse", next, "--wait", "--name", last, "--command", "true", "--allow-empty")
	t.settle()
	t.do(next, "worktree", "prune", next)
	t.do(next, "worktree", "restore", next)
	t.do(next, "worker", "release", next)
	t.orch("worker", "release", key)
	t.end(run, key)
}

func (t tourist) mending() {
	keys, run := t.begin(1)
	waived, vouched, slow, request := t.name("task"), t.name("task"), t.name("task"), t.name("request")
	t.do(waived, "task", "add", waived, "--command", addFile+`; date +%N >>"$ORCH_TASK"`, "--request-id", request)
	t.look("completed", "request", "show", request)
	t.do(waived, "task", "edit", waived, "--check", "test ! -e "+waived)
	failing := t.exiting(1)
	t.note("`orch task run --wait`", failing.orch("task", "run", waived, "--wait"))
	t.settle()
	t.note("`orch check`", failing.orch("check", waived))
	t.note("`orch task retry --wait`", failing.orch("task", "retry", waived, "--wait"))
	t.settle()
	t.note("`orch task recheck --wait`", failing.orch("task", "recheck", waived, "--wait"))
	t.settle()
	t.do("", "task", "waive", waived, "--check", "test ! -e "+waived, "--reason", "It is wrong", "--wait")

	failing.orch("dispatch", "--wait", "--name", vouched, "--criterion", "It reads well", "--command", addFile+"; orch report --unmet 1")
	t.settle()
	t.do(vouched, "task", "accept", vouched, "--reason", "It reads well enough")

	t.do(slow, "dispatch", "--name", slow, "--command", t.signalling(slow)+"; sleep 3600")
	t.heard()
	t.do(slow, "worker", "stop", slow)
	t.do(slow, "task", "cancel", slow)
	t.end(run, keys[0], waived, vouched, slow)
}

func (t tourist) plans() {
	p := t.writePlan(usualTasks, 4, "true")
	t.look(strconv.Itoa(usualTasks)+" tasks", "plan", "check", p.path)
	run := decode[api.Begun](t.do(p.keys[0], "plan", "load", p.path, "--json")).Run
	t.do(run, "runs", "pause", run)
	t.do(string(work.Cancelled), "runs", "cancel", run)

	p = t.writePlan(1, 1, addFile)
	t.do(p.keys[0], "run", p.path)
	t.settle()
	p = t.writePlan(1, 1, addFile)
	t.orch("plan", "load", p.path)
	t.do(p.keys[0], "resume")
	t.settle()
}

func (t tourist) talk() {
	point := decode[work.Point](t.do("", "ledger", "add", "Which port?", "--json")).ID
	t.look("Which port?", "ledger", "list")
	t.do(point, "ledger", "resolve", point, "8080")
	t.look("", "ledger", "check")

	t.withReaders(1, func(workers []*reader) {
		w := workers[0]
		in := func(text string, args ...string) outcome { return t.note(commandName(args), w.orch(args...), text) }
		for range t.pick(5, 1) {
			t.do("", "msg", "--to", w.session, "Use the other port")
		}
		w.next(0)
		w.next(0)
		in("", "heartbeat")
		t.do("", "dismiss", decode[api.Sent](in("", "escalate", "The disk is full", "--json")).ID.String())
		reply := func(id string) { t.do("", "reply", id, "8080") }
		t.note("`orch ask`, with a `status` and a `reply`", t.answering(reply, func() outcome { return w.orch("ask", "Which port?") }), "8080")
		in("", "report", "--summary", "Nothing to do")
	})
}

// answering replies to the question that ask puts, once that is open.
func (t tourist) answering(reply func(id string), ask func() outcome) outcome {
	asked := make(chan outcome, 1)
	go func() { asked <- ask() }()
	t.await("a question", func() bool {
		open := decode[api.Status](t.orch("status", "--json")).Questions
		for _, question := range open {
			reply(question.ID.String())
		}
		return len(open) > 0
	})
	return <-asked
}

func (t tourist) terminal() {
	keys, run := t.begin(1)
	key := t.name("task")
	t.orch("dispatch", "--name", key, "--agent", "tui", "--prompt", "Add a file")
	t.awaitTerminal(key)
	t.look("noted", "worker", "wait", key)
	t.look("noted", "worker", "screen", key)
	t.do("", "worker", "send", key, "More")
	t.orch("worker", "wait", key)
	t.do(key, "task", "submit", key)
	t.end(run, keys[0], key)
}

func (t tourist) budgets() {
	id := decode[api.MandateView](t.do("", "mandate", "create", "--tool", "shop", "--max-write-calls", "10", "--json")).ID
	t.do("", "mandate", "pause", id)
	t.do("", "mandate", "resume", id)
	t.look("", "mandate", "list")
	t.look("", "mandate", "show", id)
	t.look("write", "tool", "list", "--mandate", id)
	t.orch("tool", "call", "shop.read", `{"id":"first"}`, "--mandate", id) // which starts the server
	t.do("wrote a", "tool", "call", "shop.write", `{"id":"a"}`, "--mandate", id)
	unfinished := func(tool string) string {
		return decode[api.CallReceipt](t.exiting(anyStatus).orch("tool", "call", tool, `{"id":"`+t.name("w")+`"}`, "--mandate", id, "--json")).ID.String()
	}
	call := unfinished("shop.echo")
	t.do("", "tool", "approve", call)
	t.do("", "tool", "resume", call)
	t.look("executed", "tool", "receipt", call)
	t.do("", "tool", "deny", unfinished("shop.echo"))
	t.do("", "mandate", "reconcile", unfinished("shop.die"), "--as", "not_dispatched", "--reason", "It is not in the shop")
	id = decode[api.MandateView](t.do("", "mandate", "supersede", id, "--max-write-calls", "20", "--json")).ID
	t.do("", "mandate", "cancel", id)

	session := decode[struct {
		ID string `json:"session_id"`
	}](t.do("", "host", "add", "--app", "assistant", "--workspace", "shop", "--json")).ID
	t.look("assistant", "host", "list")
	t.do("", "host", "edit", session, "--label", "Support")
	t.do("", "host", "renew", session)
	t.do("", "host", "revoke", session)
}

func (t tourist) restart() {
	t.do("stopped", "hub", "stop")
	t.note("`orch status`, when it starts the hub", t.orch("status"))
	t.pause(time.Duration(t.pick(1, 0)) * time.Second) // it links to the live workers meanwhile
}
