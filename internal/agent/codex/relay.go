package codex

import (
	"context"
	"net"
	"net/http"
	"sync"

	"github.com/coder/websocket"

	"orch/internal/agent"
)

// A relay passes messages unchanged between the TUI and the app-server, to learn which thread
// the person is in. The server does not tell other clients when they go back to an earlier one.
type relay struct {
	server string // its socket

	mu      sync.Mutex
	opening map[string]bool // ids of requests that open a thread
	theirs  map[string]bool // threads that the person has opened
	current string
	seated  chan struct{} // closed once there is a current thread
}

func newRelay(server string) *relay {
	return &relay{server: server, opening: map[string]bool{}, theirs: map[string]bool{}, seated: make(chan struct{})}
}

// dial connects to an app-server, which speaks WebSocket on its socket.
func dial(ctx context.Context, socket string) (*websocket.Conn, error) {
	transport := &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}}
	conn, _, err := websocket.Dial(ctx, "ws://localhost/", &websocket.DialOptions{HTTPClient: &http.Client{Transport: transport}})
	if err == nil {
		conn.SetReadLimit(-1)
	}
	return conn, err
}

func (r *relay) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	ctx, cancel := context.WithCancel(req.Context())
	defer cancel()
	server, err := dial(ctx, r.server)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer server.CloseNow() //nolint:errcheck // nothing is left to lose
	tui, err := websocket.Accept(w, req, nil)
	if err != nil {
		return
	}
	tui.SetReadLimit(-1)
	go pass(ctx, tui, server, r.onRequest)
	pass(ctx, server, tui, r.onAnswer)
}

// pass copies messages until either side fails, and then hangs up on the receiver.
func pass(ctx context.Context, from, to *websocket.Conn, see func(agent.Incoming)) {
	for {
		kind, frame, err := from.Read(ctx)
		if err == nil {
			var m agent.Incoming
			agent.Decode(frame, &m)
			see(m)
			err = to.Write(ctx, kind, frame)
		}
		if err != nil {
			_ = to.CloseNow()
			return
		}
	}
}

func (r *relay) onRequest(m agent.Incoming) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch m.Method {
	case "thread/start", "thread/resume", "thread/fork":
		r.opening[string(m.ID)] = true
	case "turn/start":
		var params turnParams
		if agent.Decode(m.Params, &params); r.theirs[params.ThreadID] {
			r.current = params.ThreadID
		}
	}
}

func (r *relay) onAnswer(m agent.Incoming) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if m.Method != "" || !r.opening[string(m.ID)] {
		return
	}
	delete(r.opening, string(m.ID))
	var opened struct {
		Thread struct {
			ID, ParentThreadID string
			Ephemeral          bool
		}
	}
	agent.Decode(m.Result, &opened)
	// The TUI also opens threads for its own errands, such as a title, and to show subagents.
	if t := opened.Thread; t.ID != "" && t.ParentThreadID == "" && !t.Ephemeral {
		if r.current == "" {
			close(r.seated)
		}
		r.current, r.theirs[t.ID] = t.ID, true
	}
}

// thread returns the person's current thread, waiting for their first.
func (r *relay) thread(ctx context.Context) (string, error) {
	select {
	case <-r.seated:
	case <-ctx.Done():
		return "", ctx.Err()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.current, nil
}
