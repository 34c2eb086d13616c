package schedule

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"orch/internal/store"
	"orch/internal/work"
)

// A review is a read-only task of its own, so it has a worker, a sandbox and a transcript like any other.
// It takes no job and no lease, since the task that waits for it has those.

// review has a second agent judge work that passed its checks, and waits for its word.
func (s *supervisor) review(ctx context.Context, job work.Job, a work.Attempt) (*work.Review, error) {
	var id int64
	err := s.change(job.Task, func(tx *store.Tx, t *work.Task) (err error) {
		id, err = startReview(tx, job, t, a)
		return err
	})
	for err == nil {
		var review *work.Review
		changed := s.DB.Changed(store.TaskMoved(id))
		if review, err = store.Read(s.DB, func(r *store.Reader) (*work.Review, error) { return readReview(r, id) }); review != nil {
			return review, nil
		}
		if err == nil {
			select {
			case <-changed:
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
	}
	return nil, err
}

// startReview returns the task that reviews the attempt, which an earlier hub may have started.
func startReview(tx *store.Tx, job work.Job, t *work.Task, a work.Attempt) (int64, error) {
	earlier, err := tx.Tasks(`reviews = ? AND reviews != 0 AND state NOT IN ('failed', 'cancelled')`, t.ID)
	for _, other := range earlier {
		if def, err := tx.Definition(other.ID); err != nil || def.FromCommit == a.Seal.Commit && def.Edits == job.Definition.Edits && def.Context == a.Report.Summary {
			other.Env = t.Env
			return other.ID, errors.Join(err, unhold(tx, &other))
		}
	}
	if err != nil {
		return 0, err
	}
	def := reviewOf(job, a)
	review := work.Task{
		Run: t.Run, Title: "Review " + t.Key, State: work.Ready, Agent: job.Definition.Review, Target: t.Target, Promote: work.Manual,
		MaxAttempts: 2, Criteria: work.AllUnmet(def.Criteria), Forced: true, Policy: t.Policy, Env: t.Env, Reviews: t.ID, Mandate: t.Mandate,
	}
	if review.Key, err = freeKey(tx.Reader, t.Run, t.Key+"-review", false); err != nil {
		return 0, err
	}
	if err := errors.Join(stopReviews(tx, *t), tx.AddTask(&review, def)); err != nil {
		return 0, err
	}
	return review.ID, tx.TaskEvent(*t, work.CheckEvent, review.Agent+" reviews it, as "+review.Key)
}

func reviewOf(job work.Job, a work.Attempt) work.Definition {
	def := work.Definition{
		ReadOnly: true, From: job.Task.Key, FromCommit: a.Seal.Commit, Timeout: job.Definition.Timeout, Edits: job.Definition.Edits, Context: a.Report.Summary,
		Spec: "Review another worker's change, which is checked out here: `git diff $ORCH_BASE HEAD` shows it. Its checks have passed. " +
			"Judge each criterion from the code, not from its author's summary, which is the context below. Mark one as not met only for a fault " +
			"that must be mended before this lands, and give the file, the line and what to change as your evidence: its author gets just that.\n\n" +
			"Its task was:\n" + work.Fenced(strings.TrimSpace(job.Definition.Spec+"\n\n"+job.Definition.Context+"\n\n"+job.Definition.Command)),
	}
	for _, c := range job.Definition.Criteria {
		def.Criteria = append(def.Criteria, work.Criterion{Text: c.Text})
	}
	def.Criteria = append(def.Criteria, work.Criterion{Text: "It does what its task asks, with no bug and no weakened test"})
	return def
}

// readReview returns nil while the review goes on.
func readReview(r *store.Reader, id int64) (*work.Review, error) {
	t, err := r.Task(id)
	switch {
	case err != nil || t.Busy():
		return nil, err
	case t.State != work.Done:
		return nil, fmt.Errorf("its review, %s, is %s: %s", t.Key, t.State, t.Reason)
	}
	a, err := r.LastAttempt(id)
	if err != nil {
		return nil, err
	}
	review := &work.Review{Agent: t.Agent, Session: t.Session, Summary: a.Report.Summary}
	for _, f := range t.Criteria {
		if f.State == work.Unmet {
			review.Findings = append(review.Findings, "not met: "+f.Text+": "+f.Evidence)
		}
	}
	return review, nil
}

// TaskMoved ends the team of a root that has stopped, and the review of work that is no longer waiting for one.
// A pause keeps it, to be resumed.
func TaskMoved(tx *store.Tx, t work.Task, from work.State) error {
	if err := errors.Join(stopChildren(tx, t, from), passOnSlot(tx, t, from)); err != nil {
		return err
	}
	if from != work.Verifying && t.State != work.Cancelled || t.State == work.Ready && t.Held {
		return nil
	}
	return stopReviews(tx, t)
}

func stopReviews(tx *store.Tx, t work.Task) error {
	open, err := tx.Tasks(`reviews = ? AND reviews != 0 AND state IN ('ready', 'running', 'verifying')`, t.ID)
	for _, review := range open {
		err = errors.Join(err, cancel(tx, &review, "its task has moved on"))
	}
	return err
}
