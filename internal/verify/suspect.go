package verify

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"orch/internal/git"
	"orch/internal/store"
	"orch/internal/work"
)

// named returns those of the paths that are a word in the line of one of a job's checks.
func named(job work.Job, paths []string) []string {
	inLines := words(job.Checks())
	return slices.DeleteFunc(slices.Clone(paths), func(file string) bool { return !inLines[file] })
}

// strayed says how the user's checkout has changed, other than by orch, since a task that has nothing to show began.
// Its worker may have worked there. So may the user, so this is only ever pointed out. What cannot be read is left unsaid.
func (v *Verifier) strayed(ctx context.Context, job work.Job, w work.Worker) string {
	checkout := git.Repo{Dir: job.Policy.Checkout, Env: job.Env}
	if checkout.Dir == "" || w.Base == "" {
		return ""
	}
	status, err := checkout.Status(ctx, true)
	if err != nil {
		return ""
	}
	var commits []string
	if status.Head != w.Base && status.Head != job.Policy.Head {
		commits, _ = checkout.Mainline(ctx, status.Head, []string{w.Base, job.Policy.Head}, nil)
	}
	if len(commits)+len(status.Changed) == 0 {
		return ""
	}
	began, err := store.Read(v.DB, func(r *store.Reader) (_ int64, err error) {
		if commits, err = store.All(r, store.Value[string], `SELECT value FROM json_each(?) WHERE value IS NOT NULL
			AND NOT EXISTS (SELECT 1 FROM landed WHERE value IN (landed, left_at)) AND value NOT IN (SELECT landed FROM landing) ORDER BY key`, store.JSON(&commits)); err != nil {
			return 0, err
		}
		return store.One(r, store.Value[int64], `SELECT at FROM event WHERE run = ? AND task = ? AND state = 'running' ORDER BY seq LIMIT 1`, job.Task.Run, job.Task.Key)
	})
	if err != nil {
		return ""
	}
	var how []string
	if len(commits) > 0 {
		how = append(how, work.Count(len(commits), "commit")+" up to "+git.Short(commits[0]))
	}
	if edited := slices.DeleteFunc(status.Changed, func(file string) bool {
		info, err := os.Lstat(filepath.Join(checkout.Dir, file))
		return err != nil || !info.ModTime().After(time.UnixMilli(began))
	}); len(edited) > 0 {
		how = append(how, "edits to "+work.List(edited))
	}
	if len(how) == 0 {
		return ""
	}
	return "the main checkout changed while it ran, by " + strings.Join(how, " and ") + "; orch has left that as it is"
}
