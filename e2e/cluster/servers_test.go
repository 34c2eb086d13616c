//go:build linux

package cluster

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
)

// serveToPods serves on the node's address until the test ends, and returns the URL.
func serveToPods(t *testing.T, handler http.Handler) string {
	listener, err := net.Listen("tcp", nodeIP+":0")
	if err != nil {
		t.Fatal(err)
	}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
	server.Start()
	t.Cleanup(server.Close)
	return server.URL
}

// A gate counts the workers that come to it, and holds them until it is opened.
type gate struct {
	url    string
	opened chan struct{}

	mu       sync.Mutex
	arrivals map[string]int
}

func newGate(t *testing.T) *gate {
	g := &gate{opened: make(chan struct{}), arrivals: map[string]int{}}
	g.url = serveToPods(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		g.mu.Lock()
		g.arrivals[r.URL.Path[1:]]++
		g.mu.Unlock()
		select {
		case <-g.opened:
			fmt.Fprint(w, g.count(r.URL.Path[1:]))
		case <-t.Context().Done():
		}
	}))
	return g
}

// pass is a line of shell that waits at the gate, and prints how often that name has come.
func (g *gate) pass(name string) string { return "wget -qO- " + g.url + "/" + name }

func (g *gate) open() { close(g.opened) }

func (g *gate) count(name string) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.arrivals[name]
}

// A line is the network between a user and the cluster's API.
type line struct {
	net.Listener

	mu    sync.Mutex
	down  bool
	calls []net.Conn
}

func newLine(t *testing.T) *line {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	l := &line{Listener: listener}
	t.Cleanup(func() { l.Close(); l.setDown(true) })
	go func() {
		for near, err := l.Accept(); err == nil; near, err = l.Accept() {
			go l.carry(near)
		}
	}()
	return l
}

func (l *line) carry(near net.Conn) {
	defer near.Close()
	l.mu.Lock()
	down := l.down
	l.calls = append(l.calls, near)
	l.mu.Unlock()
	if down {
		return
	}
	far, err := net.Dial("tcp", apiAddress)
	if err != nil {
		return
	}
	go func() { _, _ = io.Copy(far, near); far.Close() }()
	_, _ = io.Copy(near, far)
}

// setDown cuts every call in progress, and says whether new ones are cut too.
func (l *line) setDown(down bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, call := range l.calls {
		call.Close()
	}
	l.down, l.calls = down, nil
}
