package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"orch/internal/proc"
)

// Housekeeping is off, so that none runs behind a sample or pads a floor.
const gitconfig = `[user]
	name = Bench
	email = bench@example.com
[init]
	defaultBranch = main
[gc]
	auto = 0
[maintenance]
	auto = false
`

type options struct{ quick, small bool }

// A machine is a throw-away user: a home, a PATH and nothing of the real user's.
//
// Its first error sticks. From then on no command starts and no table is printed,
// so a suite reads as a list of steps.
type machine struct {
	options
	ctx  context.Context
	fail context.CancelCauseFunc

	root    string // home, binaries and repositories
	runtime string // sockets, which need a shorter path than TMPDIR may have
	env     proc.Env
	pipe    *pipe
	large   *repo // made once, when first needed
	aged    *[2]repo
	rest    func() // ends the old project's live workers
	names   int
}

func newMachine(ctx context.Context, opts options) *machine {
	m := &machine{options: opts, rest: func() {}}
	m.ctx, m.fail = context.WithCancelCause(ctx)
	m.check(m.setUp())
	return m
}

func (m *machine) setUp() (err error) {
	if m.root, err = os.MkdirTemp("", "orch-bench"); err != nil {
		return err
	}
	if m.runtime, err = os.MkdirTemp("/tmp", "orch-b"); err != nil {
		return err
	}
	m.env = proc.Env{
		"HOME=" + m.root, "TMPDIR=" + m.root, "PATH=" + m.bin() + ":/usr/bin:/bin",
		"LANG=C.UTF-8", "GIT_CONFIG_NOSYSTEM=1", m.mark(),
	}
	git, err := exec.LookPath("git")
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if err := errors.Join(
		os.Mkdir(m.bin(), 0o700),
		os.Mkdir(m.shared(), 0o700),
		os.MkdirAll(filepath.Join(m.root, ".config", "orch"), 0o700),
		os.WriteFile(filepath.Join(m.root, ".config", "orch", "config.yaml"), []byte("sandbox: {write: ["+m.shared()+"]}\n"), 0o600),
		os.Symlink(git, filepath.Join(m.bin(), "git")),
		os.Symlink("/bin/sh", filepath.Join(m.bin(), "sh")),
		os.Symlink(self, filepath.Join(m.bin(), "bench")),
		os.WriteFile(filepath.Join(m.root, ".gitconfig"), []byte(gitconfig), 0o600),
	); err != nil {
		return err
	}
	build := exec.CommandContext(m.ctx, "go", "build", "-o", m.bin(), "orch/cmd/orch")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOTMPDIR="+m.root)
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("cannot build orch: %w\n%s", err, out)
	}
	m.pipe, err = openPipe(filepath.Join(m.shared(), "pipe"))
	return err
}

func (m *machine) bin() string { return filepath.Join(m.root, "bin") }

// shared is the one folder that the sandbox lets workers write besides their own, to signal to the benchmark.
func (m *machine) shared() string { return filepath.Join(m.runtime, "shared") }

// mark is in the environment of all that this machine starts, and of nothing else.
func (m *machine) mark() string { return "ORCH_RUNTIME_DIR=" + m.runtime }

// close ends the machine's processes, removes its files and returns its first error.
func (m *machine) close() error {
	err := context.Cause(m.ctx)
	m.fail(nil)
	if m.runtime != "" {
		if left := proc.End(func() []proc.ID { return proc.Marked(m.mark()) }); len(left) > 0 {
			err = errors.Join(err, fmt.Errorf("cannot end processes %v", left))
		}
	}
	return errors.Join(err, os.RemoveAll(m.runtime), os.RemoveAll(m.root))
}

func (m *machine) ok() bool { return m.ctx.Err() == nil }

func (m *machine) check(err error) {
	if err != nil {
		m.fail(err)
	}
}

func (m *machine) expect(holds bool, format string, args ...any) {
	if !holds {
		m.fail(fmt.Errorf(format, args...))
	}
}

// pick chooses a count for a full run or a quick one.
func (m *machine) pick(full, quick int) int {
	if m.quick {
		return quick
	}
	return full
}

// name returns a new name for a task, branch or folder. None is a prefix of another.
func (m *machine) name(kind string) string {
	m.names++
	return fmt.Sprintf("%s-%05d", kind, m.names)
}
