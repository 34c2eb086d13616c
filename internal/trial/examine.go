package trial

import (
	"context"
	"errors"
	"slices"

	"orch/internal/api"
	"orch/internal/client"
	"orch/internal/fault"
	"orch/internal/git"
	"orch/internal/plan"
	"orch/internal/work"
	"orch/internal/worktree"
)

// A bench is where verifiers run, one after another. They share its caches, which no agent can read.
type bench struct {
	Lab
	folder string
}

// onBench lends fn a bench, and then removes it.
func (l Lab) onBench(name string, fn func(bench) error) error {
	folder, err := l.scratch(name)
	if err != nil {
		return err
	}
	return errors.Join(fn(bench{l, folder}), worktree.RemoveAll(folder))
}

// An examiner runs one problem's verifier and checks, each time in a new stage that no agent has touched.
type examiner struct {
	bench
	Problem
	hidden []git.Entry
}

// run runs checks on a commit's files, with the problem's own tests in place if graft is set. If set-up fails, its result is the only one.
func (x examiner) run(ctx context.Context, from git.Repo, commit string, graft bool, checks ...plan.Check) (_ []work.Result, err error) {
	s, err := x.staged(ctx, x.folder)
	if err == nil && s.isSet() { // an earlier run was killed
		if err = s.strike(ctx); err == nil {
			s, err = x.staged(ctx, x.folder)
		}
	}
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.strike(context.WithoutCancel(ctx))) }()
	tree, err := s.fill(ctx, from, commit)
	if err == nil && graft {
		tree, err = x.graft(ctx, s.Repo, tree)
	}
	if err == nil {
		err = s.set(ctx, tree, x.Problem, checks)
	}
	if err != nil {
		return nil, err
	}
	checked, err := client.Call(ctx, s.client, api.Check, "", api.CheckRequest{})
	return checked.Results, err
}

func (x examiner) verify(ctx context.Context, from git.Repo, commit string) (work.Result, error) {
	results, err := x.run(ctx, from, commit, true, plan.Check{Run: x.Verifier.Run, Timeout: x.Verifier.Timeout})
	if err != nil {
		return work.Result{}, err
	}
	return results[0], nil
}

// check runs the checks that the agents were told to pass.
func (x examiner) check(ctx context.Context, from git.Repo, commit string) ([]work.Result, error) {
	checks := slices.DeleteFunc(slices.Clone(x.Checks), func(c plan.Check) bool { return c.When == work.AtPromote })
	if len(checks) == 0 {
		return nil, nil
	}
	return x.run(ctx, from, commit, false, checks...)
}

// prove refuses a verifier that could not tell a solution from none.
func (x examiner) prove(ctx context.Context) error {
	for _, side := range []struct {
		when, commit string
		passes       bool
	}{{"before", x.Base, false}, {"after", x.Verifier.From, true}} {
		got, err := x.verify(ctx, x.repo(), side.commit)
		if err != nil {
			return err
		}
		if got.Setup || got.OK() != side.passes {
			return fault.New(fault.Failed, "the verifier of %s must fail before %s and pass after it, but %s it the %s\n%s",
				x.Key, git.Short(x.Verifier.From), side.when, got, work.Clip(got.Output, 2000)).Then("choose another commit, or another set-up, command or files for its verifier")
		}
	}
	return nil
}

// assess adds what the verifier and the checks say of a sample's commit. Whatever fails is also run on the commit that
// solves the problem. If the verifier fails there too, the machine is at fault, and the sample has no outcome yet.
func (x examiner) assess(ctx context.Context, from git.Repo, e *Evidence) error {
	result, err := x.verify(ctx, from, e.Final)
	if e.Verifier = &result; err != nil {
		return err
	}
	if !result.OK() {
		control, err := x.verify(ctx, x.repo(), x.Verifier.From)
		if err == nil && !control.OK() {
			err = x.machineFault(control)
		}
		return err
	}
	if !e.Tasks[0].History[0].Verdict.Accepted() { // in which case its checks may not even have run
		if e.Checks, err = x.check(ctx, from, e.Final); err != nil {
			return err
		}
	}
	if work.Failure(e.Checks) == nil && len(e.finalVerification().Failed) == 0 {
		return nil
	}
	if e.Control, err = x.check(ctx, x.repo(), x.Verifier.From); err == nil && len(e.Control) > 0 && e.Control[0].Setup {
		err = x.machineFault(e.Control[0])
	}
	return err
}

func (x examiner) machineFault(control work.Result) error {
	return fault.New(fault.NeedsPerson, "a fault that no model caused: the %s even on %s, which solves %s\n%s", control, git.Short(x.Verifier.From), x.Key, work.Clip(control.Output, 2000)).
		Then("mend that and repeat the command; the sample's work is kept, and is verified then")
}
