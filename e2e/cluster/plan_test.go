//go:build linux

package cluster

import (
	"context"
	"fmt"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"orch/e2e/agents"
	"orch/internal/api"
	"orch/internal/proc"
	"orch/internal/work"
)

// withClaude adds the launcher claude. Its pods get the scripted model's address and a made-up key from a Secret.
func (u *user) withClaude() *agents.Model {
	model := agents.NewModel(u.t)
	env := proc.Env(model.Env(u.t, u.t.TempDir()))
	loopback, err := url.Parse(env.Get("ANTHROPIC_BASE_URL"))
	u.must(err)
	env = env.Without(func(name string) bool {
		return name != "ANTHROPIC_API_KEY" && !strings.HasPrefix(name, "CLAUDE_") && !strings.HasPrefix(name, "DISABLE_")
	}).With("ANTHROPIC_BASE_URL=" + serveToPods(u.t, httputil.NewSingleHostReverseProxy(loopback)))
	u.admin("create", "secret", "generic", "agent-keys", "--from-env-file="+u.write("keys", strings.Join(env, "\n")))
	u.must(cluster.load(claudeImage, "1000", "git", "orch", "bash", filepath.Join(agents.Bin(u.t), "claude")))
	u.write("claude.yaml", read("../../deploy/pod.yaml")+"      "+localImage+"\n")
	u.write(".config/orch/config.yaml", "launchers:\n"+u.launcher("k8s", workerImage, "pod.yaml")+u.launcher("claude", claudeImage, "claude.yaml"))
	return model
}

func (u *user) killHub() {
	u.t.Helper()
	pid := ask[struct{ PID int }](u, "hub", "status").PID
	if pid <= 1 {
		u.t.Fatal("there is no hub")
	}
	u.must(syscall.Kill(pid, syscall.SIGKILL))
}

// The conversation goes with the pod, and the work of finished turns does not.
func TestClaudeGoesOnInANewPod(t *testing.T) {
	u := newParallelUser(t)
	model := u.withClaude()
	model.Script("Leave your mark", agents.Shell("touch $(date +%s).mark"), agents.Say("So far, so good."),
		agents.Shell(u.gate.pass("w")), agents.Call("verify_report", `{"summary": "Left."}`), agents.Say("That is all."))
	u.run("orch", "dispatch", "--name=w", "--on=claude", "--agent=claude", "--attempts=1", "--prompt=Leave your mark.")
	u.awaitAtGate("w")
	u.admin("delete", "pod", u.podOf("w"))
	u.gate.open()
	u.awaitTask(work.Accepted, 2)
	u.wantText(u.run("git", "ls-tree", "--name-only", "orch/w"), `\A(\d+\.mark\n){2}README\z`)
	u.wantText(model.Await(t, "Leave your mark", 1).Told(), "Your machine was lost")
	u.awaitNoPod()
}

func TestPlanLandsOnceThroughFaults(t *testing.T) {
	u := newUser(t)
	job := func(key string) string { return u.gate.pass(key) + " && hostname >> " + key }
	u.withClaude().Script("Write your file", agents.Shell(job("agent")), agents.Call("verify_report", `{"summary": "Written."}`), agents.Say("That is all."))
	keys := []string{"agent"}
	plan := "on: k8s\njobs: 6\nattempts: 1\nchecks: [test -s README]\ntasks:\n  - {key: agent, on: claude, agent: claude, spec: Write your file.}\n"
	for i := 1; i < 20; i++ {
		key, needs := fmt.Sprint("t", i), ""
		if i > 15 {
			needs = keys[i-15]
		}
		keys = append(keys, key)
		plan += fmt.Sprintf("  - {key: %s, needs: [%s], command: 'ls %[2]s && %s'}\n", key, needs, job(key))
	}
	var printed proc.Excerpt
	run, err := proc.Start(proc.Spec{Argv: []string{"orch", "run", u.write("plan.yaml", plan)}, Dir: filepath.Join(u.home, "repo"), Env: u.env, Output: &printed})
	u.must(err)
	u.awaitAtGate(keys[:6]...)
	pods := map[string]string{}
	for _, key := range keys[:6] {
		pods[key] = u.podOf(key)
	}

	t.Log("killing the hub")
	u.killHub()

	t.Log("cutting the link")
	u.line.setDown(true)
	u.awaitText(`unreachable: kubectl get`, "worker", "show", "agent")
	u.line.setDown(false)

	t.Log("deleting a pod while its node is silent")
	cluster.killKubelet()
	u.admin("delete", "pod", pods["t1"], "--wait=false")
	u.awaitText(`unreachable: its pod was deleted, and its node has yet to say`, "worker", "show", "t1")
	if u.gate.count("t1") != 1 {
		t.Error("t1 was replaced while it might be at work")
	}
	u.must(cluster.startKubelet())
	u.awaitText(`t1 .*was lost: its pod was deleted`, "events")

	t.Log("the same again, while work is checked and landed")
	u.gate.open()
	u.awaitAtGate("t8")
	u.line.setDown(false)
	u.awaitAtGate("t11")
	u.killHub()
	u.awaitAtGate("t14")
	cluster.killKubelet()
	u.must(cluster.startKubelet())

	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	defer cancel()
	if exit, err := run.Wait(ctx); err != nil || !exit.OK() {
		t.Fatalf("orch run: %v, %v\n%s\n%s", exit, err, &printed, u.run("orch", "worker", "read", "agent"))
	}
	tasks := ask[api.Status](u, "status").Tasks
	if len(tasks) != len(keys) {
		t.Fatalf("there are %d tasks", len(tasks))
	}
	hosts := map[string]bool{}
	for _, task := range tasks {
		starts, host := 1, u.run("git", "show", "main:"+task.Key)
		if task.Key == "t1" {
			starts = 2
		}
		commits := u.run("git", "rev-list", "--count", "--no-merges", "--full-history", "main", "--", task.Key)
		if task.State != work.Promoted || task.Attempts != starts || commits != "1" || u.gate.count(task.Key) != starts || hosts[host] {
			t.Errorf("%s is %s after %d attempts and %d starts, in %s commits, from %s", task.Key, task.State, task.Attempts, u.gate.count(task.Key), commits, host)
		}
		hosts[host] = true
		u.wantText(host, `\Aorch-\w+-w\d+\z`)
	}
	u.wantText(u.run("orch", "worker", "read", "agent"), "hostname >> agent")
	u.awaitNoPod()
}
