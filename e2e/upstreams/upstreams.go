// Package upstreams runs a fake MCP server for tests of the gateway. Only tests import it.
//
// The server logs each tools/call before it acts. Every tool takes a string `id`, for that log:
//
//	write, read   answer "wrote ID" or "read ID"
//	write_many    takes a list `items`, and answers "wrote N items"
//	reject        answers with isError, or with a JSON-RPC error if `rpc` is true
//	hold          answers once the file `until` exists
//	die           exits with no answer; with `effect` true, it first logs a line for the tool "effect"
//	garble        answers with broken JSON
//	echo          answers with its arguments, as text and as structured content
//	credential    answers with the token that the server was given
//	big           answers with `size` bytes
//	grow          adds the tool `name`, and announces the change
//	ask           makes a request of the client by `method`, and answers with the client's response
//	forget        ends every HTTP session
//	pid           answers with the server's process id
//	odd.name-1    is a write, with a name that needs the alias odd_name_1
package upstreams

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"orch/internal/proc"
	"orch/internal/upstream"
)

// Fake is one server, with a log and a token of its own.
type Fake struct {
	Command string   // of a stdio server
	Args    []string // of a stdio server
	URL     string   // of an HTTP server

	Log, Token, TokenFile string

	t testing.TB
}

// Call is a line of the log.
type Call struct{ Tool, ID string }

// Stdio prepares a server for its client to start. The flags are in fake/main.go.
func Stdio(t testing.TB, flags ...string) *Fake {
	t.Helper()
	dir := t.TempDir()
	f := &Fake{Command: Bin(t), Log: filepath.Join(dir, "calls.log"), Token: "token-" + rand.Text(), TokenFile: filepath.Join(dir, "token"), t: t}
	f.Args = append([]string{"-log", f.Log}, flags...)
	if err := os.WriteFile(f.TokenFile, []byte(f.Token+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	return f
}

// HTTP starts a server on loopback that requires Token as a bearer token. It ends with the test, or at `die`.
func HTTP(t testing.TB, flags ...string) *Fake {
	t.Helper()
	f := Stdio(t, append([]string{"-http"}, flags...)...)
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	server, cut, err := proc.StartTethered(proc.Spec{Argv: append([]string{f.Command}, f.Args...), Env: proc.Env{"FAKE_TOKEN=" + f.Token}, Stdout: w})
	if w.Close(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Stop(); server.EndGroup(); cut() })
	address, err := bufio.NewReader(r).ReadString('\n')
	if err != nil {
		t.Fatalf("the fake server did not start: %v", err)
	}
	f.Command, f.Args, f.URL = "", nil, strings.TrimSpace(address)
	return f
}

// Server is the fake as configuration gives it, with `read` as its one read.
func (f *Fake) Server(name string) upstream.Server {
	s := upstream.Server{Name: name, Timeout: upstream.DefaultTimeout, Secrets: map[string]string{"TOKEN": f.TokenFile}, Reads: []string{"read"}}
	if f.URL != "" {
		s.URL, s.Headers = f.URL, map[string]string{"Authorization": "Bearer ${TOKEN}"}
	} else {
		s.Command, s.Args, s.Dir, s.Env = f.Command, slices.Clone(f.Args), filepath.Dir(f.Log), map[string]string{"FAKE_TOKEN": "${TOKEN}"}
	}
	return s
}

// YAML is an entry to put under `tools:`, with `read` as its one read. Each of more is a field, such as "approve: [write]".
func (f *Fake) YAML(name string, more ...string) string {
	fields := []string{fmt.Sprintf("secrets: {TOKEN: %q}", f.TokenFile), "reads: [read]"}
	if f.URL != "" {
		fields = append(fields, "url: "+f.URL, "headers: {Authorization: 'Bearer ${TOKEN}'}")
	} else {
		fields = append(fields, fmt.Sprintf("command: %q", f.Command), "args: ['"+strings.Join(f.Args, "', '")+"']", "env: {FAKE_TOKEN: '${TOKEN}'}")
	}
	return "  " + name + ":\n    " + strings.Join(append(fields, more...), "\n    ") + "\n"
}

// Calls reads the log.
func (f *Fake) Calls() (calls []Call) {
	data, _ := os.ReadFile(f.Log) // there is none until the server starts
	for line := range strings.Lines(string(data)) {
		if whole, ok := strings.CutSuffix(line, "\n"); ok {
			tool, id, _ := strings.Cut(whole, " ")
			calls = append(calls, Call{tool, id})
		}
	}
	return calls
}

// Await waits until the server has received a call.
func (f *Fake) Await(tool, id string) {
	f.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !slices.Contains(f.Calls(), Call{tool, id}); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.t.Fatalf("the server got no %s %s, only %v", tool, id, f.Calls())
		}
	}
}

// Bin returns the path of the server's program.
func Bin(t testing.TB) string {
	t.Helper()
	bin, err := built()
	if err != nil {
		t.Fatalf("cannot build the fake server: %v", err)
	}
	return bin
}

//go:embed fake/*.go
var source embed.FS

// built keeps one program for each version of the source, so that packages and runs share it.
var built = sync.OnceValues(func() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	names, _ := fs.Glob(source, "fake/*.go")
	for _, name := range names {
		data, _ := source.ReadFile(name)
		hash.Write(data)
	}
	bin := filepath.Join(cache, "orch-test-upstreams", fmt.Sprintf("fake-%x", hash.Sum(nil)[:8]))
	if err := os.MkdirAll(filepath.Dir(bin), 0o755); err != nil {
		return "", err
	}
	lock := flock.New(bin + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	if _, err := os.Stat(bin); err == nil {
		return bin, nil
	}
	if out, err := exec.CommandContext(context.Background(), "go", "build", "-buildvcs=false", "-o", bin+".new", "orch/e2e/upstreams/fake").CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return bin, os.Rename(bin+".new", bin)
})
