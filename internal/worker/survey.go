package worker

import (
	"context"
	"os"
	"runtime"

	"golang.org/x/sync/errgroup"

	"orch/internal/api"
	"orch/internal/keeper"
	"orch/internal/store"
	"orch/internal/work"
)

// Survey compares each worker's tree with its target as they are now.
func (p *Pool) Survey(ctx context.Context, from api.Caller, _ api.None) (api.Trees, error) {
	workers, err := store.Read(p.DB, func(r *store.Reader) ([]work.Worker, error) {
		return r.Workers(`state != 'pruned' AND head != '' ORDER BY id`)
	})
	result := api.Trees{Worktrees: make([]api.Tree, len(workers))}
	if err != nil || len(workers) == 0 {
		return result, err
	}
	// One keeper with no tree of its own reads them all, so that no worker is held up.
	link, err := p.Launcher.Start(ctx, keeper.Spec{Home: p.Home, Name: "survey", Variables: keeper.Variables{Env: from.Env}}, nil)
	if err != nil {
		return result, err
	}
	defer link.Close()

	var group errgroup.Group
	group.SetLimit(runtime.NumCPU())
	for i, w := range workers {
		group.Go(func() (err error) {
			result.Worktrees[i], err = p.survey(ctx, link, w)
			return err
		})
	}
	return result, group.Wait()
}

func (p *Pool) survey(ctx context.Context, link *keeper.Link, w work.Worker) (api.Tree, error) {
	task, err := store.Read(p.DB, func(r *store.Reader) (work.Task, error) { return r.Task(w.Task) })
	if err != nil {
		return api.Tree{}, err
	}
	tree := api.Tree{Session: w.Session, Branch: w.Branch, Path: w.Path, Target: task.Target, State: task.State, Checked: task.Checked}
	if _, err := os.Stat(w.Path); err != nil {
		tree.Problem = "its folder is gone"
		return tree, nil //nolint:nilerr // it is this tree's state, not the survey's failure
	}
	tip, err := Tip(ctx, p.Home.Project().Repo(os.Environ()), work.Job{Task: task, Policy: work.Policy{Head: w.Base}})
	if err == nil {
		survey, failure := keeper.Survey.Call(ctx, link.Peer, keeper.Comparison{Tree: w.Path, Tip: tip})
		if err = failure; err == nil {
			tree.Survey = &survey
		}
	}
	if err != nil {
		tree.Problem = err.Error()
	}
	return tree, nil
}
