package mail

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"orch/internal/api"
	"orch/internal/fault"
	"orch/internal/store"
	"orch/internal/work"
)

// MaxBytes bounds the text of a message.
const MaxBytes = 32 << 10

// Office answers the operations on mail.
type Office struct {
	DB *store.DB

	// Seated reports whether a seat's holder is alive.
	Seated func(seat string) bool
}

func checkText(text string) error {
	switch {
	case strings.TrimSpace(text) == "":
		return fault.New(fault.Usage, "the text is empty").Then("say something, or pass - to read it from standard input")
	case len(text) > MaxBytes:
		return fault.New(fault.Usage, "the text has %d bytes, and the limit is %d", len(text), MaxBytes).Then("put it in a file, and send the path")
	}
	return nil
}

// Send posts a message: from a worker to its Run's reader, and from anyone else to whom they name.
func (o *Office) Send(ctx context.Context, from api.Caller, req api.MessageRequest) (sent api.Sent, err error) {
	if err := checkText(req.Text); err != nil {
		return sent, err
	}
	err = o.DB.Write(func(tx *store.Tx) error {
		m := work.Message{Kind: work.Letter, From: from.Name(), Text: req.Text}
		if req.Escalate {
			m.Kind = work.Escalation
		}
		about, err := address(tx.Reader, from, req, &m)
		if err != nil {
			return err
		}
		if err := post(tx, about, &m); err != nil {
			return err
		}
		sent = api.Sent{ID: m.ID, To: cmp.Or(req.To, work.FromChair), State: work.Queued}
		return tx.Acknowledge(ctx, sent)
	})
	return sent, err
}

// Escalate posts orch's own word of trouble with a task, or with a whole Run.
func Escalate(tx *store.Tx, about work.Task, text string) error {
	return post(tx, about, &work.Message{Inbox: work.RunInbox(about.Run), Kind: work.Escalation, From: work.FromOrch, Text: text})
}

// EscalateState is Escalate for a stall, a hold or a call that waits. A board lists that for as long as it lasts, so it leaves the message out.
func EscalateState(tx *store.Tx, about work.Task, text string) error {
	if err := Escalate(tx, about, text); err != nil {
		return err
	}
	return tx.Exec(`UPDATE message SET dismissed = TRUE WHERE id = (SELECT max(id) FROM message)`)
}

// post is Post with its event.
func post(tx *store.Tx, about work.Task, m *work.Message) error {
	m.Task = about.ID
	if err := Post(tx, m); err != nil {
		return err
	}
	return tx.TaskEvent(about, work.MailEvent, fmt.Sprintf("%s %s from %s: %s", m.Kind, m.ID, m.From, work.Headline(m.Text, 200)))
}

// address sets a message's inbox, and returns the task or Run that it is about.
func address(r *store.Reader, from api.Caller, req api.MessageRequest, m *work.Message) (about work.Task, err error) {
	toChair := req.To == "" || strings.EqualFold(req.To, work.FromChair)
	switch {
	case from.Role == api.Worker && !toChair:
		return about, fault.New(fault.Denied, "a worker can write only to the Chair").Then("leave out the recipient")
	case from.Role == api.Worker:
		about, _, err = r.OpenAttempt(from.Session, from.Attempt)
		m.Inbox = work.RunInbox(about.Run)
		return about, err
	case toChair && from.Role == api.Operator:
		run, err := chairsRun(r)
		m.Inbox = work.RunInbox(run)
		return work.Task{Run: run}, err
	}

	w, err := r.Worker(req.To)
	if err == nil {
		if about, err = r.Task(w.Task); err != nil {
			return about, err
		}
		if about.Terminal && !ended(about.State) {
			return about, fault.New(fault.WrongState, "%s is terminal-managed, so it reads no mail", w.Session).
				Then("type to it with `orch worker send %s TEXT`, or the tool worker_terminal", work.ShellWord(w.Session))
		}
		if m.Inbox = work.WorkerInbox(w.Session); !ended(about.State) {
			return about, nil
		}
	}
	return about, noRecipient(r, req.To, about)
}

// ended reports whether a task's worker will read no more mail unless someone sends the task back.
func ended(s work.State) bool { return s != work.Waiting && s != work.Ready && !s.Active() }

func noRecipient(r *store.Reader, name string, its work.Task) error {
	valid, err := store.All(r, store.Value[string], `SELECT session FROM task INDEXED BY task_open
		WHERE `+store.Unended+` AND state != 'accepted' AND session != '' LIMIT 50`)
	if err != nil {
		return err
	}
	recipients := "no worker can take mail now"
	if len(valid) > 0 {
		recipients = "the workers that can take mail are " + work.List(valid)
	}
	if its.ID != 0 {
		return fault.New(fault.WrongState, "%s has ended: its task is %s", name, its.State).
			Then("send it back with `orch task retry %s --note TEXT`; %s", work.ShellWord(its.Key), recipients)
	}
	return fault.New(fault.NotFound, "there is no worker %q", name).Then("%s", recipients)
}

// chairsRun returns the Run that the operator's mail goes to: the newest Chair's, or else the latest.
func chairsRun(r *store.Reader) (string, error) {
	id, err := store.One(r, store.Value[string], `SELECT run FROM seat INDEXED BY seat_open WHERE open AND task = 0 ORDER BY rowid DESC LIMIT 1`)
	if !errors.Is(err, store.ErrNoRow) {
		return id, err
	}
	run, err := r.FindRun("")
	if errors.Is(err, store.ErrNoRow) {
		err = fault.New(fault.NotFound, "this project has no Chair and no Run to write to").Then("open a Chair with `orch claude`")
	}
	return run.ID, err
}

// Trace says how far a message has come. A worker can trace only its own.
func (o *Office) Trace(_ context.Context, from api.Caller, req api.MessageRef) (api.Sent, error) {
	m, err := store.Read(o.DB, func(r *store.Reader) (work.Message, error) {
		return message(r, work.MessageID(work.ParseID("m", req.ID)))
	})
	if errors.Is(err, store.ErrNoRow) || err == nil && from.Role == api.Worker && m.From != from.Session {
		return api.Sent{}, fault.New(fault.NotFound, "you have sent no message %q", req.ID).Then("pass the id that `orch msg` printed")
	}
	to, isWorker := strings.CutPrefix(string(m.Inbox), string(work.WorkerInbox("")))
	if !isWorker {
		to = work.FromChair
	}
	return api.Sent{ID: m.ID, To: to, State: m.State}, err
}

// Heartbeat records a sign of life. It is an event and not mail, so that it wakes nobody.
func (o *Office) Heartbeat(ctx context.Context, from api.Caller, req api.HeartbeatRequest) (api.None, error) {
	return api.None{}, o.DB.Write(func(tx *store.Tx) error {
		t, _, err := tx.OpenAttempt(from.Session, from.Attempt)
		if err != nil {
			return err
		}
		return errors.Join(tx.TaskEvent(t, work.HeartbeatEvent, cmp.Or(work.Headline(req.Note, 300), "still working")), tx.Acknowledge(ctx, api.None{}))
	})
}
