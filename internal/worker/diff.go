package worker

import (
	"cmp"
	"context"
	"errors"
	"os"

	"orch/internal/api"
	"orch/internal/fault"
	"orch/internal/git"
	"orch/internal/keeper"
	"orch/internal/store"
)

// The bytes of a diff in one answer: by default, and at most.
const (
	defaultDiffBytes = 12 << 10
	maxDiffBytes     = 32 << 20
)

// Diff shows a worker's changes: for an accepted task those that would land, and otherwise all in its tree.
func (p *Pool) Diff(ctx context.Context, from api.Caller, req api.DiffRequest) (git.Patch, error) {
	w, job, err := p.loadWithJob(req.Session)
	if err != nil || w.Head == "" {
		return git.Patch{}, err
	}
	if req.Cursor < 0 || req.Limit < 0 {
		return git.Patch{}, fault.New(fault.Usage, "a cursor or limit cannot be negative").Then("start from 0")
	}
	want := git.PatchRequest{From: w.Base, Stat: req.Stat, Paths: req.Paths, Cursor: req.Cursor, Limit: min(cmp.Or(req.Limit, defaultDiffBytes), maxDiffBytes)}
	if req.Task != 0 && req.Task != w.Task {
		return p.landedDiff(ctx, from, req.Task, want)
	}
	if err := outOfSight(w); err != nil && job.Task.Commit == "" {
		return git.Patch{}, err
	}
	if link := p.FarLink(w); link != nil && job.Task.Commit == "" {
		return keeper.Diff.Call(ctx, link.Peer, keeper.DiffRequest{PatchRequest: want})
	}
	if _, err := os.Stat(w.Path); err != nil || job.Task.Commit != "" {
		if want.To = cmp.Or(job.Task.Commit, w.Head); w.On != "" {
			want.To = cmp.Or(job.Task.Commit, w.Saved, w.Head)
		}
		return p.Home.Project().Repo(from.Env).Patch(ctx, want)
	}
	link, err := p.Launcher.Start(ctx, keeper.Spec{Home: p.Home, Name: "diff", Variables: keeper.Variables{Env: from.Env}}, nil)
	if err != nil {
		return git.Patch{}, err
	}
	defer link.Close()
	return keeper.Diff.Call(ctx, link.Peer, keeper.DiffRequest{Tree: w.Path, PatchRequest: want})
}

// landedDiff shows what a task last brought to its target, for when its worker has gone on to another.
func (p *Pool) landedDiff(ctx context.Context, from api.Caller, task int64, want git.PatchRequest) (git.Patch, error) {
	want, err := store.Read(p.DB, func(r *store.Reader) (git.PatchRequest, error) {
		landed, err := store.One(r, func(l *[2]string) []any { return []any{&l[0], &l[1]} }, `SELECT parent, landed FROM landed WHERE task = ? ORDER BY id DESC LIMIT 1`, task)
		want.From, want.To = landed[0], landed[1]
		return want, err
	})
	if errors.Is(err, store.ErrNoRow) { // it changed nothing
		return git.Patch{}, nil
	} else if err != nil {
		return git.Patch{}, err
	}
	return p.Home.Project().Repo(from.Env).Patch(ctx, want)
}
