package upstream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

const sessionHeader = "Mcp-Session-Id"

// httpLink speaks streamable HTTP. It uses a Transport with no Client, so it follows no redirect.
type httpLink struct {
	session   *session
	url       string
	transport *http.Transport

	mu     sync.Mutex
	header http.Header
}

func newHTTP(s *session, server Server) (link, error) {
	l := &httpLink{session: s, url: s.secrets.fill(server.URL), header: http.Header{}, transport: &http.Transport{
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout: 10 * time.Second,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 64,
		// Many servers drop an idle connection at 5 s, and a call that met that would be Unknown.
		IdleConnTimeout: 4 * time.Second,
	}}
	if err := CheckURL(l.url); err != nil {
		return nil, server.misconfigured("%s", err.Message).Then("%s", err.Next)
	}
	for name, value := range server.Headers {
		l.header.Set(name, s.secrets.fill(value))
	}
	l.header.Set("Accept", "application/json, text/event-stream")
	return l, nil
}

// do makes one request. With no GetBody, net/http cannot replay one that has a body.
func (l *httpLink) do(ctx context.Context, method string, body *onceBody, lastEvent string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, l.url, nil)
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	request.Header = l.header.Clone()
	l.mu.Unlock()
	if body != nil {
		request.Body, request.ContentLength = io.NopCloser(body), body.data.Size()
		request.Header.Set("Content-Type", "application/json")
	}
	if lastEvent != "" {
		request.Header.Set("Last-Event-ID", lastEvent)
	}
	return l.transport.RoundTrip(request)
}

// onceBody can prove that none of it was sent.
type onceBody struct {
	data    *bytes.Reader
	decide  sync.Once
	started bool
}

func (b *onceBody) Read(p []byte) (int, error) {
	if b.decide.Do(func() { b.started = true }); !b.started {
		return 0, io.ErrClosedPipe
	}
	return b.data.Read(p)
}

// withdraw reports whether nothing has been read, and if so, sees that nothing will be.
func (b *onceBody) withdraw() bool {
	b.decide.Do(func() {})
	return !b.started
}

func (l *httpLink) send(message jsonrpc.Message) (*jsonrpc.Response, error) {
	data, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return nil, unsentError{err}
	}
	body := &onceBody{data: bytes.NewReader(data)}
	response, err := l.do(l.session.life, http.MethodPost, body, "")
	if err != nil {
		if body.withdraw() {
			err = unsentError{err}
		}
		return nil, err
	}
	inSession := l.joinSession(message, response)
	id, isCall := callID(message)
	if isCall && isStream(response) {
		return l.follow(response, id)
	}
	defer response.Body.Close()
	status := fmt.Sprintf("HTTP %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	switch {
	case response.StatusCode == http.StatusNotFound && inSession:
		return nil, unsentError{fmt.Errorf("it has ended the session (%s)", status)}
	case !isCall && response.StatusCode/100 == 2:
		return nil, nil
	}
	if data, err = io.ReadAll(io.LimitReader(response.Body, maxMessage+1)); len(data) > maxMessage {
		return nil, errTooLarge
	}
	decoded, _ := jsonrpc.DecodeMessage(data)
	if answer, ok := decoded.(*jsonrpc.Response); ok && isCall && answer.ID == id {
		return answer, nil
	}
	if response.StatusCode == http.StatusUnauthorized { // MCP has a server check the token before it processes a request
		return nil, unsentError{fmt.Errorf("it did not accept the credential (%s)", status)}
	}
	return nil, errors.Join(fmt.Errorf("it sent %s, with no valid answer", status), err)
}

// joinSession keeps the id that answers the handshake, and reports whether the message was sent under one.
func (l *httpLink) joinSession(sent jsonrpc.Message, response *http.Response) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	had := l.header.Get(sessionHeader) != ""
	if request, ok := sent.(*jsonrpc.Request); ok && request.Method == "initialize" && response.Header.Get(sessionHeader) != "" {
		l.header.Set(sessionHeader, response.Header.Get(sessionHeader))
	}
	return had
}

func isStream(response *http.Response) bool {
	kind, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	return response.StatusCode == http.StatusOK && kind == "text/event-stream"
}

// follow reads a call's stream up to its answer. A server that numbers its events may end the
// stream early; asking for the rest is a GET, which does not send the call again.
func (l *httpLink) follow(response *http.Response, id jsonrpc.ID) (*jsonrpc.Response, error) {
	events := eventReader{retry: time.Second}
	for {
		answer, err := l.read(&events, response.Body, id)
		if answer != nil {
			go finish(response.Body)
			return answer, nil
		}
		response.Body.Close()
		if err != nil {
			return nil, err
		}
		if events.lastID == "" || !l.pause(events.retry) {
			return nil, errors.New("its stream ended with no answer")
		}
		if response, err = l.do(l.session.life, http.MethodGet, nil, events.lastID); err != nil {
			return nil, err
		}
		if !isStream(response) {
			response.Body.Close()
			return nil, errors.New("its stream ended with no answer, and could not be resumed")
		}
	}
}

// finish reads a stream to its end, if that comes soon, so that its connection can be used again.
func finish(body io.ReadCloser) {
	timer := time.AfterFunc(time.Second, func() { body.Close() })
	defer timer.Stop()
	_, _ = io.Copy(io.Discard, body)
	body.Close()
}

// read returns the answer to id, or nothing if the stream ends first.
func (l *httpLink) read(events *eventReader, stream io.Reader, id jsonrpc.ID) (*jsonrpc.Response, error) {
	for data, err := range events.all(stream) {
		if err != nil {
			return nil, err
		}
		switch message, _ := jsonrpc.DecodeMessage(data); message := message.(type) {
		case *jsonrpc.Response:
			if message.ID == id {
				return message, nil
			}
		case *jsonrpc.Request:
			if answer := l.session.hear(message); answer != nil {
				_, _ = l.send(answer)
			}
		default:
			return nil, errors.New("it sent an event that is not valid JSON-RPC")
		}
	}
	return nil, nil
}

func (l *httpLink) pause(d time.Duration) (alive bool) {
	select {
	case <-time.After(d):
		return true
	case <-l.session.life.Done():
		return false
	}
}

func (l *httpLink) agreed(version string, announcesChanges bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.header.Set("Mcp-Protocol-Version", version)
	if announcesChanges {
		go l.listen()
	}
}

// listen hears what the server says outside any call. A change may be missed while there is no
// stream, so the catalogue is stale at each end of one.
func (l *httpLink) listen() {
	events := eventReader{retry: time.Second}
	for wait := time.Duration(0); l.pause(wait); wait = min(max(2*wait, events.retry), time.Minute) {
		response, err := l.do(l.session.life, http.MethodGet, nil, "")
		if err != nil {
			continue
		}
		if isStream(response) {
			l.session.stale.Store(true)
			_, _ = l.read(&events, response.Body, jsonrpc.ID{})
			l.session.stale.Store(true)
			wait = 0
		}
		response.Body.Close()
		if response.StatusCode == http.StatusMethodNotAllowed { // it offers no such stream
			return
		}
	}
}

func (l *httpLink) lastWords() string { return "" }

func (l *httpLink) close() {
	defer l.transport.CloseIdleConnections()
	l.mu.Lock()
	inSession := l.header.Get(sessionHeader) != ""
	l.mu.Unlock()
	if !inSession {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if response, err := l.do(ctx, http.MethodDelete, nil, ""); err == nil {
		response.Body.Close()
	}
}
