package drivers_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"orch/e2e/agents"
	"orch/internal/agent"
	"orch/internal/proc"
)

func TestCodexQuits(t *testing.T) {
	t.Parallel()
	for _, form := range []string{"native", "shell wrapper", "npm wrapper"} {
		t.Run(form, func(t *testing.T) {
			r := newRig(t, agent.Codex)
			switch form {
			case "shell wrapper":
				r.Agent.Command, r.Agent.Args = "sh", []string{"-c", `codex "$@"; exit`, "sh"}
			case "npm wrapper":
				node, err := exec.LookPath("node")
				if err != nil {
					t.Skip(err)
				}
				r.Agent.Command, r.Agent.Args = node, []string{filepath.Join(agents.Bin(t), "../node_modules/.bin/codex")}
			}
			r.model.Script("the job", agents.Call("greet", `{"name":"Cy"}`))
			s := r.start()
			r.turn(s, "the job")

			s.Quit()
			if !proc.Within(patience, s.Done()) {
				r.Fatal("Codex did not quit")
			}

			// A Codex that lived on behind its wrapper would still hold the thread.
			r.stop(s)
			s = r.start()
			r.turn(s, "go on")
			r.wantUsage(3)
			r.wantText("the resumed conversation", strings.Join(r.model.Await(r, "the job", 3).Results, ""), "Ahoy, Cy")
		})
	}
}

// The model's entry in Codex's catalogue brings this tool, and no setting takes it away.
func TestCodexMessageToUserWaitsForNobody(t *testing.T) {
	r := newRig(t, agent.Codex)
	r.model.Script("the job", agents.Builtin("send_message_to_user_async", `{"message":"Which colour?"}`), agents.Say("I chose teal."))
	r.turn(r.start(), "the job")

	c := r.model.Await(r, "the job", 2)
	r.wantText("the tool list", strings.Join(c.Tools, " "), "send_message_to_user_async")
	r.wantText("the tool's result", strings.Join(c.Results, ""), "accepted")
	r.wantEntry(agent.Text, "Which colour?")
	r.wantEntry(agent.Text, "I chose teal.")
}
