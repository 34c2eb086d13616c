package keeper

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"orch/internal/fault"
	"orch/internal/proc"
	"orch/internal/wire"
)

// hubPatience is how long a keeper tries to get a hub back before it gives up.
const hubPatience = time.Minute

// uplink is the keeper's link to whichever hub is alive.
type uplink struct {
	mu      sync.Mutex
	peer    *wire.Peer
	changed chan struct{}
}

func (u *uplink) set(peer *wire.Peer) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.peer != nil {
		u.peer.Close()
	}
	u.peer = peer
	close(u.changed)
	u.changed = make(chan struct{})
}

func (u *uplink) get() (*wire.Peer, <-chan struct{}) {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.peer, u.changed
}

// link returns a live link. If there is none it starts a hub, which opens one.
func (k *keeper) link(ctx context.Context) (*wire.Peer, error) {
	var failure error
	for start := time.Now(); time.Since(start) < hubPatience; {
		peer, changed := k.hub.get()
		if !peer.Closed() {
			return peer, nil
		}
		home := k.spec.Home
		if _, err := os.Stat(home.Project().Dir()); err != nil {
			return nil, fault.New(fault.NoRepository, "the project %s is gone", home.CommonDir)
		}
		var conn net.Conn
		if conn, _, failure = home.Project().Connect(ctx, home.Orch(), os.Environ()); failure == nil {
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

// keepHubAlive starts a hub whenever the worker has nothing to do but wait for one.
func (k *keeper) keepHubAlive() {
	for {
		peer, _ := k.hub.get()
		<-peer.Done()
		_, t := k.worker.current()
		<-t.ended
		if _, err := k.link(context.Background()); err != nil {
			log.Printf("the keeper of %s ends, and leaves the tree as it is: %v", k.spec.Tree, err)
			k.quit()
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
