package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"orch/internal/failpoint"
	"orch/internal/keeper"
	"orch/internal/launch"
	"orch/internal/remote"
	"orch/internal/store"
	"orch/internal/work"
)

// launcherOf says where a job's worker must be. A seat is a person's terminal, so its tree is here.
func launcherOf(job work.Job) string {
	if job.Task.Seat != "" {
		return ""
	}
	return job.Definition.On
}

func (h *Hold) farSpec(w work.Worker) (keeper.Spec, error) {
	spec := h.pool.spec(w)
	spec.Variables = h.pool.Environ(h.job, w)
	return spec, cmp.Or(h.pool.ours(w), os.MkdirAll(spec.Records, 0o700))
}

// farLink waits for the link to a far worker's keeper. It claims no place, since a new one may lack the tree.
func (h *Hold) farLink(ctx context.Context, w work.Worker) (*keeper.Link, error) {
	if w.Site == "" {
		return nil, &remote.Lost{State: launch.State{Cause: "it was given up"}, Where: w.On}
	}
	if h.tether == nil {
		if err := h.tie(w); err != nil {
			return nil, err
		}
	}
	return h.tether.await(ctx)
}

// Far reports whether the worker has a place on another machine.
func (h *Hold) Far() bool { return h.tether != nil }

// settleIn moves the worker to the machine that its job calls for and, if that is another, sees that it has a keeper there.
func (h *Hold) settleIn(ctx context.Context) error {
	w, err := h.Worker()
	on := launcherOf(h.job)
	if err != nil || on == "" && w.On == "" {
		return err
	}
	if w.Site != "" && w.On != on {
		if _, err := h.leave(ctx, w); err != nil {
			return err
		}
		if w, err = h.Worker(); err != nil || w.Site != "" {
			return cmp.Or(err, fmt.Errorf("its tree is still on %s, and holds what could not be saved", w.Where()))
		}
	} else if w.On == "" {
		if err := h.vacate(ctx, w); err != nil {
			return err
		}
	}
	err = h.pool.update(w, work.WorkerEvent, "", func(stored *work.Worker) {
		if stored.On = on; on != "" && !stored.State.Live() {
			stored.State, stored.Kept = work.WorkerStarting, false
		}
		w = *stored
	})
	if err != nil || on == "" {
		return err
	}
	if w.Site != "" {
		_, err := h.farLink(ctx, w)
		lost, is := errors.AsType[*remote.Lost](err)
		if !is {
			return err
		}
		if lost.Files {
			return h.reclaim(ctx, w)
		}
		if err := h.giveUp(ctx, w); err != nil {
			return err
		}
	}
	tell := h.pool.teller(w)
	if err := h.pool.Places.Persist(ctx, on, tell, func() error { return h.claim(ctx, &w, tell) }); err != nil {
		return err
	}
	_, err = h.farLink(ctx, w)
	return err
}

// reclaim starts a new keeper on the files of one that is gone.
func (h *Hold) reclaim(ctx context.Context, w work.Worker) error {
	place := h.tether.place
	h.untie()
	if err := place.Claim(ctx, h.job); err != nil {
		return err
	}
	_, err := h.farLink(ctx, w)
	return err
}

// claim gets the worker a place, at the first site that gives one.
func (h *Hold) claim(ctx context.Context, w *work.Worker, tell func(launch.State)) error {
	choices, err := h.pool.Places.Choices(h.job.Env, w.On, remote.NameOf(*w))
	if err != nil {
		return err
	}
	var failures []error
	var cleared []string // sites
	for len(choices) > 0 {
		i, err := h.takeSlot(ctx, *w, choices, cleared, tell)
		switch {
		case errors.Is(err, errUncleared):
			if err = choices[i].Clear(ctx); err == nil {
				cleared = append(cleared, choices[i].Site.Name)
				continue
			}
		case err != nil:
			return err
		default:
			failpoint.SlotTaken.Pass()
			err = choices[i].Claim(ctx, h.job)
		}
		if err == nil {
			failpoint.PlaceClaimed.Pass()
			w.Site = choices[i].Site.Name
			return h.pool.update(*w, work.WorkerEvent, "has a place on "+choices[i].String(), func(*work.Worker) {})
		}
		if ctx.Err() != nil {
			return ctx.Err() // its release finds out whether the claim acted
		}
		if err := h.pool.update(*w, work.WorkerEvent, "", func(w *work.Worker) { w.Site = "" }); err != nil {
			return err
		}
		failures, choices = append(failures, err), slices.Delete(choices, i, i+1)
	}
	return remote.Unclaimed(w.On, failures)
}

var (
	errNoSlot    = errors.New("no slot is free")
	errUncleared = errors.New("an earlier place may be there")
)

// takeSlot waits for a site with room, and stores it as the worker's. If the worker has worked before, the site
// must have been cleared, since from then on any hub takes what it finds there for the worker's place.
func (h *Hold) takeSlot(ctx context.Context, w work.Worker, choices []remote.Place, cleared []string, tell func(launch.State)) (chosen int, err error) {
	for {
		freed := h.pool.DB.Changed(store.Slots)
		err = h.pool.DB.Write(func(tx *store.Tx) (err error) {
			if chosen, err = roomiest(tx.Reader, choices); err != nil {
				return err
			}
			if w.Head != "" && !slices.Contains(cleared, choices[chosen].Site.Name) {
				return errUncleared
			}
			return tx.UpdateWorker(w.Session, func(w *work.Worker) { w.Site = choices[chosen].Site.Name })
		})
		if !errors.Is(err, errNoSlot) {
			return chosen, err
		}
		tell(launch.State{Phase: launch.Pending, Cause: "every slot of " + w.On + " is taken"})
		select {
		case <-freed:
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}

// roomiest picks the site with the least share of its slots taken. A doubtful one is picked only if no other has room.
func roomiest(r *store.Reader, choices []remote.Place) (best int, err error) {
	least, err := 1.0, errNoSlot
	for i, p := range choices {
		taken, failure := store.One(r, store.Value[int], `SELECT count(*) FROM worker INDEXED BY worker_placed
			WHERE site != '' AND state != 'stopped' AND launcher = ? AND site = ?`, p.Launcher.Name, p.Site.Name)
		if failure != nil {
			return 0, failure
		}
		if share := float64(taken) / float64(p.Site.Slots); share < least && (err != nil || !p.Doubtful()) {
			best, least, err = i, share, nil
		}
	}
	return best, err
}

// giveUp removes the worker's place, with whatever is in it.
func (h *Hold) giveUp(ctx context.Context, w work.Worker) error {
	place := h.tether.place
	h.untie()
	place.Remove(ctx)
	failpoint.PlaceRemoved.Pass()
	return h.pool.update(w, work.WorkerEvent, "", func(w *work.Worker) { w.Site = "" })
}

// vacate saves and removes the tree that a worker has here, which would otherwise fall behind.
func (h *Hold) vacate(ctx context.Context, w work.Worker) error {
	if _, err := os.Stat(w.Path); err != nil || w.Head == "" {
		return nil // it has none
	}
	link, err := h.pool.borrow(ctx, w, h.job.Env)
	if err != nil {
		return err
	}
	defer link.Exit()
	saved, err := keeper.Snapshot.Call(ctx, link.Peer, w.Base)
	if err != nil || saved.Missing {
		return err
	}
	if nested, err := nestedIn(ctx, link); err != nil || nested != "" {
		return cmp.Or(err, fmt.Errorf("%s holds another repository, in %s; move or delete that first", w.Path, nested))
	}
	if err := h.pool.bringHome(ctx, h.repo(), link, w, saved.Head, keptAs(savedPin, saved)); err != nil {
		return err
	}
	defer h.pool.DB.Notify(trashed)
	_, err = keeper.Remove.Call(ctx, link.Peer, saved.Snapshot)
	return err
}

// Forsake gives up a far worker's place without reaching it. Its keeper never gets another link, so it can change nothing.
func (p *Pool) Forsake(w work.Worker) error {
	if w.Site == "" || p.Link(w.Session) != nil {
		return nil
	}
	event := fmt.Sprintf("its place on %s is given up, with what it has done there since its last turn", w.Where())
	return p.update(w, work.WorkerEvent, event, func(w *work.Worker) { w.Site = "" })
}
