package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"orch/internal/agent"
	"orch/internal/api"
	"orch/internal/proc"
	"orch/internal/project"
)

// Seat is a seat that this process holds. It is taken for as long as the process lives, or until Leave.
type Seat struct {
	api.Seated
	Home project.Home
	lock *flock.Flock
}

// Sit opens a seat: as the worker of the request's task or, with none, as the Chair.
func (c *Client) Sit(ctx context.Context, req api.SeatRequest) (*Seat, error) {
	op := api.TakeChair
	if req.Task != "" {
		op = api.SeatWorker
	}
	// Bad input is found first, so that it starts no hub.
	if err := cmp.Or(c.permit(op.Info), c.order(ctx, op.Info, &api.Call{}, req)); err != nil {
		return nil, err
	}
	if _, _, err := c.connect(ctx, true); err != nil {
		return nil, err
	}
	req.ID = "s-" + strings.ToLower(rand.Text()[:8])
	s := &Seat{Home: c.home, lock: flock.New(c.home.SeatLock(req.ID))}
	// The file also passes this environment to the seat's MCP server, to which an agent may give almost none.
	if err := os.WriteFile(s.lock.Path(), []byte(strings.Join(c.Env, "\x00")), 0o600); err != nil {
		return nil, err
	}
	err := s.lock.Lock()
	if err == nil {
		s.Seated, err = Call(ctx, c, op, req.ID, req)
	}
	if err != nil {
		s.Leave()
		return nil, err
	}
	return s, nil
}

// Leave gives up the seat.
func (s *Seat) Leave() { _ = errors.Join(s.lock.Close(), os.Remove(s.lock.Path())) }

// InConversation says which of its own conversations the seat's agent is in.
func (c *Client) InConversation(id string) { c.conversation.Store(&id) }

// InSeat reports whether the caller's environment is that of a seat.
func (c *Client) InSeat() bool { return c.seat != "" }

// UseSeatEnv makes the tasks that this client creates get the environment in which its seat was opened.
func (c *Client) UseSeatEnv() {
	p, err := c.Project()
	if home, ok := p.Home(); err == nil && ok {
		if data, err := os.ReadFile(home.SeatLock(c.seat)); err == nil {
			c.Env = strings.Split(string(data), "\x00")
		}
	}
}

// Wake passes each of the hub's reasons to wake the caller's seat to wake, until ctx ends or there will be no more.
func (c *Client) Wake(ctx context.Context, wake agent.Waker) {
	var req api.WatchRequest
	for ctx.Err() == nil {
		w, err := Call(ctx, c, api.WatchInbox, "", req)
		if err == nil {
			err = wake(ctx, w.Text)
		}
		switch {
		case err != nil: // the agent may not be up yet, or the hub is restarting; the mail stays
			proc.Within(time.Second, ctx.Done())
		case w.Final:
			return
		default:
			req.After = w.Last
		}
	}
}
