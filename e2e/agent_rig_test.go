package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"orch/e2e/agents"
	"orch/internal/api"
	"orch/internal/proc"
	"orch/internal/work"
)

// agentUser is a user whose Claude Code and Codex talk to a scripted model.
type agentUser struct {
	*user
	model     *agents.Model
	onboarded bool
}

func newAgentUser(t *testing.T) *agentUser {
	t.Helper()
	t.Parallel()
	u := &agentUser{model: agents.NewModel(t), user: newUser(t)}
	path := "PATH=" + agents.Bin(t) + ":" + proc.Env(u.env).Get("PATH")
	u.env = proc.Env(u.env).With(u.model.Env(t, u.home)...).With(path)
	return u
}

// forEachAgent runs a test once for Claude Code and once for Codex.
func forEachAgent(t *testing.T, test func(t *testing.T, u *agentUser, agent string)) {
	t.Parallel()
	for _, agent := range []string{"claude", "codex"} {
		t.Run(agent, func(t *testing.T) { test(t, newAgentUser(t), agent) })
	}
}

// report is the step in which an agent says that it has finished, and has met the given criteria.
func report(met ...int) agents.Step {
	r := work.Report{Summary: "All is well."}
	for _, n := range met {
		r.Criteria = append(r.Criteria, work.Claim{Number: n, Met: true, Evidence: "I saw it"})
	}
	arguments, _ := json.Marshal(r)
	return agents.Call("verify_report", string(arguments))
}

var endTurn = agents.Say("That is all.")

// writeHome writes a file outside the repository, and returns its path.
func (u *agentUser) writeHome(name, content string) string {
	u.t.Helper()
	u.write(filepath.Join("../home", name), content)
	return filepath.Join(u.home, name)
}

// takeFile is a line of shell that waits for a file, and removes it.
func takeFile(path string) string {
	return "until rm " + work.ShellWord(path) + " 2>/dev/null; do sleep 0.02; done"
}

// orchExits runs orch, which must exit with the given status.
func (u *user) orchExits(exit int, args ...string) result {
	u.t.Helper()
	r := u.run("orch", args...)
	if r.exit != exit {
		u.t.Fatalf("orch %.200q exited %d, want %d\n%s%s", args, r.exit, exit, r.stdout, r.stderr)
	}
	return r
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return value
}

// wantTask checks a task's state and attempts in `orch status`, and returns it with its worker.
func (u *user) wantTask(key string, state work.State, attempts int) (work.Task, work.Worker) {
	u.t.Helper()
	out := u.must("orch", "status", "--json")
	status := decode[api.Status](u.t, out)
	t := slices.IndexFunc(status.Tasks, func(t work.Task) bool { return t.Key == key })
	w := slices.IndexFunc(status.Workers, func(w work.Worker) bool { return w.Session == key })
	if t < 0 || w < 0 || status.Tasks[t].State != state || status.Tasks[t].Attempts != attempts {
		u.t.Fatalf("want %s %s after %d attempts, got %s", key, state, attempts, out)
	}
	return status.Tasks[t], status.Workers[w]
}

func wantProofs(t *testing.T, task work.Task, want ...work.Proof) {
	t.Helper()
	if !slices.EqualFunc(task.Criteria, want, func(f work.Finding, p work.Proof) bool { return f.State == p }) {
		t.Errorf("the criteria of %s are %+v, want %v", task.Key, task.Criteria, want)
	}
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%.4000s", part, text)
		}
	}
}

// wantGit checks all that a git command prints.
func (u *user) wantGit(want string, args ...string) {
	u.t.Helper()
	if got := u.must("git", args...); got != want {
		u.t.Errorf("git %s printed %q, want %q", strings.Join(args, " "), got, want)
	}
}

// conversation returns the one conversation of the task with that marker, which must hold its prompt once.
func (u *agentUser) conversation(marker string) agents.Conversation {
	u.t.Helper()
	all := u.model.Conversations(marker)
	if len(all) != 1 {
		u.t.Fatalf("%d conversations have %q, want 1", len(all), marker)
	}
	if n := all[0].Count(marker); n != 1 {
		u.t.Errorf("the prompt with %q arrived %d times", marker, n)
	}
	return all[0]
}

func lastPrompt(c agents.Conversation) string { return c.User[len(c.User)-1] }

// wantUsage checks a worker's usage against a number of the model's replies.
func wantUsage(t *testing.T, w work.Worker, agent string, replies int64) {
	t.Helper()
	u := w.Usage
	if !u.Known || u.InputTokens != replies*agents.InputTokens || u.OutputTokens != replies*agents.OutputTokens {
		t.Errorf("%s used %+v, want the tokens of %d replies", w.Session, u, replies)
	}
	switch {
	case agent == "codex" && u.CostUSD != nil:
		t.Errorf("%s cost $%v, but Codex gives no cost", w.Session, *u.CostUSD)
	case agent == "claude" && (u.CostUSD == nil || math.Abs(*u.CostUSD-float64(replies)*agents.ClaudeCostUSD) > 1e-9):
		cost, _ := json.Marshal(u.CostUSD)
		t.Errorf("%s cost $%s, want that of %d replies", w.Session, cost, replies)
	}
}

// usageLine is how the summary of a run begins its usage, after that many of the model's replies.
func usageLine(replies int) string {
	return fmt.Sprintf("Usage: %d tokens in, %d out, ", replies*agents.InputTokens, replies*agents.OutputTokens)
}

// wantEnded checks that nothing is left of a worker's agent, its commands or its MCP server.
func (u *agentUser) wantEnded(w work.Worker) {
	u.t.Helper()
	if left := u.processes(); len(left) > 0 || w.PID != 0 || w.State != work.WorkerStopped && w.State != work.WorkerPruned {
		u.t.Errorf("%s is %s with pid %d, and these processes are left: %v", w.Session, w.State, w.PID, left)
	}
}

// processes lists those that this user's workers have running.
func (u *agentUser) processes() []proc.ID {
	own := proc.Marked("HOME=" + u.home)
	return slices.DeleteFunc(proc.Marked("ORCH_ROLE=worker"), func(id proc.ID) bool { return !slices.Contains(own, id) })
}
