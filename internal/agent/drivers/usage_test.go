package drivers_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/google/uuid"

	"orch/e2e/agents"
	"orch/internal/agent"
	"orch/internal/proc"
	"orch/internal/work"
)

func calls(u work.Usage) int { return int(u.InputTokens / agents.InputTokens) }

func (r *rig) usage() work.Usage {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.used
}

// wantSpent checks the tokens, and the cost of Claude Code's default model.
func (r *rig) wantSpent(replies int) {
	r.Helper()
	r.wantUsage(int64(replies))
	if cost := r.usage().CostUSD; cost != nil && math.Abs(*cost-float64(replies)*agents.ClaudeCostUSD) > 1e-9 {
		r.Errorf("cost = %v, want that of %d replies", *cost, replies)
	}
}

func (r *rig) awaitSpent(replies int) {
	r.Helper()
	for ctx := r.ctx(); calls(r.usage()) < replies; {
		if proc.Within(5*time.Millisecond, ctx.Done()) {
			r.Fatalf("usage = %+v, want that of %d replies", r.usage(), replies)
		}
	}
	r.wantSpent(replies)
}

// budget allows calls until that many have been told. It fails the test if the model has had one that was not.
func (r *rig) budget(most int) (refused <-chan struct{}) {
	ctx, refuse := context.WithCancel(context.Background())
	r.mu.Lock()
	defer r.mu.Unlock()
	r.proceed = func(used work.Usage) bool {
		if made := r.model.Requests(); made != calls(used) {
			r.Errorf("asked to proceed after %d calls, of which %d were told", made, calls(used))
		}
		if calls(used) >= most {
			refuse()
		}
		return calls(used) < most
	}
	return ctx.Done()
}

func (r *rig) await(what string, happened <-chan struct{}) {
	r.Helper()
	if !proc.Within(patience, happened) {
		r.Fatalf("%s did not come", what)
	}
}

// The model answers at once and never stops, with every kind of tool, asked about or not.
func TestBudgetIsNotOvershot(t *testing.T) {
	forBoth(t, func(r *rig) {
		greet := agents.Call("greet", `{"name":"Ada"}`)
		kinds := []agents.Step{
			agents.Builtin("no_such_tool", "{}"),
			greet,
			agents.Shell("true").And(greet, agents.Shell("false")),
			agents.Call("refuse", "{}"),
		}
		r.model.Script("the job", slices.Repeat(kinds, 100)...)
		// Each round is held after another kind, and resumes the one before.
		var conversation string
		for _, most := range []int{5, 10, 15, 20} {
			refused := r.budget(most)
			s := r.start()
			r.must(s.Send(r.ctx(), "the job"))
			r.await("a refusal", refused)
			proc.Within(150*time.Millisecond, s.Done()) // nothing shows a call that is not made, so leave time for one
			r.stop(s)
			if made := r.model.Requests(); made != most {
				r.Fatalf("a budget of %d calls allowed %d", most, made)
			}
			r.wantSpent(most)
			if conversation != "" && s.Conversation() != conversation {
				r.Fatal("the conversation was not resumed")
			}
			conversation = s.Conversation()
		}
		if got := len(r.model.Await(r, "the job", 20).Results); got != 29 {
			r.Errorf("the last call had the results of %d tools, want all 29", got)
		}
	})
}

func TestNoTurnWithoutBudget(t *testing.T) {
	forBoth(t, func(r *rig) {
		refused := r.budget(0)
		s := r.start()
		sent := make(chan struct{})
		go func() {
			defer close(sent)
			_ = s.Send(r.Context(), "the job") // Codex takes the prompt, and Claude Code does not
		}()
		r.await("a refusal", refused)
		r.stop(s)
		r.await("the end of Send", sent)
		if made := r.model.Requests(); made > 0 {
			r.Errorf("no budget allowed %d calls", made)
		}
	})
}

// An answer that comes after its turn was interrupted must not admit a call of the next.
func TestInterruptWhileHeld(t *testing.T) {
	forBoth(t, func(r *rig) {
		r.model.Script("the job", slices.Repeat([]agents.Step{agents.Call("greet", `{"name":"Ada"}`)}, 100)...)
		asked, answer := make(chan struct{}), make(chan struct{})
		r.proceed = func(used work.Usage) bool {
			if calls(used) == 1 {
				close(asked)
				<-answer
			}
			return true
		}
		s := r.start()
		r.must(s.Send(r.ctx(), "the job"))
		r.await("the question", asked)
		refused := r.budget(3)
		r.must(s.Interrupt(r.ctx()))
		r.awaitTurn()
		close(answer)
		r.must(s.Send(r.ctx(), "again"))
		r.await("a refusal", refused)
		r.stop(s)
		if made := r.model.Requests(); made != 3 {
			r.Errorf("a budget of 3 calls allowed %d", made)
		}
	})
}

func TestUsageAcrossLaunches(t *testing.T) {
	forBoth(t, func(r *rig) {
		// It outlasts any wait, but not the test.
		slow := agents.Shell("while [ -d " + work.ShellWord(r.Dir) + " ]; do sleep 0.2; done")
		greet := agents.Call("greet", `{"name":"Ada"}`)
		r.model.Script("the job", greet, agents.Say("one"), slow, greet, agents.Fail(http.StatusBadRequest), slow)
		kill := func(s agent.Session) {
			r.must(syscall.Kill(s.Process().PID, syscall.SIGKILL))
			r.stop(s)
		}

		s := r.start()
		r.turn(s, "the job")
		r.wantSpent(2)
		r.must(s.Send(r.ctx(), "slowly"))
		r.awaitSpent(3)
		r.must(s.Interrupt(r.ctx()))
		r.awaitTurn()
		r.wantSpent(3)
		r.must(s.Send(r.ctx(), "fail"))
		r.wantText("the failure", r.awaitTurn(), agents.FailureText)
		r.wantSpent(4)
		r.stop(s)

		s = r.start() // after a clean exit
		r.wantSpent(4)
		r.must(s.Send(r.ctx(), "slowly"))
		r.awaitSpent(5)
		kill(s)

		s = r.start()
		r.turn(s, "go on")
		r.wantSpent(6)
		r.stop(s)

		r.Conversation = uuid.NewString()
		s = r.start()
		r.turn(s, "the job")
		r.wantSpent(8)
		r.must(s.Send(r.ctx(), "slowly"))
		r.awaitSpent(9)
		kill(s)

		r.model.Script("the job")
		r.Conversation = ""
		r.turn(r.start(), "the job")
		r.wantSpent(10)
	})
}

func TestCompactionIsCounted(t *testing.T) {
	forBoth(t, func(r *rig) {
		// Either way, one reply's tokens are more than the conversation may hold.
		r.Env = r.Env.With("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE=0.05")
		r.Agent.Args = map[agent.Protocol][]string{agent.Codex: {"-c", "model_auto_compact_token_limit=500"}}[r.Agent.Protocol]
		greet := agents.Call("greet", `{"name":"Ada"}`)
		summary := agents.Say("<summary>the job</summary>")
		r.model.Script("the job", greet, greet, summary, summary, summary)
		r.budget(100)
		r.turn(r.start(), "the job")
		r.wantEntry(agent.Note, "compacted")
		r.wantSpent(r.model.Requests())
	})
}

func TestClaudeStopHookCannotOutrunBudget(t *testing.T) {
	r := newRig(t, agent.Claude)
	r.write(filepath.Join(r.home, ".claude/settings.json"), `{"hooks":{"Stop":[{"hooks":[{"type":"command","command":"echo go on >&2; exit 2"}]}]}}`)
	r.model.Script("the job")
	r.budget(3)
	r.turn(r.start(), "the job")
	r.wantSpent(3)
}

func TestClaudeIsInterruptedAfterACutReply(t *testing.T) {
	r := newRig(t, agent.Claude)
	r.model.Script("the job", agents.Say("It was a").CutShort(), agents.Hang())
	r.proceed = func(used work.Usage) bool { return calls(used) < 1 }
	r.turn(r.start(), "the job")
	r.wantSpent(1)
}

func TestCodexWithoutHooksIsInterrupted(t *testing.T) {
	r := newRig(t, agent.Codex)
	r.Agent.Args = []string{"-c", "features.hooks=false"}
	r.model.Script("the job", append(slices.Repeat([]agents.Step{agents.Builtin("no_such_tool", "{}")}, 100), agents.Hang())...)
	r.proceed = func(used work.Usage) bool { return calls(used) < 3 }
	r.turn(r.start(), "the job")
	r.wantEntry(agent.Note, "did not run orch's hooks")
	t.Logf("a budget of 3 calls allowed %d", r.model.Requests())
}

func TestCodexKeepsTheUsersHooks(t *testing.T) {
	r := newRig(t, agent.Codex)
	file := filepath.Join(r.home, ".codex/config.toml")
	config, err := os.ReadFile(file)
	r.must(err)
	hash := sha256.Sum256([]byte(`{"event_name":"pre_model_request","hooks":[{"async":false,"command":"echo x >>ran","timeout":30,"type":"command"}]}`))
	r.write(file, fmt.Sprintf(`%s
[hooks]
PreModelRequest = [{hooks = [{type = "command", command = "echo x >>ran", timeout = 30}]}]
state."%s:pre_model_request:0:0".trusted_hash = "sha256:%x"
`, config, file, hash))
	r.model.Script("the job", agents.Shell("true"))
	r.turn(r.start(), "the job")
	r.wantFile(r.inTree("ran"), "x\nx\n")
	r.wantSpent(2)
}

func TestLogin(t *testing.T) {
	t.Parallel()
	logIn := func(r *rig) { _, r.Env = agents.LogIn(r.T, string(r.Agent.Protocol), r.Env) }
	for _, c := range []struct {
		protocol agent.Protocol
		setUp    func(r *rig)
		login    string
		estimate bool
	}{
		{agent.Claude, func(*rig) {}, "API key from ANTHROPIC_API_KEY", false},
		{agent.Claude, logIn, "Claude Max subscription", true},
		{agent.Claude, func(r *rig) { logIn(r); r.Env = r.Env.With("ANTHROPIC_API_KEY=made-up") }, "API key from ANTHROPIC_API_KEY", false},
		{agent.Claude, func(r *rig) { r.Env = agents.Subscribe(r.Env) }, "Claude subscription from CLAUDE_CODE_OAUTH_TOKEN", true},
		{agent.Codex, func(*rig) {}, "provider scripted", false},
		{agent.Codex, logIn, "ChatGPT Plus subscription (user@example.com)", true},
	} {
		t.Run(c.login, func(t *testing.T) {
			r := newRig(t, c.protocol)
			c.setUp(r)
			r.model.Script("the job")
			s := r.start()
			if got, want := r.usage(), (work.Usage{Login: c.login, Estimate: c.estimate}); got != want {
				t.Errorf("at the start, usage = %+v, want %+v", got, want)
			}
			r.turn(s, "the job")
			r.wantUsage(1)
			if got := r.usage(); got.Login != c.login || got.Estimate != c.estimate {
				t.Errorf("after a turn, usage = %+v", got)
			}
		})
	}
}
