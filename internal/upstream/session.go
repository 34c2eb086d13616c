package upstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"orch/internal/proc"
)

// maxMessage bounds one message from a server.
const maxMessage = 16 << 20

var errTooLarge = errors.New("it sent a message of over 16 MiB")

// versions are the revisions of MCP that orch speaks to a server, newest first.
var versions = []string{"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"}

// A link carries a session's messages.
type link interface {
	// send sends a message once, and waits for the answer if it is a call. The error is an
	// unsentError only if the server cannot have acted on the message.
	send(jsonrpc.Message) (*jsonrpc.Response, error)
	// agreed gives the result of the handshake.
	agreed(version string, announcesChanges bool)
	// lastWords is what the server has said outside the protocol.
	lastWords() string
	close()
}

type unsentError struct{ error }

// A session is one run of a stdio server, or one session with an HTTP server.
type session struct {
	link    link
	secrets secrets
	life    context.Context
	end     context.CancelFunc
	lastID  atomic.Int64
	stale   atomic.Bool // the catalogue may have changed

	mu       sync.Mutex
	inFlight int
	retired  bool
}

func dial(ctx context.Context, server Server, env proc.Env) (*session, error) {
	secrets, err := readSecrets(server)
	if err != nil {
		return nil, err
	}
	s := &session{secrets: secrets}
	s.life, s.end = context.WithCancel(ctx)
	if server.Command != "" {
		s.link, err = startStdio(s, server, env)
	} else {
		s.link, err = newHTTP(s, server)
	}
	if err != nil {
		s.end()
		return nil, err
	}
	return s, nil
}

func (s *session) closeAtEnd() {
	<-s.life.Done()
	s.link.close()
}

func (s *session) usable() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.retired && s.life.Err() == nil
}

// retire takes no more calls, and ends the session once those in flight have ended.
func (s *session) retire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.retired = true; s.inFlight == 0 {
		s.end()
	}
}

// enter counts a call as in flight, unless the session takes no more.
func (s *session) enter() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.retired || s.life.Err() != nil {
		return false
	}
	s.inFlight++
	return true
}

func (s *session) leave() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.inFlight--; s.retired && s.inFlight == 0 {
		s.end()
	}
}

func (s *session) request(method string, params any) (*jsonrpc.Request, error) {
	raw, err := json.Marshal(params)
	if err != nil {
		return nil, err
	}
	id, err := jsonrpc.MakeID(float64(s.lastID.Add(1)))
	return &jsonrpc.Request{ID: id, Method: method, Params: raw}, err
}

// sendWithin gives up when ctx ends. The send itself ends with the session.
func (s *session) sendWithin(ctx context.Context, request *jsonrpc.Request) (*jsonrpc.Response, error) {
	var response *jsonrpc.Response
	done := make(chan error, 1)
	go func() {
		var err error
		response, err = s.link.send(request)
		done <- err
	}()
	select {
	case err := <-done:
		return response, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// ask makes a request of orch's own.
func (s *session) ask(ctx context.Context, method string, params, result any) error {
	request, err := s.request(method, params)
	if err != nil {
		return err
	}
	response, err := s.sendWithin(ctx, request)
	switch {
	case err != nil:
		return err
	case response.Error != nil:
		return fmt.Errorf("it refused %s: %w", method, response.Error)
	case json.Unmarshal(response.Result, result) != nil:
		return fmt.Errorf("its answer to %s is not valid MCP", method)
	}
	return nil
}

func (s *session) initialize(ctx context.Context) error {
	var result struct {
		ProtocolVersion string
		Capabilities    struct{ Tools struct{ ListChanged bool } }
	}
	hello := `{"protocolVersion":"` + versions[0] + `","capabilities":{},"clientInfo":{"name":"orch","version":"1"}}`
	if err := s.ask(ctx, "initialize", json.RawMessage(hello), &result); err != nil {
		return err
	}
	if !slices.Contains(versions, result.ProtocolVersion) {
		return fmt.Errorf("it speaks MCP %q, and orch speaks %s", result.ProtocolVersion, strings.Join(versions, ", "))
	}
	s.link.agreed(result.ProtocolVersion, result.Capabilities.Tools.ListChanged)
	_, err := s.sendWithin(ctx, &jsonrpc.Request{Method: "notifications/initialized"})
	return err
}

// hear takes a server's notification or request, and returns the answer that is owed, if any.
// Every request but a ping is declined: a server gets no model, no person and no roots through orch.
func (s *session) hear(request *jsonrpc.Request) *jsonrpc.Response {
	switch {
	case request.Method == "notifications/tools/list_changed":
		s.stale.Store(true)
	case request.IsCall() && request.Method == "ping":
		return &jsonrpc.Response{ID: request.ID, Result: json.RawMessage("{}")}
	case request.IsCall():
		return &jsonrpc.Response{ID: request.ID, Error: &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "orch takes no requests from a server"}}
	}
	return nil
}

// explain words a failure for the operator, with the end of the server's stderr and no secret.
func (s *session) explain(err error) string {
	const most = 1000
	text := clip(s.secrets.mask(err.Error()), most)
	if words := s.secrets.mask(s.link.lastWords()); words != "" {
		text += "; its last output:\n" + strings.ToValidUTF8(words[max(0, len(words)-most):], "")
	}
	return text
}

func callID(message jsonrpc.Message) (id jsonrpc.ID, isCall bool) {
	if request, ok := message.(*jsonrpc.Request); ok {
		return request.ID, request.IsCall()
	}
	return id, false
}
