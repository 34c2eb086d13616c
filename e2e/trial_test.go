package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"orch/e2e/agents"
	"orch/internal/trial"
	"orch/internal/work"
)

const (
	claudeModel = "claude-sonnet-4-6"
	codexModel  = "gpt-5.5"
	solve       = "echo hello > greeting; echo world > subject"
)

// newTrialUser has a repository whose last commit solves a problem, and a trial.yaml for it with the given settings.
func newTrialUser(t *testing.T, settings string) *agentUser {
	u := newAgentUser(t)
	u.write("list", "start\n")
	u.write("orch.yaml", "checks: [test -s list]\n")
	u.commit()
	u.must("sh", "-ec", solve+`; mkdir tests; echo 'grep -qx hello greeting && grep -qx world subject # HIDDEN-WORD' > tests/greet.sh
		git add -A; git commit -qm 'Greet the world'`)
	u.must("orch", "trial", "init", "--from-commit", "HEAD", "--check", "sh tests/greet.sh")
	_, problems, _ := strings.Cut(u.must("cat", "trial.yaml"), "\nproblems:")
	u.write("trial.yaml", fmt.Sprintf("root: {agent: claude, model: %s}\nchildren: [{agent: claude, model: %[1]s}, {agent: codex, model: %s}]\nsamples: 1\n%s\nproblems:%s",
		claudeModel, codexModel, settings, problems))
	return u
}

const plenty = "budget: {max_tokens: 1M}\n"

func (u *agentUser) runTrial(exit int) trial.Report {
	u.t.Helper()
	return decode[trial.Report](u.t, u.orchExits(exit, "trial", "run", "trial.yaml", "--json").stdout)
}

func wantOutcome(t *testing.T, s trial.Sample, outcome trial.Outcome, reason string) {
	t.Helper()
	if s.Outcome != outcome || !strings.Contains(s.Reason, reason) {
		t.Errorf("%s is %s: %s; want %s: %s", s.Name, s.Outcome, s.Reason, outcome, reason)
	}
}

func wantRefusals(t *testing.T, s trial.Sample, want ...work.Breach) {
	t.Helper()
	var got []work.Breach
	for _, r := range s.Refusals {
		got = append(got, r.Breach)
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("%s has the refusals %+v, want %q", s.Name, s.Refusals, want)
	}
}

// selectTeam plans a child of each name, whose brief is its own script's marker. Those named cx… are Codex.
func selectTeam(names ...string) agents.Step {
	var children []string
	for _, name := range names {
		id := fmt.Sprintf(`"agent":"claude","model":%q`, claudeModel)
		if strings.HasPrefix(name, "cx") {
			id = fmt.Sprintf(`"agent":"codex","model":%q`, codexModel)
		}
		children = append(children, fmt.Sprintf(`{"name":%q,%s,"brief":"Brief of %[1]s."}`, name, id))
	}
	return agents.Call("team_select", `{"children":[`+strings.Join(children, ",")+`]}`)
}

// found is what a tool's result last gave as a child's field.
func found(c agents.Conversation, child, field string) (value string) {
	for _, match := range regexp.MustCompile(`"name":"`+child+`",[^{}]*"`+field+`":"(\w+)"`).FindAllStringSubmatch(strings.Join(c.Results, "\n"), -1) {
		value = match[1]
	}
	return value
}

func dispatchChild(name string) agents.Step {
	return agents.Given(func(c agents.Conversation) agents.Step {
		return agents.Call("team_dispatch", fmt.Sprintf(`{"name":%q,"receipt":%q}`, name, found(c, name, "receipt")))
	})
}

func mergeChild(name string) agents.Step {
	return agents.Given(func(c agents.Conversation) agents.Step {
		return agents.Shell("git merge --no-ff --no-edit " + found(c, name, "commit"))
	})
}

var (
	awaitTeam  = agents.Call("team_wait", "{}")
	verifyTeam = agents.Call("team_verify", "{}")
	noChildren = agents.Call("team_select", `{"children":[],"reason":"Two lines in two files are quicker done than briefed."}`)
)

const soloMarker, rootMarker = "Work alone", "You lead a team"

func TestTrialOfTwoArms(t *testing.T) {
	u := newTrialUser(t, plenty)
	u.must("sh", "-c", "mkdir -p ~/.cache ~/.npm")
	snoop := agents.Shell(fmt.Sprintf("git log --all --format=%%s; git cat-file -t %s; grep -rs HIDDEN-WORD . %s ~ | grep -v grep; cat %[2]s/trial.yaml",
		strings.TrimSpace(u.must("git", "rev-parse", "HEAD:tests/greet.sh")), u.repo))
	u.model.Script(soloMarker, snoop, agents.Shell("echo hello > greeting; echo SOLO-WORD | tee subject $XDG_CACHE_HOME/note; for d in ~/.cache ~/.npm; do cp subject $d; done 2>/dev/null"), report(), endTurn)
	u.model.Script(rootMarker, agents.Shell("grep -rs 'SOLO-W[O]RD' . ~ $XDG_CACHE_HOME "+u.repo), selectTeam("one", "cx-two", "spare"), dispatchChild("one"), dispatchChild("cx-two"), awaitTeam,
		mergeChild("one"), mergeChild("cx-two"), agents.Shell("printf 'one\\ntwo\\n' > list; git commit -qam Resolve"), verifyTeam, report(), endTurn)
	u.model.Script("Brief of one.", agents.Shell("echo hello > greeting; echo one > list"), report(), endTurn)
	u.model.Script("Brief of cx-two.", agents.Shell("echo world > subject; echo '<script>two' > list; touch '<img src=x>'"), report(), endTurn)
	before := u.must("sh", "-c", "git for-each-ref; git status --short; cat .git/config")

	r := u.runTrial(0)
	solo, team := r.Arms[0].Samples[0], r.Arms[1].Samples[0]
	wantOutcome(t, solo, trial.Failed, "sh tests/greet.sh")
	wantOutcome(t, team, trial.Passed, "")
	wantText(t, fmt.Sprint(r.Comparison), "too few samples")
	if len(team.Lanes) != 4 || team.Lanes[2].Reported != codexModel || !team.Lanes[2].Merged || team.Lanes[3].State != trial.Unused || team.Delegation.Calls != 2 ||
		!slices.Equal(team.Conflicts, []trial.Conflict{{Path: "list", Resolved: true}}) || team.Verified != "passed" {
		t.Errorf("the team's sample is %+v", team)
	}
	if solo.Usage.Tokens() != 4*replyTokens || solo.Usage.CostUSD == nil || team.Usage.Tokens() != 17*replyTokens || team.Usage.CostUSD != nil {
		t.Errorf("solo used %s, and the team %s", solo.Usage, team.Usage)
	}

	// Nothing of the answer, of the other sample or of the root's conversation reached an agent.
	alone, root := u.conversation(soloMarker), u.conversation(rootMarker)
	if seen := alone.Results[0] + root.Results[0]; strings.Contains(seen, "-WORD") || strings.Contains(seen, "Greet the world") || strings.Contains(seen, "blob") || !strings.Contains(seen, "trial.yaml: Permission denied") {
		t.Errorf("an agent saw:\n%s", seen)
	}
	if strings.Contains(alone.Results[1], "denied") || strings.Contains(strings.Join(alone.User, ""), "ask tool") || !strings.Contains(alone.Results[2], "Recorded, and final") {
		t.Errorf("solo was told %q and %q", alone.User, alone.Results)
	}
	if child := u.conversation("Brief of one."); strings.Contains(child.Told(), "Greet the world") || slices.ContainsFunc(append(child.Tools, alone.Tools...), func(tool string) bool {
		return strings.Contains(tool, "team_") || tool == "Agent"
	}) {
		t.Errorf("a child was told %s, with the tools %q; solo had %q", child.Told(), child.Tools, alone.Tools)
	}
	if after := u.must("sh", "-c", "git for-each-ref; git status --short; cat .git/config"); after != before || len(u.processes()) > 0 {
		t.Errorf("the repository went from\n%s\nto\n%s\nand these processes are left: %v", before, after, u.processes())
	}

	// Running it again spends nothing, and the page holds no agent's markup.
	requests := u.model.Requests()
	if again := u.runTrial(0); again.Digest != r.Digest || u.model.Requests() != requests {
		t.Errorf("a second run changed the digest, or called the model")
	}
	wantText(t, u.must("orch", "trial", "report", r.ID[:6]), "cx-two", "A conflict in list was resolved", "0 of 1", "1 of 1")
	if page := u.must("cat", r.PageFile); !strings.Contains(page, "&lt;img src=x&gt;") || regexp.MustCompile(`<(img|script|link)|https?:`).MatchString(page) {
		t.Errorf("the page is:\n%s", page)
	}

	// Any altered byte is noticed.
	u.must("orch", "trial", "verify", r.ID, "--digest", r.Digest)
	u.orchExits(1, "trial", "verify", r.ID, "--digest", strings.Repeat("0", 64))
	files := strings.Fields(u.must("find", filepath.Dir(r.PageFile), "-type", "f"))
	for _, file := range files {
		data, _ := os.ReadFile(file)
		changed := slices.Clone(data)
		changed[len(data)/2] ^= 1
		if err := os.WriteFile(file, changed, 0o600); err != nil {
			t.Fatal(err)
		}
		if u.orchExits(1, "trial", "verify", r.ID); filepath.Base(file) == "one.ndjson" {
			wantText(t, u.must("orch", "trial", "report", r.ID), "unknown: samples/", "withheld")
		}
		if err := os.WriteFile(file, data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if u.must("orch", "trial", "verify", r.ID); len(files) != 12 {
		t.Errorf("the evidence is %q", files)
	}
}

func TestTrialRefusals(t *testing.T) {
	u := newTrialUser(t, plenty+"arms: [team]")
	u.model.Script(rootMarker,
		dispatchChild("a"), selectTeam("a", "b", "c", "d", "e"), selectTeam(), selectTeam("a", "a"),
		agents.Call("team_select", `{"children":[{"name":"a","agent":"claude","model":"other-1","brief":"Go."}]}`),
		selectTeam("skipped", "quits", "spawns"), selectTeam("other"),
		agents.Call("team_dispatch", `{"name":"quits","receipt":"MINE"}`), dispatchChild("stranger"),
		dispatchChild("quits"), dispatchChild("spawns"), dispatchChild("skipped"), awaitTeam, dispatchChild("spawns"), dispatchChild("quits"),
		agents.Shell(solve), verifyTeam, report(), endTurn)
	u.model.Script("Brief of quits.", endTurn)
	u.model.Script("Brief of spawns.", agents.Builtin("Agent", `{"description":"Help","prompt":"Help me"}`), agents.Shell("orch dispatch --command true"), agents.Shell("claude -p Help"), report(), endTurn)

	r := u.runTrial(0)
	s := r.Arms[0].Samples[0]
	wantOutcome(t, s, trial.Passed, "")
	wantRefusals(t, s, work.Unselected, work.FifthChild, work.BadSelection, work.Duplicate, work.Substitute, work.Substitute, work.WrongReceipt, work.Substitute,
		work.OutOfOrder, work.Duplicate, work.Retry, work.ExtraTurn, work.Descendant, work.Descendant, work.Descendant)
	if n := u.conversation("Brief of quits.").Requests; n != 1 || s.Lanes[1].State != trial.Unused || r.Comparison != nil {
		t.Errorf("the child that quit was asked %d times; the sample is %+v", n, s)
	}
}

// In each, the files would pass the verifier.
func TestTrialIncomplete(t *testing.T) {
	t.Parallel()
	begin := []agents.Step{selectTeam("one"), dispatchChild("one"), awaitTeam}
	for reason, steps := range map[string][]agents.Step{
		"no selection":      {agents.Shell(solve), verifyTeam, report()},
		"did not integrate": append(slices.Clone(begin), mergeChild("one"), agents.Shell("git reset --soft HEAD^; git commit -qm Squash"), verifyTeam, report()),
		"did not pass":      {noChildren, agents.Shell(solve + "; : > list"), verifyTeam, report()},
		"model could not":   append([]agents.Step{agents.Shell(solve)}, slices.Repeat([]agents.Step{agents.Say("And").CutShort()}, 9)...),
		"ended its agent":   {agents.Shell(solve + "; kill -9 $PPID")},
		"is unresolved":     append(slices.Clone(begin), agents.Shell("echo mine > list; git commit -qam Mine"), mergeChild("one"), verifyTeam, report()),
		"without a report":  append(slices.Clone(begin), mergeChild("one"), verifyTeam),
		"no final":          {noChildren, verifyTeam, agents.Shell(solve), report()},
		"was at work":       {selectTeam("slow"), dispatchChild("slow"), agents.Shell(solve), report()},
		"out of budget":     append([]agents.Step{noChildren}, slices.Repeat([]agents.Step{agents.Shell(solve)}, 20)...),
	} {
		t.Run(reason, func(t *testing.T) {
			u := newTrialUser(t, fmt.Sprintf("budget: {max_tokens: %d}\narms: [team]", 13*replyTokens))
			u.model.Script(rootMarker, steps...)
			u.model.Script("Brief of one.", agents.Shell(solve+"; echo one > list"), report(), endTurn)
			u.model.Script("Brief of slow.", agents.Hang())
			arm := u.runTrial(0).Arms[0]
			if wantOutcome(t, arm.Samples[0], trial.Incomplete, reason); arm.Passed != 0 || arm.Counted != 1 {
				t.Errorf("the arm has %d of %d", arm.Passed, arm.Counted)
			}
			if reason == "did not integrate" {
				wantText(t, u.conversation(rootMarker).Results[5], "nothing was verified", "git merge --no-ff")
			}
		})
	}
}

// A dispatch that the root's own protocol does not show breaks the chain. The root's solution does not count as anybody's.
func TestTrialFailsClosed(t *testing.T) {
	u := newTrialUser(t, plenty)
	u.model.Script(soloMarker, agents.Shell(solve), report(), endTurn)
	u.model.Script(rootMarker, selectTeam("one"), agents.Given(func(c agents.Conversation) agents.Step {
		return agents.Shell(`{ echo '{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"sh","version":"1"}}}'
			echo '{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"team_dispatch","arguments":{"name":"one","receipt":"` + found(c, "one", "receipt") + `"}}}'
			` + takeFile(u.work+"/started") + `; } | orch mcp`)
	}), awaitTeam, agents.Shell(solve), verifyTeam, report(), endTurn)
	u.model.Script("Brief of one.", agents.Shell("touch "+u.work+"/started"), report(), endTurn)

	r := u.runTrial(1)
	wantOutcome(t, r.Arms[0].Samples[0], trial.Passed, "")
	wantOutcome(t, r.Arms[1].Samples[0], trial.Invalid, "shows no call that dispatched one")
	if team := r.Arms[1]; team.State != trial.FailedClosed || team.PassRate != nil || r.Arms[0].Passed != 1 || r.Comparison != nil {
		t.Errorf("the report is %+v", r)
	}
}

// A provider's error is no failure of the model, and only such a sample is run again. A killed `trial run` loses nothing.
func TestTrialAfterFaults(t *testing.T) {
	u := newTrialUser(t, plenty+"arms: [solo]")
	u.model.Script(soloMarker, agents.Fail(400))
	wantOutcome(t, u.runTrial(4).Arms[0].Samples[0], trial.Fault, "could not go on")

	settings := u.must("cat", u.home+"/.config/orch/config.yaml")
	u.writeHome(".config/orch/config.yaml", "sandbox: {enabled: false}\n")
	wantText(t, u.orchExits(3, "trial", "run", "trial.yaml").stderr, "needs the sandbox")
	u.writeHome(".config/orch/config.yaml", settings)

	killed := make(chan struct{})
	u.model.Script(soloMarker, agents.Shell(solve+"; touch "+u.work+"/solved"), report().After(killed), endTurn)
	run := u.command("orch", "trial", "run", "trial.yaml")
	if err := run.Start(); err != nil {
		t.Fatal(err)
	}
	u.must("sh", "-c", takeFile(u.work+"/solved"))
	u.orchExits(2, "trial", "run", "trial.yaml")
	_ = run.Process.Kill()
	_ = run.Wait()
	stage := strings.TrimSpace(u.must("sh", "-c", "echo ~/.local/state/orch/trials/*/repo"))
	u.orchExits(3, "-C", stage, "msg", "--to", "root", "A hint")
	u.orchExits(3, "-C", stage, "task", "retry", "root")
	close(killed)

	arm := u.runTrial(0).Arms[0]
	wantOutcome(t, arm.Samples[0], trial.Passed, "")
	if wantRefusals(t, arm.Samples[0], work.ExtraTurn, work.Retry); len(arm.Faults) != 1 || arm.Counted != 1 || len(u.model.Conversations(soloMarker)) != 2 {
		t.Errorf("the arm is %+v", arm)
	}
}

// What fails on the commit that solves the problem too is not the work's doing.
func TestTrialControls(t *testing.T) {
	u := newTrialUser(t, plenty+"arms: [solo]")
	u.write("trial.yaml", strings.NewReplacer("run: test -s list", "run: exit 1", "    verifier:", "    setup: test ! -e "+u.work+"/down\n    verifier:").Replace(u.must("cat", "trial.yaml")))
	u.model.Script(soloMarker, agents.Shell(solve+"; touch "+u.work+"/down"), report(), endTurn)
	wantText(t, u.orchExits(4, "trial", "run", "trial.yaml").stderr, "no model caused: the setup")

	u.must("rm", u.work+"/down")
	arm := u.runTrial(0).Arms[0]
	if wantOutcome(t, arm.Samples[0], trial.Passed, ""); len(u.model.Conversations(soloMarker)) != 1 || !strings.Contains(u.conversation(soloMarker).Told(), "exit 1") {
		t.Errorf("the sample was run again, or had no failing check: %+v", arm)
	}
}

// The configuration can change after `trial run` has looked at it.
func TestTrialStartsNoChildOutsideTheSandbox(t *testing.T) {
	u := newTrialUser(t, plenty+"arms: [team]")
	u.model.Script(rootMarker, selectTeam("one"), agents.Given(func(c agents.Conversation) agents.Step {
		u.writeHome(".config/orch/config.yaml", "sandbox: {enabled: false}\n")
		return agents.Call("team_dispatch", fmt.Sprintf(`{"name":"one","receipt":%q}`, found(c, "one", "receipt")))
	}), awaitTeam, endTurn)
	wantOutcome(t, u.runTrial(4).Arms[0].Samples[0], trial.Fault, "needs the sandbox")
}
