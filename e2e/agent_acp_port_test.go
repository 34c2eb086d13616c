package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"orch/e2e/agents"
	"orch/internal/proc"
)

// listening returns the TCP addresses, as the kernel writes them, on which this user's own processes listen.
func (u *agentUser) listening() (addresses []string) {
	var sockets []string
	for _, id := range proc.Marked("HOME=" + u.home) {
		files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", id.PID))
		for _, file := range files {
			target, _ := os.Readlink(file)
			sockets = append(sockets, target)
		}
	}
	for _, table := range []string{"tcp", "tcp6"} {
		rows, _ := os.ReadFile("/proc/self/net/" + table) // of the test's own network namespace
		for row := range strings.Lines(string(rows)) {
			const listen = "0A"
			if f := strings.Fields(row); len(f) > 9 && f[3] == listen && slices.Contains(sockets, "socket:["+f[9]+"]") {
				addresses = append(addresses, f[1])
			}
		}
	}
	return addresses
}

// answers asks each of those ports for pages of either agent's API, with no password. A page that got no answer has status 0.
func (u *agentUser) answers() (statuses []int) {
	u.t.Helper()
	for _, address := range u.listening() {
		hex, loopback := strings.CutPrefix(address, "0100007F:")
		port, err := strconv.ParseUint(hex, 16, 16)
		if !loopback || err != nil {
			u.t.Fatalf("the agent listens on %s, which is not loopback", address)
		}
		for _, path := range []string{"/session", "/config", "/api/v1/sessions", "/api/v1/info", "/internal/file-changes/checkpoints"} {
			request, _ := http.NewRequestWithContext(u.t.Context(), http.MethodGet, fmt.Sprintf("http://127.0.0.1:%d%s", port, path), nil)
			request.Header.Set("X-Codebuddy-Request", "1") // which its own clients send, and which is no secret
			answer, err := (&http.Client{Timeout: 10 * time.Second}).Do(request)
			if err != nil {
				return append(statuses, 0)
			}
			answer.Body.Close()
			statuses = append(statuses, answer.StatusCode)
		}
	}
	return statuses
}

func (u *agentUser) wantNoOpenPort(listens bool) {
	u.t.Helper()
	if runtime.GOOS != "linux" {
		u.t.Skip("reads /proc")
	}
	statuses := u.answers()
	served := func(status int) bool { return status != http.StatusUnauthorized && status != http.StatusNotFound }
	if slices.ContainsFunc(statuses, served) || listens && len(statuses) == 0 {
		u.t.Errorf("with no password, its ports answer %v", statuses)
	}
}

func TestACPWorkerOpensNoPortWithoutAPassword(t *testing.T) {
	forAgents(t, []string{"codebuddy", "opencode"}, func(t *testing.T, u *agentUser, name string) {
		u.model.Script("Wait a while", agents.Hang())
		u.must("orch", "dispatch", "--agent", name, "--name", "w", "--prompt", "Wait a while")
		u.model.Await(t, "Wait a while", 1)
		u.wantNoOpenPort(true)
		u.must("orch", "task", "cancel", "w")
		u.awaitOutput(`"state":"stopped"`, "worker", "show", "w", "--json")

		// Without orch it does, so the test can tell.
		input, held, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		defer input.Close()
		defer held.Close()
		alone, err := proc.Start(proc.Spec{
			Argv: []string{name, map[string]string{"codebuddy": "--acp", "opencode": "acp"}[name]}, Dir: t.TempDir(), Env: u.env, Stdin: input,
		})
		if err != nil {
			t.Fatal(err)
		}
		defer alone.Stop()
		if !eventually(func() bool { return slices.Contains(u.answers(), http.StatusOK) }) {
			t.Errorf("the agent serves nothing even by itself: %v", u.answers())
		}
	})
}
