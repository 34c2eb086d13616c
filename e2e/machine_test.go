package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"orch/internal/proc"
)

const gitconfig = `[user]
	name = Test User
	email = user@example.com
[init]
	defaultBranch = main
[advice]
	detachedHead = false
`

// cleaner is what testing.T and testscript's Env have in common here.
type cleaner interface {
	Cleanup(func())
	Fatal(...any)
}

// newMachine makes a user's home, and returns their whole environment: orch, git and a shell,
// and nothing of the real machine's. Their sandbox lets workers write the folder shared, through which
// they signal to the test. When the test ends, so does every process that orch left.
func newMachine(t cleaner, home, shared string) []string {
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	// Sockets need a shorter path than a test's own folder has.
	runtime, err := os.MkdirTemp("/tmp", "orch-t")
	must(err)
	gitPath, err := exec.LookPath("git")
	must(err)
	bin := filepath.Join(runtime, "bin")
	must(os.Mkdir(bin, 0o700))
	must(os.Symlink(orchPath, filepath.Join(bin, "orch")))
	must(os.Symlink(gitPath, filepath.Join(bin, "git")))
	must(os.MkdirAll(filepath.Join(home, ".config", "orch"), 0o700))
	must(os.WriteFile(filepath.Join(home, ".config", "orch", "config.yaml"), []byte("sandbox: {write: [$WORK]}\n"), 0o600))
	must(os.WriteFile(filepath.Join(home, ".gitconfig"), []byte(gitconfig), 0o600))

	mark := "ORCH_RUNTIME_DIR=" + runtime
	t.Cleanup(func() {
		proc.End(func() []proc.ID { return proc.Marked(mark) })
		races, _ := filepath.Glob(filepath.Join(runtime, "race.*"))
		for _, report := range races {
			data, _ := os.ReadFile(report)
			t.Fatal(string(data))
		}
		_ = os.RemoveAll(runtime)
	})
	return []string{
		"HOME=" + home, "WORK=" + shared, "PATH=" + bin + ":/usr/bin:/bin", "LANG=C.UTF-8", "GIT_CONFIG_NOSYSTEM=1", mark,
		"GORACE=atexit_sleep_ms=0 log_path=" + filepath.Join(runtime, "race"),
	}
}

// user is a person with a repository that has one commit on main, for tests written in Go.
type user struct {
	t    *testing.T
	home string
	repo string
	work string // $WORK, which workers may write
	env  []string
}

func newUser(t *testing.T) *user {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	u := &user{t: t, home: filepath.Join(root, "home"), repo: root, work: t.TempDir()}
	u.env = newMachine(t, u.home, u.work)
	u.must("git", "init", "-q", "repo")
	u.repo = filepath.Join(root, "repo")
	u.write("README.md", "# A project\n")
	u.commit()
	return u
}

func (u *user) command(program string, args ...string) *exec.Cmd {
	u.t.Helper()
	path, err := proc.Env(u.env).LookPath(program)
	if err != nil {
		u.t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(u.t.Context(), 3*time.Minute) // so that a hang fails one test, and not all
	u.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir, cmd.Env = u.repo, u.env
	return cmd
}

// result is how a command ended.
type result struct {
	stdout, stderr string
	exit           int
}

func (u *user) run(program string, args ...string) result {
	u.t.Helper()
	var stdout, stderr strings.Builder
	cmd := u.command(program, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		u.t.Fatal(err)
	}
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// must runs a command that has to succeed, and returns its output.
func (u *user) must(program string, args ...string) string {
	u.t.Helper()
	r := u.run(program, args...)
	if r.exit != 0 {
		u.t.Fatalf("%s %q exited %d\n%s%s", program, args, r.exit, r.stdout, r.stderr)
	}
	return r.stdout
}

// write writes a file at a path relative to the repository.
func (u *user) write(name, content string) {
	u.t.Helper()
	path := filepath.Join(u.repo, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		u.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		u.t.Fatal(err)
	}
}

// signal makes a file in $WORK, for a worker that waits for it.
func (u *user) signal(name string) {
	u.t.Helper()
	u.must("touch", filepath.Join(u.work, name))
}

func (u *user) commit() {
	u.t.Helper()
	u.must("git", "add", "-A")
	u.must("git", "commit", "-qm", "By the user")
}
