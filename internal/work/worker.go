package work

import (
	"cmp"
	"time"
)

// WorkerState is where a worker is in its life.
type WorkerState string

// The states of a worker, each with what ends it.
const (
	WorkerQueued   WorkerState = "queued"   // it has only a name, until its Run has room
	WorkerStarting WorkerState = "starting" // until its agent has taken a prompt
	WorkerWorking  WorkerState = "working"  // until it reports or ends
	WorkerReported WorkerState = "reported" // until the verdict
	WorkerStopped  WorkerState = "stopped"  // it has no process, and keeps its tree, until its task runs again
	WorkerPruned   WorkerState = "pruned"   // it has no tree either
)

// Live reports whether the worker may have processes.
func (s WorkerState) Live() bool {
	return s == WorkerStarting || s == WorkerWorking || s == WorkerReported
}

// Worker is a named session: an agent, a worktree and a branch.
type Worker struct {
	ID      int64       `json:"-"`
	Task    int64       `json:"-"`
	Number  int64       `json:"-"` // its slot follows from it
	Session string      `json:"session"`
	State   WorkerState `json:"state"`
	Branch  string      `json:"branch"`
	Path    string      `json:"path"`
	PID     int         `json:"pid"`            // of its agent or command, or 0
	Base    string      `json:"base"`           // the target's commit that it builds on
	Head    string      `json:"head"`           // its latest commit that the project has
	On      string      `json:"on,omitempty"`   // the launcher that it is or last was on. It then has no tree at Path
	Site    string      `json:"site,omitempty"` // where it has a place, if it has one
	Usage   Usage       `json:"usage"`

	Retained     bool   `json:"retained,omitempty"`     // no prune takes its tree
	Kept         bool   `json:"-"`                      // orch does not release it by itself
	Conversation string `json:"conversation,omitempty"` // the agent's own id for it
	Origin       string `json:"origin,omitempty"`       // the unlanded work that it started on
	Saved        string `json:"saved,omitempty"`        // the snapshot of what its tree last held besides Head
	Health       Health `json:"health,omitzero"`        // in a list, only if it is not simply working or ended
}

// Where names the machine that the worker is or last was on, or is "" for this one.
func (w Worker) Where() string { return Where(w.On, w.Site) }

// Where names a launcher's site for people.
func Where(launcher, site string) string {
	if site == "" || site == launcher {
		return launcher
	}
	return launcher + " (" + site + ")"
}

// AttemptState is where an attempt is in its life.
type AttemptState string

// The states of an attempt, each with what ends it.
const (
	AttemptStarting AttemptState = "starting" // until its prompt is delivered, from when it counts
	AttemptWorking  AttemptState = "working"  // until it reports, or ends without
	AttemptReported AttemptState = "reported" // until the verdict
	AttemptEnded    AttemptState = "ended"
)

// Open reports whether the attempt can still report.
func (s AttemptState) Open() bool { return s == AttemptStarting || s == AttemptWorking }

// Attempt is one task given to one worker, with at most one report.
type Attempt struct {
	ID        int64        `json:"-"`
	Task      int64        `json:"-"`
	Number    int          `json:"number"`
	RetryOf   int          `json:"retry_of,omitempty"` // the attempt whose tree it took over, once that had ended
	State     AttemptState `json:"state"`
	Turn      int          `json:"-"` // counts from 0
	Reminders int          `json:"reminders"`
	Report    *Report      `json:"report"`
	Seal      Seal         `json:"seal,omitzero"`
	Verdict   *Verdict     `json:"verdict"`
	Ending    string       `json:"ending,omitempty"`      // why there is no verdict
	Late      *Report      `json:"late_report,omitempty"` // it came after the end, and settles nothing

	Limits int  `json:"usage_limits,omitempty"` // how many it has waited out
	Paused bool `json:"-"`                      // its next turn follows one of them
	Alarms int  `json:"-"`                      // how often it was found stuck
}

// Outcome says in a line how the attempt ended, or else its state.
func (a Attempt) Outcome() string {
	if a.Verdict != nil {
		return cmp.Or(a.Verdict.Problem, "accepted")
	}
	return cmp.Or(a.Ending, string(a.State))
}

// What has been done about an attempt's Alarms.
const (
	Nudged    = 1
	Escalated = 2
)

// Seal ties a report to a commit.
type Seal struct {
	Commit   string `json:"commit,omitempty"`
	Rejected string `json:"rejected,omitempty"` // why there is none, such as a commit hook's output
}

// Event is one change to the project, in the order that it was stored.
type Event struct {
	Seq   int64     `json:"seq"`
	At    time.Time `json:"at"`
	Run   string    `json:"run"`
	Task  string    `json:"task,omitempty"`
	Kind  EventKind `json:"kind"`
	State State     `json:"state,omitempty"` // the task's, after the change
	Text  string    `json:"text"`
}

// EventKind says what an Event is about.
type EventKind string

// The kinds of Event.
const (
	RunEvent     EventKind = "run"
	TaskEvent    EventKind = "task" // it changed state
	WorkerEvent  EventKind = "worker"
	StopEvent    EventKind = "stop"    // its worker has stopped, and its work is saved
	ReleaseEvent EventKind = "release" // orch has removed its promoted worker's tree, or found that it must stay
	CheckEvent   EventKind = "check"
	GateEvent    EventKind = "gate"   // a tool gate or the sandbox refused its worker something
	HealthEvent  EventKind = "health" // its worker's Condition changed

	ConflictEvent EventKind = "conflict" // one is predicted

	MandateEvent EventKind = "mandate"
	CallEvent    EventKind = "call" // through the gateway

	MailEvent      EventKind = "mail"
	HeartbeatEvent EventKind = "heartbeat"
	SeatEvent      EventKind = "seat"
	LedgerEvent    EventKind = "ledger" // it belongs to no Run
	NotifyEvent    EventKind = "notify" // nor does this
)
