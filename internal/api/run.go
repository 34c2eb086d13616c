package api

import (
	"fmt"
	"slices"

	"orch/internal/fault"
	"orch/internal/plan"
	"orch/internal/work"
)

// Operations on Runs.
var (
	RunPlan = define[PlanRequest, Begun](Info{
		Name: "run_plan", Roles: leaders, Effect: Starts,
		Summary: "Run a plan to the end, and promote what passes",
		Tools:   chair("Start the tasks of a plan file (YAML or JSON: tasks with key, spec, needs, acceptance_criteria, checks). orch promotes each that passes.", "plan", "unattended"),
	})
	LoadPlan = define[PlanRequest, Begun](Info{
		Name: "plan_load", Roles: leaders, Effect: Spawns,
		Summary: "Create a plan's Run and its tasks, starting none",
	})
	Resume = define[ResumeRequest, Begun](Info{
		Name: "run_resume", Roles: operator, Effect: Starts,
		Summary: "Follow a Run to its end, restarting what was interrupted",
	})
	Pause = define[Selection, Tasks](Info{
		Name: "run_pause", Roles: leaders, Effect: Changes, Stepwise: true,
		Summary: "Stop a Run's workers and keep their work, as Ctrl-C does",
	})
	CancelRun = define[RunRef, Tasks](Info{
		Name: "run_cancel", Roles: leaders, Effect: Changes,
		Summary: "Cancel all of a Run that has not ended, keeping its work",
	})
	Describe = define[RunRef, Description](Info{
		Name: "run_describe", Roles: leaders, Effect: Inspects,
		Summary: "Write a Run up for a pull request, and say how to open one",
	})
	ListRuns = define[None, Runs](Info{
		Name: "run_list", Roles: leaders,
		Summary: "List the Runs",
	})
	Follow = define[FollowRequest, Progress](Info{
		Name: "run_follow", Roles: leaders,
		Summary: "Wait for a Run's next events, or for its work to come to rest",
	})
	GetStatus = define[RunRef, Status](Info{
		Name: "status", Roles: anyone,
		Summary: "Show the tasks and workers of every open Run, and of the latest",
	})
	GetOverview = define[OverviewRequest, Overview](Info{
		Name: "overview", Roles: leaders,
		Summary: "Say briefly where a Run stands, and what to do next",
		Tools:   []Tool{{For: Chair, Name: "status", Hide: []string{"run"}, Text: "Say where things stand: tasks, workers, open questions, unread mail, and what to do next."}},
	})
	ListEvents = define[EventsRequest, Progress](Info{
		Name: "events", Roles: leaders,
		Summary: "Print what has happened, in order",
	})
)

// PlanRequest submits a plan, or the file that holds one.
type PlanRequest struct {
	Forcing
	Granting
	File       string     `json:"file"`
	Plan       *plan.Plan `json:"plan,omitempty"`
	Unattended bool       `json:"unattended,omitempty"`
}

// Submitted returns the plan, if it is valid.
func (r PlanRequest) Submitted() (plan.Plan, error) {
	if r.Plan != nil {
		return *r.Plan, r.Plan.Validate()
	}
	if r.File == "-" { // standard input may be an MCP client's
		return plan.Plan{}, fault.New(fault.Usage, "the plan must be a file").Then("write it to one, and pass its path")
	}
	return plan.Read(r.File)
}

// RunRef names a Run.
type RunRef struct{ InRun }

// OverviewRequest asks where a Run stands.
type OverviewRequest struct {
	InRun
	Skip int `json:"skip,omitempty" jsonschema:"Tasks to leave out, to see more"`
}

// ResumeRequest sets a Run going again.
type ResumeRequest struct {
	Forcing
	Granting
	InRun
	Unattended bool `json:"unattended,omitempty"`
}

// Selection names tasks of one Run. With no keys it is the whole Run.
type Selection struct {
	InRun
	Keys []string `json:"keys"`
}

// FollowRequest waits for the selected tasks' events after a given one.
type FollowRequest struct {
	Selection
	After int64 `json:"after"`
}

// EventsRequest asks for the events after a given one, of one Run or of all.
type EventsRequest struct {
	Run   string `json:"run,omitempty"`
	After int64  `json:"after"`
	Wait  bool   `json:"wait,omitempty"` // until there is one
}

// Begun is work that has been set going, or made ready.
type Begun struct {
	Run     string   `json:"run"`
	Target  string   `json:"target"`
	Tasks   []string `json:"tasks"`
	Mandate string   `json:"mandate,omitempty"`
	Whole   bool     `json:"whole,omitempty"` // they are all of the Run
	After   int64    `json:"after"`           // the last event before it, to follow from
	Unseen  Unseen   `json:"unseen,omitzero"`
}

// Description is a Run, written up for a pull request.
type Description struct {
	Run      string   `json:"run"`
	Title    string   `json:"title"`
	Body     string   `json:"body"`
	File     string   `json:"file"` // that holds the body
	Landed   int      `json:"landed"`
	Commands []string `json:"commands,omitempty"` // that push its branch and open the request, if it has a branch of its own
}

// Status is a Run as it stands. Run is null in a project that has none.
type Status struct {
	Run     *work.Run     `json:"run"`
	Tasks   []work.Task   `json:"tasks"`
	Workers []work.Worker `json:"workers"`

	Chair     *work.Seat               `json:"chair"`
	Questions []work.Message           `json:"questions"` // those that have no answer
	Unread    map[work.MessageKind]int `json:"unread"`
	Limits    []work.Limit             `json:"usage_limits,omitempty"`
	Breaker   string                   `json:"breaker,omitempty"`     // why it is open
	Strays    int                      `json:"stray_trees,omitempty"` // of an earlier store, if this one has no Run
	Others    []string                 `json:"other_open_runs,omitempty"`

	Mandates []MandateView `json:"mandates,omitempty"`
	Spend    []work.Spend  `json:"spend"`
	Calls    []work.Call   `json:"open_calls,omitempty"` // those that wait for someone
}

// Holds says what keeps workers from starting.
func (s Status) Holds() (holds []string) {
	for _, l := range s.Limits {
		holds = append(holds, l.Agent+" is at its usage limit until "+work.Moment(l.Until))
	}
	if s.Breaker != "" {
		holds = append(holds, "the breaker is open until the user runs `orch resume`: "+s.Breaker)
	}
	for _, m := range s.Mandates {
		if s.Bars(m) || m.Hold != nil && s.Chair != nil && s.Chair.Mandate == m.ID {
			holds = append(holds, m.Hold.Message+"; only the user can go on: "+m.Hold.Next)
		}
		if !m.RateWait.IsZero() {
			holds = append(holds, fmt.Sprintf("calls wait until %s for the rate of %s, which is %s", work.Moment(m.RateWait), m, m.Terms.Rate))
		}
	}
	return holds
}

// Bars reports whether a Mandate keeps one of the tasks from going on.
func (s Status) Bars(m MandateView) bool {
	return m.Hold != nil && slices.ContainsFunc(s.Tasks, func(t work.Task) bool { return t.Barred && t.Mandate == m.ID })
}

// Overview is a Status in few words, for a model.
type Overview struct {
	Run       string         `json:"run"`
	Target    string         `json:"target"`
	Counts    string         `json:"counts,omitempty"`
	Tasks     []TaskLine     `json:"tasks,omitempty"`
	More      int            `json:"more_tasks,omitempty"`
	Questions []work.Message `json:"questions,omitempty"`
	Unread    string         `json:"unread,omitempty"`
	Holds     []string       `json:"holds,omitempty"` // why no worker starts
	Ledger    string         `json:"ledger,omitempty"`
	Budget    string         `json:"budget,omitempty"` // what has been used
	Next      string         `json:"next"`
}

// TaskLine is one task of an Overview.
type TaskLine struct {
	Key      string           `json:"key"`
	Title    string           `json:"title"`
	State    work.State       `json:"state"`
	Reason   string           `json:"reason,omitempty"`
	Session  string           `json:"session,omitempty"`
	Worker   work.WorkerState `json:"worker,omitempty"`
	Health   string           `json:"health,omitempty"`
	Criteria string           `json:"criteria,omitempty"`
	Next     string           `json:"next,omitempty"`
	Terminal bool             `json:"terminal_managed,omitempty"`
}

// Runs is a list of Runs, oldest first.
type Runs struct {
	Runs []RunSummary `json:"runs"`
}

// RunSummary is a Run, and how many of its tasks are in each state.
type RunSummary struct {
	work.Run
	Tasks map[work.State]int `json:"tasks"`
}

// Progress is a batch of events.
type Progress struct {
	Events  []work.Event `json:"events"`
	Next    int64        `json:"next"`              // to pass as After
	Settled bool         `json:"settled,omitempty"` // nothing more will happen unasked

	Questions []work.Message `json:"questions,omitempty"` // those that have no answer
	Asking    bool           `json:"asking,omitempty"`    // every worker in hand waits for one, or is among Waiting
	Waiting   []Waiting      `json:"waiting_terminals,omitempty"`
	Chaired   bool           `json:"chaired,omitempty"` // the Run has a Chair to answer them
}
