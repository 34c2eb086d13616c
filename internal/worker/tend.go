package worker

import (
	"context"
	"log"
	"os"
	"sync"
	"time"

	"orch/internal/keeper"
	"orch/internal/proc"
	"orch/internal/store"
	"orch/internal/wire"
	"orch/internal/worktree"
)

// lull is how long a chore lets a burst of changes go by, so that it is not in the way of what caused them.
const lull = 150 * time.Millisecond

// trashed changes when a tree may have been thrown away.
const trashed store.Topic = "trashed"

// Tend does the pool's chores in the background, until ctx ends. Each reads what is left to do, so a crash loses none.
func (p *Pool) Tend(ctx context.Context) {
	var chores sync.WaitGroup
	chores.Go(func() { p.chore(ctx, "release promoted workers", p.releasePromoted, store.Workers) })
	chores.Go(func() { p.chore(ctx, "keep spare trees", p.restock, store.Workers) })
	chores.Go(func() { p.chore(ctx, "delete removed trees", p.emptyTrash, trashed) })
	chores.Wait()
}

// again says when a chore must make another pass, besides at a change of its topic or of the work.
type again struct {
	atEvent bool          // it has put something off
	after   time.Duration // or 0
}

func (p *Pool) chore(ctx context.Context, what string, pass func(context.Context) (again, error), topic store.Topic) {
	for !proc.Within(lull, ctx.Done()) {
		changed, moved, event := p.DB.Changed(topic), p.DB.Changed(store.Work), p.DB.Changed(store.AnyEvent)
		next, err := pass(ctx)
		if keeper.Died(err) {
			next.after = time.Second
		} else if err != nil && ctx.Err() == nil {
			log.Printf("cannot %s: %v", what, err)
		}
		var due <-chan time.Time
		if next.after > 0 {
			due = time.After(next.after)
		}
		if !next.atEvent {
			event = nil
		}
		select {
		case <-changed:
		case <-moved:
		case <-event:
		case <-due:
		case <-ctx.Done():
		}
	}
}

// anyStarting reports whether someone is waiting for a worker's tree.
func anyStarting(r *store.Reader) (bool, error) {
	return store.One(r, store.Value[bool], `SELECT EXISTS (SELECT 1 FROM worker INDEXED BY worker_live
		WHERE `+store.Live+` AND state = 'starting' AND launcher = '')`) // the first term picks the index
}

func (p *Pool) emptyTrash(ctx context.Context) (again, error) {
	entries, _ := os.ReadDir(worktree.Trash(p.Home.Trees()))
	if stuck := p.stuck.Load(); len(entries) == 0 || stuck != nil && stuck.entries == len(entries) {
		return again{}, nil
	}
	link, err := p.Launcher.Start(ctx, keeper.Spec{Home: p.Home, Name: "trash", Background: true}, nil)
	if err != nil {
		return again{}, err
	}
	defer link.Close()
	p.stuck.Store(nil)
	if _, err = keeper.EmptyTrash.Call(ctx, link.Peer, wire.None{}); err != nil && !keeper.Died(err) {
		entries, _ = os.ReadDir(worktree.Trash(p.Home.Trees()))
		p.stuck.Store(&stuckTrash{len(entries), err})
	}
	return again{}, err
}

// stuckTrash is what could not be deleted, such as files that a container wrote as root. It is tried again when more comes.
type stuckTrash struct {
	entries int
	cause   error
}

// Undeleted says why removed trees are still on the disk, or is nil.
func (p *Pool) Undeleted() error {
	entries, _ := os.ReadDir(worktree.Trash(p.Home.Trees()))
	if stuck := p.stuck.Load(); stuck != nil && len(entries) > 0 {
		return stuck.cause
	}
	return nil
}
