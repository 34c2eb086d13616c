//go:build linux

package cluster

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"orch/internal/work"
)

func newParallelUser(t *testing.T) *user {
	t.Parallel()
	return newUser(t)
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

// A pod that is lost says why, and its task goes on in another, at no cost in attempts.
func TestLostPod(t *testing.T) {
	const limited = "resources: {limits: {memory: 200Mi}}"
	for name, c := range map[string]struct {
		spec, container, first, shown string
		fault                         func(u *user, pod string)
	}{
		"out of memory": {container: limited, first: "tail /dev/zero", shown: "its pod ran out of memory"},
		"evicted by its node": {
			spec: "volumes: [{name: tmp, emptyDir: {sizeLimit: 1Mi}}]", container: "volumeMounts: [{name: tmp, mountPath: /var/tmp}]",
			first: "head -c 5000000 /dev/zero > /var/tmp/large && sleep 3600", shown: "its pod was evicted: Usage of EmptyDir volume",
		},
		// A slow hub may find the pod gone, and its cause with it.
		"drained": {first: "sleep 3600", shown: "its pod was (deleted or )?evicted", fault: func(u *user, pod string) {
			u.admin("create", "--raw=/api/v1/namespaces/"+u.namespace+"/pods/"+pod+"/eviction",
				"--filename="+u.write("eviction", `{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "`+pod+`"}}`))
		}},
		"deadline": {first: "sleep 3600", shown: "its pod reached its deadline", fault: func(u *user, pod string) {
			u.admin("patch", "pod", pod, `--patch={"spec": {"activeDeadlineSeconds": 1}}`)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			u := newParallelUser(t)
			u.template(c.spec, localImage+", "+c.container)
			u.gate.open()
			u.dispatch("if [ $(" + u.gate.pass("w") + ") = 1 ]; then " + c.first + "; else touch done; fi")
			if u.awaitAtGate("w"); c.fault != nil {
				c.fault(u, u.podOf("w"))
			}
			u.awaitTask(work.Accepted, 1)
			u.wantText(u.run("orch", "events"), `was lost: `+c.shown)
			u.run("git", "cat-file", "-e", "orch/w:done")
			u.awaitNoPod()
		})
	}
	t.Run("a check is out of memory", func(t *testing.T) {
		u := newParallelUser(t)
		u.template("", localImage+", "+limited)
		u.dispatch("touch done", "--check=test -e done && tail /dev/zero || exit 1")
		u.awaitText(`"reason": ?"[^"]*its pod ran out of memory`, "task", "show", "w", "--json")
		u.awaitNoPod()
	})
	t.Run("every time", func(t *testing.T) {
		u := newParallelUser(t)
		u.template("", localImage+", "+limited)
		u.dispatch("tail /dev/zero")
		u.wantText(u.awaitTask(work.Ready, 0).Reason, `its pod ran out of memory \(3 times now\)`)
		u.awaitNoPod()
	})
}
