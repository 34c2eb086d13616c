// Package kube starts keepers in pods, through the user's own kubectl.
package kube

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"orch/internal/fault"
	"orch/internal/launch"
	"orch/internal/proc"
	"orch/internal/work"
)

const (
	// poll is the pause between looks at a pod that is ending. A watch would need one more right.
	poll = 300 * time.Millisecond
	// endPatience is how long State follows a pod that is ending, to learn why it does.
	endPatience = 15 * time.Second
)

// Namespace is the transport to one namespace of a cluster.
type Namespace struct {
	// Context is always named. Were it kubectl's current one, a switch to another cluster would prove every pod gone.
	Context  string
	Name     string
	Image    string // or "" for the template's
	Template string // the path of a pod's manifest, or ""
	Env      proc.Env
}

func (n Namespace) argv(args ...string) []string {
	return append([]string{"kubectl", "--context=" + n.Context, "--namespace=" + n.Name}, args...)
}

// kubectl returns what a command printed, even if it failed.
func (n Namespace) kubectl(ctx context.Context, stdin []byte, args ...string) ([]byte, error) {
	var out bytes.Buffer
	var complaint proc.Excerpt
	exit, err := proc.Run(ctx, proc.Spec{Argv: n.argv(args...), Dir: "/", Env: n.Env, Stdin: bytes.NewReader(stdin), Stdout: &out, Stderr: &complaint})
	if err == nil && !exit.OK() {
		err = errors.New(cmp.Or(withoutLog(complaint.String()), exit.String()))
	}
	if err != nil {
		err = fault.New(fault.Unreachable, "kubectl %s: %v", args[0], err).Then("mend that; `orch doctor` tries the launcher")
	}
	return out.Bytes(), err
}

var logLine = work.Pattern(`(?m)^[IWE]\d{4} \d\d:.*$`)

// withoutLog returns kubectl's complaint on one line. Its log lines only repeat it, each time with a new time.
func withoutLog(complaint string) string {
	return work.Headline(strings.Join(strings.Fields(logLine().ReplaceAllString(complaint, "")), " "), 1000)
}

// get returns nil if the cluster says that the place has no pod. Only an empty list says so:
// --ignore-not-found would take a 404 from a proxy in front of the cluster for the same.
func (n Namespace) get(ctx context.Context, p launch.Place) (*pod, error) {
	out, err := n.kubectl(ctx, nil, "get", "pods", "--field-selector=metadata.name="+podName(p), "--output=json")
	if err != nil {
		return nil, err
	}
	var list struct{ Items []*pod }
	if err := json.Unmarshal(out, &list); err != nil || len(list.Items) == 0 {
		return nil, err
	}
	return list.Items[0], nil
}

func (n Namespace) create(ctx context.Context, c launch.Claim, flags ...string) error {
	manifest, err := n.manifest(c)
	if err == nil {
		_, err = n.kubectl(ctx, manifest, append([]string{"create", "--filename=-"}, flags...)...)
	}
	return err
}

// Claim creates the place's pod. The name is the place's own, so the cluster allows only one.
func (n Namespace) Claim(ctx context.Context, c launch.Claim) error {
	refusal := n.create(ctx, c)
	if !fault.Is(refusal, fault.Unreachable) {
		return refusal
	}
	existing, err := n.get(ctx, c.Place)
	if _, quota, over := strings.Cut(refusal.Error(), "exceeded quota: "); over && existing == nil {
		return &launch.NoRoom{Cause: "its pod would exceed the quota " + quota}
	}
	if err != nil || existing == nil {
		return refusal
	}
	if s, ending := existing.state(); !ending && s.Phase != launch.Gone {
		return nil
	}
	if err := n.Remove(ctx, c.Place); err != nil {
		return err
	}
	return n.create(ctx, c)
}

// Open runs the relay in the pod. Attaching to the keeper itself would leave half a message in its input after a cut.
func (n Namespace) Open(_ context.Context, p launch.Place) (io.ReadWriteCloser, error) {
	return launch.Pipe(slices.Concat(n.argv("exec", "--stdin", "--tty=false", "--container="+containerName, podName(p), "--", "orch"), p.RelayArgs()), n.Env)
}

// State reads the pod's status. It follows one that is ending, since the cause goes with a deleted pod.
func (n Namespace) State(ctx context.Context, p launch.Place) launch.State {
	cause := "its pod was deleted or evicted"
	for began := time.Now(); ; {
		found, err := n.get(ctx, p)
		if err != nil {
			return launch.State{Phase: launch.Unreachable, Cause: err.Error()}
		}
		if found == nil {
			return launch.State{Phase: launch.Gone, Cause: cause}
		}
		s, ending := found.state()
		if !ending || time.Since(began) > endPatience || proc.Within(poll, ctx.Done()) {
			return s
		}
		cause = found.cause()
	}
}

// Remove deletes the pod, and waits until it has gone. It never forces that, which would prove nothing of its processes.
func (n Namespace) Remove(ctx context.Context, p launch.Place) error {
	// The user's kuberc may have it ask first. A kubectl before 1.29 would refuse --interactive=false.
	if _, err := n.kubectl(ctx, []byte("y\n"), "delete", "pod", podName(p), "--ignore-not-found", "--wait=false"); err != nil {
		return err
	}
	for pause := poll; !proc.Within(pause, ctx.Done()); pause = min(2*pause, 2*time.Second) {
		if found, err := n.get(ctx, p); found == nil {
			return err
		}
	}
	return ctx.Err()
}

// List returns the places of the pods that have the project's label.
func (n Namespace) List(ctx context.Context, project string) (places []launch.Place, err error) {
	out, err := n.kubectl(ctx, nil, "get", "pods", "--selector="+projectLabel+"="+project, "--output=name")
	for name := range strings.FieldsSeq(string(out)) {
		id, ours := strings.CutPrefix(name, "pod/"+namePrefix)
		if p, ok := launch.ParseID(id); ours && ok && p.Project == project {
			places = append(places, p)
		}
	}
	return places, err
}

// Examine asks for each right, and has the cluster judge a pod that it does not keep.
func (n Namespace) Examine(ctx context.Context) (string, error) {
	var lacking []string
	for _, right := range []string{"create pods", "get pods", "list pods", "delete pods", "create pods --subresource=exec"} {
		out, err := n.kubectl(ctx, nil, strings.Fields("auth can-i "+right)...)
		if bytes.HasPrefix(out, []byte("no")) {
			lacking = append(lacking, strings.Replace(right, " --subresource=", "/", 1))
		} else if err != nil {
			return "", err
		}
	}
	if lacking != nil {
		return "", fault.New(fault.Denied, "in the namespace %s, you may not %s", n.Name, work.List(lacking)).Then("ask for the role in orch's deploy/role.yaml")
	}
	trial := launch.Claim{Place: launch.Place{Project: "doctor", Name: "trial"}, Within: time.Minute}
	return fmt.Sprintf("%s would admit its pods", n.Name), n.create(ctx, trial, "--dry-run=server")
}
