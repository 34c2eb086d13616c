package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"orch/e2e/agents"
	"orch/internal/api"
	"orch/internal/proc"
	"orch/internal/work"
)

func TestAgentFailures(t *testing.T) {
	forEachAgent(t, func(t *testing.T, u *agentUser, agent string) {
		u.model.Script("Keep silent", agents.Write("quiet", "shh\n"), endTurn, endTurn, agents.Say("It is all done."))
		u.model.Script("Do nothing", report(), endTurn)
		u.model.Script("Square the circle", agents.Call("verify_report", `{"failed": true, "summary": "Pi is transcendental."}`), endTurn)
		u.model.Script("Lose the model", agents.Fail(http.StatusBadRequest))
		before := u.must("git", "rev-parse", "main")

		r := u.orchExits(1, "run", "--agent", agent, u.writeHome("plan.yaml", `
checks: ["true"]
tasks:
  - key: silent
    spec: Keep silent.
    attempts: 1
    acceptance_criteria: [{text: The file is there, check: test -e quiet}, It is quiet]
  - {key: idle, spec: Do nothing., attempts: 1}
  - {key: quitter, spec: Square the circle., attempts: 3}
  - {key: cut-off, spec: Lose the model., attempts: 3}
`))

		for key, reason := range map[string]string{
			"silent":  "without a report, after 2 reminders: It is all done.",
			"idle":    "no changes",
			"quitter": "gave up: Pi is transcendental.",
			"cut-off": agents.FailureText,
		} {
			task, worker := u.wantTask(key, work.Failed, 1)
			wantText(t, task.Reason, reason)
			wantText(t, r.stdout, reason)
			u.wantEnded(worker)
		}
		u.wantGit(before, "rev-parse", "main")

		silent, _ := u.wantTask("silent", work.Failed, 1)
		wantProofs(t, silent, work.Unmet, work.Unmet)
		if c := u.conversation("Keep silent"); c.Count("without calling verify_report") != 2 || c.Requests != 4 {
			t.Errorf("want two reminders in 4 requests, got %d requests with %q", c.Requests, c.User)
		}
		for marker, requests := range map[string]int{"Square the circle": 2, "Lose the model": 1} {
			if c := u.conversation(marker); c.Requests != requests {
				t.Errorf("the agent was pressed to go on: %q", c.User)
			}
		}
	})
}

func TestAgentUnavailable(t *testing.T) {
	forEachAgent(t, func(t *testing.T, u *agentUser, agent string) {
		plan := u.writeHome("plan.yaml", "{agent: "+agent+", checks: [test -s late], tasks: [{key: late, spec: Arrive late.}]}")
		installed := proc.Env(u.env)
		// Only orch and git, since the system's folders may hold an agent.
		bare, _, _ := strings.Cut(strings.TrimPrefix(installed.Get("PATH"), agents.Bin(t)+":"), ":")
		missing := installed.With("PATH=" + bare)
		loggedOut := installed.Without(func(name string) bool { return strings.HasSuffix(name, "_API_KEY") })
		loggedOut = loggedOut.With("CODEX_HOME=" + filepath.Dir(u.writeHome("logged-out/config.toml",
			u.must("cat", u.home+"/.codex/config.toml")+"requires_openai_auth = true\n")))
		hub := func() api.Hub { return decode[api.Hub](t, u.must("orch", "hub", "status", "--json")) }

		for problem, env := range map[string]proc.Env{"is not logged in": loggedOut, "needs the program": missing} {
			u.env = env
			wantText(t, u.orchExits(2, "run", plan).stderr, "agent "+agent+" "+problem)
			wantText(t, u.orchExits(0, "plan", "check", plan).stderr, "agent "+agent+" "+problem)
			u.wantGit("refs/heads/main\n", "for-each-ref", "--format=%(refname)")
			if _, err := os.Stat(filepath.Join(u.repo, ".git/orch")); err == nil || hub().Running {
				t.Fatalf("an agent that %s left a store or a hub", problem)
			}
		}

		u.env = missing
		u.must("orch", "dispatch", "--name", "first", "--command", "true", "--wait")
		before := hub()
		u.orchExits(2, "run", plan)

		u.env = installed
		u.model.Script("Arrive late", agents.Write("late", "here\n"), report(), endTurn)
		u.orchExits(0, "run", plan)
		u.wantTask("late", work.Promoted, 1)
		if now := hub(); !now.Running || now != before {
			t.Errorf("the hub is %+v, and was %+v", now, before)
		}
	})
}
