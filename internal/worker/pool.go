// Package worker is the hub's side of workers: their names, their keepers, and the
// refs in the project that keep their work.
package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"

	"orch/internal/keeper"
	"orch/internal/mail"
	"orch/internal/proc"
	"orch/internal/project"
	"orch/internal/remote"
	"orch/internal/store"
	"orch/internal/wire"
	"orch/internal/work"
)

// Pool holds the project's workers.
type Pool struct {
	DB       *store.DB
	Home     project.Home
	Launcher *keeper.Launcher
	Places   *remote.Places

	// Seated reports whether a seat's holder is alive.
	Seated func(seat string) bool

	// Serve answers a call that a worker's keeper forwards.
	Serve func(ctx context.Context, session string, call keeper.Forwarded) (json.RawMessage, error)

	// Meter answers a keeper's call of that name.
	Meter func(session string, total work.Usage) (keeper.Metered, error)

	stock stock
	stuck atomic.Pointer[stuckTrash]

	pruning sync.RWMutex // so that a prune does not take an earlier one's hold on a tree for its worker's

	activities activities

	mu    sync.Mutex
	links map[string]*keeper.Link
	held  map[string]chan struct{} // closed when the holder lets go
}

// Link returns the link to a worker's keeper, or nil if it has no live one.
func (p *Pool) Link(session string) *keeper.Link {
	p.mu.Lock()
	defer p.mu.Unlock()
	if link := p.links[session]; link != nil && !link.Closed() {
		return link
	}
	return nil
}

// FarLink returns the link to a worker that is on another machine, whose tree only its own keeper can read, or nil.
func (p *Pool) FarLink(w work.Worker) *keeper.Link {
	if w.On == "" || w.State == work.WorkerStarting { // it may have no tree yet
		return nil
	}
	return p.Link(w.Session)
}

func (p *Pool) setLink(session string, link *keeper.Link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if link == nil {
		delete(p.links, session)
	} else {
		p.links[session] = link
	}
}

func (p *Pool) spec(w work.Worker) keeper.Spec {
	dir := records(p.Home, w)
	return keeper.Spec{Home: p.Home, Name: fmt.Sprint("w", w.ID), Session: w.Session, Tree: w.Path, Lock: project.Lock(filepath.Join(dir, "keeper.lock")), Records: dir}
}

// borrow starts a keeper for the tree of a worker that has ended. The caller has taken the worker.
func (p *Pool) borrow(ctx context.Context, w work.Worker, env proc.Env) (*keeper.Link, error) {
	if err := p.ours(w); err != nil {
		return nil, err
	}
	spec := p.spec(w)
	spec.Env, spec.Records = env, ""
	return p.Launcher.Start(ctx, spec, nil)
}

func records(home project.Home, w work.Worker) string {
	return filepath.Join(home.Records(), w.Session)
}

// Attached is the folder of a worker's attachments, as it sees that.
func (p *Pool) Attached(w work.Worker) string {
	if link := p.Link(w.Session); link != nil {
		return link.Attached()
	}
	return filepath.Join(records(p.Home, w), keeper.AttachedDir)
}

func (p *Pool) mux(w work.Worker) wire.Mux {
	mux := wire.Mux{}
	keeper.Forward.Handle(mux, func(ctx context.Context, call keeper.Forwarded) (json.RawMessage, error) {
		return p.Serve(ctx, w.Session, call)
	})
	keeper.Meter.Handle(mux, func(_ context.Context, total work.Usage) (keeper.Metered, error) { return p.Meter(w.Session, total) })
	keeper.Tell.Handle(mux, func(_ context.Context, n keeper.Notice) (wire.None, error) {
		return wire.None{}, p.DB.Write(func(tx *store.Tx) error {
			t, err := tx.TaskOf(w.Session)
			if err != nil || n.Urgent {
				return cmp.Or(err, mail.Escalate(tx, t, w.Session+": "+n.Text))
			}
			return tx.TaskEvent(t, work.GateEvent, n.Text)
		})
	})
	return mux
}

// take gives the caller sole use of a worker. If another has it, the channel is closed when they let go.
func (p *Pool) take(session string) (busy <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if busy, ok := p.held[session]; ok {
		return busy
	}
	p.held[session] = make(chan struct{})
	return nil
}

func (p *Pool) letGo(session string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	close(p.held[session])
	delete(p.held, session)
}

func (p *Pool) load(session string) (work.Worker, error) {
	return store.Read(p.DB, func(r *store.Reader) (work.Worker, error) { return r.Worker(session) })
}

// update stores a change to a worker, with an event if there is something to tell.
func (p *Pool) update(w work.Worker, kind work.EventKind, event string, change func(*work.Worker)) error {
	return p.DB.Write(func(tx *store.Tx) error {
		if err := tx.UpdateWorker(w.Session, change); err != nil || event == "" {
			return err
		}
		task, err := tx.Task(w.Task)
		if err != nil {
			return err
		}
		return tx.TaskEvent(task, kind, event)
	})
}

// ours refuses a tree that the store of a copied repository names, since it is another project's.
func (p *Pool) ours(w work.Worker) error {
	if filepath.Dir(w.Path) != p.Home.Trees() {
		return fmt.Errorf("the tree %s belongs to the repository that this one is a copy of", w.Path)
	}
	return nil
}
