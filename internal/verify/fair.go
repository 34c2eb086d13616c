package verify

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/singleflight"

	"orch/internal/mail"
	"orch/internal/store"
	"orch/internal/work"
)

// doubtful lists the results that failed, if all of them are the project's checks. Such a failure may
// not be the work's, so it is looked into before it costs an attempt.
func doubtful(checks []work.Check, results []work.Result) (failed []int) {
	for i, r := range results {
		if r.OK() {
			continue
		}
		if r.Setup || !checks[i].Project || r.Outcome == work.CouldNotRun {
			return nil
		}
		failed = append(failed, i)
	}
	return failed
}

// bases remembers how checks went on the commits that work builds on, so that many tasks pay for one run.
type bases struct {
	runs    singleflight.Group
	results sync.Map // []work.Result
}

// blameBase marks each doubtful failure whose check fails without the work too.
func (v *Verifier) blameBase(ctx context.Context, s subject, checks []work.Check, results []work.Result) error {
	failed := doubtful(checks, results)
	if len(failed) == 0 {
		return nil
	}
	theirs := slices.DeleteFunc(slices.Clone(checks[:failed[len(failed)-1]+1]), func(c work.Check) bool { return !c.Project })
	key := fmt.Sprint(s.base, s.job.Task.Policy, s.job.Task.Env, s.job.Definition.On, theirs)
	onBase, err := v.onBase(ctx, key, subject{job: s.job, commit: s.base, base: s.base}, theirs)
	for _, i := range failed {
		results[i].RedBase = slices.ContainsFunc(onBase, func(r work.Result) bool { return !r.Setup && r.Check == results[i].Check && !r.OK() })
	}
	return err
}

func (v *Verifier) onBase(ctx context.Context, key string, s subject, checks []work.Check) ([]work.Result, error) {
	for {
		known, err, shared := v.bases.runs.Do(key, func() (any, error) {
			if known, ok := v.bases.results.Load(key); ok {
				return known, nil
			}
			results, err := v.inCheckTree(ctx, s, checks, func(r work.Result) error {
				return v.DB.Write(func(tx *store.Tx) error {
					return tx.TaskEvent(s.job.Task, work.CheckEvent, "without its work, "+r.String())
				})
			})
			if err == nil {
				v.bases.results.Store(key, results)
			}
			return results, err
		})
		if results, _ := known.([]work.Result); err == nil || !shared || ctx.Err() != nil { // if not, another's task was stopped
			return results, err
		}
	}
}

// TellRedBase tells a Run's reader that a check fails on a commit of the target, unless they have been told.
func TellRedBase(tx *store.Tx, t work.Task, base string, r work.Result) error {
	news, err := store.All(tx.Reader, store.Value[bool], `INSERT OR IGNORE INTO red_base (run, base, line) VALUES (?, ?, ?) RETURNING TRUE`, t.Run, base, r.Check)
	if err != nil || len(news) == 0 {
		return err
	}
	return mail.EscalateState(tx, t, fmt.Sprintf("The project's check %q fails on %s itself, so tasks that meet it are held, and spend no attempt. "+
		"Mend it there, or with a task that names it as its own check; then start them again. Only the user can waive it, with `orch task waive`.",
		work.Headline(r.Check, 200), t.Target))
}
