// Package intake turns a plan into an Order. It runs in the caller's process, with their
// checkout and PATH, so that bad input is refused before anything has been started or stored.
package intake

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"orch/internal/config"
	"orch/internal/fault"
	"orch/internal/git"
	"orch/internal/plan"
	"orch/internal/proc"
	"orch/internal/project"
	"orch/internal/sandbox"
	"orch/internal/userfile"
	"orch/internal/work"
)

// maxIncludes bounds the files of .worktreeinclude, each of which is copied for every tree.
const maxIncludes = 10_000

// Order fills in a plan's defaults, and checks that the repository and the agents can run it.
func Order(ctx context.Context, p project.Project, env proc.Env, pl plan.Plan) (work.Order, error) {
	conf, err := config.ReadProject(p.Checkout)
	if err != nil {
		return work.Order{}, err
	}
	policy, branch, err := readCheckout(ctx, p, env, conf)
	if err != nil {
		return work.Order{}, err
	}
	order := work.Order{
		Objective: pl.Objective, Target: cmp.Or(pl.Target, branch), Jobs: cmp.Or(pl.Jobs, conf.Jobs, work.DefaultJobs),
		Checks: resolve(pl.Checks), Policy: policy, Pinned: pl.Target != "",
	}
	if err := CheckTarget(order.Target); err != nil {
		return order, err
	}
	order.Policy.CheckJobs = cmp.Or(conf.CheckJobs, order.Jobs)
	repo := p.In(p.Checkout, env)
	if err := setBase(ctx, repo, &order, pl.Base, branch); err != nil {
		return order, err
	}

	agents, err := readAgents(env, cmp.Or(pl.Agent, conf.Agent))
	if err != nil {
		return order, err
	}
	if err := keepSecrets(policy, agents.user); err != nil {
		return order, err
	}
	room, hidden := int64(maxAttached), sync.OnceValue(func() *sandbox.Box { return hiding(p, env, agents.user.Sandbox) })
	for _, t := range pl.Tasks {
		if t.From == "" && !order.Pinned { // there is no new target to start there
			t.From = pl.Base
		}
		task, err := newTask(t, pl, conf, order, agents)
		if err != nil {
			return order, err
		}
		if task.Attachments, err = attach(p.Checkout, t.Attach, &room, hidden); err != nil {
			return order, err
		}
		order.Tasks = append(order.Tasks, task)
	}
	return order, cmp.Or(resolveFroms(ctx, repo, pl, order.Tasks), agents.check(ctx))
}

// newTask fills in what a task leaves to its plan, to the project and to orch.
func newTask(t plan.Task, pl plan.Plan, conf config.Project, order work.Order, agents *agents) (task work.NewTask, err error) {
	task = work.NewTask{
		Key: t.Key, Needs: t.Needs, Attempts: work.DefaultCommandAttempts, Promote: work.Auto, Definition: t.Definition(),
	}
	task.Definition.Squash = strings.EqualFold(string(cmp.Or(pl.Landing, conf.Landing)), string(work.AsSquash))
	task.Title = cmp.Or(t.Title, work.DefaultTitle(task.Definition))
	if task.Definition.On, err = agents.launcher(cmp.Or(t.On, pl.On)); err != nil {
		return task, err
	}
	if t.Command == "" {
		task.Definition.Model = pl.ModelOf(t)
		if task.Agent, err = agents.pick(t.Agent, task.Definition.Model, task.Definition.On); err != nil {
			return task, err
		}
		task.Attempts = work.DefaultAgentAttempts
		if len((work.Job{Definition: task.Definition, Run: work.Run{Checks: order.Checks}, Policy: order.Policy}).Checks()) == 0 {
			task.Promote = work.Manual
		}
	}
	if t.Review != "" && t.ReadOnly {
		return task, fault.New(fault.Usage, "a read-only task has no change for %s to review", t.Review).Then("leave out its review, or add a second read-only task that needs it")
	}
	if agents.user.IsTerminal(t.Review) {
		return task, fault.New(fault.Usage, "%s is terminal-managed, so it has no way to give a review", t.Review).Then("choose another agent for it")
	}
	if t.Review != "" {
		if task.Definition.Review, err = agents.pick(t.Review, "", ""); err != nil {
			return task, err
		}
	}
	task.Attempts = cmp.Or(t.Attempts, pl.Attempts, conf.Attempts, task.Attempts)
	task.Promote = cmp.Or(t.Promote, pl.Promote, task.Promote)
	return task, nil
}

// setBase says where a new target starts. With no target named, the base is only where tasks start.
func setBase(ctx context.Context, repo git.Repo, order *work.Order, base, branch string) error {
	if order.Pinned {
		order.Base = cmp.Or(base, branch, "HEAD")
	}
	if order.BaseGiven = base != ""; !order.BaseGiven {
		return nil
	}
	commit, err := commitOf(ctx, repo, base)
	if err != nil || commit == "" {
		return cmp.Or[error](err, fault.New(fault.Usage, "the base %q names no commit", base).Then("name a branch, a tag or a commit that you have; fetch it first if need be"))
	}
	if !order.Pinned && branch != "" {
		if within, err := repo.IsAncestor(ctx, commit, order.Policy.Head); err != nil || !within {
			return cmp.Or[error](err, fault.New(fault.Usage, "the base %q has commits that %s lacks, and they would land there with the work", base, branch).
				Then("name a new branch with --target, or use `from` if you mean that"))
		}
	}
	order.Policy.Head = commit
	return nil
}

func commitOf(ctx context.Context, repo git.Repo, ref string) (string, error) {
	return repo.Resolve(ctx, ref+"^{commit}")
}

// resolveFroms reads each `from` that is no task of the plan as a ref. The hub prefers a task of the Run, if it has one of that key.
func resolveFroms(ctx context.Context, repo git.Repo, pl plan.Plan, tasks []work.NewTask) (err error) {
	byKey, commits := map[string]work.NewTask{}, map[string]string{}
	for _, t := range tasks {
		byKey[t.Key] = t
	}
	for i := range tasks {
		def := &tasks[i].Definition
		if other, ok := byKey[def.From]; ok && other.Key != tasks[i].Key {
			if other.Promote == work.Manual && pl.Tasks[i].Promote == "" { // landing this one lands that one's work too
				tasks[i].Promote = work.Manual
			}
			continue
		}
		if _, known := commits[def.From]; !known && def.From != "" && err == nil {
			commits[def.From], err = commitOf(ctx, repo, def.From)
		}
		def.FromCommit = commits[def.From]
	}
	return err
}

// CheckTarget refuses a name that cannot be a target. It allows none at all.
func CheckTarget(target string) error {
	if target == "" {
		return nil
	}
	if err := git.CheckBranchName(target); err != nil {
		return fault.New(fault.Usage, "the target %q is no valid branch name: %v", target, err).Then("name another with --target")
	}
	if first, _, _ := strings.Cut(target, "/"); first == "orch" || first == "refs" {
		return fault.New(fault.Usage, "the target cannot be %q: names under %s/ are taken", target, first).
			Then("name a plain branch of your own with --target")
	}
	return nil
}

func resolve(checks []plan.Check) []work.Check {
	resolved := make([]work.Check, len(checks))
	for i, c := range checks {
		resolved[i] = c.Resolve()
	}
	return resolved
}

// readCheckout returns the project's policy and the branch that is checked out.
func readCheckout(ctx context.Context, p project.Project, env proc.Env, conf config.Project) (policy work.Policy, branch string, err error) {
	policy = work.Policy{Checkout: p.Checkout, Checks: resolve(conf.Checks), Env: conf.Env, Protected: append(conf.Protected, linkedConfig(p.Checkout)...), Clarify: conf.Clarify, Spares: conf.Spares}
	policy.StallAfter = max(userfile.DurationOr(conf.StallAfter, work.DefaultStallAfter), 100*time.Millisecond)
	if conf.Setup != nil {
		s := conf.Setup
		policy.Setup = &work.Setup{Check: plan.Check{Run: s.Run, Timeout: s.Timeout}.Resolve(), Inputs: s.Inputs, Keeps: s.Keeps}
	}
	if t := conf.Teardown; t != nil {
		policy.Teardown = new(plan.Check{Run: t.Run, Timeout: t.Timeout}.Resolve())
	}
	repo := p.In(p.Checkout, env)
	err = together(
		func() error {
			_, err := git.Version(ctx, env)
			return err
		},
		func() (err error) {
			if policy.Head, err = repo.Resolve(ctx, "HEAD"); err == nil && policy.Head == "" {
				err = fault.New(fault.NoCommits, "the repository has no commits on this branch, and workers start from one").
					Then("make one: git add -A && git commit -m 'First commit'")
			}
			return err
		},
		func() (err error) {
			branch, err = repo.CurrentBranch(ctx)
			return err
		},
		func() error { return CheckIdentity(ctx, repo) },
		func() (err error) {
			policy.Instructions, err = instructions(ctx, repo)
			return err
		},
		func() (err error) {
			policy.Includes, err = includes(ctx, repo, conf.Includes)
			return err
		},
	)
	return policy, branch, err
}

// CheckIdentity refuses to go on if git could not make a commit in the user's name.
func CheckIdentity(ctx context.Context, repo git.Repo) error {
	if err := repo.CheckIdentity(ctx); err != nil {
		return fault.New(fault.Usage, "git does not know whom to name on commits (%s)", work.LastLine(err.Error())).
			Then("set your identity: git config --global user.name NAME; git config --global user.email ADDRESS")
	}
	return nil
}

// includes lists the ignored files that .worktreeinclude names.
func includes(ctx context.Context, repo git.Repo, patterns []string) ([]string, error) {
	if len(patterns) == 0 {
		return nil, nil
	}
	paths, err := repo.Untracked(ctx, patterns)
	if err != nil {
		return nil, err
	}
	if len(paths) > maxIncludes {
		return nil, fault.New(fault.InvalidConfig, ".worktreeinclude matches %d files, and the limit is %d", len(paths), maxIncludes).
			Then("list only files such as .env there, and install dependencies with `setup` in %s", work.ConfigFile)
	}
	return repo.Ignored(ctx, paths)
}

// together runs the steps at once, and returns the error of the first in the list that has one.
func together(steps ...func() error) error {
	errs := make([]error, len(steps))
	var wg sync.WaitGroup
	for i, step := range steps {
		wg.Go(func() { errs[i] = step() })
	}
	wg.Wait()
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		return errs[i]
	}
	return nil
}
