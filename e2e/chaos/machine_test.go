//go:build linux

package chaos

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"orch/e2e/upstreams"
	"orch/internal/proc"
)

//go:embed testdata/*.sh
var shellScripts embed.FS

const (
	gitconfig = "[user]\nname = Test User\nemail = user@example.com\n[init]\ndefaultBranch = main\n"
	usersEdit = "The user has not committed this.\n"

	// patience only turns a hang into a failure. It outlasts orch's longest pause between attempts.
	patience = 2 * time.Minute
)

// A machine is one round's user, with a home and a repository, and nothing of the real machine's.
type machine struct {
	t    *testing.T
	root string
	env  proc.Env
	shop *upstreams.Fake // an outside system
}

func newMachine(t *testing.T, orch string) *machine {
	root, err := os.MkdirTemp("/tmp", "orch-c") //nolint:usetesting // sockets need a shorter path than a test's own folder has
	m := &machine{t: t, root: root, shop: upstreams.Stdio(t)}
	m.must(err)
	t.Cleanup(func() {
		m.killAll()
		if t.Failed() && *keep {
			t.Logf("its files are kept in %s", root)
		} else {
			_ = os.RemoveAll(root)
		}
	})
	m.env = proc.Env{
		"HOME=" + root, "PATH=" + m.path("bin") + ":/usr/bin:/bin", "LANG=C.UTF-8", "GIT_CONFIG_NOSYSTEM=1",
		"CHAOS=" + m.path("shared"), "ORCH_FAILPOINTS=" + m.path("points"), m.mark(),
	}
	git, err := exec.LookPath("git")
	m.must(err)
	scripts, err := fs.Sub(shellScripts, "testdata")
	m.must(errors.Join(err, os.CopyFS(m.path("shared"), scripts), os.Mkdir(m.path("bin"), 0o700), os.Mkdir(m.path("points"), 0o700),
		os.Symlink(orch, m.path("bin/orch")), os.Symlink(git, m.path("bin/git"))))
	m.write(".gitconfig", gitconfig)
	m.configure("sandbox: {write: [$CHAOS]}\ntools:\n" + m.shop.YAML("shop"))

	for _, file := range []string{"README", "list", "listed/user", "state/user", "work/user"} {
		m.write("repo/"+file, "fine\n")
	}
	m.write("repo/orch.yaml", "spares: 1\n")
	m.git("init", "-q")
	m.git("add", "-A")
	m.git("commit", "-qm", "Start")
	m.write("repo/README", usersEdit)
	return m
}

// mark is in the environment of all that this machine starts, and of nothing else.
func (m *machine) mark() string { return "ORCH_RUNTIME_DIR=" + m.path("run") }

func (m *machine) path(name ...string) string {
	return filepath.Join(m.root, filepath.Join(name...))
}

func (m *machine) must(err error) {
	if m.t.Helper(); err != nil {
		m.t.Fatal(err)
	}
}

func (m *machine) write(name, content string) {
	m.must(errors.Join(os.MkdirAll(filepath.Dir(m.path(name)), 0o700), os.WriteFile(m.path(name), []byte(content), 0o600)))
}

// configure adds to the user's configuration.
func (m *machine) configure(yaml string) {
	const name = ".config/orch/config.yaml"
	m.write(name, read(m.path(name))+yaml)
}

func read(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func (m *machine) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(m.path("bin", program), args...)
	cmd.Dir, cmd.Env = m.path("repo"), m.env
	return cmd
}

func (m *machine) tryGit(args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := m.command("git", args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("git %s: %w\n%s%s", args[0], err, out, &stderr)
	}
	return strings.TrimRight(string(out), "\n"), err
}

func (m *machine) git(args ...string) string {
	m.t.Helper()
	out, err := m.tryGit(args...)
	m.must(err)
	return out
}

// A job is an orch command that the user has typed.
type job struct {
	*exec.Cmd
	done chan struct{}
}

// orch starts a command, whose output goes to the machine's terminal file.
func (m *machine) orch(args ...string) *job {
	terminal, err := os.OpenFile(m.path("terminal"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	m.must(err)
	defer terminal.Close()
	fmt.Fprintln(terminal, "$ orch", strings.Join(args, " "))
	j := &job{m.command("orch", args...), make(chan struct{})}
	j.Stdout, j.Stderr = terminal, terminal
	m.must(j.Start())
	go func() {
		_ = j.Wait()
		close(j.done)
	}()
	return j
}

func (j *job) running() bool { return j != nil && !proc.Within(0, j.done) }

func (j *job) succeeds() bool { return proc.Within(patience, j.done) && j.ProcessState.Success() }

func (j *job) end() {
	if j != nil {
		_ = j.Process.Kill()
		<-j.done
	}
}

// A note is a script's word that it has done something.
type note struct{ task, what string }

func (m *machine) notes(verb string) (notes []note) {
	for line := range strings.Lines(read(m.path("shared/notes"))) {
		if words := strings.Fields(line); len(words) == 3 && words[0] == verb {
			notes = append(notes, note{words[1], words[2]})
		}
	}
	return notes
}

// A process is one of the machine's.
type process struct {
	proc.ID
	argv []string
	kind victim // "" if no kill aims at it
}

func (m *machine) processes() (all []process) {
	for _, id := range proc.Marked(m.mark()) {
		p := process{ID: id, argv: procList(id.PID, "cmdline")}
		line := filepath.Base(p.argv[0]) + " " + strings.Join(p.argv[1:], " ")
		switch begins := func(s string) bool { return strings.HasPrefix(line, s) }; {
		case begins("orch hub serve"):
			p.kind = hub
		case begins("orch hub standby"):
			p.kind = standby
		case begins("orch keeper"):
			p.kind = keeper
		case begins("orch place keep"):
			p.kind = farKeeper
		case begins("orch place"):
			p.kind = link
		case begins("orch seat"):
			p.kind = chair
		case begins("orch run"), begins("orch resume"), begins("orch worktree"), begins("orch undo"):
			p.kind = command
		case slices.Contains(p.argv, m.shop.Log):
			p.kind = outside
		case begins("git"):
			p.kind = gitCall
		case !begins("sleep 3600") && slices.Contains(procList(id.PID, "environ"), "ORCH_ROLE=worker"): // a server's death disturbs nothing
			p.kind = worker
		}
		all = append(all, p)
	}
	return all
}

func (m *machine) find(kinds ...victim) []process {
	return slices.DeleteFunc(m.processes(), func(p process) bool { return !slices.Contains(kinds, p.kind) })
}

func procList(pid int, file string) []string {
	return strings.Split(read(fmt.Sprintf("/proc/%d/%s", pid, file)), "\x00")
}

// await polls until something holds, and reports whether it came to that.
func await(limit, pause time.Duration, holds func() bool) bool {
	for start := time.Now(); !holds(); time.Sleep(pause) {
		if time.Since(start) > limit {
			return false
		}
	}
	return true
}
