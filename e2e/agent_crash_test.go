package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"orch/e2e/agents"
	"orch/internal/api"
	"orch/internal/proc"
	"orch/internal/work"
)

// cutPower ends all of the user's processes at once, and empties their runtime folder.
func (u *agentUser) cutPower() {
	u.t.Helper()
	runtime := proc.Env(u.env).Get("ORCH_RUNTIME_DIR")
	own := func() []proc.ID { // Codex gives its MCP servers only a few variables
		return slices.Concat(proc.Marked("ORCH_RUNTIME_DIR="+runtime), proc.Marked("HOME="+u.home))
	}
	// All are stopped first, so that none sees another die.
	stopped := map[proc.ID]bool{}
	for count := -1; count != len(stopped); {
		count = len(stopped)
		for _, id := range own() {
			stopped[id] = true
			_ = syscall.Kill(id.PID, syscall.SIGSTOP)
		}
	}
	if !eventually(func() bool {
		left := own()
		for _, id := range left {
			_ = syscall.Kill(id.PID, syscall.SIGKILL)
		}
		return len(left) == 0
	}) {
		u.t.Fatalf("these processes live on: %v", own())
	}
	entries, _ := filepath.Glob(filepath.Join(runtime, "*"))
	for _, path := range entries {
		if name := filepath.Base(path); name == "bin" || strings.HasPrefix(name, "race.") { // the test's own
			continue
		}
		if err := os.RemoveAll(path); err != nil {
			u.t.Fatal(err)
		}
	}
}

func TestAgentAfterAReboot(t *testing.T) {
	forEachAgent(t, func(t *testing.T, u *agentUser, agent string) {
		u.model.Script("Write two halves",
			agents.Shell("echo one > first; echo half $((1+1))"), agents.Hang(),
			agents.Shell("cp first second"), report(), endTurn)
		u.must("orch", "run", "--detach", "--agent", agent, u.writeHome("plan.yaml",
			"{attempts: 1, checks: [cmp first second], tasks: [{key: halves, spec: Write two halves.}]}"))
		before := u.model.Await(t, "Write two halves", 2)
		u.awaitOutput(before.ID, "worker", "show", "halves")
		// Each agent saves its conversation a little behind.
		if !eventually(func() bool { return u.run("grep", "-rqs", "--include=*.jsonl", "half 2", u.home+"/."+agent).exit == 0 }) {
			t.Fatal("the agent never saved its conversation")
		}
		u.cutPower()

		wantText(t, u.must("orch", "inbox", "--wait", "1m"), "as in a reboot", "orch resume")
		task, _ := u.wantTask("halves", work.Ready, 1)
		// A keeper saves the tree first, and between two of its gits there is no process either.
		u.awaitOutput(`"state":"stopped"`, "worker", "show", "halves", "--json")
		if left := u.processes(); !task.Held || len(left) > 0 || u.conversation("Write two halves").Requests != 2 {
			t.Fatalf("something restarted unasked: %+v, with processes %v", task, left)
		}

		u.orchExits(0, "resume")
		_, worker := u.wantTask("halves", work.Promoted, 2)
		c := u.conversation("Write two halves")
		wantText(t, lastPrompt(c), "You were stopped")
		wantText(t, c.Results[0], "half 2")
		if c.ID != before.ID || worker.Conversation != c.ID {
			t.Errorf("conversation %s became %s; the model saw %s", before.ID, worker.Conversation, c.ID)
		}
		u.wantGit("one\n", "show", "main:second")
	})
}

func TestAgentOutlivesTheHub(t *testing.T) {
	forEachAgent(t, func(t *testing.T, u *agentUser, agent string) {
		killed := make(chan struct{})
		u.model.Script("Write door.txt", agents.Write("door.txt", "teal\n"), report().After(killed), endTurn)
		u.must("orch", "run", "--detach", "--agent", agent, u.writeHome("plan.yaml",
			"{attempts: 1, checks: [grep teal door.txt], tasks: [{key: door, spec: Write door.txt}]}"))
		u.model.Await(t, "Write door.txt", 2)
		u.killHub()
		close(killed)

		// Only git is asked, since a command of orch's would start a hub.
		if !eventually(func() bool { return u.run("git", "cat-file", "-e", "main:door.txt").exit == 0 }) {
			t.Fatalf("the work never landed:\n%s", u.must("orch", "events"))
		}
		u.awaitState("door", work.Promoted)
		history := decode[api.TaskDetail](t, u.must("orch", "task", "show", "door", "--json")).History
		if len(history) != 1 || history[0].Report == nil || history[0].Report.Summary != "All is well." {
			t.Errorf("want one attempt, with its report, got %+v", history)
		}
		if c := u.conversation("Write door.txt"); c.Requests > 3 {
			t.Errorf("the agent was prompted again: %q", c.User)
		}
	})
}
