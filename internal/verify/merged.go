package verify

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"orch/internal/git"
	"orch/internal/proc"
	"orch/internal/store"
	"orch/internal/work"
)

// Merge is a commit that puts the work of some jobs on their target's tip.
type Merge struct {
	Jobs        []work.Job
	Commit, Tip string
}

// share is one job's part in the checking of a Merge.
type share struct {
	subject
	checks  []work.Check
	results *[]work.Result
}

// asked reports whether a result is one that the share needs.
func (s share) asked(r work.Result) bool {
	return r.Setup || slices.ContainsFunc(s.checks, func(c work.Check) bool { return c.Run == r.Check })
}

// Merged runs the checks that are due for each job, once for all jobs that would run them
// alike. It returns the results for each, or else those of the first run that failed.
func (v *Verifier) Merged(ctx context.Context, m Merge) (passed [][]work.Result, failed []work.Result, err error) {
	first := m.Jobs[0]
	var changes []git.Change
	if slices.ContainsFunc(m.Jobs, func(j work.Job) bool {
		return slices.ContainsFunc(j.Checks(), func(c work.Check) bool { return len(c.Paths) > 0 })
	}) {
		if changes, err = v.Home.Project().Repo(first.Env).Diff(ctx, m.Tip, m.Commit); err != nil {
			return nil, nil, err
		}
	}
	files, err := v.files(ctx, first, m.Commit)
	if err != nil {
		return nil, nil, err
	}

	passed = make([][]work.Result, len(m.Jobs))
	var order []string
	groups := map[string][]share{}
	for i, job := range m.Jobs {
		s := share{subject{job: job, commit: m.Commit, files: files, base: m.Tip}, job.Due(work.AtPromote, git.Paths(changes)), &passed[i]}
		if passed[i], err = v.remembered(s.subject, s.checks); err != nil {
			return nil, nil, err
		} else if len(passed[i]) == len(s.checks) {
			continue
		}
		key := conditions(job)
		if groups[key] == nil {
			order = append(order, key)
		}
		groups[key] = append(groups[key], s)
	}
	for _, key := range order {
		if failed, err = v.runGroup(ctx, groups[key]); failed != nil || err != nil {
			return nil, failed, err
		}
	}
	return passed, nil, nil
}

// runGroup checks shares that have the same conditions, in as few runs as it can. A failure counts
// only from a run for one job, since the check may have tripped on what another job's left behind.
func (v *Verifier) runGroup(ctx context.Context, rest []share) (failed []work.Result, err error) {
	for len(rest) > 0 {
		checks, n := combine(rest)
		if failed, err = v.runShared(ctx, rest[:n], checks); err != nil || failed != nil && n == 1 {
			return failed, err
		} else if failed == nil {
			rest = rest[n:]
			continue
		}
		i := max(0, slices.IndexFunc(rest, func(s share) bool { return s.asked(*work.Failure(failed)) }))
		if failed, err = v.runShared(ctx, rest[i:i+1], rest[i].checks); failed != nil || err != nil {
			return failed, err
		}
		rest = slices.Delete(rest, i, i+1)
	}
	return nil, nil
}

// conditions stands for all that a job gives a check tree. Jobs with the same can share one.
func conditions(job work.Job) string {
	p := job.Policy
	tree, _ := json.Marshal([]any{p.Checkout, p.Setup, p.Teardown, p.Env, p.Includes, p.Trial, job.Definition.Waivers, job.Definition.On}) // plain data
	// A shell changes these from one command to the next.
	env := proc.Env(job.Env).Without(func(name string) bool { return slices.Contains([]string{"_", "OLDPWD", "PWD", "SHLVL"}, name) })
	key := fmt.Sprintf("%s %q", tree, env)
	if asksForTask(job) {
		key += fmt.Sprint(job.Task.ID)
	}
	return key
}

// combine returns one list that holds the checks of the first n shares, each once. A check may rest
// on those before it, so each share's keep their order, and n stops at one whose order cannot be kept.
func combine(shares []share) (all []work.Check, n int) {
	for n, s := range shares {
		next, at := slices.Clone(all), len(all)
		for _, c := range slices.Backward(s.checks) {
			switch i := slices.IndexFunc(next, func(d work.Check) bool { return d.Run == c.Run }); {
			case i < 0:
				next = slices.Insert(next, at, c)
			case i > at || next[i].Timeout != c.Timeout:
				return all, n
			default:
				at, next[i].Project = i, next[i].Project && c.Project
			}
		}
		all = next
	}
	return all, len(shares)
}

// runShared runs checks once for several jobs, and returns the results only if one failed.
func (v *Verifier) runShared(ctx context.Context, shares []share, checks []work.Check) (failed []work.Result, err error) {
	s, note := shares[0].subject, ""
	if s.shared = len(shares) > 1; s.shared {
		note = fmt.Sprintf("in a batch of %d, ", len(shares))
	}
	results, err := v.inCheckTree(ctx, s, checks, func(r work.Result) error {
		return v.DB.Write(func(tx *store.Tx) error {
			for _, s := range shares {
				if s.asked(r) {
					if err := tx.TaskEvent(s.job.Task, work.CheckEvent, note+r.String()); err != nil {
						return err
					}
				}
			}
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	if work.Failure(results) != nil {
		if s.shared {
			return results, nil
		}
		return results, v.blameBase(ctx, s, checks, results)
	}
	return nil, v.DB.Write(func(tx *store.Tx) error {
		for _, s := range shares {
			*s.results = nil
			for _, c := range s.checks {
				*s.results = append(*s.results, results[slices.IndexFunc(results, func(r work.Result) bool { return r.Check == c.Run })])
			}
			if err := tx.Exec(`INSERT OR IGNORE INTO pass (tree, digest, results) VALUES (?, ?, ?)`, s.files, s.digest(s.checks), store.JSON(s.results)); err != nil {
				return err
			}
		}
		return nil
	})
}

// Backlog says how much waits for checks, if that is enough to put off new work, or is "".
func (v *Verifier) Backlog(checkJobs int) string {
	busy, waiting := v.trees.load()
	if busy == 0 {
		return ""
	}
	queued, _ := store.Read(v.DB, func(r *store.Reader) (int, error) {
		return store.One(r, store.Value[int], `SELECT count(*) FROM task INDEXED BY task_queued WHERE queued`)
	})
	if waiting += queued; waiting < max(4, 2*checkJobs) {
		return ""
	}
	return fmt.Sprintf("%d tasks are in line to be checked or promoted", waiting)
}
