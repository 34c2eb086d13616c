package schedule

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"
	"sync"

	"orch/internal/git"
	"orch/internal/store"
	"orch/internal/verify"
	"orch/internal/work"
	"orch/internal/worker"
)

// judge imports the sealed commit, has it checked and reviewed, and moves the task on by the verdict.
func (s *supervisor) judge(ctx context.Context, job work.Job, a work.Attempt) (err error) {
	var w work.Worker
	if a.Seal.Commit != "" {
		if w, err = s.hold.Import(ctx, a.Seal.Commit); err != nil {
			return err
		}
	}
	judged := s.makeWay(ctx, job)
	verdict, err := s.verdict(ctx, job, a, w)
	if judged(); err != nil {
		return fmt.Errorf("the work could not be checked: %w%s", err, recheckHint(job.Task))
	}
	if failure := work.Failure(verdict.Checks); failure != nil && failure.RedBase && job.Policy.Trial == nil {
		return s.redBase(ctx, job, a, w, *failure)
	}
	runs := s.programRuns(ctx, job.Task)
	return s.change(job.Task, func(tx *store.Tx, t *work.Task) error {
		a.Verdict = &verdict
		if err := tx.MoveAttempt(&a, work.AttemptEnded); err != nil {
			return err
		}
		t.Criteria, t.Checked, t.Deferred, t.Guarded = verdict.Criteria, work.Ran(verdict.Checks), verdict.Deferred > 0, len(verdict.Guarded) > 0
		if !verdict.Accepted() {
			if t.Feedback = verdict.Feedback(a.Seal); t.Terminal {
				return refuseSubmitted(tx, t, a, runs)
			}
			if verdict.Final && work.Failure(verdict.Checks) != nil {
				return tx.Move(t, work.Failed, verdict.Problem+recheckHint(*t))
			}
			return failOrRetry(tx, t, verdict.Problem, !verdict.Final)
		}
		return accept(tx, t, a)
	})
}

// makeWay has a far worker stand aside if any check finds no room on its launcher. Otherwise workers that
// wait for their verdicts could fill a cluster for ever. The hold must not be used until judged has returned.
func (s *supervisor) makeWay(ctx context.Context, job work.Job) (judged func()) {
	if !s.hold.Far() || job.Task.Terminal { // a person may be using its program
		return func() {}
	}
	var aside sync.WaitGroup
	crowded, over := s.Workers.Places.Crowded(job.Definition.On), make(chan struct{})
	aside.Go(func() {
		select {
		case <-over:
		case <-crowded:
			s.letFinish(ctx, job.Task)
			if err := s.hold.StandAside(ctx); err != nil && ctx.Err() == nil {
				log.Printf("task %s: %v", job.Task.Key, err)
			}
		}
	})
	return func() { close(over); aside.Wait() }
}

func (s *supervisor) verdict(ctx context.Context, job work.Job, a work.Attempt, w work.Worker) (work.Verdict, error) {
	var last *work.Verdict
	if a.RetryOf > 0 && !job.Task.Terminal {
		history, err := store.Read(s.DB, func(r *store.Reader) ([]work.Attempt, error) { return r.Attempts(s.task) })
		if err != nil {
			return work.Verdict{}, err
		}
		last = history[len(history)-2].Verdict
	}
	verdict, err := s.Verifier.Judge(ctx, job, a, w, last)
	if err != nil || !verdict.Accepted() || job.Definition.Review == "" || verdict.Changed == 0 {
		return verdict, err
	}
	review, err := s.review(ctx, job, a)
	if err == nil {
		verdict.AddReview(review, last)
	}
	return verdict, err
}

// redBase deals with a check that fails without the work too. If the target has moved on, the work is merged with it
// and judged again, with no agent. If not, the task is held with its report.
func (s *supervisor) redBase(ctx context.Context, job work.Job, a work.Attempt, w work.Worker, failure work.Result) error {
	tip, err := worker.Tip(ctx, s.Project.Repo(job.Env), job)
	if err != nil {
		return err
	}
	if tip == w.Base {
		return s.change(job.Task, func(tx *store.Tx, t *work.Task) error {
			t.Held, t.Feedback = true, work.Outputs([]work.Result{failure})
			why := fmt.Sprintf("%s`%s` fails on %s without its work too; mend or waive that", work.OnRedBase, work.Headline(failure.Check, 80), git.Short(w.Base))
			return errors.Join(tx.Move(t, work.Ready, why), verify.TellRedBase(tx, *t, w.Base, failure))
		})
	}

	s.letFinish(ctx, job.Task)
	job.Task.Behind, job.Policy.Setup = true, nil
	prepared, err := s.hold.Prepare(ctx, job, s.lease.Path())
	if err != nil {
		return err
	}
	if len(prepared.Conflicts) == 0 {
		link, err := s.hold.Link(ctx)
		if err == nil {
			a.Seal, err = s.Workers.Seal(ctx, link, job, a.Report.Summary)
		}
		if err != nil {
			return err
		}
	}
	return s.change(job.Task, func(tx *store.Tx, t *work.Task) error {
		if len(prepared.Conflicts) == 0 {
			return errors.Join(tx.MoveAttempt(&a, a.State), tx.Restate(t, "merged with "+t.Target+", to be checked again"))
		}
		a.Ending = "it conflicts with " + t.Target
		t.Feedback, t.Behind = "Your work conflicts with what has landed since.\n", true
		t.Spare()
		return errors.Join(tx.MoveAttempt(&a, work.AttemptEnded), tx.Move(t, work.Running, a.Ending))
	})
}

// accept takes the work of a judged attempt.
func accept(tx *store.Tx, t *work.Task, a work.Attempt, notes ...string) error {
	t.Commit, t.Feedback = a.Seal.Commit, ""
	if a.Verdict.Changed == 0 {
		return tx.Move(t, work.Done, remarks(*t, *a.Verdict, append(notes, "no changes")))
	}
	run, err := tx.Run(t.Run)
	if err != nil {
		return err
	}
	t.Queued = run.Lands(*t)
	return tx.Move(t, work.Accepted, remarks(*t, *a.Verdict, append(notes, "at "+git.Short(t.Commit))))
}

func recheckHint(t work.Task) string {
	return "; once that is mended, run `orch task recheck " + work.ShellWord(t.Key) + "`"
}

// remarks adds what a person should know before they trust or land accepted work.
func remarks(t work.Task, v work.Verdict, all []string) string {
	switch {
	case t.Deferred && !t.Checked:
		all = append(all, "its checks run when it is promoted")
	case !t.Checked:
		all = append(all, "unchecked: no check ran")
	}
	if t.Guarded {
		all = append(all, "only the operator may land its change to "+work.List(v.Guarded))
	}
	return strings.Join(slices.Concat(all, v.Remarks()), "; ")
}
