// Package verify runs checks on commits, in check trees that no worker has touched.
package verify

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	"orch/internal/git"
	"orch/internal/keeper"
	"orch/internal/project"
	"orch/internal/store"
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

// Judge gives the verdict on a reported attempt, whose commit the project has. base is the worker's.
func (v *Verifier) Judge(ctx context.Context, job work.Job, a work.Attempt, base string) (work.Verdict, error) {
	e := work.Evidence{Report: *a.Report, Seal: a.Seal}
	if a.Seal.Commit != "" {
		changes, err := v.Home.Project().Repo(job.Env).DiffSinceFork(ctx, base, a.Seal.Commit)
		if err != nil {
			return work.Verdict{}, err
		}
		e.Changed = git.Paths(changes)
		e.Submodules = git.Paths(slices.DeleteFunc(changes, func(c git.Change) bool { return !c.Submodule }))
	}
	var err error
	if job.Objection(e) == "" {
		e.Checks, err = v.Run(ctx, job, a.Seal.Commit, base)
	}
	return job.Judge(e), err
}

// Run runs all of a job's checks on a commit, but for those that have passed on the same files.
// If set-up fails, its result is the last.
func (v *Verifier) Run(ctx context.Context, job work.Job, commit, base string) ([]work.Result, error) {
	checks := job.Checks()
	if len(checks) == 0 {
		return nil, nil
	}
	files, err := v.Home.Project().Repo(job.Env).Resolve(ctx, commit+"^{tree}")
	if err != nil {
		return nil, err
	}
	var results []work.Result
	var due []work.Check
	for _, c := range checks {
		passed, err := store.Read(v.DB, func(r *store.Reader) (bool, error) {
			return store.One(r, store.Value[bool], `SELECT EXISTS (SELECT 1 FROM pass WHERE tree = ? AND digest = ?)`, files, digest(job, c, base))
		})
		switch {
		case err != nil:
			return nil, err
		case passed:
			results = append(results, work.Result{Check: c.Run, Outcome: work.Passed})
		default:
			due = append(due, c)
		}
	}
	if len(due) == 0 {
		return results, nil
	}

	err = v.inCheckTree(ctx, job, commit, base, due, func(c work.Check, result work.Result) error {
		results = append(results, result)
		return v.DB.Write(func(tx *store.Tx) error {
			if result.Outcome == work.Passed {
				if err := tx.Exec(`INSERT OR IGNORE INTO pass (tree, digest) VALUES (?, ?)`, files, digest(job, c, base)); err != nil {
					return err
				}
			}
			return tx.TaskEvent(job.Task, work.CheckEvent, result.String())
		})
	})
	return results, err
}

// digest stands for all that a check's outcome rests on, besides the files. A pass
// under another request's environment, or for another task, says nothing here.
func digest(job work.Job, c work.Check, base string) string {
	inputs, _ := json.Marshal([]string{c.Run, base, job.Task.Env, job.Task.Session, strconv.FormatInt(job.Task.Policy, 10)})
	return fmt.Sprintf("%x", sha256.Sum256(inputs))
}

func (v *Verifier) inCheckTree(ctx context.Context, job work.Job, commit, base string, checks []work.Check, record func(work.Check, work.Result) error) error {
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
	link, err := v.Launcher.Start(ctx, keeper.Spec{Home: v.Home, Name: "c" + name, Tree: filepath.Join(v.Home.State, "checks", name), Env: env}, nil)
	if err != nil {
		return err
	}
	defer link.Exit()

	prepared, err := keeper.Prepare.Call(ctx, link.Peer, keeper.Preparation{
		Env: env, Setup: job.Policy.Setup,
		Start: worktree.Start{Source: source, Commit: commit, Target: job.Task.Target, Base: base},
	})
	if err != nil {
		return err
	}
	if prepared.Failure != nil {
		return record(*job.Policy.Setup, *prepared.Failure)
	}
	for _, c := range checks {
		result, err := keeper.Check.Call(ctx, link.Peer, c)
		if err != nil {
			return err
		}
		if err := record(c, result); err != nil {
			return err
		}
	}
	return nil
}
