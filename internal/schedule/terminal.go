package schedule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"orch/internal/api"
	"orch/internal/config"
	"orch/internal/failpoint"
	"orch/internal/fault"
	"orch/internal/keeper"
	"orch/internal/mail"
	"orch/internal/mandate"
	"orch/internal/proc"
	"orch/internal/project"
	"orch/internal/store"
	"orch/internal/terminal"
	"orch/internal/wire"
	"orch/internal/work"
)

// A terminal-managed task has no attempts, since nothing that its program does can end one. The row that would hold
// an attempt holds one start of the program: it fences that start, and keeps the verdict that someone last asked for.

// maxScreenBytes bounds a screen in mail, for which a Chair pays.
const maxScreenBytes = 2000

// attendTerminal starts a terminal-managed worker's program, and says how it is getting on until it ends.
func (s *supervisor) attendTerminal(ctx context.Context, job work.Job, start work.Attempt) error {
	link, err := s.hold.Link(ctx)
	if err != nil {
		return err
	}
	if start.State == work.AttemptStarting {
		return s.launchTerminal(ctx, link, job, start)
	}
	var look keeper.Looking
	watching, stop := context.WithCancel(ctx)
	defer stop()
	go s.Workers.TrackActivity(watching, link, job.Task)
	var view terminal.View
	for {
		if view, err = keeper.Look.Call(ctx, link.Peer, look); err != nil || view.Health.Condition == work.Ended {
			break
		}
		if err := s.change(job.Task, func(tx *store.Tx, t *work.Task) error { return recordView(tx, *t, &start, view) }); err != nil {
			return err
		}
		look.Since = new(view.Status)
	}
	if err != nil && !fault.Is(err, fault.WrongState) { // a new keeper has no program, and its journal says why
		return err
	}
	end, err := keeper.Wait.Call(ctx, link.Peer, wire.None{})
	if err != nil {
		return err
	}
	how := "its keeper died"
	if end.TimedOut {
		how = fmt.Sprintf("timed out after %s", job.Definition.Timeout)
	} else if end.Exit != nil {
		if how = end.Exit.String(); end.Exit.Killed() && proc.Within(project.Settling, ctx.Done()) {
			return ctx.Err()
		}
	}
	why := fmt.Sprintf("%s (%s)", work.ProgramEnded, how)
	if view.Version != 0 && !view.Delivered {
		why = withOutput(fmt.Sprintf("its program ended before it was seen to take its task (%s)", how), work.LastLine(view.Text))
	}
	return s.change(job.Task, func(tx *store.Tx, t *work.Task) error {
		return errors.Join(interrupt(tx, t, why), mail.Notify(tx, work.RunInbox(t.Run),
			"Task %s is on hold: %q. Its work is kept: have it checked with task_submit, or start the program again with task_run.%s", t.Key, why, quoted(view)))
	})
}

func (s *supervisor) launchTerminal(ctx context.Context, link *keeper.Link, job work.Job, start work.Attempt) error {
	turn, err := s.turn(job, start)
	if err != nil {
		return work.StageAgent.Failed(err)
	}
	status, err := keeper.Send.Call(ctx, link.Peer, turn)
	if err != nil {
		return work.StageAgent.Failed(err)
	}
	failpoint.PromptSent.Pass()
	return s.change(job.Task, func(tx *store.Tx, t *work.Task) error {
		forgetProof(t)
		return errors.Join(tx.MoveAttempt(&start, work.AttemptWorking), mandate.Count(tx, t), tx.UpdateWorker(t.Session, status.Update),
			tx.Restate(t, fmt.Sprintf("%s, by %s", work.TerminalManaged, t.Agent)))
	})
}

// recordView stores how a program is getting on. Its Run's reader hears that it waits once for each input.
func recordView(tx *store.Tx, t work.Task, start *work.Attempt, view terminal.View) error {
	err := errors.Join(tx.RecordHealth(t, view.Health), tx.UpdateWorker(t.Session, func(w *work.Worker) {
		if w.State = work.WorkerStarting; view.Delivered {
			w.State = work.WorkerWorking
		}
	}))
	news := 2*view.Inputs + 1
	if view.Health.Condition == work.Unready {
		news++
	}
	if err != nil || !view.Health.Condition.Waits() || news <= start.Alarms {
		return err
	}
	start.Alarms = news
	if view.Delivered {
		err = mail.Notify(tx, work.RunInbox(t.Run), "%s (%s) is idle, which is not done. Type to it with worker_terminal or, once its work is finished, call task_submit.%s",
			t.Session, work.TerminalManaged, quoted(view))
	} else {
		err = mail.EscalateState(tx, t, fmt.Sprintf("%s (%s) waits for a person: %s.\nOnly the user can answer, with `%s`; orch then gives it its task. Its terminal and worktree are kept.%s",
			t.Session, work.TerminalManaged, view.Health.Evidence, t.TerminalNext(view.Health.Condition), quoted(view)))
	}
	return errors.Join(err, tx.SetAlarms(*start))
}

func quoted(view terminal.View) string {
	if view.Text == "" {
		return " Its screen is blank."
	}
	return " Its screen, which is the program's word and not orch's:\n" + work.Fenced(work.Clip(view.Text, maxScreenBytes))
}

// Submit takes the caller's word that a terminal-managed worker has finished, in place of a report.
func (s *Scheduler) Submit(ctx context.Context, from api.Caller, req api.SubmitRequest) (api.Begun, error) {
	return s.setGoing(ctx, from, api.Selection{InRun: req.InRun, Keys: []string{req.Key}}, func(tx *store.Tx, _ work.Run, t *work.Task) error {
		start, err := tx.LastAttempt(t.ID)
		w, _ := tx.Worker(t.Session)
		switch {
		case err != nil:
			return err
		case !t.Terminal:
			return fault.New(fault.WrongState, "%s is not terminal-managed, so its worker reports for itself", t.Key).Then("orch task show %s", work.ShellWord(t.Key))
		case start.ID == 0 || t.Busy() && (t.State != work.Running || start.State != work.AttemptWorking):
			return fault.New(fault.WrongState, "%s has no work to submit now: it is %s", t.Key, t.State).Then("orch task show %s", work.ShellWord(t.Key))
		case t.State != work.Running && t.State != work.Ready && t.State != work.Failed && t.State != work.Cancelled || w.Task != t.ID || w.State == work.WorkerPruned:
			return wrongState(*t, "submitted")
		}
		report := work.Report{Summary: req.Summary}
		for _, number := range req.Met {
			report.Criteria = append(report.Criteria, work.Claim{Number: number, Met: true, Evidence: fmt.Sprintf("the %s says so", from.Role)})
		}
		if err := cmp.Or(checkReport(report, len(t.Criteria)), adopt(tx, from, t)); err != nil {
			return err
		}
		for i := range t.Criteria {
			if !slices.Contains(req.Met, i+1) {
				report.Criteria = append(report.Criteria, work.Claim{Number: i + 1, Evidence: fmt.Sprintf("it has no check, and the %s did not vouch for it", from.Role)})
			}
		}
		start.Report, start.Seal, start.Verdict, start.Ending = &report, work.Seal{}, nil, ""
		if err := tx.MoveAttempt(&start, work.AttemptReported); err != nil {
			return err
		}
		forgetProof(t)
		why := "submitted by the " + string(from.Role)
		t.Held, t.Barred, t.Forced = false, false, true // the ledger holds up workers, and this starts none
		switch t.State {
		case work.Running:
			return errors.Join(tx.UpdateWorker(t.Session, func(w *work.Worker) { w.State = work.WorkerReported }), tx.Move(t, work.Verifying, why))
		case work.Ready:
			return tx.Restate(t, why)
		}
		return tx.Move(t, work.Ready, why)
	})
}

// sealSubmitted commits the work that someone has submitted.
func (s *supervisor) sealSubmitted(ctx context.Context, job work.Job, start work.Attempt) error {
	link, err := s.hold.Link(ctx)
	if err == nil {
		start.Seal, err = s.Workers.Seal(ctx, link, job, start.Report.Summary)
	}
	if err != nil {
		return fmt.Errorf("cannot commit the work: %w", err)
	}
	return s.change(job.Task, func(tx *store.Tx, _ *work.Task) error { return tx.MoveAttempt(&start, start.State) })
}

// programRuns reports whether a task's worker is terminal-managed, and still there to be typed to.
func (s *supervisor) programRuns(ctx context.Context, t work.Task) bool {
	link := s.Workers.Link(t.Session)
	if !t.Terminal || link == nil {
		return false
	}
	view, err := keeper.Look.Call(ctx, link.Peer, keeper.Looking{})
	return err == nil && view.Health.Condition != work.Ended
}

// refuseSubmitted hands work that did not pass back to whoever submitted it. orch tells the program nothing, and starts none.
func refuseSubmitted(tx *store.Tx, t *work.Task, start work.Attempt, runs bool) error {
	problem := start.Verdict.Problem
	err := mail.Notify(tx, work.RunInbox(t.Run), "Task %s (%s) did not pass: %q. task_show has the output. Have it mended, then submit it again.", t.Key, work.TerminalManaged, problem)
	if !runs {
		t.Held = true
		return errors.Join(err, tx.Move(t, work.Ready, work.ProgramEnded+", and its work did not pass: "+problem))
	}
	start.Report = nil
	return errors.Join(err, tx.MoveAttempt(&start, work.AttemptWorking), tx.Move(t, work.Running, "its work did not pass: "+problem))
}

// awaitDetach keeps a program whose work is accepted for as long as a person is attached to it, unless its task is sent back.
func (s *supervisor) awaitDetach(t work.Task) {
	watchers := s.Workers.Watchers(t.Session)
	if !t.Terminal || !watchers.Anyone() || !s.programRuns(s.patient, t) {
		return
	}
	_ = s.DB.Write(func(tx *store.Tx) error {
		return errors.Join(tx.UpdateWorker(t.Session, func(w *work.Worker) { w.State = work.WorkerWorking }),
			tx.RecordHealth(t, work.Health{Condition: work.Attended, Evidence: "a person is attached, and its program ends once they detach"}))
	})
	for empty := watchers.Empty(); ; {
		moved := s.DB.Changed(store.TaskMoved(t.ID))
		if now, err := store.Read(s.DB, func(r *store.Reader) (work.Task, error) { return r.Task(t.ID) }); err != nil || now.State != work.Accepted && !now.State.Succeeded() {
			return
		}
		select {
		case <-moved:
		case <-empty:
			return
		case <-s.patient.Done():
			return
		}
	}
}

func errManagement(t work.Task) error {
	return fault.New(fault.WrongState, "%s has begun, so it cannot change between a terminal-managed agent and a supervised one", t.Key).
		Then("dispatch a new task with --from %s", work.ShellWord(t.Key))
}

// manage notes whether a task that has not begun is terminal-managed.
func manage(t *work.Task, user config.User) {
	if t.Terminal = t.Seat == "" && user.IsTerminal(t.Agent); t.Terminal {
		t.MaxAttempts = 0
	} else {
		t.MaxAttempts = cmp.Or(t.MaxAttempts, work.DefaultAgentAttempts)
	}
}
