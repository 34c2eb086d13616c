package schedule

import (
	"context"
	"fmt"
	"strings"

	"orch/internal/api"
	"orch/internal/fault"
	"orch/internal/git"
	"orch/internal/keeper"
	"orch/internal/store"
	"orch/internal/work"
)

// maxReportBytes bounds the text of a report, which is stored and shown whole.
const maxReportBytes = 256 << 10

// Report takes a worker's one report. Its work is committed before it returns.
func (s *Scheduler) Report(ctx context.Context, from api.Caller, report work.Report) (api.Reported, error) {
	if from.Session == "" {
		return api.Reported{}, fault.New(fault.Denied, "only a worker's agent or command can report, through its keeper").
			Then("run `orch report` with the environment that orch gave the task's command")
	}
	return s.seal(ctx, from, report)
}

func (s *Scheduler) seal(ctx context.Context, from api.Caller, report work.Report) (result api.Reported, err error) {
	task, err := store.Read(s.DB, func(r *store.Reader) (work.Task, error) {
		t, _, err := openAttempt(r, from)
		return t, err
	})
	if err != nil {
		return result, err
	}
	if err := checkReport(report, len(task.Criteria)); err != nil {
		return result, err
	}
	link := s.Workers.Link(from.Session)
	if link == nil {
		return result, keeper.ErrGone
	}
	seal, err := keeper.Seal.Call(ctx, link.Peer, task.CommitMessage(task.Title, report.Summary))
	if err != nil {
		return result, fmt.Errorf("cannot commit the work: %w", err)
	}

	result = api.Reported{Commit: seal.Commit, Next: "Recorded. End your turn and change nothing more; orch will tell you if anything needs mending."}
	return result, s.DB.Write(func(tx *store.Tx) error {
		t, a, err := openAttempt(tx.Reader, from)
		if err != nil {
			return err
		}
		if err := count(tx, &t, &a); err != nil { // a report can outrun the word that its prompt was delivered
			return err
		}
		a.Report, a.Seal = &report, seal
		if err := tx.MoveAttempt(&a, work.AttemptReported); err != nil {
			return err
		}
		if err := tx.UpdateWorker(from.Session, func(w *work.Worker) { w.State = work.WorkerReported }); err != nil {
			return err
		}
		if err := tx.Acknowledge(ctx, result); err != nil {
			return err
		}
		return tx.Move(&t, work.Verifying, withOutput("reported", work.Headline(report.Summary, 200)))
	})
}

// openAttempt returns the caller's task and attempt, if it may still report.
func openAttempt(r *store.Reader, from api.Caller) (t work.Task, a work.Attempt, err error) {
	w, err := r.Worker(from.Session)
	if err != nil {
		return t, a, err
	}
	if t, err = r.Task(w.Task); err != nil {
		return t, a, err
	}
	a, err = r.LastAttempt(t.ID)
	switch {
	case err != nil:
		return t, a, err
	case a.ID == from.Attempt && a.Report != nil:
		return t, a, fault.New(fault.Inactive, "this attempt has already reported, and reports only once").Then("end your turn")
	case a.ID != from.Attempt || !a.State.Open() || t.State != work.Running:
		return t, a, fault.New(fault.Inactive, "this attempt has ended, so its report settles nothing").Then("do no more work")
	}
	return t, a, nil
}

func checkReport(report work.Report, criteria int) error {
	size, seen := len(report.Summary), map[int]bool{}
	for _, c := range report.Criteria {
		switch {
		case criteria == 0:
			return fault.New(fault.Usage, "the task has no acceptance criteria").Then("report again, with only a summary")
		case c.Number < 1 || c.Number > criteria:
			return fault.New(fault.Usage, "the task has no criterion %d", c.Number).Then("report again, with numbers from 1 to %d", criteria)
		case seen[c.Number]:
			return fault.New(fault.Usage, "criterion %d is in the report twice", c.Number).Then("report again, with each criterion once")
		}
		seen[c.Number] = true
		size += len(c.Evidence)
	}
	if size > maxReportBytes {
		return fault.New(fault.Usage, "the report has %d bytes of text, and the limit is %d", size, maxReportBytes).Then("report again, more briefly")
	}
	return nil
}

// judge imports the sealed commit, has it checked, and moves the task on by the verdict.
func (s *supervisor) judge(ctx context.Context, job work.Job, a work.Attempt) (err error) {
	var w work.Worker
	if a.Seal.Commit != "" {
		if w, err = s.hold.Import(ctx, a.Seal.Commit); err != nil {
			return err
		}
	}
	verdict, err := s.Verifier.Judge(ctx, job, a, w.Base)
	if err != nil {
		return fmt.Errorf("the work could not be checked: %w%s", err, recheckHint(job.Task))
	}
	return s.change(job.Task, func(tx *store.Tx, t *work.Task) error {
		a.Verdict = &verdict
		if err := tx.MoveAttempt(&a, work.AttemptEnded); err != nil {
			return err
		}
		t.Criteria, t.Checked, t.Guarded = verdict.Criteria, len(verdict.Checks) > 0, len(verdict.Guarded) > 0
		if !verdict.Accepted() {
			t.Feedback = verdict.Feedback(a.Seal)
			if verdict.Final && !a.Report.Failed {
				return tx.Move(t, work.Failed, verdict.Problem+recheckHint(*t))
			}
			return failOrRetry(tx, t, verdict.Problem, !verdict.Final)
		}
		t.Commit, t.Feedback = a.Seal.Commit, ""
		if verdict.Changed == 0 {
			return tx.Move(t, work.Done, remarks(*t, verdict, "no changes"))
		}
		run, err := tx.Run(t.Run)
		if err != nil {
			return err
		}
		t.Queued = run.Promotes && t.SelfPromotes()
		return tx.Move(t, work.Accepted, remarks(*t, verdict, "at "+git.Short(t.Commit)))
	})
}

func recheckHint(t work.Task) string {
	return "; once that is mended, run `orch task recheck " + work.ShellWord(t.Key) + "`"
}

// remarks adds what a person should know before they trust or land accepted work.
func remarks(t work.Task, v work.Verdict, first string) string {
	all := []string{first}
	if !t.Checked {
		all = append(all, "unchecked: no check ran")
	}
	if t.Guarded {
		all = append(all, "only the operator may land its change to "+work.List(v.Guarded))
	}
	return strings.Join(all, "; ")
}
