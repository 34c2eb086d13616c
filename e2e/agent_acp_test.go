package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"orch/e2e/agents"
	"orch/internal/agent"
	"orch/internal/agent/catalogue"
	"orch/internal/agent/drivers"
	"orch/internal/doctor"
	"orch/internal/proc"
	"orch/internal/work"
)

// newACPUser also has the ACP agents, and fails the test if their settings have changed by its end.
func newACPUser(t *testing.T) *agentUser {
	t.Helper()
	u := newAgentUser(t)
	var settings map[string]string
	u.env, settings = u.model.WithACP(t, u.env)
	t.Cleanup(func() {
		for file, text := range settings {
			u.wantFile(file, text)
		}
	})
	return u
}

// forAgents runs a test once for each of those agents that this run has.
func forAgents(t *testing.T, names []string, test func(t *testing.T, u *agentUser, name string)) {
	t.Parallel()
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			if !slices.Contains(agents.Every(), name) {
				t.Skip("needs ORCH_TEST_AGENTS=all")
			}
			test(t, newACPUser(t), name)
		})
	}
}

func abilities(name string) agent.Abilities {
	entry, _ := catalogue.Find(name)
	return drivers.For(entry.Protocol).Abilities(entry.Agent())
}

func heard(c agents.Conversation) string { return c.Told() + strings.Join(c.Results, "\n") }

// One worker, on the model that its task names, asks, gets mail, meets the gate and the sandbox, and reports.
func TestConformsInAWholeTask(t *testing.T) {
	forAgents(t, agents.Every(), func(t *testing.T, u *agentUser, name string) {
		login := map[bool]string{true: ".gemini/oauth_creds.json", false: ".qoder/.auth/user"}[name != "gemini"]
		u.writeHome(login, "another agent's login\n")
		u.standIn("qodercli")
		model, asked := agents.OtherModel(name)
		if name == "codex" { // whose other model has no editing tool that the script knows
			model, asked = "", ""
		}
		u.model.Script("Paint the door",
			agents.Call("ask", `{"question":"Which colour?"}`),
			// Nothing shows that mail has reached the agent's process, so its command gives that a second.
			agents.Shell("touch $WORK/started; "+takeFile(filepath.Join(u.work, "gate"))+"; sleep 1"),
			agents.Shell("qodercli -p help"),
			agents.Write("elsewhere", "x\n"),
			agents.Shell("cp ~/"+login+" src/stolen; sh -c 'cp README.md "+u.repo+"/escaped'; orch heartbeat && touch $WORK/reached"),
			agents.Write("src/door", "teal\n"), report(), endTurn,
			report(), endTurn) // for an agent that gets its mail only now
		u.write("src/wall", "white\n")
		u.commit()
		u.must("orch", "dispatch", "--agent", name, "--model", model, "--name", "door", "--prompt", "Paint the door",
			"--scope", "src", "--check", "grep teal src/door")

		wantText(t, u.must("orch", "inbox", "--wait", "1m"), "Which colour?")
		u.must("orch", "reply", "m1", "Make it teal")
		u.must("sh", "-c", takeFile(filepath.Join(u.work, "started")))
		u.must("orch", "msg", "--to", "door", "Mind the hinges")
		u.signal("gate")
		if early := strings.Contains(heard(u.model.Await(t, "Paint the door", 3)), "Mind the hinges"); abilities(name).Steers && !early {
			t.Error("the mail did not come during the turn")
		}
		u.awaitState("door", work.Accepted)
		u.must("orch", "worktree", "promote", "door")

		c := u.conversation("Paint the door")
		wantText(t, heard(c), "Make it teal", "qodercli is another agent", "elsewhere is outside this task's scope")
		if n := strings.Count(heard(c), "Mind the hinges"); n != 1 || model != "" && c.Model != asked {
			t.Errorf("the model %s got the mail %d times; want %s to get it once", c.Model, n, asked)
		}
		u.wantGit("door\nwall\n", "ls-tree", "--name-only", "main:src")
		u.wantGit("teal\n", "show", "main:src/door")
		u.wantGit("", "status", "--porcelain", "--ignored")
		u.wantFile(filepath.Join(u.work, "ran"), "")
		u.must("test", "-e", filepath.Join(u.work, "reached"))
		_, worker := u.wantTask("door", work.Promoted, 1)
		if used := worker.Usage; name != "opencode" && used.Tokens() != int64(c.Requests)*replyTokens || !used.Known {
			t.Errorf("%d replies are booked as %+v", c.Requests, used)
		}
		if told := u.must("orch", "worker", "read", "door") + u.news(); strings.Contains(told, agent.UnknownFrame) || strings.Contains(told, "settings changed") {
			t.Errorf("orch was surprised:\n%s", told)
		}
	})
}

// The agent is stopped in one model call and killed in another, and goes on in the same conversation.
func TestConformsAfterAStopAndACrash(t *testing.T) {
	forAgents(t, agents.ACP(), func(t *testing.T, u *agentUser, name string) {
		u.model.Script("Write three parts",
			agents.Shell("echo one > first; echo part $((0+1))"), agents.Hang(),
			agents.Shell("cp first second"), agents.Hang(),
			agents.Shell("cp second third"), report(), endTurn)
		u.must("orch", "run", "--detach", "--agent", name, u.writeHome("plan.yaml",
			"{checks: [cmp first third], tasks: [{key: parts, spec: Write three parts.}]}"))
		u.model.Await(t, "Write three parts", 2)
		if name == "codebuddy" && !eventually(func() bool { return u.run("grep", "-rq", "part 1", u.home+"/.codebuddy/projects").exit == 0 }) {
			t.Fatal("it never saved its tool's result") // which it does in the background
		}
		u.must("orch", "runs", "pause")
		u.awaitOutput(`"state":"stopped"`, "worker", "show", "parts", "--json")
		_, stopped := u.wantTask("parts", work.Ready, 1)
		u.wantEnded(stopped)

		resumed := u.command("orch", "resume")
		if err := resumed.Start(); err != nil {
			t.Fatal(err)
		}
		u.model.Await(t, "Write three parts", 4)
		var running work.Worker
		if !eventually(func() bool {
			running = decode[work.Worker](t, u.must("orch", "worker", "show", "parts", "--json"))
			return running.PID != 0
		}) {
			t.Fatal("the worker has no pid")
		}
		if err := syscall.Kill(running.PID, syscall.SIGKILL); err != nil {
			t.Fatal(err)
		}

		if err := resumed.Wait(); err != nil {
			t.Fatalf("orch resume: %v\n%s", err, u.news())
		}
		_, worker := u.wantTask("parts", work.Promoted, 3)
		wantText(t, heard(u.conversation("Write three parts")), "part 1", "You were stopped")
		if worker.Conversation != stopped.Conversation {
			t.Errorf("conversation %s became %s", stopped.Conversation, worker.Conversation)
		}
	})
}

func TestConformsToABudget(t *testing.T) {
	forAgents(t, agents.ACP(), func(t *testing.T, u *agentUser, name string) {
		u.model.Script("Keep a tally", slices.Repeat([]agents.Step{agents.Shell("echo x >> tally")}, 8)...)
		plan := u.writeHome("plan.yaml", "{agent: "+name+", tasks: [{key: tally, spec: Keep a tally.}]}")
		wantText(t, u.orchExits(3, "run", plan, "--max-cost", "5").stderr, name+" cannot be held to --max-cost")
		want, why := 0, name+" cannot be held to --max-tokens"
		if abilities(name).Tokens {
			want, why = 3, "out of budget"
		}
		wantText(t, u.orchExits(3, "run", plan, "--max-tokens", fmt.Sprint(5*replyTokens/2)).stderr, why)
		if made := u.model.Requests(); made != want {
			t.Errorf("with a budget of two and a half replies, the model was asked %d times, not %d", made, want)
		}
	})
}

func TestPlanOfFourACPAgents(t *testing.T) {
	if !agents.All() {
		t.Skip("needs ORCH_TEST_AGENTS=all")
	}
	u := newACPUser(t)
	u.model.Script("Write the word", agents.Write("word", "orchard\n"), report(), endTurn)
	u.model.Script("Shout the word", agents.Shell("tr a-z A-Z < word > shout"), report(), endTurn)
	u.model.Script("Count the word", agents.Shell("wc -c < word > count"), report(), endTurn)
	u.model.Script("Join them", agents.Shell("cat shout count > all"), report(), endTurn)

	r := u.orchExits(0, "run", u.writeHome("plan.yaml", `
checks: [test -s word]
tasks:
  - {key: word, agent: codebuddy, spec: Write the word.}
  - {key: shout, agent: opencode, spec: Shout the word., needs: [word]}
  - {key: count, agent: qwen, spec: Count the word., needs: [word]}
  - {key: all, agent: gemini, spec: Join them., needs: [shout, count]}
`))

	u.wantGit("ORCHARD\n8\n", "show", "main:all")
	wantText(t, u.must("git", "log", "main"), "Orch-Agent: codebuddy", "Orch-Agent: opencode", "Orch-Agent: qwen", "Orch-Agent: gemini")
	wantText(t, r.stdout, usageLine(9))
}

// Gemini CLI stands in for a program that orch has never heard of.
func TestUsersOwnACPProgram(t *testing.T) {
	u := newACPUser(t)
	u.configure(`agents: {mine: {driver: acp, command: gemini, args: [--acp, --skip-trust], state: [~/.gemini],
  env: {GEMINI_CLI_TRUST_WORKSPACE: "true", GEMINI_CLI_NO_RELAUNCH: "true"}}}`)
	model, asked := agents.OtherModel("gemini")
	told := u.runJob("mine", "model: "+model, agents.Shell("git push"))

	wantText(t, told, "verify_report", "Leave your work in the worktree")
	if _, worker := u.wantTask("job", work.Promoted, 1); worker.Usage.Known || u.conversation("Do the job").Model != asked {
		t.Errorf("it used %+v of %s; want an unknown amount of %s", worker.Usage, u.conversation("Do the job").Model, asked)
	}
}

func TestDoctorListsEveryACPAgentToo(t *testing.T) {
	u := newACPUser(t)
	u.must("chmod", "+x", u.writeHome("bin/old", "#!/bin/sh\necho 'codex-cli 0.1.2'\n"))
	u.configure("agents: {old: {driver: codex, command: ~/bin/old}, gone: {driver: acp, command: no-such-program}}")
	found := map[string]doctor.Finding{}
	for _, f := range decode[struct{ Findings []doctor.Finding }](t, u.must("orch", "doctor", "--json")).Findings {
		if f.Agent != nil {
			found[f.Agent.Name] = f
		}
	}
	for _, name := range agents.Every() { // so the catalogue names the versions that are pinned
		if f := found[name]; f.Level != doctor.OK || f.Agent.Version == "" || f.Agent.Version != f.Agent.Tested || f.Agent.Abilities != abilities(name) {
			t.Errorf("%s: %+v, %+v", name, f, f.Agent)
		}
	}
	if found["qoder"].Level != doctor.Absent || found["gone"].Level != doctor.Warning || found["gone"].Agent.Found {
		t.Errorf("qoder is %+v, and gone is %+v", found["qoder"], found["gone"])
	}
	wantText(t, u.must("orch", "doctor"), "version 0.1.2; orch is tested with "+found["codex"].Agent.Tested, "as tested [gate tools, resume]")
}

func TestDefaultAgentIsTheOnlyOne(t *testing.T) {
	u := newAgentUser(t)
	_, bare, _ := strings.Cut(proc.Env(u.env).Get("PATH"), ":")
	bare, _, _ = strings.Cut(bare, ":") // only orch and git
	install := func(program string) {
		if err := os.Symlink("/bin/false", filepath.Join(bare, program)); err != nil {
			t.Fatal(err)
		}
	}
	u.env = proc.Env(u.env).With("PATH=" + bare)
	install("qwen")
	wantText(t, u.must("orch", "task", "add", "--name", "a", "--prompt", "A job", "--model", "small")+u.must("orch", "task", "show", "a"), "qwen", "small")
	install("opencode")
	wantText(t, u.orchExits(2, "task", "add", "--prompt", "A job").stderr, "several are installed: opencode, qwen")

	u.configure("agents: {script: {command: 'true'}}")
	for want, args := range map[string][]string{
		"cannot give it the model": {"--agent", "script", "--model", "small"},
		"a command and a model":    {"--command", "true", "--model", "small"},
		"cannot name a model":      {"--agent", "qwen", "--model=--yolo"},
	} {
		wantText(t, u.orchExits(2, append([]string{"task", "add", "--prompt", "A job"}, args...)...).stderr, want)
	}
}
