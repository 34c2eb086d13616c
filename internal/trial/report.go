package trial

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"orch/internal/work"
)

// minSamples is how many each arm needs before one is said to be ahead.
const minSamples = 5

// Report is a trial as its evidence shows it.
type Report struct {
	ID         string      `json:"id"`
	Digest     string      `json:"digest"` // of all the evidence
	Campaign   Campaign    `json:"campaign"`
	Arms       []ArmReport `json:"arms"`
	Comparison *Comparison `json:"comparison"`
	Withheld   string      `json:"withheld,omitempty"` // why there is none
	PageFile   string      `json:"page"`
}

// ArmState says whether an arm's figures can be used.
type ArmState string

// The states of an arm.
const (
	Complete     ArmState = "complete"
	Open         ArmState = "open" // some samples have no outcome that counts
	FailedClosed ArmState = "failed_closed"
)

// ArmReport is one arm. Nothing of the other is in it.
type ArmReport struct {
	Arm     Arm      `json:"arm"`
	State   ArmState `json:"state"`
	Passed  int      `json:"passed"`
	Counted int      `json:"counted"`
	Faulted int      `json:"faulted"` // tries, which count for nothing
	// Each is nil if it is unknown for any sample that counts.
	PassRate *Interval `json:"pass_rate"`
	Seconds  *Interval `json:"seconds"`
	Tokens   *Interval `json:"tokens"`
	Cost     *Interval `json:"cost_usd"`
	Estimate bool      `json:"cost_is_estimate,omitempty"`

	Samples []Sample `json:"samples"`
	Faults  []Sample `json:"faults,omitempty"` // tries that were not the last
}

// Comparison is the team's pass rate less the solo agent's.
type Comparison struct {
	Difference Interval `json:"difference"`
	Ahead      Arm      `json:"ahead,omitempty"` // none, if there are too few samples to tell
	Text       string   `json:"text"`
}

func (d *dossier) report() Report {
	r := Report{ID: d.campaign.ID(), Digest: d.digest(), Campaign: d.campaign, PageFile: filepath.Join(d.dir, pageFile)}
	for _, arm := range d.campaign.Arms {
		a := ArmReport{Arm: arm}
		for _, s := range d.campaign.slots() {
			if s.arm == arm {
				tries := d.judge(s)
				a.Samples, a.Faults = append(a.Samples, tries[len(tries)-1]), append(a.Faults, tries[:len(tries)-1]...)
			}
		}
		a.summarise()
		r.Arms = append(r.Arms, a)
	}
	r.compare()
	return r
}

func (a *ArmReport) summarise() {
	for _, s := range slices.Concat(a.Faults, a.Samples) {
		if s.Outcome == Fault {
			a.Faulted++
		}
	}
	if slices.ContainsFunc(a.Samples, func(s Sample) bool { return s.Outcome == Invalid }) {
		a.State = FailedClosed
		return
	}
	var seconds, tokens, cost []float64
	for _, s := range a.Samples {
		if !s.Outcome.Counts() {
			continue
		}
		if a.Counted, seconds = a.Counted+1, append(seconds, s.Seconds); s.Outcome == Passed {
			a.Passed++
		}
		if s.Usage.Known {
			tokens = append(tokens, float64(s.Usage.Tokens()))
		}
		if s.Usage.CostUSD != nil {
			cost, a.Estimate = append(cost, s.Usage.Cost()), a.Estimate || s.Usage.Estimate
		}
	}
	if a.State = Open; a.Counted == len(a.Samples) {
		a.State = Complete
	}
	if a.Counted == 0 {
		return
	}
	if a.PassRate, a.Seconds = new(share(a.Passed, a.Counted)), mean(seconds); len(tokens) == a.Counted {
		a.Tokens = mean(tokens)
	}
	if len(cost) == a.Counted {
		a.Cost = mean(cost)
	}
}

func (r *Report) compare() {
	var lacking []string
	for _, a := range r.Arms {
		if i := slices.IndexFunc(a.Samples, func(s Sample) bool { return s.Outcome == Invalid }); i >= 0 {
			lacking = append(lacking, fmt.Sprintf("the %s arm failed closed at %s: %s", a.Arm, a.Samples[i].Name, a.Samples[i].Reason))
		} else if a.State != Complete {
			lacking = append(lacking, fmt.Sprintf("the %s arm has complete evidence for %d of %s", a.Arm, a.Counted, work.Count(len(a.Samples), "sample")))
		}
	}
	if len(r.Arms) < 2 {
		lacking = append(lacking, "the trial has only one arm")
	}
	if r.Withheld = strings.Join(lacking, "; "); r.Withheld != "" {
		return
	}
	solo, team := r.Arms[0], r.Arms[1]
	c := &Comparison{Difference: difference(*team.PassRate, *solo.PassRate), Text: "There are too few samples to tell which arm passes more often."}
	switch {
	case solo.Counted < minSamples:
	case *c.Difference.Low > 0:
		c.Ahead, c.Text = Team, "On these problems, the team passes more often."
	case *c.Difference.High < 0:
		c.Ahead, c.Text = Solo, "On these problems, one agent passes more often."
	}
	c.Text += " The team's pass rate less the solo agent's: " + c.Difference.format(func(v float64) string { return fmt.Sprintf("%+.0f", 100*v) }) + " points."
	r.Comparison = c
}

func (i *Interval) format(number func(float64) string) string {
	switch {
	case i == nil:
		return "unknown"
	case i.Low == nil:
		return number(i.Value)
	}
	return fmt.Sprintf("%s (%s to %s)", number(i.Value), number(*i.Low), number(*i.High))
}

// Span writes a number of seconds.
func Span(seconds float64) string {
	d := time.Duration(seconds * float64(time.Second))
	if d < time.Minute {
		return fmt.Sprintf("%.1fs", seconds)
	}
	return d.Round(time.Second).String()
}

func tokens(n float64) string { return humanize.Comma(int64(n)) }

// Figures are the arms side by side, as the terminal and the page show them. Each row is a label, and then a cell for each arm.
func (r Report) Figures() [][]string {
	rows := [][]string{{"evidence"}, {"passed"}, {"pass rate"}, {"mean time"}, {"mean tokens"}, {"mean cost"}, {"faults"}}
	for _, a := range r.Arms {
		passed := fmt.Sprintf("%d of %d", a.Passed, a.Counted)
		if a.State == FailedClosed {
			passed = "does not count"
		}
		for i, cell := range []string{
			strings.ReplaceAll(string(a.State), "_", " "), passed, a.PassRate.format(func(v float64) string { return fmt.Sprintf("%.0f%%", 100*v) }),
			a.Seconds.format(Span), a.Tokens.format(tokens), a.Cost.format(work.Dollars) + work.Usage{Estimate: a.Estimate && a.Cost != nil}.Label(),
			strconv.Itoa(a.Faulted),
		} {
			rows[i] = append(rows[i], cell)
		}
	}
	return rows
}

// Facts are what there is to say of a sample besides its lanes, one to a line.
func (s Sample) Facts() (facts []string) {
	if d := s.Delegation; d != nil {
		facts = append(facts, fmt.Sprintf("The root first delegated after %s and %s.", Span(d.Seconds), work.Count(d.Calls, "tool call")))
	}
	if s.NoChildren != "" {
		facts = append(facts, fmt.Sprintf("The root chose no children, and said: %q", work.Clip(s.NoChildren, 500)))
	}
	for _, c := range s.Conflicts {
		state := "not resolved"
		if c.Resolved {
			state = "resolved"
		}
		facts = append(facts, fmt.Sprintf("A conflict in %s was %s.", c.Path, state))
	}
	if s.Verified != "" {
		facts = append(facts, "Its final verification: "+s.Verified+".")
	}
	for _, refusal := range s.Refusals {
		facts = append(facts, fmt.Sprintf("Refused %s, by %s: %s", refusal.Breach, refusal.By, refusal.Detail))
	}
	return facts
}

// Did says in a line what came of an agent's work.
func (l Lane) Did() string {
	if !l.ran() {
		return Unused
	}
	parts := []string{l.State, work.Count(len(l.Files), "file"), work.Count(l.Calls, "call")}
	if l.Merged {
		parts = append(parts, "merged")
	}
	return strings.Join(parts, ", ")
}

// Bar is where a lane lies on its sample's timeline, as shares of the whole.
func (s Sample) Bar(l Lane) (from, to float64) {
	longest := 0.001
	for _, other := range s.Lanes {
		longest = max(longest, other.End)
	}
	return l.Start / longest, l.End / longest
}
