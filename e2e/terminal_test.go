package e2e

import (
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
)

// terminal runs a program in a real PTY, with an emulator to read its screen.
type terminal struct {
	t    *testing.T
	cmd  *exec.Cmd
	pty  *os.File
	done chan struct{} // closed once all its output is on the screen

	mu       sync.Mutex
	emulator *vt.Emulator
	output   []byte
}

func (u *user) openTerminal(columns, rows int, program string, args ...string) *terminal {
	u.t.Helper()
	term := &terminal{t: u.t, cmd: u.command(program, args...), emulator: vt.NewEmulator(columns, rows), done: make(chan struct{})}
	term.cmd.Env = append(term.cmd.Environ(), "TERM=xterm-256color")
	var err error
	if term.pty, err = pty.StartWithSize(term.cmd, &pty.Winsize{Cols: uint16(columns), Rows: uint16(rows)}); err != nil {
		u.t.Fatal(err)
	}
	u.t.Cleanup(func() { term.pty.Close() })
	go func() { _, _ = io.Copy(term.pty, term.emulator) }() // its answers to the program's queries
	go func() {
		defer close(term.done)
		_, _ = io.Copy(term, term.pty)
	}()
	return term
}

func (term *terminal) Write(p []byte) (int, error) {
	term.mu.Lock()
	defer term.mu.Unlock()
	term.output = append(term.output, p...)
	return term.emulator.Write(p)
}

// printed is all the output so far, with what has left the screen.
func (term *terminal) printed() string {
	term.mu.Lock()
	defer term.mu.Unlock()
	return string(term.output)
}

func (term *terminal) screen() string {
	term.mu.Lock()
	defer term.mu.Unlock()
	return term.emulator.String()
}

func (term *terminal) await(pattern string) {
	term.t.Helper()
	if re := regexp.MustCompile(pattern); !eventually(func() bool { return re.MatchString(term.screen()) }) {
		term.t.Fatalf("the screen never showed %q:\n%s", pattern, term.screen())
	}
}

func (term *terminal) awaitGone(text string) {
	term.t.Helper()
	if !eventually(func() bool { return !strings.Contains(term.screen(), text) }) {
		term.t.Fatalf("the screen still shows %q:\n%s", text, term.screen())
	}
}

func (term *terminal) press(keys string) {
	term.t.Helper()
	if _, err := term.pty.WriteString(keys); err != nil {
		term.t.Fatal(err)
	}
}

func (term *terminal) exit() int {
	_ = term.cmd.Wait()
	<-term.done
	return term.cmd.ProcessState.ExitCode()
}

func TestLiveProgressAndCtrlC(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("../plan.yaml", `
tasks:
  - {key: quick, command: touch quick}
  - key: 很慢
    command: touch half; echo "compiling $(seq -s ' ' 100)"; sleep 1000
  - {key: later, needs: [很慢], command: "true"}
`)
	term := u.openTerminal(80, 24, "orch", "run", "../plan.yaml")
	term.await(`很慢 +running +\d:\d\d +compiling 1 2 3.*\n +1 promoted, 1 running, 1 waiting`)
	term.press("\x03")
	if code := term.exit(); code != 4 {
		t.Errorf("exit status %d, want 4", code)
	}
	term.await(`(?s)quick +promoted.*Landed on main:\s+quick.*Not landed:\s+很慢 +ready +interrupted.*Next: orch resume run-`)
	if screen := term.screen(); strings.Contains(screen, "compiling") || strings.Contains(screen, "1 running") {
		t.Errorf("the live lines were left on the screen:\n%s", screen)
	}
	u.must("git", "cat-file", "-e", "refs/orch/workers/很慢/saved:half")
}
