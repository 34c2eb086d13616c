package worker

import (
	"context"
	"sync"
	"time"

	"orch/internal/keeper"
	"orch/internal/launch"
	"orch/internal/proc"
	"orch/internal/remote"
	"orch/internal/store"
	"orch/internal/work"
)

// mirrorGap keeps a far worker that prints without end from filling its link.
const mirrorGap = 100 * time.Millisecond

// A tether keeps the hub linked to a far worker's keeper, whatever step its task is at, and copies its transcript home.
type tether struct {
	place remote.Place
	cut   context.CancelFunc
	ended chan struct{}

	mu      sync.Mutex
	link    *keeper.Link
	err     error // why there will be no other link
	changed chan struct{}
}

// tie starts a tether to the place that the worker has.
func (h *Hold) tie(w work.Worker) error {
	p := h.pool
	place, err := p.Places.Of(h.job.Env, w)
	if err != nil { // a slip in the configuration is not the worker's failure
		return errAway(w, err).Then("mend `launchers` in ~/.config/orch/config.yaml")
	}
	spec, err := h.farSpec(w)
	if err != nil {
		return err
	}
	ctx, cut := context.WithCancel(context.Background())
	t := &tether{place: place, cut: cut, ended: make(chan struct{}), changed: make(chan struct{})}
	h.tether = t
	go func() {
		defer close(t.ended)
		tell := p.teller(w)
		for {
			known := make(chan struct{}) // a call may come at once, and its answer may need the link
			link, err := place.Link(ctx, spec, p.mux(w).After(known), tell)
			if err == nil {
				p.setLink(w.Session, link)
				tell(launch.State{Phase: launch.Running})
			}
			close(known)
			if t.set(link, err); err != nil {
				return
			}
			for size := int64(0); err == nil && !proc.Within(mirrorGap, ctx.Done()); {
				if size, err = link.Mirror(ctx); err == nil {
					err = link.Tail(ctx, size)
				}
			}
			select {
			case <-link.Done():
			case <-ctx.Done():
				link.Close()
			}
		}
	}()
	return nil
}

// untie ends the tether, if there is one. The keeper goes on.
func (h *Hold) untie() {
	if t := h.tether; t != nil {
		t.cut()
		<-t.ended
		h.pool.setLink(h.session, nil)
	}
	h.tether = nil
}

func (t *tether) set(link *keeper.Link, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.link, t.err = link, err
	close(t.changed)
	t.changed = make(chan struct{})
}

// await returns a live link, or why there will be none.
func (t *tether) await(ctx context.Context) (*keeper.Link, error) {
	for {
		t.mu.Lock()
		link, err, changed := t.link, t.err, t.changed
		t.mu.Unlock()
		if err != nil || link != nil && !link.Closed() {
			return link, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// teller returns a function that shows how a worker's place stands, as its Health.
func (p *Pool) teller(w work.Worker) func(launch.State) {
	var last launch.State
	return func(s launch.State) {
		now, err := p.load(w.Session)
		shown := now.Health.Condition
		// Word of its agent may have been stored over this, just as the link went.
		if err != nil || s == last && (shown == "" || shown.OfPlace()) {
			return
		}
		last = s
		health := work.Health{Condition: work.Condition(s.Phase), Evidence: work.Headline(s.Cause, 500)}
		if s.Phase == launch.Running {
			if !shown.OfPlace() {
				return
			}
			health = work.Health{Condition: work.Progressing}
		}
		_ = p.DB.Write(func(tx *store.Tx) error { // it is only shown
			t, err := tx.TaskOf(w.Session)
			if err != nil {
				return err
			}
			return tx.RecordHealth(t, health)
		})
	}
}
