package e2e

import (
	"regexp"
	"slices"
	"syscall"
	"time"

	"orch/e2e/agents"
	"orch/internal/proc"
)

// tui is an agent's own interface, opened through orch.
type tui struct {
	*terminal
	u      *agentUser
	config string // the user's, from before it opened
}

func (u *agentUser) openSeat(agent string, args ...string) *tui {
	u.t.Helper()
	if !u.onboarded {
		agents.Onboard(u.t, u.home, u.repo)
		u.onboarded = true
	}
	config := u.agentConfig()
	return &tui{u.openTerminal(120, 50, "orch", append([]string{agent}, args...)...), u, config}
}

// agentConfig is all that configures the agents, for the user or in their checkout.
// Claude Code keeps its own state in .claude.json, so only the servers there count.
func (u *agentUser) agentConfig() string {
	return u.must("sh", "-c", `cat ~/.claude/settings*.json ~/.codex/*.toml
		grep -c mcp__orch ~/.claude.json; grep -c '"orch"' ~/.claude.json
		git status --short --ignored`)
}

// inputLine matches either agent's input line when it holds just that text.
func inputLine(text string) string { return `(?m)^[❯›][ \x{a0}]` + regexp.QuoteMeta(text) + ` *$` }

// typeIn pastes its text, since both agents take a fast typist's Enter for part of a paste.
func (term *tui) typeIn(text string) {
	term.t.Helper()
	term.await(`(?m)^[❯›]`)
	term.press("\x1b[200~" + text + "\x1b[201~")
	term.await(inputLine(text))
}

func (term *tui) submit(text string) {
	term.t.Helper()
	term.typeIn(text)
	term.press("\r")
}

// awaitReply returns once the agent has said text, and is idle.
func (term *tui) awaitReply(text string) {
	term.t.Helper()
	term.await(regexp.QuoteMeta(text))
	term.awaitGone("esc to interrupt")
}

// answer presses keys at a dialog's line. It pauses first, since a dialog that has just opened ignores them.
func (term *tui) answer(line, keys string) {
	term.t.Helper()
	term.await(regexp.QuoteMeta(line))
	time.Sleep(time.Second)
	term.press(keys)
	term.awaitGone(line)
}

// leave quits from inside the agent.
func (term *tui) leave() {
	term.t.Helper()
	term.submit("/exit")
	if code := term.exit(); code != 0 {
		term.t.Errorf("exit status %d:\n%s", code, term.screen())
	}
	term.wantNoTrace()
}

// end signals orch, which leads the terminal's session.
func (term *tui) end(signal syscall.Signal) {
	term.t.Helper()
	if err := term.cmd.Process.Signal(signal); err != nil {
		term.t.Fatal(err)
	}
	term.exit()
	term.wantNoTrace()
}

func (term *tui) wantNoTrace() {
	term.t.Helper()
	if config := term.u.agentConfig(); config != term.config {
		term.t.Errorf("the user's configuration was\n%s\nand is now\n%s", term.config, config)
	}
	var left []proc.ID
	if !eventually(func() bool {
		own := proc.Marked("HOME=" + term.u.home)
		left = slices.DeleteFunc(proc.Marked("ORCH_ROLE=chair"), func(id proc.ID) bool { return !slices.Contains(own, id) })
		return len(left) == 0
	}) {
		term.t.Errorf("the seat left these processes: %v", left)
	}
}
