// Package proc is the one gateway for subprocesses. It starts them, reaps them,
// and finds and ends whatever they leave behind.
package proc

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// Grace is how long a process has between SIGTERM and SIGKILL.
const Grace = 3 * time.Second

// Spec describes a process. Unless it is in the Foreground it gets a session of its
// own, so it can neither prompt on the user's terminal nor be hit by their Ctrl-C.
type Spec struct {
	Argv   []string
	Dir    string
	Env    Env
	Stdin  io.Reader // nil reads as empty
	Stdout io.Writer
	Stderr io.Writer
	Files  []*os.File // descriptors 3 and up

	Sandbox    Sandbox // or nil
	Foreground bool    // it shares this process's terminal and group

	Terminal *os.File // a PTY, to be its controlling terminal and all three of its streams

	// Output takes whichever of stdout and stderr is not set, for as long as any
	// descendant writes to them. The process can end before that.
	Output io.Writer
}

// A Sandbox confines the process that start starts, and all of its descendants.
type Sandbox interface {
	Confine(argv []string, start func(argv []string) error) error
}

// Shell is the argv that runs a line of shell.
func Shell(line string) []string { return []string{"/bin/sh", "-c", line} }

// Exit is how a process ended.
type Exit struct {
	Code   int    `json:"code"`             // -1 after a signal
	Signal string `json:"signal,omitempty"` // such as "killed"
}

// OK reports whether the process exited with status 0.
func (e Exit) OK() bool { return e == Exit{} }

// Killed reports whether a signal ended the process or, as a shell says it, the one that it ran.
func (e Exit) Killed() bool { return e.Signal != "" || e.Code > 128 && e.Code < 160 }

func (e Exit) String() string {
	if e.Signal != "" {
		return "signal: " + e.Signal
	}
	return fmt.Sprintf("exit status %d", e.Code)
}

// Process is a started child.
type Process struct {
	PID     int
	exit    Exit
	done    chan struct{}
	drained chan struct{}
}

func (spec Spec) command() (*exec.Cmd, error) {
	program := spec.Argv[0]
	if strings.Contains(program, "/") && !filepath.IsAbs(program) && filepath.IsAbs(spec.Dir) {
		program = filepath.Join(spec.Dir, program)
	}
	path, err := spec.Env.LookPath(program)
	if err != nil {
		return nil, err
	}
	cmd := &exec.Cmd{
		Path: path, Args: spec.Argv, Dir: spec.Dir,
		Env:   append([]string{}, spec.Env...), // a nil Env would mean this process's own
		Stdin: spec.Stdin, Stdout: spec.Stdout, Stderr: spec.Stderr, ExtraFiles: spec.Files,
		SysProcAttr: &syscall.SysProcAttr{Setsid: !spec.Foreground},
		WaitDelay:   Grace, // a hook's background child may hold the pipes
	}
	if tty := spec.Terminal; tty != nil {
		cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr.Setctty = tty, tty, tty, true
	}
	return cmd, nil
}

// Start starts a process.
func Start(spec Spec) (*Process, error) {
	cmd, err := spec.command()
	if err != nil {
		return nil, err
	}
	p := &Process{done: make(chan struct{}), drained: make(chan struct{})}
	if spec.Output == nil {
		close(p.drained)
	} else {
		w, err := p.pipeTo(spec.Output)
		if err != nil {
			return nil, err
		}
		defer w.Close()
		cmd.Stderr = w
		if cmd.Stdout == nil {
			cmd.Stdout = w
		}
	}

	var wait func() syscall.WaitStatus
	start := func(argv []string) (err error) {
		if len(argv) > len(spec.Argv) { // it runs through another program
			cmd.Path, cmd.Args = argv[0], argv
		}
		wait, err = children.start(cmd)
		return err
	}
	if argv := append([]string{cmd.Path}, spec.Argv[1:]...); spec.Sandbox == nil {
		err = start(argv)
	} else {
		err = spec.Sandbox.Confine(argv, start)
	}
	if err != nil {
		return nil, err
	}
	p.PID = cmd.Process.Pid
	go func() {
		status := wait()
		p.exit.Code = status.ExitStatus()
		if status.Signaled() {
			p.exit.Signal = status.Signal().String()
		}
		close(p.done)
	}()
	return p, nil
}

func (p *Process) pipeTo(output io.Writer) (*os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	go func() {
		defer close(p.drained)
		defer r.Close()
		_, _ = io.Copy(output, r)
	}()
	return w, nil
}

// Run starts a process and waits for it, as Wait does.
func Run(ctx context.Context, spec Spec) (Exit, error) {
	if err := ctx.Err(); err != nil {
		return Exit{}, err
	}
	p, err := Start(spec)
	if err != nil {
		return Exit{}, err
	}
	return p.Wait(ctx)
}

// Done is closed once the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Exit waits for the process to end, and says how it did.
func (p *Process) Exit() Exit {
	<-p.done
	return p.exit
}

// Wait waits for the process. If ctx ends first, it stops the process and returns ctx's error.
func (p *Process) Wait(ctx context.Context) (Exit, error) {
	select {
	case <-p.done:
		return p.exit, nil
	case <-ctx.Done():
		p.Stop()
		return p.exit, ctx.Err()
	}
}

// Stop ends the process and its group: SIGTERM, which lets git remove its locks, then SIGKILL.
func (p *Process) Stop() {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		if Within(0, p.done) {
			return
		}
		_ = syscall.Kill(-p.PID, signal)
		Within(Grace, p.done)
	}
	<-p.done
}

// EndGroup kills what a process that was itself killed has left in its group.
func (p *Process) EndGroup() { _ = syscall.Kill(-p.PID, syscall.SIGKILL) }

// Drain waits for the rest of Output. It does not wait for descendants that live on.
func (p *Process) Drain() { Within(250*time.Millisecond, p.drained) }

// Within reports whether done is closed before d has passed.
func Within(d time.Duration, done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
	}
	select {
	case <-done:
		return true
	case <-time.After(d):
		return false
	}
}
