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

	"orch/internal/api"
	"orch/internal/notify"
	"orch/internal/proc"
	"orch/internal/work"
)

func TestNotifications(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	var mu sync.Mutex
	var posts []string
	var refusals int
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		if r.URL.Path == "/s3cret/up" { // a killed hub's last try can arrive late, so it must have another address
			posts = append(posts, string(body))
		} else {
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
	configure := func(path string) {
		u.write("../config.yaml", "notify:\n  webhook: "+hook.URL+path+"\n  command: cat >> '"+u.work+"/command'\n")
		u.must("mv", "../config.yaml", "../home/.config/orch/")
	}
	configure("/s3cret/down")
	u.must("orch", "status")

	// A webhook that is down holds up neither the other channels nor the work, and is tried again by the next hub.
	await("refused", func() bool { return refusals > 0 && strings.HasSuffix(u.saved("command"), "\n") })
	await("on the desktop", func() bool { return strings.Contains(u.saved("desktop"), "repo needs you\nb (failed): ") })
	u.says(0, argv("dispatch --wait --command true"))
	u.killHub()
	configure("/s3cret/up")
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

// Each hub looks for news as it starts, so a new one spares the test a channel's rest.
func TestNotificationsAreNews(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("../home/.config/orch/config.yaml", "notify: {command: cat >> '"+u.work+"/told'}\n")
	u.write("../manual.yaml", "tasks: [{key: a, promote: manual, command: touch a}]")
	u.write("../slow.yaml", "tasks: [{key: slow, command: sleep 1000}]")
	told := func(last string) map[string]bool {
		u.must("orch", "hub", "stop")
		u.says(1, argv("dispatch --attempts 1 --wait --command false --name", last))
		if !eventually(func() bool {
			return strings.Contains(u.saved("told"), last) && strings.HasSuffix(u.saved("told"), "\n")
		}) {
			t.Fatalf("it told only %s", u.saved("told"))
		}
		ids := map[string]bool{} // a stopped hub may repeat one
		for line := range strings.Lines(u.saved("told")) {
			for _, item := range decode[notify.Notification](t, line).Items {
				ids[item.ID] = true
			}
		}
		return ids
	}
	u.run("orch", "run", "../manual.yaml")
	if ids := told("first"); len(ids) != 3 {
		t.Fatalf("for work to promote, a Run's end and a failure, it told %v", ids)
	}

	// What the user does is no news to them.
	u.must("orch", "worktree", "promote", "a")
	slow := decode[api.Begun](t, u.must("orch", "run", "../slow.yaml", "--detach", "--json"))
	u.awaitState("slow", work.Running)
	u.must("orch", "runs", "pause", slow.Run)
	u.says(0, nil, "on hold +run-.*The Run was interrupted")
	if ids := told("second"); len(ids) != 4 {
		t.Errorf("for one more failure, it told %v", ids)
	}
}
