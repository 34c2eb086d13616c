package keeper

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"

	"orch/internal/proc"
	"orch/internal/project"
	"orch/internal/wire"
)

// ErrGone means that no keeper holds the tree.
var ErrGone = errors.New("the keeper is gone")

// Launcher starts keepers on this machine, and knows which processes are theirs.
type Launcher struct {
	mu   sync.Mutex
	pids map[int]bool
}

// Link is the hub's end of the stream to one keeper.
type Link struct {
	*wire.Peer
	spec Spec
}

// Start starts a keeper. mux serves what it forwards.
func (l *Launcher) Start(ctx context.Context, spec Spec, mux wire.Mux) (*Link, error) {
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	p, err := proc.Start(proc.Spec{
		Argv: []string{spec.Home.Orch(), "keeper", spec.Name},
		Dir:  "/", Env: os.Environ(), Stdin: theirs, Stderr: os.Stderr,
	})
	if err != nil {
		ours.Close()
		return nil, fmt.Errorf("cannot start a keeper: %w", err)
	}
	link := l.track(ours, p.PID, spec, mux)
	theirs.Close() // or the link would outlive the keeper
	if _, err := open.Call(context.WithoutCancel(ctx), link.Peer, spec); err != nil {
		link.Close()
		return nil, fmt.Errorf("cannot start a keeper: %w", err)
	}
	return link, nil
}

// Attach links to the keeper that an earlier hub started, or returns ErrGone.
func (l *Launcher) Attach(spec Spec, mux wire.Mux) (*Link, error) {
	conn, err := project.Dial(spec.controlSocket())
	if err != nil {
		return nil, ErrGone
	}
	pid, err := proc.PeerPID(conn)
	if err != nil {
		conn.Close()
		return nil, err
	}
	return l.track(conn, pid, spec, mux), nil
}

func (l *Launcher) track(conn net.Conn, pid int, spec Spec, mux wire.Mux) *Link {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pids == nil {
		l.pids = map[int]bool{}
	}
	l.pids[pid] = true
	link := &Link{Peer: wire.NewPeer(conn, mux), spec: spec}
	go func() {
		<-link.Done()
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.pids, pid)
	}()
	return link
}

// Holds reports whether a process runs under one of the keepers.
func (l *Launcher) Holds(pid int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.pids) > 0 && slices.ContainsFunc(proc.Ancestors(pid), func(pid int) bool { return l.pids[pid] })
}

func socketPair() (net.Conn, *os.File, error) {
	syscall.ForkLock.RLock() // no child may inherit them before they are marked
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, err
	}
	file := os.NewFile(uintptr(fds[0]), "keeper")
	defer file.Close()
	ours, err := net.FileConn(file)
	return ours, os.NewFile(uintptr(fds[1]), "hub"), err
}

// Exit ends the keeper and its processes, and returns once they are gone.
func (l *Link) Exit() {
	if l.Closed() {
		EndOrphans(l.spec)
		return
	}
	_, _ = exit.Call(context.Background(), l.Peer, wire.None{})
	<-l.Done()
}

// EndOrphans ends what a killed keeper left running in its tree.
func EndOrphans(spec Spec) {
	proc.End(func() []proc.ID { return proc.Marked(spec.mark()) })
}

// Pack writes the objects of the commits in want, less the history of have.
func (l *Link) Pack(ctx context.Context, w io.Writer, want, have []string) error {
	for req := (packRequest{Want: want, Have: have}); ; req.Offset += chunkBytes {
		chunk, err := pack.Call(ctx, l.Peer, req)
		if err != nil {
			return err
		}
		if _, err := w.Write(chunk.Data); err != nil || chunk.Last {
			return err
		}
	}
}
