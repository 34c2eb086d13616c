package worker

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"orch/internal/api"
	"orch/internal/audit"
	"orch/internal/failpoint"
	"orch/internal/fault"
	"orch/internal/git"
	"orch/internal/keeper"
	"orch/internal/store"
	"orch/internal/wire"
	"orch/internal/work"
	"orch/internal/worktree"
)

// Prune removes trees and branches. Unforced, it removes only those whose work has all
// landed. Forced, it saves the rest under a ref first. It never touches an open task's tree.
// With no session named, the spares go too.
func (p *Pool) Prune(ctx context.Context, from api.Caller, req api.PruneRequest) (api.Prunings, error) {
	workers, err := store.Read(p.DB, func(r *store.Reader) ([]work.Worker, error) {
		if len(req.Sessions) == 0 {
			return r.Workers(store.Unpruned + ` ORDER BY id`)
		}
		named := make([]work.Worker, len(req.Sessions))
		for i, session := range req.Sessions {
			var err error
			if named[i], err = r.Worker(session); err != nil {
				return nil, err
			}
		}
		return named, nil
	})
	result := api.Prunings{Worktrees: make([]api.Pruning, len(workers))}
	for i, w := range workers {
		// A removal that has begun is finished, even if its caller has gone.
		outcome, err := p.prune(context.WithoutCancel(ctx), w.Session, from, req)
		if err != nil {
			outcome = api.Pruning{Reason: err.Error()}
		}
		outcome.Session = w.Session
		result.Worktrees[i] = outcome
		if !outcome.Removed && len(req.Sessions) > 0 && !req.DryRun {
			result.Refusal = fault.New(fault.Kept, "%s was not pruned: %s", w.Session, outcome.Reason).
				Then("promote or stop it first; --force saves unlanded work under a ref and then removes it")
			if req.Force {
				result.Refusal.Next = "mend that, or end its worker with `orch worker stop`"
			}
		}
		if ctx.Err() != nil {
			return result, ctx.Err()
		}
	}
	if !req.DryRun && (len(req.Sessions) == 0 || slices.ContainsFunc(workers, func(w work.Worker) bool { return w.Site != "" })) {
		var unswept error
		if result.Places, unswept = p.Places.Sweep(ctx, from.Env); unswept != nil {
			result.Unswept = unswept.Error()
		}
	}
	if err != nil || len(req.Sessions) > 0 {
		return result, err
	}
	if result.Spares, err = p.Spares(); err == nil && !req.DryRun {
		err = p.dropSpares()
	}
	return result, err
}

func (p *Pool) prune(ctx context.Context, session string, from api.Caller, req api.PruneRequest) (api.Pruning, error) {
	return p.withPruner(ctx, session, from, func(pr *pruner) (api.Pruning, error) { return pr.run(ctx, req) })
}

// withPruner calls act, unless the worker is in use or has no tree to remove.
func (p *Pool) withPruner(ctx context.Context, session string, from api.Caller, act func(*pruner) (api.Pruning, error)) (api.Pruning, error) {
	p.pruning.Lock()
	defer p.pruning.Unlock()
	if p.take(session) != nil {
		return api.Pruning{Reason: "its worker is active"}, nil
	}
	defer p.letGo(session)
	w, job, err := p.loadWithJob(session)
	switch {
	case err != nil:
		return api.Pruning{}, err
	case w.State == work.WorkerPruned:
		return api.Pruning{Removed: true, Reason: "it was already pruned"}, nil
	case w.Health.Condition == work.Uncertain:
		return api.Pruning{Reason: "nobody knows whether its worker is active"}, nil
	case w.State.Live() || job.Task.Busy() || job.Task.State == work.Waiting || p.Seated(job.Task.Seat):
		return api.Pruning{Reason: "its worker is active"}, nil
	case p.Watchers(session).Anyone():
		return api.Pruning{Reason: watched}, nil
	case w.Retained:
		return api.Pruning{Reason: retained}, nil
	}
	link, err := p.borrow(ctx, w, from.Env)
	if err != nil {
		return api.Pruning{}, err
	}
	defer p.DB.Notify(trashed)
	defer link.Exit()
	return act(&pruner{pool: p, by: from, repo: p.Home.Project().Repo(from.Env), link: link, worker: w, job: job, event: work.WorkerEvent})
}

func (p *Pool) loadWithJob(session string) (w work.Worker, job work.Job, err error) {
	job, err = store.Read(p.DB, func(r *store.Reader) (work.Job, error) {
		if w, err = r.Worker(session); err != nil {
			return work.Job{}, err
		}
		return r.Job(w.Task)
	})
	return w, job, err
}

// pruner is the removal of one tree.
type pruner struct {
	pool   *Pool
	by     api.Caller
	repo   git.Repo
	link   *keeper.Link
	worker work.Worker
	job    work.Job
	event  work.EventKind
	since  time.Time // if set, any later change keeps the tree, also one that git ignores
}

func (p *pruner) run(ctx context.Context, req api.PruneRequest) (api.Pruning, error) {
	saved, err := keeper.Snapshot.Call(ctx, p.link.Peer, p.worker.Base)
	if err != nil {
		return api.Pruning{}, err
	}
	var contents worktree.Contents
	if saved.Missing {
		saved.Head, saved.Commit = p.worker.Head, p.worker.Saved
		if p.worker.On != "" && saved.Commit != "" {
			if saved.Dirty, err = savedChanges(ctx, p.repo, p.worker); err != nil {
				return api.Pruning{}, err
			}
		}
	} else if contents, err = keeper.Contents.Call(ctx, p.link.Peer, wire.None{}); err != nil || contents.Nested != "" {
		return api.Pruning{Reason: "it holds another repository, in " + contents.Nested + "; move or delete that first", Bytes: contents.Bytes}, err
	}

	unlanded := p.unlanded(ctx, saved)
	if unlanded == "" && !p.since.IsZero() && contents.LatestAt.After(p.since) {
		unlanded = fmt.Sprintf("%q in it was changed after its worker stopped", contents.Latest)
	}
	outcome := api.Pruning{Removed: unlanded == "" || req.Force, Reason: cmp.Or(unlanded, "it holds nothing that has not landed"), Bytes: contents.Bytes}
	if !outcome.Removed || req.DryRun {
		return outcome, nil
	}
	if unlanded != "" {
		if err := audit.Record(p.pool.Home.Project(), p.by, "worktree_prune --force", p.worker.Session+": "+unlanded); err != nil {
			return api.Pruning{}, err
		}
	}
	keep := kept{snapshot: &saved.Commit}
	if unlanded != "" || saved.Commit != "" {
		// The name is its own, so that no later save of this worker replaces it.
		keep.commit = cmp.Or(saved.Commit, saved.Head)
		keep.name = "pruned-" + git.Short(keep.commit)
		outcome.Saved = pin(p.worker, keep.name)
	}
	return outcome, p.remove(ctx, saved, keep)
}

// unlanded says what work the tree holds that is not on its target, or is "".
func (p *pruner) unlanded(ctx context.Context, saved keeper.Saved) string {
	task := p.job.Task
	if p.worker.Site != "" {
		return "its tree on " + p.worker.Where() + " holds what could not be saved, which --force deletes for good"
	}
	if len(saved.Dirty) > 0 {
		return "it has uncommitted changes: " + work.List(saved.Dirty)
	}
	if saved.Head == p.worker.Base || task.Reviews != 0 || task.State.Succeeded() && saved.Head == task.Commit {
		return ""
	}
	if tip, err := Tip(ctx, p.repo, p.job); err == nil {
		if merged, _ := p.repo.IsAncestor(ctx, saved.Head, tip); merged {
			return ""
		}
		// If merging it would change nothing, the user has squashed or picked it by hand.
		if merged, err := p.repo.MergeTree(ctx, tip, saved.Head); err == nil && merged.Clean {
			if files, _ := p.repo.Resolve(ctx, tip+"^{tree}"); files == merged.Tree {
				return ""
			}
		} else if err == nil {
			return fmt.Sprintf("it cannot be proved to have landed: %s differs from it in %s", task.Target, work.List(merged.Conflicts))
		}
	}
	what := fmt.Sprintf("it has commits that are not on %s", cmp.Or(task.Target, "any target"))
	if changes, err := p.repo.DiffSinceFork(ctx, p.worker.Base, saved.Head); err == nil && len(changes) > 0 {
		what += ", changing " + work.List(git.Paths(changes))
	}
	return what
}

func (p *pruner) remove(ctx context.Context, saved keeper.Saved, keep kept) error {
	w := p.worker
	if saved.Missing && keep.commit != "" {
		if err := p.repo.UpdateRefs("orch: remove "+w.Session, git.SetRef(pin(w, keep.name), keep.commit)); err != nil {
			return err
		}
	}
	if saved.Missing {
		if err := worktree.At(w.Path, nil, nil).Abandon(); err != nil {
			return err
		}
	} else {
		if err := p.pool.bringHome(ctx, p.repo, p.link, w, saved.Head, keep); err != nil {
			return err
		}
		if _, err := keeper.Remove.Call(ctx, p.link.Peer, saved.Snapshot); err != nil {
			return err
		}
	}
	failpoint.TreeRemoved.Pass()
	w.Head = saved.Head
	if err := dropBranch(ctx, p.repo, w); err != nil {
		return err
	}
	failpoint.BranchDropped.Pass()
	event := "pruned"
	if keep.commit != "" {
		event += "; its work is saved at " + pin(w, keep.name)
	}
	return p.pool.update(w, p.event, event, func(w *work.Worker) { w.State, w.Site = work.WorkerPruned, "" })
}
