package mail

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"orch/internal/api"
	"orch/internal/fault"
	"orch/internal/store"
	"orch/internal/work"
)

const (
	// askPatience is less than the time that agents are told to give orch's tools.
	askPatience = 30 * time.Minute
	maxOptions  = 20
)

func answered(id work.MessageID) store.Topic { return store.Topic("question/" + id.String()) }

// question is a Message of that kind, and what has become of it.
type question struct {
	work.Message
	session, request string
	open             bool
	mailed           work.MessageID
}

func findQuestion(r *store.Reader, where string, args ...any) (question, error) {
	return store.One(r, func(q *question) []any { return append(fields(&q.Message), &q.session, &q.request, &q.open, &q.mailed) },
		`SELECT `+columns+`, session, request, open, mailed FROM question CROSS JOIN message ON message.id = question.message WHERE `+where, args...)
}

// OpenQuestions lists a Run's questions that have no answer, oldest first.
func OpenQuestions(r *store.Reader, run string) ([]work.Message, error) {
	return store.All(r, fields, `SELECT `+columns+` FROM question INDEXED BY question_open CROSS JOIN message ON message.id = question.message
		WHERE run = ? AND open ORDER BY question.message`, run)
}

// Unattended lists the open questions of the Runs that have no live Chair.
func Unattended(r *store.Reader, seated func(seat string) bool) (open []work.Message, err error) {
	runs, err := store.All(r, func(run *work.Run) []any { return []any{&run.ID, &run.Reader} },
		`SELECT id, reader FROM run WHERE id IN (SELECT run FROM question INDEXED BY question_open WHERE open)`)
	for _, run := range runs {
		if !seated(run.Reader) {
			its, failure := OpenQuestions(r, run.ID)
			open, err = append(open, its...), errors.Join(err, failure)
		}
	}
	return open, err
}

// Asking reports whether a worker has a question that has no answer.
func Asking(r *store.Reader, session string) (bool, error) {
	return store.One(r, store.Value[bool], `SELECT EXISTS (SELECT 1 FROM question WHERE session = ? AND open)`, session)
}

// Ask puts a worker's question, or finds it again, and waits for the answer.
func (o *Office) Ask(ctx context.Context, from api.Caller, req api.AskRequest) (api.Answer, error) {
	patience, err := req.Timeout.Or(askPatience)
	if err != nil {
		return api.Answer{}, err
	}
	var id work.MessageID
	leave := func() {}
	defer func() { leave() }()
	err = o.DB.Write(func(tx *store.Tx) (err error) {
		if id, err = put(tx, from, req); err == nil {
			leave = o.DB.Attend(answered(id)) // from before anyone can see the question
		}
		return err
	})
	if err != nil {
		return api.Answer{}, err
	}

	inbox := work.WorkerInbox(from.Session)
	for timeout, why := time.After(patience), ""; ; {
		replied, mailed := o.DB.Changed(answered(id)), Changed(o.DB, inbox)
		var hasMail bool
		q, err := store.Read(o.DB, func(r *store.Reader) (q question, err error) {
			if _, _, err := r.OpenAttempt(from.Session, from.Attempt); err != nil {
				return q, err
			}
			if hasMail, err = Unseen(r, from.Session); err != nil {
				return q, err
			}
			return findQuestion(r, `question.message = ?`, id)
		})
		switch {
		case err != nil:
			return api.Answer{}, err
		case q.Answer != "":
			return api.Answer{Question: id, Answer: q.Answer}, nil
		case !q.open:
			return api.Answer{}, fault.New(fault.WrongState, "question %s was dropped when its attempt ended", id).Then("ask it anew")
		case hasMail && from.Agent: // an agent sees mail only between tool calls
			return api.Answer{}, unanswered(id, from, "mail has come for you")
		case why != "":
			return api.Answer{}, unanswered(id, from, why)
		}
		select {
		case <-replied:
		case <-mailed:
		case <-timeout:
			leave() // from here on an answer comes as mail; one more look finds any that came before
			why = fmt.Sprintf("no answer has come in %s", patience)
		case <-ctx.Done():
			return api.Answer{}, ctx.Err()
		}
	}
}

func unanswered(id work.MessageID, from api.Caller, why string) error {
	e := fault.New(fault.Timeout, "%s; question %s is still open", why, id).Then("orch ask --resume %s", id)
	if from.Agent {
		e = e.Then("call ask with resume: %q to go on waiting; do not guess", id)
	}
	e.Question = id.String()
	return e
}

// Collect is a worker's word that it has an answer. Until then, asking the same again returns that answer.
func (o *Office) Collect(_ context.Context, from api.Caller, req api.MessageRef) (api.None, error) {
	return api.None{}, o.DB.Write(func(tx *store.Tx) error {
		q, err := findQuestion(tx.Reader, `question.message = ? AND session = ? AND NOT open`, work.ParseID("m", req.ID), from.Session)
		if err != nil {
			return err
		}
		return errors.Join(Dismiss(tx, q.mailed), tx.Exec(`UPDATE question SET got = TRUE WHERE message = ?`, q.ID))
	})
}

// put returns the question that a request means. Asking again what still waits for its answer
// is no new question, since an agent whose call timed out never learnt the id.
func put(tx *store.Tx, from api.Caller, req api.AskRequest) (work.MessageID, error) {
	task, _, err := tx.OpenAttempt(from.Session, from.Attempt)
	if err != nil {
		return 0, err
	}
	if req.Resume != "" {
		q, err := findQuestion(tx.Reader, `question.message = ? AND session = ?`, work.ParseID("m", req.Resume), from.Session)
		if errors.Is(err, store.ErrNoRow) {
			err = fault.New(fault.NotFound, "you have asked no question %q", req.Resume).Then("pass the id that the first wait gave")
		}
		return q.ID, err
	}
	if err := checkText(req.Question + strings.Join(req.Options, "")); err != nil {
		return 0, err
	}
	if strings.TrimSpace(req.Question) == "" || len(req.Options) > maxOptions || slices.Contains(req.Options, "") {
		return 0, fault.New(fault.Usage, "a question needs a text, and has at most %d options, none of them empty", maxOptions).Then("ask again")
	}

	q, err := findQuestion(tx.Reader, `session = ? AND (request = ? OR text = ? AND ? IN (options, 'null') AND NOT got)`,
		from.Session, from.Request, req.Question, store.JSON(&req.Options))
	switch {
	case err == nil && q.Text != req.Question:
		return 0, fault.New(fault.RequestReused, "that request id was already used, for question %s", q.ID).Then("choose a new id")
	case !errors.Is(err, store.ErrNoRow):
		return q.ID, err
	}
	m := work.Message{Inbox: work.RunInbox(task.Run), Kind: work.Question, From: from.Session, Text: req.Question, Options: req.Options}
	if err := post(tx, task, &m); err != nil {
		return 0, err
	}
	run, err := tx.Run(task.Run)
	if err == nil && run.Unattended {
		err = tx.Exec(`UPDATE message SET answer = ? WHERE id = ?`, nobody, m.ID)
	}
	return m.ID, errors.Join(err, tx.Exec(`INSERT INTO question (message, session, run, request, open, mailed) VALUES (?, ?, ?, ?, ?, 0)`,
		m.ID, from.Session, task.Run, from.Request, !run.Unattended))
}

const nobody = "Nobody is there to answer: this Run is unattended. Take the choice that is easiest to undo, and state it as an assumption in your report."

// AskedOfNobody lists the questions that a Run's workers asked while it was unattended.
func AskedOfNobody(r *store.Reader, run string) ([]work.Message, error) {
	return store.All(r, fields, `SELECT `+columns+` FROM question CROSS JOIN message ON message.id = question.message WHERE run = ? AND answer = ?`, run, nobody)
}

// Reply answers a question. If its worker is not waiting, the answer also goes to it as mail.
func (o *Office) Reply(ctx context.Context, from api.Caller, req api.ReplyRequest) (result api.Answer, err error) {
	if err := checkText(req.Text); err != nil {
		return result, err
	}
	err = o.DB.Write(func(tx *store.Tx) error {
		q, err := findQuestion(tx.Reader, `question.message = ?`, work.ParseID("m", req.ID))
		switch {
		case errors.Is(err, store.ErrNoRow):
			return fault.New(fault.NotFound, "there is no question %q", req.ID).Then("see the open ones with `orch status`")
		case err != nil:
			return err
		case q.Answer != "":
			return fault.New(fault.WrongState, "question %s already has its answer: %s", q.ID, work.Headline(q.Answer, 100)).
				Then("to change it, use `orch msg --to %s`", q.session)
		case !q.open:
			return fault.New(fault.WrongState, "the attempt in which %s asked %s has ended", q.session, q.ID).
				Then("tell it with `orch msg --to %s`, or send its task back with `orch task retry --note`", q.session)
		}
		result = api.Answer{Question: q.ID, Answer: req.Text}
		return errors.Join(answer(tx, from, q, req.Text), tx.Acknowledge(ctx, result))
	})
	return result, err
}

func answer(tx *store.Tx, from api.Caller, q question, text string) error {
	task, err := tx.TaskOf(q.session)
	if err != nil {
		return err
	}
	mailed := work.Message{Inbox: work.WorkerInbox(q.session), Kind: work.Letter, From: from.Name()}
	if !tx.Attended(answered(q.ID)) {
		mailed.Text = fmt.Sprintf("The answer to your question %s (%s):\n%s", q.ID, work.Headline(q.Text, 100), text)
		if err := Post(tx, &mailed); err != nil {
			return err
		}
	}
	tx.Notify(answered(q.ID))
	return errors.Join(
		tx.Exec(`UPDATE message SET answer = ? WHERE id = ?`, text, q.ID),
		tx.Exec(`UPDATE question SET open = FALSE, mailed = ? WHERE message = ?`, mailed.ID, q.ID),
		tx.TaskEvent(task, work.MailEvent, fmt.Sprintf("answer to %s from %s: %s", q.ID, from.Name(), work.Headline(text, 200))),
	)
}
