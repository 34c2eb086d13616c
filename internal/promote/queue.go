package promote

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"

	"orch/internal/api"
	"orch/internal/fault"
	"orch/internal/git"
	"orch/internal/proc"
	"orch/internal/store"
	"orch/internal/work"
)

// maxBatch bounds how much waits on one run of the checks.
const maxBatch = 64

// queue is one promote: the tasks that a caller has named or, with none, those that their Runs have queued.
type queue struct {
	*Promoter
	from     *api.Caller
	target   string // for work that has none
	request  string // names the promote, for `orch undo`
	waiting  []int64
	outcomes map[int64]api.Promotion
}

// drain gives each waiting task its outcome, which says why if it did not land. An error is orch's own failure.
func (q *queue) drain(ctx context.Context) error {
	q.outcomes, q.request = map[int64]api.Promotion{}, cmp.Or(q.request, rand.Text())
	for len(q.waiting) > 0 {
		// A task that was cancelled, paused or sent back meanwhile is found so by the next batch.
		if err := cmp.Or(ctx.Err(), q.nextBatch(ctx)); err != nil && !errors.Is(err, store.ErrMoved) {
			return err
		}
		q.waiting = slices.DeleteFunc(q.waiting, q.settled)
	}
	return nil
}

func (q *queue) settled(id int64) bool {
	_, ok := q.outcomes[id]
	return ok
}

func (q *queue) nextBatch(ctx context.Context) error {
	step, cancel := context.WithCancel(ctx)
	defer cancel()
	batch, err := q.gather(step, cancel)
	if err == nil && len(batch) > 0 {
		if err = q.land(step, q.request, batch); err == nil {
			return q.settle(ctx, batch)
		}
	}
	switch {
	case err == nil || errors.Is(err, errUnrecorded) || fault.Is(err, fault.BadStore):
		return err
	case step.Err() != nil || errors.Is(err, store.ErrMoved):
		return cmp.Or(ctx.Err(), store.ErrMoved)
	case len(batch) == 0:
		return err
	}
	for _, e := range q.blame(ctx, batch, err) {
		if err := q.refuse(ctx, e); err != nil {
			return err
		}
	}
	return nil
}

// gather takes the first tasks that can land together, and settles those on the way that cannot land at all.
// It calls moved if one that it took moves on before ctx ends.
func (q *queue) gather(ctx context.Context, moved func()) (batch []*entry, err error) {
	taken := func(id int64) bool {
		return slices.ContainsFunc(batch, func(e *entry) bool { return e.job.Task.ID == id })
	}
	for i := 0; i < len(q.waiting) && len(batch) < maxBatch; i++ {
		id := q.waiting[i]
		if q.settled(id) || taken(id) {
			continue
		}
		job, watch, _, err := q.db.WatchJob(ctx, id) // the watch ends with ctx
		if err != nil {
			return nil, err
		}
		e := &entry{job: job}
		if admitted, err := q.admit(ctx, e); err != nil {
			return nil, err
		} else if !admitted || len(batch) > 0 && e.job.Task.Target != batch[0].job.Task.Target {
			continue
		}
		var first int64
		switch first, e.failure = q.prerequisite(ctx, e, taken); {
		case halts(ctx, e.failure):
			return nil, e.failure
		case e.failure != nil:
			if err := q.refuse(ctx, e); err != nil {
				return nil, err
			}
		case taken(first) || len(batch) > 0 && !alike(batch[0].job, e.job):
			return batch, nil
		case first != 0:
			q.waiting = slices.Insert(q.waiting, i, first)
			i--
		default:
			context.AfterFunc(watch, moved)
			batch = append(batch, e)
		}
	}
	return batch, nil
}

// alike reports whether two jobs can share a batch. One git makes all its commits, and a waiver covers a whole tree.
func alike(a, b work.Job) bool {
	forGit := func(j work.Job) proc.Env {
		return proc.Env(j.Env).Without(func(name string) bool {
			return !strings.HasPrefix(name, "GIT_") && !slices.Contains([]string{"HOME", "XDG_CONFIG_HOME", "EMAIL", "GNUPGHOME"}, name)
		})
	}
	return a.Policy.Checkout == b.Policy.Checkout && slices.Equal(forGit(a), forGit(b)) &&
		slices.EqualFunc(a.Definition.Waivers, b.Definition.Waivers, func(a, b work.Waiver) bool { return a.Check == b.Check })
}

// admit fills in an entry, or settles a task that is not for this queue to land.
func (q *queue) admit(ctx context.Context, e *entry) (bool, error) {
	task := &e.job.Task
	if q.from != nil && e.job.Env == nil {
		e.job.Env = q.from.Env
	}
	task.Target = cmp.Or(task.Target, q.target)
	last, err := store.Read(q.db, func(r *store.Reader) (_ work.Attempt, err error) {
		if task.State == work.Accepted {
			if e.worker, err = r.Worker(task.Session); err != nil {
				return work.Attempt{}, err
			}
		}
		return r.LastAttempt(task.ID)
	})
	if last.Verdict != nil {
		e.verdict = *last.Verdict
	}
	outcome := api.Promotion{Session: task.Session, Target: task.Target, Commit: task.Landed}
	switch {
	case err != nil:
		return false, err
	case q.from == nil && !task.Queued:
	case task.State == work.Promoted:
		if holds, _ := q.project.Repo(e.job.Env).IsAncestor(ctx, task.Landed, git.BranchRef(task.Target)); holds {
			outcome.Note = "it was already promoted"
			break
		}
		outcome.Commit, outcome.Error = "", fault.New(fault.Failed, "it once landed as %s, which %s no longer holds", git.Short(task.Landed), task.Target).
			Then("if its work has gone too, bring it back with `orch task retry %s`", work.ShellWord(task.Key))
	case task.State == work.Done:
		outcome.Note = join("nothing to promote: it changed no file", e.verdict.Strayed)
	case task.State == work.Failed && e.verdict.Strayed != "":
		outcome.Error = fault.New(fault.Failed, "there is nothing to promote: %s", e.verdict.Problem).Then("look at your checkout with `git log` and `git status`")
	default:
		if outcome.Error = refusal(*task, q.from, q.target); outcome.Error == nil {
			return true, nil
		}
	}
	q.outcomes[task.ID] = outcome
	return false, nil
}

func refusal(t work.Task, from *api.Caller, target string) *fault.Error {
	switch {
	case t.State != work.Accepted:
		return fault.New(fault.Failed, "its task is %s, not accepted", t.State).
			Then("see why with `orch task show %s --run %s`", work.ShellWord(t.Key), t.Run)
	case t.Target == "":
		return fault.New(fault.Usage, "it was dispatched from a detached HEAD, so it has no target").Then("%s", t.Next())
	case target != "" && target != t.Target:
		return fault.New(fault.Usage, "its target is %s, not %s", t.Target, target).Then("leave out --target")
	case t.Guarded && (from == nil || from.Role != api.Operator):
		return fault.New(fault.Denied, "it changes a protected path, which only the operator may land (%s)", t.Reason).
			Then("ask the user to review it and run `%s`", t.Next())
	}
	return nil
}

// join puts notes together, leaving out the empty.
func join(notes ...string) string {
	return strings.Join(slices.DeleteFunc(notes, func(note string) bool { return note == "" }), "; ")
}
