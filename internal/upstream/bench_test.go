package upstream_test

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"orch/e2e/upstreams"
	"orch/internal/upstream"
)

// BenchmarkCall sets Open and Call beside a bare round trip to the same server.
func BenchmarkCall(b *testing.B) {
	const line = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"write","arguments":{"id":"a"}}}` + "\n"
	stdio, web := upstreams.Stdio(b), upstreams.HTTP(b)
	through := func(f *upstreams.Fake, withCall bool) func(*testing.B) {
		return func(b *testing.B) {
			pool, s := newPool(b), f.Server("shop")
			open(b, pool, s)
			for b.Loop() {
				conn, err := pool.Open(b.Context(), s)
				if err != nil || withCall && conn.Call("write", json.RawMessage(`{"id":"a"}`)).Outcome != upstream.Executed {
					b.Fatal("the call failed: ", err)
				}
			}
		}
	}
	b.Run("open", through(stdio, false))
	b.Run("stdio", through(stdio, true))
	b.Run("stdio-bare", func(b *testing.B) {
		server := exec.Command(stdio.Command, stdio.Args...)
		in, _ := server.StdinPipe()
		out, _ := server.StdoutPipe()
		if err := server.Start(); err != nil {
			b.Fatal(err)
		}
		for lines := bufio.NewScanner(out); b.Loop(); {
			if _, err := io.WriteString(in, line); err != nil || !lines.Scan() {
				b.Fatal("no answer: ", err)
			}
		}
		in.Close()
		_ = server.Wait()
	})
	b.Run("http", through(web, true))
	b.Run("http-bare", func(b *testing.B) {
		for b.Loop() {
			request, _ := http.NewRequest(http.MethodPost, web.URL, strings.NewReader(line))
			request.Header.Set("Authorization", "Bearer "+web.Token)
			response, err := http.DefaultClient.Do(request)
			if err != nil || response.StatusCode != http.StatusOK {
				b.Fatal("no answer: ", err)
			}
			_, _ = io.Copy(io.Discard, response.Body)
			response.Body.Close()
		}
	})
}
