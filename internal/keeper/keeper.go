package keeper

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"orch/internal/fault"
	"orch/internal/gate"
	"orch/internal/proc"
	"orch/internal/project"
	"orch/internal/wire"
	"orch/internal/worktree"
)

// repeats is how often a call is made when its git is killed each time.
const repeats = 5

// keeper is the process's state.
type keeper struct {
	life   context.Context
	spec   Spec
	opened chan struct{}
	done   chan struct{}
	quit   func()
	used   atomic.Bool // a hub has had it do something

	notices atomic.Int64
	telling sync.WaitGroup

	lock   *project.Held
	hub    uplink
	worker *worker // nil in a keeper that holds none
	far    *far    // nil if its hub is on this machine

	// busy is held by whatever runs git in the tree or ends its processes, so that the one never ends the other.
	busy   sync.Mutex
	spared []proc.ID // servers that set-up started, which last as long as the keeper
	lease  *gate.Lease
	rest   *time.Timer
	pack   *os.File // the latest that the hub asked for

	mu        sync.Mutex
	listeners map[string]*net.UnixListener
	confined  func() confinement // for the tree, under env
	env       Variables
	home      project.Home    // the spec's, until the repository is moved
	work      context.Context // what Stop cancels; losing the hub does not
	cancel    context.CancelFunc
}

func newKeeper(ctx context.Context) (*keeper, error) {
	k := &keeper{life: ctx, opened: make(chan struct{}), done: make(chan struct{}), listeners: map[string]*net.UnixListener{}}
	k.quit = sync.OnceFunc(func() { close(k.done) })
	k.work, k.cancel = context.WithCancel(context.Background())
	k.hub.changed = make(chan struct{})
	return k, proc.AdoptOrphans()
}

// Serve is a keeper's whole life. link is its stream to the hub that started it.
func Serve(ctx context.Context, link io.ReadWriteCloser) error {
	k, err := newKeeper(ctx)
	if err != nil {
		return err
	}
	first := k.attach(link)
	select {
	case <-k.opened:
	case <-first.Done():
		return nil
	}
	go func() {
		// The next hub may not find a keeper that has only just started, and will start another.
		if <-first.Done(); k.worker != nil && k.used.Load() {
			k.keepHubAlive()
		}
		k.quit()
	}()

	select {
	case <-k.done:
	case <-ctx.Done():
	}
	return k.close()
}

// close leaves the hub's link to end with the process, which tells the hub that all is gone.
func (k *keeper) close() error {
	_, err := k.stop(context.Background(), wire.None{})
	k.stopListening()
	_ = worktree.RemoveAll(k.spec.temp())
	if k.lock != nil && err == nil {
		k.lock.Release()
	}
	return err
}

// attach serves a link, which replaces any earlier one.
func (k *keeper) attach(link io.ReadWriteCloser) *wire.Peer {
	mux := wire.Mux{}
	if k.far == nil {
		open.Handle(mux, k.open)
		Follow.Handle(mux, k.follow)
	} else {
		join.Handle(mux, k.join)
		stretch.Handle(mux, k.stretch)
		want.Handle(mux, k.far.want)
		feed.Handle(mux, k.far.feed)
	}
	prepare.Handle(mux, exclusive(k, k.prepare))
	Check.Handle(mux, exclusive(k, k.check))
	Teardown.Handle(mux, exclusive(k, k.teardown))
	Send.Handle(mux, exclusive(k, k.send))
	Seal.Handle(mux, exclusive(k, k.seal))
	Snapshot.Handle(mux, exclusive(k, k.snapshot))
	Contents.Handle(mux, exclusive(k, k.contents))
	Remove.Handle(mux, exclusive(k, k.remove))
	Stock.Handle(mux, exclusive(k, k.stock))
	EmptyTrash.Handle(mux, k.emptyTrash)
	Wait.Handle(mux, k.wait)
	Observe.Handle(mux, k.observe)
	Steer.Handle(mux, k.steer)
	Look.Handle(mux, k.look)
	Type.Handle(mux, k.typeIn)
	tail.Handle(mux, k.tail)
	Diff.Handle(mux, k.diff)
	Stop.Handle(mux, k.stop)
	Survey.Handle(mux, k.survey)
	Touched.Handle(mux, k.touched)
	Sketch.Handle(mux, k.sketch)
	pack.Handle(mux, exclusive(k, k.packChunk))
	ping.Handle(mux, func(context.Context, wire.None) (wire.None, error) {
		k.heard()
		return wire.None{}, nil
	})
	exit.Handle(mux, func(context.Context, wire.None) (wire.None, error) {
		k.quit()
		return wire.None{}, nil
	})

	return k.hub.serve(link, mux)
}

func (k *keeper) context() context.Context {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.work
}

// exclusive runs a call by itself, and to its end even if the hub that made it dies or its git is killed.
func exclusive[Req, Res any](k *keeper, fn func(context.Context, Req) (Res, error)) func(context.Context, Req) (Res, error) {
	return func(call context.Context, req Req) (res Res, err error) {
		k.used.Store(true)
		ctx := k.context()
		k.busy.Lock()
		defer k.busy.Unlock()
		if err := errors.Join(call.Err(), ctx.Err()); err != nil {
			return res, err
		}
		for range repeats {
			if res, err = fn(ctx, req); !fault.Is(err, fault.CutShort) {
				break
			}
			k.tree().Unlock()
		}
		k.restSoon()
		return res, err
	}
}

func (k *keeper) open(ctx context.Context, spec Spec) (none wire.None, err error) {
	k.mu.Lock()
	k.spec, k.home = spec, spec.Home
	k.mu.Unlock()
	if k.setEnv(spec.Variables); spec.Background {
		proc.Yield()
	}
	if spec.Tree != "" {
		if err := k.takeTree(ctx); err != nil {
			return none, err
		}
	}
	if err := os.MkdirAll(spec.temp(), 0o700); err != nil {
		return none, err
	}
	if spec.Records != "" {
		if k.worker, err = newWorker(spec.Records, k.denied, k.book); err != nil {
			return none, err
		}
		if err := k.listen(); err != nil {
			return none, err
		}
	}
	close(k.opened)
	return none, nil
}

// takeTree returns once nothing of an earlier keeper is left in the tree, so that no task runs twice at once.
func (k *keeper) takeTree(ctx context.Context) (err error) {
	if err := os.MkdirAll(filepath.Dir(string(k.spec.Lock)), 0o700); err != nil {
		return err
	}
	if k.lock, err = k.spec.Lock.Take(ctx, 30*time.Second); err != nil { // it may still be ending its processes
		return err
	}
	if k.lock.Crashed {
		if err := errors.Join(EndAll(k.spec), worktree.At(k.spec.Tree, nil, nil).Recover(), worktree.RemoveAll(k.spec.temp())); err != nil {
			return err
		}
	}
	proc.Brand(k.spec.mark())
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
	k.awaitNotices()
	return k.worker.status(), err
}
