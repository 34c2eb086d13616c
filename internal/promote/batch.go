package promote

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"orch/internal/failpoint"
	"orch/internal/fault"
	"orch/internal/keeper"
	"orch/internal/proc"
	"orch/internal/project"
	"orch/internal/verify"
	"orch/internal/work"
)

// rounds is how often a batch is rebuilt because someone committed to the target meanwhile.
const rounds = 5

// entry is an accepted task in a batch.
type entry struct {
	job       work.Job
	worker    work.Worker
	verdict   work.Verdict
	inherited string // the work of another task that it started on, if that has landed

	// What the latest build made of it.
	parent, tree, commit string
	alone                bool          // its commit has one parent
	checks               []work.Result // of the batch's tree
	failure              error
	branch               string // where its worker's branch is, or ""
}

// adds reports whether the target lacks the entry's work.
func (e *entry) adds() bool { return e.commit != e.parent }

func (e *entry) parents() []string {
	if e.alone {
		return []string{e.parent}
	}
	return []string{e.parent, e.job.Task.Commit}
}

// halts reports whether a failure says nothing of the work that met it.
func halts(ctx context.Context, err error) bool {
	return err != nil && (ctx.Err() != nil || keeper.Died(err) || fault.Is(err, fault.BadStore) || fault.Is(err, fault.BadDisk))
}

// land merges, checks and lands a batch with one move of its target. With no
// error, each entry has landed or has a failure. With one, none has landed.
func (p *Promoter) land(ctx context.Context, request string, batch []*entry) error {
	return p.persist(ctx, batch[0].job, func() (landing, error) {
		l, err := p.build(ctx, batch)
		l.act, l.request = promoting, request
		return l, err
	})
}

// persist builds a landing and makes it, and does so again if the target has moved or a process was killed.
func (p *Promoter) persist(ctx context.Context, job work.Job, build func() (landing, error)) error {
	for range rounds {
		l, err := build()
		for deaths := 0; keeper.Died(err) && deaths < 2*rounds && !proc.Within(project.Settling, ctx.Done()); deaths++ {
			l, err = build()
		}
		if err != nil || len(l.parts) == 0 {
			return err
		}
		if err := p.move(ctx, job, l); !errors.Is(err, errTargetMoved) {
			return err
		}
	}
	return fmt.Errorf("%s kept moving while the merge was checked", job.Task.Target)
}

// build makes the commit that the target should move to, with as much of the batch as passes its checks.
func (p *Promoter) build(ctx context.Context, batch []*entry) (l landing, err error) {
	var commits []string
	for _, e := range batch {
		commits, e.checks = append(commits, e.job.Task.Commit), nil
	}
	m, err := p.newMerger(ctx, batch[0].job, commits)
	if err != nil {
		return l, err
	}
	defer m.draft.Close()
	for _, e := range batch {
		e.branch, _ = m.draft.Branch(e.worker.Branch) // only for a note
	}
	good, err := sift(batch,
		func(waiting []*entry) ([]*entry, error) { return m.chain(ctx, waiting) },
		func(chain []*entry) (bool, error) {
			last := chain[len(chain)-1]
			if last.failure = p.check(ctx, m, chain); halts(ctx, last.failure) {
				return false, last.failure
			}
			return last.failure == nil, nil
		})
	if err != nil || len(good) == 0 {
		return l, err
	}
	l.old = m.old
	l.new, err = m.conclude(ctx, good)
	for _, e := range good {
		l.parts = append(l.parts, part{task: e.job.Task.ID, accepted: e.job.Task.Commit, parent: e.parent, landed: e.commit, checks: e.checks})
	}
	return l, err
}

// check runs the checks of every entry of a chain on its last tree. If they pass, the entries get the results.
func (p *Promoter) check(ctx context.Context, m *merger, chain []*entry) error {
	checked := slices.DeleteFunc(slices.Clone(chain), func(e *entry) bool { return !e.adds() || len(e.job.Checks()) == 0 })
	if len(checked) == 0 {
		return nil
	}
	if err := m.draft.Flush(ctx); err != nil {
		return err
	}
	last := chain[len(chain)-1]
	merge := verify.Merge{Commit: last.commit, Tip: m.tip}
	for _, e := range checked {
		merge.Jobs = append(merge.Jobs, e.job)
	}
	passed, failed, err := p.verifier.Merged(ctx, merge)
	if err != nil {
		return err
	}
	if failed == nil {
		for i, e := range checked {
			e.checks = passed[i]
		}
		return nil
	}
	if len(chain) > 1 {
		failpoint.BatchRed.Pass()
	}
	for i, r := range failed { // the target's own failure is no excuse once work ahead in the batch has mended it
		failed[i].RedBase = r.RedBase && !slices.ContainsFunc(chain[:len(chain)-1], func(e *entry) bool {
			return slices.ContainsFunc(e.checks, func(before work.Result) bool { return before.Check == r.Check && before.Outcome == work.Passed })
		})
	}
	return checkFailure(last.job.Task.Target, failed)
}

func checkFailure(target string, results []work.Result) error {
	failure := work.Failure(results)
	cause := fault.New(fault.Failed, "merged with %s, %s", target, failure)
	switch {
	case failure.Outcome == work.CouldNotRun:
		return cause.Then("install what it needs")
	case failure.RedBase:
		cause.Message += ", and it fails without this work too"
		return cause.Then("mend that on %s, or `orch task waive` it", target)
	}
	return &behind{
		cause:    cause,
		feedback: fmt.Sprintf("Your work was accepted, but fails when merged with %s as it is now.\n%s", target, work.Outputs(results)),
	}
}
