package remote

import (
	"context"
	"errors"
	"fmt"
	"time"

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
