package api

import (
	"orch/internal/plan"
	"orch/internal/work"
)

// Root is a worker that leads a trial's team. It is no role of its own, and only says which tools it is shown.
const Root Role = "root"

func root(text string) []Tool { return []Tool{{For: Root, Text: text}} }

// Operations on one sample of a trial, in that sample's own project.
var (
	BeginSample = define[SampleRequest, Begun](Info{
		Name: "sample_begin", Roles: operator, Effect: Spawns,
		Summary: "Start a sample's root under a trial's rules",
	})
	ListSteps = define[None, Steps](Info{
		Name: "sample_steps", Roles: operator,
		Summary: "List what orch saw of a sample",
	})
	SelectTeam = define[work.Selection, Commitments](Info{
		Name: "team_select", Roles: workers, Effect: Changes,
		Summary: "Commit to a team's children, or to none",
		Tools:   root("Commit, once, to your children and their briefs, or to none with a reason. Returns each child's receipt."),
	})
	DispatchChild = define[ChildRequest, work.Commitment](Info{
		Name: "team_dispatch", Roles: workers, Effect: Changes,
		Summary: "Start a selected child",
		Tools:   root("Start a selected child, once and in the order selected, and return at once."),
	})
	AwaitTeam = define[None, Team](Info{
		Name: "team_wait", Roles: workers,
		Summary: "Wait for the children that were started",
		Tools:   root("Wait until every child that you started has ended. Returns each one's commit, for you to `git merge --no-ff`."),
	})
	VerifyTeam = define[None, Integration](Info{
		Name: "team_verify", Roles: workers, Effect: Changes, Repeatable: true,
		Summary: "Run the checks on a root's tree",
		Tools:   root("Your final verification: run the checks on a fresh checkout of your tree as it stands. It fails while a child is unmerged. After any further edit, call it again."),
	})
)

// SampleRequest begins a sample.
type SampleRequest struct {
	Granting
	Trial work.Trial `json:"trial"`
	Root  plan.Task  `json:"root"`
}

// Submitted returns the plan of the root's one task.
func (r SampleRequest) Submitted() (plan.Plan, error) {
	p := plan.Plan{Objective: "A trial's sample", Jobs: 1 + work.MaxChildren, Tasks: []plan.Task{r.Root}}
	return p, p.Validate()
}

// Steps is a list of a sample's steps.
type Steps struct {
	Steps work.Steps `json:"steps"`
}

// Commitments are those of a frozen selection.
type Commitments struct {
	Children []work.Commitment `json:"children"`
}

// ChildRequest starts a child.
type ChildRequest struct {
	Name    string `json:"name"`
	Receipt string `json:"receipt"`
}

// Team is how the children that were started stand.
type Team struct {
	Children []Output `json:"children"`
}

// Output is what a child has delivered.
type Output struct {
	Name    string     `json:"name"`
	State   work.State `json:"state"`
	Reason  string     `json:"reason,omitempty"`
	Commit  string     `json:"commit,omitempty"`
	Summary string     `json:"summary,omitempty"`
}

// Integration is how a root's tree stands.
type Integration struct {
	Checks []work.Result `json:"checks"`
}
