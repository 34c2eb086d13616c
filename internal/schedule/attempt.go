package schedule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"orch/internal/agent"
	"orch/internal/awake"
	"orch/internal/config"
	"orch/internal/failpoint"
	"orch/internal/keeper"
	"orch/internal/mail"
	"orch/internal/mandate"
	"orch/internal/proc"
	"orch/internal/project"
	"orch/internal/store"
	"orch/internal/wire"
	"orch/internal/work"
)

// begin makes the worker's tree ready, and records the attempt that follows last.
func (s *supervisor) begin(ctx context.Context, job work.Job, last work.Attempt) error {
	s.letFinish(ctx, job.Task)
	if job.Task.Mandate != "" {
		paid := false
		err := s.change(job.Task, func(tx *store.Tx, t *work.Task) (err error) {
			paid, err = pay(tx, t)
			return err
		})
		if err != nil || !paid {
			return err
		}
	}
	if last.Ending != "" && strings.HasSuffix(job.Task.Reason, tryingAgain) {
		awake.Sleep(ctx, work.Backoff(last.Number))
	}
	prepared, err := s.hold.Prepare(ctx, job, s.lease.Path())
	if err != nil {
		return err
	}
	failpoint.TreePrepared.Pass()
	user, _ := config.ReadUser(job.Env)
	return s.change(job.Task, func(tx *store.Tx, t *work.Task) error {
		if f := prepared.Failure; f != nil {
			// No attempt follows, so only `task show` reads this; a retry drops it.
			t.Feedback = work.Outputs([]work.Result{*f})
			failedStart(tx, t, work.StageSetup)
			return tx.Move(t, work.Failed, withOutput(f.String()+", so no worker started", work.LastLine(f.Output)))
		}
		if t.Behind && last.ID != 0 || len(prepared.Conflicts) > 0 {
			note := mergeNote(t.Target, prepared.Conflicts)
			t.Feedback = strings.TrimSuffix(t.Feedback, note) + note // a start that came to nothing leaves its own
		}
		if t.Behind = false; last.ID == 0 { // the agent's configuration may have changed
			manage(t, user)
		}
		if err := tx.SaveTask(t); err != nil {
			return err
		}
		return tx.AddAttempt(&work.Attempt{Task: t.ID, Number: last.Number + 1, State: work.AttemptStarting})
	})
}

// attend sees an open attempt through one turn. A report moves the task, and so cuts it short.
func (s *supervisor) attend(ctx context.Context, job work.Job, a work.Attempt) error {
	if a.State == work.AttemptStarting || a.Paused {
		if err := s.awaitReset(ctx, job.Task); err != nil {
			return err
		}
	}
	link, err := s.hold.Link(ctx)
	if err != nil {
		return err
	}
	turn, err := s.turn(job, a)
	if err != nil {
		return work.StageAgent.Failed(err)
	}
	status, err := keeper.Send.Call(ctx, link.Peer, turn)
	if err != nil {
		return work.StageAgent.Failed(err)
	}
	failpoint.PromptSent.Pass()
	if err := s.delivered(job, &a, status); err != nil {
		return err
	}
	turning, turned := context.WithCancel(ctx)
	go s.Workers.TrackActivity(turning, link, job.Task)
	if !turn.OnTrial { // there, neither mail nor a nudge may help it
		go s.watch(turning, link, job)
		if turn.Agent.Protocol != agent.Command { // a command reads its own
			go s.carryMail(turning, link, job.Task.Session)
		}
	}
	end, err := keeper.Wait.Call(ctx, link.Peer, wire.None{})
	if turned(); err != nil {
		return err
	}
	if end.Exit != nil && end.Exit.Killed() && proc.Within(project.Settling, ctx.Done()) {
		return ctx.Err()
	}
	if end.Quota != nil && turn.QuotaFile != "" {
		end.Quota.Record(turn.QuotaFile)
	}
	if err := s.hold.Checkpoint(ctx, link); err != nil {
		return err
	}
	return s.turnEnded(ctx, job, a, turn.Agent, end)
}

func (s *supervisor) turn(job work.Job, a work.Attempt) (keeper.Turn, error) {
	p, err := store.Read(s.DB, func(r *store.Reader) (prompt, error) { return s.newPrompt(r, job, a) })
	if err != nil {
		return keeper.Turn{}, err
	}
	runner := agent.Agent{Name: "the command", Protocol: agent.Command, Command: job.Definition.Command}
	// Read each time and never stored, since an agent's variables may hold keys.
	user, err := config.ReadUser(job.Env)
	if err == nil && job.Task.Agent != "" {
		runner, err = user.Agent(job.Task.Agent)
		runner.Model = cmp.Or(job.Definition.Model, runner.Model)
	}
	if err != nil && job.Task.Agent != "" {
		return keeper.Turn{}, err
	}
	if err := user.Unmetered(job.Mandate.Terms, job.Task, work.Definition{}); err != nil { // its configuration may have changed
		return keeper.Turn{}, err
	}
	if job.Task.Terminal != (runner.Protocol == agent.Terminal) {
		return keeper.Turn{}, errManagement(job.Task)
	}
	var letters []keeper.Letter
	if p.scripted = runner.Protocol == agent.Command || job.Task.Terminal; !p.scripted {
		if letters, err = s.queuedMail(job.Task.Session); err != nil {
			return keeper.Turn{}, err
		}
	}
	return keeper.Turn{
		Attempt: a.ID, Number: a.Turn, Timeout: job.Definition.Timeout,
		Prompt: p.whole(), FollowUp: p.followUp(len(letters) > 0), Again: again, Mail: letters,
		Agent: runner, IsAgent: job.Task.Agent != "", Briefing: briefing, QuotaFile: s.launch(job).QuotaFile(), Mandated: job.Task.Mandate != "",
		OnTrial: job.Policy.Trial != nil, Leads: job.Leads(),
		Scope: job.Definition.Scope, ReadOnly: job.Definition.ReadOnly, Only: job.Definition.AllowCommands, Allowed: user.Gates.Allow,
		Resume: keeper.Status{Conversation: p.worker.Conversation, Usage: p.worker.Usage},
	}, nil
}

func (s *supervisor) delivered(job work.Job, a *work.Attempt, status keeper.Status) error {
	return s.DB.Write(func(tx *store.Tx) error {
		t, err := tx.TaskIn(s.task, work.Running)
		if err != nil {
			return err
		}
		if err := errors.Join(count(tx, &t, a), mail.Taken(tx, work.WorkerInbox(t.Session), status.Mail)); err != nil {
			return err
		}
		if a.Paused {
			a.Paused = false
			if err := tx.MoveAttempt(a, a.State); err != nil {
				return err
			}
		}
		if err := tx.RecordHealth(t, work.Health{Condition: work.Progressing}); err != nil {
			return err
		}
		return tx.UpdateWorker(job.Task.Session, func(w *work.Worker) {
			status.Update(w)
			w.State = work.WorkerWorking
		})
	})
}

// forgetProof is for new work, of which nothing holds that was proved of the earlier.
func forgetProof(t *work.Task) {
	t.Feedback, t.Commit, t.Checked, t.Deferred, t.Guarded = "", "", false, false, false
	for i, f := range t.Criteria {
		t.Criteria[i] = work.Finding{Text: f.Text, State: work.Unmet}
	}
}

// count makes an attempt count, once its prompt is delivered.
func count(tx *store.Tx, t *work.Task, a *work.Attempt) error {
	if a.State != work.AttemptStarting {
		return nil
	}
	if err := tx.MoveAttempt(a, work.AttemptWorking); err != nil {
		return err
	}
	t.Attempts = a.Number
	forgetProof(t)
	if err := errors.Join(mandate.Count(tx, t), tx.SaveTask(t)); err != nil {
		return err
	}
	return tx.TaskEvent(*t, work.WorkerEvent, fmt.Sprintf("attempt %d of %d, by %s", a.Number, t.MaxAttempts, cmp.Or(t.Seat, t.Agent, "its command")))
}

func withOutput(why, lastLine string) string {
	if lastLine == "" {
		return why
	}
	return why + ": " + lastLine
}

const tryingAgain = "; trying again"

func failOrRetry(tx *store.Tx, t *work.Task, why string, retry bool) error {
	if retry && t.AttemptsLeft() {
		return tx.Move(t, work.Running, why+tryingAgain)
	}
	return tx.Move(t, work.Failed, why)
}

// closeAttempt fences a task's open attempt, if it has one, and reports whether that one had counted.
func closeAttempt(tx *store.Tx, t *work.Task, why string) (counted bool, err error) {
	a, err := tx.LastAttempt(t.ID)
	switch {
	case err != nil || !a.State.Open():
		return false, err
	case a.State == work.AttemptStarting:
		return false, tx.DropAttempt(a)
	}
	a.Ending = why
	if t.Feedback = "You were stopped before you reported. Your changes are still in the worktree.\n"; t.Terminal {
		t.Feedback = "This task was begun before. What was done of it is still in the worktree.\n"
	}
	return true, tx.MoveAttempt(&a, work.AttemptEnded)
}

// excuseAttempt closes a task's open attempt at no cost to the task.
func excuseAttempt(tx *store.Tx, t *work.Task, why string) error {
	counted, err := closeAttempt(tx, t, why)
	if counted {
		t.Spare()
	}
	return err
}

// interrupt puts an active task back to wait for a resume. That is not the worker's failure, so it costs no attempt.
func interrupt(tx *store.Tx, t *work.Task, why string) error {
	if err := excuseAttempt(tx, t, why); err != nil {
		return err
	}
	if t.Held, t.Seat = true, ""; t.Slot == work.SlotReserved {
		t.Slot = ""
	}
	return tx.Move(t, work.Ready, why)
}
