package proc

import (
	"context"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"
)

// children is global because wait(2) is: a process has one set of children.
var children reaper

// A reaper that has adopted orphans must wait for any child at all, so it also
// collects the statuses that exec.Cmd would have waited for.
type reaper struct {
	mu      sync.Mutex
	waiting map[int]chan syscall.WaitStatus // nil until AdoptOrphans
}

// AdoptOrphans makes this process the parent of every descendant whose own
// parent ends, where the OS allows that, and reaps them. Call it before Start.
func AdoptOrphans() error {
	children.waiting = map[int]chan syscall.WaitStatus{}
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, syscall.SIGCHLD)
	go func() {
		for range ended {
			children.reap()
		}
	}()
	return setSubreaper(true)
}

// Daemonize starts a process that is no descendant of this one, even if this one adopts orphans.
func Daemonize(ctx context.Context, spec Spec) error {
	if children.waiting != nil {
		if err := setSubreaper(false); err != nil {
			return err
		}
		defer func() { _ = setSubreaper(true) }()
	}
	spec.Argv = append(Shell(`"$0" "$@" &`), spec.Argv...)
	_, err := Run(ctx, spec)
	return err
}

func (r *reaper) start(cmd *exec.Cmd) (wait func() syscall.WaitStatus, err error) {
	if r.waiting == nil {
		return func() syscall.WaitStatus {
			_ = cmd.Wait()
			status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus)
			return status
		}, cmd.Start()
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	reaped := make(chan syscall.WaitStatus, 1)
	r.waiting[cmd.Process.Pid] = reaped
	return func() syscall.WaitStatus {
		status := <-reaped
		_ = cmd.Wait()            // finds no child, but finishes copying the pipes
		_ = cmd.Process.Release() // its pidfd would keep its sandbox's files open
		return status
	}, nil
}

// reap collects every child that has ended, and reports whether any other is left.
func (r *reaper) reap() (left bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if pid <= 0 {
			return err == nil
		}
		if reaped, ok := r.waiting[pid]; ok {
			delete(r.waiting, pid)
			reaped <- status
		}
	}
}
