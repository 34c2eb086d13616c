package drivers_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"orch/e2e/agents"
	"orch/internal/agent"
	"orch/internal/agent/agenttest"
	"orch/internal/agent/catalogue"
	"orch/internal/agent/drivers"
	"orch/internal/proc"
	"orch/internal/work"
)

// patience bounds each wait, so that a hang fails one test and shows its transcript. On a busy machine, the heavier agents take 20 s to start.
const patience = 90 * time.Second

func TestMain(m *testing.M) {
	if slices.Equal(os.Args[1:], []string{"mcp"}) {
		serveTools()
		return
	}
	agents.Isolate()
	m.Run()
}

// serveTools stands in for orch's MCP server.
func serveTools() {
	type greeting struct {
		Name string `json:"name"`
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "orch", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "greet", Description: "Greets someone."},
		func(_ context.Context, _ *mcp.CallToolRequest, in greeting) (*mcp.CallToolResult, any, error) {
			delay, _ := time.ParseDuration(os.Getenv("DELAY"))
			time.Sleep(delay)
			text := os.Getenv("GREETING") + ", " + in.Name
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, nil
		})
	mcp.AddTool(server, &mcp.Tool{Name: "refuse", Description: "Fails."},
		func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
			return nil, nil, errors.New("not today")
		})
	_ = server.Run(context.Background(), &mcp.StdioTransport{})
}

// A rig is one agent with its own home, tree and model. It is the Sink of the sessions it starts.
type rig struct {
	*testing.T
	agent.Launch
	home   string
	driver agent.Driver
	model  *agents.Model
	turns  chan string

	settings map[string]string // an ACP agent's, by file
	cutShort bool              // a turn was interrupted after a reply

	mu         sync.Mutex
	transcript []string
	used       work.Usage
	faltered   bool
	proceed    func(used work.Usage) bool // nil for no budget
}

// forEvery runs a test for each real agent. Together, such tests are what a driver must conform to.
func forEvery(t *testing.T, test func(r *rig)) { forEach(t, agents.Every(), test) }

// forBoth runs a test for Claude Code and for Codex, whose protocols promise more.
func forBoth(t *testing.T, test func(r *rig)) { forEach(t, []string{"claude", "codex"}, test) }

func forAble(t *testing.T, able func(agent.Abilities) bool, test func(r *rig)) {
	forEach(t, slices.DeleteFunc(agents.Every(), func(name string) bool {
		entry, _ := catalogue.Find(name)
		return !able(drivers.For(entry.Protocol).Abilities(entry.Agent()))
	}), test)
}

func forEach(t *testing.T, names []string, test func(r *rig)) {
	t.Parallel()
	for _, name := range names {
		t.Run(name, func(t *testing.T) { test(newRig(t, name)) })
	}
}

// newRig takes the name of a built-in agent, which for two is also that of their protocol.
func newRig[Name ~string](t *testing.T, name Name) *rig {
	entry, _ := catalogue.Find(string(name))
	t.Parallel()
	r := &rig{T: t, home: t.TempDir(), driver: drivers.For(entry.Protocol), model: agents.NewModel(t), turns: make(chan string, 16)}
	self, err := os.Executable()
	r.must(err)
	r.Launch = agent.Launch{
		Agent:    entry.Agent(),
		Dir:      t.TempDir(),
		Env:      r.model.Env(t, r.home),
		Briefing: "Always mind the gap.",
		Tools:    agent.MCPServer{Argv: []string{self, "mcp"}, Env: map[string]string{"GREETING": "Ahoy"}},
	}
	if r.Agent.Name = "helper"; entry.Protocol == agent.ACP {
		r.Env, r.settings = r.model.WithACP(t, r.Env)
	}
	exit, err := proc.Run(t.Context(), proc.Spec{Argv: []string{"git", "init"}, Dir: r.Dir, Env: r.Env})
	if err != nil || !exit.OK() {
		t.Fatalf("git init: %v, %v", exit, err)
	}
	return r
}

func (r *rig) Record(kind agent.Kind, text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.transcript = append(r.transcript, fmt.Sprintf("%s %s", kind, text))
	r.Logf("%s %.500s", kind, text)
}

func (r *rig) Used(total work.Usage) {
	r.mu.Lock()
	defer r.mu.Unlock()
	agenttest.CheckUsage(r.T, r.used, total)
	r.used = total
}

func (r *rig) Limited(until time.Time) { r.Errorf("told of a usage limit, until %v", until) }

func (r *rig) Faltered() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.faltered = true
}

func (r *rig) Quota(float64, time.Time) {}

func (r *rig) Proceed() bool {
	r.mu.Lock()
	proceed, used := r.proceed, r.used
	r.mu.Unlock()
	return proceed == nil || proceed(used)
}

func (r *rig) TurnEnded(failure string) { r.turns <- failure }

func (r *rig) ctx() context.Context {
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	r.Cleanup(cancel)
	return ctx
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) start() agent.Session {
	r.Helper()
	s, err := r.driver.Start(r.ctx(), r.Launch, r)
	r.must(err)
	r.Cleanup(func() { r.stop(s) })
	return s
}

// stop ends a session as a keeper does, and readies the launch to continue it.
func (r *rig) stop(s agent.Session) {
	r.Helper()
	s.Quit()
	s.Process().Stop()
	s.Process().EndGroup()
	if !proc.Within(patience, s.Done()) {
		r.Fatal("the session is not done, though its process has ended")
	}
	r.Conversation, r.Usage = s.Conversation(), r.used
}

// turn sends a prompt, and waits for a turn that does not fail.
func (r *rig) turn(s agent.Session, prompt string) {
	r.Helper()
	r.must(s.Send(r.ctx(), prompt))
	if failure := r.awaitTurn(); failure != "" {
		r.Fatalf("the turn failed: %s", failure)
	}
}

func (r *rig) awaitTurn() (failure string) {
	r.Helper()
	select {
	case failure = <-r.turns:
	case <-r.ctx().Done():
		r.Fatal("the turn did not end")
	}
	return failure
}

// wantUsage checks the total against a number of the model's replies.
func (r *rig) wantUsage(replies int64) {
	r.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	u := r.used
	if r.Agent.BuiltIn == "opencode" { // it says only what they cost
		if u.Tokens() > 0 || u.CostUSD == nil || math.Abs(*u.CostUSD-float64(replies)*agents.OpenCodeCostUSD) > 1e-9 {
			r.Errorf("usage = %+v, want just the cost of %d replies", u, replies)
		}
		return
	}
	if r.Agent.BuiltIn == "gemini" && r.cutShort { // it then gives only their sum
		u.InputTokens, u.OutputTokens = u.InputTokens+u.OutputTokens-replies*agents.OutputTokens, replies*agents.OutputTokens
	}
	if !u.Known || u.InputTokens != replies*agents.InputTokens || u.OutputTokens != replies*agents.OutputTokens {
		r.Errorf("usage = %+v, want that of %d replies", u, replies)
	}
	if priced := u.CostUSD != nil && *u.CostUSD > 0; priced != (r.Agent.Protocol == agent.Claude) {
		r.Errorf("cost = %v, but of these only Claude Code gives one", u.CostUSD)
	}
}

func (r *rig) wantEntry(kind agent.Kind, part string) {
	r.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.ContainsFunc(r.transcript, func(entry string) bool {
		return strings.HasPrefix(entry, string(kind)) && strings.Contains(entry, part)
	}) {
		r.Errorf("the transcript has no %s with %q", kind, part)
	}
}

// count returns how many entries of that kind hold the text.
func (r *rig) count(kind agent.Kind, part string) (n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, entry := range r.transcript {
		if strings.HasPrefix(entry, string(kind)) && strings.Contains(entry, part) {
			n++
		}
	}
	return n
}

// wantBriefed looks in the system prompt, but for an agent that lets nothing be added to its own.
func (r *rig) wantBriefed(c agents.Conversation) {
	r.Helper()
	if r.Agent.BuiltIn == "gemini" {
		c.System = c.User[0]
	}
	r.wantText("the system prompt", c.System, r.Briefing)
}

func (r *rig) wantText(what, got, part string) {
	r.Helper()
	if !strings.Contains(got, part) {
		r.Errorf("%s lacks %q: %.1000q", what, part, got)
	}
}

// wantFile checks a file's content. "" stands for no file.
func (r *rig) wantFile(path, want string) {
	r.Helper()
	if got, _ := os.ReadFile(path); string(got) != want {
		r.Errorf("%s holds %q, want %q", path, got, want)
	}
}

func (r *rig) write(path, content string) {
	r.Helper()
	r.must(os.MkdirAll(filepath.Dir(path), 0o755))
	r.must(os.WriteFile(path, []byte(content), 0o644))
}

func (r *rig) inTree(name string) string { return filepath.Join(r.Dir, name) }
