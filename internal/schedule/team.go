package schedule

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"orch/internal/agent"
	"orch/internal/api"
	"orch/internal/fault"
	"orch/internal/keeper"
	"orch/internal/store"
	"orch/internal/work"
)

// A trial's sample is a project of its own, with one Run. Its root is a worker like any other, which may also ask for
// the children that it has selected. They are tasks of the same Run, under the same Mandate.

// BeginSample starts a sample's root.
func (s *Scheduler) BeginSample(ctx context.Context, from api.Caller, req api.SampleRequest) (api.Begun, error) {
	from.Order.Policy.Trial = &req.Trial
	return s.submitPlan(ctx, from, api.PlanRequest{Unattended: true}, true)
}

// beginSample marks the project as a sample, if the Order is one's.
func beginSample(tx *store.Tx, order *work.Order) error {
	if order.Policy.Trial == nil {
		return nil
	}
	return tx.AddStep(work.Step{Kind: work.Began, By: work.FromOperator, Trial: order.Policy.Trial})
}

// Steps lists what has happened in the sample.
func (s *Scheduler) Steps(context.Context, api.Caller, api.None) (result api.Steps, err error) {
	result.Steps, err = store.Read(s.DB, (*store.Reader).Steps)
	return result, err
}

// KeepOut refuses, in a sample's project, whatever would help or steer its agents. Stopping them is allowed.
func (s *Scheduler) KeepOut(from api.Caller, op *api.Info) error {
	if from.Role == api.Worker || op.Effect < api.Changes || op == api.Pause.Info || op == api.StopHub.Info {
		return nil
	}
	sample, err := store.Read(s.DB, func(r *store.Reader) (bool, error) {
		return store.One(r, store.Value[bool], `SELECT EXISTS (SELECT 1 FROM step)`)
	})
	if err != nil || !sample {
		return err
	}
	breach := map[*api.Info]work.Breach{api.RetryTask.Info: work.Retry, api.Resume.Info: work.ExtraTurn, api.SendMessage.Info: work.ExtraTurn}[op]
	return s.refuse(work.Step{Kind: work.Refused, By: from.Name(), Breach: cmp.Or(breach, work.Interference), Detail: op.Name + " is not allowed in a trial"})
}

// refuse keeps the evidence, and returns the refusal.
func (s *Scheduler) refuse(step work.Step) error {
	if err := s.DB.Write(func(tx *store.Tx) error { return tx.AddStep(step) }); err != nil {
		return err
	}
	return fault.New(fault.Denied, "the trial refuses %s: %s", step.Breach, step.Detail).Then("go on within its rules; this is on record")
}

// lead runs a root's step in one transaction, unless that or the caller is refused.
func (s *Scheduler) lead(from api.Caller, step func(*store.Tx, work.Job, work.Steps) (*work.Step, error)) error {
	var refusal *work.Step
	err := s.DB.Write(func(tx *store.Tx) error {
		t, _, err := tx.OpenAttempt(from.Session, from.Attempt)
		if err != nil {
			return err
		}
		job, err := tx.Job(t.ID)
		so, stepsErr := tx.Steps()
		switch err = cmp.Or(err, stepsErr); {
		case err != nil:
			return err
		case job.Policy.Trial == nil:
			return api.Dispatch.Permit(api.Worker)
		case !job.Leads():
			refusal = &work.Step{Kind: work.Refused, Breach: work.Descendant, Detail: "only a team's root has children"}
		default:
			refusal, err = step(tx, job, so)
		}
		if refusal != nil {
			refusal.By = t.Key
		}
		return err
	})
	if err != nil || refusal == nil {
		return err
	}
	return s.refuse(*refusal)
}

// SelectTeam freezes a root's selection, and makes each child's task, which waits to be dispatched.
func (s *Scheduler) SelectTeam(ctx context.Context, from api.Caller, selection work.Selection) (result api.Commitments, err error) {
	result.Children = []work.Commitment{}
	return result, s.lead(from, func(tx *store.Tx, root work.Job, so work.Steps) (*work.Step, error) {
		rules, t := root.Policy.Trial, root.Task
		if refusal := rules.RefuseSelection(so, selection); refusal != nil {
			return refusal, nil
		}
		for i, c := range selection.Children {
			commitment := work.Commitment{Name: c.Name, PlanHash: rules.PlanHash(selection, i), Receipt: rand.Text()}
			def := work.Definition{Spec: c.Brief, Context: commitment.Stamp(), Model: c.Model, Timeout: root.Definition.Timeout, AllowEmpty: true}
			child := work.Task{
				Run: t.Run, Key: c.Name, Title: work.DefaultTitle(def), State: work.Ready, Held: true, Reason: work.NotStarted, Agent: c.Agent, Target: t.Target,
				Promote: work.Manual, MaxAttempts: 1, Criteria: work.AllUnmet(nil), Policy: t.Policy, Env: t.Env, Mandate: t.Mandate,
			}
			if err := tx.AddTask(&child, def); err != nil {
				return nil, err
			}
			result.Children = append(result.Children, commitment)
		}
		return nil, errors.Join(tx.AddStep(work.Step{Kind: work.Selected, By: t.Key, Selection: &selection, Commitments: result.Children}),
			tx.TaskEvent(t, work.WorkerEvent, "selected "+work.Count(len(selection.Children), "helper")), tx.Acknowledge(ctx, result))
	})
}

// DispatchChild starts one child of the frozen selection.
func (s *Scheduler) DispatchChild(ctx context.Context, from api.Caller, req api.ChildRequest) (result work.Commitment, err error) {
	err = s.lead(from, func(tx *store.Tx, root work.Job, so work.Steps) (*work.Step, error) {
		child, err := tx.FindTask(root.Task.Run, req.Name)
		if refusal := root.Policy.Trial.RefuseDispatch(so, req.Name, req.Receipt, child.State == work.Failed); refusal != nil {
			return refusal, nil
		}
		if err != nil {
			return nil, err
		}
		planned := so.Of(work.Selected)[0].Commitments
		result = planned[slices.IndexFunc(planned, func(c work.Commitment) bool { return c.Name == req.Name })]
		return nil, errors.Join(unhold(tx, &child), tx.AddStep(work.Step{Kind: work.Dispatched, By: root.Task.Key, Child: child.Key}),
			tx.TaskEvent(child, work.TaskEvent, "dispatched by the root"), tx.Acknowledge(ctx, result))
	})
	return result, err
}

// team says how the dispatched children stand, and whether any is still at work.
func (s *Scheduler) team(from api.Caller) (root work.Job, team api.Team, busy bool, err error) {
	team.Children = []api.Output{}
	err = s.lead(from, func(tx *store.Tx, job work.Job, so work.Steps) (*work.Step, error) {
		root = job
		for _, step := range so.Of(work.Dispatched) {
			t, err := tx.FindTask(job.Task.Run, step.Child)
			a, attemptErr := tx.LastAttempt(t.ID)
			if err := cmp.Or(err, attemptErr); err != nil {
				return nil, err
			}
			out := api.Output{Name: t.Key, State: t.State, Reason: work.Clip(t.Reason, 1000)}
			if a.Verdict != nil { // only then does the project have its commit
				out.Commit, out.Summary = a.Seal.Commit, work.Clip(a.Report.Summary, 8000)
			}
			team.Children, busy = append(team.Children, out), busy || t.Busy()
		}
		return nil, nil
	})
	return root, team, busy, err
}

// AwaitTeam returns once every dispatched child has ended, or before the root's agent would give up on the call.
func (s *Scheduler) AwaitTeam(ctx context.Context, from api.Caller, _ api.None) (api.Team, error) {
	timeout := time.After(agent.ToolTimeout * 3 / 4)
	for {
		changed := s.DB.Changed(store.Work)
		_, team, busy, err := s.team(from)
		if err != nil || !busy {
			return team, err
		}
		select {
		case <-changed:
		case <-timeout:
			return team, nil
		case <-ctx.Done():
			return team, ctx.Err()
		}
	}
}

// VerifyTeam runs the checks on a root's tree as it stands, and records which tree that was.
func (s *Scheduler) VerifyTeam(ctx context.Context, from api.Caller, _ api.None) (result api.Integration, err error) {
	root, team, busy, err := s.team(from)
	if err == nil && busy {
		err = fault.New(fault.WrongState, "a child is still at work").Then("call team_wait, and merge its commit")
	}
	if err != nil {
		return result, err
	}
	from.Env = root.Env
	job, tree, err := s.Workers.Capture(ctx, from, from.Session)
	if err != nil {
		return result, err
	}
	repo := s.Project.Repo(root.Env)
	for _, child := range team.Children {
		if child.State != work.Accepted {
			continue
		}
		if merged, err := repo.IsAncestor(ctx, child.Commit, tree.Head); err != nil {
			return result, err
		} else if !merged {
			return result, fault.New(fault.WrongState, "nothing was verified: the commit of %s is not in your history, and without it your work does not count", child.Name).
				Then("run `git merge --no-ff %s`, with `-s ours` to keep your files as they are; commit the merge, and call team_verify again", child.Commit)
		}
	}
	step := work.Step{Kind: work.Rechecked, By: root.Task.Key, Detail: "passed"}
	if step.Tree, err = repo.Resolve(ctx, tree.Commit+"^{tree}"); err != nil {
		return result, err
	}
	if result.Checks, err = s.Verifier.Try(ctx, job, tree.Commit, tree.Base); err != nil {
		return result, err
	}
	if failure := work.Failure(result.Checks); failure != nil {
		step.Detail, step.Failed = failure.String(), work.FailedChecks(result.Checks)
	} else if len(result.Checks) == 0 {
		step.Detail = "the problem has no checks"
	}
	return result, s.DB.Write(func(tx *store.Tx) error { return tx.AddStep(step) })
}

// gaveOut ends a trial's attempt for which the model is to blame. Any other that has no report is the machine's fault.
func (s *supervisor) gaveOut(job work.Job, a work.Attempt, end keeper.TurnEnd, why string) error {
	err := s.change(job.Task, func(tx *store.Tx, t *work.Task) (err error) {
		if !end.TimedOut && !end.Faltered {
			err = tx.AddStep(work.Step{Kind: work.Refused, By: t.Key, Breach: work.ExtraTurn, Detail: "it ended its turn with no report, and was not reminded"})
		}
		return errors.Join(err, tx.AddStep(work.Step{Kind: work.GaveOut, By: t.Key, Detail: why}))
	})
	if err != nil {
		return err
	}
	return s.endUnreported(job, a, end.Status, why, false)
}

// stopChildren ends a team once its root has stopped working.
func stopChildren(tx *store.Tx, root work.Task, from work.State) error {
	if root.Key != work.Root || from != work.Running || root.State == work.Running || root.State == work.Ready {
		return nil
	}
	so, err := tx.Steps()
	for _, step := range so.Of(work.Dispatched) {
		child, findErr := tx.FindTask(root.Run, step.Child)
		if err = errors.Join(err, findErr); child.Busy() {
			err = errors.Join(err, cancel(tx, &child, work.RootEnded))
		}
	}
	return err
}
