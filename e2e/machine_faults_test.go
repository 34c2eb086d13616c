package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"orch/internal/api"
	"orch/internal/work"
)

// awaitFile waits for a file that a worker makes in $WORK.
func (u *user) awaitFile(name string) {
	u.t.Helper()
	if !eventually(func() bool { _, err := os.Stat(filepath.Join(u.work, name)); return err == nil }) {
		u.t.Fatalf("$WORK/%s never came", name)
	}
}

const awaitGo = `touch $WORK/up; until [ -e $WORK/go ]; do sleep 0.02; done; `

func TestUpgradeUnderLiveWorkers(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	installed, old := filepath.Join(u.home, "orch"), filepath.Join(u.home, "old", "orch")
	u.must("install", "-D", orchPath, installed)
	u.must("install", "-D", orchPath, old)
	u.must("env", "PATH="+filepath.Dir(old)+":/usr/bin:/bin", installed, "dispatch", "--name", "w", "--criterion", "Done", "--command",
		`touch w; `+awaitGo+`orch msg First && touch $WORK/sent; until [ -e $WORK/end ]; do sleep 0.02; done; orch report --met 1`)
	u.awaitFile("up")

	upgrade := exec.Command("go", "build", "-ldflags", "-X orch/internal/api.protocol=99", "-o", installed, "../cmd/orch")
	if out, err := upgrade.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	wantText(t, u.run(installed, "status").stderr, "hub, ", "is older than this orch", "(protocol 99)", "orch hub stop")
	u.signal("go")
	u.awaitFile("sent") // by the old hub's own binary

	u.must(installed, "hub", "stop")
	u.must(installed, "status")
	refused := u.run(old, "status")
	if wantText(t, refused.stderr, "this orch, ", "is older than the project's hub", "workers are not affected"); refused.exit != 2 {
		t.Errorf("exit status %d, want 2", refused.exit)
	}
	u.signal("end")
	if task := decode[api.Status](t, u.must(installed, "resume", "--json")).Tasks[0]; task.State != work.Accepted || task.Attempts != 1 {
		t.Errorf("the task ended as %+v", task)
	}
}

// A script runs in a mount namespace of its own, on a disk that it can fill and make read-only.
func TestFullAndReadOnlyDisk(t *testing.T) {
	t.Parallel()
	if err := exec.Command("unshare", "-rm", "true").Run(); err != nil {
		t.Skipf("there are no mount namespaces here: %v", err)
	}
	u := newUser(t)
	u.must("unshare", "-rm", "sh", "-ec", `
		refused() { want=$1; shift; if "$@" > ~/out 2>&1; then exit 1; fi; cat ~/out; grep -qE "$want" ~/out; }
		await() { for i in $(seq 1000); do eval "$1" && return; sleep 0.02; done; orch worker list; cat .git/orch/hub.log; exit 1; }
		mkdir ~/disk; mount -t tmpfs -o size=300m tmpfs ~/disk
		cp -a . ~/disk/repo; cd ~/disk/repo; export XDG_STATE_HOME=~/disk/state
		orch dispatch --name w --command 'head -c 300000 /dev/urandom > w; `+awaitGo+`touch $WORK/ended'
		await 'test -e $WORK/up'
		orch msg --to w Before
		cat /dev/zero > ~/disk/filler || true

		refused 'cannot write to the store' orch msg --to w Lost --request-id lost
		orch status | grep -E 'w +running'
		orch doctor | grep 'has 0 B free'
		touch $WORK/go
		await 'test -e $WORK/ended'; sleep 2 # in which the hub fails to record that
		rm ~/disk/filler
		orch request show lost | grep ^absent
		await '! orch status | grep -qE "w +running"'
		orch resume --json | grep '"state":"accepted"'
		orch worktree promote w
		test $(wc -c < w) = 300000

		orch hub stop
		await 'mount -o remount,ro ~/disk'
		refused 'ead-only file system' orch dispatch --command true
		refused 'problem +store' orch doctor
		mount -o remount,rw ~/disk
		orch status | grep promoted
		git fsck --strict`)
}

func TestFloodCostsBoundedMemoryAndDisk(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" || os.Getenv("ORCH_TEST_RACE") != "" {
		t.Skip("it reads the keeper's memory from /proc")
	}
	u := newUser(t)
	u.must("orch", "dispatch", "--name", "w", "--wait", "--command",
		`head -c 1000000000 /dev/zero | tr '\0' x; echo; yes "$(seq 300 | tr '\n' ' ')" | head -c 200000000; echo; echo The end; grep RssAnon /proc/$PPID/status > $WORK/memory`)

	var kB int
	if _, err := fmt.Sscanf(u.must("cat", filepath.Join(u.work, "memory")), "RssAnon: %d", &kB); err != nil || kB > 40<<10 {
		t.Errorf("the keeper held %d kB (%v)", kB, err)
	}
	files, _ := filepath.Glob(filepath.Join(u.home, ".local/state/orch/*/workers/w/transcript.ndjson"))
	var stat syscall.Stat_t
	if err := syscall.Stat(strings.Join(files, ""), &stat); err != nil || stat.Size > 70<<20 {
		t.Errorf("the transcript has %d bytes (%v)", stat.Size, err)
	}
	wantText(t, u.must("orch", "worker", "read", "w", "--cursor", fmt.Sprint(stat.Size-400_000)), "entries are left out", "The end")
}
