package upstream_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"orch/e2e/upstreams"
	"orch/internal/upstream"
)

func TestAnEndedSessionIsNotSent(t *testing.T) {
	f, pool := upstreams.HTTP(t), newPool(t)
	conn := open(t, pool, f.Server("shop"))
	call(t, conn, "forget", `{"id":"a"}`, upstream.Executed, "")
	call(t, conn, "write", `{"id":"b"}`, upstream.NotSent, "ended the session")
	call(t, open(t, pool, f.Server("shop")), "write", `{"id":"c"}`, upstream.Executed, "wrote c")
	wantLog(t, f, "[{forget a} {write c}]")
}

// intercept stands before the fake, and gives each call and each resumed stream to handle.
func intercept(t *testing.T, handle func(w http.ResponseWriter, r *http.Request, id string)) (*httptest.Server, upstream.Server) {
	f := upstreams.HTTP(t)
	target, _ := url.Parse(f.URL)
	target.Path = ""
	var lastID atomic.Value
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var m struct {
			ID     json.RawMessage
			Method string
		}
		if _ = json.Unmarshal(body, &m); m.Method == "tools/call" {
			lastID.Store(string(m.ID))
		} else if r.Header.Get("Last-Event-ID") == "" {
			r.Body = io.NopCloser(bytes.NewReader(body))
			httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
			return
		}
		handle(w, r, lastID.Load().(string))
	}))
	t.Cleanup(front.Close)
	s := f.Server("shop")
	s.URL = front.URL
	s.Headers["Idempotency-Key"] = "k" // with which net/http would replay a POST
	return front, s
}

func TestHTTPFailuresSendOnce(t *testing.T) {
	for name, c := range map[string]struct {
		status  int
		body    string
		outcome upstream.Outcome
	}{
		"dropped":         {0, "", upstream.Unknown},
		"redirect":        {307, "", upstream.Unknown},
		"bad gateway":     {502, "", upstream.Unknown},
		"accepted":        {202, "", upstream.Unknown},
		"another id":      {200, `{"jsonrpc":"2.0","id":99,"result":{"content":[]}}`, upstream.Unknown},
		"null result":     {200, `{"jsonrpc":"2.0","id":ID,"result":null}`, upstream.Unknown},
		"no content":      {200, `{"jsonrpc":"2.0","id":ID,"result":{"structuredContent":{}}}`, upstream.Executed},
		"error with 400":  {400, `{"jsonrpc":"2.0","id":ID,"error":{"code":1,"message":"bad TOKEN"}}`, upstream.Rejected},
		"lost credential": {401, "", upstream.NotSent},
	} {
		t.Run(name, func(t *testing.T) {
			var got atomic.Int32
			_, s := intercept(t, func(w http.ResponseWriter, r *http.Request, id string) {
				if got.Add(1); c.status == 0 {
					panic(http.ErrAbortHandler)
				}
				w.Header().Set("Location", "/again")
				w.WriteHeader(c.status)
				_, _ = strings.NewReplacer("ID", id, "TOKEN", r.Header.Get("Authorization")).WriteString(w, c.body)
			})
			reply := call(t, open(t, newPool(t), s), "write", "", c.outcome, "")
			if got.Load() != 1 || strings.Contains(reply.Text+string(reply.Result), "token-") {
				t.Errorf("sent %d times: %s", got.Load(), reply.Text)
			}
		})
	}
}

func TestARefusedConnectionIsNotSent(t *testing.T) {
	front, s := intercept(t, func(http.ResponseWriter, *http.Request, string) { t.Error("the call arrived") })
	front.Config.SetKeepAlivesEnabled(false)
	conn := open(t, newPool(t), s)
	front.Close()
	call(t, conn, "write", "", upstream.NotSent, "refused")
}

func TestAStreamIsResumedWithoutSendingAgain(t *testing.T) {
	var posts atomic.Int32
	_, s := intercept(t, func(w http.ResponseWriter, r *http.Request, id string) {
		w.Header().Set("Content-Type", "text/event-stream")
		if r.Method == http.MethodPost {
			posts.Add(1)
			fmt.Fprint(w, "id: e1\nretry: 1\ndata:\n\nid: e2\ndata: {\"cut")
			return
		}
		fmt.Fprintf(w, ": hi\r\ndata: {\"jsonrpc\":\"2.0\",\"id\":%s,\r\ndata: \"result\":{\"content\":[{\"type\":\"text\",\"text\":\"after %s\"}]}}\r\n\r\n", id, r.Header.Get("Last-Event-ID"))
	})
	if call(t, open(t, newPool(t), s), "write", "", upstream.Executed, "after e1"); posts.Load() != 1 {
		t.Errorf("sent %d times", posts.Load())
	}
}

func TestTheGoSDKsServer(t *testing.T) {
	server := mcp.NewServer(&mcp.Implementation{Name: "sdk", Version: "1"}, &mcp.ServerOptions{PageSize: 1})
	add := func(name string) {
		mcp.AddTool(server, &mcp.Tool{Name: name}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "ran " + name}}}, nil, nil
		})
	}
	add("first")
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(web.Close)
	pool, s := newPool(t), upstream.Server{Name: "sdk", URL: web.URL}
	call(t, open(t, pool, s), "first", "", upstream.Executed, "ran first")
	for i, name := range []string{"second", "third"} {
		add(name)
		eventually(t, func() bool { return len(open(t, pool, s).Tools()) == i+2 })
		call(t, open(t, pool, s), name, "", upstream.Executed, "ran "+name)
	}
}
