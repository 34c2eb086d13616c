package api

import (
	"fmt"
	"time"

	"orch/internal/fault"
	"orch/internal/proc"
	"orch/internal/work"
)

// Operations on seats.
var (
	TakeChair = define[SeatRequest, Seated](Info{
		Name: "seat_chair", Roles: leaders, Effect: Spawns, Repeatable: true,
		Summary: "Open a seat as the project's Chair",
	})
	SeatWorker = define[SeatRequest, Seated](Info{
		Name: "seat_worker", Roles: leaders, Effect: Starts, Repeatable: true,
		Summary: "Open a seat as a task's worker",
	})
	WatchInbox = define[WatchRequest, Wake](Info{
		Name: "seat_watch", Roles: anyone,
		Summary: "Wait until a seat should be woken",
	})
)

// Operations on mail.
var (
	SendMessage = define[MessageRequest, Sent](Info{
		Name: "msg_send", Roles: anyone, Effect: Changes,
		Summary: "Send mail; a worker's goes to the Chair",
		Tools: []Tool{
			{For: Chair, Hide: []string{"escalate"}, Text: "Steer a working worker. It sees this at its next tool call, and cannot report before that."},
			{For: Worker, Hide: []string{"to"}, Text: "Tell the Chair something that needs no answer. Your work goes on."},
		},
	})
	TraceMessage = define[MessageRef, Sent](Info{
		Name: "msg_status", Roles: anyone,
		Summary: "Say whether a message is queued, delivered or acknowledged",
	})
	ReadInbox = define[InboxRequest, Delivery](Info{
		Name: "inbox", Roles: anyone, Effect: Changes, Repeatable: true,
		Summary: "Get your next Delivery of mail",
		Tools: []Tool{
			{For: Chair, Hide: []string{"run"}, Text: "Read mail: questions, verdicts, escalations. The same delivery comes back until you ack it; the ack returns the next."},
			{For: Worker, Seated: true, Hide: []string{"run", "wait", "peek"}, Text: "Read mail from the Chair and orch. Act on it, then ack its delivery."},
		},
	})
	Ask = define[AskRequest, Answer](Info{
		Name: "ask", Roles: workers, Effect: Changes, Repeatable: true, Stepwise: true,
		Summary: "Ask the Chair a question, and wait for the answer",
		Tools: []Tool{{For: Worker, Hide: []string{"timeout"},
			Text: "Ask the Chair for a decision that the task and the code do not settle, and wait for the answer."}},
	})
	Collect = define[MessageRef, None](Info{
		Name: "ask_collect", Roles: workers, Effect: Changes, Repeatable: true,
		Summary: "Say that you have a question's answer",
	})
	Reply = define[ReplyRequest, Answer](Info{
		Name: "reply", Roles: leaders, Effect: Changes,
		Summary: "Answer a worker's question",
		Tools:   chair("Answer a worker's question, by its message id."),
	})
	Heartbeat = define[HeartbeatRequest, None](Info{
		Name: "heartbeat", Roles: workers, Effect: Changes,
		Summary: "Show that you are still at work; it wakes nobody and proves nothing",
	})
)

// Operations on the ledger.
var (
	AddPoint = define[PointRequest, work.Point](Info{
		Name: "ledger_add", Roles: leaders, Effect: Changes,
		Summary: "Add an open point to the ledger, or a decision",
		Tools:   chair("Record an open point or, with its resolution, a decision. Later workers are shown both."),
	})
	ResolvePoint = define[ResolveRequest, work.Point](Info{
		Name: "ledger_resolve", Roles: leaders, Effect: Changes,
		Summary: "Settle an open point, making it a decision",
		Tools:   chair("Settle an open point."),
	})
	ListPoints = define[LedgerRequest, Points](Info{
		Name: "ledger_list", Roles: anyone,
		Summary: "List the open points and decisions",
	})
)

// Duration is a length of time as users write it, such as 90s.
type Duration string

// Or returns the duration, or fallback if none was given.
func (d Duration) Or(fallback time.Duration) (time.Duration, error) {
	if d == "" {
		return fallback, nil
	}
	parsed, err := time.ParseDuration(string(d))
	if err != nil || parsed < 0 {
		return 0, fault.New(fault.Usage, "%q is not a duration", d).Then("write one like 90s or 10m")
	}
	return parsed, nil
}

// SeatRequest opens a seat. Its caller already holds the lock that ID names.
type SeatRequest struct {
	Forcing
	Granting
	ID         string `json:"id"`
	Name       string `json:"name"`
	Tools      bool   `json:"tools,omitempty"`
	Run        string `json:"run,omitempty"`
	Target     string `json:"target,omitempty"`
	Base       string `json:"base,omitempty"`
	ForceChair bool   `json:"force_chair,omitempty"`
	Task       string `json:"task,omitempty"`
	Implicit   bool   `json:"implicit,omitempty"`  // a seat that the caller is already in will do
	OfParent   bool   `json:"of_parent,omitempty"` // its caller's parent is an agent, whose shell is in the seat too
	Continue   bool   `json:"continue,omitempty"`  // refuse the seat unless there is a Last
}

// Seated is an open seat.
type Seated struct {
	Seat      work.Seat `json:"seat"`
	Target    string    `json:"target"`
	Inherited bool      `json:"inherited,omitempty"` // its Run was there before it

	Mandate *MandateView `json:"mandate,omitempty"`
	// Last is the latest Chair of the same agent whose conversation can be continued.
	Last *work.Seat `json:"last,omitempty"`

	// Where and on what a worker's seat works.
	Dir    string   `json:"dir,omitempty"`
	Env    proc.Env `json:"env,omitempty"`
	Prompt string   `json:"prompt,omitempty"`
}

// WatchRequest waits for a reason to wake a seat that was last woken for the given message.
type WatchRequest struct {
	After work.MessageID `json:"after"`
}

// Wake is what to tell a seat.
type Wake struct {
	Text  string         `json:"text"`
	Last  work.MessageID `json:"last"`
	Final bool           `json:"final,omitempty"` // there will be no other
}

// MessageRequest sends mail.
type MessageRequest struct {
	To       string `json:"to,omitempty" jsonschema:"The worker's session"`
	Text     string `json:"text"`
	Escalate bool   `json:"escalate,omitempty" jsonschema:"True for trouble that the Chair must see at once"`
}

// MessageRef names a message.
type MessageRef struct {
	ID string `json:"id"`
}

// Sent is how far a message has come.
type Sent struct {
	ID    work.MessageID    `json:"id"`
	To    string            `json:"to"`
	State work.MessageState `json:"state"`
}

// InboxRequest reads the caller's inbox.
type InboxRequest struct {
	Ack  string   `json:"ack,omitempty" jsonschema:"The delivery that you have dealt with"`
	Wait Duration `json:"wait,omitempty" jsonschema:"How long to wait for mail, such as 10m"`
	Peek bool     `json:"peek,omitempty"`
	Run  string   `json:"run,omitempty"`
}

// Delivery is a batch of mail. With nothing to deliver, and in a peek, it has no id.
type Delivery struct {
	Delivery *string                  `json:"delivery"`
	Messages []work.Message           `json:"messages"`
	Repeat   bool                     `json:"repeat,omitempty"` // it has been handed out before
	Behind   map[work.MessageKind]int `json:"behind,omitempty"` // the mail that waits after it
}

// AskRequest puts a question, or goes on waiting for the answer to one.
type AskRequest struct {
	Question string   `json:"question,omitempty"`
	Options  []string `json:"options,omitempty" jsonschema:"The answers that you see"`
	Resume   string   `json:"resume,omitempty" jsonschema:"In place of question: the id of one that is still open"`
	Timeout  Duration `json:"timeout,omitempty"`
}

// ReplyRequest answers a question.
type ReplyRequest struct {
	ID   string `json:"id"`
	Text string `json:"text"`
}

// Answer is a question's answer.
type Answer struct {
	Question work.MessageID `json:"question"`
	Answer   string         `json:"answer"`
}

// HeartbeatRequest is a worker's sign of life.
type HeartbeatRequest struct {
	Note string `json:"note,omitempty"`
}

// PointRequest adds to the ledger.
type PointRequest struct {
	Text       string `json:"text"`
	Resolution string `json:"resolution,omitempty"`
}

// ResolveRequest settles a point.
type ResolveRequest struct {
	ID         string `json:"id"`
	Resolution string `json:"resolution"`
}

// LedgerRequest lists the ledger, or only its open points.
type LedgerRequest struct {
	Open bool `json:"open,omitempty"`
}

// Points is a list of the ledger's entries.
type Points struct {
	Points []work.Point `json:"points"`
}

// Unsettled describes a list of open points.
func (p Points) Unsettled() string {
	names := make([]string, len(p.Points))
	for i, point := range p.Points {
		names[i] = fmt.Sprintf("%s (%s)", point.ID, work.Headline(point.Text, 60))
	}
	return fmt.Sprintf("the ledger has %s: %s", work.Count(len(names), "open point"), work.List(names))
}

// ReplyTo lets an option be picked by its number.
func ReplyTo(question work.Message, line string) ReplyRequest {
	return ReplyRequest{ID: question.ID.String(), Text: work.ChosenOption(question.Options, line)}
}
