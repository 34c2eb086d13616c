package api

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"orch/internal/fault"
	"orch/internal/gate"
	"orch/internal/work"
	"orch/internal/worktree"
)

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

// Dispatched is one new task. It has a worker unless it was only added.
type Dispatched struct {
	Run     string `json:"run"`
	Task    string `json:"task"`
	Session string `json:"session"`
	Branch  string `json:"branch"`
	Path    string `json:"path"` // "" on another machine
	On      string `json:"on,omitempty"`
	Target  string `json:"target"`
	Base    string `json:"base"`           // the target's tip now; a task that has to wait starts from the tip then
	From    string `json:"from,omitempty"` // what it starts on instead
	Mandate string `json:"mandate,omitempty"`
	After   int64  `json:"after"`
	Unseen  Unseen `json:"unseen,omitzero"`

	Terminal bool `json:"terminal_managed,omitempty"`
}

// Unseen are the caller's uncommitted files, which are in no tree. The client adds them to a result.
type Unseen struct {
	Count int      `json:"count"`
	Paths []string `json:"paths"` // the first of them
}

func (u Unseen) String() string {
	if more := u.Count - len(u.Paths); more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(u.Paths, ", "), more)
	}
	return strings.Join(u.Paths, ", ")
}

// Checked is how the checks went on a commit.
type Checked struct {
	Commit  string        `json:"commit"`
	Results []work.Result `json:"checks"`
	Unseen  Unseen        `json:"unseen,omitzero"`
}

func (c Checked) failure() *fault.Error {
	if failure := work.Failure(c.Results); failure != nil {
		return fault.New(fault.Failed, "the %s", failure).Then("mend it; a check tree holds only the commit, the files of .worktreeinclude, and what `setup` makes")
	}
	return nil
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

// Decisions are what the gates would say of a request.
type Decisions struct {
	Decisions []gate.Decision `json:"decisions"`
	Refusal   *fault.Error    `json:"-"`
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

// Tasks is a list of tasks.
type Tasks struct {
	Tasks []work.Task `json:"tasks"`
}

// TaskDetail is everything about one task.
type TaskDetail struct {
	work.Task
	Needs      []string        `json:"needs"`
	Definition work.Definition `json:"definition"`
	Result     string          `json:"result,omitempty"` // of a read-only task that is done, in Markdown
	History    []work.Attempt  `json:"history"`
	Feedback   string          `json:"feedback,omitempty"` // what its next attempt would be told

	Submission *Submission `json:"submission,omitempty"` // in place of a History, if it is terminal-managed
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

// Reported answers a worker's report.
type Reported struct {
	Commit string `json:"commit,omitempty"`
	Next   string `json:"next"`
}

// Workers is a list of workers.
type Workers struct {
	Workers []WorkerDetail `json:"workers"`
}

// WorkerDetail is a worker, with its task and what it is doing.
type WorkerDetail struct {
	work.Worker
	Run       string      `json:"run"`
	Key       string      `json:"task"`
	TaskState work.State  `json:"task_state"`
	Agent     string      `json:"agent"`
	Terminal  bool        `json:"terminal_managed,omitempty"`
	Activity  string      `json:"activity,omitempty"`
	Signs     *work.Signs `json:"signs,omitempty"`

	Own work.Task `json:"-"`
}

// Settled is a worker whose books are closed.
type Settled struct {
	WorkerDetail
	Pruning *Pruning `json:"pruning,omitempty"`
}

func (s Settled) failure() *fault.Error {
	if s.Pruning == nil || s.Pruning.Removed {
		return nil
	}
	return fault.New(fault.Kept, "%s is settled, but its tree is kept: %s", s.Session, s.Pruning.Reason).Then("mend that, then `orch worktree prune --force %s`", s.Session)
}

// Restored is a worker's tree that is there again.
type Restored struct {
	Session string `json:"session"`
	Branch  string `json:"branch"`
	Path    string `json:"path"`
	Made    bool   `json:"made"` // if not, it was there already, and is as it was
}

// Trees is a list of workers' trees.
type Trees struct {
	Worktrees []Tree  `json:"worktrees"`
	Spares    []Spare `json:"spares"`
}

// Spare is a tree that is ready for the next worker.
type Spare struct {
	Path   string `json:"path"`
	Commit string `json:"commit"`
	SetUp  bool   `json:"set_up"`
	Bytes  int64  `json:"bytes"`
}

// Tree is how one worker's tree stands. If that is unknown, Problem says why and the counts are absent.
type Tree struct {
	Session string     `json:"session"`
	Branch  string     `json:"branch"`
	Path    string     `json:"path"` // "" on another machine
	On      string     `json:"on,omitempty"`
	Target  string     `json:"target"`
	State   work.State `json:"state"` // its task's
	Checked bool       `json:"checked"`
	Verdict string     `json:"verdict"` // the last, in a line; "" if there is none
	Bytes   int64      `json:"bytes"`   // of all its files, ignored ones too
	*worktree.Survey
	Conflicts []work.Conflict `json:"conflicts"`
	Problem   string          `json:"problem,omitempty"`
}

// Promotions is the outcome of a promote, for each session.
type Promotions struct {
	Promotions []Promotion `json:"promotions"`
}

func (p Promotions) failure() (first *fault.Error) {
	for _, one := range p.Promotions {
		if one.Error == nil {
			continue
		}
		line := one.Session + " was not promoted: " + one.Error.Message
		if first == nil {
			first = &fault.Error{Code: one.Error.Code, Message: line, Next: one.Error.Next}
		} else {
			first.Message += "\n" + line
		}
	}
	return first
}

// Failure returns what failed in a result that has parts, some of which may have succeeded.
func Failure(result any) *fault.Error {
	if r, ok := result.(interface{ failure() *fault.Error }); ok {
		return r.failure()
	}
	return nil
}

// Acted reports whether a result that has a Failure also holds something that was done.
func Acted(result any) bool {
	switch r := result.(type) {
	case Promotions:
		return slices.ContainsFunc(r.Promotions, func(p Promotion) bool { return p.Error == nil })
	case Prunings:
		return slices.ContainsFunc(r.Worktrees, func(p Pruning) bool { return p.Removed })
	}
	return true
}

// Promotion is the outcome of promoting one worker.
type Promotion struct {
	Session string       `json:"session"`
	Target  string       `json:"target"`
	Commit  string       `json:"commit,omitempty"` // the target's commit that holds the work
	Note    string       `json:"note,omitempty"`
	Error   *fault.Error `json:"error,omitempty"`
}

// Prunings is the outcome of a prune, for each tree.
type Prunings struct {
	Spares    []Spare      `json:"spares,omitempty"`  // they go too
	Places    int          `json:"places,omitempty"`  // unused ones, that were removed from other machines
	Unswept   string       `json:"unswept,omitempty"` // why some may be left
	Worktrees []Pruning    `json:"worktrees"`
	Refusal   *fault.Error `json:"error,omitempty"` // if one that was asked for by name is kept
}

func (p Prunings) failure() *fault.Error { return p.Refusal }

// Pruning says whether one tree went, or in a dry run would go, and why.
type Pruning struct {
	Session string `json:"session"`
	Removed bool   `json:"removed"`
	Reason  string `json:"reason"`
	Bytes   int64  `json:"bytes"`
	Saved   string `json:"saved,omitempty"` // the ref that holds work which had not landed
}

// RequestState is what became of a request.
type RequestState string

// The states of a request.
const (
	Completed RequestState = "completed"
	Pending   RequestState = "pending" // it is running, or was cut short and can be repeated
	Absent    RequestState = "absent"  // it never came or was refused, and has changed nothing
)

// Receipt is what is known of a request.
type Receipt struct {
	ID        string          `json:"id"`
	State     RequestState    `json:"state"`
	Operation string          `json:"operation,omitempty"`
	Running   bool            `json:"running,omitempty"`
	Result    json.RawMessage `json:"result,omitempty"`
	Task      *work.Task      `json:"task,omitempty"` // that a dispatch made, as it is now
}

// Findings are the things that faults have left, each with what to do about it.
type Findings struct {
	Findings []Finding `json:"findings"`
}

// Finding is one of them.
type Finding struct {
	Subject string `json:"subject"`
	Detail  string `json:"detail"`
	Next    string `json:"next"`
}

// Hub is the state of the hub.
type Hub struct {
	Running bool `json:"running"`
	PID     int  `json:"pid,omitempty"`
}
