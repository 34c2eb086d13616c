package drivers_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"orch/e2e/agents"
	"orch/internal/agent"
)

// The gate allows a tool in place of a person. What the user has forbidden stays forbidden.
func TestClaudeKeepsTheUsersRules(t *testing.T) {
	r := newRig(t, agent.Claude)
	r.write(filepath.Join(r.home, ".claude/settings.json"), `{"permissions":{"deny":["Bash(touch:*)"],"ask":["Bash(ln:*)"]}}`)
	r.write(r.inTree(".claude/settings.json"), `{"permissions":{"deny":["Edit(locked.txt)"]}}`)
	r.Agent.Args = []string{
		"--settings", `{"permissions":{"deny":["Bash(mkdir:*)"]},"env":{"THEIRS":"kept"}}`,
		"--append-system-prompt", "Speak softly.",
		"--disallowedTools", "Skill",
	}
	r.model.Script("the job",
		agents.Shell("touch touched"),
		agents.Shell("mkdir made"),
		agents.Shell("ln -s a linked"),
		agents.Write("locked.txt", "x"),
		agents.Shell(`echo "$THEIRS" > theirs.txt`),
	)
	r.turn(r.start(), "the job")

	for _, name := range []string{"touched", "made", "linked", "locked.txt"} {
		if _, err := os.Lstat(r.inTree(name)); err == nil {
			t.Errorf("%s was created against a rule", name)
		}
	}
	r.wantFile(r.inTree("theirs.txt"), "kept\n")
	c := r.model.Await(t, "the job", 6)
	r.wantText("the system prompt", c.System, "Speak softly.")
	r.wantText("the system prompt", c.System, r.Briefing)
	if slices.Contains(c.Tools, "Skill") || slices.Contains(c.Tools, "Agent") {
		t.Errorf("the model was offered %q", c.Tools)
	}
}

// With no model named, Claude Code tries older ones after an error.
func TestClaudeKeepsANamedModel(t *testing.T) {
	for model, swaps := range map[string]bool{"": true, "claude-opus-5-6": false} {
		t.Run(model, func(t *testing.T) {
			r := newRig(t, agent.Claude)
			r.Agent.Model = model
			r.model.Script("the job", agents.Fail(400))
			r.must(r.start().Send(r.ctx(), "the job"))
			r.awaitTurn()
			if swapped := r.count(agent.Note, "Switched to") > 0; swapped != swaps {
				t.Errorf("swapped = %v", swapped)
			}
		})
	}
}
