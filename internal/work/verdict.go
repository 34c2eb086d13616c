package work

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
)

// Report is a worker's claim about its attempt.
type Report struct {
	Summary  string  `json:"summary,omitempty" jsonschema:"What you did, briefly; it becomes the commit message"`
	Criteria []Claim `json:"criteria,omitempty" jsonschema:"One entry for each acceptance criterion"`
	Failed   bool    `json:"failed,omitempty" jsonschema:"True only if you give up; say why in summary"`

	Assumptions []string `json:"assumptions,omitempty" jsonschema:"Each decision that you had to take with nobody to ask"`
}

// Claim is a worker's word on one criterion.
type Claim struct {
	Number   int    `json:"number" jsonschema:"Its number in the task, from 1"`
	Met      bool   `json:"met"`
	Evidence string `json:"evidence,omitempty" jsonschema:"What shows it is met, or why it is not"`
}

// Outcome is how a check ended. Only Passed is a pass.
type Outcome string

// The outcomes of a check.
const (
	Passed      Outcome = "passed"
	CheckFailed Outcome = "failed"
	TimedOut    Outcome = "timed_out"
	CouldNotRun Outcome = "could_not_run"
	Waived      Outcome = "waived" // it was not run, and holds nothing up
)

// Result is one run of one check.
type Result struct {
	Check   string        `json:"check"`
	Setup   bool          `json:"setup,omitempty"` // it was the project's set-up, before any check
	Outcome Outcome       `json:"outcome"`
	Detail  string        `json:"detail,omitempty"` // such as "exit status 1"
	Output  string        `json:"output,omitempty"`
	Took    time.Duration `json:"took_ns"`

	Teardown bool `json:"teardown,omitempty"`
	Flaky    bool `json:"flaky,omitempty"`    // it passed only when it was run again
	RedBase  bool `json:"red_base,omitempty"` // it fails without the work too
}

// OK reports whether the result lets work through.
func (r Result) OK() bool { return r.Outcome == Passed || r.Outcome == Waived }

// Ran reports whether any check was run.
func Ran(results []Result) bool {
	return slices.ContainsFunc(results, func(r Result) bool { return r.Outcome != Waived })
}

func (r Result) String() string {
	noun := "check"
	if r.Setup {
		noun = "setup"
	} else if r.Teardown {
		noun = "teardown"
	}
	text := fmt.Sprintf("%s `%s` %s", noun, Headline(r.Check, 80), strings.ReplaceAll(string(r.Outcome), "_", " "))
	if r.Detail != "" {
		text += " (" + r.Detail + ")"
	}
	return text
}

// Failure returns the result that best explains why checks did not pass, or nil if all did.
// One that could not run comes first, because no change to the work would mend it.
func Failure(results []Result) *Result {
	for _, red := range []bool{false, true} { // and one that fails without the work comes last
		for _, outcome := range []Outcome{CouldNotRun, CheckFailed, TimedOut} {
			if i := slices.IndexFunc(results, func(r Result) bool { return r.Outcome == outcome && r.RedBase == red }); i >= 0 {
				return &results[i]
			}
		}
	}
	return nil
}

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

// Evidence is what orch knows of a reported attempt.
type Evidence struct {
	Report     Report
	Seal       Seal
	Changed    []string // paths, by the worker itself
	Landing    []string // those, and the ones of any unlanded work that it started on
	Existing   []string // those of all that the base has
	Links      []Link   // those that are now symlinks, if the task has a scope
	Submodules []string // those of them that now point into another repository
	LostBase   string   // the worker's base, if the commit's history lacks it
	Leaks      bool     // one of its commits holds a file that .worktreeinclude copied
	Marked     []string // files that hold the markers of a conflict with its base
	Checks     []Result
}

// Link is a symlink in a commit.
type Link struct{ Path, Target string }

// Objection says why the work cannot be accepted whatever its checks say, or is "".
func (j Job) Objection(e Evidence) string {
	def := j.Definition
	switch {
	case e.Report.Failed:
		return "the worker gave up: " + cmp.Or(Headline(e.Report.Summary, 300), "it gave no reason")
	case e.Seal.Rejected != "":
		return "the work could not be committed: " + gist(e.Seal.Rejected)
	case e.LostBase != "":
		return fmt.Sprintf("its history no longer holds %s, which it must build on; merge that commit, or rebase onto it", e.LostBase)
	case len(e.Marked) > 0:
		return "conflict markers are left in " + List(e.Marked)
	case e.Leaks:
		return "a file that .worktreeinclude copied, and that may be secret, is in its commits; take it out of all of them"
	case j.Task.Reviews != 0: // whatever it changed to try the work lands nowhere
		return ""
	case def.ReadOnly && len(e.Changed) > 0:
		return "the task is read-only, but these changed: " + List(e.Changed)
	case len(e.Changed) == 0 && j.Task.ByAgent() && !def.ReadOnly && !def.AllowEmpty:
		return "no changes: the worker reported, but changed no file"
	}
	outside := slices.DeleteFunc(slices.Clone(e.Changed), func(path string) bool { return Matches(def.Scope, path) })
	for _, link := range e.Links {
		// A ".." after a name may follow another link, and so lead anywhere.
		winds := slices.Contains(strings.Split(strings.TrimLeft(link.Target, "./"), "/"), "..")
		if to := path.Join(path.Dir(link.Path), link.Target); winds || path.IsAbs(link.Target) || !filepath.IsLocal(to) || !Matches(def.Scope, to) {
			outside = append(outside, link.Path+" (a link to "+Headline(link.Target, 100)+")")
		}
	}
	if len(def.Scope) > 0 && len(outside) > 0 {
		return "changed outside the task's scope: " + List(outside)
	}
	return ""
}

// gist picks git's own complaint out of a refusal, or else a hook's last word.
func gist(refusal string) string {
	if _, complaint, ok := strings.Cut(refusal, "fatal: "); ok {
		return Headline(complaint, 300)
	}
	return LastLine(refusal)
}

// Judge gives the verdict on a reported attempt.
func (j Job) Judge(e Evidence) Verdict {
	v := Verdict{Problem: j.Objection(e), Criteria: []Finding{}, Checks: append([]Result{}, e.Checks...), Changed: len(e.Changed), Weakened: j.Definition.Weakened}
	for _, c := range j.Due(AtPromote, e.Landing) {
		if c.When == AtPromote && j.Definition.Waived(c) == "" {
			v.Deferred++
		}
	}
	if j.Task.Reviews != 0 {
		v.Changed = 0
	}
	// Pressing an agent that has said it cannot do the task only buys a false "done".
	v.Final = e.Report.Failed && j.Task.ByAgent()
	if failure := Failure(e.Checks); failure != nil && v.Accepted() {
		v.Problem, v.Final = failure.String(), failure.Outcome == CouldNotRun
	}
	for i, c := range j.Definition.Criteria {
		waived := c.Check != nil && j.Definition.Waived(*c.Check) != ""
		if waived {
			c.Check = nil
		}
		finding := e.finding(i+1, c)
		v.Criteria = append(v.Criteria, finding)
		// A reviewer has done its task by judging a criterion, either way.
		judged := j.Task.Reviews != 0 && slices.ContainsFunc(e.Report.Criteria, func(c Claim) bool { return c.Number == i+1 })
		if finding.State == Unmet && v.Accepted() && !waived && !judged {
			v.Problem = fmt.Sprintf("criterion %d is unmet: %s", i+1, Headline(finding.Evidence, 200))
			v.Arguable = true
		}
	}
	// Letter case is ignored, as the user's file system may.
	protected := lowerAll(append([]string{ConfigFile, IncludeFile}, j.Policy.Protected...))
	guards := slices.DeleteFunc(slices.Clone(e.Existing), func(path string) bool { return !Matches(j.Definition.Guards, path) })
	v.Guarded = slices.DeleteFunc(slices.Clone(e.Landing), func(path string) bool { return !Matches(protected, strings.ToLower(path)) })
	v.Guarded = slices.Compact(slices.Sorted(slices.Values(slices.Concat(v.Guarded, guards, e.Submodules))))
	return v
}

func lowerAll(texts []string) []string {
	for i, text := range texts {
		texts[i] = strings.ToLower(text)
	}
	return texts
}

func (e Evidence) finding(number int, c Criterion) Finding {
	f := Finding{Text: c.Text, State: Unmet}
	if c.Check != nil {
		f.Evidence = "its check was not run"
		if i := slices.IndexFunc(e.Checks, func(r Result) bool { return !r.Setup && r.Check == c.Check.Run }); i >= 0 {
			f.Evidence = e.Checks[i].String()
			if e.Checks[i].Outcome == Passed {
				f.State = Verified
			}
		}
		return f
	}
	i := slices.IndexFunc(e.Report.Criteria, func(c Claim) bool { return c.Number == number })
	switch {
	case i < 0:
		f.Evidence = "the report does not mention it"
	case e.Report.Criteria[i].Met:
		f.State, f.Evidence = Claimed, e.Report.Criteria[i].Evidence
	default:
		f.Evidence = cmp.Or(e.Report.Criteria[i].Evidence, "the worker says so")
	}
	return f
}

// Matches reports whether a glob matches the path or a folder that holds it.
func Matches(globs []string, path string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		glob = cleanGlob(glob)
		return glob == "." || doublestar.MatchUnvalidated(glob, path) || doublestar.MatchUnvalidated(glob+"/**", path)
	})
}

// EscapeGlob returns the glob that matches just the path.
var EscapeGlob = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `{`, `\{`, `!`, `\!`).Replace
