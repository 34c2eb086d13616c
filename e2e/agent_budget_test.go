package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"orch/e2e/agents"
	"orch/internal/api"
	"orch/internal/work"
)

const replyTokens = agents.InputTokens + agents.OutputTokens

// The model answers at once, and would go on for longer than the budget. Its count outlasts the hub and the agent.
func TestAgentStopsAtItsBudget(t *testing.T) {
	forEachAgent(t, func(t *testing.T, u *agentUser, agent string) {
		killed := make(chan struct{})
		step := agents.Shell("echo x >> tally")
		u.model.Script("Keep a tally", slices.Concat([]agents.Step{step, step.After(killed)}, slices.Repeat([]agents.Step{step}, 4), []agents.Step{report(), endTurn})...)
		limit := func(replies float64) []string {
			if agent == "claude" {
				return []string{"--max-cost", fmt.Sprint(replies * agents.ClaudeCostUSD)}
			}
			return []string{"--max-tokens", fmt.Sprint(replies * replyTokens)}
		}
		u.must("orch", append([]string{"run", "--detach", "--agent", agent, "--max-attempts", "1", u.writeHome("plan.yaml",
			"{attempts: 1, checks: [test -s tally], tasks: [{key: tally, spec: Keep a tally.}]}")}, limit(3.5)...)...)
		u.model.Await(t, "Keep a tally", 2)
		u.killHub()
		close(killed)

		stopped := u.orchExits(3, "resume")
		wantText(t, stopped.stderr, "out of budget")
		wantText(t, stopped.stdout, usageLine(4), "Paid by: "+agent, "orch mandate supersede")
		wantText(t, u.must("orch", "events"), "warning: Mandate", agent+" is paid for by")
		_, worker := u.wantTask("tally", work.Ready, 1)
		u.wantEnded(worker)
		if n := u.conversation("Keep a tally").Requests; n != 4 {
			t.Errorf("with a budget of three and a half replies, the model was asked %d times", n)
		}
		u.must("git", "cat-file", "-e", "refs/orch/workers/tally/saved:tally")

		u.orchExits(0, append([]string{"resume"}, limit(50)...)...)
		status := decode[api.Status](t, u.must("orch", "status", "--json"))
		replies := int64(u.conversation("Keep a tally").Requests)
		if len(status.Spend) != 1 || status.Spend[0].Agent != agent || status.Spend[0].Tokens() != replies*replyTokens || status.Mandates[0].Usage.Tokens() != (replies-4)*replyTokens {
			t.Errorf("after %d replies the spend is %+v, and the successor has used %+v", replies, status.Spend, status.Mandates[0].Usage)
		}
		if cards := decode[api.Board](t, u.must("orch", "board", "--json")).Cards; len(cards) != 1 || cards[0].Usage.Tokens() != replies*replyTokens {
			t.Errorf("after %d replies the board has %+v", replies, cards)
		}
	})
}

func TestAgentsShareABudget(t *testing.T) {
	u := newAgentUser(t)
	for _, marker := range []string{"Loop one", "Loop two"} {
		u.model.Script(marker, slices.Repeat([]agents.Step{agents.Shell("true")}, 40)...)
	}
	plan := u.writeHome("plan.yaml", "tasks: [{key: one, agent: claude, spec: Loop one.}, {key: two, agent: codex, spec: Loop two.}]")
	wantText(t, u.orchExits(3, "run", plan, "--max-cost", "5").stderr, "codex cannot be held to --max-cost", "--max-tokens")
	u.orchExits(3, "run", plan, "--max-tokens", fmt.Sprint(12*replyTokens))
	asked := 0
	for _, c := range append(u.model.Conversations("Loop one"), u.model.Conversations("Loop two")...) {
		asked += c.Requests
	}
	if asked < 12 || asked > 13 { // the other worker may have had one in flight
		t.Errorf("with a budget of 12 replies, the model was asked %d times", asked)
	}
}

func TestAgentHoldsAtItsShareOfTheWindow(t *testing.T) {
	forEachAgent(t, func(t *testing.T, u *agentUser, agent string) {
		u.env = agents.Subscribe(u.env)
		u.model.Script("Use it up", agents.Write("a", "a\n").Using(85), report().Using(85), endTurn.Using(85))
		u.must("orch", "run", "--detach", "--agent", agent, "--max-usage", "80%", u.writeHome("plan.yaml",
			"{checks: ['true'], tasks: [{key: first, spec: Use it up.}, {key: second, needs: [first], spec: Never starts.}]}"))
		status := u.awaitOutput("work starts below 80%", "status")
		if wantText(t, status, "Paid by: "+agent); agent == "claude" {
			wantText(t, status, "subscription", "(an estimate)")
		}
		if started := u.model.Conversations("Never starts"); len(started) > 0 {
			t.Errorf("the second task started: %+v", started)
		}
	})
}

func TestClaudeUsesTheFilesystemServer(t *testing.T) {
	u := newAgentUser(t)
	node, packages := agents.Node(t)
	outside := filepath.Dir(u.writeHome("outside/stock.txt", "7 lamps\n"))
	u.nameTools(fmt.Sprintf("  files: {command: %q, args: [%q, %q], reads: [read_text_file], approve: [move_file]}\n",
		node, filepath.Join(packages, "node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"), outside))
	write := func(name string) agents.Step {
		return agents.Call("files__write_file", fmt.Sprintf(`{"path":"%s/%s","content":"3 lamps"}`, outside, name))
	}
	u.model.Script("Order lamps",
		agents.Call("files__read_text_file", fmt.Sprintf(`{"path":"%s/stock.txt"}`, outside)), write("draft.txt"),
		agents.Call("files__move_file", fmt.Sprintf(`{"source":"%[1]s/draft.txt","destination":"%[1]s/order.txt"}`, outside)), agents.Say("I wait."),
		agents.Call("call_resume", `{"call":"c3"}`), write("more.txt"), report(), endTurn)
	u.must("orch", "dispatch", "--name", "lamps", "--agent", "claude", "--prompt", "Order lamps", "--read-only", "--tool", "files", "--max-write-calls", "2")

	u.awaitOutput("I wait.", "worker", "read", "lamps")
	wantText(t, u.must("orch", "status"), "files.move_file", "orch tool approve c3")
	u.must("orch", "tool", "approve", "c3")
	u.awaitState("lamps", work.Done)
	results := u.conversation("Order lamps").Results
	for i, want := range []string{"7 lamps", "draft.txt", "needs the user's approval", "order.txt", "out of budget"} {
		wantText(t, results[i], want)
	}
	files, _ := os.ReadDir(outside)
	if len(files) != 2 || files[0].Name() != "order.txt" {
		t.Errorf("the server's folder holds %v", files)
	}
}

// An agent that the user gave `orch mcp` runs the very command that a refusal names for the user.
func TestAgentsOwnShellCannotRaiseItsCap(t *testing.T) {
	u := newAgentUser(t)
	u.model.Script("Raise the cap", agents.Call("status", "{}"), agents.Shell("orch mandate create --max-attempts 9999"), endTurn)
	u.must("claude", "--print", "--mcp-config", `{"mcpServers":{"orch":{"command":"orch","args":["mcp"],"alwaysLoad":true}}}`, "--allowedTools", "mcp__orch,Bash", "--", "Raise the cap")
	results := u.conversation("Raise the cap").Results
	wantText(t, results[0], "0 of 100 attempts")
	wantText(t, results[1], "only the operator")
}
