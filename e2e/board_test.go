package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"orch/internal/proc"
)

// pane is a program in a tmux of its own.
type pane struct {
	*user
	socket string
}

func (u *user) inTmux(command string) pane {
	u.t.Helper()
	if _, err := exec.LookPath("tmux"); err != nil && os.Getenv("ORCH_TEST_AGENTS") == "" {
		u.t.Skip("tmux is not installed")
	}
	p := pane{u, filepath.Join(proc.Env(u.env).Get("ORCH_RUNTIME_DIR"), "tmux")}
	p.tmux("new-session", "-d", "-x", "80", "-y", "24", command+"; echo exited $?; sleep 1000")
	return p
}

func (p pane) tmux(args ...string) string {
	p.t.Helper()
	return p.must("tmux", append([]string{"-u", "-S", p.socket}, args...)...)
}

func (p pane) await(pattern string) (screen string) {
	p.t.Helper()
	if !eventually(func() bool {
		screen = p.tmux("capture-pane", "-p")
		return regexp.MustCompile(pattern).MatchString(screen)
	}) {
		p.t.Fatalf("the screen never matched %q:\n%s", pattern, screen)
	}
	if os.Getenv("ORCH_TEST_SCREENS") != "" {
		p.t.Logf("\n%s", screen)
	}
	return screen
}

func (p pane) keys(keys ...string) { p.t.Helper(); p.tmux(append([]string{"send-keys"}, keys...)...) }

func TestTerminalBoard(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.says(2, argv("board"), "needs a terminal")
	p := u.inTmux("orch board")
	p.await("Nothing needs you")
	u.must("orch", argv("dispatch --name 宽字符 --criterion Works --criterion Reads --check true --command",
		`echo 正在写一行很长很长很长很长很长很长很长很长很长很长很长的字; echo "$(orch ask --options red,blue 'Which colour?')" >> colour; echo asked
		 until orch inbox --wait 1m | grep louder; do :; done; echo heard; orch inbox --ack "$(orch inbox --json | sed 's/.*"delivery":"\([^"]*\)".*/\1/')"
		 until test -e "$WORK/go"; do sleep 0.05; done; orch report --met 1 --met 2`)...)
	screen := p.await(`(?s)NEEDS YOU 1\n › 宽字符 +question +Which colour\?.*RUNNING 1\n +宽字符 +command +正在写[^\n]*… +·· +\d+[sm].*1\. red +2\. blue\n.*r reply`)
	for line := range strings.Lines(screen) {
		if ansi.StringWidth(line) > 80 {
			t.Errorf("too wide: %s", line)
		}
	}
	if !eventually(func() bool { return p.tmux("display-message", "-p", "#{window_bell_flag}") == "1\n" }) {
		t.Error("no bell rang for the question")
	}

	p.keys("r", "2", "Enter")
	p.await(`(?s)Nothing needs you.*› 宽字符 +command +asked`)
	p.keys("Enter", "s", "louder", "Enter")
	p.await(`(?s)1 Transcript.*asked.*heard`)
	p.keys("2")
	p.await(`(?s)colour +new\n +1 \+blue`)
	p.keys("a")
	p.await(`write to it`)
	p.keys("C-]")
	p.await(`1 \+blue`)

	u.killHub()
	u.signal("go")
	p.keys("3")
	p.await("(?s)accepted.*~ claimed +Works.*check `true` passed.*p promote")
	p.keys("q")
	p.await(`(?s)宽字符 +to promote.*› 宽字符`)
	p.tmux("set-buffer", "py")
	p.tmux("paste-buffer", "-p")
	p.keys("?")
	p.await("(?s)verified: orch ran its check.*any key back")
	u.wantGit("By the user\n", "log", "-1", "--format=%s")
	p.keys("?", "p", "y")
	p.await(`(?s)PROMOTED 1.*Promoted 宽字符: main is now at.*u undo`)
	u.wantGit("blue\n", "show", "main:colour")

	p.keys("u", "y")
	p.await(`Reverted 宽字符`)
	u.wantGit("README.md\n", "ls-files")

	u.must("orch", argv("dispatch --name slow --command", "echo begun; sleep 1000")...)
	p.await(`slow +command +begun`)
	p.keys("Home", "x", "y")
	p.await(`(?s)CANCELLED.*› slow.*Stopped slow`)
	p.keys("t", "Enter")
	p.await(`(?s)RUNNING 1.*Sent slow back`)
	p.tmux("resize-window", "-x", "30", "-y", "8")
	p.await(`\A repo.*\n(.*\n){4}─{30}\n`)
	p.tmux("resize-window", "-x", "80", "-y", "9")
	p.await(`(?s)› slow.*↓ 1 more\n─.*q quit`)
	p.keys("q")
	p.await("exited 0")
}

func TestTerminalBoardKeepsTextAsText(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.withHostileTexts()
	term := u.openTerminal(200, 40, "orch", "board")
	term.await(`(?s)NEEDS YOU 4.*question .*\\x1b\]2;owned\\a\\u202e.*escalation.*failed.*to promote`)
	for _, step := range [][2]string{{"\r", `(?s)1 Transcript.*\n<img.*owned`}, {"qjj\r", `(?s)check .cat.*owned`}, {"qj\r", `It says: .*owned`}, {"2", `1 \+<img.*owned`}} {
		term.press(step[0])
		term.await(step[1])
	}
	term.press("\x03")
	term.exit()
	for _, printed := range []string{term.printed(), u.must("orch"), u.must("orch", "status", "--all")} {
		if strings.Contains(printed, "\x1b]") || strings.Contains(printed, "\u202e") || !strings.Contains(printed, "owned") {
			t.Errorf("it printed %q", printed)
		}
	}
}

func TestBoardShowsWhatItApproves(t *testing.T) {
	u := newShopper(t, "approve: [write]")
	mandate := u.grant("--tool", "shop")
	u.callTool(4, mandate, "write", `{"id": "seven"}`)
	term := u.openTerminal(80, 24, "orch", "board")
	term.await(`approval +shop.write \{"id": ?"seven"\}`)
	term.press("yy")
	term.await(`(?s)Nothing needs you.*Approved c1`)
	u.says(0, argv("tool resume c1"))
	u.wantLedger(mandate, 1, 0, 1, 0)

	u.callTool(4, mandate, "write", `{"id": "`+strings.Repeat("long ", 400)+`"}`)
	term.await(`approval +shop.write`)
	term.press("yy")
	term.await(`cannot show the call whole`)
	term.press("n\r")
	term.await(`Denied c2`)
}
