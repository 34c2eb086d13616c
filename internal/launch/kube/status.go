package kube

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"orch/internal/launch"
	"orch/internal/work"
)

// usualStart is how long a pod may take to start before that is worth a word.
const usualStart = 30 * time.Second

// pod is what orch reads of one.
type pod struct {
	Metadata struct{ CreationTimestamp, DeletionTimestamp time.Time }
	Status   struct {
		said
		Phase                                    string
		Conditions                               []condition
		InitContainerStatuses, ContainerStatuses []containerStatus
	}
}

// said is the cluster's word on something: one for programs, and more for people.
type said struct{ Reason, Message string }

func (s said) String() string { return strings.TrimSpace(cmp.Or(s.Message, s.Reason)) }

type condition struct {
	said
	Type, Status string
}

type containerStatus struct {
	Name  string
	State struct {
		Waiting    *said
		Running    *struct{}
		Terminated *termination
	}
}

type termination struct {
	said
	ExitCode int
}

// state says how the pod's place stands. If the pod is ending, a look in a moment may tell more.
func (p *pod) state() (s launch.State, ending bool) {
	worker := p.worker().State
	switch {
	case p.Status.Phase == "Succeeded" || p.Status.Phase == "Failed":
		return launch.State{Phase: launch.Gone, Cause: p.cause()}, false
	case worker.Terminated != nil: // the pod's own reason comes with its phase, which lags
		return launch.State{Phase: launch.Gone, Cause: p.cause()}, true
	case p.deleted(): // on a node that is cut off, it runs on
		return launch.State{Phase: launch.Unreachable, Cause: p.cause() + ", and its node has yet to say that it has ended"}, true
	case p.Status.Phase == "Unknown": // rare: the pod of a silent node stays Running, and only its links fail
		return launch.State{Phase: launch.Unreachable, Cause: "its node does not answer"}, false
	case worker.Running != nil:
		return launch.State{Phase: launch.Running}, false
	}
	if why, ok := p.condition("PodScheduled", "False"); ok {
		return launch.State{Phase: launch.Pending, Cause: "its pod cannot be scheduled: " + why.String(), Full: true}, false
	}
	return launch.State{Phase: launch.Pending, Cause: p.delay()}, false
}

func (p *pod) deleted() bool { return !p.Metadata.DeletionTimestamp.IsZero() }

func (p *pod) worker() containerStatus {
	for _, c := range p.Status.ContainerStatuses {
		if c.Name == containerName {
			return c
		}
	}
	return containerStatus{}
}

func (p *pod) condition(kind, status string) (said, bool) {
	for _, c := range p.Status.Conditions {
		if c.Type == kind && c.Status == status {
			return c.said, true
		}
	}
	return said{}, false
}

// delay says why the keeper of a pod that has a node has not started.
func (p *pod) delay() string {
	for _, c := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		switch why := c.State.Waiting; {
		case why == nil || why.Reason == "ContainerCreating" || why.Reason == "PodInitializing":
		case strings.Contains(why.Reason, "Image"): // ErrImagePull, ImagePullBackOff, ErrImageNeverPull, InvalidImageName
			return "its image cannot be pulled: " + why.String()
		default:
			return "its container cannot be started: " + why.String()
		}
	}
	if time.Since(p.Metadata.CreationTimestamp) < usualStart {
		return ""
	}
	return "its pod is slow to start; `kubectl describe pod` may say why"
}

// cause says why the pod ends. What was done to the pod comes before how its container took that.
func (p *pod) cause() string {
	disruption, disrupted := p.condition("DisruptionTarget", "True")
	end := p.worker().State.Terminated
	switch {
	case p.Status.Reason == "DeadlineExceeded":
		return "its pod reached its deadline"
	case p.Status.Reason == "Evicted":
		return "its pod was evicted: " + p.Status.String()
	case disrupted:
		return "its pod was evicted: " + disruption.String()
	case p.Status.Reason != "": // such as OutOfcpu, from a node that would not take it
		return "its node ended its pod: " + p.Status.String()
	case end != nil && end.Reason == "OOMKilled":
		return "its pod ran out of memory"
	case p.deleted():
		return "its pod was deleted"
	}
	// Sidecars are killed as a pod ends, so their status explains nothing. The last container to start does.
	suspects := p.Status.InitContainerStatuses
	if end != nil {
		suspects = []containerStatus{p.worker()}
	}
	for _, c := range slices.Backward(suspects) {
		if end := c.State.Terminated; end != nil && end.ExitCode != 0 {
			return fmt.Sprintf("its container %s ended with status %d: %s", c.Name, end.ExitCode, work.Clip(strings.Join(strings.Fields(end.String()), " "), 500))
		}
	}
	return "its keeper has ended"
}
