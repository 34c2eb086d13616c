// Package seat is the hub's side of seats: who is the Chair, and of which Run.
//
// A seat is alive while its holder has a file locked. The OS drops the lock when the
// holder dies, however it dies, so no pid is trusted and nothing has to be cleaned up.
package seat

import (
	"errors"
	"log"
	"os"
	"slices"
	"sync"

	"github.com/gofrs/flock"

	"orch/internal/api"
	"orch/internal/project"
	"orch/internal/store"
	"orch/internal/work"
)

// Registry knows the project's open seats.
type Registry struct {
	DB   *store.DB
	Home project.Home
	// Regrant puts a Run that exists under what the operator grants now.
	Regrant func(tx *store.Tx, from api.Caller, run, current string) (work.Mandate, error)

	mu   sync.Mutex
	open map[string]*watched
}

type watched struct {
	work.Seat
	gone chan struct{}
}

// Find returns a seat, open or not, or store.ErrNoRow.
func Find(r *store.Reader, id string) (work.Seat, error) {
	found, err := seats(r, `id = ?`, id)
	if err != nil || len(found) == 0 {
		return work.Seat{}, errors.Join(err, store.ErrNoRow)
	}
	return found[0], nil
}

func seats(r *store.Reader, where string, args ...any) ([]work.Seat, error) {
	return store.All(r, func(s *work.Seat) []any {
		return []any{&s.ID, &s.Name, &s.Run, &s.PID, &s.Task, &s.Tools, &s.After, &s.Conversation, &s.Mandate}
	},
		`SELECT id, name, run, pid, task, tools, after, conversation, mandate FROM seat WHERE `+where, args...)
}

// Add stores a new seat. Call Watch once it is committed.
func Add(tx *store.Tx, s *work.Seat) (err error) {
	if s.After, err = store.One(tx.Reader, store.Value[work.MessageID], `SELECT coalesce(max(id), 0) FROM message`); err != nil {
		return err
	}
	return tx.Exec(`INSERT INTO seat (id, name, run, pid, task, tools, after, mandate, open) VALUES (?, ?, ?, ?, ?, ?, ?, ?, TRUE)`,
		s.ID, s.Name, s.Run, s.PID, s.Task, s.Tools, s.After, s.Mandate)
}

// Recover watches the seats that were open under the last hub. Call it before serving anyone.
func (g *Registry) Recover() error {
	g.open = map[string]*watched{}
	open, err := store.Read(g.DB, func(r *store.Reader) ([]work.Seat, error) { return seats(r, `open`) })
	for _, s := range open {
		g.Watch(s)
	}
	return err
}

func (g *Registry) lock(id string) *flock.Flock {
	return flock.New(g.Home.SeatLock(id), flock.SetFlag(os.O_RDONLY))
}

// Alive reports whether a seat's holder is.
func (g *Registry) Alive(id string) bool {
	if id == "" {
		return false
	}
	lock := g.lock(id)
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// Watch follows a seat. The channel is closed when its holder has ended.
func (g *Registry) Watch(s work.Seat) (gone <-chan struct{}) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if w := g.open[s.ID]; w != nil {
		return w.gone
	}
	w := &watched{Seat: s, gone: make(chan struct{})}
	g.open[s.ID] = w
	go func() {
		lock := g.lock(s.ID)
		_ = lock.RLock() // it returns when the holder has gone, or at once if the file has
		_ = errors.Join(lock.Close(), os.Remove(lock.Path()))

		g.mu.Lock()
		delete(g.open, s.ID)
		g.mu.Unlock()
		close(w.gone)
		err := g.DB.Write(func(tx *store.Tx) error {
			return errors.Join(tx.Exec(`UPDATE seat SET open = FALSE WHERE id = ?`, s.ID), tx.TaskEvent(work.Task{Run: s.Run}, work.SeatEvent, describe(s)+" has left"))
		})
		if err != nil {
			log.Printf("seat %s: %v", s.ID, err)
		}
	}()
	return w.gone
}

// Remember records which conversation a seat's agent is in, for the next Chair to go on with.
func (g *Registry) Remember(id, conversation string) {
	if conversation == "" {
		return
	}
	g.mu.Lock()
	w := g.open[id]
	news := w != nil && w.Conversation != conversation
	if news {
		w.Conversation = conversation
	}
	g.mu.Unlock()
	if news {
		_ = g.DB.Write(func(tx *store.Tx) error {
			return tx.Exec(`UPDATE seat SET conversation = ? WHERE id = ?`, conversation, id)
		})
	}
}

func describe(s work.Seat) string { return "seat " + s.ID + " (" + s.Name + ")" }

// Above returns the id of the nearest seat among a process's ancestors, or "".
func (g *Registry) Above(ancestors func() []int) string {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.open) == 0 {
		return ""
	}
	line := ancestors()
	nearest, id := len(line), ""
	for _, w := range g.open {
		if i := slices.Index(line, w.PID); i >= 0 && i < nearest && g.Alive(w.ID) {
			nearest, id = i, w.ID
		}
	}
	return id
}
