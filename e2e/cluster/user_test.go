//go:build linux

package cluster

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"orch/internal/api"
	"orch/internal/proc"
	"orch/internal/work"
)

// localImage keeps the node from ever looking for the tests' own images elsewhere.
const localImage = "imagePullPolicy: Never"

// A user has a repository, a launcher named k8s, and in a namespace of their own only the rights of deploy/role.yaml.
type user struct {
	t         *testing.T
	home      string
	namespace string
	env       proc.Env
	line      *line
	gate      *gate
}

func newUser(t *testing.T) *user {
	if cluster == nil {
		t.Skip("ORCH_TEST_CLUSTER=1 runs this on a real Kubernetes")
	}
	home, err := os.MkdirTemp(cluster.data, "u") //nolint:usetesting // sockets need a shorter path than a test's own folder has
	u := &user{t: t, home: home, namespace: filepath.Base(home), line: newLine(t), gate: newGate(t)}
	u.must(err)
	mark := "ORCH_RUNTIME_DIR=" + home
	u.env = proc.Env{"HOME=" + home, "PATH=" + cluster.env.Path(), "LANG=C.UTF-8", "GIT_CONFIG_NOSYSTEM=1", mark}
	t.Cleanup(func() {
		if t.Failed() {
			events, _ := u.try("orch", "events")
			pods, _ := cluster.run("kubectl", "--namespace="+u.namespace, "get", "pods")
			logs, _ := u.try("sh", "-c", "tail -n 30 ~/.local/state/orch/*/hub.log")
			t.Logf("events:\n%s\npods:\n%s\nthe hub's log:\n%s", events, pods, logs)
		}
		proc.End(func() []proc.ID { return proc.Marked(mark) })
		_, _ = cluster.run("kubectl", "delete", "namespace", u.namespace, "--wait=false")
	})

	role, err := filepath.Abs("../../deploy/role.yaml")
	u.must(err)
	u.admin("create", "namespace", u.namespace)
	u.admin("label", "namespace", u.namespace, "pod-security.kubernetes.io/enforce=restricted")
	u.admin("create", "--filename="+role)
	u.admin("create", "rolebinding", "orch", "--role=orch", "--user=dev")
	u.must(cluster.await("kubectl get serviceaccount default --namespace=" + u.namespace))

	u.write(".kube/config", cluster.kubeconfig(u.line.Addr().String(), "dev"))
	u.write(".gitconfig", "[user]\nname = Test User\nemail = user@example.com\n")
	u.write(".config/orch/config.yaml", "launchers:\n"+u.launcher("k8s", workerImage, "pod.yaml"))
	u.template("", localImage)
	u.write("repo/README", "Read me.\n")
	u.run("sh", "-c", "git init -qb main && git add -A && git commit -qm Start")
	return u
}

func (u *user) launcher(name, image, template string) string {
	return fmt.Sprintf("  %s: {kubernetes: {context: test, namespace: %s, image: %q, template: ~/%s}}\n", name, u.namespace, image, template)
}

// template writes the launcher's, from fields of the pod's spec and of its container.
func (u *user) template(spec, container string) {
	u.write("pod.yaml", fmt.Sprintf("spec: {containers: [{%s}], %s}\n", container, spec))
}

func (u *user) must(err error) {
	if u.t.Helper(); err != nil {
		u.t.Fatal(err)
	}
}

func (u *user) write(name, content string) string {
	path := filepath.Join(u.home, name)
	u.must(write(path, content))
	return path
}

func (u *user) try(argv ...string) (string, error) {
	return output(command(u.env, filepath.Join(u.home, "repo"), argv...))
}

func (u *user) run(argv ...string) string {
	u.t.Helper()
	out, err := u.try(argv...)
	u.must(err)
	return out
}

// admin runs kubectl in the user's namespace, with every right.
func (u *user) admin(args ...string) string {
	u.t.Helper()
	out, err := cluster.run(append([]string{"kubectl", "--namespace=" + u.namespace}, args...)...)
	u.must(err)
	return out
}

func ask[T any](u *user, args ...string) (answer T) {
	u.t.Helper()
	u.must(json.Unmarshal([]byte(u.run(append([]string{"orch", "--json"}, args...)...)), &answer))
	return answer
}

// dispatch starts the task w with one attempt, so that it fails if anything is blamed on it.
func (u *user) dispatch(line string, flags ...string) {
	u.t.Helper()
	u.run(append([]string{"orch", "dispatch", "--name=w", "--on=k8s", "--attempts=1", "--command=" + line}, flags...)...)
}

func (u *user) wantText(text, pattern string) {
	if u.t.Helper(); !regexp.MustCompile(pattern).MatchString(text) {
		u.t.Errorf("want %q in:\n%s", pattern, text)
	}
}

// awaitText waits until a command of orch's prints something.
func (u *user) awaitText(pattern string, args ...string) {
	u.t.Helper()
	u.must(await(func() error {
		out, err := u.try(append([]string{"orch"}, args...)...)
		if !regexp.MustCompile(pattern).MatchString(out) {
			return fmt.Errorf("orch %s never showed %q (%w):\n%s", args, pattern, err, out)
		}
		return nil
	}))
}

// awaitTask waits until w has come to rest, and wants that to be in a state, after that many attempts.
func (u *user) awaitTask(state work.State, attempts int) work.Task {
	u.t.Helper()
	var task work.Task
	u.must(await(func() error {
		task = ask[api.TaskDetail](u, "task", "show", "w").Task
		if task.State == work.Ready && task.Reason == "" || task.State == work.Running || task.State == work.Verifying {
			return fmt.Errorf("w is still %s", task.State)
		}
		return nil
	}))
	if task.State != state || task.Attempts != attempts {
		u.t.Fatalf("w is %s after %d attempts (%s), want %s after %d", task.State, task.Attempts, task.Reason, state, attempts)
	}
	return task
}

func (u *user) awaitAtGate(names ...string) {
	u.t.Helper()
	for _, name := range names {
		u.must(await(func() error {
			if u.gate.count(name) == 0 {
				return fmt.Errorf("%s never came to the gate", name)
			}
			return nil
		}))
	}
}

func (u *user) podOf(task string) string {
	u.t.Helper()
	return strings.TrimPrefix(u.admin("get", "pods", "--selector=orch/task="+task, "--output=name"), "pod/")
}

func (u *user) awaitNoPod() {
	u.t.Helper()
	u.must(await(func() error {
		if left := u.admin("get", "pods", "--no-headers"); left != "" {
			return fmt.Errorf("pods are left:\n%s", left)
		}
		return nil
	}))
}
