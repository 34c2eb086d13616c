package schedule

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"orch/internal/api"
	"orch/internal/failpoint"
	"orch/internal/fault"
	"orch/internal/keeper"
	"orch/internal/mail"
	"orch/internal/store"
	"orch/internal/work"
)

// maxReportBytes bounds the text of a report, which is stored and shown whole.
const maxReportBytes = 256 << 10

// Report takes a worker's one report. Its work is committed before it returns.
func (s *Scheduler) Report(ctx context.Context, from api.Caller, report work.Report) (api.Reported, error) {
	unseen, err := store.Read(s.DB, func(r *store.Reader) (bool, error) {
		if t, _, err := r.OpenAttempt(from.Session, from.Attempt); err != nil {
			return false, err
		} else if t.Terminal {
			return false, fault.New(fault.Denied, "a terminal-managed worker does not report").Then("say on your screen what you did; the Chair or the operator has it checked")
		}
		return mail.Unseen(r, from.Session)
	})
	var result api.Reported
	if err == nil && unseen {
		err = held(from)
	} else if err == nil {
		result, err = s.seal(ctx, from, report, true)
	}
	if fault.Is(err, fault.Inactive) && reportBytes(report) <= maxReportBytes {
		s.keepLate(from, report)
	}
	return result, err
}

// keepLate stores a fenced attempt's report as evidence. Its sender is refused all the same.
func (s *Scheduler) keepLate(from api.Caller, report work.Report) {
	_ = s.DB.Write(func(tx *store.Tx) error {
		t, err := tx.KeepLate(from.Attempt, report)
		if err != nil {
			return err
		}
		return tx.TaskEvent(t, work.WorkerEvent, withOutput("an attempt that had ended reported, which settles nothing", work.Headline(report.Summary, 200)))
	})
}

func reportBytes(report work.Report) int {
	size := len(report.Summary) + len(strings.Join(report.Assumptions, ""))
	for _, c := range report.Criteria {
		size += len(c.Evidence)
	}
	return size
}

// held keeps a worker from finishing a task that may just have been changed.
func held(from api.Caller) error {
	how := "read it with `orch inbox`"
	if from.Agent && from.Seat != "" {
		how = "read it with the inbox tool"
	} else if from.Agent {
		how = "it follows this result"
	}
	return fault.New(fault.MailUnseen, "your report is held, because you have mail that you have not seen").Then("%s; act on it, then report again", how)
}

// seal commits the work and records the report. Mail does not hold a report that is only an exit status.
func (s *Scheduler) seal(ctx context.Context, from api.Caller, report work.Report, holdable bool) (result api.Reported, err error) {
	job, err := store.Read(s.DB, func(r *store.Reader) (work.Job, error) {
		t, _, err := r.OpenAttempt(from.Session, from.Attempt)
		if err != nil {
			return work.Job{}, err
		}
		return r.Job(t.ID)
	})
	if err != nil {
		return result, err
	}
	if err := checkReport(report, len(job.Task.Criteria)); err != nil {
		return result, err
	}
	link := s.Workers.Link(from.Session)
	if link == nil {
		return result, keeper.ErrGone
	}
	seal, err := s.Workers.Seal(ctx, link, job, report.Summary)
	if err != nil {
		return result, fmt.Errorf("cannot commit the work: %w", err)
	}
	failpoint.ReportSealed.Pass()

	result = api.Reported{Commit: seal.Commit, Next: "Recorded. End your turn and change nothing more; orch will tell you if anything needs mending."}
	err = s.DB.Write(func(tx *store.Tx) error {
		t, a, err := tx.OpenAttempt(from.Session, from.Attempt)
		if err != nil {
			return err
		}
		if unseen, err := mail.Unseen(tx.Reader, from.Session); err != nil || unseen && holdable { // it came during the commit
			return cmp.Or(err, held(from))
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
		if job, err := tx.Job(t.ID); err != nil {
			return err
		} else if job.Policy.Trial != nil {
			result.Next = "Recorded, and final. End your turn and change nothing more."
		}
		if err := tx.Acknowledge(ctx, result); err != nil {
			return err
		}
		return tx.Move(&t, work.Verifying, withOutput("reported", work.Headline(report.Summary, 200)))
	})
	return result, err
}

func checkReport(report work.Report, criteria int) error {
	seen := map[int]bool{}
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
	}
	if size := reportBytes(report); size > maxReportBytes {
		return fault.New(fault.Usage, "the report has %d bytes of text, and the limit is %d", size, maxReportBytes).Then("report again, more briefly")
	}
	return nil
}
