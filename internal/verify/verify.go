// Package verify runs checks on commits, in check trees that no worker has touched.
package verify

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"orch/internal/git"
	"orch/internal/keeper"
	"orch/internal/project"
	"orch/internal/remote"
	"orch/internal/store"
	"orch/internal/work"
)

// Verifier holds the project's check trees.
type Verifier struct {
	DB       *store.DB
	Home     project.Home
	Launcher *keeper.Launcher
	Places   *remote.Places

	trees slots
	bases bases
}

// Judge gives the verdict on a worker's reported attempt, whose commit the project has.
// last is the verdict on the attempt before. Files that failed there are not checked or tried again.
func (v *Verifier) Judge(ctx context.Context, job work.Job, a work.Attempt, w work.Worker, last *work.Verdict) (work.Verdict, error) {
	s := subject{job: job, commit: a.Seal.Commit, base: w.Base}
	var id string
	e, err := v.examine(ctx, job, a, w)
	if err == nil && a.Seal.Commit != "" && (len(job.Checks()) > 0 || job.Task.MaxAttempts > 1) {
		s.files, err = v.files(ctx, job, a.Seal.Commit)
		id = fmt.Sprintf("%.8x", sha256.Sum256([]byte(s.files+s.digest(nil))))
	}
	switch {
	case err != nil || job.Objection(e) != "":
	case last != nil && last.Subject == id && work.Failure(last.Checks) != nil:
		e.Checks = last.Checks
	default:
		e.Checks, err = v.run(ctx, s, job.Due(work.AtTask, e.Landing))
	}
	verdict := job.Judge(e)
	verdict.Named = named(job, e.Existing)
	if err == nil && len(e.Changed) == 0 && e.LostBase == "" && a.Seal.Commit != "" && !job.Definition.ReadOnly && job.Task.Reviews == 0 {
		if verdict.Strayed = v.strayed(ctx, job, w); verdict.Strayed != "" && !verdict.Accepted() {
			verdict.Problem += "; " + verdict.Strayed
		}
	}
	if verdict.Subject = id; verdict.Repeats(last) {
		verdict.Problem, verdict.Final = verdict.Problem+work.Unchanged, true
	}
	return verdict, err
}

func (v *Verifier) files(ctx context.Context, job work.Job, commit string) (string, error) {
	return v.Home.Project().Repo(job.Env).Resolve(ctx, commit+"^{tree}")
}

// examine reads what git can say of the sealed commit.
func (v *Verifier) examine(ctx context.Context, job work.Job, a work.Attempt, w work.Worker) (work.Evidence, error) {
	e, repo := work.Evidence{Report: *a.Report, Seal: a.Seal}, v.Home.Project().Repo(job.Env)
	if a.Seal.Commit == "" || a.Seal.Commit == cmp.Or(w.Origin, w.Base) {
		return e, nil
	}
	if onBase, err := repo.IsAncestor(ctx, w.Base, a.Seal.Commit); err != nil || !onBase {
		e.LostBase = git.Short(w.Base)
		return e, err
	}
	changes, err := repo.Diff(ctx, w.Base, a.Seal.Commit)
	e.Landing = git.Paths(changes)
	if e.Changed = e.Landing; err == nil && w.Origin != "" {
		e.Changed, err = ownChanges(ctx, repo, w, a.Seal.Commit, e.Landing)
	}
	for _, c := range changes {
		if !c.Added {
			e.Existing = append(e.Existing, c.Path)
		}
		if c.Submodule {
			e.Submodules = append(e.Submodules, c.Path)
		}
		if c.Symlink && len(job.Definition.Scope) > 0 && err == nil && slices.Contains(e.Changed, c.Path) {
			link := work.Link{Path: c.Path}
			link.Target, err = repo.Blob(ctx, c.Object)
			e.Links = append(e.Links, link)
		}
	}
	if err == nil && a.Number > 1 { // the seal looks only where the conflicts were, and a file can be moved
		e.Marked, err = repo.MarkedBy(ctx, w.Base, a.Seal.Commit)
	}
	if err == nil && len(job.Policy.Includes) > 0 {
		e.Leaks, err = repo.Touches(ctx, w.Base, a.Seal.Commit, job.Policy.Includes)
	}
	return e, err
}

// ownChanges leaves out what a worker took over at its start, and what was merged in from the target since.
func ownChanges(ctx context.Context, repo git.Repo, w work.Worker, commit string, landing []string) ([]string, error) {
	since, err := repo.Diff(ctx, w.Origin, commit)
	if err != nil {
		return nil, err
	}
	inherited, err := repo.DiffSinceFork(ctx, w.Base, w.Origin)
	relevant := slices.Sorted(slices.Values(append(git.Paths(inherited), landing...)))
	return slices.DeleteFunc(git.Paths(since), func(path string) bool {
		_, found := slices.BinarySearch(relevant, path)
		return !found
	}), err
}

// Try runs all of a job's checks on a commit as a verdict would, and records nothing.
func (v *Verifier) Try(ctx context.Context, job work.Job, commit, base string) (results []work.Result, err error) {
	return v.inCheckTree(ctx, subject{job: job, commit: commit, base: base}, job.Checks(), func(work.Result) error { return nil })
}

// subject is what checks are run on.
type subject struct {
	job                 work.Job
	commit, files, base string
	shared              bool // the checks run for other jobs too
}

// digest stands for all that the checks' outcome rests on, besides the files. A pass
// under another request's environment, or for another task, says nothing here.
func (s subject) digest(checks []work.Check) string {
	list := sha256.New()
	for _, c := range checks {
		fmt.Fprintf(list, "%q", c.Run)
	}
	t := s.job.Task
	return fmt.Sprintf("task %d, edit %d, policy %d, env %s, base %s, checks %.8x", t.ID, s.job.Definition.Edits, t.Policy, t.Env, s.base, list.Sum(nil))
}

// run runs checks in order, unless they have all passed on the same files. None is skipped
// alone, since a later one may rest on what it did. If set-up fails, its result is the only one.
func (v *Verifier) run(ctx context.Context, s subject, checks []work.Check) ([]work.Result, error) {
	passed, err := v.remembered(s, checks)
	if err != nil || len(passed) == len(checks) {
		return passed, err
	}
	if failed, err := v.runShared(ctx, []share{{s, checks, &passed}}, checks); failed != nil || err != nil {
		return failed, err
	}
	return passed, nil
}

// remembered returns the results of checks that have all passed on the same files, or none.
func (v *Verifier) remembered(s subject, checks []work.Check) ([]work.Result, error) {
	if len(checks) == 0 {
		return nil, nil
	}
	passed, err := store.Read(v.DB, func(r *store.Reader) ([][]work.Result, error) {
		return store.All(r, func(results *[]work.Result) []any { return []any{store.JSON(results)} },
			`SELECT results FROM pass WHERE tree = ? AND digest = ?`, s.files, s.digest(checks))
	})
	return slices.Concat(passed...), err
}
