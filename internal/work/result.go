package work

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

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
