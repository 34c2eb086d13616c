package kube

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"orch/internal/launch"
)

func TestPodState(t *testing.T) {
	const deleted = `"metadata":{"deletionTimestamp":"2026-01-01T00:00:00Z"},`
	status := func(phase, worker, more string) string {
		return `"status":{"phase":"` + phase + `","containerStatuses":[{"name":"proxy","state":{"running":{}}},{"name":"worker","state":{` + worker + `}}]` + more + `}`
	}
	const running, stopped = `"running":{}`, `"terminated":{"exitCode":0,"reason":"Completed"}`
	const sidecar = `,"initContainerStatuses":[{"name":"db","state":{"terminated":{"exitCode":143,"reason":"Error"}}}`
	disruption := func(status string) string {
		return `,"conditions":[{"type":"DisruptionTarget","status":"` + status + `","reason":"EvictionByEvictionAPI","message":"drained"}]`
	}
	for _, c := range []struct {
		pod    string
		phase  launch.Phase
		cause  string
		ending bool
	}{
		{`"metadata":{"creationTimestamp":"` + time.Now().Format(time.RFC3339) + `"},"status":{"phase":"Pending"}`, launch.Pending, "", false},
		{`"status":{"phase":"Pending","conditions":[{"type":"PodScheduled","status":"False","reason":"Unschedulable","message":"no room"}]}`, launch.Pending, "its pod cannot be scheduled: no room", false},
		{status("Pending", `"waiting":{"reason":"ContainerCreating"}`, ""), launch.Pending, "its pod is slow to start; `kubectl describe pod` may say why", false},
		{status("Pending", `"waiting":{"reason":"ImagePullBackOff","message":"not found"}`, ""), launch.Pending, "its image cannot be pulled: not found", false},
		{status("Pending", `"waiting":{"reason":"CreateContainerConfigError","message":"no secret"}`, ""), launch.Pending, "its container cannot be started: no secret", false},
		{status("Pending", `"waiting":{"reason":"PodInitializing"}`, `,"initContainerStatuses":[{"name":"db","state":{"waiting":{"reason":"ErrImagePull"}}}]`), launch.Pending, "its image cannot be pulled: ErrImagePull", false},
		{status("Running", running, ""), launch.Running, "", false},
		{status("Running", running, disruption("True")), launch.Running, "", false}, // it may be called off
		{status("Unknown", running, ""), launch.Unreachable, "its node does not answer", false},
		{deleted + status("Running", running, ""), launch.Unreachable, "its pod was deleted, and its node has yet to say that it has ended", true},
		{deleted + status("Succeeded", stopped, disruption("False")), launch.Gone, "its pod was deleted", false},
		{deleted + status("Succeeded", stopped, disruption("True")), launch.Gone, "its pod was evicted: drained", false},
		{status("Running", stopped, ""), launch.Gone, "its keeper has ended", true},
		{status("Failed", stopped, `,"reason":"DeadlineExceeded"`), launch.Gone, "its pod reached its deadline", false},
		{status("Failed", stopped, `,"reason":"Evicted","message":"low on disk. "`), launch.Gone, "its pod was evicted: low on disk.", false},
		{`"status":{"phase":"Failed","reason":"OutOfcpu","message":"no cpu"}`, launch.Gone, "its node ended its pod: no cpu", false},
		{status("Failed", `"terminated":{"exitCode":137,"reason":"OOMKilled"}`, ""), launch.Gone, "its pod ran out of memory", false},
		{status("Failed", `"terminated":{"exitCode":128,"reason":"StartError","message":"no\norch"}`, ""), launch.Gone, "its container worker ended with status 128: no orch", false},
		{status("Succeeded", stopped, sidecar+"]"), launch.Gone, "its keeper has ended", false},
		{status("Failed", `"terminated":{"exitCode":2,"message":"no HOME"}`, sidecar+"]"), launch.Gone, "its container worker ended with status 2: no HOME", false},
		{status("Failed", `"waiting":{"reason":"PodInitializing"}`, sidecar+`,{"name":"seed","state":{"terminated":{"exitCode":1,"reason":"Error"}}}]`), launch.Gone, "its container seed ended with status 1: Error", false},
	} {
		var p pod
		if err := json.Unmarshal([]byte("{"+c.pod+"}"), &p); err != nil {
			t.Fatal(err)
		}
		if s, ending := p.state(); s != (launch.State{Phase: c.phase, Cause: c.cause, Full: strings.Contains(c.cause, "scheduled")}) || ending != c.ending {
			t.Errorf("%s\ngot %+v and %v, want %s, %q and %v", c.pod, s, ending, c.phase, c.cause, c.ending)
		}
	}
}

func TestNoKubectlProvesNothing(t *testing.T) {
	n, p := Namespace{Env: []string{"PATH=" + t.TempDir()}}, launch.Place{Project: "abc", Name: "w1"}
	if s := n.State(t.Context(), p); s.Phase != launch.Unreachable {
		t.Errorf("its state is %+v", s)
	}
	if n.Remove(t.Context(), p) == nil {
		t.Error("it was removed")
	}
}
