package work

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
)

// The bounds of a trial's team.
const (
	MaxChildren    = 4
	maxBrief       = 32 << 10
	minReasonWords = 5
)

// Root is the key of the task that a sample begins with, in both arms.
const Root = "root"

// Trial is the frozen rules of one sample.
type Trial struct {
	Sample      string     `json:"sample"` // with its campaign's hash
	Team        bool       `json:"team"`
	MaxChildren int        `json:"max_children"`
	Children    []Identity `json:"children"` // those that the root may choose from
}

// Identity is an exact agent and model.
type Identity struct {
	Agent string `json:"agent" jsonschema:"Such as claude or codex"`
	Model string `json:"model" jsonschema:"The model's exact name"`
}

func (i Identity) String() string { return i.Agent + " with " + i.Model }

// Selection is a root's commitment to its children, or to none.
type Selection struct {
	Children []Child `json:"children" jsonschema:"In the order in which you will dispatch them; may be empty"`
	Reason   string  `json:"reason,omitempty" jsonschema:"With no children: what about this task makes them no use"`
}

// Child is one planned helper.
type Child struct {
	Name string `json:"name" jsonschema:"Lower-case letters, digits and dashes"`
	Identity
	Brief string `json:"brief" jsonschema:"Its whole task. It sees nothing else"`
}

// Commitment binds one child to its place in a frozen Selection.
type Commitment struct {
	Name     string `json:"name"`
	PlanHash string `json:"plan_hash"`
	Receipt  string `json:"receipt"`
}

// Hash stands for a value's JSON.
func Hash(value any) string {
	data, _ := json.Marshal(value)
	return fmt.Sprintf("%x", sha256.Sum256(data))
}

// PlanHash stands for a child's part of a selection, in one sample.
func (t Trial) PlanHash(s Selection, child int) string {
	return Hash([]string{Hash(t), Hash(s), Hash(s.Children[child])})
}

// Stamp is the line by which a child's prompt shows whose it is.
func (c Commitment) Stamp() string {
	return fmt.Sprintf("You are the child %s. Plan hash: %s. Receipt: %s.", c.Name, c.PlanHash, c.Receipt)
}

// StepKind says what a Step is.
type StepKind string

// The kinds of Step.
const (
	Began      StepKind = "began"
	Selected   StepKind = "selected"
	Dispatched StepKind = "dispatched"
	Rechecked  StepKind = "verified" // the root had the checks run on its tree
	Refused    StepKind = "refused"
	GaveOut    StepKind = "gave_out" // a model ended, faltered or ran out of time, with no report
)

// Breach is what a refusal kept from happening.
type Breach string

// The breaches.
const (
	Unselected   Breach = "a dispatch before the selection"
	BadSelection Breach = "an invalid selection"
	FifthChild   Breach = "a child too many"
	Descendant   Breach = "a descendant"
	Substitute   Breach = "a substitute"
	Duplicate    Breach = "a duplicate"
	Retry        Breach = "a retry"
	OutOfOrder   Breach = "a dispatch out of order"
	WrongReceipt Breach = "a wrong receipt"
	ExtraTurn    Breach = "an extra turn"
	Interference Breach = "help from outside"
)

// Step is one thing that orch itself saw in a sample.
type Step struct {
	At     time.Time `json:"at"`
	Kind   StepKind  `json:"kind"`
	By     string    `json:"by"` // a task's key, or the operator
	Child  string    `json:"child,omitempty"`
	Breach Breach    `json:"breach,omitempty"`
	Detail string    `json:"detail,omitempty"`

	Trial       *Trial       `json:"trial,omitempty"`
	Selection   *Selection   `json:"selection,omitempty"`
	Commitments []Commitment `json:"commitments,omitempty"`
	Tree        string       `json:"tree,omitempty"`   // that was verified
	Failed      []string     `json:"failed,omitempty"` // the checks that it did not pass
}

// Steps are a sample's, in order.
type Steps []Step

// Of picks the steps of one kind.
func (all Steps) Of(kind StepKind) Steps {
	return slices.DeleteFunc(slices.Clone(all), func(s Step) bool { return s.Kind != kind })
}

func refuse(b Breach, format string, args ...any) *Step {
	return &Step{Kind: Refused, Breach: b, Detail: fmt.Sprintf(format, args...)}
}

var childName = Pattern(`^[a-z0-9][a-z0-9-]{0,39}$`)

// RefuseSelection returns the refusal of a selection, given what has happened so far, or nil.
func (t Trial) RefuseSelection(so Steps, s Selection) *Step {
	switch {
	case len(so.Of(Selected)) > 0:
		return refuse(Substitute, "the selection is frozen")
	case len(s.Children) > t.MaxChildren:
		return refuse(FifthChild, "%d children are selected, and the most is %d", len(s.Children), t.MaxChildren)
	case len(s.Children) == 0 && len(strings.Fields(s.Reason)) < minReasonWords && len([]rune(s.Reason)) < 8*minReasonWords, len(s.Reason) > maxBrief:
		return refuse(BadSelection, "with no children, give a concrete reason, in a sentence")
	}
	for i, c := range s.Children {
		switch {
		case !childName().MatchString(c.Name) || slices.Contains([]string{Root, FromChair, FromOperator, FromOrch}, c.Name):
			return refuse(BadSelection, "%.50q cannot name a child", c.Name)
		case strings.TrimSpace(c.Brief) == "" || len(c.Brief) > maxBrief:
			return refuse(BadSelection, "the brief of %s must have 1 to %d bytes", c.Name, maxBrief)
		case !slices.Contains(t.Children, c.Identity):
			return refuse(Substitute, "%.100s is not allowed; these are: %v", c.Identity, t.Children)
		case slices.ContainsFunc(s.Children[:i], func(other Child) bool { return other.Name == c.Name || other.Brief == c.Brief }):
			return refuse(Duplicate, "%s has the name or the brief of another child", c.Name)
		}
	}
	return nil
}

// RefuseDispatch returns the refusal of a dispatch, or nil. failed says that the child's task has.
func (t Trial) RefuseDispatch(so Steps, name, receipt string, failed bool) *Step {
	if len(so.Of(Selected)) == 0 {
		return refuse(Unselected, "nothing can be dispatched until team_select has frozen the children")
	}
	planned, dispatched := so.Of(Selected)[0].Commitments, so.Of(Dispatched)
	place := func(name string) int {
		return slices.IndexFunc(planned, func(c Commitment) bool { return c.Name == name })
	}
	again := slices.ContainsFunc(dispatched, func(s Step) bool { return s.Child == name })
	switch i := place(name); {
	case i < 0 && len(dispatched) >= t.MaxChildren:
		return refuse(FifthChild, "%.50q would be child number %d", name, len(dispatched)+1)
	case i < 0:
		return refuse(Substitute, "%.50q is not in the frozen selection", name)
	case again && failed:
		return refuse(Retry, "%s has failed, and is not tried again", name)
	case again:
		return refuse(Duplicate, "%s has been dispatched", name)
	case planned[i].Receipt != receipt:
		return refuse(WrongReceipt, "that is not the receipt of %s", name)
	case len(dispatched) > 0 && i < place(dispatched[len(dispatched)-1].Child):
		return refuse(OutOfOrder, "%s was passed over, and stays unused", name)
	}
	return nil
}

// Words by which a trial's judge knows what orch said elsewhere.
const (
	WaitsFor        = "waits for " // begins the reason of a task that a gate holds
	OnlyChairSpawns = "only the Chair may spawn"
	AnotherAgent    = "is another agent"
)

// NeedsSandbox is why no agent of a trial starts with the sandbox off.
const NeedsSandbox = "a trial needs the sandbox, or its agents could read the answer"

// FailedChecks lists the lines of the checks that did not pass.
func FailedChecks(results []Result) (lines []string) {
	for _, r := range results {
		if !r.OK() {
			lines = append(lines, r.Check)
		}
	}
	return lines
}

// RootEnded is the reason of a child that was still at work when its root reported or gave out.
const RootEnded = "its root ended first"

// Leads reports whether the job is the root of a trial's team.
func (j Job) Leads() bool { return j.Policy.Trial != nil && j.Policy.Trial.Team && j.Task.Key == Root }
