package work

import (
	"slices"
	"time"
)

// Check is a line of shell that passes if it exits 0.
type Check struct {
	Run     string        `json:"run"`
	Timeout time.Duration `json:"timeout_ns"`
	Paths   []string      `json:"paths,omitempty"` // it is due only if one of these changed
	When    When          `json:"when,omitempty"`  // it is due only then

	// Project says that the task did not ask for it, so that its failure may not be the work's.
	Project bool `json:"-"`
}

// When is a moment at which checks run.
type When string

// The moments.
const (
	AtTask    When = "task"    // for a verdict
	AtPromote When = "promote" // on the merged tree
)

// Setup makes a tree ready.
type Setup struct {
	Check
	Inputs []string `json:"inputs,omitempty"` // with none, a check tree is set up each time
	Keeps  []string `json:"keeps,omitempty"`  // what of its making stays in a check tree
}

// Waiver is the operator's word that one task need not pass one check.
type Waiver struct {
	Check  string `json:"check"`
	Reason string `json:"reason"`
}

// OwnChecks lists the checks that the task itself names. One that proves a criterion is always due.
func (d Definition) OwnChecks() (all []Check) {
	for _, c := range d.Criteria {
		if c.Check != nil {
			all = append(all, Check{Run: c.Check.Run, Timeout: c.Check.Timeout})
		}
	}
	return append(all, d.Checks...)
}

// Checks lists every check of the job once, the most specific first.
func (j Job) Checks() []Check {
	all := j.Definition.OwnChecks()
	if !j.Definition.ReadOnly {
		all = append(all, j.Run.Checks...)
		for _, c := range j.Policy.Checks {
			c.Project = true
			all = append(all, c)
		}
	}
	var distinct []Check
	for _, c := range all {
		i := slices.IndexFunc(distinct, func(d Check) bool { return d.Run == c.Run })
		if i < 0 {
			distinct = append(distinct, c)
			continue
		}
		// Named twice, it is due whenever either is.
		if first := &distinct[i]; first.When != c.When {
			first.When = ""
		}
		if first := &distinct[i]; len(first.Paths) == 0 || len(c.Paths) == 0 {
			first.Paths = nil
		} else {
			first.Paths = slices.Concat(first.Paths, c.Paths)
		}
	}
	return distinct
}

// Due lists the checks that work must pass at a moment, given the paths that it changes.
func (j Job) Due(when When, changed []string) []Check {
	return slices.DeleteFunc(j.Checks(), func(c Check) bool {
		return c.When != "" && c.When != when ||
			len(c.Paths) > 0 && !slices.ContainsFunc(changed, func(path string) bool { return Matches(c.Paths, path) })
	})
}

// Waived returns the reason for which a check need not pass, or "".
func (d Definition) Waived(c Check) string {
	if i := slices.IndexFunc(d.Waivers, func(w Waiver) bool { return w.Check == c.Run }); i >= 0 {
		return d.Waivers[i].Reason
	}
	return ""
}

// Weaker says how a definition asks for less proof than it did before.
func (d Definition) Weaker(before Definition) (how []string) {
	for _, c := range before.OwnChecks() {
		if !slices.ContainsFunc(d.OwnChecks(), func(now Check) bool { return now.Run == c.Run }) {
			how = append(how, "dropped the check `"+Headline(c.Run, 80)+"`")
		}
	}
	return how
}
