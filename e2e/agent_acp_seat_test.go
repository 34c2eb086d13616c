package e2e

import (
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
	term := u.openTerminal(120, 50, orchPath, append([]string{name, "--"}, args...)...)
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

func TestSeatIsRefusedWithNoWayToGiveTools(t *testing.T) {
	u := newACPUser(t)
	wantText(t, u.orchExits(2, "gemini").stderr, "without editing your configuration", "orch seat -- gemini")
	if out := u.must("orch", "status", "--json"); !strings.Contains(out, `"run":null`) {
		t.Errorf("the refusal left a Run: %s", out)
	}
}
