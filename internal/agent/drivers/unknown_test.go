package drivers_test

import (
	"testing"

	"orch/e2e/agents"
	"orch/internal/agent"
)

// A wrapper says what a later version might, before the real agent starts.
func TestUnknownFrameIsKept(t *testing.T) {
	forEach(t, []string{"claude", "codex", "gemini"}, func(r *rig) {
		const later = `for i in 1 2 3 4 5 6; do printf '{"type":"weather","method":"weather","sky":"%09000d"}\n' $i; done; exec "$0" "$@"`
		r.Agent.Command, r.Agent.Args = "sh", []string{"-c", later, r.Agent.Command}
		r.model.Script("the job", agents.Say("All finished."))
		r.turn(r.start(), "the job")

		r.wantEntry(agent.Text, "All finished.")
		r.wantEntry(agent.Note, agent.UnknownFrame+`{"type":"weather"`)
		if n := r.count(agent.Note, "… (9046 bytes)"); n != 3 {
			r.Errorf("the transcript has %d of them cut short, want the first 3", n)
		}
	})
}
