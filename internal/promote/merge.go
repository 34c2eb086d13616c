package promote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"orch/internal/awake"
	"orch/internal/fault"
	"orch/internal/git"
	"orch/internal/keeper"
	"orch/internal/proc"
	"orch/internal/project"
	"orch/internal/store"
	"orch/internal/work"
)

const (
	// rounds is how often a merge is rebuilt because someone committed to the target meanwhile.
	rounds = 5
	// signPatience is how long a signer may take. It has no terminal to ask on.
	signPatience = 30 * time.Second
)

// land merges, checks and lands a task, and returns the target's new commit.
func (p *Promoter) land(ctx context.Context, job work.Job) (string, error) {
	if job.Env == nil {
		return "", fault.New(fault.Failed, "its environment was in the runtime folder, which has been cleared")
	}
	for range rounds {
		l, err := p.build(ctx, job)
		for deaths := 0; keeper.Died(err) && deaths < 2*rounds && !proc.Within(project.Settling, ctx.Done()); deaths++ {
			l, err = p.build(ctx, job)
		}
		if err != nil {
			return "", err
		}
		if err := p.move(ctx, job, l); !errors.Is(err, errTargetMoved) {
			return l.new, err
		}
	}
	return "", fmt.Errorf("%s kept moving while the merge was checked", job.Task.Target)
}

// build makes the commit that the target should move to, and checks it. It touches no ref or checkout.
func (p *Promoter) build(ctx context.Context, job work.Job) (l landing, err error) {
	task := job.Task
	repo := p.project.In(job.Policy.Checkout, job.Env) // for its attributes and identity
	l.task = task.ID
	if l.old, err = repo.Resolve(ctx, git.BranchRef(task.Target)); err != nil {
		return l, err
	}
	tip := l.old
	if tip == "" { // a new target starts where the task was created
		tip = job.Policy.Head
	}
	if merged, err := repo.IsAncestor(ctx, task.Commit, tip); err != nil || merged {
		l.new = tip
		return l, err
	}

	merged, parents, err := p.merge(ctx, repo, task, tip)
	if err != nil {
		return l, err
	}
	if !merged.Clean {
		return l, &behind{
			cause:    fault.New(fault.Conflict, "it conflicts with %s in %s", task.Target, work.List(merged.Conflicts)),
			feedback: fmt.Sprintf("Your work was accepted, but it conflicts with what has landed on %s since.\n", task.Target),
		}
	}
	commit := git.NewCommit{Tree: merged.Tree, Parents: parents}
	if commit.Message, err = p.message(job, nil); err == nil {
		l.new, err = repo.CommitTree(ctx, commit)
	}
	if err == nil {
		l.checks, err = p.check(ctx, job, l.new, tip)
	}
	if err != nil {
		return l, err
	}
	if message, err := p.message(job, l.checks); err != nil {
		return l, err
	} else if message != commit.Message { // the merged tree's checks have more to say
		commit.Message = message
		if l.new, err = repo.CommitTree(ctx, commit); err != nil {
			return l, err
		}
	}

	config, err := repo.Config(ctx)
	if err != nil || !config.Bool("commit.gpgsign") {
		return l, err
	}
	// A squash of the same tree, so that none of the worker's unsigned commits lands.
	commit.Parents, commit.Sign = commit.Parents[:1], true
	limited, cancel := awake.WithTimeout(ctx, signPatience)
	defer cancel()
	if l.new, err = repo.CommitTree(limited, commit); err != nil {
		if awake.Expired(limited) {
			err = fmt.Errorf("the signer did not answer within %s", signPatience)
		}
		return l, fault.New(fault.Failed, "the landing commit could not be signed: %v", err).Then("unlock your signing key")
	}
	return l, nil
}

// merge returns the task's work merged with tip, and the parents for its commit. If the user has
// rewritten the target, only the worker's own changes land: a merge would bring back what they dropped.
func (p *Promoter) merge(ctx context.Context, repo git.Repo, task work.Task, tip string) (git.Merged, []string, error) {
	w, err := store.Read(p.db, func(r *store.Reader) (work.Worker, error) { return r.Worker(task.Session) })
	if err != nil {
		return git.Merged{}, nil, err
	}
	ours, parents, grown := tip, []string{tip, task.Commit}, w.Base == tip
	if !grown {
		grown, err = repo.IsAncestor(ctx, w.Base, tip)
	}
	if err == nil && !grown {
		// A stand-in for tip makes the worker's base the merge base, which git 2.38 cannot be told.
		parents = parents[:1]
		ours, err = repo.CommitTree(ctx, git.NewCommit{Tree: tip + "^{tree}", Parents: []string{w.Base}, Message: task.Target})
	}
	if err != nil {
		return git.Merged{}, nil, err
	}
	merged, err := repo.MergeTree(ctx, ours, task.Commit)
	return merged, parents, err
}

func (p *Promoter) check(ctx context.Context, job work.Job, commit, tip string) ([]work.Result, error) {
	results, err := p.verifier.Merged(ctx, job, commit, tip)
	failure := work.Failure(results)
	if err != nil || failure == nil {
		return results, err
	}
	cause := fault.New(fault.Failed, "merged with %s, %s", job.Task.Target, failure)
	switch {
	case failure.Outcome == work.CouldNotRun:
		return nil, cause.Then("install what it needs")
	case failure.RedBase:
		cause.Message += ", and it fails without this work too"
		return nil, cause.Then("mend that on %s, or `orch task waive` it", job.Task.Target)
	}
	return nil, &behind{
		cause:    cause,
		feedback: fmt.Sprintf("Your work was accepted, but fails when merged with %s as it is now.\n%s", job.Task.Target, work.Outputs(results)),
	}
}

// message says in git what was proved of the task, and what was only claimed.
func (p *Promoter) message(job work.Job, merged []work.Result) (string, error) {
	a, err := store.Read(p.db, func(r *store.Reader) (work.Attempt, error) { return r.LastAttempt(job.Task.ID) })
	if err != nil || a.Verdict == nil {
		return "", cmp.Or(err, store.ErrMoved)
	}
	var body []string
	if a.Verdict.Merged = merged; !work.Ran(a.Verdict.AllChecks()) {
		body = []string{"No check ran."}
	}
	for _, f := range job.Task.Criteria {
		body = append(body, fmt.Sprintf("%s: %s", f.State, work.Headline(f.Text, 200)))
	}
	for _, r := range a.Verdict.AllChecks() {
		if r.Outcome == work.Passed {
			body = append(body, "passed: "+work.Headline(r.Check, 200))
		}
	}
	subject := fmt.Sprintf("Promote %s: %s", job.Task.Key, job.Task.Title)
	return job.Task.CommitMessage(subject, strings.Join(append(body, a.Verdict.Remarks()...), "\n")), nil
}
