package remote

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	"orch/internal/awake"
	"orch/internal/fault"
	"orch/internal/keeper"
	"orch/internal/launch"
	"orch/internal/proc"
	"orch/internal/work"
)

// Visit starts a keeper that holds no worker, at any site of a launcher. It takes none of the workers' slots,
// since they wait for it. leave removes its place. turn spreads visits over the sites.
func (ps *Places) Visit(ctx context.Context, job work.Job, turn int, spec keeper.Spec, tell func(launch.State)) (link *keeper.Link, leave func(), err error) {
	on, name := job.Definition.On, "c"+strings.ToLower(rand.Text()[:8])
	var p Place
	var last launch.State
	note := func(s launch.State) {
		if last = s; s.Full {
			ps.callForRoom(on)
		}
		tell(s)
	}
	forget := func() {
		ps.mu.Lock()
		defer ps.mu.Unlock()
		delete(ps.visits, name)
		ps.names.Delete(name)
	}
	err = ps.Persist(ctx, on, note, func() (err error) {
		p, err = ps.claimVisit(ctx, job, name, turn)
		return err
	})
	if err != nil {
		forget()
		return nil, nil, err
	}
	leave = func() {
		if link != nil {
			if link.Closed() { // the cause goes with the place
				tell(p.ending(ctx))
			}
			link.Close()
		}
		p.Remove(context.WithoutCancel(ctx))
		forget()
	}
	expired := false
	for again := true; again; again = expired && last.Full { // the workers that have the room may need hours
		linking, cancel := awake.WithTimeout(ctx, claimPatience)
		last = launch.State{}
		link, err = p.Link(linking, spec, nil, note)
		expired = awake.Expired(linking)
		if cancel(); err == nil {
			return link, leave, nil
		}
	}
	leave()
	if _, lost := errors.AsType[*Lost](err); lost {
		err = fault.New(fault.CutShort, "%v", err)
	} else if expired {
		err = fault.New(fault.Unreachable, "its check tree on %s is still %s: %s", p, last.Phase, last.Cause)
	}
	return nil, nil, err
}

// claimVisit claims a place at the first site that gives one, beginning with the one whose turn it is.
func (ps *Places) claimVisit(ctx context.Context, job work.Job, name string, turn int) (Place, error) {
	on := job.Definition.On
	choices, err := ps.Choices(job.Env, on, name)
	if err != nil {
		return Place{}, err
	}
	ps.mu.Lock()
	ps.visits[name] = true
	ps.mu.Unlock()
	if i := turn % len(choices); !choices[i].Doubtful() {
		choices = slices.Concat(choices[i:i+1], choices[:i], choices[i+1:])
	}
	var failures []error
	for _, p := range choices {
		if err = p.Claim(ctx, work.Job{}); err == nil {
			return p, nil
		}
		failures = append(failures, err)
	}
	return Place{}, Unclaimed(on, failures)
}

// ending says how a place stands whose keeper has most likely ended. Its site may take some seconds to notice.
func (p Place) ending(ctx context.Context) launch.State {
	for began := time.Now(); ; {
		if s := p.State(ctx); s.Phase != launch.Running || time.Since(began) > askPatience/4 || proc.Within(time.Second, ctx.Done()) {
			return s
		}
	}
}

// Crowded is closed when a visit next finds no room on the launcher. One that waits says so every few seconds.
func (ps *Places) Crowded(launcher string) <-chan struct{} {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if ps.crowded == nil {
		ps.crowded = map[string]chan struct{}{}
	}
	if ps.crowded[launcher] == nil {
		ps.crowded[launcher] = make(chan struct{})
	}
	return ps.crowded[launcher]
}

func (ps *Places) callForRoom(launcher string) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if crowded := ps.crowded[launcher]; crowded != nil {
		close(crowded)
		delete(ps.crowded, launcher)
	}
}
