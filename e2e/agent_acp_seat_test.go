package e2e

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"orch/e2e/agents"
	"orch/internal/work"
)

// sitWithACPAgent opens a TUI as the Chair, with a first prompt among the person's own arguments.
func (u *agentUser) sitWithACPAgent(name, prompt string) *terminal {
	u.t.Helper()
	args := map[string][]string{"codebuddy": {"--", prompt}, "opencode": {"--prompt", prompt}, "qwen": {"-i", prompt}}[name]
	return u.openACPSeat(append([]string{name, "--"}, args...)...)
}

func (u *agentUser) openACPSeat(args ...string) *terminal {
	u.t.Helper()
	term := u.openTerminal(120, 50, orchPath, args...)
	u.t.Cleanup(func() {
		if u.t.Failed() {
			u.t.Log(term.screen())
		}
		_ = term.cmd.Process.Signal(syscall.SIGTERM)
		term.exit()
	})
	return term
}

func TestACPAgentAsChair(t *testing.T) {
	forAgents(t, []string{"codebuddy", "opencode", "qwen"}, func(t *testing.T, u *agentUser, name string) {
		u.model.Script("Get the door done",
			agents.Call("dispatch_worker", `{"name":"door","prompt":"Note the environment","command":"env | grep -e ^OPENCODE_CONFIG -e _PASSWORD= -e ^HOME= > door"}`),
			agents.Call("inbox", `{"wait":"1m"}`),
			agents.Call("worktree_promote", `{"sessions":["door"]}`),
			agents.Say("It has landed."))
		term := u.sitWithACPAgent(name, "Get the door done")

		c := u.model.Await(t, "Get the door done", 4)
		term.await("It has landed")
		wantText(t, c.System, chairBriefing, "wait for mail with the inbox tool")
		u.wantTask("door", work.Promoted, 1)
		u.wantGit("HOME="+u.home+"\n", "show", "main:door") // and none of the seat's own settings
		u.wantGit("", "status", "--porcelain", "--ignored")
		if name != "qwen" {
			u.wantNoOpenPort(name == "codebuddy")
		}
	})
}

func TestACPAgentAsSeatedWorker(t *testing.T) {
	forAgents(t, []string{"codebuddy", "opencode", "qwen"}, func(t *testing.T, u *agentUser, name string) {
		u.must("orch", "task", "add", "door", "--prompt", "Write door.txt", "--check", "grep teal door.txt")
		u.model.Script("Write door.txt", agents.Write("door.txt", "teal\n"), report(), agents.Say("It is painted."))
		unasked := map[string][]string{"codebuddy": {"--permission-mode", "acceptEdits"}, "qwen": {"--approval-mode", "auto-edit"}}[name]
		u.openACPSeat(append([]string{name, "--task", "door", "--"}, unasked...)...)

		c := u.model.Await(t, "Write door.txt", 3)
		u.awaitState("door", work.Accepted)
		wantText(t, c.System, "You are a worker in a git worktree", "call inbox before you report")
		if n := c.Count("Write door.txt"); n != 1 || strings.Contains(strings.Join(c.Tools, " "), "dispatch_worker") {
			t.Errorf("the task came %d times, with the tools %q", n, c.Tools)
		}
		u.wantGit("", "status", "--porcelain", "--ignored")
	})
}

// A TUI reads in each file that its first prompt names as @path.
func TestSeatGetsATaskWithAMentionByFile(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("../tui", "#!/bin/sh\necho \"$@\" >\"$WORK/args\"; cp \"$ORCH_PROMPT_FILE\" \"$WORK/task\"\n")
	u.must("chmod", "+x", "../tui")
	u.write("../home/.config/orch/config.yaml", "agents: {codebuddy: {command: "+filepath.Join(u.repo, "../tui")+"}}")
	u.must("orch", "task", "add", "a", "--prompt", "Thank @README.md", "--command", "true")
	u.must("orch", "codebuddy", "--task", "a")
	if args := u.saved("args"); strings.Contains(args, "@README.md") || !strings.Contains(args, "Read your task in") || !strings.Contains(u.saved("task"), "Thank @README.md") {
		t.Errorf("it was given %q, and a file of %q", args, u.saved("task"))
	}
}

func TestSeatIsRefusedWithNoWayToGiveTools(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.says(0, argv("--help"), `(?s)claude .*codebuddy .*codex .*opencode .*qoder .*qwen `)
	u.says(2, argv("qwen --continue"), "orch qwen -- --continue")
	u.write("../home/.config/orch/config.yaml", "agents: {mine: {driver: qwen, command: qwen --debug}}")
	u.says(2, argv("mine"), "line 1: .* more than a program's name")
	u.write("../home/.config/orch/config.yaml", "agents: {mine: {driver: acp, command: 'true'}}")
	u.says(2, argv("mine"), "orch seat -- true")
	wantText(t, u.orchExits(2, "gemini").stderr, "without editing your configuration", "orch seat -- gemini")
	if out := u.must("orch", "status", "--json"); !strings.Contains(out, `"run":null`) {
		t.Errorf("the refusal left a Run: %s", out)
	}
}
