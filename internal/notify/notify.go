// Package notify tells the user, outside any terminal, that they are needed or that a Run has ended.
// What to tell is read from the store, and so is what has been told, so a hub's death loses nothing.
package notify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"orch/internal/api"
	"orch/internal/config"
	"orch/internal/glance"
	"orch/internal/proc"
	"orch/internal/store"
	"orch/internal/work"
)

const (
	// gather is how long news waits for more, to go with it in one notification.
	gather = time.Second
	// quiet is how long a channel rests after one.
	quiet = 10 * time.Second
	// tries is how often a notification is sent before it is given up. Each pause is twice the last, from gather on.
	tries = 9
	// An ending is news for this long.
	fresh = time.Hour
)

// Notifier serves each of the user's channels.
type Notifier struct {
	glance.Eye
	Env proc.Env

	settings config.Cache
	owing    atomic.Int32
}

// Busy reports whether a notification is still to be sent.
func (n *Notifier) Busy() bool { return n.owing.Load() > 0 }

// Serve gives each channel a loop of its own, so that a slow one holds up no other.
func (n *Notifier) Serve(ctx context.Context) {
	var loops sync.WaitGroup
	for _, c := range []channel{{"desktop", desktop}, {"webhook", webhook}, {"command", command}} {
		loops.Go(func() { n.serve(ctx, c) })
	}
	loops.Wait()
}

func (n *Notifier) serve(ctx context.Context, c channel) {
	for !proc.Within(gather, ctx.Done()) {
		changed := n.DB.Changed(store.AnyEvent)
		if n.tell(ctx, c) && proc.Within(quiet-gather, ctx.Done()) {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// tell sends a channel its news, if it has any. Each try sends what is news by then.
func (n *Notifier) tell(ctx context.Context, c channel) (told bool) {
	n.owing.Add(1)
	defer n.owing.Add(-1)
	for try := 1; ; try++ {
		user, _ := n.settings.Read(n.Env) // whoever starts work is told what is wrong with it
		send := c.open(user.Notify, n.Env)
		if send == nil {
			return false
		}
		items, err := n.news(c.name)
		if err != nil || len(items) == 0 {
			return false
		}
		if err = send(ctx, compose(n.Name(), n.Path(), items)); ctx.Err() != nil {
			return false
		}
		if err == nil || try == tries {
			if err := n.DB.Write(func(tx *store.Tx) error { return record(tx, c.name, items, err) }); err != nil {
				log.Printf("cannot record a notification: %v", err)
			}
			return true
		}
		if log.Printf("cannot notify by %s: %v", c.name, err); proc.Within(gather<<(try-1), ctx.Done()) {
			return false
		}
	}
}

func record(tx *store.Tx, channel string, items []Item, failure error) (err error) {
	for _, item := range items {
		err = errors.Join(err, tx.Exec(`INSERT OR REPLACE INTO notified VALUES (?, ?, ?)`, channel, item.ID, time.Now().UnixMilli()))
	}
	if failure != nil {
		text := fmt.Sprintf("gave up notifying by %s, after %d tries: %v", channel, tries, failure)
		err = errors.Join(err, tx.TaskEvent(work.Task{}, work.NotifyEvent, text))
	}
	return err
}

// news lists what a channel has not been told: the needs that call for a person, and the Runs that have ended.
// It forgets the needs that have been met, so that one which comes back is news again.
func (n *Notifier) news(channel string) ([]Item, error) {
	var met []string
	items, err := store.Read(n.DB, func(r *store.Reader) (items []Item, err error) {
		if sample, err := store.One(r, store.Value[bool], `SELECT EXISTS (SELECT 1 FROM step)`); sample || err != nil { // nobody may help a trial
			return nil, err
		}
		needs, err := n.Needs(r)
		endings, endErr := n.endings(r)
		told, toldErr := store.All(r, store.Value[string], `SELECT id FROM notified WHERE channel = ?`, channel)
		for _, need := range needs {
			if need.Alerts() {
				items = append(items, Item{ID: need.ID, Kind: string(need.Kind), Run: need.Run, Task: need.Task, Text: work.Headline(need.Text, 300), Next: need.Next})
			}
		}
		items = slices.DeleteFunc(append(items, endings...), func(item Item) bool { return slices.Contains(told, item.ID) })
		met = slices.DeleteFunc(told, func(id string) bool {
			return strings.HasPrefix(id, ended) || slices.ContainsFunc(needs, func(need api.Need) bool { return need.ID == id })
		})
		return items, cmp.Or(err, endErr, toldErr)
	})
	if err != nil || len(met) == 0 {
		return items, err
	}
	return items, n.DB.Write(func(tx *store.Tx) error {
		return tx.Exec(`DELETE FROM notified WHERE channel = ? AND id IN (SELECT value FROM json_each(?))`, channel, store.JSON(&met))
	})
}

// endings lists the Runs that have lately come to rest. While a Chair still has work in hand, its Run has not ended.
// A Run ends anew only after another attempt, and not each time that a person promotes what it left.
func (n *Notifier) endings(r *store.Reader) (items []Item, err error) {
	moved, err := store.All(r, store.Value[string], `SELECT DISTINCT run FROM event NOT INDEXED
		WHERE seq > (SELECT max(seq) FROM event) - 2000 AND kind = 'task' AND state IN ('accepted', 'promoted', 'done', 'failed') AND at > ? AND run != ?`,
		time.Now().Add(-fresh).UnixMilli(), work.Standing)
	for _, id := range moved {
		settled, err := r.Settled(id)
		if err != nil {
			return nil, err
		}
		if !settled {
			continue
		}
		run, err := r.Run(id)
		counts, countErr := r.Tally(id)
		last, lastErr := store.One(r, store.Value[int64], `SELECT coalesce(max(attempt.id), 0) FROM task CROSS JOIN attempt ON attempt.task = task.id WHERE run = ?`, id)
		if err := cmp.Or(err, countErr, lastErr); err != nil {
			return nil, err
		}
		if counts[work.Ready] == 0 && (!n.Seated(run.Reader) || counts[work.Accepted]+counts[work.Failed] == 0) {
			items = append(items, Item{ID: fmt.Sprint(ended, "/", id, "/", last), Kind: ended, Run: id, Text: work.States(counts), Next: "orch status --run " + id})
		}
	}
	return items, err
}
