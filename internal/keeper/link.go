package keeper

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"orch/internal/awake"
	"orch/internal/failpoint"
	"orch/internal/fault"
	"orch/internal/proc"
	"orch/internal/sandbox"
	"orch/internal/wire"
	"orch/internal/work"
)

// ErrGone means that no keeper holds the tree.
var ErrGone = errors.New("the keeper is gone")

// ErrSilent means that a keeper lives and does not answer, so that nothing is known of its worker.
var ErrSilent = errors.New("its keeper is alive, but does not answer")

// answerPatience is how long a keeper that is not stuck can take to answer, on a machine under load.
const answerPatience = 5 * time.Second

// Died reports whether an error is only the death of a keeper or of git, after which the step can be repeated.
func Died(err error) bool {
	return errors.Is(err, wire.ErrClosed) || errors.Is(err, ErrGone) || fault.Is(err, fault.CutShort)
}

// Launcher starts keepers on this machine, and knows which processes are theirs.
type Launcher struct {
	Key string // the project's

	// Sandbox returns the settings of the user who has an environment.
	Sandbox func(proc.Env) sandbox.Settings

	mu   sync.Mutex
	pids map[int]bool
}

// Link is the hub's end of the stream to one keeper.
type Link struct {
	*wire.Peer
	spec Spec
	pid  int
	far  *farLink // nil for a keeper on this machine

	packing sync.Mutex // the keeper has one pack at a time
}

// Start starts a keeper. mux serves what it forwards.
func (l *Launcher) Start(ctx context.Context, spec Spec, mux wire.Mux) (*Link, error) {
	if spec.Sandbox = l.Sandbox(spec.Env); spec.Tree == "" { // several may run at once
		spec.Name += "-" + rand.Text()[:6]
	}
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
	failpoint.KeeperStarted.Pass()
	return link, nil
}

// Attach links to the keeper that an earlier hub started, or returns ErrGone or ErrSilent.
func (l *Launcher) Attach(spec Spec, mux wire.Mux) (*Link, error) {
	if !spec.Lock.Taken() {
		return nil, ErrGone
	}
	conn, err := Dial(spec.controlSocket(), spec.bell())
	if err != nil {
		return nil, err
	}
	pid, err := proc.PeerPID(conn)
	if err == nil {
		_, err = io.WriteString(conn, l.Key)
	}
	if err != nil {
		conn.Close()
		return nil, ErrGone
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
	link := &Link{Peer: wire.NewPeer(conn, mux), spec: spec, pid: pid}
	go func() {
		<-link.Done()
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.pids, pid)
	}()
	return link
}

// Holds reports whether a process runs under one of the keepers, or did until that was killed.
func (l *Launcher) Holds(pid int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return proc.HasBrand(pid) || len(l.pids) > 0 && slices.ContainsFunc(proc.Ancestors(pid), func(pid int) bool { return l.pids[pid] })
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

// Answers reports whether the keeper is neither dead nor stuck.
func (l *Link) Answers(ctx context.Context) bool {
	ctx, cancel := awake.WithTimeout(ctx, answerPatience)
	defer cancel()
	_, err := ping.Call(ctx, l.Peer, wire.None{})
	return err == nil
}

// Exit ends the keeper and its processes, and returns once they are gone.
func (l *Link) Exit() {
	ctx, cancel := awake.WithTimeout(context.Background(), answerPatience)
	defer cancel()
	if l.far != nil { // only the removal of its place proves anything
		defer context.AfterFunc(ctx, l.Close)()
		_, _ = exit.Call(ctx, l.Peer, wire.None{})
		<-l.Done()
		return
	}
	if _, err := exit.Call(ctx, l.Peer, wire.None{}); !awake.Expired(ctx) || err == nil {
		<-l.Done()
	}
	if l.spec.Lock.Holder().PID == l.pid { // it did not end in good order
		_ = EndAll(l.spec)
	}
}

// EndAll ends a tree's keeper and processes without the keeper's help, since it was killed or is stuck.
func EndAll(spec Spec) error {
	if holder := spec.Lock.Holder(); holder != proc.Self() && spec.Lock.Taken() {
		holder.Signal(syscall.SIGKILL)
	}
	return unended(proc.End(func() []proc.ID { return Processes(spec) }))
}

// Processes lists what runs in a tree, whether or not its keeper lives.
func Processes(spec Spec) []proc.ID { return proc.Marked(spec.mark()) }

func unended(left []proc.ID) error {
	pids := make([]string, len(left))
	for i, id := range left {
		pids[i] = strconv.Itoa(id.PID)
	}
	if len(left) > 0 {
		return fmt.Errorf("these processes outlived SIGKILL: %s", work.List(pids))
	}
	return nil
}

// Pack writes the objects of the commits in want, less the history of have.
func (l *Link) Pack(ctx context.Context, w io.Writer, want, have []string) error {
	l.packing.Lock()
	defer l.packing.Unlock()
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
