package promote

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"orch/internal/api"
	"orch/internal/audit"
	"orch/internal/fault"
	"orch/internal/git"
	"orch/internal/mail"
	"orch/internal/store"
	"orch/internal/work"
)

// Undo takes back the last promote or, given a key, reverts that task.
func (p *Promoter) Undo(ctx context.Context, from api.Caller, req api.UndoRequest) (result api.Undone, err error) {
	read := func() (err error) {
		result, err = store.Read(p.db, func(r *store.Reader) (api.Undone, error) { return undoneBy(r, from.Request) })
		return err
	}
	err = p.inTurn(ctx, func() (err error) {
		// A request that a crash cut short has been finished by now, and must not take back a second promote.
		if err := read(); err != nil || len(result.Tasks) > 0 {
			return err
		}
		if req.Key == "" {
			err = p.rewind(ctx, from)
		} else {
			err = p.revert(ctx, from, req)
		}
		if errors.Is(err, store.ErrMoved) {
			return fault.New(fault.WrongState, "nothing was undone, because a task was reopened meanwhile").Then("see how it stands with `orch status`")
		} else if err != nil {
			return err
		}
		return read()
	})
	return result, err
}

// landedParts lists the landings that a WHERE clause picks and that still stand, the oldest first.
func landedParts(r *store.Reader, where string, args ...any) ([]part, error) {
	return store.All(r, func(p *part) []any { return []any{&p.task, &p.parent, &p.landed} },
		`SELECT task, parent, landed FROM landed WHERE undone = '' AND `+where+` ORDER BY id`, args...)
}

// rewind moves a target back to where it was before the last promote.
func (p *Promoter) rewind(ctx context.Context, from api.Caller) error {
	l := landing{act: undoing, request: from.Request}
	var tasks []work.Task
	job, err := store.Read(p.db, func(r *store.Reader) (_ work.Job, err error) {
		l.parts, err = landedParts(r, `(request, target) = (SELECT request, target FROM landed WHERE undone = '' AND parent != landed ORDER BY id DESC LIMIT 1)`)
		if err == nil && len(l.parts) == 0 {
			err = fault.New(fault.NotFound, "there is no promote to undo").Then("see what has landed with `orch task list`")
		}
		for _, part := range l.parts {
			t, taskErr := r.Task(part.task)
			tasks, err = append(tasks, t), errors.Join(err, taskErr)
		}
		if err != nil {
			return work.Job{}, err
		}
		return r.Job(l.parts[0].task)
	})
	if err != nil {
		return err
	}
	job.Env, l.new, l.old = from.Env, l.parts[0].parent, l.parts[len(l.parts)-1].landed
	return p.persist(ctx, job, func() (landing, error) {
		if err := p.mayRewind(ctx, job, l, tasks); err != nil {
			return l, err
		}
		return l, audit.Record(p.project, from, "undo", fmt.Sprintf("%s from %s back to %s: %s", job.Task.Target, l.old, l.new, work.List(keys(tasks))))
	})
}

// mayRewind refuses to drop a commit that is not the promote's, or one that others may have.
func (p *Promoter) mayRewind(ctx context.Context, job work.Job, l landing, tasks []work.Task) error {
	repo, target := p.project.Repo(job.Env), job.Task.Target
	var instead []string
	for _, t := range slices.Backward(tasks) {
		if t.State != work.Promoted {
			return fault.New(fault.WrongState, "the last promote landed %s, which is %s again", t.Key, t.State).
				Then("let it land, and revert it with `orch undo %s`", work.ShellWord(t.Key))
		}
		instead = append(instead, "`orch undo "+work.ShellWord(t.Key)+"`")
	}
	refuse := func(format string, args ...any) error {
		return fault.New(fault.WrongState, format, args...).Then("revert with a new commit instead: %s", work.List(instead))
	}
	tip, err := repo.Resolve(ctx, git.BranchRef(target))
	if err != nil || tip == l.new { // the user has reset it, and only the record is left to put right
		return err
	}
	if holds, _ := repo.IsAncestor(ctx, l.old, tip); !holds {
		return fault.New(fault.WrongState, "%s no longer holds the last promote, %s", target, git.Short(l.old)).
			Then("it was rewritten or deleted, so take out what is left with git; `orch task retry` reopens a task")
	}
	since, err := repo.Mainline(ctx, tip, []string{l.new}, nil)
	if err != nil {
		return err
	}
	others := slices.DeleteFunc(since, func(commit string) bool {
		return slices.ContainsFunc(l.parts, func(p part) bool { return p.landed == commit && p.parent != commit })
	})
	if len(others) > 0 {
		return refuse("undoing the last promote would drop %s from %s, the latest being %s", work.Count(len(others), "later commit"), target, git.Short(others[0]))
	}
	for i, part := range l.parts[1:] {
		if part.parent != l.parts[i].landed {
			return refuse("%s was rewritten in the middle of the last promote", target)
		}
	}
	first := l.parts[slices.IndexFunc(l.parts, func(p part) bool { return p.landed != p.parent })]
	remotes, err := repo.RemotesWith(ctx, first.landed)
	if len(remotes) > 0 {
		return refuse("undoing the last promote would rewrite what was pushed to %s", work.List(remotes))
	}
	return err
}

func keys(tasks []work.Task) (keys []string) {
	for _, t := range tasks {
		keys = append(keys, t.Key)
	}
	return keys
}

// recordUndo puts the tasks right, and those that need them, once their work has left the target.
func recordUndo(tx *store.Tx, l landing, env []string) error {
	for _, part := range l.parts {
		t, a, err := judged(tx, part.task, work.Promoted)
		if err != nil {
			return err
		}
		// A revert takes every landing of a task that was reopened.
		if err := errors.Join(holdDependants(tx, t), tx.Exec(`UPDATE landed SET undone = ?, left_at = ? WHERE task = ? AND undone = '' AND (? OR landed = ?)`,
			l.request, l.new, t.ID, l.act == reverting, part.landed)); err != nil {
			return err
		}
		t.Landed, a.Verdict.Landed = "", false
		to, why := work.Accepted, "its promote was undone"
		if l.act == reverting { // its commit stays in the target's history, so only new work can land
			to, why = work.Cancelled, "reverted by "+git.Short(l.new)
			if l.new == l.old {
				why = "its changes were already gone from " + t.Target
			}
			t.Behind, t.Feedback = true, "Your work had landed, and the user has reverted it.\n"
		} else if env != nil { // its own went when it landed
			t.Env, err = tx.AddEnv(env)
		}
		t.Promote = work.Manual
		if err := errors.Join(err, tx.Exec(`UPDATE task SET promote = ? WHERE id = ?`, t.Promote, t.ID), tx.MoveAttempt(&a, a.State), tx.Move(&t, to, why),
			mail.Notify(tx, work.RunInbox(t.Run), "The user has taken task %s off %s. Do not land it again unless they ask.", t.Key, t.Target)); err != nil {
			return err
		}
	}
	return nil
}

// holdDependants has the tasks that need one, and have not begun, wait for it again. Those that have begun are stopped at their promote.
func holdDependants(tx *store.Tx, of work.Task) error {
	dependants, err := tx.Tasks(`id IN (SELECT task FROM need WHERE needs = ? AND NOT early) AND attempts = 0 AND state IN ('waiting', 'ready', 'blocked', 'cancelled')`, of.ID)
	for _, t := range dependants {
		err = errors.Join(err, tx.Exec(`UPDATE need SET met = FALSE WHERE task = ? AND needs = ?`, t.ID, of.ID))
		if t.State == work.Ready {
			err = errors.Join(err, tx.Move(&t, work.Waiting, "waits for "+of.Key))
		}
	}
	return err
}

// undoneBy says what a request has taken back. It has no tasks if that is nothing.
func undoneBy(r *store.Reader, request string) (u api.Undone, err error) {
	ids, err := store.All(r, func(id *int64) []any { return []any{id, &u.Target, &u.Commit} },
		`SELECT task, target, left_at FROM landed INDEXED BY landed_undone WHERE undone = ? AND undone != '' GROUP BY task ORDER BY min(id)`, request)
	if err != nil {
		return u, err
	}
	for _, id := range ids {
		t, taskErr := r.Task(id)
		u.Tasks, err = append(u.Tasks, t), errors.Join(err, taskErr)
	}
	dependants, readErr := r.Tasks(`id IN (WITH RECURSIVE below (id) AS (SELECT value FROM json_each(?1) UNION SELECT task FROM need JOIN below ON needs = below.id)
		SELECT id FROM below) AND id NOT IN (SELECT value FROM json_each(?1)) ORDER BY id`, store.JSON(&ids))
	u.Dependants = append([]work.Task{}, dependants...)
	return u, errors.Join(err, readErr)
}
