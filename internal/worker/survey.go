package worker

import (
	"cmp"
	"context"
	"os"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"orch/internal/api"
	"orch/internal/git"
	"orch/internal/keeper"
	"orch/internal/store"
	"orch/internal/work"
	"orch/internal/worktree"
)

// Survey compares each worker's tree with its target as they are now.
func (p *Pool) Survey(ctx context.Context, from api.Caller, _ api.None) (api.Trees, error) {
	defer p.Still()()
	workers, err := store.Read(p.DB, func(r *store.Reader) ([]work.Worker, error) {
		return r.Workers(store.Unpruned + ` AND head != '' ORDER BY id`)
	})
	result := api.Trees{Worktrees: make([]api.Tree, len(workers))}
	if err == nil {
		result.Spares, err = p.Spares()
	}
	if err != nil || len(workers) == 0 {
		return result, err
	}
	// One keeper with no tree of its own reads them all, so that no worker is held up.
	link, err := p.Launcher.Start(ctx, keeper.Spec{Home: p.Home, Name: "survey", Variables: keeper.Variables{Env: from.Env}}, nil)
	if err != nil {
		return result, err
	}
	defer link.Close()

	var tips sync.Map // each target's is read once
	tipOf := func(job work.Job) (string, error) {
		read, _ := tips.LoadOrStore(cmp.Or(job.Task.Target, job.Policy.Head), sync.OnceValues(func() (string, error) {
			return Tip(ctx, p.Home.Project().Repo(os.Environ()), job)
		}))
		return read.(func() (string, error))()
	}
	var group errgroup.Group
	group.SetLimit(runtime.NumCPU())
	for i, w := range workers {
		group.Go(func() (err error) {
			result.Worktrees[i], err = p.survey(ctx, link, w, tipOf)
			return err
		})
	}
	return result, group.Wait()
}

func (p *Pool) survey(ctx context.Context, link *keeper.Link, w work.Worker, tipOf func(work.Job) (string, error)) (api.Tree, error) {
	var attempts []work.Attempt
	task, err := store.Read(p.DB, func(r *store.Reader) (_ work.Task, err error) {
		if attempts, err = r.Attempts(w.Task); err != nil {
			return work.Task{}, err
		}
		return r.Task(w.Task)
	})
	if err != nil {
		return api.Tree{}, err
	}
	tree := api.Tree{Session: w.Session, Branch: w.Branch, Path: w.Path, Target: task.Target, State: task.State, Checked: task.Checked}
	tree.Verdict = verdictOn(task, attempts, nil)
	if tree.On = w.Where(); w.On != "" {
		tree.Path = ""
	} else if _, err := os.Stat(w.Path); err != nil {
		tree.Problem = "its folder is gone"
		return tree, nil //nolint:nilerr // it is this tree's state, not the survey's failure
	}
	tree.Bytes = worktree.Size(w.Path)
	tip, err := tipOf(work.Job{Task: task, Policy: work.Policy{Head: w.Base}})
	if err == nil {
		survey, failure := p.compare(ctx, link, w, tip)
		if err = failure; err == nil {
			tree.Survey, tree.Verdict = &survey, verdictOn(task, attempts, &survey)
		}
	}
	if err != nil {
		tree.Problem = err.Error()
	}
	return tree, nil
}

// compare reads a tree here through link, and a far one through its own keeper or, with none, as it last came home.
func (p *Pool) compare(ctx context.Context, link *keeper.Link, w work.Worker, tip string) (s worktree.Survey, err error) {
	if err := outOfSight(w); err != nil {
		return s, err
	}
	repo := p.Home.Project().Repo(os.Environ())
	if w.On != "" {
		link = p.FarLink(w)
	}
	if link == nil {
		if s.Dirty, err = savedChanges(ctx, repo, w); err == nil {
			s.Head = w.Head
			s.Ahead, s.Behind, err = repo.Distance(ctx, w.Head, tip)
		}
		return s, err
	}
	if err := link.Supply(ctx, repo, tip); err != nil {
		return s, err
	}
	return keeper.Survey.Call(ctx, link.Peer, keeper.Comparison{Tree: w.Path, Tip: tip})
}

// savedChanges lists the uncommitted changes of a worker's last snapshot.
func savedChanges(ctx context.Context, repo git.Repo, w work.Worker) ([]string, error) {
	changes, err := repo.Diff(ctx, w.Head, cmp.Or(w.Saved, w.Head))
	return git.Paths(changes), err
}

// verdictOn words a task's last verdict, and says so if the tree is no longer what was judged.
func verdictOn(t work.Task, attempts []work.Attempt, now *worktree.Survey) string {
	for _, a := range slices.Backward(attempts) {
		if a.Verdict == nil {
			continue
		}
		verdict := "passed"
		if !a.Verdict.Accepted() {
			verdict = "failed"
		} else if !t.Checked {
			verdict = "unchecked"
		}
		if now != nil && a.Seal.Commit != "" && (now.Head != a.Seal.Commit || len(now.Dirty) > 0) {
			verdict += ", changed since"
		}
		return verdict
	}
	return ""
}
