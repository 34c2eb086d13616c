package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"orch/internal/proc"
)

// withTUI gives the user a terminal-managed agent, tui, with some quirks and more settings.
func (u *user) withTUI(quirks, settings string) *user {
	u.t.Helper()
	script, err := os.ReadFile("testdata/tui.bash")
	if err != nil {
		u.t.Fatal(err)
	}
	u.write("../tui.bash", string(script))
	return u.withTerminalAgent(fmt.Sprintf("command: bash, args: [%q, %q], %s", filepath.Join(u.repo, "../tui.bash"), quirks, settings))
}

func (u *user) withTerminalAgent(settings string) *user {
	u.write("../home/.config/orch/config.yaml", "sandbox: {write: [$WORK]}\nagents:\n  tui: {driver: terminal, idle_after: 300ms, "+settings+"}\n")
	return u
}

// saved returns a file that a worker wrote in $WORK, or "".
func (u *user) saved(name string) string {
	data, _ := os.ReadFile(filepath.Join(u.work, name))
	return string(data)
}

// says runs orch, which must end with that status and print each pattern.
func (u *user) says(exit int, args []string, patterns ...string) {
	u.t.Helper()
	r := u.run("orch", args...)
	for _, pattern := range append(patterns, "") {
		if r.exit != exit || !regexp.MustCompile(pattern).MatchString(r.stdout+r.stderr) {
			u.t.Fatalf("orch %.200q exited %d; want %d and %q\n%s%s", args, r.exit, exit, pattern, r.stdout, r.stderr)
		}
	}
}

// comesToSay waits until a command prints a pattern.
func (u *user) comesToSay(pattern string, args ...string) {
	u.t.Helper()
	var r result
	if !eventually(func() bool {
		r = u.run("orch", args...)
		return regexp.MustCompile(pattern).MatchString(r.stdout)
	}) {
		u.t.Fatalf("orch %q never printed %q:\n%s%s", args, pattern, r.stdout, r.stderr)
	}
}

// types gives worker a some input. A slow machine can leave its screen at rest before the answer, so that is waited for by itself.
func (u *user) types(answer string, input ...string) {
	u.t.Helper()
	u.must("orch", argv("worker send a --wait 1m", input...)...)
	u.comesToSay(answer, "worker", "screen", "a")
}

func argv(line string, more ...string) []string { return append(strings.Fields(line), more...) }

func TestTerminalWorkerGetsItsTaskOnceAndIsJudgedOnRequest(t *testing.T) {
	t.Parallel()
	u := newUser(t).withTUI("deaf sticky", "")
	task := "--" + strings.Repeat("\"it's\" `x` $(touch marker) 🙂\t\n\n", 9000) + ";"
	plan, _ := json.Marshal(map[string]any{"tasks": []any{map[string]any{
		"key": "a", "agent": "tui", "spec": task, "checks": []string{"grep -q final answer"}, "acceptance_criteria": []string{"It reads well"},
	}}})
	u.write("../plan.json", string(plan))
	u.says(4, argv("run ../plan.json"), `a \(terminal-managed\) is idle`, "│ Wrote a draft", "Next: orch task submit a && orch resume run-")
	if lines := u.saved("lines"); strings.Count(lines, "\n") != 1 || strings.Count(lines, "read the file") != 1 || strings.Count(u.saved("task"), task) != 1 {
		t.Fatalf("it was given %q, and a task of %d bytes", lines, len(u.saved("task")))
	}
	for _, command := range []string{"status", "task list", "task show a", "worker list", "worker show a"} {
		u.says(0, argv(command), "terminal-managed")
		u.says(0, argv(command+" --json"), `"terminal_managed":true`)
	}
	u.says(2, argv("msg --to a hello"), "reads no mail", "orch worker send a")
	u.types("does not report", "orch report")

	u.must("orch", "hub", "stop")
	u.says(1, argv("task submit a"), "grep -q final answer` failed", "orch worker send a")
	u.types("Ran: README.md\nanswer\nsize", "echo final >answer; ls")
	u.says(1, argv("task submit a"), "the operator did not vouch")
	u.says(0, argv("task submit a --met 1 --summary Answered"), "a is (accepted|promoted)")
	u.says(0, argv("resume"), "checks passed, 1 claimed, terminal-managed")
	u.says(0, argv("task show a --json"), `"attempts":0,"max_attempts":0`, `"history":\[\]`, "the operator says so")
	u.says(0, argv("runs describe"), "terminal-managed")
	u.says(0, argv("worker read a"), "(?s)Welcome.*Wrote a draft.*Ran: README.md")
	if mail := u.must("orch", "inbox"); strings.Count(mail, "is idle") != 3 {
		t.Errorf("three inputs should have woken the reader three times:\n%s", mail)
	}
	if got := u.must("git", "ls-files"); got != "README.md\nanswer\n" {
		t.Errorf("main holds %q", got)
	}
}

func TestChairDrivesATerminalWorker(t *testing.T) {
	t.Parallel()
	u := newUser(t).withTUI("", "")
	chair := u.mcp()
	chair.wantTools(slices.Sorted(slices.Values(slices.Concat(chairTools, []string{"task_submit", "worker_terminal"})))...)
	want := func(got, part string) {
		t.Helper()
		if !strings.Contains(got, part) {
			t.Fatalf("want %q in %s", part, got)
		}
	}
	want(chair.ok("dispatch_worker", `{"name": "a", "agent": "tui", "prompt": "Go", "acceptance_criteria": [{"text": "It is final"}]}`), `"terminal_managed":true`)
	want(chair.ok("worker_terminal", `{"session": "a", "wait": "1m"}`), "Wrote a draft")
	want(chair.ok("status", `{}`), `"terminal_managed":true`)
	want(chair.ok("worker_terminal", `{"session": "a", "text": "echo final | tee answer", "keys": ["enter"], "wait": "1m"}`), "final")
	u.comesToSay("Ran: final", "worker", "screen", "a")
	chair.ok("task_submit", `{"key": "a", "met": [1]}`)
	want(chair.awaitAccepted("a").Criteria[0].Evidence, "the chair says so")
}

func TestNothingIsTypedAtADialog(t *testing.T) {
	t.Parallel()
	for _, quirks := range []string{"dialog", "late, dialog"} {
		t.Run(quirks, func(t *testing.T) {
			t.Parallel()
			u := newUser(t).withTUI(quirks, "")
			u.says(4, argv("dispatch --name a --agent tui --prompt Go --wait"), "waits for a person", "│ ❯ 1. No, quit", "Next: orch attach a")
			u.says(0, argv("worker show a"), `state +starting`, `health +dialog`)
			u.says(0, argv("inbox"), "escalation", "Do you trust")
			u.says(3, argv("seat -- orch worker send a --key 2"), "only the user may type")
			u.says(2, argv("worker send a --key warp"), "there is no key")
			u.types("Wrote a draft", "--key", "2")
			if typed, lines := u.saved("at-dialog"), u.saved("lines"); typed != "2" || strings.Count(lines, "read the file") != 1 {
				t.Errorf("the dialog was given %q, and the program %q", typed, lines)
			}
		})
	}
}

func TestLineReaderIsGivenItsTaskOnceItReads(t *testing.T) {
	t.Parallel()
	// Until it is signalled it reads nothing, though the kernel echoes what is typed.
	const script = `printf "Trust it? [y/n] "; read a; printf "> "; until [ -e "$WORK/go" ]; do sleep .05; done; ` +
		`while read l; do echo "$l" >>"$WORK/lines"; printf "Got it\n> "; done`
	u := newUser(t).withTerminalAgent(fmt.Sprintf("command: sh, args: [-c, %q]", script))
	u.says(4, argv("dispatch --name a --agent tui --prompt Go --wait"), "Trust it")
	u.must("orch", argv("worker send a y")...)
	u.comesToSay("> ORCH:", "worker", "screen", "a")
	u.says(4, argv("worker wait a --timeout 1s"), `> ORCH:\n`)
	u.signal("go")
	u.says(0, argv("worker wait a"), "Got it")
	if lines := u.saved("lines"); !regexp.MustCompile(`^ORCH: read the file \S+ and do the task in it.\n$`).MatchString(lines) {
		t.Errorf("it read %q", lines)
	}
}

func TestTerminalThatIsNeverReadyIsKept(t *testing.T) {
	t.Parallel()
	u := newUser(t).withTUI("blank", "ready_timeout: 3s")
	u.says(4, argv("dispatch --name a --agent tui --prompt Go --wait --patience 1h"), "has not taken its task in 3s", `│ Loading the model\n`)
	u.says(0, argv("inbox"), "Loading the model")
	u.says(4, argv("worker wait a"), "Loading the model", "orch attach a")
	u.says(0, argv("worker stop a"), "its task is cancelled")
	u.says(2, argv("worker screen a"), "orch worker read a")
}

func TestReadyPatternDecidesWhenToType(t *testing.T) {
	t.Parallel()
	u := newUser(t).withTUI("", "ready: ^Never$, ready_timeout: 1s")
	u.says(0, argv("dispatch --name a --agent tui --prompt Go"), "terminal-managed")
	u.comesToSay("Welcome", "worker", "screen", "a")
	u.says(4, argv("worker wait a"), `(?m)^>$`)
	u.says(0, argv("worker send a --deliver"))
	u.comesToSay("Wrote a draft", "worker", "screen", "a")
}

func TestTerminalWorkerWithItsTaskAsAnArgument(t *testing.T) {
	t.Parallel()
	// One never rests. The other is at a dialog that only its pattern tells from a prompt.
	u := newUser(t)
	u.write("../home/.config/orch/config.yaml", `agents:
  busy: {driver: terminal, ready_timeout: 1s, idle_after: 1h, command: sh, args: [-c, 'while :; do echo Step $((n+=1)); sleep .02; done', '{prompt}']}
  odd: {driver: terminal, ready_timeout: 1s, ready: ^>$, command: sh, args: [-c, 'echo Ordner vertrauen; read a', '{prompt}']}`)
	u.must("orch", argv("dispatch --name busy --agent busy --prompt Go")...)
	u.must("orch", argv("dispatch --name odd --agent odd --prompt Go")...)
	u.comesToSay(`state +working`, "worker", "show", "busy")
	u.says(4, argv("worker send busy --wait 1ms more"), "not idle yet")
	u.says(4, argv("worker wait odd"), "has not taken its task")
	u.says(3, argv("seat -- orch worker send odd j"), "only the user may type")
}

func TestTerminalWorkOutlivesItsProgram(t *testing.T) {
	t.Parallel()
	u := newUser(t).withTUI("", "")
	u.says(3, argv("dispatch --agent tui --prompt Go --max-tokens 100"), "cannot be held")
	u.says(2, argv("dispatch --command true --review tui"), "no way to give a review")
	u.must("orch", argv("dispatch --name a --agent tui --prompt Go --max-attempts 2 --check", "grep -q draft answer")...)
	u.says(0, argv("worker wait a"), "Wrote a draft")
	u.must("orch", "runs", "pause")
	u.says(4, argv("resume"), "is idle")
	u.run("orch", "worker", "send", "a", "quit")
	u.comesToSay(`its program has ended \(exit status 0\)(?s).*Next: orch task submit a`, "status")
	u.says(4, argv("worker wait a"), "orch task submit a")
	u.says(3, argv("task run a"), "2 of 2 attempts")
	u.says(0, argv("task submit a"), "a is accepted")
	u.says(0, argv("worktree promote a"))
}

func TestTerminalWorkSurvivesItsTimeoutAndAReboot(t *testing.T) {
	t.Parallel()
	u := newUser(t).withTUI("", "")
	u.says(4, argv("dispatch --name slow --agent tui --prompt Go --timeout 1s --wait --patience 1h"), `slow is ready: its program.*timed out after 1s`)
	u.must("orch", argv("dispatch --name a --agent tui --prompt Go")...)
	u.says(0, argv("worker wait a"), "Wrote a draft")
	u.endEveryProcess()
	u.comesToSay(`a +ready`, "status")
	u.says(0, argv("task submit a"), "a is accepted")
}

// endEveryProcess does to orch's processes what a reboot does.
func (u *user) endEveryProcess() {
	mark := "ORCH_RUNTIME_DIR=" + proc.Env(u.env).Get("ORCH_RUNTIME_DIR")
	for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} {
		for _, id := range proc.Marked(mark) {
			id.Signal(signal)
		}
	}
	proc.End(func() []proc.ID { return proc.Marked(mark) })
}
