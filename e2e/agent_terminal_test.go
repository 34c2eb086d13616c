package e2e

import (
	"fmt"
	"testing"

	"orch/e2e/agents"
)

// Claude Code and Codex stand in for a TUI that has no protocol. Each asks whether to trust a new folder.
func TestARealTUIAsATerminalWorker(t *testing.T) {
	forEachAgent(t, func(t *testing.T, u *agentUser, agent string) {
		agents.Onboard(t, u.home, u.repo)
		args, yes := "", "--key down --key enter"
		if agent == "codex" {
			args, yes = "--no-daemon", "--key enter"
		}
		u.write("../home/.config/orch/config.yaml", fmt.Sprintf(
			"agents:\n  tui: {driver: terminal, command: %s, args: [%s], state: [~/.claude, ~/.claude.json, ~/.codex], idle_after: 1s}\n", agent, args))
		u.model.Script("do the task in it", agents.Say("The orchard is planted."))
		u.says(4, argv("dispatch --name a --agent tui --prompt Go --wait"), "waits for a person", "(?i)trust")
		u.must("orch", argv("worker send a "+yes)...)
		u.comesToSay("The orchard is planted", "worker", "screen", "a")
		u.says(0, argv("worker wait a"), "is idle")
		u.says(0, argv("worker read a"), "(?s)Trust this folder.*The orchard is planted")
	})
}
