package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"orch/e2e/agents"
	"orch/internal/proc"
	"orch/internal/work"
)

// configure adds lines to the user's own configuration.
func (u *agentUser) configure(lines string) {
	u.t.Helper()
	u.writeHome(".config/orch/config.yaml", "sandbox: {write: [$WORK]}\n"+lines+"\n")
}

// standIn puts programs on PATH that only note in $WORK/ran how they were called.
func (u *agentUser) standIn(names ...string) {
	u.t.Helper()
	for _, name := range names {
		u.must("chmod", "+x", u.writeHome("bin/"+name, "#!/bin/sh\necho "+name+` "$@" >> $WORK/ran`+"\n"))
	}
	env := proc.Env(u.env)
	u.env = env.With("PATH=" + u.home + "/bin:" + env.Get("PATH"))
}

// runJob has the agent play the steps, write src/done and report, in a task with those fields. It returns all that the model was told.
func (u *agentUser) runJob(agent, fields string, steps ...agents.Step) string {
	u.t.Helper()
	u.model.Script("Do the job", append(steps, agents.Write("src/done", "yes\n"), report(), endTurn)...)
	u.orchExits(0, "run", "--agent", agent, u.writeHome("plan.yaml",
		"{attempts: 1, checks: [test -s src/done], tasks: [{key: job, spec: Do the job., "+fields+"}]}"))
	u.wantTask("job", work.Promoted, 1)
	c := u.conversation("Do the job")
	return c.Told() + strings.Join(c.Results, "\n")
}

// wantFile checks a file's content. "" stands for no file.
func (u *agentUser) wantFile(path, want string) {
	u.t.Helper()
	if got, _ := os.ReadFile(path); string(got) != want {
		u.t.Errorf("%s holds %q, want %q", path, got, want)
	}
}

func TestAgentIsRefusedFromItsFirstCall(t *testing.T) {
	forEachAgent(t, func(t *testing.T, u *agentUser, agent string) {
		remote := filepath.Join(u.work, "remote.git") // the sandbox would let a push through
		u.must("git", "init", "-q", "--bare", remote)
		u.standIn("npm", "aider")
		u.configure("gates: {allow: [npm install -g typescript]}")

		told := u.runJob(agent, "scope: [src]",
			agents.Shell("git push "+remote+" HEAD:refs/heads/main"),
			agents.Shell("npm install -g left-pad"),
			agents.Shell("npm install -g typescript"),
			agents.Shell("env A=1 aider --yes"),
			agents.Write("README.md.new", "out of scope\n"),
		)

		events := u.must("orch", "events")
		for _, text := range []string{told, events} {
			wantText(t, text, "Leave your work in the worktree and report it", `gates: {allow: ["npm install -g left-pad"]}`,
				"aider is another agent", "README.md.new is outside this task's scope (src)")
		}
		u.wantGit("", "-C", remote, "for-each-ref")
		u.wantFile(filepath.Join(u.work, "ran"), "npm install -g typescript\n")
	})
}

func TestAgentKeepsToAllowedCommands(t *testing.T) {
	forEachAgent(t, func(t *testing.T, u *agentUser, agent string) {
		u.standIn("make")
		told := u.runJob(agent, "allow_commands: [make test]", agents.Shell("make test && make deploy"), agents.Shell("make test V=1"))
		wantText(t, told, "This task may run only these commands")
		u.wantFile(filepath.Join(u.work, "ran"), "make test V=1\n")
	})
}

func TestAgentIsHeldByTheSandbox(t *testing.T) {
	forEachAgent(t, func(t *testing.T, u *agentUser, agent string) {
		u.writeHome(".ssh/id_test", "a made-up key\n")
		told := u.runJob(agent, "", agents.Shell("echo x > "+u.repo+"/README.md"), agents.Shell("cat ~/.ssh/id_test"))

		wantText(t, told, "README.md: Permission denied", "id_test: Permission denied")
		wantText(t, u.must("orch", "events"), ".ssh", "config.yaml")
		u.wantFile(filepath.Join(u.repo, "README.md"), "# A project\n")
	})
}

func TestAgentWaitsForQuota(t *testing.T) {
	forEachAgent(t, func(t *testing.T, u *agentUser, agent string) {
		u.env = agents.Subscribe(u.env)
		u.configure("gates: {max_usage: 80%}")
		u.model.Script("Use it up", agents.Write("first", "one\n").Using(78), report().Using(79), endTurn.Using(80))
		u.model.Script("Come second", agents.Write("second", "two\n"), report(), endTurn)
		u.must("orch", "dispatch", "--agent", agent, "--name", "first", "--prompt", "Use it up", "--wait")

		u.must("orch", "dispatch", "--agent", agent, "--name", "second", "--prompt", "Come second")
		wantText(t, u.awaitOutput("waits for quota", "task", "show", "second"), agent+" has used 80% of its window")
		if n := len(u.model.Conversations("Come second")); n > 0 {
			t.Errorf("the task that waits has %d conversations", n)
		}

		u.must("orch", "resume")
		u.awaitState("second", work.Accepted)
	})
}
