package mail

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"orch/internal/api"
	"orch/internal/fault"
	"orch/internal/store"
	"orch/internal/work"
)

// Read returns the caller's Delivery, after acknowledging the one that they name.
// A wait that runs out returns no Delivery and no error.
func (o *Office) Read(ctx context.Context, from api.Caller, req api.InboxRequest) (api.Delivery, error) {
	wait, err := req.Wait.Or(0)
	if err != nil {
		return api.Delivery{}, err
	}
	if req.Peek && req.Ack != "" {
		return api.Delivery{}, fault.New(fault.Usage, "a peek consumes nothing, so it cannot acknowledge").Then("do one or the other")
	}
	inbox, err := store.Read(o.DB, func(r *store.Reader) (work.Inbox, error) { return inboxOf(r, from, req) })
	if err != nil {
		return api.Delivery{}, err
	}
	if !req.Peek && wait > 0 {
		defer o.DB.Attend(topic(inbox))()
	}
	for timeout := time.After(wait); ; req.Ack = "" {
		changed := Changed(o.DB, inbox)
		d, err := o.next(from, inbox, req)
		if err != nil || len(d.Messages) > 0 || wait == 0 {
			return d, err
		}
		select {
		case <-changed:
		case <-timeout:
			return d, nil
		case <-ctx.Done():
			return d, ctx.Err()
		}
	}
}

func inboxOf(r *store.Reader, from api.Caller, req api.InboxRequest) (work.Inbox, error) {
	if from.Role == api.Worker {
		if req.Run != "" {
			return "", fault.New(fault.Denied, "a worker can read only its own inbox").Then("leave out --run")
		}
		return work.WorkerInbox(from.Session), nil
	}
	if req.Run == "" && from.Run == "" && req.Ack != "" { // another Run may have become the latest since the read
		inbox, _ := store.One(r, store.Value[work.Inbox], `SELECT inbox FROM delivery WHERE id = ? AND inbox LIKE 'run/%'`, work.ParseID("d", req.Ack))
		if inbox != "" {
			return inbox, nil
		}
	}
	run, err := r.FindRun(cmp.Or(req.Run, from.Run))
	if errors.Is(err, store.ErrNoRow) {
		return work.RunInbox(work.Standing), nil // where the first dispatch will write
	}
	return work.RunInbox(run.ID), err
}

// mayRead refuses whoever is not the inbox's one reader. Anyone but a worker may peek.
func (o *Office) mayRead(r *store.Reader, from api.Caller, inbox work.Inbox, peek bool) error {
	if from.Role == api.Worker {
		_, _, err := r.OpenAttempt(from.Session, from.Attempt)
		return err
	}
	run, err := r.Run(inbox.Run())
	switch {
	case fault.Is(err, fault.NotFound):
		return nil
	case err != nil || peek || run.Reader == from.Seat:
		return err
	case from.Seat != "" && from.Run == run.ID:
		return run.Fence(from.Seat)
	case from.Seat != "" || o.Seated(run.Reader):
		return fault.New(fault.Fenced, "the inbox of %s is not yours to read", run.ID).Then("look without consuming: orch inbox --peek --run %s", run.ID)
	}
	return nil
}

func (o *Office) next(from api.Caller, inbox work.Inbox, req api.InboxRequest) (api.Delivery, error) {
	var d delivery
	var behind map[work.MessageKind]int
	look := func(r *store.Reader) (_ api.None, err error) {
		if err := o.mayRead(r, from, inbox, req.Peek); err != nil {
			return api.None{}, err
		}
		if d, err = openDelivery(r, inbox); err == nil {
			behind, err = queuedByKind(r, inbox)
		}
		if err == nil && req.Peek {
			err = peek(r, inbox, &d, behind)
		}
		return api.None{}, err
	}
	if _, err := store.Read(o.DB, look); err != nil || req.Peek {
		return d.result(behind), err
	}

	if req.Ack != "" || d.id == 0 && len(behind) > 0 {
		err := o.DB.Write(func(tx *store.Tx) (err error) {
			if err := cmp.Or(o.mayRead(tx.Reader, from, inbox, false), ack(tx, inbox, req.Ack)); err != nil {
				return err
			}
			if d, err = deliver(tx, inbox); err != nil {
				return err
			}
			behind, err = queuedByKind(tx.Reader, inbox)
			return cmp.Or(err, handed(tx, d))
		})
		return d.result(behind), err
	}
	if d.id != 0 && !d.handed { // its sender made it; the reader need not wait for this
		go func() { _ = o.DB.Write(func(tx *store.Tx) error { return handed(tx, d) }) }()
	}
	return d.result(behind), nil
}

func handed(tx *store.Tx, d delivery) error {
	return tx.Exec(`UPDATE delivery SET handed = TRUE WHERE id = ?`, d.id)
}

// peek adds queued mail to what is shown, and shows no Delivery, since there is nothing to acknowledge.
func peek(r *store.Reader, inbox work.Inbox, d *delivery, behind map[work.MessageKind]int) error {
	queued, err := Queued(r, inbox)
	for _, m := range queued {
		if behind[m.Kind]--; behind[m.Kind] == 0 {
			delete(behind, m.Kind)
		}
	}
	*d = delivery{messages: slices.Concat(d.messages, queued)}
	return err
}

// ack closes a Delivery. Repeating it is harmless; naming one that the inbox never had is an error.
func ack(tx *store.Tx, inbox work.Inbox, id string) error {
	if id == "" {
		return nil
	}
	open, err := store.One(tx.Reader, store.Value[bool], `SELECT open FROM delivery WHERE id = ? AND inbox = ?`, work.ParseID("d", id), inbox)
	if errors.Is(err, store.ErrNoRow) {
		return fault.New(fault.NotFound, "your inbox has had no Delivery %q", id).Then("read the inbox again, and acknowledge the id that it gives")
	}
	if err != nil || !open {
		return err
	}
	return acknowledge(tx, inbox)
}

func (d delivery) result(behind map[work.MessageKind]int) api.Delivery {
	result := api.Delivery{Messages: append([]work.Message{}, d.messages...), Repeat: d.handed, Behind: behind}
	if d.id != 0 {
		result.Delivery = new(fmt.Sprintf("d%d", d.id))
	}
	return result
}

// Watch waits until a seat should be woken. Plain messages wake it once until it has
// read them, so that a burst costs one turn; every other kind wakes it at once.
func (o *Office) Watch(ctx context.Context, from api.Caller, req api.WatchRequest) (api.Wake, error) {
	if from.Seat == "" {
		return api.Wake{}, fault.New(fault.Denied, "only a seat can be woken")
	}
	inbox := work.RunInbox(from.Run)
	if from.Role == api.Worker {
		inbox = work.WorkerInbox(from.Session)
	}
	for {
		changed := Changed(o.DB, inbox)
		wake, err := store.Read(o.DB, func(r *store.Reader) (api.Wake, error) { return wakeFor(r, from, inbox, req.After) })
		if err != nil || wake.Text != "" {
			return wake, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return wake, ctx.Err()
		}
	}
}

// wakeFor holds only orch's own words, because an agent takes them for its user's.
func wakeFor(r *store.Reader, from api.Caller, inbox work.Inbox, after work.MessageID) (wake api.Wake, err error) {
	if wake.Text, err = farewell(r, from); err != nil || wake.Text != "" {
		wake.Final = true
		return wake, err
	}
	queued, err := backlogs(r, inbox)
	if err != nil {
		return wake, err
	}
	oldest, _ := store.One(r, store.Value[work.MessageID], `SELECT id FROM message WHERE inbox = ? AND state = 'queued' ORDER BY id LIMIT 1`, inbox)
	due := false
	if after == 0 { // the last reader may have left a Delivery that it had not dealt with
		wake.Last, _ = store.One(r, store.Value[work.MessageID], `SELECT id FROM message
			WHERE inbox = ? AND state = 'delivered' AND id <= (SELECT after FROM seat WHERE id = ?) ORDER BY id DESC LIMIT 1`, inbox, from.Seat)
		due = wake.Last > 0
	}
	for _, b := range queued {
		wake.Last = max(wake.Last, b.last)
		due = due || b.last > after && (b.kind != work.Letter || oldest > after)
	}
	if !due {
		return wake, nil
	}
	unread, err := Unread(r, inbox)
	wake.Text = fmt.Sprintf("orch: unread mail, up to %s: %s. Read it with the inbox tool.", wake.Last, work.Kinds(unread))
	return wake, err
}

// farewell is what a seat is told when it will get no more mail, or "".
func farewell(r *store.Reader, from api.Caller) (string, error) {
	if from.Role != api.Worker {
		run, err := r.Run(from.Run)
		if err != nil || run.Reader == from.Seat {
			return "", err
		}
		return "orch: another Chair has taken over this Run. Do no more with it.", nil
	}
	t, err := r.TaskOf(from.Session)
	if err != nil || t.Seat == from.Seat && !ended(t.State) {
		return "", err
	}
	return fmt.Sprintf("orch: your task is %s. Change nothing more; this session can be closed.", t.State), nil
}
