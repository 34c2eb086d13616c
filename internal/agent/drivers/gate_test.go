package drivers_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"orch/e2e/agents"
	"orch/internal/agent"
	"orch/internal/toolgate"
)

// heard is all that the model was told, by tools or otherwise.
func heard(c agents.Conversation) string { return c.Told() + strings.Join(c.Results, "\n") }

func TestGateHoldsAfterAResume(t *testing.T) {
	forEvery(t, func(r *rig) {
		outside, scratch := r.TempDir(), filepath.Join(r.Env.Get("TMPDIR"), "scratch")
		r.Gate = toolgate.Gate{Tree: r.Dir, Temp: r.Env.Get("TMPDIR"), Only: []string{"touch"}}
		r.must(os.Symlink(outside, r.inTree("link")))
		r.write(r.inTree("notes"), "for nobody\n")
		r.model.Script("the job",
			agents.Say("Ready."),
			agents.Write("link/a", "x\n"), agents.Write(scratch, "x\n"),
			agents.Shell("cat notes"), agents.Shell("mkdir refused"), agents.Shell("touch allowed"),
		)
		s := r.start()
		r.turn(s, "the job")
		r.stop(s)
		r.turn(r.start(), "go on")

		r.wantFile(filepath.Join(outside, "a"), "")
		if _, err := os.Stat(r.inTree("refused")); err == nil {
			r.Error("a command ran that the gate refused")
		}
		_, err := os.Stat(r.inTree("allowed"))
		r.must(err)
		told := heard(r.model.Await(r, "the job", 7))
		if r.Agent.BuiltIn != "gemini" { // whose own tools edit nothing outside the tree
			r.wantFile(scratch, "x\n")
			r.wantText("the conversation", told, "Make the change under "+r.Dir)
		}
		r.wantText("the conversation", told, "This task may run only these commands")
		if strings.Contains(told, "for nobody") && r.Agent.BuiltIn != "gemini" { // which runs those unasked
			r.Error("a command that only reads ran without the gate's leave")
		}
	})
}

func TestCodexGateSeesWhereAFileMovesTo(t *testing.T) {
	r := newRig(t, agent.Codex)
	r.Gate = toolgate.Gate{Tree: r.Dir, Scope: []string{"src"}}
	r.write(r.inTree("src/a"), "x\n")
	r.model.Script("the job", agents.Move("src/a", "b", "x"), agents.Move("src/a", "src/c", "x"))
	r.turn(r.start(), "the job")

	r.wantFile(r.inTree("b"), "")
	r.wantFile(r.inTree("src/c"), "x\n")
	r.wantText("the conversation", heard(r.model.Await(r, "the job", 3)), "b is outside this task's scope")
}
