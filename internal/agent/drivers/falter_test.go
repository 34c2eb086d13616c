package drivers_test

import (
	"slices"
	"testing"

	"orch/e2e/agents"
)

func TestAModelsFailureIsToldFromItsProviders(t *testing.T) {
	t.Parallel()
	for name, step := range map[string]agents.Step{
		"output": agents.Say("It was a").CutShort(), "context": agents.Overflow(), "refusal": agents.Say("No").Refusing(), "provider": agents.Fail(400),
	} {
		t.Run(name, func(t *testing.T) {
			forBoth(t, func(r *rig) {
				r.model.Script("the job", slices.Repeat([]agents.Step{step}, 20)...)
				r.must(r.start().Send(r.ctx(), "the job"))
				if failure := r.awaitTurn(); failure == "" || r.faltered == (name == "provider") {
					r.Errorf("the turn ended with %q, and faltered: %v", failure, r.faltered)
				}
			})
		})
	}
}
