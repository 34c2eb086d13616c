package project

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"orch/internal/fault"
	"orch/internal/git"
	"orch/internal/proc"
)

func noHub() error {
	return fault.New(fault.NoHub, "the project's hub is not running, and a worker does not start one").Then("unset ORCH_ROLE to act as the operator")
}

// Started is what a new hub writes to descriptor 3, once it listens or has given up.
type Started struct {
	Error *fault.Error `json:"error,omitempty"`
}

// Dial connects to the project's hub, if one is running.
func (p Project) Dial() (net.Conn, Home, error) {
	h, ok := p.Home()
	if !ok || h.checkPrivate() != nil {
		return nil, h, noHub()
	}
	conn, err := Dial(h.Socket())
	if err != nil {
		return nil, h, noHub()
	}
	return conn, h, nil
}

// Dial connects to a Unix socket.
func Dial(path string) (*net.UnixConn, error) {
	return net.DialUnix("unix", nil, &net.UnixAddr{Name: path, Net: "unix"})
}

// Listen listens on a Unix socket, in place of any that a dead process left.
// The caller holds the lock that says no live one has it.
func Listen(path string) (*net.UnixListener, error) {
	_ = os.Remove(path)
	return net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
}

// Lock takes a file lock, which the OS releases when the process dies.
func Lock(ctx context.Context, path string, patience time.Duration) (*flock.Flock, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	lock := flock.New(path)
	if _, err := lock.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return nil, fmt.Errorf("cannot lock %s: %w", path, err)
	}
	return lock, nil
}

// Connect connects to the project's hub, and starts it from the binary orch if need be.
func (p Project) Connect(ctx context.Context, orch string, env proc.Env) (net.Conn, Home, error) {
	if conn, h, err := p.Dial(); err == nil {
		return conn, h, nil
	}
	if _, err := git.Version(ctx, env); err != nil {
		return nil, Home{}, err
	}
	if err := os.MkdirAll(p.Dir(), 0o700); err != nil {
		return nil, Home{}, fault.New(fault.BadStore, "orch has no place for its store: %v", err).
			Then("run orch as a user who can write to the repository")
	}

	// Of several callers that find no hub, one starts it and the rest find it here.
	lock, err := Lock(ctx, filepath.Join(p.Dir(), "start.lock"), time.Minute)
	if err != nil {
		return nil, Home{}, err
	}
	defer lock.Close()
	if conn, h, err := p.Dial(); err == nil {
		return conn, h, nil
	}
	if err := p.startHub(ctx, orch, env); err != nil {
		return nil, Home{}, err
	}
	return p.Dial()
}

func (p Project) startHub(ctx context.Context, orch string, env proc.Env) error {
	logPath := Home{CommonDir: p.CommonDir}.Log()
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	defer r.Close()

	err = proc.Daemonize(ctx, proc.Spec{
		Argv: []string{orch, "hub", "serve", p.CommonDir},
		Dir:  "/", Env: Plain(env), Stdout: log, Stderr: log, Files: []*os.File{w},
	})
	w.Close()
	if err != nil {
		return fmt.Errorf("cannot start the hub: %w", err)
	}
	var started Started
	if err := json.NewDecoder(r).Decode(&started); err != nil {
		return fault.New(fault.Unknown, "the hub ended as it started").Then("read %s", logPath)
	}
	if started.Error != nil {
		return started.Error
	}
	return nil
}
