package hub

import (
	"context"
	"encoding/json"

	"orch/internal/api"
	"orch/internal/host"
	"orch/internal/mail"
	"orch/internal/store"
	"orch/internal/work"
)

type handler struct {
	*api.Info
	run func(context.Context, api.Caller, json.RawMessage) (any, error)
}

func handle[Req, Res any](h *hub, op api.Op[Req, Res], fn func(context.Context, api.Caller, Req) (Res, error)) {
	h.handlers[op.Name] = handler{Info: op.Info, run: func(ctx context.Context, from api.Caller, args json.RawMessage) (any, error) {
		var req Req
		if err := decode(args, &req, from.Version); err != nil {
			return nil, err
		}
		if err := h.scheduler.KeepOut(from, op.Info); err != nil {
			return nil, err
		}
		if r, ok := any(&req).(interface{ Default(run string) }); ok {
			r.Default(from.Run)
		}
		if r, ok := any(req).(interface{ Forced() bool }); ok && op.Effect == api.Starts {
			from.Forced = r.Forced()
			if err := h.ledger.Gate(from, op.Name, from.Forced); err != nil {
				return nil, err
			}
		}
		if r, ok := any(req).(interface{ Granted() api.Grant }); ok && r.Granted() != (api.Grant{}) {
			if err := h.grant(ctx, &from, r.Granted()); err != nil {
				return nil, err
			}
		}
		return fn(ctx, from, req)
	}}
}

// grant gives the caller the Mandate that their request names or describes. Only the operator's may.
func (h *hub) grant(ctx context.Context, from *api.Caller, g api.Grant) (err error) {
	if from.Role != api.Operator {
		return api.ErrNotYoursToGrant()
	}
	if from.Draft, err = h.gateway.Draft(ctx, g); err != nil || g.Mandate == "" {
		return err
	}
	m, err := store.Read(h.db, func(r *store.Reader) (work.Mandate, error) { return r.Mandate(g.Mandate) })
	from.Mandate = m.ID
	return err
}

// route gives each operation of the table to the capability that does it.
func (h *hub) route() {
	h.handlers = map[string]handler{}
	view := h.view()
	office := &mail.Office{DB: h.db, Seated: h.seats.Alive}
	hosts := &host.Service{DB: h.db, Home: h.home, Gateway: h.gateway, Mandates: h.scheduler.Mandates, Operate: h.serve}

	handle(h, api.RunPlan, h.scheduler.RunPlan)
	handle(h, api.LoadPlan, h.scheduler.LoadPlan)
	handle(h, api.Resume, h.scheduler.Resume)
	handle(h, api.Pause, h.scheduler.Pause)
	handle(h, api.CancelRun, h.scheduler.CancelRun)
	handle(h, api.Describe, view.Describe)
	handle(h, api.ListRuns, view.Runs)
	handle(h, api.Follow, view.Follow)
	handle(h, api.GetStatus, view.Status)
	handle(h, api.GetOverview, view.Overview)
	handle(h, api.ListEvents, view.Events)
	handle(h, api.ListNames, view.Names)
	handle(h, api.GetBoard, h.eye.Board)
	handle(h, api.GetCourse, h.eye.Course)
	handle(h, api.GetDigest, h.eye.Digest)
	handle(h, api.DismissEscalation, h.eye.Dismiss)

	handle(h, api.Dispatch, h.scheduler.Dispatch)
	handle(h, api.AddTask, h.scheduler.AddTask)
	handle(h, api.RunTasks, h.scheduler.RunTasks)
	handle(h, api.ListTasks, view.Tasks)
	handle(h, api.ShowTask, view.Task)
	handle(h, api.EditTask, h.scheduler.Edit)
	handle(h, api.WaiveCheck, h.scheduler.Waive)
	handle(h, api.RetryTask, h.scheduler.Retry)
	handle(h, api.RecheckTask, h.scheduler.Recheck)
	handle(h, api.AcceptTask, h.scheduler.Accept)
	handle(h, api.CancelTask, h.scheduler.Cancel)
	handle(h, api.Report, h.scheduler.Report)

	handle(h, api.ListWorkers, view.Workers)
	handle(h, api.ShowWorker, view.Worker)
	handle(h, api.ReadWorker, view.Transcript)
	handle(h, api.StopWorker, h.stopWorker)
	handle(h, api.SettleWorker, h.settleWorker)
	handle(h, api.ReleaseWorker, h.releaseWorker)
	handle(h, api.UseTerminal, h.workers.UseTerminal)
	handle(h, api.SubmitTask, h.scheduler.Submit)
	handle(h, api.Watch, view.Watch)
	handle(h, api.PressKeys, h.workers.PressKeys)
	handle(h, api.RetainWorker, h.workers.Retain)
	handle(h, api.Diff, h.workers.Diff)
	handle(h, api.Locate, h.workers.Locate)
	handle(h, api.Check, h.scheduler.Check)
	handle(h, api.SurveyTrees, h.surveyTrees)
	handle(h, api.Promote, h.promoter.Promote)
	handle(h, api.Undo, h.promoter.Undo)
	handle(h, api.Prune, h.workers.Prune)
	handle(h, api.Restore, h.workers.Restore)

	handle(h, api.TakeChair, h.takeChair)
	handle(h, api.SeatWorker, h.scheduler.SeatWorker)
	handle(h, api.WatchInbox, office.Watch)
	handle(h, api.SendMessage, office.Send)
	handle(h, api.TraceMessage, office.Trace)
	handle(h, api.ReadInbox, office.Read)
	handle(h, api.Ask, office.Ask)
	handle(h, api.Collect, office.Collect)
	handle(h, api.Reply, office.Reply)
	handle(h, api.Heartbeat, office.Heartbeat)

	handle(h, api.AddPoint, h.ledger.Add)
	handle(h, api.ResolvePoint, h.ledger.Resolve)
	handle(h, api.ListPoints, h.ledger.List)

	handle(h, api.CreateMandate, hosts.CreateMandate)
	handle(h, api.ListMandates, h.scheduler.Mandates.List)
	handle(h, api.ShowMandate, h.scheduler.Mandates.Show)
	handle(h, api.ControlMandate, h.scheduler.ControlMandate)
	handle(h, api.SupersedeMandate, h.scheduler.SupersedeMandate)
	handle(h, api.ReconcileCall, h.scheduler.Mandates.Reconcile)
	handle(h, api.DecideCall, h.scheduler.Mandates.Decide)

	handle(h, api.ListOffers, h.gateway.Offers)
	handle(h, api.CallTool, h.gateway.Call)
	handle(h, api.ShowCall, h.gateway.Receipt)
	handle(h, api.ResumeCall, h.gateway.ResumeCall)

	handle(h, api.AddHost, hosts.Add)
	handle(h, api.ListHosts, hosts.List)
	handle(h, api.EditHost, hosts.Edit)
	handle(h, api.RevokeHost, hosts.Revoke)
	handle(h, api.RenewHost, hosts.Renew)
	handle(h, api.ServeHosts, hosts.Serve)

	handle(h, api.BeginSample, h.scheduler.BeginSample)
	handle(h, api.ListSteps, h.scheduler.Steps)
	handle(h, api.SelectTeam, h.scheduler.SelectTeam)
	handle(h, api.DispatchChild, h.scheduler.DispatchChild)
	handle(h, api.AwaitTeam, h.scheduler.AwaitTeam)
	handle(h, api.VerifyTeam, h.scheduler.VerifyTeam)

	handle(h, api.ShowReceipt, h.showRequest)
	handle(h, api.Examine, view.Leftovers)
	handle(h, api.HubStatus, h.describe)
	handle(h, api.StopHub, h.retire)
}
