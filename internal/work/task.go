// Package work holds orch's words and their rules: Runs, tasks, workers,
// attempts and verdicts. It does no I/O.
package work

import (
	"crypto/rand"
	"slices"
	"strings"

	"orch/internal/fault"
)

// State is where a task is in its life.
type State string

// The states of a task, each with what ends it.
const (
	Waiting   State = "waiting"   // until all that it needs is promoted or done
	Ready     State = "ready"     // until it is released and its Run has room
	Running   State = "running"   // until its attempt reports or ends
	Verifying State = "verifying" // until orch has a verdict on the sealed commit
	Accepted  State = "accepted"  // until it is promoted or sent back
	Promoted  State = "promoted"  // its work is on the target
	Done      State = "done"      // accepted, with nothing to land
	Failed    State = "failed"    // until it is retried
	Blocked   State = "blocked"   // until what it needs is retried
	Cancelled State = "cancelled" // until it is retried
)

var moves = map[State][]State{
	Waiting:   {Ready, Blocked, Cancelled},
	Ready:     {Running, Waiting, Blocked, Cancelled},
	Running:   {Verifying, Running, Ready, Failed, Cancelled},
	Verifying: {Accepted, Done, Running, Ready, Failed, Cancelled},
	Accepted:  {Promoted, Ready, Cancelled},
	Failed:    {Ready, Accepted, Done, Cancelled},
	Blocked:   {Waiting, Ready, Cancelled},
	Cancelled: {Ready, Waiting, Blocked},
	Promoted:  {Ready, Accepted, Cancelled},
	Done:      {Ready},
}

// CanBecome reports whether a task may go from s to next.
func (s State) CanBecome(next State) bool { return slices.Contains(moves[s], next) }

// Active reports whether a worker or a check is busy with the task.
func (s State) Active() bool { return s == Running || s == Verifying }

// Succeeded reports whether the task's dependants may start.
func (s State) Succeeded() bool { return s == Promoted || s == Done }

// Stuck reports whether the task blocks its dependants.
func (s State) Stuck() bool { return s == Failed || s == Blocked || s == Cancelled }

// NotStarted is the reason of a ready task that is held.
const NotStarted = "not started"

// OnRedBase begins the reason of a task that is held because a check fails without its work too.
const OnRedBase = "held: "

// Mode says who promotes a task.
type Mode string

// The modes of promoting.
const (
	Auto   Mode = "auto"
	Manual Mode = "manual"
)

// Landing is the shape in which work joins its target's history.
type Landing string

// The shapes.
const (
	AsMerge  Landing = "merge"
	AsSquash Landing = "squash"
)

// Run is an objective and its tasks.
type Run struct {
	ID         string `json:"id"`
	Objective  string `json:"objective"`
	Target     string `json:"target"`
	Jobs       int    `json:"jobs"`
	Base       string `json:"base,omitempty"`       // what its target branches off, if that is a branch of its own
	Unattended bool   `json:"unattended,omitempty"` // nobody is there to answer a question

	Mandate string `json:"mandate,omitempty"` // for the tasks that join it

	Checks   []Check `json:"-"` // the plan's, for every task and for the merged tree
	Promotes bool    `json:"-"` // set by `orch run` and `orch resume`: only they promote by themselves
	Pinned   bool    `json:"-"` // its target was chosen; otherwise each new task's is the branch checked out
	Reader   string  `json:"-"` // the seat of its latest Chair
}

// Standing is the Run of the tasks that were given outside any plan or seat.
const Standing = "standing"

// ChairsObjective is that of a Run which a seat opened.
const ChairsObjective = "The Chair's work"

// NewRunID returns an id for a Run.
func NewRunID() string { return "run-" + strings.ToLower(rand.Text()[:8]) }

// Fence refuses a Chair whose Run another has taken over.
func (r Run) Fence(seat string) error {
	if r.Reader == seat {
		return nil
	}
	return fault.New(fault.Fenced, "consumer_fenced: Chair session %s has taken over %s", r.Reader, r.ID).Then("do no more with this Run, and close this session")
}

// Task is the part of a task that changes. What it asks for is its Definition.
type Task struct {
	ID          int64     `json:"-"`
	Run         string    `json:"run"`
	Key         string    `json:"key"`
	Title       string    `json:"title"`
	State       State     `json:"state"`
	Reason      string    `json:"reason"`
	Agent       string    `json:"agent"` // "" for a command
	Target      string    `json:"target"`
	Promote     Mode      `json:"promote"`
	Session     string    `json:"session"`
	Attempts    int       `json:"attempts"`
	MaxAttempts int       `json:"max_attempts"`
	Criteria    []Finding `json:"criteria"`
	Checked     bool      `json:"checked"`            // a check ran on its latest work
	Deferred    bool      `json:"deferred,omitempty"` // a check will, when it is promoted
	Commit      string    `json:"commit,omitempty"`   // the commit that was accepted
	Landed      string    `json:"landed,omitempty"`   // the target's commit that holds it
	Held        bool      `json:"held,omitempty"`     // it starts only when someone says so
	Queued      bool      `json:"queued,omitempty"`   // orch is about to promote it
	Behind      bool      `json:"behind,omitempty"`   // it does not merge with the target, or fails when merged
	Guarded     bool      `json:"guarded,omitempty"`  // it changes what only the operator may land
	Seat        string    `json:"seat,omitempty"`     // the interactive seat that works on it

	Terminal bool `json:"terminal_managed,omitempty"` // it has no attempts, and someone must submit its work

	Mandate string `json:"mandate,omitempty"`
	Barred  bool   `json:"barred,omitempty"` // its Mandate holds it
	Slot    Slot   `json:"-"`

	FailedStart *FailedStart `json:"failed_start,omitempty"`

	Reviews  int64  `json:"reviews,omitempty"` // the task whose work it judges
	Forced   bool   `json:"-"`                 // it starts even while the ledger has open points
	Feedback string `json:"-"`                 // what the next attempt is told
	Policy   int64  `json:"-"`
	Env      string `json:"-"` // names the stored environment of the request behind it
}

// AttemptsLeft reports whether the task may have another attempt.
func (t Task) AttemptsLeft() bool { return !t.Terminal && t.Attempts < t.MaxAttempts }

// Unchecked reports whether the task is an agent's work on which no check ran.
func (t Task) Unchecked() bool { return t.ByAgent() && !t.Checked && !t.Deferred }

// ByAgent reports whether the task's worker is more than a command.
func (t Task) ByAgent() bool { return t.Agent != "" || t.Seat != "" }

// Lands reports whether the Run promotes one of its tasks unasked, once that is accepted.
func (r Run) Lands(t Task) bool {
	return r.Promotes && t.Promote == Auto && !t.Unchecked() && !t.Guarded
}

// Busy reports whether orch will move the task on without being asked.
func (t Task) Busy() bool { return t.State.Active() || t.State == Ready && !t.Held || t.Queued }

// Interrupted reports whether the task was under way, and waits for a resume.
func (t Task) Interrupted() bool {
	return !t.Busy() && (t.State == Ready || t.State == Accepted) && (strings.HasPrefix(t.Reason, "interrupted") || strings.HasPrefix(t.Reason, "paused"))
}

// Next is the command that moves the task on, or "" if it needs none.
func (t Task) Next() string {
	switch {
	case t.Busy():
		return ""
	case t.Barred:
		return "orch mandate show " + ShortID(t.Mandate)
	case t.Unsubmitted():
		return t.TerminalNext(Ended)
	case t.State == Ready:
		return "orch task run " + ShellWord(t.Key)
	case t.State == Failed, t.State == Cancelled, t.State == Accepted && t.Behind:
		return "orch task retry " + ShellWord(t.Key)
	case t.State == Accepted && t.Target == "":
		return "orch worktree promote " + ShellWord(t.Session) + " --target BRANCH"
	case t.State == Accepted:
		return "orch worktree promote " + ShellWord(t.Session)
	}
	return ""
}

// CriteriaTally counts the task's criteria by how well they are proved.
func (t Task) CriteriaTally() string {
	counts := map[Proof]int{}
	for _, f := range t.Criteria {
		counts[f.State]++
	}
	return Proofs(counts)
}
