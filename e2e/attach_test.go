package e2e

import (
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"orch/internal/proc"
)

func (term *terminal) resize(columns, rows int) {
	term.t.Helper()
	term.mu.Lock()
	defer term.mu.Unlock()
	term.emulator.Resize(columns, rows)
	if err := pty.Setsize(term.pty, &pty.Winsize{Cols: uint16(columns), Rows: uint16(rows)}); err != nil {
		term.t.Fatal(err)
	}
}

func TestAttachToATerminalWorker(t *testing.T) {
	t.Parallel()
	u := newUser(t).withTUI("dialog", "")
	u.must("orch", argv("dispatch --name a --agent tui --prompt Go")...)
	term := u.openTerminal(80, 24, "orch", "attach", "a")
	term.await(`(?s)Do you trust.*a · terminal-managed · waits for you +Ctrl-\] detaches`)
	term.press("2")
	term.await(`(?s)Wrote a draft\nsize 23 80.*· idle`)
	term.resize(60, 10)
	term.await(`Ctrl-\] detaches`)
	term.press("\r")
	term.await(`size 9 60`)

	u.must("orch", "hub", "stop")
	term.press("echo 你好\r")
	term.await(`Ran: 你好`)
	u.says(0, argv("task submit a"), "accepted")
	u.says(4, argv("resume --patience 0s"), "its program ends once they detach")
	u.says(3, argv("worker release a"), "a person is attached")
	u.says(3, argv("seat -- orch attach a"), "only the operator")
	term.press("echo still here\r")
	term.await(`(?s)Ran: still here.*· (accepted|promoted)`)
	term.press("\x1d")
	if code := term.exit(); code != 0 || term.emulator.IsAltScreen() || !strings.Contains(term.screen(), "Detached from a") {
		t.Errorf("exit status %d:\n%s", code, term.screen())
	}
	if strings.Contains(term.printed(), "\x1b]") {
		t.Errorf("the worker's clipboard or title sequence reached the user: %q", term.printed())
	}
	u.comesToSay(`state +(stopped|pruned)`, "worker", "show", "a")
}

func TestAttachToACommandWorker(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.must("orch", argv("dispatch --name a --command",
		`printf 'begun \033]2;title\007\n'; echo "got $(orch ask --options red,blue Colour?)"; orch inbox --wait 1m; touch made`)...)
	term := u.openTerminal(40, 20, "orch", "attach", "a")
	term.await(`(?s)begun \\x1b\]2;title\\a.*Colour\?.*2\. blue\nanswer m\d+ ›`)
	term.press("2\r")
	term.await(`(?s)got blue.*a › write to it`)
	term.press(strings.Repeat("宽", 30) + "x\x7f完")
	term.await(`a › 宽{16}完`)
	term.resize(100, 20)
	term.await(`a › 宽{30}完`)
	term.press("\r")
	term.await(`── accepted`)
	u.says(0, argv("attach a"), "(?s)got blue.*宽{30}完.*a has ended")
	u.says(0, argv("worktree promote a"))
	u.says(3, argv("worktree prune a"), "a person is attached")

	if err := term.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	term.exit()
	u.says(0, argv("worktree prune a"))
}

func TestAttachGivesTheTerminalBack(t *testing.T) {
	t.Parallel()
	u := newUser(t).withTUI("", "")
	u.must("orch", argv("dispatch --name a --agent tui --prompt Go")...)
	term := u.openTerminal(80, 24, "sh", "-c", `stty -g >"$WORK/before"; sh -c 'echo $$ >"$WORK/pid"; exec orch attach a'; stty -g >"$WORK/after"`)
	term.await("Wrote a draft")
	u.must("sh", "-c", `kill -TERM $(cat "$WORK/pid")`)
	if term.exit(); u.saved("before") == "" || u.saved("before") != u.saved("after") || term.emulator.IsAltScreen() {
		t.Errorf("the terminal was %q, and is %q", u.saved("before"), u.saved("after"))
	}
	u.says(0, argv("worker screen a"), "Wrote a draft")
}

func TestAFullScreenProgramAsAWorker(t *testing.T) {
	t.Parallel()
	vim, err := exec.LookPath("vim")
	if err != nil {
		t.Skip("vim is not installed")
	}
	u := newUser(t).withTerminalAgent(`command: ` + vim + `, args: [-u, NONE, -i, NONE, -N, -n, -o, notes, "{prompt_file}"]`)
	u.must("orch", argv("dispatch --name a --agent tui --prompt Write --check", "grep -qx hello notes")...)
	u.comesToSay("You are a worker for orch", "worker", "screen", "a")
	u.says(0, argv("worker wait a"), "is idle")
	u.must("orch", argv("worker send a ihello --key esc")...)
	u.must("orch", argv("worker send a :w")...)
	u.comesToSay("written", "worker", "screen", "a")
	u.says(0, argv("task submit a"), "accepted")
}

func TestWorkersOpenInTmux(t *testing.T) {
	t.Parallel()
	u := newUser(t).withTUI("", "")
	u.says(2, argv("dispatch --command true --tmux"), "you are in none")
	u.says(0, argv("status"), "Nothing has run")
	path, err := exec.LookPath("tmux")
	if err != nil {
		t.Skip("tmux is not installed")
	}
	socket := filepath.Join(proc.Env(u.env).Get("ORCH_RUNTIME_DIR"), "tmux")
	tmux := func(args ...string) string {
		return u.run(path, append([]string{"-u", "-f", "/dev/null", "-S", socket}, args...)...).stdout
	}
	tmux("new-session", "-d", "-x", "80", "-y", "24", "sleep", "1000")
	defer tmux("kill-server")
	u.env = proc.Env(u.env).With("TMUX="+socket+",0,0", "PATH="+proc.Env(u.env).Path()+":"+filepath.Dir(path))
	u.write("../plan.yaml", "tasks: [{key: '#{pid};', agent: tui, spec: Go, checks: ['true']}]")
	u.says(4, argv("run ../plan.yaml --tmux --patience 0s"), "is idle")
	if !eventually(func() bool { return strings.Contains(tmux("capture-pane", "-p", "-t", ":1"), "Wrote a draft") }) {
		t.Fatalf("the windows are:\n%s%s", tmux("list-windows"), tmux("capture-pane", "-p", "-t", ":1"))
	}
	u.says(0, argv("task submit #{pid};"))
	u.says(0, argv("resume"), "Landed on main")
	if !eventually(func() bool { return strings.Count(tmux("list-windows"), "\n") == 1 }) {
		t.Errorf("its window stayed open:\n%s", tmux("list-windows"))
	}
}
