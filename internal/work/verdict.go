package work

import (
	"fmt"
	"slices"
)

// Proof is how well a criterion is shown to hold.
type Proof string

// The degrees of proof.
const (
	Verified Proof = "verified" // its check passed
	Claimed  Proof = "claimed"  // it has no check, and the worker says it is met
	Unmet    Proof = "unmet"
)

// Finding is orch's word on one criterion.
type Finding struct {
	Text     string `json:"text"`
	State    Proof  `json:"state"`
	Evidence string `json:"evidence"`
}

// AllUnmet is the findings of a task that has no report.
func AllUnmet(criteria []Criterion) []Finding {
	findings := make([]Finding, len(criteria))
	for i, c := range criteria {
		findings[i] = Finding{Text: c.Text, State: Unmet}
	}
	return findings
}

// A Verdict holds for one commit, so work added after the report needs a new one.
type Verdict struct {
	Problem  string    `json:"problem,omitempty"`  // why the work is not accepted
	Final    bool      `json:"final,omitempty"`    // another attempt would not help
	Arguable bool      `json:"arguable,omitempty"` // all that is wrong is a criterion that has no check
	Criteria []Finding `json:"criteria"`
	Checks   []Result  `json:"checks"`
	Changed  int       `json:"changed"`           // how many paths
	Guarded  []string  `json:"guarded,omitempty"` // those that only the operator may land
	Subject  string    `json:"subject,omitempty"` // stands for the files, and all else that the checks' outcome rests on

	Deferred int      `json:"deferred,omitempty"` // how many checks run only when it is promoted
	Merged   []Result `json:"merged,omitempty"`   // the checks of the merged tree that landed
	Landed   bool     `json:"landed,omitempty"`
	Review   *Review  `json:"review,omitempty"`
	Weakened []string `json:"weakened,omitempty"`
	Named    []string `json:"named,omitempty"`   // files that it changed, and that the lines of its checks name
	Strayed  string   `json:"strayed,omitempty"` // how the user's checkout changed, while the work changed nothing
}

// Review is a second agent's word on the work. It proves nothing.
type Review struct {
	Agent    string   `json:"agent"`
	Session  string   `json:"session"`
	Summary  string   `json:"summary"`
	Findings []string `json:"findings"` // what must be mended
}

// Unchanged ends the problem of work that is refused as it was the time before.
const Unchanged = "; nothing has changed since it last failed so"

// AddReview lets a review's findings refuse work that passed its checks.
func (v *Verdict) AddReview(r *Review, last *Verdict) {
	if v.Review = r; len(r.Findings) == 0 {
		return
	}
	v.Problem, v.Arguable = fmt.Sprintf("the review by %s asks for changes", r.Agent), true
	if v.Repeats(last) {
		v.Problem, v.Final = v.Problem+Unchanged, true
	}
}

// AllChecks lists the results on the work and, of those on the merged tree, the ones that say more.
func (v Verdict) AllChecks() []Result {
	return append(slices.Clone(v.Checks), slices.DeleteFunc(slices.Clone(v.Merged), func(m Result) bool {
		return slices.ContainsFunc(v.Checks, func(r Result) bool { return r.Check == m.Check && (r.Flaky || !m.Flaky) })
	})...)
}

// Caveats are what a person should know of the verdict, although it held nothing up.
func (v Verdict) Caveats() (all []string) {
	for _, r := range v.AllChecks() {
		if r.Flaky || r.Outcome == Waived {
			all = append(all, r.String())
		}
	}
	for _, how := range v.Weakened {
		all = append(all, "the Chair "+how)
	}
	if len(v.Named) > 0 {
		all = append(all, "it changed "+List(v.Named)+", which its checks name")
	}
	if v.Strayed != "" && v.Accepted() { // if not, the problem says so
		all = append(all, v.Strayed)
	}
	return all
}

// Remarks are the Caveats, and the review's word.
func (v Verdict) Remarks() []string {
	switch {
	case v.Review == nil:
		return v.Caveats()
	case len(v.Review.Findings) == 0:
		return append(v.Caveats(), "reviewed by "+v.Review.Agent+", which approved")
	}
	return append(v.Caveats(), fmt.Sprintf("reviewed by %s, with %s", v.Review.Agent, Count(len(v.Review.Findings), "finding")))
}

// Repeats reports whether the work is refused as it was the time before, with nothing changed.
func (v Verdict) Repeats(last *Verdict) bool {
	return last != nil && !v.Accepted() && v.Subject != "" && v.Subject == last.Subject && v.Problem == last.Problem
}

// Accepted reports whether the work passed.
func (v Verdict) Accepted() bool { return v.Problem == "" }
