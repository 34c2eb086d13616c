// Package radar predicts conflicts between workers, and with their targets, while there is still time to avoid them.
package radar

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"orch/internal/api"
	"orch/internal/keeper"
	"orch/internal/mail"
	"orch/internal/proc"
	"orch/internal/project"
	"orch/internal/store"
	"orch/internal/work"
)

const (
	// settle lets a burst of changes end, and the shortest tasks land, before a sweep.
	settle = 300 * time.Millisecond
	// restRatio is how much longer the radar rests than it took to sweep, so that it never crowds out the work.
	restRatio = 9
)

// Radar watches a project's unlanded work.
type Radar struct {
	DB       *store.DB
	Home     project.Home
	Launcher *keeper.Launcher

	// FarLink returns the link to a worker on another machine, or nil.
	FarLink func(work.Worker) *keeper.Link

	memory memory
}

// Serve sweeps after each turn's end and each move of a task, until ctx ends.
func (r *Radar) Serve(ctx context.Context) {
	changed := r.DB.Changed(store.Turns)
	for rest := settle; ; {
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
		if proc.Within(rest, ctx.Done()) {
			return
		}
		changed = r.DB.Changed(store.Turns)
		began := time.Now()
		if err := r.sweep(ctx); err != nil && ctx.Err() == nil {
			log.Printf("cannot look for conflicts: %v", err)
		}
		rest = min(max(settle, restRatio*time.Since(began)), time.Minute)
	}
}

// Recover removes what an earlier hub's merges left.
func (r *Radar) Recover() error { return os.RemoveAll(r.scratch()) }

func (r *Radar) scratch() string { return filepath.Join(r.Home.Runtime, "radar") }

// sweep leaves out work that is in the promote queue, which is about to try the real merge.
func (r *Radar) sweep(ctx context.Context) error {
	sides, err := store.Read(r.DB, func(db *store.Reader) ([]*side, error) {
		return readSides(db, `task IN (SELECT id FROM task INDEXED BY task_begun WHERE `+store.Begun+` AND state != 'ready' AND NOT queued)`)
	})
	if err != nil {
		return err
	}
	found, err := r.predict(ctx, sides)
	if err != nil {
		return err
	}
	if known, err := store.Read(r.DB, Predicted); err != nil || len(known)+len(found) == 0 {
		return err
	}
	return r.DB.Write(func(tx *store.Tx) error { return record(tx, found) })
}

// Survey adds to each tree the conflicts that it would meet now.
func (r *Radar) Survey(ctx context.Context, from api.Caller, trees []api.Tree) error {
	sides, err := store.Read(r.DB, func(db *store.Reader) ([]*side, error) {
		return readSides(db, store.Unpruned+` AND (SELECT state FROM task WHERE id = worker.task) NOT IN ('promoted', 'done', 'cancelled')`)
	})
	if err != nil {
		return err
	}
	for _, s := range sides {
		s.job.Env = from.Env
	}
	found, err := r.predict(ctx, sides)
	bySession := map[string][]work.Conflict{}
	for _, c := range found {
		for _, seen := range c.views() {
			bySession[seen.Session] = append(bySession[seen.Session], seen)
		}
	}
	for i := range trees {
		trees[i].Conflicts = append([]work.Conflict{}, bySession[trees[i].Session]...)
	}
	return err
}

// Predicted returns what the last sweep found, each conflict once.
func Predicted(r *store.Reader) ([]work.Conflict, error) {
	return store.All(r, func(c *work.Conflict) []any { return []any{&c.Session, &c.With, &c.Target, store.JSON(&c.Files)} }, `
		SELECT a.session, coalesce(b.session, a.target), b.id IS NULL, files
		FROM conflict INDEXED BY conflict_open CROSS JOIN task a ON a.id = conflict.task LEFT JOIN task b ON b.id = other WHERE open ORDER BY a.id, other`)
}

// record stores what a sweep found, and tells of what is new: one notice for each worker, and one for each Run.
func record(tx *store.Tx, found []clash) error {
	before, err := Predicted(tx.Reader)
	if err := errors.Join(err, tx.Exec(`UPDATE conflict SET open = FALSE WHERE open`)); err != nil {
		return err
	}
	news := notices{}
	for _, c := range found {
		if c.untried || c.a.hasLeft(tx.Reader) || c.b != nil && c.b.hasLeft(tx.Reader) {
			continue
		}
		other, base := int64(0), c.a.worker.Base
		if c.b != nil {
			other, base = c.b.job.Task.ID, ""
		}
		again, err := store.One(tx.Reader, store.Value[bool], `INSERT INTO conflict (task, other, base, files, open, again) VALUES (?, ?, ?, ?, TRUE, FALSE)
			ON CONFLICT DO UPDATE SET files = excluded.files, open = TRUE, again = TRUE RETURNING again`, c.a.job.Task.ID, other, base, store.JSON(&c.files))
		if err == nil && !again {
			news.add(c)
			err = tx.TaskEvent(c.a.job.Task, work.ConflictEvent, c.String())
		}
		if err != nil {
			return err
		}
	}
	if now, err := Predicted(tx.Reader); err != nil || len(now) != len(before) {
		tx.Notify(store.Anything) // one that has gone has no event, but those who watch must see it go
	}
	return news.post(tx)
}

// notices gathers the lines for each inbox.
type notices map[recipient][]string

type recipient struct {
	inbox  work.Inbox
	kind   work.MessageKind
	advice string
}

func (n notices) add(c clash) {
	for _, s := range c.sides() {
		chair := recipient{work.RunInbox(s.job.Task.Run), work.Notice, "A conflict costs an attempt when the later one is promoted. You may steer one of them, or let it be."}
		n[chair] = slices.Compact(append(n[chair], c.String()))
		if s.job.Task.State == work.Running && !s.job.Task.Terminal {
			worker := recipient{work.WorkerInbox(s.worker.Session), work.Warning, "Go on, and keep your changes to these files small. Do not merge: if a conflict remains, orch will bring it to you."}
			n[worker] = append(n[worker], c.toldTo(s))
		}
	}
}

func (n notices) post(tx *store.Tx) (err error) {
	const most = 8
	for to, lines := range n {
		if len(lines) > most {
			lines = append(lines[:most], fmt.Sprintf("And %d more", len(lines)-most))
		}
		text := strings.Join(lines, ". ") + ". " + to.advice
		err = errors.Join(err, mail.Post(tx, &work.Message{Inbox: to.inbox, Kind: to.kind, From: work.FromOrch, Text: text}))
	}
	return err
}
