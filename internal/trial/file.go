// Package trial runs the same problems with one agent and with a team, and judges both from outside.
// Each sample is an ordinary Run under a Mandate, in a scratch project; this package only stages, records and judges them.
package trial

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"orch/internal/api"
	"orch/internal/config"
	"orch/internal/fault"
	"orch/internal/plan"
	"orch/internal/userfile"
	"orch/internal/work"
)

// Limits and defaults of a trial's file.
const (
	maxFileBytes   = 1 << 20
	maxProblems    = 100
	maxSamples     = 100
	defaultSamples = 5
	defaultTimeout = "30m"
)

// Arm is one way of working on a problem.
type Arm string

// The arms.
const (
	Solo Arm = "solo"
	Team Arm = "team"
)

// File is a trial as a user writes it.
type File struct {
	Name        string          `json:"name,omitempty" jsonschema:"Any text; another name makes another trial"`
	Root        work.Identity   `json:"root" jsonschema:"Works alone in one arm, and leads the other"`
	Children    []work.Identity `json:"children,omitempty" jsonschema:"What the root may choose its children from; by default its own agent and model"`
	MaxChildren int             `json:"max_children,omitempty" jsonschema:"From 1 to 4"`
	Arms        []Arm           `json:"arms,omitempty" jsonschema:"solo, team or both"`
	Samples     int             `json:"samples,omitempty" jsonschema:"For each problem and arm"`
	Budget      Budget          `json:"budget" jsonschema:"For each sample, children included"`
	Problems    []Problem       `json:"problems"`
}

// Budget is what one sample may use.
type Budget struct {
	MaxTokens string `json:"max_tokens,omitempty" jsonschema:"Such as 5M"`
	MaxCost   string `json:"max_cost,omitempty" jsonschema:"In US dollars"`
	Timeout   string `json:"timeout,omitempty" jsonschema:"Such as 30m"`
}

// Problem is one task, and what judges it.
type Problem struct {
	Key      string            `json:"key" jsonschema:"Lower-case letters, digits and dashes"`
	Base     string            `json:"base" jsonschema:"The commit whose files a sample starts with"`
	Task     string            `json:"task"`
	Setup    *config.Setup     `json:"setup,omitempty" jsonschema:"As in orch.yaml"`
	Env      map[string]string `json:"env,omitempty" jsonschema:"As in orch.yaml"`
	Checks   []plan.Check      `json:"checks,omitempty" jsonschema:"Those that the agents are shown"`
	Verifier Verifier          `json:"verifier" jsonschema:"Hidden from the agents"`
}

// Verifier judges a sample's work from outside.
type Verifier struct {
	From    string   `json:"from" jsonschema:"A commit that solves the problem, and has the files"`
	Files   []string `json:"files" jsonschema:"Laid over a sample's work; one that the commit lacks is removed"`
	Run     string   `json:"run" jsonschema:"A line of shell that exits 0 if the problem is solved"`
	Timeout string   `json:"timeout,omitempty" jsonschema:"Such as 10m"`
}

var problemKey = work.Pattern(`^[a-z0-9][a-z0-9-]{0,59}$`)

// Read returns the valid trial in a file, with its defaults filled in.
func Read(path string) (f File, err error) {
	file := &userfile.File{Name: path, Code: fault.InvalidPlan, Limit: maxFileBytes}
	if err := file.Read(path, &f); err != nil {
		return f, err
	}
	err = cmp.Or(f.validateAgents(file), f.validateArms(file), f.validateProblems(file),
		file.Count(&f.MaxChildren, "max_children", work.MaxChildren), file.Count(&f.Samples, "samples", maxSamples), file.Duration(&f.Budget.Timeout, "timeout"))
	if _, budgetErr := f.Budget.terms(); err == nil && budgetErr != nil {
		err = file.Errorf(file.Line(&f.Budget), "%v", budgetErr).Then("give each sample a `max_tokens` such as 5M, or a `max_cost` such as 2.50")
	}
	if len(f.Children) == 0 {
		f.Children = []work.Identity{f.Root}
	}
	f.MaxChildren, f.Samples, f.Budget.Timeout = cmp.Or(f.MaxChildren, work.MaxChildren), cmp.Or(f.Samples, defaultSamples), cmp.Or(f.Budget.Timeout, defaultTimeout)
	return f, err
}

func (f *File) validateAgents(file *userfile.File) error {
	all := []*work.Identity{&f.Root}
	for i := range f.Children {
		all = append(all, &f.Children[i])
	}
	for _, id := range all {
		switch id.Agent, id.Model = strings.ToLower(strings.TrimSpace(id.Agent)), strings.TrimSpace(id.Model); {
		case id.Agent == "":
			return file.Errorf(file.Line(id), "no agent is named").Then("write `root: {agent: claude, model: NAME}`, and each child in the same way")
		case !strings.ContainsAny(id.Model, "0123456789"): // an alias such as "sonnet" moves, and is not what the agent reports
			return file.Errorf(file.Line(id), "%s has no exact model", id.Agent).Then("set `model` to the full name that the agent reports, with its version")
		}
	}
	return nil
}

func (f *File) validateArms(file *userfile.File) error {
	for i := range f.Arms {
		if f.Arms[i] = Arm(strings.ToLower(string(f.Arms[i]))); f.Arms[i] != Solo && f.Arms[i] != Team {
			return file.Errorf(file.Line(&f.Arms[i]), "there is no arm %s", userfile.Quote(string(f.Arms[i]))).Then("write solo or team")
		}
	}
	if f.Arms = slices.Compact(slices.Sorted(slices.Values(f.Arms))); len(f.Arms) == 0 {
		f.Arms = []Arm{Solo, Team}
	}
	return nil
}

func (f *File) validateProblems(file *userfile.File) error {
	if len(f.Problems) == 0 || len(f.Problems) > maxProblems {
		return file.Errorf(file.Line(&f.Problems), "a trial has 1 to %d problems", maxProblems).Then("make one with `orch trial init --from-commit REV`")
	}
	for i := range f.Problems {
		p := &f.Problems[i]
		line, v := file.Line(p), &p.Verifier
		switch p.Key = strings.ToLower(p.Key); {
		case !problemKey().MatchString(p.Key) || slices.ContainsFunc(f.Problems[:i], func(other Problem) bool { return other.Key == p.Key }):
			return file.Errorf(line, "%s cannot be a problem's key", userfile.Quote(p.Key)).Then("give each its own, of letters, digits and dashes")
		case p.missing() != "":
			return file.Errorf(line, "%s has no `%s`", p.Key, p.missing()).Then("give it a base, a task, and a verifier with from, files and run, as `orch trial init` does")
		}
		if err := cmp.Or(plan.ValidateChecks(file, p.Checks), plan.ValidateShell(file, &v.Run, &v.Timeout, file.Line(v))); err != nil {
			return err
		}
	}
	return nil
}

// missing names the first required field that is empty.
func (p Problem) missing() string {
	switch {
	case p.Base == "":
		return "base"
	case strings.TrimSpace(p.Task) == "":
		return "task"
	case p.Verifier.From == "":
		return "verifier.from"
	case len(p.Verifier.Files) == 0:
		return "verifier.files"
	}
	return ""
}

func (b Budget) terms() (t work.Terms, err error) {
	if b.MaxTokens == "" && b.MaxCost == "" {
		return t, fault.New(fault.Usage, "the trial has no budget")
	}
	if b.MaxTokens != "" {
		if t.MaxTokens, err = work.ParseTokens(b.MaxTokens); err != nil || *t.MaxTokens < 1 {
			return t, fault.New(fault.Usage, "max_tokens cannot be %s", userfile.Quote(b.MaxTokens))
		}
	}
	if b.MaxCost != "" {
		dollars, err := strconv.ParseFloat(strings.TrimPrefix(b.MaxCost, "$"), 64)
		if t.MaxCost = &dollars; err != nil {
			return t, fault.New(fault.Usage, "max_cost cannot be %s", userfile.Quote(b.MaxCost))
		}
	}
	return t, t.Validate()
}

// grant is a sample's Mandate: the budget, and one attempt for each agent that it may have.
func (b Budget) grant(agents int) api.Granting {
	terms, _ := b.terms()
	terms.MaxAttempts = new(int64(agents))
	return api.Granting{Grant: api.Grant{Limits: &api.Limits{Terms: terms}}}
}
