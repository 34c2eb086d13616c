package drivers_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"orch/e2e/agents"
	"orch/internal/agent"
	"orch/internal/fault"
	"orch/internal/proc"
	"orch/internal/toolgate"
	"orch/internal/work"
)

// Each kind of tool is held until the budget has answered, however long that takes.
func TestMeteredAgentWaitsForItsBudget(t *testing.T) {
	forAble(t, func(a agent.Abilities) bool { return a.Tokens }, func(r *rig) {
		r.model.Script("the job", slices.Repeat([]agents.Step{
			agents.Shell("true"), agents.Call("greet", `{"name":"Ada"}`), agents.Write("a", "a\n"), agents.Shell("ls"),
		}, 10)...)
		refused := r.budget(4)
		within := r.proceed
		r.proceed = func(used work.Usage) bool {
			time.Sleep(200 * time.Millisecond) // a slow hub, which the agent would outrun
			return within(used)
		}
		s := r.start()
		r.must(s.Send(r.ctx(), "the job"))
		r.await("a refusal", refused)
		proc.Within(500*time.Millisecond, s.Done()) // nothing shows a call that is not made, so leave time for one
		r.stop(s)
		if made := r.model.Requests(); made != 4 {
			r.Errorf("a budget of 4 calls allowed %d", made)
		}
		r.wantUsage(4)
	})
}

func TestACPAgentIsLoggedOut(t *testing.T) {
	forEach(t, slices.DeleteFunc(agents.ACP(), func(name string) bool { return name == "opencode" }), func(r *rig) { // it needs no login
		r.Env = r.Env.Without(func(name string) bool { return strings.HasSuffix(name, "_API_KEY") })
		_, err := r.driver.Start(r.ctx(), r.Launch, r)
		if !fault.Is(err, fault.AgentLoggedOut) {
			r.Fatalf("Start = %v, want it logged out", err)
		}
		r.wantText("the next step", fault.From(err).Next, "log in")
	})
}

// An agent may leave the name to its provider, but must not go on with another model.
func TestUnknownModelIsNotSwapped(t *testing.T) {
	forEach(t, agents.ACP(), func(r *rig) {
		r.Agent.Model = "no-such-model"
		r.model.Script("the job")
		s, err := r.driver.Start(r.ctx(), r.Launch, r)
		if err != nil {
			r.wantText("the error", err.Error(), `will not use the model "no-such-model"`)
			return
		}
		defer r.stop(s)
		r.must(s.Send(r.ctx(), "the job"))
		if r.awaitTurn() == "" && r.model.Await(r, "the job", 1).Model != r.Agent.Model {
			r.Errorf("it used %s", r.model.Await(r, "the job", 1).Model)
		}
	})
}

func TestACPAgentKeepsTheUsersDenial(t *testing.T) {
	forEach(t, slices.DeleteFunc(agents.ACP(), func(name string) bool { return name == "opencode" }), func(r *rig) { // which has a test of its own
		if name := r.Agent.BuiltIn; name == "gemini" {
			r.write(filepath.Join(r.home, ".gemini/policies/mine.toml"),
				"[[rule]]\ntoolName = \"run_shell_command\"\ncommandPrefix = \"mkdir\"\ndecision = \"deny\"\npriority = 100\n")
		} else {
			file := filepath.Join(r.home, "."+name, "settings.json")
			r.write(file, `{"permissions":{"deny":["Bash(mkdir *)"]},`+r.settings[file][1:])
		}
		r.model.Script("the job", agents.Shell("touch allowed"), agents.Shell("mkdir denied"))
		r.turn(r.start(), "the job")
		r.wantExisting(map[string]bool{"allowed": true, "denied": false})
	})
}

func (r *rig) wantExisting(files map[string]bool) {
	r.Helper()
	for file, want := range files {
		if _, err := os.Stat(r.inTree(file)); (err == nil) != want {
			r.Errorf("that %s exists should be %t: %v", file, want, err)
		}
	}
}

func TestOpenCodeKeepsTheUsersDenials(t *testing.T) {
	if !agents.All() {
		t.Skip("needs ORCH_TEST_AGENTS=all")
	}
	t.Parallel()
	const theirs = `{"bash":{"touch denied":"deny","mkdir *":"allow"},"edit":{"*kept":"deny"}}`
	for name, settings := range map[string]struct{ file, variable string }{
		"a project's":   {file: `{"permission":` + theirs + `}`},
		"an agent's":    {file: `{"permission":"allow","agent":{"build":{"permission":` + theirs + `}}}`},
		"in a variable": {file: `{}`, variable: `{"permission":` + theirs + `}`},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "opencode")
			r.write(r.inTree("opencode.json"), settings.file)
			r.Env = r.Env.With("OPENCODE_CONFIG_CONTENT=" + settings.variable)
			r.Gate = toolgate.Gate{Tree: r.Dir, Only: []string{"touch"}}
			r.model.Script("the job", agents.Shell("touch denied"), agents.Write("kept", "x\n"), agents.Shell("mkdir ungated"), agents.Shell("touch allowed"))
			r.turn(r.start(), "the job")
			r.wantExisting(map[string]bool{"denied": false, "kept": false, "ungated": false, "allowed": true})
		})
	}
}

// It outlasts the minute after which an MCP client gives up by default, so it runs only with every agent.
func TestToolMayBlock(t *testing.T) {
	if !agents.All() || os.Getenv("ORCH_TEST_SLOW") == "" {
		t.Skip("needs ORCH_TEST_AGENTS=all and ORCH_TEST_SLOW=1")
	}
	forEach(t, agents.ACP(), func(r *rig) {
		r.Tools.Env["DELAY"] = "65s"
		r.model.Script("the job", agents.Call("greet", `{"name":"Ada"}`))
		r.must(r.start().Send(r.ctx(), "the job"))
		<-r.turns
		r.wantEntry(agent.Result, "Ahoy, Ada")
	})
}
