package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"orch/e2e/agents"
	"orch/internal/work"
)

func TestAgentResolvesConflict(t *testing.T) {
	forEachAgent(t, func(t *testing.T, u *agentUser, agent string) {
		u.write("colour", "none\n")
		u.commit()
		// Both start from the same commit, and red lands first.
		u.model.Script("Paint it red", agents.Shell("until [ -e $WORK/started ]; do sleep 0.05; done; echo red > colour"), report(), endTurn)
		u.model.Script("Paint it blue",
			agents.Shell("echo blue > colour; touch $WORK/started; until [ -e $WORK/told ]; do sleep 0.05; done"),
			report(), endTurn,
			agents.Shell("cat colour; git log --merge --format=%s"), report(), endTurn,
			agents.Shell("echo purple > colour"), report(), endTurn,
		)

		u.orchExits(0, "run", "--detach", "--agent", agent, u.writeHome("plan.yaml", `
jobs: 2
checks: [test -s colour]
tasks:
  - {key: red, title: Use red, spec: Paint it red.}
  - {key: blue, title: Use blue, spec: Paint it blue.}
`))
		u.awaitOutput("main has moved, and blue will conflict", "events")
		u.signal("told")
		u.orchExits(0, "resume")

		u.wantTask("red", work.Promoted, 1)
		_, worker := u.wantTask("blue", work.Promoted, 3)
		wantUsage(t, worker, agent, 9)
		c := u.conversation("Paint it blue")
		wantText(t, strings.Join(c.User, "\n"), "merging main", "```\ncolour\n```")
		wantText(t, heard(c), "your work will conflict with")
		wantText(t, strings.Join(c.Results, "\n"), "<<<<<<<", "Use red")
		wantText(t, lastPrompt(c), "Attempt 3", "marker", "colour")
		u.wantGit("purple\n", "show", "main:colour")
		u.wantGit("", "log", "-m", "-G<<<<<<<", "main")
		u.wantGit("", "status", "--porcelain")
	})
}

func TestAgentInterruptedAndResumed(t *testing.T) {
	forEachAgent(t, func(t *testing.T, u *agentUser, agent string) {
		u.model.Script("Write two halves",
			agents.Write("first", "one\n"), agents.Hang(),
			agents.Shell("cp first second"), report(), endTurn,
		)
		run := u.command("orch", "run", "--agent", agent, u.writeHome("plan.yaml",
			"{attempts: 1, checks: [cmp first second], tasks: [{key: halves, spec: Write two halves.}]}"))
		var out strings.Builder
		run.Stdout, run.Stderr = &out, &out
		if err := run.Start(); err != nil {
			t.Fatal(err)
		}
		u.model.Await(t, "Write two halves", 2)
		if len(u.processes()) == 0 {
			t.Error("the agent's processes cannot be seen")
		}

		if err := run.Process.Signal(os.Interrupt); err != nil {
			t.Fatal(err)
		}
		if err := run.Wait(); run.ProcessState.ExitCode() != 4 {
			t.Fatalf("orch run ended with %v, want status 4\n%s", err, &out)
		}
		wantText(t, out.String(), "Next: orch resume", usageLine(1))
		_, stopped := u.wantTask("halves", work.Ready, 1)
		u.wantEnded(stopped)
		wantUsage(t, stopped, agent, 1)
		wantText(t, u.must("cat", filepath.Join(stopped.Path, "first")), "one")

		wantText(t, u.orchExits(0, "resume").stdout, usageLine(4))
		_, worker := u.wantTask("halves", work.Promoted, 2)
		wantUsage(t, worker, agent, 4)
		c := u.conversation("Write two halves")
		wantText(t, lastPrompt(c), "You were stopped")
		if len(c.Results) != 3 || stopped.Conversation != c.ID || worker.Conversation != c.ID {
			t.Errorf("conversation %s became %s; the model saw %s, with results %q", stopped.Conversation, worker.Conversation, c.ID, c.Results)
		}
		u.wantGit("one\n", "show", "main:second")
	})
}
