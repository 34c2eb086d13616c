package mail

import (
	"errors"
	"fmt"
	"strings"

	"orch/internal/store"
	"orch/internal/work"
)

// Unseen reports whether a worker has mail from the Chair or the operator that it has not been handed.
func Unseen(r *store.Reader, session string) (bool, error) {
	return store.One(r, store.Value[bool], `SELECT EXISTS (SELECT 1 FROM message WHERE inbox = ? AND state = 'queued' AND sender != 'orch')`, work.WorkerInbox(session))
}

// TaskMoved writes the mail that follows from a task's change of state, in the same transaction.
func TaskMoved(tx *store.Tx, t work.Task, from work.State) error {
	if t.Session != "" {
		tx.Notify(topic(work.WorkerInbox(t.Session))) // whoever waits there may now be inactive
	}
	if from.Active() && ended(t.State) && t.State != work.Cancelled && t.Reviews == 0 {
		if err := tellOutcome(tx, t, from); err != nil {
			return err
		}
	}
	if from == work.Running && t.Session != "" {
		if err := tx.Exec(`UPDATE message SET state = 'acknowledged' WHERE inbox = ? AND state = 'queued' AND kind = 'warning'`, work.WorkerInbox(t.Session)); err != nil {
			return err
		}
	}
	if t.State.Succeeded() || t.State == work.Cancelled { // its troubles are over, but not those that orch has found with its worker
		err := tx.Exec(`UPDATE message INDEXED BY message_pressing SET dismissed = TRUE WHERE kind = 'escalation' AND state != 'acknowledged' AND NOT dismissed
			AND task = ? AND sender != 'orch'`, t.ID)
		if err != nil {
			return err
		}
	}
	if t.Session == "" || ended(from) || !ended(t.State) && (from != work.Running || t.State == work.Ready) {
		return nil // a question outlasts an interruption, since its worker will ask it again
	}
	err := errors.Join(
		tx.Exec(`UPDATE message SET dropped = TRUE WHERE id IN (SELECT message FROM question WHERE session = ? AND open)`, t.Session),
		tx.Exec(`UPDATE question SET open = FALSE, got = TRUE WHERE session = ?1 AND (open OR ?2)`, t.Session, ended(t.State)))
	if err != nil || !ended(t.State) {
		return err
	}
	return returnUnread(tx, t)
}

func tellOutcome(tx *store.Tx, t work.Task, from work.State) error {
	inbox := work.RunInbox(t.Run)
	// Quoted, since a reason can end in what a worker printed.
	text := fmt.Sprintf("Task %s is %s: %q.", t.Key, t.State, t.Reason)
	if from != work.Verifying {
		return Notify(tx, inbox, "%s", text)
	}
	if tally := t.CriteriaTally(); tally != "" {
		text += " Criteria: " + tally + "."
	}
	if t.Queued {
		text += " orch will promote it."
	}
	a, err := tx.LastAttempt(t.ID)
	if err != nil {
		return err
	}
	if a.Report != nil && a.Report.Summary != "" && !t.Terminal {
		text += fmt.Sprintf(" The worker says: %q", work.Clip(a.Report.Summary, 1000))
	}
	return Post(tx, &work.Message{Inbox: inbox, Kind: work.Reported, From: t.Session, Text: text})
}

// returnUnread closes an ended worker's inbox, and tells its senders what it never saw.
func returnUnread(tx *store.Tx, t work.Task) error {
	inbox := work.WorkerInbox(t.Session)
	unread, err := store.All(tx.Reader, fields, `UPDATE message SET state = 'returned' WHERE inbox = ? AND state = 'queued'
		RETURNING `+strings.TrimPrefix(columns, "message."), inbox)
	if err := errors.Join(err, acknowledge(tx, inbox)); err != nil {
		return err
	}
	var ids []string
	for _, m := range unread {
		if m.From != work.FromOrch {
			ids = append(ids, m.ID.String())
		}
	}
	if len(ids) == 0 {
		return nil
	}
	return Notify(tx, work.RunInbox(t.Run), "%s ended without having read %s.", t.Session, work.List(ids))
}
