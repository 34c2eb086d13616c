package project

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"time"

	"orch/internal/fault"
	"orch/internal/git"
	"orch/internal/proc"
)

func noHub() error {
	return fault.New(fault.NoHub, "no hub answers this process, and a worker does not start one").
		Then("run it as a task's command or, outside any worker, unset ORCH_ROLE")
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
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	return net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
}

// Connect connects to the project's hub, and starts it from the binary orch if need be.
func (p Project) Connect(ctx context.Context, orch string, env proc.Env) (net.Conn, Home, error) {
	if conn, h, err := p.Dial(); err == nil {
		return conn, h, nil
	}
	if _, err := git.Version(ctx, env); err != nil {
		return nil, Home{}, err
	}
	if err := os.Mkdir(p.Dir(), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, Home{}, fault.New(fault.BadStore, "orch has no place for its store: %v", err).
			Then("run orch as a user who can write to the repository")
	}

	// Of several callers that find no hub, one starts it and the rest find it here.
	lock, err := Lock(filepath.Join(p.Dir(), "start.lock")).Take(ctx, 2*time.Minute)
	if err != nil {
		return nil, Home{}, err
	}
	defer lock.Release()
	for tries := 0; ; tries++ {
		conn, h, failure := p.Dial()
		if failure == nil {
			return conn, h, nil
		}
		if tries == starts {
			return nil, h, fault.New(fault.Unknown, "the hub ends as soon as it starts").Then("read %s", p.Log())
		}
		if err := p.startHub(ctx, orch, env); err != nil {
			return nil, h, err
		}
	}
}

// Settling is how long orch waits before it acts on a death. In a shutdown the rest die within
// that time, and nothing is restarted or blamed on a worker.
const Settling = 300 * time.Millisecond

// starts is how often a hub is started before its dying is taken for more than bad luck.
const starts = 5

// HubLock is held by the project's hub.
func (p Project) HubLock() Lock { return Lock(filepath.Join(p.Dir(), "hub.lock")) }

// Log is the file for what the hub and keepers cannot tell a caller.
func (p Project) Log() string { return filepath.Join(p.Dir(), "hub.log") }

// maxLog is the size at which the log is set aside, in place of the one before.
const maxLog = 4 << 20

func (p Project) startHub(ctx context.Context, orch string, env proc.Env) error {
	if info, err := os.Stat(p.Log()); err == nil && info.Size() > maxLog {
		_ = os.Rename(p.Log(), p.Log()+".old")
	}
	log, err := os.OpenFile(p.Log(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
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
	if json.NewDecoder(r).Decode(&started) == nil && started.Error != nil {
		return started.Error
	}
	return nil
}
