package remote

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"orch/internal/awake"
	"orch/internal/fault"
	"orch/internal/keeper"
	"orch/internal/launch"
	"orch/internal/proc"
	"orch/internal/wire"
	"orch/internal/work"
)

// Lost means that a place's keeper is proved gone. It is never its agent's failure.
type Lost struct {
	launch.State
	Where string
}

func (l *Lost) Error() string { return fmt.Sprintf("its place on %s was lost: %s", l.Where, l.Cause) }

// Link links to the place's keeper, for however long that is pending or out of reach. tell hears how it stands meanwhile.
// The error is a *Lost, or the keeper's refusal to open.
func (p Place) Link(ctx context.Context, spec keeper.Spec, mux wire.Mux, tell func(launch.State)) (*keeper.Link, error) {
	refusals := 0
	for pause, s := 50*time.Millisecond, (launch.State{Phase: launch.Running}); ; pause = min(2*pause, 10*time.Second) {
		var failure error
		if s.Phase == launch.Running {
			var link *keeper.Link
			if link, failure = p.join(ctx, spec, mux); failure == nil {
				p.reached()
				return link, nil
			}
			if refusals++; !errors.Is(failure, wire.ErrClosed) {
				return nil, failure
			}
		}
		was := s.Phase
		switch s = p.State(ctx); {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case s.Phase == launch.Gone:
			return nil, &Lost{s, p.String()}
		case s.Phase == launch.Pending:
			pause = min(pause, 2*time.Second)
			tell(s)
		case s.Phase == launch.Unreachable:
			tell(s)
		case was != launch.Running:
			pause, refusals = 50*time.Millisecond, 0
			continue
		case refusals > 5:
			tell(launch.State{Phase: launch.Unreachable, Cause: work.LastLine(failure.Error())})
		}
		if proc.Within(pause, ctx.Done()) {
			return nil, ctx.Err()
		}
	}
}

func (p Place) join(ctx context.Context, spec keeper.Spec, mux wire.Mux) (link *keeper.Link, err error) {
	var refusal error
	err = p.ask(ctx, 2*askPatience, func(ctx context.Context) error {
		stream, err := p.Site.Open(ctx, p.Place)
		if err == nil {
			link, refusal = keeper.Join(ctx, stream, p.far(), spec, mux)
		}
		return errors.Join(err, ctx.Err())
	})
	if err != nil && link == nil {
		return nil, fmt.Errorf("%w: %w", wire.ErrClosed, err)
	}
	return link, refusal
}

// ending says how a place stands whose keeper has most likely ended. Its site may take some seconds to notice.
func (p Place) ending(ctx context.Context) launch.State {
	for began := time.Now(); ; {
		if s := p.State(ctx); s.Phase != launch.Running || time.Since(began) > askPatience/4 || proc.Within(time.Second, ctx.Done()) {
			return s
		}
	}
}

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
	err = ps.Persist(ctx, on, note, func() error {
		choices, err := ps.Choices(job.Env, on, name)
		if err != nil {
			return err
		}
		ps.mu.Lock()
		ps.visits[name] = true
		ps.mu.Unlock()
		if i := turn % len(choices); !choices[i].Doubtful() {
			choices = slices.Concat(choices[i:i+1], choices[:i], choices[i+1:])
		}
		var failures []error
		for _, p = range choices {
			if err = p.Claim(ctx, work.Job{}); err == nil {
				return nil
			}
			failures = append(failures, err)
		}
		return Unclaimed(on, failures)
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
