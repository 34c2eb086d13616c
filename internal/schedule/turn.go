package schedule

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"orch/internal/agent"
	"orch/internal/api"
	"orch/internal/fault"
	"orch/internal/keeper"
	"orch/internal/mail"
	"orch/internal/store"
	"orch/internal/work"
)

// maxReminders is how often an agent that ends its turn without a report is asked for one.
const maxReminders = 2

// turnEnded decides what follows a turn in which the worker did not report.
func (s *supervisor) turnEnded(ctx context.Context, job work.Job, a work.Attempt, runner agent.Agent, end keeper.TurnEnd) error {
	s.DB.Notify(store.Turns)
	byExitStatus := runner.Protocol == agent.Command && len(job.Definition.Criteria) == 0
	if end.Denial != "" {
		end.Output = strings.TrimPrefix(end.Output+"; "+end.Denial, "; ")
	}
	if runner.Protocol == agent.Command && end.Exit != nil && end.Exit.Code == fault.MailUnseen.Exit() {
		letters, err := s.queuedMail(job.Task.Session)
		if err != nil {
			return err
		}
		if len(letters) > 0 {
			return s.runAgainWith(job, letters)
		}
	}
	switch {
	case end.TimedOut:
		return s.timedOut(job, a, end)
	case end.Starved:
		return s.replace(ctx, job, "its container ran out of memory",
			"Your machine ran out of memory, which ended you. The worktree is as you left it. Run less at once.\n")
	case end.Lost:
		return s.endUnreported(job, a, end.Status, "ended without a report: its keeper died", true)
	case end.Limit != nil && job.Policy.Trial != nil:
		return s.endUnreported(job, a, end.Status, runner.Name+" met its usage limit", false)
	case end.Limit != nil:
		return s.waitOut(job, a, end)
	case end.Faltered && job.Policy.Trial != nil && end.Exit != nil:
		return s.gaveOut(job, a, end, fmt.Sprintf("a command of its own ended its agent (%s)", end.Exit))
	case end.Faltered && job.Policy.Trial != nil:
		return s.gaveOut(job, a, end, "its model could not go on: "+work.Headline(end.Failure, 300))
	case end.Failure != "":
		return s.endUnreported(job, a, end.Status, fmt.Sprintf("%s could not go on: %s", runner.Name, work.Headline(end.Failure, 300)), false)
	case end.Exit != nil && byExitStatus && end.Exit.OK():
		var report work.Report
		if job.Definition.ReadOnly { // what it printed is its result
			report.Summary = end.Printed
		}
		_, err := s.seal(ctx, api.Caller{Session: job.Task.Session, Attempt: a.ID}, report, false)
		return err
	case end.Exit != nil && byExitStatus && end.Exit.Signal == "":
		return s.endUnreported(job, a, end.Status, withOutput(fmt.Sprintf("the command failed (%s)", end.Exit), end.Output), true)
	case end.Exit != nil:
		return s.endUnreported(job, a, end.Status, withOutput(fmt.Sprintf("ended without a report (%s)", end.Exit), end.Output), true)
	case job.Policy.Trial != nil:
		return s.gaveOut(job, a, end, "ended its one turn without a report")
	}
	return s.nextTurn(ctx, job, a, end)
}

// runAgainWith puts mail in the next prompt of a command that ended because it held its report. That costs no attempt.
func (s *supervisor) runAgainWith(job work.Job, letters []keeper.Letter) error {
	return s.change(job.Task, func(tx *store.Tx, t *work.Task) error {
		const why = "mail held its report"
		err := excuseAttempt(tx, t, why)
		for _, letter := range letters {
			t.Feedback += "\n" + letter.Text + "\n"
		}
		return errors.Join(err, mail.Taken(tx, work.WorkerInbox(t.Session), letters[len(letters)-1].ID), tx.Move(t, work.Running, why))
	})
}

// nextTurn gives an idle agent its mail or, failing that, a reminder.
func (s *supervisor) nextTurn(ctx context.Context, job work.Job, a work.Attempt, end keeper.TurnEnd) error {
	err := s.DB.Write(func(tx *store.Tx) error { return mail.Taken(tx, work.WorkerInbox(job.Task.Session), end.Status.Mail) })
	if err != nil {
		return err
	}
	hasMail, timedOut, err := s.awaitMail(ctx, job)
	switch {
	case err != nil:
		return err
	case timedOut:
		return s.timedOut(job, a, end)
	case !hasMail && a.Reminders == maxReminders:
		return s.endUnreported(job, a, end.Status, withOutput(fmt.Sprintf("ended without a report, after %d reminders", maxReminders), end.Output), true)
	}
	return s.change(job.Task, func(tx *store.Tx, t *work.Task) error {
		if a.Turn++; hasMail {
			return tx.MoveAttempt(&a, a.State)
		}
		a.Reminders++
		return errors.Join(tx.MoveAttempt(&a, a.State), tx.TaskEvent(*t, work.WorkerEvent, "ended its turn without a report, and is reminded"))
	})
}

func (s *supervisor) timedOut(job work.Job, a work.Attempt, end keeper.TurnEnd) error {
	why := fmt.Sprintf("ended without a report: timed out after %s", job.Definition.Timeout)
	if job.Policy.Trial != nil {
		return s.gaveOut(job, a, end, why)
	}
	return s.endUnreported(job, a, end.Status, why, false)
}

func (s *supervisor) endUnreported(job work.Job, a work.Attempt, status keeper.Status, why string, retry bool) error {
	return s.change(job.Task, func(tx *store.Tx, t *work.Task) error {
		if err := count(tx, t, &a); err != nil {
			return err
		}
		a.Ending = why
		if err := tx.MoveAttempt(&a, work.AttemptEnded); err != nil {
			return err
		}
		if err := tx.UpdateWorker(t.Session, status.Update); err != nil {
			return err
		}
		t.Feedback = fmt.Sprintf("Your last attempt did not count as done: %s\nIts changes are still in the worktree.\n", why)
		return failOrRetry(tx, t, why, retry)
	})
}
