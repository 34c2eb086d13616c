package api

import (
	"time"

	"orch/internal/work"
)

// Operations behind the boards.
var (
	GetBoard = define[BoardRequest, Board](Info{
		Name: "board", Roles: operator,
		Summary: "See what needs you, what is proved and what it costs, live, and act on it",
	})
	GetCourse = define[RunRef, Course](Info{
		Name: "run_course", Roles: operator,
		Summary: "Say who worked when in a Run, and what it spent",
	})
	GetDigest = define[DigestRequest, Digest](Info{
		Name: "digest", Roles: leaders,
		Summary: "Say what needs you, and what has happened since you last looked",
	})
	DismissEscalation = define[MessageRef, None](Info{
		Name: "dismiss", Roles: operator, Effect: Changes,
		Summary: "Take an escalation off the list of what needs you",
	})
)

// BoardRequest waits until the board differs from the one that gave the Cursor. With none, it does not wait.
type BoardRequest struct {
	InRun
	Cursor BoardCursor `json:"cursor,omitzero"`
}

// BoardCursor says what a board has been sent.
type BoardCursor struct {
	Event int64    `json:"event"`
	Pulse int64    `json:"pulse"`
	Runs  []string `json:"runs"`
}

// Board is the project at a glance. Cards holds only those that have changed since the request's Cursor.
type Board struct {
	Cursor    BoardCursor     `json:"cursor"`
	Project   string          `json:"project"`
	Runs      []BoardRun      `json:"runs"`
	Needs     []Need          `json:"needs"`
	Cards     []Card          `json:"cards"`
	Budgets   []Budget        `json:"budgets"`
	Conflicts []work.Conflict `json:"conflicts"`
}

// BoardRun is a Run that is on the board. It stays there until the board is closed.
type BoardRun struct {
	ID        string `json:"id"`
	Objective string `json:"objective"`
	Target    string `json:"target"`
	Chaired   bool   `json:"chaired,omitempty"`
	Settled   bool   `json:"settled,omitempty"` // nothing more will happen unasked
}

// Card is one task on the board.
type Card struct {
	ID       int64        `json:"id"`
	Run      string       `json:"run"`
	Key      string       `json:"key"`
	Title    string       `json:"title,omitempty"`
	State    work.State   `json:"state"`
	Agent    string       `json:"agent,omitempty"`
	Session  string       `json:"session,omitempty"`
	Terminal bool         `json:"terminal_managed,omitempty"`
	Review   bool         `json:"review,omitempty"` // it judges another task, and only its spend counts in the totals
	Doing    string       `json:"doing,omitempty"`  // its latest activity, or else the reason for its state
	Worked   int64        `json:"worked_ms,omitempty"`
	Since    time.Time    `json:"since,omitzero"` // if it is active: the time from then on is not in Worked yet
	Usage    work.Usage   `json:"usage,omitzero"`
	Spent    string       `json:"spent,omitempty"`  // that, in a few characters
	Proofs   []work.Proof `json:"proofs,omitempty"` // of each criterion
	Acts     []ActName    `json:"acts,omitempty"`
}

// Took is how long workers and checks have been busy with the task.
func (c Card) Took(now time.Time) time.Duration {
	took := time.Duration(c.Worked) * time.Millisecond
	if !c.Since.IsZero() {
		took += max(0, now.Sub(c.Since))
	}
	return took
}

// NeedKind says why a person is needed.
type NeedKind string

// The kinds of Need, the most pressing first.
const (
	NeedAnswer     NeedKind = "question"
	NeedApproval   NeedKind = "approval"
	NeedEscalation NeedKind = "escalation"
	NeedMerge      NeedKind = "conflict"
	NeedLook       NeedKind = "stall"
	NeedRelease    NeedKind = "on hold"
	NeedRetry      NeedKind = "failed"
	NeedPromote    NeedKind = "to promote"
)

// Need is something that waits for a person.
type Need struct {
	ID   string   `json:"id"` // the same for as long as it is the same need
	Kind NeedKind `json:"kind"`
	Subject
	Text    string    `json:"text"`
	Options []string  `json:"options,omitempty"`
	Chaired bool      `json:"chaired,omitempty"` // a live Chair has been told, and can deal with it
	Chosen  bool      `json:"chosen,omitempty"`  // someone asked for it, as with Ctrl-C
	Next    string    `json:"next"`              // the command that deals with it
	Acts    []ActName `json:"acts,omitempty"`
}

// Alerts reports whether a person should be called to it.
func (n Need) Alerts() bool { return !n.Chaired && !n.Chosen }

// Subject is what an Act is done to.
type Subject struct {
	Run     string `json:"run,omitempty"`
	Task    string `json:"task,omitempty"`
	Session string `json:"session,omitempty"`
	Ref     string `json:"ref,omitempty"` // a message or a call
}

// ActName names something that a person can do from a board.
type ActName string

// The acts.
const (
	ActReply   ActName = "reply"
	ActSteer   ActName = "steer"
	ActAttach  ActName = "attach"
	ActStop    ActName = "stop"
	ActRetry   ActName = "retry"
	ActPromote ActName = "promote"
	ActUndo    ActName = "undo"
	ActApprove ActName = "approve"
	ActDeny    ActName = "deny"
	ActDismiss ActName = "dismiss"
	ActStart   ActName = "start"
	ActResume  ActName = "resume"
	ActSubmit  ActName = "submit"
	ActCancel  ActName = "cancel"
	ActComment ActName = "comment" // on a line of its diff
)

// Budget is a Mandate, with how much of each limit is used.
type Budget struct {
	ID     string       `json:"id"`
	Gauges []work.Gauge `json:"gauges"`
	Hold   string       `json:"hold,omitempty"`
}

// Course is how a Run has gone.
type Course struct {
	Run     string    `json:"run"`
	Now     time.Time `json:"now"`
	Lanes   []Lane    `json:"lanes"`
	Spent   []Spent   `json:"spent"`
	Partial bool      `json:"partial,omitempty"` // its oldest tasks are left out
}

// Lane is one task in a Course.
type Lane struct {
	ID       int64   `json:"id"`
	Needs    []int64 `json:"needs,omitempty"`
	Depth    int     `json:"depth"`                    // the longest line of tasks that it needs
	Critical bool    `json:"critical,omitempty"`       // it is on the line of tasks that has taken longest
	After    int64   `json:"critical_after,omitempty"` // the one before it on that line
	Spans    []Span  `json:"spans,omitempty"`
}

// Span is a stretch of time that a task spent running, verifying or accepted, in Unix milliseconds.
type Span struct {
	State work.State `json:"state"`
	From  int64      `json:"from"`
	To    int64      `json:"to"`
}

// Spent is how one count of a Mandate has risen.
type Spent struct {
	Mandate string   `json:"mandate"`
	Unit    string   `json:"unit"` // dollars, tokens or attempts
	Limit   *float64 `json:"limit"`
	Points  []Point  `json:"points"`
}

// Point is a count at a time in Unix milliseconds.
type Point struct {
	At    int64   `json:"at"`
	Value float64 `json:"value"`
}

// DigestRequest asks for a Digest.
type DigestRequest struct {
	Peek bool `json:"peek,omitempty"` // it does not count as having looked
}

// Digest is what a person who comes back to a project should know.
type Digest struct {
	Project string      `json:"project"`
	Path    string      `json:"path"`
	Needs   []Need      `json:"needs"`
	Looked  time.Time   `json:"last_looked,omitzero"`
	News    []work.Task `json:"news"` // the latest tasks to have come to rest since then
	More    int         `json:"more_news,omitempty"`
	Busy    int         `json:"busy"` // tasks that a worker or a check is on
}

// Quiet reports whether there is nothing to say.
func (d Digest) Quiet() bool { return len(d.Needs)+len(d.News)+d.Busy == 0 }
