package host

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"orch/internal/fault"
	"orch/internal/proc"
	"orch/internal/project"
)

// This file is the part that runs in `orch host serve`, which holds the port so that it outlasts any one hub.

// Loopback reads an address to listen on, and refuses one that another machine could reach.
func Loopback(address string) (netip.AddrPort, error) {
	at, err := netip.ParseAddrPort(strings.Replace(address, "localhost:", "127.0.0.1:", 1))
	if err != nil || !at.Addr().IsLoopback() {
		return at, fault.New(fault.Usage, "%.80q is not a loopback address with a port, and hosts are served on no other", address).Then("pass one such as --listen 127.0.0.1:8417")
	}
	return at, nil
}

// Reach connects to the hub's HTTP socket, and waits for one that is starting.
func Reach(ctx context.Context, socket string) (*net.UnixConn, error) {
	for {
		conn, err := project.Dial(socket)
		if err == nil || proc.Within(5*time.Millisecond, ctx.Done()) {
			return conn, err
		}
	}
}

// maxConnections bounds the descriptors that any local process can have the hub hold. More wait to be accepted.
const maxConnections = 256

// Forward joins each connection to one of its own to the hub, until the listener is closed. It never sends a byte twice.
func Forward(ctx context.Context, listener *net.TCPListener, socket string) {
	places := semaphore.NewWeighted(maxConnections)
	for places.Acquire(ctx, 1) == nil {
		conn, err := listener.AcceptTCP()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // out of descriptors, most likely
			places.Release(1)
			time.Sleep(100 * time.Millisecond)
		default:
			go func() {
				defer places.Release(1)
				join(ctx, conn, socket)
			}()
		}
	}
}

func join(ctx context.Context, conn *net.TCPConn, socket string) {
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, patience)
	hub, err := Reach(ctx, socket)
	if cancel(); err != nil {
		return
	}
	defer hub.Close()
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		_, _ = io.Copy(hub, conn)
		_ = hub.CloseWrite()
		_, _ = io.Copy(io.Discard, conn)
	}()
	_, _ = io.Copy(conn, hub)
	// Closing with input unread would reset the connection, and could lose the refusal of an oversized request.
	_ = conn.CloseWrite()
	proc.Within(time.Second, sent)
}
