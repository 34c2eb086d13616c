package keeper

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"orch/internal/fault"
	"orch/internal/proc"
	"orch/internal/project"
	"orch/internal/wire"
)

// hubTries is how often a keeper tries to get a hub back, a second apart, before it gives up.
const hubTries = 60

// uplink is the keeper's link to whichever hub is alive.
type uplink struct {
	mu      sync.Mutex
	peer    *wire.Peer
	changed chan struct{}
}

// serve makes a stream the link, before any call on it can ask for the link.
func (u *uplink) serve(stream io.ReadWriteCloser, mux wire.Mux) *wire.Peer {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.peer != nil {
		u.peer.Close()
	}
	u.peer = wire.NewPeer(stream, mux)
	close(u.changed)
	u.changed = make(chan struct{})
	return u.peer
}

func (u *uplink) get() (*wire.Peer, <-chan struct{}) {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.peer, u.changed
}

// await waits for a live link, however long that takes.
func (u *uplink) await(ctx context.Context) (*wire.Peer, error) {
	for {
		peer, changed := u.get()
		if !peer.Closed() {
			return peer, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// link returns a live link. If there is none it starts a hub, which opens one. A far keeper can only wait.
func (k *keeper) link(ctx context.Context) (*wire.Peer, error) {
	if k.far != nil {
		return k.hub.await(ctx)
	}
	var failure error
	for range hubTries {
		peer, changed := k.hub.get()
		if !peer.Closed() {
			return peer, nil
		}
		k.mu.Lock()
		home := k.home
		k.mu.Unlock()
		var conn net.Conn
		if conn, _, failure = home.Project().Connect(ctx, home.Binary(), os.Environ()); failure == nil {
			conn.Close()
		}
		select {
		case <-changed:
		case <-time.After(time.Second):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, errors.Join(errors.New("the hub does not answer"), failure)
}

// keepHubAlive starts a hub whenever the worker has nothing to do but wait for one. It returns if it cannot.
func (k *keeper) keepHubAlive() {
	for {
		peer, _ := k.hub.get()
		<-peer.Done()
		_, t := k.worker.current()
		<-t.ended
		time.Sleep(project.Settling)
		if _, err := k.link(context.Background()); err != nil {
			log.Printf("the keeper of %s ends, and leaves the tree as it is: %v", k.spec.Tree, err)
			return
		}
	}
}

// serveWorker takes calls from the keeper's own descendants, and from nobody else.
func (k *keeper) serveWorker(conn *net.UnixConn) {
	pid, err := proc.PeerPID(conn)
	ours := err == nil && slices.Contains(proc.Ancestors(pid), os.Getpid())

	mux := wire.Mux{}
	Call.Handle(mux, func(ctx context.Context, call json.RawMessage) (json.RawMessage, error) {
		if !ours {
			return nil, fault.New(fault.Denied, "only a worker's own processes can speak for it").
				Then("unset ORCH_KEEPER and ORCH_ROLE to act as the operator")
		}
		return k.forward(ctx, call)
	})
	wire.NewPeer(conn, mux)
}

// forward repeats a call until a hub answers it. The call carries its request id, so it acts once.
func (k *keeper) forward(ctx context.Context, call json.RawMessage) (json.RawMessage, error) {
	_, t := k.worker.current()
	for {
		peer, err := k.link(ctx)
		if err != nil {
			return nil, err
		}
		result, err := Forward.Call(ctx, peer, Forwarded{Attempt: t.attempt, Call: call})
		if !errors.Is(err, wire.ErrClosed) {
			return result, err
		}
	}
}
