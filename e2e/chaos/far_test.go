//go:build linux

package chaos

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"orch/internal/failpoint"
)

// addFarm gives the user the launcher farm, whose one host is a home folder behind the stand-in ssh.
func (m *machine) addFarm() {
	standIn, err := filepath.Abs("../testdata/ssh")
	m.must(err)
	m.write("bin/ssh", fmt.Sprintf("#!/bin/sh\nWORK=%q HOSTS=%q exec %q \"$@\"\n", m.root, m.path("hosts"), standIn))
	m.must(os.Chmod(m.path("bin/ssh"), 0o700))
	m.write("hosts/one/.config/orch/config.yaml", fmt.Sprintf("sandbox: {write: [%q]}\n", m.path("shared")))
	m.configure("launchers: {farm: {ssh: {hosts: {one: 4}}, env: [CHAOS, CHAOS_RESUMES]}}\n")
}

// mayBeHeld reports whether a task is on hold for what kills do to a far worker.
func (r *round) mayBeHeld(t storedTask) bool {
	r.weigh()
	return t.state == "ready" && (strings.HasSuffix(t.reason, "(3 times now)") && r.count(farKeeper, keeper, either, reboot, wipe) >= 3 ||
		strings.Contains(t.reason, "ssh one") && r.count(link, farKeeper, keeper, either) > 0 ||
		strings.Contains(t.reason, "runtime folder") && r.count(wipe) > 0)
}

// killClaim gives up a place that is out of reach, and kills the hub as it claims the next. The old place must not be taken for that.
func (r *round) killClaim() {
	r.addFarm()
	typed := r.orch("dispatch", "--name", "w", "--on", "farm", "--command", `test -e $CHAOS/stale && exec touch fresh; touch stale $CHAOS/stale; exec sleep 600`)
	if !typed.succeeds() || !await(patience, 20*time.Millisecond, func() bool { return exists(r.path("shared/stale")) }) {
		r.t.Fatal("the worker did not start")
	}
	r.write("one.down", "")
	for _, p := range r.find(link) {
		r.killOne(p.PID)
	}
	if !await(patience, 20*time.Millisecond, func() bool { return r.finds(`SELECT 1 FROM worker WHERE health LIKE '%unreachable%'`) }) {
		r.t.Fatal("the worker never became unreachable")
	}
	r.insist(&r.tidying, always, "worker", "settle", "w", "--force", "--reason", "It is out of reach")
	r.must(os.Remove(r.path("one.down")))

	r.strike(at(failpoint.SlotTaken)[0])
	r.insist(&r.tidying, always, "task", "retry", "w", "--request-id", "retry")
	r.seeThrough("w")
	if files := strings.Fields(r.git("diff", "--name-only", "main", "orch/w")); len(files) != 1 || files[0] != "fresh" {
		r.violate(revived, "the work is %v", files)
	}
}
