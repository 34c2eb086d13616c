package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"orch/internal/proc"
)

const sandboxExec = "/usr/bin/sandbox-exec"

// rules is empty: a profile names paths, so there is nothing to keep.
type rules struct{}

func (*rules) close() {}

// Confine has start run the process through sandbox-exec, which becomes it.
func (b *Box) Confine(argv []string, start func(argv []string) error) error {
	return start(slices.Concat([]string{sandboxExec}, b.Profile(), argv))
}

// probe has a shell write one file that it may, and read and write others that it may not.
func probe() (Support, error) {
	support := Support{Name: "Seatbelt", Gaps: []string{"signal outside processes", "reach outside sockets, such as Docker's or tmux's"}}
	dir, err := os.MkdirTemp("", "orch-probe-")
	if err != nil {
		return support, err
	}
	defer os.RemoveAll(dir)
	own, secret := filepath.Join(dir, "own"), filepath.Join(dir, "secret")
	if err := errors.Join(os.Mkdir(own, 0o700), os.WriteFile(secret, []byte("x"), 0o600)); err != nil {
		return support, err
	}
	var said proc.Excerpt
	exit, err := proc.Run(context.Background(), proc.Spec{
		Argv: proc.Shell("touch own/file && ! touch outside && ! cat secret"), Dir: dir, Stdout: &said, Stderr: &said,
		Sandbox: New(Policy{Own: []string{own}, Secret: []string{secret}}),
	})
	if err == nil && !exit.OK() {
		err = fmt.Errorf("sandbox-exec failed its self-test (%s): %s", exit, said.String())
	}
	return support, err
}
