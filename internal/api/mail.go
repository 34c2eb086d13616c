package api

import (
	"orch/internal/work"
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

// ReplyTo lets an option be picked by its number.
func ReplyTo(question work.Message, line string) ReplyRequest {
	return ReplyRequest{ID: question.ID.String(), Text: work.ChosenOption(question.Options, line)}
}
