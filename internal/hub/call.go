package hub

import (
	"bytes"
	"context"
	"encoding/json"
	"net"
	"strings"
	"sync"

	"orch/internal/api"
	"orch/internal/failpoint"
	"orch/internal/fault"
	"orch/internal/keeper"
	"orch/internal/proc"
	"orch/internal/wire"
	"orch/internal/work"
)

// serveConn answers a client until it goes.
func (h *hub) serveConn(conn *net.UnixConn) {
	pid, err := proc.PeerPID(conn)
	kept := err != nil || h.launcher.Holds(pid)

	line := sync.OnceValue(func() []int { return proc.Ancestors(pid) })
	mux := wire.Mux{}
	wire.Method[api.Call, json.RawMessage](keeper.Call).Handle(mux, func(ctx context.Context, call api.Call) (json.RawMessage, error) {
		from, err := h.identify(pid, line, kept, call)
		if err != nil {
			h.unlessStopping()
			return nil, err
		}
		return h.serve(ctx, from, call)
	})
	<-wire.NewPeer(conn, mux).Done()
}

// unlessStopping returns only in a hub that goes on. The caller of one that is stopping
// sees its connection end in place of an error, and asks the next hub.
func (h *hub) unlessStopping() {
	if h.life.Err() != nil {
		select {}
	}
}

func (h *hub) serveWorker(ctx context.Context, session string, forwarded keeper.Forwarded) (json.RawMessage, error) {
	var call api.Call
	if err := json.Unmarshal(forwarded.Call, &call); err != nil {
		return nil, fault.New(fault.Usage, "bad call: %v", err)
	}
	return h.serve(ctx, api.Caller{Role: api.Worker, Session: session, Attempt: forwarded.Attempt}, call)
}

func (h *hub) meter(session string, total work.Usage) (keeper.Metered, error) {
	<-h.ready
	answer, err := h.scheduler.Meter(session, total)
	if err != nil {
		h.unlessStopping()
	}
	return answer, err
}

func (h *hub) serve(ctx context.Context, from api.Caller, call api.Call) (json.RawMessage, error) {
	<-h.ready // a keeper can forward a call while the hub is still recovering
	op, ok := h.handlers[call.Op]
	if err := version().Admit(call.Version); err != nil && op.Info != api.HubStatus.Info && op.Info != api.StopHub.Info {
		return nil, err
	}
	if !ok {
		return nil, version().Older(call.Version, "does not know the operation "+call.Op)
	}
	if err := op.Permit(from.Role); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(h.life, cancel)()

	from.Agent, from.Request, from.Version = call.Agent, call.Request, call.Version
	h.seats.Remember(from.Seat, call.Conversation)
	result, err := h.once(ctx, op, from, call)
	if err != nil {
		h.unlessStopping()
	} else if op.Effect >= api.Changes {
		h.standby.review(false) // work that is acknowledged goes on, whatever becomes of this hub
		failpoint.BeforeAnswer.Pass()
	}
	return result, err
}

// decode refuses a field that it does not know, which a newer caller would take for obeyed.
func decode(args json.RawMessage, req any, caller api.Version) error {
	in := json.NewDecoder(bytes.NewReader(args))
	in.DisallowUnknownFields()
	err := in.Decode(req)
	if err != nil && strings.Contains(err.Error(), "unknown field") {
		return version().Older(caller, "does not know all of this request ("+err.Error()+")")
	}
	if err != nil {
		return fault.New(fault.Usage, "bad arguments: %v", err)
	}
	return nil
}

var version = sync.OnceValue(api.ThisVersion)
