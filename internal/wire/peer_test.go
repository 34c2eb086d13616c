package wire

import (
	"context"
	"errors"
	"net"
	"testing"

	"orch/internal/fault"
)

const (
	double Method[int, int]   = "double"
	block  Method[None, None] = "block"
)

func TestAHandlerCanCallBack(t *testing.T) {
	left, right := net.Pipe()
	var server *Peer
	ready := make(chan struct{})
	serverMux, clientMux := Mux{}, Mux{}
	double.Handle(serverMux, func(ctx context.Context, n int) (int, error) {
		<-ready
		return double.Call(ctx, server, 2*n)
	})
	double.Handle(clientMux, func(_ context.Context, n int) (int, error) {
		if n < 0 {
			return 0, fault.New(fault.Usage, "negative").Then("try again")
		}
		return 2 * n, nil
	})
	server = NewPeer(left, serverMux)
	close(ready)
	client := NewPeer(right, clientMux)
	defer client.Close()

	if got, err := double.Call(t.Context(), client, 3); got != 12 || err != nil {
		t.Errorf("got %d, %v", got, err)
	}
	if _, err := double.Call(t.Context(), client, -1); *fault.From(err) != (fault.Error{Code: fault.Usage, Message: "negative", Next: "try again"}) {
		t.Errorf("got %#v", err)
	}
}

func TestCancellingOrClosingEndsBothSides(t *testing.T) {
	for _, want := range []error{context.Canceled, ErrClosed} {
		left, right := net.Pipe()
		began, ended := make(chan struct{}), make(chan struct{})
		mux := Mux{}
		block.Handle(mux, func(ctx context.Context, _ None) (None, error) {
			close(began)
			<-ctx.Done()
			close(ended)
			return None{}, nil
		})
		server, client := NewPeer(left, mux), NewPeer(right, nil)

		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			if <-began; errors.Is(want, ErrClosed) {
				server.Close()
			} else {
				cancel()
			}
		}()
		if _, err := block.Call(ctx, client, None{}); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
		<-ended
		cancel()
		client.Close()
	}
}
