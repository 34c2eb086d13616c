package trial

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"orch/internal/agent"
	"orch/internal/api"
	"orch/internal/seeded"
	"orch/internal/transcript"
	"orch/internal/work"
)

func TestMain(m *testing.M) { seeded.Main(m) }

var model = work.Identity{Agent: "claude", Model: "m-1"}

// sound is the evidence of a team of one child that passed.
type sound struct {
	Evidence
	rules work.Trial
}

func (e *sound) say(key string, kind agent.Kind, text string) {
	line, _ := json.Marshal(transcript.Entry{Kind: kind, Text: text})
	e.transcripts[key] = append(append(e.transcripts[key], line...), '\n')
}

func (e *sound) edit(key, old, edited string) {
	e.transcripts[key] = []byte(strings.ReplaceAll(string(e.transcripts[key]), old, edited))
}

func newSound() *sound {
	e := &sound{rules: work.Trial{Sample: "s", Team: true, MaxChildren: 4, Children: []work.Identity{model}}}
	selection := work.Selection{Children: []work.Child{{Name: "kid", Identity: model, Brief: "Do it."}}}
	commitment := work.Commitment{Name: "kid", PlanHash: e.rules.PlanHash(selection, 0), Receipt: "R1"}
	task := func(key, spec string) Task {
		return Task{Merged: true, TaskDetail: api.TaskDetail{
			Task: work.Task{Key: key, State: work.Accepted, Attempts: 1}, Definition: work.Definition{Spec: spec},
			History: []work.Attempt{{Report: &work.Report{}, Seal: work.Seal{Commit: key}, Verdict: &work.Verdict{}}},
		}}
	}
	e.Evidence = Evidence{
		Final: work.Root, Tree: "tree", Verifier: &work.Result{Outcome: work.Passed}, Tasks: []Task{task(work.Root, ""), task("kid", "Do it.")},
		transcripts: map[string][]byte{},
		Steps: work.Steps{
			{Kind: work.Began, Trial: new(e.rules)}, {Kind: work.Selected, Selection: &selection, Commitments: []work.Commitment{commitment}},
			{Kind: work.Dispatched, By: work.Root, Child: "kid"}, {Kind: work.Rechecked, Tree: "tree", Detail: "passed"},
		},
	}
	e.say(work.Root, agent.Prompt, "Lead.")
	e.say(work.Root, agent.Identified, `{"conversation":"c-root","model":"m-1-20260101"}`)
	e.say(work.Root, agent.Tool, `mcp__orch__team_dispatch: {"name":"kid","receipt":"R1"}`)
	e.say("kid", agent.Prompt, commitment.Stamp())
	e.say("kid", agent.Identified, `{"conversation":"c-kid","model":"m-1"}`)
	return e
}

func (e *sound) gaveOut(key string) {
	if e.Steps = append(e.Steps, work.Step{Kind: work.GaveOut, By: key}); key == work.Root {
		e.Final = ""
	}
}

// hold has a gate keep the child for some of its root's 100 seconds. then is the child's next reason.
func (e *sound) hold(seconds int64, then string) {
	event := func(at int64, key string, state work.State, text string) work.Event {
		return work.Event{At: time.Unix(at, 0), Kind: work.TaskEvent, Task: key, State: state, Text: text}
	}
	e.Events = []work.Event{
		event(0, work.Root, work.Running, ""), event(0, "kid", work.Ready, work.WaitsFor+"memory"), event(seconds, "kid", work.Running, then), event(100, work.Root, work.Failed, ""),
	}
}

func TestARefusalIsCountedOnce(t *testing.T) {
	e, s := newSound(), Sample{}
	e.Steps = append(e.Steps, work.Step{Kind: work.Refused, By: "kid", Breach: work.Descendant})
	e.say("kid", agent.Tool, "mcp__orch__team_select: {}")
	e.say("kid", agent.Tool, "mcp__orch__team_wait: {}") // which never reached the hub
	if judge(&s, e.rules, model, e.Evidence); len(s.Refusals) != 2 {
		t.Errorf("the refusals are %+v", s.Refusals)
	}
}

func TestJudge(t *testing.T) {
	redLint := []work.Result{{Check: "lint", Outcome: work.CheckFailed}}
	for _, c := range []struct {
		want   Outcome
		reason string
		spoil  func(*sound)
	}{
		{Passed, "verifier passed", func(*sound) {}},
		{Failed, "verifier", func(e *sound) { e.Verifier.Outcome = work.TimedOut }},
		{Unknown, "result is missing", func(e *sound) { e.Verifier = nil }},
		{Invalid, "not run under this campaign", func(e *sound) { e.rules.Sample = "another" }},
		{Invalid, `reported "m-12"`, func(e *sound) { e.edit("kid", "m-1", "m-12") }},
		{Invalid, "never said which model", func(e *sound) { e.edit(work.Root, `"identity"`, `"text"`) }},
		{Invalid, "shares another agent's conversation", func(e *sound) { e.edit("kid", "c-kid", "c-root") }},
		{Invalid, "one conversation", func(e *sound) { e.say("kid", agent.Identified, `{"conversation":"new","model":"m-1"}`) }},
		{Invalid, "ran a subagent", func(e *sound) { e.say("kid", agent.Identified, `{"conversation":"c-kid","model":"m-1","parent":"t1"}`) }},
		{Invalid, "more than one turn", func(e *sound) { e.say(work.Root, agent.Prompt, "Go on.") }},
		{Invalid, "lacks its own plan hash and receipt", func(e *sound) { e.edit("kid", "R1", "R2") }},
		{Invalid, "no call that dispatched", func(e *sound) { e.edit(work.Root, `"tool"`, `"text"`) }}, // the model only says so
		{Invalid, "was given its prompt", func(e *sound) { delete(e.transcripts, "kid") }},
		{Invalid, "not dispatched once", func(e *sound) { e.Steps = append(e.Steps, e.Steps[2]) }},
		{Invalid, "by the root", func(e *sound) { e.Steps[2].By = "kid" }},
		{Invalid, "plan hash of kid", func(e *sound) { e.Steps[1].Selection.Reason = "Changed since" }},
		{Invalid, "frozen brief", func(e *sound) { e.Tasks[1].Definition.Spec = "Do more." }},
		{Invalid, "rules do not allow", func(e *sound) { e.Steps = append(e.Steps, e.Steps[1]) }},
		{Invalid, "in no frozen selection", func(e *sound) { e.Steps = slices.Delete(e.Steps, 1, 2) }},
		{Fault, "kid: its keeper died", func(e *sound) { e.Tasks[1].History, e.Tasks[1].Reason = nil, "its keeper died" }},
		{Invalid, "rules do not allow", func(e *sound) { e.Steps[1].Selection, e.Steps[1].Commitments = nil, nil }},
		{Incomplete, "root stopped", func(e *sound) { e.Tasks[0].History = nil; e.gaveOut(work.Root) }},
		{Failed, "verifier", func(e *sound) { e.Tasks[1].History, e.Verifier.Outcome = nil, work.CheckFailed; e.gaveOut("kid") }},
		{Failed, "but the check `lint` failed", func(e *sound) { e.Checks = redLint }},
		{Incomplete, "verification did not pass", func(e *sound) { e.Steps[3].Failed = []string{"lint"} }},
		{Passed, "", func(e *sound) { e.Checks, e.Steps[3].Failed, e.Control = redLint, []string{"lint"}, redLint }},
		{Fault, "kid: waits for memory", func(e *sound) { e.hold(1, work.RootEnded) }},
		{Fault, "kid: waits for memory", func(e *sound) { e.hold(50, ""); e.gaveOut(work.Root) }},
		{Incomplete, "root stopped", func(e *sound) { e.hold(1, ""); e.gaveOut(work.Root) }},
		{Passed, "", func(e *sound) { e.hold(50, "") }},
		{Incomplete, "root stopped", func(e *sound) { e.Tasks[0].History[0].Report.Failed = true }},
		{Incomplete, "no final verification", func(e *sound) { e.Tree = "edited since" }},
	} {
		e, s := newSound(), Sample{}
		c.spoil(e)
		if judge(&s, e.rules, model, e.Evidence); s.Outcome != c.want || !strings.Contains(s.Reason, c.reason) {
			t.Errorf("got %s: %s; want %s: %s", s.Outcome, s.Reason, c.want, c.reason)
		}
	}
}

// The first two are worked examples in Newcombe, Statistics in Medicine 17 (1998), pages 857 and 873.
func TestIntervals(t *testing.T) {
	for _, c := range []struct {
		got       Interval
		low, high float64
	}{
		{share(81, 263), 0.2553, 0.3662},
		{difference(share(56, 70), share(48, 80)), 0.0524, 0.3339},
		{*mean([]float64{9, 10, 11}), 7.5157, 12.4843},
	} {
		if math.Abs(*c.got.Low-c.low) > 1e-4 || math.Abs(*c.got.High-c.high) > 1e-4 {
			t.Errorf("got %v to %v, want %v to %v", *c.got.Low, *c.got.High, c.low, c.high)
		}
	}
	if got := student(10); math.Abs(got-2.228) > 0.005 {
		t.Errorf("t at 10 degrees of freedom is %v", got)
	}
}

// An arm is ahead only on complete evidence, with enough samples, and if it passed more often.
func TestComparison(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(1, 12).Draw(t, "samples")
		outcomes := rapid.SampledFrom([][]Outcome{{Passed}, {Failed}, {Passed, Failed, Incomplete}, {Passed, Invalid, Fault, Unknown, Pending}})
		r, complete := Report{}, true
		for _, arm := range []Arm{Solo, Team} {
			a := ArmReport{Arm: arm}
			for _, o := range rapid.SliceOfN(rapid.SampledFrom(outcomes.Draw(t, "kinds")), n, n).Draw(t, "outcomes") {
				a.Samples, complete = append(a.Samples, Sample{Outcome: o}), complete && o.Counts()
			}
			a.summarise()
			r.Arms = append(r.Arms, a)
		}
		if r.compare(); (r.Comparison != nil) != complete || (r.Withheld == "") != complete {
			t.Fatalf("complete: %v; comparison: %+v; withheld: %q", complete, r.Comparison, r.Withheld)
		}
		lead := r.Arms[1].Passed - r.Arms[0].Passed
		if c := r.Comparison; c != nil && (c.Ahead != "" && (n < minSamples || (c.Ahead == Team) != (lead > 0) || lead == 0) || c.Ahead == "" && n >= minSamples && lead*lead == n*n) {
			t.Fatalf("with %d samples and a lead of %d: %s", n, lead, c.Text)
		}
	})
}
