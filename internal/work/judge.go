package work

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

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
