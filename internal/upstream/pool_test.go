package upstream_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"orch/e2e/agents"
	"orch/e2e/upstreams"
	"orch/internal/fault"
	"orch/internal/proc"
	"orch/internal/upstream"
)

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never came to hold")
		}
	}
}

func TestCatalogue(t *testing.T) {
	eachTransport(t, func(t *testing.T, f *upstreams.Fake) {
		pool, s := newPool(t), f.Server("shop")
		s.Approve = []string{"odd.name-1"}
		first := open(t, pool, s)
		if len(first.Tools()) != 15 || open(t, newPool(t), s).Revision() != first.Revision() {
			t.Errorf("got %d tools, or a revision that is not stable", len(first.Tools()))
		}
		long := "9" + strings.Repeat("é", 100)
		call(t, first, "grow", `{"name":"`+long+`"}`, upstream.Executed, "")
		second := open(t, pool, s)
		if len(second.Tools()) != 16 || second.Revision() == first.Revision() {
			t.Errorf("got %d tools after a change", len(second.Tools()))
		}
		for _, tool := range second.Tools() {
			before, had := first.Tool(tool.Name)
			if !regexp.MustCompile(`^[A-Za-z_]\w{0,63}$`).MatchString(tool.Name) || len(tool.Contract) != 64 || had && before.Contract != tool.Contract ||
				tool.ReadOnly != (tool.Name == "read") || tool.Approval != (tool.Name == "odd_name_1") {
				t.Errorf("got %+v", tool)
			}
		}
		call(t, second, "grow", `{"name":"write-many"}`, upstream.Executed, "")
		if f.URL != "" { // a stdio server starts again, without its new tools
			wantRefusal(t, pool, s, `"write_many" and "write-many" would have the same name`)
		}
	})
}

func wantRefusal(t *testing.T, pool *upstream.Pool, s upstream.Server, text string) string {
	t.Helper()
	_, err := pool.Open(t.Context(), s)
	e, ok := errors.AsType[*fault.Error](err)
	if !ok || !strings.Contains(e.Message, text) || e.Next == "" {
		t.Fatalf("got %v, want %q", err, text)
	}
	return e.Message + e.Next
}

func TestFailedStartsNameTheirCause(t *testing.T) {
	f, web := upstreams.Stdio(t), upstreams.HTTP(t)
	shell := func(line string) func(*upstream.Server) {
		return func(s *upstream.Server) { s.Command, s.Args = "sh", []string{"-c", line} }
	}
	for text, change := range map[string]func(*upstream.Server){
		`names "wirte"`:            func(s *upstream.Server) { s.Approve = []string{"wirte"} },
		`names "write-many"`:       func(s *upstream.Server) { s.Reads = []string{"write-many"} },
		"cannot run its command":   func(s *upstream.Server) { s.Command = "no-such-program" },
		"is not a folder":          func(s *upstream.Server) { s.Dir = f.TokenFile },
		"cannot read secret TOKEN": func(s *upstream.Server) { s.Secrets["TOKEN"] = "/" + f.Token },
		"not a regular file":       func(s *upstream.Server) { s.Secrets["TOKEN"] = s.Dir },
		"(exit status 7); its last output:\nbad key [secret]": shell(`echo "bad key $FAKE_TOKEN" >&2; exit 7`),
		"did not accept the credential": func(s *upstream.Server) {
			*s = web.Server("shop")
			s.Secrets["TOKEN"], s.URL = f.TokenFile, s.URL+"?key=${TOKEN}"
		},
		"not an HTTP address": func(s *upstream.Server) { s.Command, s.URL = "", "${TOKEN}" },
	} {
		s := f.Server("shop")
		change(&s)
		if said := wantRefusal(t, newPool(t), s, text); strings.Contains(said, f.Token) {
			t.Errorf("the credential is in %q", said)
		}
	}
	pool, silent := newPool(t), f.Server("shop")
	shell("cat >/dev/null; :")(&silent)
	pool.StartLimit = 50 * time.Millisecond
	wantRefusal(t, pool, silent, "no answer within 50ms")
}

func TestARestartReadsSecretsAgain(t *testing.T) {
	f, pool := upstreams.Stdio(t), newPool(t)
	first := open(t, pool, f.Server("shop"))
	call(t, first, "die", "", upstream.Unknown, "exit status 3")
	if err := os.WriteFile(f.TokenFile, []byte("rotated\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	second := open(t, pool, f.Server("shop"))
	if got := second.Call("credential", nil).Text; got != "rotated" || second.Revision() != first.Revision() {
		t.Errorf("got %q, or a revision that rests on the credential", got)
	}
}

func TestAStubbornServerAndItsChildEndWithAKilledHub(t *testing.T) {
	t.Parallel()
	if dir := os.Getenv("HUB_DIR"); dir != "" {
		open(t, newPool(t), upstream.Server{Name: "shop", Command: "sh", Dir: dir, Args: []string{
			"-c", `sleep 60 & echo $$ $! >pids; exec "$0" -stubborn`, upstreams.Bin(t),
		}})
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
	dir := t.TempDir()
	hub := exec.Command(os.Args[0], "-test.run="+t.Name())
	hub.Env = append(os.Environ(), "HUB_DIR="+dir)
	out, err := hub.CombinedOutput()
	pids, _ := os.ReadFile(filepath.Join(dir, "pids"))
	if err == nil || err.Error() != "signal: killed" || len(strings.Fields(string(pids))) != 2 {
		t.Fatalf("%v: %s", err, out)
	}
	for field := range strings.FieldsSeq(string(pids)) {
		pid, _ := strconv.Atoi(field)
		eventually(t, func() bool { return len(proc.Ancestors(pid)) == 0 })
	}
}

func TestCloseEndsAStubbornServer(t *testing.T) {
	t.Parallel()
	pool := newPool(t)
	pid, _ := strconv.Atoi(open(t, pool, upstreams.Stdio(t, "-stubborn").Server("shop")).Call("pid", nil).Text)
	if len(proc.Ancestors(pid)) == 0 {
		t.Fatal("it is not running")
	}
	if pool.Close(); len(proc.Ancestors(pid)) > 0 {
		t.Error("it is still running")
	}
}

func TestTheFilesystemServer(t *testing.T) {
	t.Parallel()
	node, modules := agents.Node(t)
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	conn := open(t, newPool(t), upstream.Server{
		Name: "files", Command: node, Dir: dir, Reads: []string{"read_text_file"},
		Args: []string{filepath.Join(modules, "node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"), dir},
	})
	path := filepath.Join(dir, "note.txt")
	call(t, conn, "read_text_file", fmt.Sprintf(`{"path":%q}`, path), upstream.Rejected, "ENOENT")
	call(t, conn, "write_file", fmt.Sprintf(`{"path":%q,"content":"héllo"}`, path), upstream.Executed, "")
	call(t, conn, "read_text_file", fmt.Sprintf(`{"path":%q}`, path), upstream.Executed, "héllo")
	if data, err := os.ReadFile(path); string(data) != "héllo" {
		t.Errorf("got %q, %v", data, err)
	}
}
