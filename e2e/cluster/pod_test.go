//go:build linux

package cluster

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"orch/internal/api"
	"orch/internal/work"
)

func newParallelUser(t *testing.T) *user {
	t.Parallel()
	return newUser(t)
}

func TestWorkerAsksFromItsPod(t *testing.T) {
	u := newParallelUser(t)
	u.dispatch(`answer=$(orch ask 'Which colour?') && echo "$answer" > colour`)
	u.awaitText(`"text": ?"Which colour`, "status", "--json")
	u.run("orch", "reply", fmt.Sprint(ask[api.Status](u, "status").Questions[0].ID), "blue")
	u.awaitTask(work.Accepted, 1)
	u.wantText(u.run("git", "show", "orch/w:colour"), "blue")
	u.awaitNoPod()
}

func TestPodHasOnlyWhatItIsGiven(t *testing.T) {
	u := newParallelUser(t)
	u.env = u.env.With("MINE=private")
	u.admin("create", "secret", "generic", "keys", "--from-literal=KEY=made-up")
	u.template("", localImage+", envFrom: [{secretRef: {name: keys}}]")
	u.dispatch(u.gate.pass("w")+`; echo "$(id -u) [$KEY] [$MINE] [$(ls /var/run/secrets)]" > seen; hostname > host`,
		`--check=test $(hostname) != $(cat host) && hostname | grep ^orch-`)
	u.awaitAtGate("w")
	u.wantText(u.admin("get", "pod", u.podOf("w"), "--output=jsonpath={.metadata.labels} {.spec.activeDeadlineSeconds} [{.spec.volumes}]"),
		`"orch/attempt":"1","orch/project":"\w+","orch/task":"w"} \d{6} \[\]`)
	u.wantText(u.run("orch", "doctor"), `launcher k8s \(test/u\d+\) .*would admit its pods; 20 slots`)
	u.gate.open()
	u.awaitTask(work.Accepted, 1)
	u.wantText(u.run("git", "show", "orch/w:seen"), `\A1000 \[made-up\] \[\] \[\]\z`)
	u.awaitNoPod()
}

// A pod that cannot start says why, and its task goes on once that is mended.
func TestPendingPod(t *testing.T) {
	for name, c := range map[string]struct {
		spec, container, shown string
		mend                   []string
	}{
		"unschedulable": {"nodeSelector: {pool: agents}", "", `pending: its pod cannot be scheduled: .*didn't match`, []string{"label", "node", nodeName, "pool=agents"}},
		"no Secret":     {"", "envFrom: [{secretRef: {name: keys}}]", `pending: its container cannot be started: secret "keys" not found`, []string{"create", "secret", "generic", "keys"}},
	} {
		t.Run(name, func(t *testing.T) {
			u := newParallelUser(t)
			u.template(c.spec, localImage+", "+c.container)
			u.dispatch("touch done")
			u.awaitText(c.shown, "worker", "show", "w")
			u.admin(c.mend...)
			u.awaitTask(work.Accepted, 1)
			u.awaitNoPod()
		})
	}
}

func TestUnusableImage(t *testing.T) {
	useImage := func(u *user, image string) {
		u.write(".config/orch/config.yaml", "launchers:\n"+u.launcher("k8s", image, "pod.yaml"))
	}
	stopPending := func(u *user, shown string) {
		u.dispatch("touch done")
		u.awaitText(shown, "worker", "show", "w")
		u.run("orch", "worker", "stop", "w")
		u.awaitText(`"attempts": ?0`, "task", "show", "w", "--json")
		u.awaitNoPod()
	}
	t.Run("cannot be pulled", func(t *testing.T) {
		u := newParallelUser(t)
		empty := httptest.NewServer(http.NotFoundHandler())
		defer empty.Close()
		useImage(u, empty.Listener.Addr().String()+"/worker:1")
		u.template("", "")
		stopPending(u, `pending: its image cannot be pulled: .*worker:1`)
	})
	t.Run("runs as root", func(t *testing.T) {
		u := newParallelUser(t)
		useImage(u, pauseImage)
		stopPending(u, `pending: its container cannot be started: .*will run as root`)
	})
	t.Run("has no orch", func(t *testing.T) {
		u := newParallelUser(t)
		useImage(u, pauseImage)
		u.template("securityContext: {runAsUser: 1000}", localImage)
		u.dispatch("touch done")
		u.wantText(u.awaitTask(work.Ready, 0).Reason, `"orch": executable file not found`)
		u.awaitNoPod()
	})
}

const (
	limitedMemory = localImage + ", resources: {limits: {memory: 200Mi}}"

	// Under cgroup v1 the kernel kills the largest process, which is this one.
	oneHog = "tail /dev/zero"
	// Each of these is smaller than the keeper, so the whole pod ends, as it always does under cgroup v2.
	manyHogs = "for i in $(seq 100); do dd if=/dev/zero bs=4M count=1 | sleep 3600 & done; wait"
)

// firstTime is a command that does that the first time, and finishes the second.
func (u *user) firstTime(line string) string {
	u.gate.open()
	return "if [ $(" + u.gate.pass("w") + ") = 1 ]; then " + line + "; else touch done; fi"
}

// A pod that is lost says why, and its task goes on in another, though it had only one attempt.
func TestLostPod(t *testing.T) {
	for name, c := range map[string]struct {
		spec, container, first, shown string
		fault                         func(u *user, pod string)
	}{
		"out of memory": {container: limitedMemory, first: manyHogs, shown: "its pod ran out of memory"},
		"evicted by its node": {
			spec:      "volumes: [{name: small, emptyDir: {sizeLimit: 1Mi}}]",
			container: localImage + ", volumeMounts: [{name: small, mountPath: /small}]",
			shown:     "its pod was evicted: Usage of EmptyDir volume",
			fault: func(u *user, pod string) {
				u.admin("exec", pod, "--", "dd", "if=/dev/zero", "of=/small/large", "bs=2M", "count=1")
			},
		},
		"drained": {shown: "its pod was evicted: Eviction API", fault: func(u *user, pod string) {
			u.admin("create", "--raw=/api/v1/namespaces/"+u.namespace+"/pods/"+pod+"/eviction",
				"--filename="+u.write("eviction", `{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "`+pod+`"}}`))
		}},
		"deadline": {shown: "its pod reached its deadline", fault: func(u *user, pod string) {
			u.admin("patch", "pod", pod, `--patch={"spec": {"activeDeadlineSeconds": 1}}`)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			u := newParallelUser(t)
			u.template(c.spec, cmp.Or(c.container, localImage))
			u.dispatch(u.firstTime(cmp.Or(c.first, "sleep 3600")))
			if u.awaitAtGate("w"); c.fault != nil {
				c.fault(u, u.podOf("w"))
			}
			u.awaitTask(work.Accepted, 2)
			u.wantText(u.run("orch", "events"), `was lost: `+c.shown)
			u.run("git", "cat-file", "-e", "orch/w:done")
			u.awaitNoPod()
		})
	}
}

func TestOutOfMemory(t *testing.T) {
	limited := func(t *testing.T) *user {
		u := newParallelUser(t)
		u.template("", limitedMemory)
		return u
	}
	t.Run("a worker keeps its files", func(t *testing.T) {
		u := limited(t)
		u.dispatch(u.firstTime("touch before; " + oneHog))
		u.awaitTask(work.Accepted, 2)
		u.wantText(u.run("orch", "events"), "its container ran out of memory")
		u.wantText(u.run("git", "ls-tree", "--name-only", "orch/w"), `before\ndone`)
		u.awaitNoPod()
	})
	t.Run("the third time holds it", func(t *testing.T) {
		u := limited(t)
		u.dispatch(oneHog)
		u.wantText(u.awaitTask(work.Ready, 3).Reason, `ran out of memory \(3 times now\)`)
		u.awaitNoPod()
	})
	t.Run("a check could not run", func(t *testing.T) {
		u := limited(t)
		u.dispatch("touch done", "--attempts=3", "--check="+oneHog+" || exit 1")
		u.wantText(u.awaitTask(work.Failed, 1).Reason, `could not run \(its container ran out of memory\).*recheck`)
		u.awaitNoPod()
	})
	t.Run("a check's pod is replaced", func(t *testing.T) {
		u := limited(t)
		u.dispatch("touch work", "--check="+u.firstTime(manyHogs))
		u.awaitTask(work.Accepted, 1)
		u.wantText(u.run("orch", "events"), "its check tree is gone: its pod ran out of memory")
		u.awaitNoPod()
	})
}
