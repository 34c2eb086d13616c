package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"orch/e2e/agents"
	"orch/internal/plan"
	"orch/internal/work"
)

// A project whose build and test need only a shell.
const (
	buildScript = "mkdir -p out && cp greet.sh out/greet && chmod +x out/greet\n"
	testScript  = `sh build.sh
said=$(out/greet)
[ "$said" = hello ] && echo PASS || { echo "FAIL: it said $said"; exit 1; }
`
)

func TestAgentRepairsFalseDone(t *testing.T) {
	forEachAgent(t, func(t *testing.T, u *agentUser, agent string) {
		u.write("build.sh", buildScript)
		u.write("test.sh", testScript)
		u.write(".gitignore", "out/\n")
		u.commit()
		u.writeHome(".claude/settings.json", `{"theme": "dark"}`)
		readSettings := func() string { return u.must("cat", u.home+"/.claude/settings.json", u.home+"/.codex/config.toml") }
		settings := readSettings()
		u.model.Script("Write greet.sh",
			agents.Write("greet.sh", "#!/bin/sh\necho goodbye\n"),
			agents.Shell("sh test.sh"),
			report(1, 2), endTurn,
			agents.Shell(`printf '#!/bin/sh\necho hello\n' > greet.sh && sh test.sh`),
			report(1, 2), endTurn,
		)

		r := u.orchExits(0, "run", "--agent", agent, u.writeHome("plan.yaml", `
tasks:
  - key: greet
    title: Add a greeting
    spec: Write greet.sh, which greets.
    acceptance_criteria:
      - {text: It says hello, check: sh test.sh}
      - It is polite
`))

		task, worker := u.wantTask("greet", work.Promoted, 2)
		u.wantEnded(worker)
		wantProofs(t, task, work.Verified, work.Claimed)
		wantUsage(t, worker, agent, 7)
		cost := "cost unknown\n"
		if agent == "claude" {
			cost = work.Dollars(7*agents.ClaudeCostUSD) + "\n"
		}
		wantText(t, r.stdout, "Landed on main", "checks passed, 1 verified, 1 claimed, 2 attempts", usageLine(7)+cost)

		c := u.conversation("Write greet.sh")
		wantText(t, strings.Join(c.User, "\n"), "orch/greet", "1. It says hello", "2. It is polite")
		wantText(t, lastPrompt(c), "Attempt 2 of 3", "FAIL: it said goodbye")
		wantText(t, strings.Join(c.Results, "\n"), "FAIL: it said goodbye", "PASS")
		wantText(t, c.System, "verify_report")
		tools := slices.DeleteFunc(slices.Clone(c.Tools), func(name string) bool { return !strings.HasPrefix(name, "mcp__") })
		if !slices.Equal(tools, []string{"mcp__orch__ask", "mcp__orch__msg_send", "mcp__orch__verify_report"}) {
			t.Errorf("the agent was offered %q", tools)
		}

		u.wantGit("#!/bin/sh\necho hello\n", "show", "main:greet.sh")
		u.wantGit("greet.sh\n", "diff", "--name-only", worker.Base, "main")
		u.wantGit("", "status", "--porcelain", "--ignored")
		u.awaitOutput(`"state":"pruned"`, "worker", "show", worker.Session, "--json") // so it left nothing but ignored files
		wantText(t, u.must("git", "log", "main"), "Add a greeting", "Orch-Task: greet", "Orch-Agent: "+agent)
		if now := readSettings(); now != settings {
			t.Errorf("the user's settings changed from\n%s\nto\n%s", settings, now)
		}
	})
}

func TestAgentBuildsOnAnother(t *testing.T) {
	u := newAgentUser(t)
	u.model.Script("Write the word", agents.Write("word", "orchard\n"), report(), endTurn)
	u.model.Script("Shout the word", agents.Shell("tr a-z A-Z < word > shout"), report(), endTurn)

	r := u.orchExits(0, "run", u.writeHome("plan.yaml", `
checks: [test -s word]
tasks:
  - {key: shout, agent: claude, spec: Shout the word., needs: [word]}
  - {key: word, agent: codex, spec: Write the word.}
`))

	u.wantGit("ORCHARD\n", "show", "main:shout")
	_, first := u.wantTask("word", work.Promoted, 1)
	_, second := u.wantTask("shout", work.Promoted, 1)
	wantUsage(t, first, "codex", 3)
	wantUsage(t, second, "claude", 3)
	wantText(t, r.stdout, usageLine(6)+work.Dollars(3*agents.ClaudeCostUSD)+" plus an unknown cost for 1 worker")
}

// A wave manifest has no checks, so its work waits for the user.
func TestAgentWaveManifest(t *testing.T) {
	u := newAgentUser(t)
	u.model.Script("Write the notes", agents.Write("notes", "a note\n"), report(), endTurn)
	before := u.must("git", "rev-parse", "main")

	r := u.orchExits(0, "run", u.writeHome("wave.json",
		`{"objective": "Take notes", "tasks": [{"key": "notes", "title": "Add notes", "spec": "Write the notes."}]}`))

	wantText(t, r.stdout, "Not landed", "unchecked", "Next: orch worktree promote notes")
	if task, _ := u.wantTask("notes", work.Accepted, 1); task.Checked {
		t.Error("the task counts as checked")
	}
	u.wantGit(before, "rev-parse", "main")
	wantText(t, lastPrompt(u.conversation("Write the notes")), "Add notes")

	u.must("orch", "worktree", "promote", "notes")
	u.wantTask("notes", work.Promoted, 1)
	u.wantGit("a note\n", "show", "main:notes")
}

func TestAgentGetsSpecVerbatim(t *testing.T) {
	forEachAgent(t, func(t *testing.T, u *agentUser, agent string) {
		marker := filepath.Join(u.home, "marker")
		lines := fmt.Sprintf("\"double\" 'single' `touch %s` $(touch %[1]s) \\n 🦀\n\n/clear\n@README.md\t \r\n", marker)
		spec := "--the long job\n" + strings.Repeat(lines, 300_000/len(lines)+1) + ";"
		manifest, err := json.Marshal(plan.Plan{Tasks: []plan.Task{{Key: "long", Spec: spec, ReadOnly: true}}})
		if err != nil {
			t.Fatal(err)
		}
		u.model.Script("--the long job", report(), endTurn)

		u.orchExits(0, "run", "--agent", agent, u.writeHome("plan.json", string(manifest)))

		if got := lastPrompt(u.conversation("--the long job")); strings.Count(got, spec) != 1 {
			t.Errorf("the spec of %d bytes is not whole in the prompt of %d: %.2000q", len(spec), len(got), got)
		}
		if _, err := os.Stat(marker); err == nil {
			t.Error("a shell ran the spec")
		}
	})
}

func TestAgentVariant(t *testing.T) {
	forEachAgent(t, func(t *testing.T, u *agentUser, agent string) {
		model := map[string]string{"claude": "claude-sonnet-4-6", "codex": "gpt-5.5"}[agent]
		u.writeHome("elsewhere/orch/config.yaml", fmt.Sprintf("agents:\n  thrifty: {driver: %s, model: %s, env: {INK: blue}}\n", agent, model))
		u.env = append(u.env, "XDG_CONFIG_HOME="+filepath.Join(u.home, "elsewhere"))
		u.model.Script("Name the ink", agents.Shell(`echo "$INK" > ink`), report(), endTurn)

		u.orchExits(0, "run", u.writeHome("plan.yaml", "{agent: thrifty, checks: [test -s ink], tasks: [{key: ink, spec: Name the ink.}]}"))

		u.wantGit("blue\n", "show", "main:ink")
		wantText(t, u.must("git", "log", "main"), "Orch-Agent: thrifty")
		if got := u.conversation("Name the ink").Model; got != model {
			t.Errorf("the model is %q, want %q", got, model)
		}
	})
}
