package verify

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"

	"orch/internal/config"
	"orch/internal/fault"
	"orch/internal/keeper"
	"orch/internal/launch"
	"orch/internal/project"
	"orch/internal/store"
	"orch/internal/wire"
	"orch/internal/work"
	"orch/internal/worktree"
)

func (v *Verifier) treePath(slot int) string {
	return filepath.Join(v.Home.State, "checks", strconv.Itoa(slot))
}

func (v *Verifier) spec(job work.Job, slot int, base string) keeper.Spec {
	spec := keeper.Spec{
		Home: v.Home, Name: "c" + strconv.Itoa(slot), Tree: v.treePath(slot), Lock: project.Lock(v.treePath(slot) + ".lock"),
		Variables: keeper.Environ(v.Home, job, slot, base), Checkout: job.Policy.Checkout,
	}
	if spec.Project = append(spec.Project, "CI=true"); !asksForTask(job) {
		spec.Env = nameless(spec.Env)
	}
	return spec
}

// enter starts a check tree's keeper. Each use has its own, whose end takes with it whatever the checks left running.
func (v *Verifier) enter(ctx context.Context, job work.Job, slot int, spec keeper.Spec) (link *keeper.Link, leave func(), err error) {
	if on := job.Definition.On; on != "" {
		if user, err := config.ReadUser(job.Env); err != nil || !user.Launchers[on].LocalChecks {
			return v.enterFar(ctx, job, slot, spec)
		}
	}
	v.tearDown(ctx, slot, nil)
	if err := v.owe(slot, job); err != nil {
		return nil, nil, err
	}
	pay := func() { v.tearDown(context.WithoutCancel(ctx), slot, &job) }
	if link, err = v.Launcher.Start(ctx, spec, nil); err != nil {
		pay()
		return nil, nil, err
	}
	return link, func() { link.Exit(); pay() }, nil
}

// enterFar has the checks run in a new place on the job's launcher.
func (v *Verifier) enterFar(ctx context.Context, job work.Job, slot int, spec keeper.Spec) (*keeper.Link, func(), error) {
	var last launch.State
	link, leave, err := v.Places.Visit(ctx, job, slot, spec, func(s launch.State) {
		if s != last && s.Cause != "" && job.Task.ID != 0 {
			_ = v.DB.Write(func(tx *store.Tx) error { // it is only shown
				return tx.TaskEvent(job.Task, work.CheckEvent, fmt.Sprintf("its check tree is %s: %s", s.Phase, s.Cause))
			})
		}
		last = s
	})
	return link, func() {
		if teardown := job.Policy.Teardown; teardown != nil {
			_, _ = keeper.Stop.Call(context.WithoutCancel(ctx), link.Peer, wire.None{})
			_, _ = keeper.Teardown.Call(context.WithoutCancel(ctx), link.Peer, *teardown)
		}
		leave()
	}, err
}

// inCheckTree makes a check tree hold the commit, and runs the checks there. record hears of each run.
func (v *Verifier) inCheckTree(ctx context.Context, s subject, checks []work.Check, record func(work.Result) error) (results []work.Result, err error) {
	defer func() {
		if errors.Is(err, wire.ErrClosed) {
			err = fault.New(fault.CutShort, "the keeper of the check tree died")
		}
	}()
	job := s.job
	if s.shared { // a script may have begun to ask for its task since the batch was formed
		job.Task.Key, job.Task.Session = "", ""
	}
	source, err := worktree.ReadSource(ctx, v.Home.Project(), job)
	if err != nil {
		return nil, err
	}
	slot, err := v.trees.take(ctx, job.Policy.CheckJobs)
	if err != nil {
		return nil, err
	}
	defer v.trees.free(slot)

	spec := v.spec(job, slot, s.base)
	link, leave, err := v.enter(ctx, job, slot, spec)
	if err != nil {
		return nil, err
	}
	defer leave()

	prepared, err := link.Prepare(ctx, v.Home.Project().Repo(job.Env), keeper.Preparation{
		Variables: spec.Variables, Fresh: true, Setup: keeper.SetupOf(job.Policy),
		Start: worktree.Start{Source: source, Commit: s.commit, Target: job.Task.Target, Base: s.base},
	})
	if err != nil {
		return nil, err
	}
	if warning := prepared.Warning(); warning != "" {
		if err := v.DB.Write(func(tx *store.Tx) error {
			return tx.TaskEvent(s.job.Task, work.CheckEvent, "in the check tree, "+warning)
		}); err != nil {
			return nil, err
		}
	}
	if prepared.Failure != nil {
		return []work.Result{*prepared.Failure}, record(*prepared.Failure)
	}
	return runChecks(ctx, link, job.Definition, checks, record)
}

// runChecks runs each check that is not waived, and once more each doubtful one that failed.
func runChecks(ctx context.Context, link *keeper.Link, def work.Definition, checks []work.Check, record func(work.Result) error) (results []work.Result, err error) {
	results = make([]work.Result, len(checks))
	for i, c := range checks {
		if why := def.Waived(c); why != "" {
			results[i] = work.Result{Check: c.Run, Outcome: work.Waived, Detail: "by the operator: " + why}
		} else if results[i], err = keeper.Check.Call(ctx, link.Peer, c); err != nil {
			return nil, err
		}
		if err := record(results[i]); err != nil {
			return nil, err
		}
	}
	for _, i := range doubtful(checks, results) {
		again, err := keeper.Check.Call(ctx, link.Peer, checks[i])
		if err != nil {
			return nil, err
		}
		if again.OK() {
			results[i].Outcome, results[i].Flaky, results[i].Detail = work.Passed, true, "flaky: it failed once, with "+results[i].Detail
			again = results[i]
		}
		if err := record(again); err != nil {
			return nil, err
		}
	}
	return results, nil
}
