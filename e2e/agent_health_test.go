package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"orch/e2e/agents"
	"orch/internal/api"
	"orch/internal/work"
)

// awaitState waits for a task of the latest Run to be in a state.
func (u *user) awaitState(key string, state work.State) {
	u.t.Helper()
	u.awaitOutput(`"state":"`+string(state)+`","reason"`, "task", "show", key, "--json")
}

// awaitOutput runs orch until it prints text.
func (u *user) awaitOutput(text string, args ...string) (out string) {
	u.t.Helper()
	if !eventually(func() bool {
		out = u.must("orch", args...)
		return strings.Contains(out, text)
	}) {
		u.t.Fatalf("orch %q never printed %q:\n%s\n%s", args, text, out, u.must("orch", "events"))
	}
	return out
}

// meetLimit runs the task "first" into its plan's limit, and then queues "second" for the same agent.
func (u *agentUser) meetLimit(agent string, reset time.Duration) {
	u.t.Helper()
	u.env = agents.Subscribe(u.env)
	u.model.Script("Write two halves", agents.Write("first", "one\n"), agents.Limit(reset), agents.Shell("cp first second"), report(), endTurn)
	u.model.Script("Write door.txt", agents.Write("door.txt", "teal\n"), report(), endTurn)
	u.must("orch", "dispatch", "--agent", agent, "--name", "first", "--attempts", "1", "--prompt", "Write two halves", "--check", "cmp first second")
	wantText(u.t, u.must("orch", "inbox", "--wait", "1m"), agent+" is at its usage limit", work.Moment(u.model.Reset().UTC()))
	u.must("orch", "dispatch", "--agent", agent, "--name", "second", "--attempts", "1", "--prompt", "Write door.txt")
}

func TestAgentShowsItsLimit(t *testing.T) {
	forEachAgent(t, func(t *testing.T, u *agentUser, agent string) {
		u.meetLimit(agent, time.Hour)
		u.must("orch", "dispatch", "--name", "unlimited", "--command", "touch file", "--wait")

		_, worker := u.wantTask("first", work.Running, 1)
		if worker.Health.Condition != work.Limited || !strings.Contains(worker.Health.Evidence, "limit") {
			t.Errorf("the worker is %q, want it limited, in the agent's words", worker.Health)
		}
		if second := decode[api.TaskDetail](t, u.must("orch", "task", "show", "second", "--json")); second.State != work.Ready {
			t.Errorf("the queued task is %s", second.State)
		}
		if c := u.conversation("Write two halves"); c.Requests != 2 {
			t.Errorf("the agent was pressed to go on: %q", c.User)
		}
	})
}

func TestAgentGoesOnAfterItsLimit(t *testing.T) {
	forEachAgent(t, func(t *testing.T, u *agentUser, agent string) {
		u.meetLimit(agent, 8*time.Second)
		for marker, requests := range map[string]int{"Write two halves": 3, "Write door.txt": 1} {
			if c := u.model.Await(t, marker, requests); c.At.Before(u.model.Reset()) {
				t.Errorf("%q reached the model at %v, before the reset at %v", marker, c.At, u.model.Reset())
			}
		}
		for key, marker := range map[string]string{"first": "Write two halves", "second": "Write door.txt"} {
			u.awaitState(key, work.Accepted)
			task, worker := u.wantTask(key, work.Accepted, 1)
			if c := u.conversation(marker); task.MaxAttempts != 1 || worker.Conversation != c.ID || worker.Health.Condition == work.Limited {
				t.Errorf("%s ended as %+v with %+v; the model saw conversation %s", key, task, worker, c.ID)
			}
		}
	})
}

func TestAgentInALoop(t *testing.T) {
	forEachAgent(t, func(t *testing.T, u *agentUser, agent string) {
		const nudge = "The same call keeps failing"
		nudged, escalated := make(chan struct{}), make(chan struct{})
		steps := slices.Repeat([]agents.Step{agents.Shell("cat missing.txt")}, 3*work.LoopRepeats)
		steps[work.LoopRepeats] = steps[0].After(nudged)
		steps[2*work.LoopRepeats] = steps[0].After(escalated)
		u.model.Script("Write door.txt", append(steps, agents.Write("door.txt", "teal\n"), report(), endTurn)...)
		u.must("orch", "dispatch", "--agent", agent, "--name", "door", "--prompt", "Write door.txt")

		u.awaitOutput("nudged", "events")
		_, looping := u.wantTask("door", work.Running, 1)
		wantText(t, looping.Health.String(), "looping: ", "Bash: cat missing.txt")
		wantText(t, u.must("orch", "inbox", "--peek"), "No mail")
		close(nudged)

		u.awaitOutput("door is looping", "inbox", "--peek")
		if _, now := u.wantTask("door", work.Running, 1); now.PID == 0 || now.PID != looping.PID {
			t.Errorf("the agent's process was %d, and is now %d", looping.PID, now.PID)
		}
		close(escalated)

		if inbox := u.awaitOutput("Task door is accepted", "inbox", "--peek"); strings.Count(inbox, "door is looping") != 1 {
			t.Errorf("want one escalation in:\n%s", inbox)
		}
		u.wantTask("door", work.Accepted, 1)
		if n := strings.Count(u.conversation("Write door.txt").Told(), nudge); n != 1 {
			t.Errorf("the model was nudged %d times", n)
		}
	})
}
