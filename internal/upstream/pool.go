package upstream

import (
	"context"
	"reflect"
	"sync"
	"time"

	"orch/internal/fault"
	"orch/internal/proc"
)

// Pool keeps one connection to each server. It is safe for concurrent use.
type Pool struct {
	Env        proc.Env      // what a stdio server's own variables are added to
	StartLimit time.Duration // for a start and its list of tools; a minute if zero

	mu       sync.Mutex
	openings map[string]*opening
	life     context.Context
	end      context.CancelFunc
	running  sync.WaitGroup
}

// An opening is one try at a Conn, shared by all who ask for it.
type opening struct {
	server Server
	done   chan struct{}
	conn   *Conn
	err    error
}

func (p *Pool) init() {
	if p.openings == nil {
		p.openings = map[string]*opening{}
		p.life, p.end = context.WithCancel(context.Background())
	}
}

// Open returns a live connection with a current catalogue. It does no I/O if it has one.
// If ctx ends first, the start goes on for the next caller.
func (p *Pool) Open(ctx context.Context, s Server) (*Conn, error) {
	o := p.opening(s)
	if o == nil {
		return nil, fault.New(fault.Interrupted, "server %q: orch is closing its connections", s.Name).Then("try again")
	}
	select {
	case <-o.done:
		return o.conn, o.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (p *Pool) opening(s Server) *opening {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.init(); p.life.Err() != nil {
		return nil
	}
	last := p.openings[s.Name]
	var live *session
	if last != nil && reflect.DeepEqual(last.server, s) {
		select {
		case <-last.done:
		default:
			return last
		}
		if last.err == nil && last.conn.session.usable() {
			if live = last.conn.session; !live.stale.Load() {
				return last
			}
		}
	}
	next := &opening{server: s, done: make(chan struct{})}
	p.openings[s.Name] = next
	if last != nil && live == nil {
		p.running.Go(func() {
			if <-last.done; last.err == nil {
				last.conn.session.retire()
			}
		})
	}
	p.running.Go(func() {
		defer close(next.done)
		if live != nil {
			if next.conn, next.err = p.load(s, live, false); next.err == nil {
				return
			}
		}
		next.conn, next.err = p.connect(s)
	})
	return next
}

func (p *Pool) connect(s Server) (*Conn, error) {
	session, err := dial(p.life, s, p.Env)
	if err != nil {
		return nil, err
	}
	p.running.Go(session.closeAtEnd)
	return p.load(s, session, true)
}

// load reads the catalogue, after the handshake if the session is new. It retires a session that fails.
func (p *Pool) load(s Server, session *session, isNew bool) (conn *Conn, err error) {
	limit := p.StartLimit
	if limit == 0 {
		limit = time.Minute
	}
	ctx, cancel := context.WithTimeoutCause(p.life, limit, fault.New(fault.Timeout, "no answer within %s", limit))
	defer cancel()
	if isNew {
		err = session.initialize(ctx)
	}
	var listed []listedTool
	if err == nil {
		listed, err = session.listTools(ctx)
	}
	if err != nil {
		err = fault.New(fault.Failed, "cannot connect to server %q: %s", s.Name, session.explain(err)).
			Then("check that the server works, and check `tools.%s` in ~/.config/orch/config.yaml", s.Name)
	} else {
		conn, err = newConn(s, session, listed)
	}
	if err != nil {
		session.retire()
	}
	return conn, err
}

// Close ends every connection and stdio server. Calls in flight return as Unknown, and Open fails from now on.
func (p *Pool) Close() {
	p.mu.Lock()
	p.init()
	p.end()
	p.mu.Unlock()
	p.running.Wait()
}
