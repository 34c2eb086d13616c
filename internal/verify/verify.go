// Package verify runs checks on commits, in check trees that no worker has touched.
package verify

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"

	"orch/internal/fault"
	"orch/internal/git"
	"orch/internal/keeper"
	"orch/internal/project"
	"orch/internal/store"
	"orch/internal/wire"
	"orch/internal/work"
	"orch/internal/worktree"
)

// Verifier holds the project's check trees.
type Verifier struct {
	DB       *store.DB
	Home     project.Home
	Launcher *keeper.Launcher

	trees slots
}

// Judge gives the verdict on a reported attempt, whose commit the project has. base is the worker's,
// and last the verdict on the attempt before. Files that failed there are not checked or tried again.
func (v *Verifier) Judge(ctx context.Context, job work.Job, a work.Attempt, base string, last *work.Verdict) (work.Verdict, error) {
	var files, subject string
	e, err := v.examine(ctx, job, a, base)
	if err == nil && a.Seal.Commit != "" && (len(job.Checks()) > 0 || job.Task.MaxAttempts > 1) {
		files, err = v.files(ctx, job, a.Seal.Commit)
		subject = fmt.Sprintf("%.8x", sha256.Sum256([]byte(files+digest(job, base))))
	}
	switch {
	case err != nil || job.Objection(e) != "":
	case last != nil && last.Subject == subject && work.Failure(last.Checks) != nil:
		e.Checks = last.Checks
	default:
		e.Checks, err = v.run(ctx, job, a.Seal.Commit, files, base)
	}
	verdict := job.Judge(e)
	if verdict.Subject = subject; verdict.Repeats(last) {
		verdict.Problem, verdict.Final = verdict.Problem+"; nothing has changed since it last failed so", true
	}
	return verdict, err
}

func (v *Verifier) files(ctx context.Context, job work.Job, commit string) (string, error) {
	return v.Home.Project().Repo(job.Env).Resolve(ctx, commit+"^{tree}")
}

// examine reads what git can say of the sealed commit.
func (v *Verifier) examine(ctx context.Context, job work.Job, a work.Attempt, base string) (work.Evidence, error) {
	e, repo := work.Evidence{Report: *a.Report, Seal: a.Seal}, v.Home.Project().Repo(job.Env)
	if a.Seal.Commit == "" || a.Seal.Commit == base {
		return e, nil
	}
	if onBase, err := repo.IsAncestor(ctx, base, a.Seal.Commit); err != nil || !onBase {
		e.LostBase = git.Short(base)
		return e, err
	}
	changes, err := repo.Diff(ctx, base, a.Seal.Commit)
	e.Changed = git.Paths(changes)
	for _, c := range changes {
		if !c.Added {
			e.Existing = append(e.Existing, c.Path)
		}
		if c.Submodule {
			e.Submodules = append(e.Submodules, c.Path)
		}
		if c.Symlink && len(job.Definition.Scope) > 0 && err == nil {
			link := work.Link{Path: c.Path}
			link.Target, err = repo.Blob(ctx, c.Object)
			e.Links = append(e.Links, link)
		}
	}
	if err == nil && len(job.Policy.Includes) > 0 {
		e.Leaks, err = repo.Touches(ctx, base, a.Seal.Commit, job.Policy.Includes)
	}
	return e, err
}

// Run runs a job's checks on a commit, in order, unless they have all passed on the same files.
// None is skipped alone, since a later one may rest on what it did. If set-up fails, its result is the only one.
func (v *Verifier) Run(ctx context.Context, job work.Job, commit, base string) ([]work.Result, error) {
	if len(job.Checks()) == 0 {
		return nil, nil
	}
	files, err := v.files(ctx, job, commit)
	if err != nil {
		return nil, err
	}
	return v.run(ctx, job, commit, files, base)
}

func (v *Verifier) run(ctx context.Context, job work.Job, commit, files, base string) (results []work.Result, err error) {
	checks := job.Checks()
	if len(checks) == 0 {
		return nil, nil
	}
	passed, err := store.Read(v.DB, func(r *store.Reader) (bool, error) {
		return store.One(r, store.Value[bool], `SELECT EXISTS (SELECT 1 FROM pass WHERE tree = ? AND digest = ?)`, files, digest(job, base))
	})
	if err != nil || passed {
		for _, c := range checks {
			results = append(results, work.Result{Check: c.Run, Outcome: work.Passed})
		}
		return results, err
	}

	err = v.inCheckTree(ctx, job, commit, base, func(result work.Result) error {
		results = append(results, result)
		return v.DB.Write(func(tx *store.Tx) error {
			if len(results) == len(checks) && work.Failure(results) == nil {
				if err := tx.Exec(`INSERT OR IGNORE INTO pass (tree, digest) VALUES (?, ?)`, files, digest(job, base)); err != nil {
					return err
				}
			}
			return tx.TaskEvent(job.Task, work.CheckEvent, result.String())
		})
	})
	if errors.Is(err, wire.ErrClosed) {
		err = fault.New(fault.CutShort, "the keeper of the check tree died")
	}
	return results, err
}

// digest stands for all that the checks' outcome rests on, besides the files. A pass
// under another request's environment, or for another task, says nothing here.
func digest(job work.Job, base string) string {
	return fmt.Sprintf("task %d, policy %d, env %s, base %s", job.Task.ID, job.Task.Policy, job.Task.Env, base)
}

func (v *Verifier) inCheckTree(ctx context.Context, job work.Job, commit, base string, record func(work.Result) error) error {
	source, err := worktree.ReadSource(ctx, v.Home.Project(), job)
	if err != nil {
		return err
	}
	slot, err := v.trees.take(ctx, job.Policy.CheckJobs)
	if err != nil {
		return err
	}
	defer v.trees.free(slot)

	// Each verdict has a keeper of its own, whose end takes with it whatever the checks left running.
	env := keeper.Environ(v.Home, job, slot, base).With("CI=true")
	name := strconv.Itoa(slot)
	tree := filepath.Join(v.Home.State, "checks", name)
	link, err := v.Launcher.Start(ctx, keeper.Spec{
		Home: v.Home, Name: "c" + name, Tree: tree, Lock: project.Lock(tree + ".lock"), Env: env, Checkout: job.Policy.Checkout,
	}, nil)
	if err != nil {
		return err
	}
	defer link.Exit()

	prepared, err := keeper.Prepare.Call(ctx, link.Peer, keeper.Preparation{
		Env: env, Fresh: true, Setup: job.Policy.Setup,
		Start: worktree.Start{Source: source, Commit: commit, Target: job.Task.Target, Base: base},
	})
	if err != nil {
		return err
	}
	if warning := prepared.Warning(); warning != "" {
		if err := v.DB.Write(func(tx *store.Tx) error {
			return tx.TaskEvent(job.Task, work.CheckEvent, "in the check tree, "+warning)
		}); err != nil {
			return err
		}
	}
	if prepared.Failure != nil {
		return record(*prepared.Failure)
	}
	for _, c := range job.Checks() {
		result, err := keeper.Check.Call(ctx, link.Peer, c)
		if err != nil {
			return err
		}
		if err := record(result); err != nil {
			return err
		}
	}
	return nil
}
