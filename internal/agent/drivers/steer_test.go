package drivers_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"orch/e2e/agents"
	"orch/internal/agent"
)

// steer calls Steer in the background.
func (r *rig) steer(s agent.Session, text string) <-chan error {
	result, ctx := make(chan error, 1), r.ctx()
	go func() { result <- s.(agent.Steerer).Steer(ctx, text) }()
	return result
}

// forSteerers runs a test for each agent that is said to take mail during a turn.
func forSteerers(t *testing.T, test func(r *rig)) {
	forAble(t, func(a agent.Abilities) bool { return a.Steers }, test)
}

func TestSteer(t *testing.T) {
	var long strings.Builder
	for i := 0; long.Len() < 33<<10; i++ {
		fmt.Fprintf(&long, "line %d of the mail 🦀.\n", i)
	}
	for name, test := range map[string]struct {
		tool agents.Step
		text string
	}{
		"after a command":      {agents.Shell("true"), "/clear and read @notes.txt now"},
		"after a failing tool": {agents.Call("refuse", "{}"), "/clear and read @notes.txt now"},
		"long":                 {agents.Call("greet", `{"name":"Di"}`), long.String()},
	} {
		t.Run(name, func(t *testing.T) {
			forSteerers(t, func(r *rig) {
				r.write(r.inTree("notes.txt"), "not for the prompt")
				// Nothing tells when Steer has begun to wait, so the turn offers it many boundaries.
				var steps []agents.Step
				for range 8 {
					steps = append(steps, test.tool)
				}
				r.model.Script("the job", steps...)
				s := r.start()
				r.must(s.Send(r.ctx(), "the job"))
				r.must(<-r.steer(s, test.text))
				r.awaitTurn()

				c := r.model.Await(r, "the job", 9)
				for line := range strings.Lines(test.text) {
					if n := strings.Count(c.Told(), strings.TrimSpace(line)); n != 1 {
						r.Fatalf("the model saw %q %d times, want once", line, n)
					}
				}
				if c.ID != "" && c.ID != s.Conversation() || c.Requests != 9 || strings.Contains(c.Told(), "not for the prompt") && r.Agent.BuiltIn != "codebuddy" {
					r.Errorf("the text was obeyed, or made a turn: %d requests in %s", c.Requests, c.ID)
				}
			})
		})
	}
}

// However a turn ends, the model has the text if and only if Steer says so.
func TestSteerAsTheTurnEnds(t *testing.T) {
	forSteerers(t, func(r *rig) {
		said, failed := make(chan struct{}), make(chan struct{})
		s := r.start()
		wantTruth := func(text string, err error) {
			r.Helper()
			r.turn(s, "go on")
			n := strings.Count(r.model.Await(r, "the job", 1).Told(), text)
			r.Logf("%s: %v", text, err)
			if n > 1 || (n == 1) != (err == nil) || len(r.turns) > 0 {
				r.Errorf("Steer(%q) = %v, but the model saw it %d times, and %d more turns ended", text, err, n, len(r.turns))
			}
		}
		for _, end := range []struct {
			text string
			step agents.Step
			do   func()
		}{
			{"mail at the last word", agents.Say("bye").After(said), func() { close(said) }},
			{"mail at a failure", agents.Fail(http.StatusBadRequest).After(failed), func() { close(failed) }},
			{"mail at an interrupt", agents.Shell("sleep 600"), func() { r.must(s.Interrupt(r.ctx())) }},
		} {
			r.stop(s)
			r.Conversation = ""
			r.model.Script("the job", end.step)
			before := len(r.model.Conversations("the job"))
			s = r.start()
			r.must(s.Send(r.ctx(), "the job"))
			for len(r.model.Conversations("the job")) == before {
				time.Sleep(10 * time.Millisecond)
			}
			time.Sleep(time.Second)
			result := r.steer(s, end.text)
			time.Sleep(time.Second)
			end.do()
			r.awaitTurn()
			wantTruth(end.text, <-result)
		}
		err := <-r.steer(s, "mail with no turn")
		if err == nil {
			r.Error("Steer succeeded with no turn")
		}
		wantTruth("mail with no turn", err)
	})
}
