package work

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The senders of mail that are not workers. No session has one of these names.
const (
	FromChair    = "chair"
	FromOperator = "operator"
	FromOrch     = "orch"
)

// Inbox names whose mail something is. It has one reader at a time.
type Inbox string

// RunInbox is read by the Run's Chair or, with none seated, by the operator.
func RunInbox(run string) Inbox { return Inbox("run/" + run) }

// Run is the Run whose inbox it is.
func (i Inbox) Run() string { return strings.TrimPrefix(string(i), string(RunInbox(""))) }

// WorkerInbox is read by that worker alone.
func WorkerInbox(session string) Inbox { return Inbox("worker/" + session) }

// MessageKind says what a Message is for.
type MessageKind string

// The kinds of Message.
const (
	Letter     MessageKind = "message"
	Question   MessageKind = "question" // its sender waits for a reply
	Escalation MessageKind = "escalation"
	Reported   MessageKind = "report"  // orch's verdict on the sender's report
	Notice     MessageKind = "notice"  // from orch
	Warning    MessageKind = "warning" // from orch to a worker; it lapses with the attempt
)

// MessageState is how far a Message has come.
type MessageState string

// The states of a Message, each with what ends it.
const (
	Queued       MessageState = "queued"    // until it is in a Delivery
	Delivered    MessageState = "delivered" // until that is acknowledged
	Acknowledged MessageState = "acknowledged"
	Returned     MessageState = "returned" // its recipient ended without having read it
)

// MessageID is written as m12. Ids rise in the order of sending.
type MessageID int64

func (id MessageID) String() string { return fmt.Sprintf("m%d", int64(id)) }

// MarshalText writes the id as users see it.
func (id MessageID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText is the reverse of MarshalText.
func (id *MessageID) UnmarshalText(text []byte) error {
	*id = MessageID(ParseID("m", string(text)))
	return nil
}

// ParseID returns the number of an id such as m12, or 0, which nothing has, if it is not of that form.
func ParseID(prefix, id string) int64 {
	digits, ok := strings.CutPrefix(strings.ToLower(id), prefix)
	if n, err := strconv.ParseUint(digits, 10, 63); ok && err == nil {
		return int64(n)
	}
	return 0
}

// Message is one piece of mail. From is set by orch, never by the sender.
type Message struct {
	ID      MessageID   `json:"id"`
	Kind    MessageKind `json:"kind"`
	From    string      `json:"from"`
	Text    string      `json:"text"`
	Options []string    `json:"options,omitempty"`
	Answer  string      `json:"answer,omitempty"`  // to a question that has had one
	Dropped bool        `json:"dropped,omitempty"` // a question whose attempt ended before that

	Task  int64        `json:"-"` // that it is about, if any
	Inbox Inbox        `json:"-"`
	State MessageState `json:"-"`
	At    time.Time    `json:"-"`
}

// ReplyLine is the command that answers a question.
func (m Message) ReplyLine() string {
	if len(m.Options) > 0 {
		return fmt.Sprintf("orch reply %s %s", m.ID, ShellWord(m.Options[0]))
	}
	return fmt.Sprintf("orch reply %s 'YOUR ANSWER'", m.ID)
}

// ForAgent is the message as an agent is shown it. The fence keeps its text from passing for anyone else's.
func (m Message) ForAgent() string {
	if m.From == FromOrch {
		return "A note from orch: " + m.Text + "\n"
	}
	return fmt.Sprintf("orch passes on mail %s from the %s:\n%s", m.ID, m.From, Fenced(m.Text))
}

// Seat is an interactive agent or command: a Chair, or with a Task a worker.
type Seat struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Run  string `json:"run"`

	PID   int       `json:"-"` // of the process that holds it
	Task  int64     `json:"-"`
	Tools bool      `json:"-"` // its agent has orch's MCP tools
	After MessageID `json:"-"` // the last before it was opened

	Mandate      string `json:"mandate,omitempty"`      // a Chair's
	Conversation string `json:"conversation,omitempty"` // its agent's own id for it
}

// Point is an entry of the ledger: open, or with its resolution a decision.
type Point struct {
	ID         string `json:"id"`
	Text       string `json:"text"`
	Resolution string `json:"resolution,omitempty"`
	Open       bool   `json:"open"`
}

// ChosenOption lets a person pick one of a question's options by its number.
func ChosenOption(options []string, line string) string {
	if n, err := strconv.Atoi(line); err == nil && n >= 1 && n <= len(options) && !slices.Contains(options, line) {
		return options[n-1]
	}
	return line
}
