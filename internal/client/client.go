// Package client calls operations: on the hub, which it starts if need be, or for a worker on its keeper.
package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"orch/internal/api"
	"orch/internal/fault"
	"orch/internal/intake"
	"orch/internal/keeper"
	"orch/internal/plan"
	"orch/internal/proc"
	"orch/internal/project"
	"orch/internal/wire"
	"orch/internal/work"
)

// repeats is how often a request is sent again when the hub dies before it answers.
const repeats = 10

// Client is one caller's way to a project.
type Client struct {
	Env     proc.Env // the caller's, untied from their repository and agent
	Role    api.Role // the highest that the caller can have
	Project func() (project.Project, error)

	// NoStart makes calls fail with fault.NoHub rather than start a hub.
	NoStart bool

	// Agent says that a model reads the answers.
	Agent bool

	keeper, bell, seat string
	sandboxed          func() bool
	conversation       atomic.Pointer[string]

	mu   sync.Mutex
	peer *wire.Peer
	key  string
	home project.Home
}

// New returns a client for the project that holds dir.
func New(ctx context.Context, dir string, env proc.Env, role api.Role) *Client {
	c := &Client{Env: project.Untied(env), Role: Lowered(role, env), keeper: env.Get(project.EnvKeeper), seat: env.Get(project.EnvSeat)}
	c.bell = env.Get(project.EnvBell)
	c.NoStart = c.Role == api.Worker && !c.InSeat()
	c.Project = sync.OnceValues(func() (project.Project, error) { return project.Find(ctx, dir, c.Env) })
	c.sandboxed = sync.OnceValue(func() bool {
		p, err := c.Project() // if there is none, the call itself says so
		return err == nil && p.Sandboxed()
	})
	return c
}

// Lowered returns role, or a lower one if the environment is a worker's or a Chair's.
func Lowered(role api.Role, env proc.Env) api.Role {
	switch claimed := api.Role(strings.ToLower(env.Get(project.EnvRole))); {
	case claimed == api.Worker || env.Get(project.EnvKeeper) != "" || proc.HasBrand(os.Getpid()):
		return api.Worker
	case claimed == api.Chair || env.Get(project.EnvSeat) != "":
		return api.Chair
	}
	return role
}

// Hub says whether the project's hub is running. It starts none.
func (c *Client) Hub(ctx context.Context) (api.Hub, error) {
	defer func(before bool) { c.NoStart = before }(c.NoStart)
	c.NoStart = true
	state, err := Call(ctx, c, api.HubStatus, "", api.None{})
	if fault.Is(err, fault.NoHub) {
		err = nil
	}
	return state, err
}

// StopHub returns once the hub's process has ended.
func (c *Client) StopHub(ctx context.Context, requestID string) error {
	c.NoStart = true
	running, err := c.Hub(ctx)
	if err != nil || !running.Running {
		return err
	}
	gone := c.Disconnected()
	stopped, err := Call(ctx, c, api.StopHub, requestID, api.None{})
	if fault.Is(err, fault.NoHub) { // it ended before its answer was out
		return nil
	}
	if err == nil && stopped.PID == running.PID { // else this is the receipt of an earlier stop
		<-gone
	}
	return err
}

// Call runs an operation. A request that changes something acts once for each requestID; "" makes one up.
func Call[Req, Res any](ctx context.Context, c *Client, op api.Op[Req, Res], requestID string, req Req) (res Res, err error) {
	result, err := c.Do(ctx, op.Info, requestID, req)
	if err != nil {
		return res, err
	}
	return res, json.Unmarshal(result, &res)
}

// Do is Call for a caller that learns the operation only as it runs.
func (c *Client) Do(ctx context.Context, op *api.Info, requestID string, req any) (json.RawMessage, error) {
	if err := c.permit(op); err != nil {
		return nil, err
	}
	args, err := json.Marshal(req)
	if err != nil {
		return nil, err
	}
	call := api.Call{Op: op.Name, Args: args, As: c.Role, Seat: c.seat, Agent: c.Agent, Version: version()}
	if op.Effect >= api.Changes {
		_, seat := req.(api.SeatRequest) // its answer holds an environment, which no receipt may
		call.Request, call.Named = cmp.Or(requestID, rand.Text()), requestID != "" && !seat
	}
	if id := c.conversation.Load(); id != nil {
		call.Conversation = *id
	}
	if c.Role != api.Worker && op.Effect >= api.Inspects {
		call.Env = c.Env
	}
	if err := c.order(ctx, op, &call, req); err != nil {
		call.Problem = fault.From(err)
	}

	noteUnseen := c.lookForUnseen(ctx, op, call, req)
	result, err := c.deliver(ctx, call)
	if err == nil {
		result, err = noteUnseen(result)
	}
	if answer := (api.Answer{}); op == api.Ask.Info && json.Unmarshal(result, &answer) == nil {
		_, _ = Call(ctx, c, api.Collect, "", api.MessageRef{ID: answer.Question.String()}) // if not, it is only given once more
	}
	return result, err
}

// permit gives a worker its refusal without asking a hub. A sandboxed process is one, whatever its variables say.
func (c *Client) permit(op *api.Info) error {
	if c.Role != api.Worker {
		if !c.sandboxed() {
			return nil
		}
		c.NoStart = true
	}
	return op.Permit(api.Worker)
}

var version = sync.OnceValue(api.ThisVersion)

// deliver sends a call. If its answer is lost it sends the same one again, never a new one.
func (c *Client) deliver(ctx context.Context, call api.Call) (json.RawMessage, error) {
	cause := errors.New("the hub ended each time before it answered")
	for sent := range repeats {
		// Bad input starts no hub.
		peer, key, err := c.connect(ctx, !c.NoStart && (call.Problem == nil || sent > 0))
		if fault.Is(err, fault.NoHub) && call.Problem != nil {
			return nil, call.Problem
		}
		if err != nil && (sent == 0 || call.Request == "" || c.NoStart) {
			return nil, err
		}
		if err != nil {
			cause = fmt.Errorf("the hub ended before it answered, and then: %w", err)
			break
		}
		call.Key = key
		if result, err := wire.Method[api.Call, json.RawMessage](keeper.Call).Call(ctx, peer, call); !errors.Is(err, wire.ErrClosed) {
			return result, err
		}
	}
	lost := fault.New(fault.Unknown, "%v", cause).Then("look with `orch status` and `orch doctor`")
	if call.Request != "" {
		lost = lost.Then("see what became of it with `orch request show %[1]s`; to repeat it safely, add --request-id %[1]s", work.ShellWord(call.Request))
	}
	return nil, lost
}

// order does the part of a request that needs the caller's own checkout, files and PATH.
func (c *Client) order(ctx context.Context, op *api.Info, call *api.Call, req any) (err error) {
	if r, ok := req.(interface{ Granted() api.Grant }); ok && r.Granted() != (api.Grant{}) {
		if c.Role != api.Operator {
			return api.ErrNotYoursToGrant()
		}
		if _, err := r.Granted().Terms(time.Now()); err != nil {
			return err
		}
	}
	var submitted plan.Plan
	switch req := req.(type) {
	case api.TaskRequest:
		if req.Worker != "" { // its task is for the same agent
			req, err = c.likeLast(ctx, req)
		}
		if err == nil {
			submitted, err = req.Submitted()
		}
	case api.PlanRequest:
		submitted, err = req.Submitted()
	case api.SampleRequest:
		submitted, err = req.Submitted()
	case api.EditRequest:
		submitted, err = req.Submitted()
	case api.PromoteRequest:
		err = intake.CheckTarget(req.Target)
	case api.SeatRequest:
		if submitted.Base, err = req.Base, intake.CheckTarget(req.Target); req.Base != "" && req.Target == "" {
			err = fault.New(fault.Usage, "a seat's base is where its target starts, and it has none").Then("name a branch for the work with --target")
		}
	}
	if err != nil || op.Effect < api.Spawns && !op.Ordered {
		return err
	}
	p, err := c.Project()
	if err != nil {
		return err
	}
	order, err := intake.Order(ctx, p, c.Env, submitted)
	if err != nil {
		return err
	}
	if _, isPlan := req.(api.PlanRequest); isPlan && order.Target == "" {
		return fault.New(fault.Usage, "HEAD is detached, so there is no branch to promote to").
			Then("name one with --target BRANCH; if it is new, it starts at this commit")
	}
	call.Order = &order
	return nil
}

func (c *Client) likeLast(ctx context.Context, req api.TaskRequest) (api.TaskRequest, error) {
	w, err := Call(ctx, c, api.ShowWorker, "", api.SessionRef{Session: req.Worker})
	if req.Command == "" {
		req.Agent = cmp.Or(req.Agent, w.Agent)
	}
	return req, err
}

func (c *Client) connect(ctx context.Context, start bool) (*wire.Peer, string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.peer != nil && !c.peer.Closed() {
		return c.peer, c.key, nil
	}
	if c.keeper != "" {
		conn, err := keeper.Dial(c.keeper, c.bell)
		if err != nil {
			return nil, "", fault.New(fault.Inactive, "this worker has been stopped").Then("do no more work")
		}
		c.peer = wire.NewPeer(conn, nil)
		return c.peer, "", nil
	}

	p, err := c.Project()
	if err != nil {
		return nil, "", err
	}
	conn, home, err := p.Dial()
	if err != nil && start {
		var orch string
		if orch, err = os.Executable(); err == nil {
			conn, home, err = p.Connect(ctx, orch, c.Env)
		}
	}
	if err != nil {
		return nil, "", err
	}
	key, _ := os.ReadFile(home.KeyFile()) // without it, the hub takes the caller for a worker
	c.peer, c.key, c.home = wire.NewPeer(conn, nil), string(key), home
	return c.peer, c.key, nil
}

// Disconnected is closed once the connection of the last call has ended.
func (c *Client) Disconnected() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.peer.Done()
}
