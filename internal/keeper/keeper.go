package keeper

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"orch/internal/proc"
	"orch/internal/project"
	"orch/internal/wire"
)

// keeper is the process's state.
type keeper struct {
	spec   Spec
	opened chan struct{}
	done   chan struct{}
	quit   func()

	lock      *flock.Flock
	listeners []*net.UnixListener
	hub       uplink
	worker    *worker // nil in a keeper that holds none

	// busy is held by whatever runs git in the tree or ends its processes, so that the one never ends the other.
	busy   sync.Mutex
	spared []proc.ID // servers that set-up started, which last as long as the keeper
	pack   *os.File  // the latest that the hub asked for

	mu     sync.Mutex
	env    proc.Env
	work   context.Context // what Stop cancels; losing the hub does not
	cancel context.CancelFunc
}

// Serve is a keeper's whole life. link is its stream to the hub that started it.
func Serve(ctx context.Context, link io.ReadWriteCloser) error {
	if err := proc.AdoptOrphans(); err != nil {
		return err
	}
	k := &keeper{opened: make(chan struct{}), done: make(chan struct{})}
	k.quit = sync.OnceFunc(func() { close(k.done) })
	k.work, k.cancel = context.WithCancel(context.Background())
	k.hub.changed = make(chan struct{})

	first := k.attach(link)
	select {
	case <-k.opened:
	case <-first.Done():
		return nil
	}
	if k.worker == nil {
		go func() {
			<-first.Done()
			k.quit()
		}()
	} else {
		go k.keepHubAlive()
	}

	select {
	case <-k.done:
	case <-ctx.Done():
	}
	for _, l := range k.listeners {
		l.Close()
	}
	_, err := k.stop(ctx, wire.None{})
	if k.worker != nil { // only one hub call at a time starts a worker's keeper, so nobody waits on the file
		err = errors.Join(err, os.Remove(k.spec.lockFile()))
	}
	return err
}

// attach serves a link, which replaces any earlier one.
func (k *keeper) attach(link io.ReadWriteCloser) *wire.Peer {
	mux := wire.Mux{}
	open.Handle(mux, k.open)
	Prepare.Handle(mux, exclusive(k, k.prepare))
	Check.Handle(mux, exclusive(k, k.check))
	Send.Handle(mux, exclusive(k, k.send))
	Seal.Handle(mux, exclusive(k, k.seal))
	Snapshot.Handle(mux, exclusive(k, k.snapshot))
	Nested.Handle(mux, exclusive(k, k.nested))
	Remove.Handle(mux, exclusive(k, k.remove))
	Wait.Handle(mux, k.wait)
	Steer.Handle(mux, k.steer)
	Diff.Handle(mux, k.diff)
	Stop.Handle(mux, k.stop)
	Survey.Handle(mux, k.survey)
	pack.Handle(mux, exclusive(k, k.packChunk))
	exit.Handle(mux, func(context.Context, wire.None) (wire.None, error) {
		k.quit()
		return wire.None{}, nil
	})

	peer := wire.NewPeer(link, mux)
	k.hub.set(peer)
	return peer
}

func (k *keeper) context() context.Context {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.work
}

// exclusive runs a call by itself, and to its end even if the hub that made it dies.
func exclusive[Req, Res any](k *keeper, fn func(context.Context, Req) (Res, error)) func(context.Context, Req) (Res, error) {
	return func(call context.Context, req Req) (res Res, err error) {
		ctx := k.context()
		k.busy.Lock()
		defer k.busy.Unlock()
		if err := errors.Join(call.Err(), ctx.Err()); err != nil {
			return res, err
		}
		return fn(ctx, req)
	}
}

func (k *keeper) open(ctx context.Context, spec Spec) (none wire.None, err error) {
	k.spec, k.env = spec, spec.Env
	if spec.Tree != "" {
		// An earlier keeper of the tree may still be ending its processes.
		if k.lock, err = project.Lock(ctx, spec.lockFile(), 30*time.Second); err != nil {
			return none, err
		}
	}
	if spec.Records != "" {
		if k.worker, err = newWorker(spec.Records); err != nil {
			return none, err
		}
		k.tree().Unlock()
		if err := k.listen(spec.controlSocket(), func(conn *net.UnixConn) { k.attach(conn) }); err != nil {
			return none, err
		}
		if err := k.listen(spec.workerSocket(), k.serveWorker); err != nil {
			return none, err
		}
	}
	close(k.opened)
	return none, nil
}

func (k *keeper) listen(path string, serve func(*net.UnixConn)) error {
	l, err := project.Listen(path)
	if err != nil {
		return err
	}
	k.listeners = append(k.listeners, l)
	go func() {
		for {
			conn, err := l.AcceptUnix()
			if err != nil {
				return
			}
			serve(conn)
		}
	}()
	return nil
}

func (k *keeper) stop(context.Context, wire.None) (Status, error) {
	k.mu.Lock()
	k.cancel()
	k.work, k.cancel = context.WithCancel(context.Background())
	k.mu.Unlock()

	k.busy.Lock()
	defer k.busy.Unlock()
	k.spared = nil
	if k.worker == nil {
		return Status{}, k.sweep()
	}
	err := k.endAgent()
	return k.worker.status(), err
}
