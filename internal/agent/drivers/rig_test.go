package drivers_test

import (
	"context"
	"errors"
	"fmt"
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
	"orch/internal/agent/drivers"
	"orch/internal/proc"
	"orch/internal/work"
)

// patience bounds each wait, so that a hang fails one test and shows its transcript.
const patience = 30 * time.Second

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

	mu         sync.Mutex
	transcript []string
	used       work.Usage
	proceed    func(used work.Usage) bool // nil for no budget
}

// forBoth runs a test for each real agent.
func forBoth(t *testing.T, test func(r *rig)) {
	t.Parallel()
	for _, protocol := range []agent.Protocol{agent.Claude, agent.Codex} {
		t.Run(string(protocol), func(t *testing.T) { test(newRig(t, protocol)) })
	}
}

func newRig(t *testing.T, protocol agent.Protocol) *rig {
	t.Parallel()
	r := &rig{T: t, home: t.TempDir(), driver: drivers.For(protocol), model: agents.NewModel(t), turns: make(chan string, 16)}
	self, err := os.Executable()
	r.must(err)
	r.Launch = agent.Launch{
		Agent:    agent.Agent{Name: "helper", Protocol: protocol, Command: string(protocol)},
		Dir:      t.TempDir(),
		Env:      r.model.Env(t, r.home),
		Briefing: "Always mind the gap.",
		Tools:    agent.MCPServer{Argv: []string{self, "mcp"}, Env: map[string]string{"GREETING": "Ahoy"}},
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
	if !u.Known || u.InputTokens != replies*agents.InputTokens || u.OutputTokens != replies*agents.OutputTokens {
		r.Errorf("usage = %+v, want that of %d replies", u, replies)
	}
	if priced := u.CostUSD != nil && *u.CostUSD > 0; priced != (r.Agent.Protocol == agent.Claude) {
		r.Errorf("cost = %v, but Claude Code gives one and Codex does not", u.CostUSD)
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
