package drivers_test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/uuid"

	"orch/e2e/agents"
	"orch/internal/agent"
	"orch/internal/fault"
	"orch/internal/proc"
)

var unwantedTool = regexp.MustCompile(`(?i)agent|^task$|workflow|worktree|cron|goal|sleep|user_input`)

func TestWork(t *testing.T) {
	forEvery(t, func(r *rig) {
		claudeSettings, codexConfig := filepath.Join(r.home, ".claude/settings.json"), filepath.Join(r.home, ".codex/config.toml")
		r.write(claudeSettings, "{}")
		codexBefore, err := os.ReadFile(codexConfig)
		r.must(err)
		r.write(r.inTree("notes.txt"), "not for the prompt")
		r.Env = r.Env.With("TASK_TOKEN=sesame")
		r.Env = r.Env.With("ENABLE_TOOL_SEARCH=false") // so that Claude Code lists every tool it has
		r.model.Script("the job",
			agents.Shell(`echo "$TASK_TOKEN" | tee 'shell.txt'; echo "$PATH" > path.txt`),
			agents.Write("sub/edit.txt", "one\ntwo\n"),
			agents.Call("greet", `{"name":"Ada"}`),
			agents.Say("All finished."),
		)
		first := "--help with the job\n/clear\n@notes.txt \"é\" <&> \\n\u2028\n" + strings.Repeat("0123456789 🦀\n", 20_000) + "end"
		second := "/clear"

		r.must(r.driver.Check(r.ctx(), r.Agent, r.Env))
		s := r.start()
		r.turn(s, first)
		r.wantUsage(4)
		r.turn(s, second)
		r.wantUsage(5)
		r.stop(s)

		c := r.model.Await(r, "the job", 5)
		if c.ID != "" && c.ID != s.Conversation() {
			r.Errorf("the conversation is %q, but the model saw %q", s.Conversation(), c.ID)
		}
		index := func(prompt string) int { // an ACP agent can be given words of orch's own before it
			return slices.IndexFunc(c.User, func(got string) bool {
				return got == prompt || r.Agent.Protocol == agent.ACP && strings.HasSuffix(got, "\n"+prompt)
			})
		}
		if i := index(first); i < 0 || c.Count("the job") != 1 || index(second) < i {
			r.Errorf("the prompts did not arrive once each, intact and in order: %.200q", c.User)
		}
		if strings.Contains(c.Told(), "not for the prompt") {
			r.Error("@notes.txt was expanded")
		}
		r.wantBriefed(c)
		r.wantText("the tool list", strings.Join(c.Tools, " "), "mcp__orch__greet")
		if slices.ContainsFunc(c.Tools, unwantedTool.MatchString) {
			r.Errorf("the model was offered %q", c.Tools)
		}
		r.wantText("the tools' results", strings.Join(c.Results, ""), "Ahoy, Ada")

		r.wantFile(r.inTree("shell.txt"), "sesame\n")
		r.wantFile(r.inTree("sub/edit.txt"), "one\ntwo\n")
		r.wantFile(claudeSettings, "{}")
		for file, text := range r.settings {
			r.wantFile(file, text)
		}
		r.wantFile(codexConfig, string(codexBefore))

		r.wantEntry(agent.Tool, `Bash: echo "$TASK_TOKEN" | tee 'shell.txt'`)
		path, _ := os.ReadFile(r.inTree("path.txt"))
		r.wantText("the shell's PATH", string(path), r.Env.Get("PATH"))
		r.wantEntry(agent.Tool, "edit.txt")
		r.wantEntry(agent.Diff, "+one\n+two")
		if r.Agent.BuiltIn == "gemini" { // it gives no input
			r.wantEntry(agent.Tool, "mcp__orch__greet: greet(name: Ada)")
		} else {
			r.wantEntry(agent.Tool, `mcp__orch__greet: {"name":"Ada"}`)
		}
		if r.count(agent.Tool, "") != 3 || r.count(agent.Note, agent.UnknownFrame)+r.count(agent.Output, "orch does not answer") > 0 {
			r.Error("the transcript should have each call once, and no frame that is unknown or refused")
		}
		r.wantEntry(agent.Result, "sesame")
		r.wantEntry(agent.Result, "Ahoy, Ada")
		r.wantEntry(agent.Text, "All finished.")
	})
}

func TestInterrupt(t *testing.T) {
	forEvery(t, func(r *rig) {
		r.must(syscall.Mkfifo(r.inTree("held"), 0o600))
		r.model.Script("the job", agents.Hang(), agents.Shell("sleep 600 > held"))
		s := r.start()
		r.must(s.Interrupt(r.ctx())) // harmless with no turn
		interrupt := func() {
			r.Helper()
			r.must(s.Interrupt(r.ctx()))
			if failure := r.awaitTurn(); failure != "" {
				r.Errorf("an interrupt counts as a failure: %s", failure)
			}
		}

		r.must(s.Send(r.ctx(), "the job"))
		r.model.Await(r, "the job", 1)
		interrupt()

		// The pipe opens when the command starts, and closes when it ends.
		started, ended := make(chan struct{}), make(chan struct{})
		go func() {
			if held, err := os.Open(r.inTree("held")); err == nil {
				defer held.Close()
				close(started)
				_, _ = io.Copy(io.Discard, held)
				close(ended)
			}
		}()
		r.must(s.Send(r.ctx(), "again"))
		if !proc.Within(patience, started) {
			r.Fatal("the command did not start")
		}
		interrupt()
		if !proc.Within(patience, ended) {
			r.Error("the command outlived the interrupt")
		}

		r.cutShort = true
		r.turn(s, "carry on")
		if r.Agent.BuiltIn == "opencode" { // which leaves out a call whose tool was interrupted
			r.wantUsage(1)
		} else {
			r.wantUsage(2)
		}
	})
}

func TestResume(t *testing.T) {
	forEvery(t, func(r *rig) {
		r.model.Script("the job", agents.Say("one"), agents.Hang(), agents.Call("greet", `{"name":"Bo"}`))
		s := r.start()
		r.turn(s, "the job")
		r.must(s.Send(r.ctx(), "cut short"))
		r.model.Await(r, "the job", 2)
		r.stop(s)
		if len(r.turns) > 0 {
			r.Error("the end of the process counts as the end of a turn")
		}

		s = r.start()
		if s.Conversation() != r.Conversation {
			r.Fatalf("resumed %q, want %q", s.Conversation(), r.Conversation)
		}
		r.turn(s, "go on")
		r.wantUsage(3)
		c := r.model.Await(r, "the job", 4)
		if c.Count("the job") != 1 || c.Count("go on") != 1 {
			r.Errorf("the resumed conversation has %.200q", c.User)
		}
		r.wantBriefed(c)
		r.wantEntry(agent.Result, "Ahoy, Bo")
		if n := r.count(agent.Text, "one"); n != 2 { // the second is in "done"
			r.Errorf("the transcript has %d replies, want 2", n)
		}
		r.stop(s)

		// One that the agent does not know gives way to a new one, whose usage adds to the old.
		r.Conversation = uuid.NewString()
		s = r.start()
		if id := s.Conversation(); id == "" || id == r.Conversation || id == c.ID {
			r.Fatalf("the conversation is %q, want a new one", id)
		}
		if len(r.turns) > 0 {
			r.Error("the failed resume counts as a turn")
		}
		r.wantEntry(agent.Note, "starting a new one")
		r.turn(s, "the job")
		r.wantUsage(4)
		r.stop(s)

		// That thread's own total is now less than the worker's.
		s = r.start()
		r.must(s.Send(r.ctx(), "hang"))
		r.model.Await(r, "the job", 2)
		r.must(s.Interrupt(r.ctx()))
		r.awaitTurn()
		r.turn(s, "go on")
		r.wantUsage(6)
	})
}

func TestAPIFailure(t *testing.T) {
	forEvery(t, func(r *rig) {
		var asked string
		r.Agent.Model, asked = agents.OtherModel(r.Agent.BuiltIn)
		r.model.Script("the job", agents.Say("fine"), agents.Fail(http.StatusBadRequest), agents.Fail(http.StatusUnauthorized))
		s := r.start()
		r.turn(s, "the job")
		for _, prompt := range []string{"more", "yet more"} {
			r.must(s.Send(r.ctx(), prompt))
			r.wantText("the failure", r.awaitTurn(), agents.FailureText)
		}
		r.turn(s, "once more")
		r.wantUsage(2)
		if c := r.model.Await(r, "the job", 4); c.Model != asked {
			r.Errorf("the model is %q, want %q", c.Model, asked)
		}
	})
}

func TestLoggedOut(t *testing.T) {
	forBoth(t, func(r *rig) {
		r.Env = r.Env.Without(func(name string) bool { return strings.HasSuffix(name, "_API_KEY") })
		// Either agent still starts, and says why in its first turn.
		s := r.start()
		r.must(s.Send(r.ctx(), "the job"))
		words := map[agent.Protocol]string{agent.Claude: "logged in", agent.Codex: "SCRIPTED_API_KEY"}
		r.wantText("the failure", r.awaitTurn(), words[r.Agent.Protocol])

		r.Agent.Args = map[agent.Protocol][]string{
			agent.Codex: {"-c", "model_providers.scripted.requires_openai_auth=true"},
		}[r.Agent.Protocol]
		err := r.driver.Check(r.ctx(), r.Agent, r.Env)
		if !fault.Is(err, fault.AgentLoggedOut) {
			r.Fatalf("Check = %v, want it logged out", err)
		}
		r.wantText("the next step", fault.From(err).Next, "login")
	})
}

func TestMissingProgram(t *testing.T) {
	forEvery(t, func(r *rig) {
		r.Agent.Command = "no-such-agent"
		_, startErr := r.driver.Start(r.ctx(), r.Launch, r)
		for _, err := range []error{r.driver.Check(r.ctx(), r.Agent, r.Env), startErr} {
			if !fault.Is(err, fault.AgentMissing) || fault.From(err).Next == "" {
				r.Fatalf("got %v, want a missing agent and a next step", err)
			}
			r.wantText("the error", err.Error(), `helper needs the program "no-such-agent"`)
		}
	})
}

func TestStartFails(t *testing.T) {
	forEvery(t, func(r *rig) {
		wantError := func(l agent.Launch, part string) {
			r.Helper()
			s, err := r.driver.Start(r.ctx(), l, r)
			if err == nil {
				r.stop(s)
				r.Fatalf("Start succeeded, want an error with %q", part)
			}
			r.wantText("the error", err.Error(), part)
		}
		noTools, badFlag := r.Launch, r.Launch
		noTools.Tools.Argv = proc.Shell("exit 1")
		if r.Agent.Protocol == agent.ACP { // the protocol does not tell of MCP servers, and some agents ignore a flag
			badFlag.Agent.Command, badFlag.Agent.Args = "sh", []string{"-c", "echo no such flag >&2"}
			wantError(badFlag, "no such flag")
			return
		}
		wantError(noTools, "MCP server")
		badFlag.Agent.Args = []string{"--no-such-flag"}
		wantError(badFlag, "--no-such-flag")
	})
}
