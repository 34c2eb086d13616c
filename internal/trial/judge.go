package trial

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"orch/internal/work"
)

// Outcome is what a sample comes to.
type Outcome string

// The outcomes. The first three are the model's, and count.
const (
	Passed     Outcome = "passed"
	Failed     Outcome = "failed"     // by the outside verifier, or by a check that the solution passes
	Incomplete Outcome = "incomplete" // it left no finished work, which counts as not passed
	Invalid    Outcome = "invalid"    // identity, receipts or lineage do not close, which closes its whole arm
	Fault      Outcome = "fault"      // of the machine or the provider; it is run again
	Unknown    Outcome = "unknown"    // its evidence is missing or altered, or every try met a fault
	Pending    Outcome = "pending"
)

// Counts reports whether the outcome says something of the model.
func (o Outcome) Counts() bool { return o == Passed || o == Failed || o == Incomplete }

// Sample is one judged try at a problem.
type Sample struct {
	Name    string  `json:"name"`
	Problem string  `json:"problem"`
	Number  int     `json:"number"`
	Try     int     `json:"try"`
	Outcome Outcome `json:"outcome"`
	Reason  string  `json:"reason"` // where it stopped

	Seconds    float64     `json:"seconds"` // from the root's prompt to its end
	Usage      work.Usage  `json:"usage"`   // known only if every agent's is
	Lanes      []Lane      `json:"lanes,omitempty"`
	Delegation *Delegation `json:"delegation,omitempty"`
	NoChildren string      `json:"no_children,omitempty"` // the root's reason
	Verified   string      `json:"final_verification,omitempty"`
	Conflicts  []Conflict  `json:"conflicts,omitempty"`
	Refusals   []Refusal   `json:"refusals,omitempty"`
	Verifier   string      `json:"verifier_output,omitempty"`
}

// Delegation is how early the root dispatched its first child.
type Delegation struct {
	Seconds float64 `json:"seconds"`
	Calls   int     `json:"tool_calls_before"`
}

// Refusal is something that an agent or a person tried, and the trial did not allow.
type Refusal struct {
	By     string      `json:"by"`
	Breach work.Breach `json:"breach"`
	Detail string      `json:"detail"`
}

// judge fills a sample in from its evidence. It takes no model's word for anything.
func judge(s *Sample, rules work.Trial, root work.Identity, e Evidence) {
	if len(e.Tasks) == 0 || e.Tasks[0].Key != work.Root {
		s.Outcome, s.Reason = Unknown, "its evidence has no root"
		return
	}
	lineage := trace(rules, root, e)
	s.Lanes, s.Refusals, s.Delegation, s.Conflicts = lineage.lanes, lineage.refusals, lineage.delegation, e.Conflicts
	s.Seconds, s.Usage = s.Lanes[0].End, total(s.Lanes)
	if selected := e.Steps.Of(work.Selected); len(selected) > 0 && selected[0].Selection != nil && len(selected[0].Commitments) == 0 {
		s.NoChildren = selected[0].Selection.Reason
	}
	s.Verified = e.finalVerification().Detail
	for _, verdict := range []struct {
		outcome Outcome
		why     func() string
	}{
		{Invalid, func() string { return strings.Join(lineage.breaks, "; ") }},
		{Fault, e.fault},
		{Invalid, func() string { return strings.Join(lineage.gaps, "; ") }},
		{Incomplete, func() string { return e.unfinished(rules) }},
	} {
		if s.Outcome, s.Reason = verdict.outcome, verdict.why(); s.Reason != "" {
			return
		}
	}
	broken := slices.IndexFunc(e.Checks, func(r work.Result) bool { return !r.OK() && e.requires(r.Check) })
	switch v := e.Verifier; {
	case v == nil:
		s.Outcome, s.Reason = Unknown, "the verifier's result is missing"
	case v.Outcome != work.Passed || v.Setup: // it then passed on the commit that solves the problem, so this is the work's doing
		s.Outcome, s.Reason, s.Verifier = Failed, "the verifier's "+v.String(), work.Clip(v.Output, 2000)
	case broken >= 0:
		s.Outcome, s.Reason, s.Verifier = Failed, "the verifier passed, but the "+e.Checks[broken].String(), work.Clip(e.Checks[broken].Output, 2000)
	default:
		s.Outcome, s.Reason = Passed, "the verifier passed"
	}
}

// requires reports whether a visible check must pass. One that fails on the commit that solves the problem need not.
func (e Evidence) requires(check string) bool {
	return !slices.Contains(work.FailedChecks(e.Control), check)
}

// finalVerification is the root's last, if that was of the tree that it reported.
func (e Evidence) finalVerification() work.Step {
	if all := e.Steps.Of(work.Rechecked); len(all) > 0 && all[len(all)-1].Tree == e.Tree {
		return all[len(all)-1]
	}
	return work.Step{}
}

// total is known only as far as that of every agent that ran is.
func total(lanes []Lane) (sum work.Usage) {
	known, priced := true, true
	for _, l := range lanes {
		if l.ran() {
			sum, known, priced = sum.Plus(l.Usage), known && l.Usage.Known, priced && l.Usage.CostUSD != nil
		}
	}
	if sum.Login = ""; !priced {
		sum.CostUSD = nil
	}
	if !known {
		return work.Usage{}
	}
	return sum
}

func (e Evidence) did(kind work.StepKind, key string) bool {
	return slices.ContainsFunc(e.Steps.Of(kind), func(s work.Step) bool { return cmp.Or(s.Child, s.By) == key })
}

// fault says what went wrong that no model caused. A task that started and has no verdict is that, unless it is known to be otherwise.
func (e Evidence) fault() string {
	for _, t := range e.Tasks {
		if why := e.heldBack(t); why != "" {
			return t.Key + ": " + why
		}
		if started := t.Key == work.Root || e.did(work.Dispatched, t.Key); started && !t.judged() && !t.Barred && t.Reason != work.RootEnded && !e.did(work.GaveOut, t.Key) {
			return t.Key + ": " + t.Reason
		}
	}
	return ""
}

// heldBack says at which gate the machine kept a child from its root: until the root ended, or
// for a tenth of the time of a root that then gave out.
func (e Evidence) heldBack(child Task) (why string) {
	var began, ended time.Time // the root's work
	var held time.Duration
	var last work.Event
	for _, event := range e.Events {
		switch {
		case event.Kind != work.TaskEvent:
		case event.Task == work.Root && event.State == work.Running && began.IsZero():
			began = event.At
		case event.Task == work.Root:
			ended = event.At
		case event.Task == child.Key:
			if last.State == work.Ready && strings.HasPrefix(last.Text, work.WaitsFor) {
				if held, why = held+event.At.Sub(last.At), last.Text; event.Text == work.RootEnded {
					return why
				}
			}
			last = event
		}
	}
	if e.did(work.GaveOut, work.Root) && held > ended.Sub(began)/10 {
		return why
	}
	return ""
}

// unfinished says why a sample has no work of its own to judge. A child's never stands in.
func (e Evidence) unfinished(rules work.Trial) string {
	root := e.Tasks[0]
	switch {
	case e.Final == "" || !root.judged() || root.History[0].Report == nil || root.History[0].Report.Failed:
		return "the root stopped: " + root.Reason
	case !rules.Team:
		return ""
	case len(e.Steps.Of(work.Selected)) == 0:
		return "the root made no selection"
	}
	for _, c := range e.Conflicts {
		if !c.Resolved {
			return "the conflict in " + c.Path + " is unresolved"
		}
	}
	for _, t := range e.Tasks[1:] {
		if t.Reason == work.RootEnded {
			return fmt.Sprintf("the root reported while %s was at work", t.Key)
		}
		if t.State == work.Accepted && !t.Merged {
			return fmt.Sprintf("the root did not integrate the work of %s", t.Key)
		}
	}
	switch final := e.finalVerification(); {
	case final.Kind == "":
		return "the root made no final verification of the tree that it reported"
	case slices.ContainsFunc(final.Failed, e.requires):
		return "the root's final verification did not pass: " + final.Detail
	}
	return ""
}

func since(start, at time.Time) float64 { return max(0, at.Sub(start).Seconds()) }
