package store

import (
	"strconv"
	"sync"

	"orch/internal/work"
)

// Topic is something that can be waited on.
type Topic string

const (
	// AnyEvent changes with every event.
	AnyEvent Topic = "events"
	// Anything changes with every event, and with all else that a board shows.
	Anything Topic = "anything"
	// Work changes whenever there may be a task to start or promote.
	Work Topic = "work"
	// Turns changes when a worker's turn ends, or a task moves.
	Turns Topic = "turns"
	// Workers changes with any worker's state, and with what is expected of the next.
	Workers Topic = "workers"
	// Slots changes when a worker gives up a place on another machine.
	Slots Topic = "slots"
	// Limits changes when a usage limit begins or ends.
	Limits Topic = "limits"
)

// TaskMoved changes when the task changes state, or leaves the promote queue.
func TaskMoved(id int64) Topic { return Topic("task/" + strconv.FormatInt(id, 10)) }

// MandateChanged changes with a Mandate's state and counts.
func MandateChanged(id string) Topic { return Topic("mandate/" + id) }

// CallChanged changes with a call through the gateway.
func CallChanged(id work.CallID) Topic { return Topic("call/" + id.String()) }

type topics struct {
	mu        sync.Mutex
	waiting   map[Topic]chan struct{}
	attending map[Topic]int
	pulse     int64
}

// Changed returns a channel that is closed at the topic's next change.
// Take it before reading, so that no change falls between the read and the wait.
func (db *DB) Changed(t Topic) <-chan struct{} {
	db.topics.mu.Lock()
	defer db.topics.mu.Unlock()
	if db.topics.waiting[t] == nil {
		db.topics.waiting[t] = make(chan struct{})
	}
	return db.topics.waiting[t]
}

// Pulse is a number that rises whenever Anything changes, also from one hub to the next.
func (db *DB) Pulse() int64 {
	db.topics.mu.Lock()
	defer db.topics.mu.Unlock()
	return db.topics.pulse
}

// Attend says that someone will act on the topic's next change, until they call leave.
func (db *DB) Attend(t Topic) (leave func()) {
	add := func(n int) {
		db.topics.mu.Lock()
		defer db.topics.mu.Unlock()
		if db.topics.attending[t] += n; db.topics.attending[t] == 0 {
			delete(db.topics.attending, t)
		}
	}
	add(1)
	return sync.OnceFunc(func() { add(-1) })
}

// Attended reports whether anyone attends the topic.
func (tx *Tx) Attended(t Topic) bool {
	tx.db.topics.mu.Lock()
	defer tx.db.topics.mu.Unlock()
	return tx.db.topics.attending[t] > 0
}

// Notify wakes those who wait on the topics, once the transaction is on disk.
func (tx *Tx) Notify(changed ...Topic) { tx.notify = append(tx.notify, changed...) }

// Notify wakes those who wait on the topics, for a change that is not stored.
func (db *DB) Notify(changed ...Topic) {
	db.topics.mu.Lock()
	defer db.topics.mu.Unlock()
	for _, t := range changed {
		if t == Anything {
			db.topics.pulse++
		}
		if ch, ok := db.topics.waiting[t]; ok {
			close(ch)
			delete(db.topics.waiting, t)
		}
	}
}
