package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"orch/internal/notify"
	"orch/internal/proc"
)

func TestNotifications(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	var mu sync.Mutex
	var posts []string
	refusals, release := 0, make(chan struct{})
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		select {
		case <-release:
			posts = append(posts, string(body))
		default:
			refusals++
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	defer hook.Close()
	await := func(what string, holds func() bool) {
		t.Helper()
		if !eventually(func() bool { mu.Lock(); defer mu.Unlock(); return holds() }) {
			t.Fatalf("never %s: %q, %q, %q", what, posts, u.saved("command"), u.saved("desktop"))
		}
	}

	u.says(0, argv("dispatch --name a --wait --command", "touch a"))
	u.says(1, argv("dispatch --name b --attempts 1 --wait --command", `echo '<!channel> $(touch "$HOME/owned")'; false`))
	u.must("orch", "hub", "stop")
	bin := filepath.Join(proc.Env(u.env).Get("ORCH_RUNTIME_DIR"), "bin")
	if err := os.WriteFile(filepath.Join(bin, "notify-send"), []byte("#!/bin/sh\nprintf '%s\\n' \"$@\" >> '"+u.work+"/desktop'\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	u.env = append(u.env, "DBUS_SESSION_BUS_ADDRESS=unix:path=/nonexistent")
	u.write("../home/.config/orch/config.yaml", "notify:\n  webhook: "+hook.URL+"/s3cret\n  command: cat >> '"+u.work+"/command'\n")
	u.must("orch", "status")

	// A webhook that is down holds up neither the other channels nor the work, and is tried again by the next hub.
	await("refused", func() bool { return refusals > 0 && strings.HasSuffix(u.saved("command"), "\n") })
	await("on the desktop", func() bool { return strings.Contains(u.saved("desktop"), "repo needs you\nb (failed): ") })
	u.says(0, argv("dispatch --wait --command true"))
	u.killHub()
	close(release)
	u.must("orch", "status")
	await("posted", func() bool { return len(posts) > 0 })
	first := decode[notify.Notification](t, posts[0])
	if len(first.Items) != 2 || first.Items[1].Next != "orch worktree promote a" || !strings.Contains(first.Text, "&lt;!channel&gt;") {
		t.Errorf("got %+v", first)
	}

	u.write("../plan.yaml", "tasks: [{key: c, command: touch c}]")
	u.must("orch", "run", "../plan.yaml")
	await("told of the end", func() bool { return len(posts) > 1 })
	if second := decode[notify.Notification](t, posts[1]); len(second.Items) != 1 || second.Items[0].Kind != "ended" || second.Items[0].Text != "1 promoted" {
		t.Errorf("got %+v", second)
	}
	if found := u.run("grep", "-rl", "s3cret", ".git/orch", "../home/.local").stdout; found != "" || u.run("test", "-e", "../home/owned").exit == 0 {
		t.Errorf("the address is in %q, or a worker's text was run", found)
	}
}
