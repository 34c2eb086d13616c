package upstream_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"orch/e2e/upstreams"
	"orch/internal/upstream"
)

func eachTransport(t *testing.T, test func(*testing.T, *upstreams.Fake)) {
	t.Run("stdio", func(t *testing.T) { test(t, upstreams.Stdio(t)) })
	t.Run("json", func(t *testing.T) { test(t, upstreams.HTTP(t)) })
	t.Run("sse", func(t *testing.T) { test(t, upstreams.HTTP(t, "-sse")) })
}

func newPool(t testing.TB) *upstream.Pool {
	pool := &upstream.Pool{}
	t.Cleanup(pool.Close)
	return pool
}

func open(t testing.TB, pool *upstream.Pool, s upstream.Server) *upstream.Conn {
	t.Helper()
	conn, err := pool.Open(t.Context(), s)
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

func call(t testing.TB, conn *upstream.Conn, tool, arguments string, outcome upstream.Outcome, text string) upstream.Reply {
	t.Helper()
	reply := conn.Call(tool, json.RawMessage(arguments))
	var result struct {
		Content []json.RawMessage
		IsError bool
	}
	if reply.Outcome != outcome || !strings.Contains(reply.Text, text) {
		t.Errorf("%s: got %s %.300q, want %s %q", tool, reply.Outcome, reply.Text, outcome, text)
	}
	if err := json.Unmarshal(reply.Result, &result); err != nil || result.Content == nil || result.IsError != (outcome != upstream.Executed) {
		t.Errorf("%s: result %.300s, %v", tool, reply.Result, err)
	}
	return reply
}

func wantLog(t *testing.T, f *upstreams.Fake, want string) {
	t.Helper()
	if got := fmt.Sprint(f.Calls()); got != want {
		t.Errorf("the server got %s, want %s", got, want)
	}
}

func TestAnswers(t *testing.T) {
	eachTransport(t, func(t *testing.T, f *upstreams.Fake) {
		conn := open(t, newPool(t), f.Server("shop"))
		call(t, conn, "write", `{"id":"a"}`, upstream.Executed, "wrote a")
		call(t, conn, "odd_name_1", "{\n\"id\": \"b\"\n}", upstream.Executed, "wrote b")
		call(t, conn, "reject", `{"id":"c"}`, upstream.Rejected, "rejected c")
		call(t, conn, "reject", `{"id":"d","rpc":true}`, upstream.Rejected, "rejected d")
		call(t, conn, "missing", `{}`, upstream.NotSent, "no tool")
		call(t, conn, "write", `[1]`, upstream.NotSent, "not a JSON object")
		call(t, conn, "write", `{"id":`, upstream.NotSent, "not a JSON object")
		wantLog(t, f, "[{write a} {odd.name-1 b} {reject c} {reject d}]")

		call(t, conn, "credential", "", upstream.Executed, f.Token)
		const exact = `{"n":123456789012345678901234567890,"x":1.10}`
		if reply := call(t, conn, "echo", exact, upstream.Executed, exact); !strings.Contains(string(reply.Result), exact) {
			t.Errorf("got %s", reply.Result)
		}
		for _, method := range []string{"sampling/createMessage", "elicitation/create", "roots/list"} {
			call(t, conn, "ask", `{"method":"`+method+`"}`, upstream.Executed, "-32601")
		}
		call(t, conn, "ask", `{"method":"ping"}`, upstream.Executed, `"result":{}`)
		if reply := call(t, conn, "big", `{"size":2000000}`, upstream.Executed, "[orch cut"); len(reply.Result) > upstream.MaxResult {
			t.Errorf("got %d bytes", len(reply.Result))
		}
	})
}

func TestAnUnreadableAnswerIsUnknown(t *testing.T) {
	eachTransport(t, func(t *testing.T, f *upstreams.Fake) {
		pool, s := newPool(t), f.Server("shop")
		call(t, open(t, pool, s), "garble", `{"id":"a"}`, upstream.Unknown, "valid")
		call(t, open(t, pool, s), "big", `{"id":"b","size":17000000}`, upstream.Unknown, "over 16 MiB")
		call(t, open(t, pool, s), "write", `{"id":"c"}`, upstream.Executed, "wrote c")
		wantLog(t, f, "[{garble a} {big b} {write c}]")
	})
}

func TestDeathIsUnknownAndLaterCallsAreNotSent(t *testing.T) {
	eachTransport(t, func(t *testing.T, f *upstreams.Fake) {
		conn := open(t, newPool(t), f.Server("shop"))
		call(t, conn, "die", `{"id":"a","effect":true}`, upstream.Unknown, "unknown whether")
		call(t, conn, "write", `{"id":"b"}`, upstream.NotSent, "did not reach")
		wantLog(t, f, "[{die a} {effect a}]")
	})
}

func TestNewSettingsLetCallsInFlightEnd(t *testing.T) {
	eachTransport(t, func(t *testing.T, f *upstreams.Fake) {
		pool, s, gate := newPool(t), f.Server("shop"), filepath.Join(t.TempDir(), "gate")
		old := open(t, pool, s)
		var held sync.WaitGroup
		held.Go(func() { call(t, old, "hold", fmt.Sprintf(`{"id":"a","until":%q}`, gate), upstream.Executed, "wrote a") })
		f.Await("hold", "a")
		s.Approve = []string{"write"}
		next := open(t, pool, s)
		before, _ := old.Tool("write")
		if after, _ := next.Tool("write"); !after.Approval || after.Contract == before.Contract || next.Revision() == old.Revision() {
			t.Errorf("got %+v", after)
		}
		eventually(t, func() bool { return old.Call("read", nil).Outcome == upstream.NotSent })
		if err := os.WriteFile(gate, nil, 0o600); err != nil {
			t.Fatal(err)
		}
		held.Wait()
	})
}

func TestCloseEndsCallsInFlight(t *testing.T) {
	eachTransport(t, func(t *testing.T, f *upstreams.Fake) {
		pool := newPool(t)
		conn := open(t, pool, f.Server("shop"))
		var held sync.WaitGroup
		held.Go(func() { call(t, conn, "hold", `{"id":"a"}`, upstream.Unknown, "") })
		f.Await("hold", "a")
		pool.Close()
		held.Wait()
		if _, err := pool.Open(t.Context(), f.Server("shop")); err == nil {
			t.Error("a closed pool opened a server")
		}
	})
}

func TestRacingCallersShareOneConnection(t *testing.T) {
	eachTransport(t, func(t *testing.T, f *upstreams.Fake) {
		pool, conns := newPool(t), make([]*upstream.Conn, 64)
		var callers sync.WaitGroup
		for i := range conns {
			callers.Go(func() {
				conns[i] = open(t, pool, f.Server("shop"))
				call(t, conns[i], "write", fmt.Sprintf(`{"id":"<%d>"}`, i), upstream.Executed, fmt.Sprintf("<%d>", i))
			})
		}
		callers.Wait()
		if n := len(slices.Compact(conns)); n != 1 || len(f.Calls()) != 64 {
			t.Errorf("%d connections, %d calls", n, len(f.Calls()))
		}
	})
}
