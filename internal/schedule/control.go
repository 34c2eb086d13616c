package schedule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"orch/internal/api"
	"orch/internal/breaker"
	"orch/internal/fault"
	"orch/internal/gate"
	"orch/internal/mandate"
	"orch/internal/store"
	"orch/internal/work"
)

// selected returns the Run and the tasks that a Selection names.
func selected(r *store.Reader, s api.Selection) (run work.Run, tasks []work.Task, err error) {
	for _, key := range s.Keys {
		t, err := r.FindTask(s.Run, key)
		if err != nil {
			return run, nil, err
		}
		s.Run, tasks = t.Run, append(tasks, t)
	}
	if run, err = r.FindRun(s.Run); errors.Is(err, store.ErrNoRow) {
		err = fault.New(fault.NotFound, "this project has no Run yet").Then("start one with `orch run PLAN`")
	}
	if err == nil && len(s.Keys) == 0 {
		tasks, err = r.Tasks(`run = ? ORDER BY id`, run.ID)
	}
	return run, tasks, err
}

// setGoing applies fn to each selected task in one transaction, having given it the caller's environment.
func (s *Scheduler) setGoing(ctx context.Context, from api.Caller, which api.Selection, fn func(*store.Tx, work.Run, *work.Task) error) (result api.Begun, err error) {
	err = s.DB.Write(func(tx *store.Tx) error {
		run, tasks, err := selected(tx.Reader, which)
		if err != nil {
			return err
		}
		result = api.Begun{Run: run.ID, Target: run.Target, Tasks: keys(tasks), Whole: len(which.Keys) == 0}
		if result.After, err = tx.LastEvent(); err != nil {
			return err
		}
		env, err := tx.AddEnv(from.Env)
		if err != nil {
			return err
		}
		for _, t := range tasks {
			if !t.State.Active() {
				t.Env, t.Forced = env, from.Forced
			}
			if err := fn(tx, run, &t); err != nil {
				return err
			}
		}
		return tx.Acknowledge(ctx, result)
	})
	s.DB.Notify(store.Work)
	return result, err
}

// unhold lets a task start when it can.
func unhold(tx *store.Tx, t *work.Task) error {
	if t.Held && t.State == work.Ready {
		t.Reason = ""
	}
	t.Held, t.Barred = false, false
	return tx.SaveTask(t)
}

// permit asks the breaker whether the caller may start a stored task.
func permit(tx *store.Tx, from api.Caller, t work.Task) error {
	def, err := tx.Definition(t.ID)
	return cmp.Or(err, breaker.Permit(tx.Reader, from, def))
}

// RunTasks starts tasks that were added, loaded or interrupted.
func (s *Scheduler) RunTasks(ctx context.Context, from api.Caller, req api.StartRequest) (api.Begun, error) {
	if len(req.Keys) == 0 {
		return api.Begun{}, fault.New(fault.Usage, "no task is named").Then("name the tasks to start, or start a whole Run with `orch resume`")
	}
	return s.setGoing(ctx, from, req.Selection, func(tx *store.Tx, _ work.Run, t *work.Task) error {
		if t.State != work.Ready && t.State != work.Waiting {
			return wrongState(*t, "started")
		}
		return cmp.Or(permit(tx, from, *t), fund(tx, from, t), unhold(tx, t))
	})
}

// Resume starts all of a Run that can start, and from then on promotes what passes.
func (s *Scheduler) Resume(ctx context.Context, from api.Caller, req api.ResumeRequest) (api.Begun, error) {
	announced := false
	return s.setGoing(ctx, from, api.Selection{InRun: req.InRun}, func(tx *store.Tx, run work.Run, t *work.Task) error {
		if run.Promotes = true; !announced {
			announced, run.Unattended = true, req.Unattended
			if err := errors.Join(tx.SaveRun(run), tx.RunEvent(run.ID, "resumed"), breaker.Lift(tx, s.Project, from), liftAll(tx)); err != nil {
				return err
			}
			if err := s.regrantRun(tx, from, run); err != nil {
				return err
			}
		}
		t.Queued = t.State == work.Accepted && run.Lands(*t)
		return unhold(tx, t)
	})
}

// regrantRun applies what a resume grants. Unless the Run is held to a share of a provider's window, what is known of that is forgotten.
func (s *Scheduler) regrantRun(tx *store.Tx, from api.Caller, run work.Run) (err error) {
	var m work.Mandate
	if granted := from.Mandate != "" || from.Draft != nil; granted && run.ID == work.Standing {
		return fault.New(fault.Usage, "the standing Run has no Mandate: each dispatch has its own").Then("find it with `orch status`, then use `orch mandate supersede`")
	} else if granted {
		m, err = s.Regrant(tx, from, run.ID, run.Mandate)
	} else {
		m, err = mandate.Bind(tx, from, run.Mandate)
	}
	if err == nil && m.Terms.MaxUsage == nil {
		gate.ForgetQuotas(s.Workers.Home.Shared())
	}
	return err
}

// liftAll has each limited agent tried again now, since the user may have bought more or changed their login.
func liftAll(tx *store.Tx) error {
	limits, err := tx.Limits()
	for _, l := range limits {
		err = errors.Join(err, tx.LiftLimit(l))
	}
	return err
}

// Retry gives a task one more attempt. Its worker keeps its tree and its conversation.
func (s *Scheduler) Retry(ctx context.Context, from api.Caller, req api.RetryRequest) (api.Begun, error) {
	return s.reopen(ctx, from, req.TaskRef, "retried", func(tx *store.Tx, t *work.Task, last work.Attempt) error {
		if t.State == work.Waiting || t.State == work.Blocked || t.State.Active() || t.Reviews != 0 || t.State == work.Ready && last.State != work.AttemptReported && !t.Unsubmitted() {
			return fault.New(fault.WrongState, "%s cannot be retried: it is %s", t.Key, t.State).
				Then("change it with `orch task edit %s`, or steer its worker with `orch msg --to SESSION TEXT`", work.ShellWord(t.Key))
		}
		if w, err := tx.Worker(t.Session); err == nil && w.Task != t.ID {
			return fault.New(fault.WrongState, "the worker of %s has gone on to another task", t.Key).Then("dispatch a new one")
		}
		if t.State.Succeeded() {
			t.Behind, t.Landed, t.Feedback = true, "", "Your task had been accepted, and is open again.\n"
		}
		if err := cmp.Or(permit(tx, from, *t), fund(tx, from, t)); err != nil {
			return err
		}
		if last.State == work.AttemptReported {
			last.Ending = "retried before its verdict"
			if err := tx.MoveAttempt(&last, work.AttemptEnded); err != nil {
				return err
			}
		}
		if !s.Seats.Alive(t.Seat) {
			t.Seat = ""
		}
		if last.ID == 0 { // no work is built on the old base, and the target may have mended set-up
			t.Feedback, t.Behind = "", t.Session != ""
		}
		if note := strings.TrimSpace(req.Note); note != "" {
			t.Feedback += fmt.Sprintf("\nThe %s sends the task back with this note:\n%s", from.Role, work.Fenced(note))
		}
		if t.Attempts >= t.MaxAttempts {
			t.Spare()
		}
		return nil
	})
}

// Recheck asks for a new verdict on the commit that a failed task last reported.
func (s *Scheduler) Recheck(ctx context.Context, from api.Caller, req api.TaskRef) (api.Begun, error) {
	return s.reopen(ctx, from, req, "to be checked again", func(tx *store.Tx, t *work.Task, last work.Attempt) error {
		if t.State == work.Ready && last.State == work.AttemptReported { // it was held with its report
			return nil
		}
		if t.State != work.Failed {
			return wrongState(*t, "rechecked")
		}
		if last.Seal.Commit == "" {
			return fault.New(fault.WrongState, "%s has no reported commit to check", t.Key).Then("%s", t.Next())
		}
		last.Verdict, t.MaxAttempts = nil, t.Attempts // a second failure starts no agent
		return tx.MoveAttempt(&last, work.AttemptReported)
	})
}

// Accept puts the caller's word to work. It can stand in for the worker's on a criterion
// that has no check, which stays unmet for all to see. It never stands in for a check.
func (s *Scheduler) Accept(ctx context.Context, from api.Caller, req api.AcceptRequest) (t work.Task, err error) {
	if strings.TrimSpace(req.Reason) == "" {
		return t, fault.New(fault.Usage, "no reason is given").Then("say why the work is good enough, with --reason")
	}
	err = s.DB.Write(func(tx *store.Tx) (err error) {
		if t, err = tx.FindTask(req.Run, req.Key); err != nil {
			return err
		}
		last, err := tx.LastAttempt(t.ID)
		note := fmt.Sprintf("accepted by the %s: %s", from.Role, work.Headline(req.Reason, 300))
		switch {
		case err != nil:
			return err
		case t.State == work.Accepted:
			err = tx.Restate(&t, remarks(t, *last.Verdict, []string{note}))
		case t.State != work.Failed:
			return wrongState(t, "accepted")
		case last.Verdict == nil || !last.Verdict.Arguable:
			return fault.New(fault.WrongState, "%s cannot be accepted, since more is wrong than an unchecked criterion: %s", t.Key, t.Reason).Then("%s", t.Next())
		default:
			if t.Env, err = tx.AddEnv(from.Env); err == nil {
				err = accept(tx, &t, last, note)
			}
		}
		return errors.Join(err, tx.Acknowledge(ctx, t))
	})
	return t, err
}

// reopen makes an ended task ready again, under the project's policy as it is now,
// since mending orch.yaml is a usual reason to try again.
func (s *Scheduler) reopen(ctx context.Context, from api.Caller, ref api.TaskRef, why string, prepare func(*store.Tx, *work.Task, work.Attempt) error) (api.Begun, error) {
	return s.setGoing(ctx, from, api.Selection{InRun: ref.InRun, Keys: []string{ref.Key}}, func(tx *store.Tx, _ work.Run, t *work.Task) error {
		last, err := tx.LastAttempt(t.ID)
		if err != nil {
			return err
		}
		if err := cmp.Or(notLanding(tx, *t), adopt(tx, from, t), prepare(tx, t, last)); err != nil {
			return err
		}
		job, err := tx.Job(t.ID)
		if err != nil {
			return err
		}
		policy := from.Order.Policy
		policy.Head = job.Policy.Head
		if t.Policy, err = tx.AddPolicy(policy); err != nil {
			return err
		}
		state, reason, err := tx.Standing(t.ID)
		if err != nil {
			return err
		}
		if state == work.Ready {
			reason = why
		}
		if t.Held, t.Barred = false, false; state == t.State {
			return tx.Restate(t, reason)
		}
		return tx.Move(t, state, reason)
	})
}

func wrongState(t work.Task, verb string) error {
	next := t.Next()
	if next == "" {
		next = "orch task show " + work.ShellWord(t.Key)
	}
	return fault.New(fault.WrongState, "%s cannot be %s: it is %s", t.Key, verb, t.State).Then("%s", next)
}

// notLanding refuses to move a task whose target is being moved.
func notLanding(tx *store.Tx, t work.Task) error {
	landing, err := store.One(tx.Reader, store.Value[bool], `SELECT EXISTS (SELECT 1 FROM landing WHERE task = ?)`, t.ID)
	if landing {
		return fault.New(fault.WrongState, "%s is landing on %s at this moment", t.Key, t.Target).Then("see how it ends with `orch status`")
	}
	return err
}
