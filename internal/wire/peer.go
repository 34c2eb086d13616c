// Package wire carries calls in both directions over one byte stream, as lines
// of JSON. Clients reach the hub with it, and the hub its keepers.
package wire

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync"

	"orch/internal/fault"
)

// maxFrame leaves room for the largest plan with every character escaped.
const maxFrame = 256 << 20

// ErrClosed means that the stream ended before the answer came. The call may have acted.
var ErrClosed = errors.New("the connection closed")

// A frame is a call if it has a method, and otherwise a cancellation or an answer.
type frame[Body any] struct {
	ID     uint64       `json:"id"`
	Method string       `json:"method,omitempty"`
	Cancel bool         `json:"cancel,omitempty"`
	Body   Body         `json:"body,omitempty"`
	Error  *fault.Error `json:"error,omitempty"`
}

type (
	incoming = frame[json.RawMessage]
	outgoing = frame[any]
)

// Peer is one end of a stream. Calls in either direction run concurrently.
type Peer struct {
	stream io.ReadWriteCloser
	mux    Mux
	done   chan struct{}

	writing sync.Mutex
	encoder *json.Encoder

	mu      sync.Mutex
	lastID  uint64
	waiting map[uint64]chan incoming
	serving map[uint64]context.CancelFunc
}

// NewPeer serves mux on stream until either end closes it.
func NewPeer(stream io.ReadWriteCloser, mux Mux) *Peer {
	p := &Peer{
		stream:  stream,
		mux:     mux,
		done:    make(chan struct{}),
		encoder: json.NewEncoder(stream),
		waiting: map[uint64]chan incoming{},
		serving: map[uint64]context.CancelFunc{},
	}
	p.encoder.SetEscapeHTML(false)
	go p.read()
	return p
}

// Done is closed once the stream has ended.
func (p *Peer) Done() <-chan struct{} { return p.done }

// Closed reports whether the stream has ended.
func (p *Peer) Closed() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Close ends the stream and cancels the calls being served.
func (p *Peer) Close() { _ = p.stream.Close() }

func (p *Peer) read() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer close(p.done)
	defer p.Close()

	lines := bufio.NewScanner(p.stream)
	lines.Buffer(nil, maxFrame)
	for lines.Scan() {
		var f incoming
		if json.Unmarshal(lines.Bytes(), &f) != nil {
			return
		}
		p.route(ctx, f)
	}
}

func (p *Peer) route(ctx context.Context, f incoming) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case f.Method != "":
		ctx, cancel := context.WithCancel(ctx)
		p.serving[f.ID] = cancel
		go func() {
			defer cancel()
			p.serve(ctx, f)
		}()
	case f.Cancel:
		if cancel, ok := p.serving[f.ID]; ok {
			cancel()
		}
	default:
		if answer, ok := p.waiting[f.ID]; ok {
			delete(p.waiting, f.ID)
			answer <- f
		}
	}
}

func (p *Peer) serve(ctx context.Context, call incoming) {
	result, err := p.mux.serve(ctx, call.Method, call.Body)
	p.mu.Lock()
	delete(p.serving, call.ID)
	p.mu.Unlock()

	answer := outgoing{ID: call.ID, Body: result}
	if err != nil {
		answer = outgoing{ID: call.ID, Error: fault.From(err)}
	}
	p.write(answer)
}

// write closes the stream if it fails, so that both ends stop waiting.
func (p *Peer) write(f outgoing) {
	p.writing.Lock()
	defer p.writing.Unlock()
	if p.encoder.Encode(f) != nil {
		p.Close()
	}
}

func (p *Peer) call(ctx context.Context, method string, params any) (json.RawMessage, error) {
	answer := make(chan incoming, 1)
	p.mu.Lock()
	p.lastID++
	id := p.lastID
	p.waiting[id] = answer
	p.mu.Unlock()

	p.write(outgoing{ID: id, Method: method, Body: params})
	var f incoming
	select {
	case f = <-answer:
	case <-ctx.Done():
		p.write(outgoing{ID: id, Cancel: true})
		return nil, ctx.Err()
	case <-p.done:
		if len(answer) == 0 { // the answer may be the last thing that was said
			return nil, ErrClosed
		}
		f = <-answer
	}
	if f.Error != nil {
		return nil, f.Error
	}
	return f.Body, nil
}
