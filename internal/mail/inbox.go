// Package mail is durable, ordered mail between workers and whoever reads their Run's inbox.
// A Delivery is a bounded batch, handed out again until it is acknowledged.
package mail

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"orch/internal/store"
	"orch/internal/work"
)

// A batch has at most this many messages and, unless it is only one, this many bytes of JSON.
const (
	batchMessages = 50
	batchBytes    = 32 << 10
)

const columns = `message.id, inbox, kind, sender, text, options, answer, dropped, state, at, message.task`

func fields(m *work.Message) []any {
	return []any{&m.ID, &m.Inbox, &m.Kind, &m.From, &m.Text, store.JSON(&m.Options), &m.Answer, &m.Dropped, &m.State, store.Millis(&m.At), &m.Task}
}

// topic changes when an inbox gets mail, or its reader may have changed.
func topic(inbox work.Inbox) store.Topic { return store.Topic(inbox) }

// Changed returns a channel that is closed at an inbox's next change.
func Changed(db *store.DB, inbox work.Inbox) <-chan struct{} { return db.Changed(topic(inbox)) }

// Post puts a message in its inbox, and sets its id.
func Post(tx *store.Tx, m *work.Message) error {
	id, err := tx.Insert(`INSERT INTO message (inbox, kind, sender, text, options, answer, state, at, task) VALUES (?, ?, ?, ?, ?, '', 'queued', ?, ?)`,
		m.Inbox, m.Kind, m.From, m.Text, store.JSON(&m.Options), time.Now().UnixMilli(), m.Task)
	m.ID = work.MessageID(id)
	tx.Notify(topic(m.Inbox))
	if err != nil || !tx.Attended(topic(m.Inbox)) {
		return err
	}
	// A reader is waiting. Making its Delivery now saves it a sync of its own.
	_, err = deliver(tx, m.Inbox)
	return err
}

// Notify posts a notice from orch.
func Notify(tx *store.Tx, inbox work.Inbox, format string, args ...any) error {
	return Post(tx, &work.Message{Inbox: inbox, Kind: work.Notice, From: work.FromOrch, Text: fmt.Sprintf(format, args...)})
}

func message(r *store.Reader, id work.MessageID) (work.Message, error) {
	return store.One(r, fields, `SELECT `+columns+` FROM message WHERE id = ?`, id)
}

// Queued returns the oldest messages that nobody has been handed, as many as fit a batch.
func Queued(r *store.Reader, inbox work.Inbox) ([]work.Message, error) {
	queued, err := store.All(r, fields, `SELECT `+columns+` FROM message WHERE inbox = ? AND state = 'queued' ORDER BY id LIMIT ?`, inbox, batchMessages)
	size := 0
	for i, m := range queued {
		encoded, _ := json.Marshal(m)
		if size += len(encoded); size > batchBytes && i > 0 {
			return queued[:i], err
		}
	}
	return queued, err
}

// Pressing returns the newest escalations that nobody has acknowledged or dismissed.
func Pressing(r *store.Reader, most int) ([]work.Message, error) {
	return store.All(r, fields, `SELECT `+columns+` FROM message INDEXED BY message_pressing
		WHERE kind = 'escalation' AND state != 'acknowledged' AND NOT dismissed AND inbox LIKE 'run/%' ORDER BY id DESC LIMIT ?`, most)
}

// Taken records that an agent has the queued messages up to last in its conversation.
func Taken(tx *store.Tx, inbox work.Inbox, last work.MessageID) error {
	return tx.Exec(`UPDATE message SET state = 'acknowledged' WHERE inbox = ? AND state = 'queued' AND id <= ?`, inbox, last)
}

// First returns an inbox's first message from orch after the given one, read or not, or store.ErrNoRow.
func First(r *store.Reader, inbox work.Inbox, after work.MessageID) (work.Message, error) {
	return store.One(r, fields, `SELECT `+columns+` FROM message WHERE id > ? AND inbox = ? AND sender = 'orch' ORDER BY id LIMIT 1`, after, inbox)
}

// Dismiss marks one queued message as read, because its recipient has had it another way.
func Dismiss(tx *store.Tx, id work.MessageID) error {
	return tx.Exec(`UPDATE message SET state = 'acknowledged' WHERE id = ? AND state = 'queued'`, id)
}

type backlog struct {
	kind  work.MessageKind
	count int
	last  work.MessageID
}

func backlogs(r *store.Reader, inbox work.Inbox) ([]backlog, error) {
	return store.All(r, func(b *backlog) []any { return []any{&b.kind, &b.count, &b.last} },
		`SELECT kind, count, last FROM backlog WHERE inbox = ? AND count > 0`, inbox)
}

func queuedByKind(r *store.Reader, inbox work.Inbox) (map[work.MessageKind]int, error) {
	all, err := backlogs(r, inbox)
	counts := map[work.MessageKind]int{}
	for _, b := range all {
		counts[b.kind] = b.count
	}
	return counts, err
}

// Unread counts, by kind, the messages that are not yet acknowledged.
func Unread(r *store.Reader, inbox work.Inbox) (map[work.MessageKind]int, error) {
	counts, err := queuedByKind(r, inbox)
	if err != nil {
		return nil, err
	}
	kinds, err := store.All(r, store.Value[work.MessageKind], `SELECT kind FROM message WHERE inbox = ? AND state = 'delivered'`, inbox)
	for _, kind := range kinds {
		counts[kind]++
	}
	return counts, err
}

// delivery is an inbox's open Delivery. It has no id if there is none.
type delivery struct {
	id       int64
	handed   bool
	messages []work.Message
}

func openDelivery(r *store.Reader, inbox work.Inbox) (delivery, error) {
	d, err := store.One(r, func(d *delivery) []any { return []any{&d.id, &d.handed} }, `SELECT id, handed FROM delivery WHERE inbox = ? AND open`, inbox)
	if errors.Is(err, store.ErrNoRow) {
		return d, nil
	}
	if err == nil {
		d.messages, err = store.All(r, fields, `SELECT `+columns+` FROM message WHERE inbox = ? AND state = 'delivered' ORDER BY id`, inbox)
	}
	return d, err
}

// deliver returns the open Delivery, and makes one of the queued mail if there is none.
func deliver(tx *store.Tx, inbox work.Inbox) (delivery, error) {
	d, err := openDelivery(tx.Reader, inbox)
	if err != nil || d.id != 0 {
		return d, err
	}
	if d.messages, err = Queued(tx.Reader, inbox); err != nil || len(d.messages) == 0 {
		return d, err
	}
	if d.id, err = tx.Insert(`INSERT INTO delivery (inbox, open, handed) VALUES (?, TRUE, FALSE)`, inbox); err != nil {
		return d, err
	}
	return d, tx.Exec(`UPDATE message SET state = 'delivered' WHERE inbox = ? AND state = 'queued' AND id <= ?`, inbox, d.messages[len(d.messages)-1].ID)
}

// acknowledge closes an inbox's open Delivery.
func acknowledge(tx *store.Tx, inbox work.Inbox) error {
	tx.Notify(store.Anything) // an escalation may no longer be Pressing
	return errors.Join(
		tx.Exec(`UPDATE delivery SET open = FALSE WHERE inbox = ? AND open`, inbox),
		tx.Exec(`UPDATE message SET state = 'acknowledged' WHERE inbox = ? AND state = 'delivered'`, inbox),
	)
}
