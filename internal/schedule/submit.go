package schedule

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"orch/internal/api"
	"orch/internal/breaker"
	"orch/internal/fault"
	"orch/internal/git"
	"orch/internal/store"
	"orch/internal/work"
)

// RunPlan creates a plan's Run, and starts it.
func (s *Scheduler) RunPlan(ctx context.Context, from api.Caller, req api.PlanRequest) (api.Begun, error) {
	return s.submitPlan(ctx, from, req, true)
}

// LoadPlan creates a plan's Run, and starts nothing.
func (s *Scheduler) LoadPlan(ctx context.Context, from api.Caller, req api.PlanRequest) (api.Begun, error) {
	return s.submitPlan(ctx, from, req, false)
}

func (s *Scheduler) submitPlan(ctx context.Context, from api.Caller, req api.PlanRequest, start bool) (api.Begun, error) {
	order := from.Order
	run, err := store.Read(s.DB, func(r *store.Reader) (work.Run, error) { return runForPlan(r, from) })
	if err := cmp.Or(err, s.permitOrder(from, run, start)); err != nil {
		return api.Begun{}, err
	}
	run.Promotes, run.Unattended, run.Base = run.Promotes || start, req.Unattended, baseOf(run, order)
	result := api.Begun{Run: run.ID, Target: run.Target, Whole: from.Run == ""}
	if _, err := s.Workers.ReadTaken(ctx, order.Tasks[0].Key, from.Env); err != nil {
		return result, err
	}
	tip, err := s.ensureTarget(ctx, from, run.Target)
	if err != nil {
		return result, err
	}
	err = s.DB.Write(func(tx *store.Tx) (err error) {
		if result.After, err = tx.LastEvent(); err != nil {
			return err
		}
		if from.Mandate, err = bind(tx, from, run, start); err != nil {
			return err
		}
		run.Mandate, result.Mandate = from.Mandate, from.Mandate
		if err := saveRun(tx, run); err != nil {
			return err
		}
		opening := fmt.Sprintf("%s for %s, which is at %s", work.Count(len(order.Tasks), "task"), run.Target, git.Short(tip))
		if run.Mandate != "" {
			opening += ", under Mandate " + work.ShortID(run.Mandate)
		}
		if err := errors.Join(tx.RunEvent(run.ID, opening), beginSample(tx, order)); err != nil {
			return err
		}
		tasks, err := addTasks(tx, from, run.ID, run.Target, !start)
		if err != nil {
			return err
		}
		if result.Tasks = keys(tasks); from.Agent { // it wrote the plan, and knows them
			result.Tasks = result.Tasks[:min(len(tasks), 20)]
		}
		return tx.Acknowledge(ctx, result)
	})
	return result, err
}

// permitOrder asks the breaker and the Mandate whether the caller may have the tasks of their Order.
func (s *Scheduler) permitOrder(from api.Caller, run work.Run, start bool) error {
	_, err := store.Read(s.DB, func(r *store.Reader) (_ api.None, err error) {
		for _, t := range from.Order.Tasks {
			if start && err == nil {
				err = breaker.Permit(r, from, t.Definition)
			}
		}
		return api.None{}, cmp.Or(err, mayAfford(r, from, run, start))
	})
	return err
}

// runForPlan returns a new Run or, for a Chair, its own, so that the plan's mail comes to it.
func runForPlan(r *store.Reader, from api.Caller) (work.Run, error) {
	order := from.Order
	if from.Run == "" {
		return work.Run{ID: work.NewRunID(), Objective: order.Objective, Target: order.Target, Jobs: order.Jobs, Checks: order.Checks, Pinned: true}, nil
	}
	for i := range order.Tasks {
		if _, err := freeKey(r, from.Run, order.Tasks[i].Key, true); err != nil {
			return work.Run{}, err
		}
		if def := &order.Tasks[i].Definition; !def.ReadOnly { // the Run's own checks are also those of its other tasks
			def.Checks = append(def.Checks, order.Checks...)
		}
	}
	run, err := r.Run(from.Run)
	if run.Jobs = order.Jobs; order.Pinned || !run.Pinned {
		run.Target = order.Target
	}
	return run, err
}

// baseOf is what a Run's target branches off, which a seat or an earlier request may have said, or "".
func baseOf(run work.Run, order *work.Order) string {
	if base := cmp.Or(run.Base, order.Base); base != run.Target {
		return base
	}
	return ""
}

// saveRun stores what a request changes of a Run, and leaves its reader, who may have changed since it was read.
func saveRun(tx *store.Tx, run work.Run) error {
	if stored, err := tx.Run(run.ID); err == nil {
		run.Reader = stored.Reader
		if stored.Pinned {
			run.Target = stored.Target
		}
	}
	return tx.SaveRun(run)
}

// Dispatch creates one task with its worker, to start as soon as its Run has room.
func (s *Scheduler) Dispatch(ctx context.Context, from api.Caller, req api.TaskRequest) (api.Dispatched, error) {
	return s.submitTask(ctx, from, req, true)
}

// AddTask creates one task, and starts nothing.
func (s *Scheduler) AddTask(ctx context.Context, from api.Caller, req api.TaskRequest) (api.Dispatched, error) {
	return s.submitTask(ctx, from, req, false)
}

func (s *Scheduler) submitTask(ctx context.Context, from api.Caller, req api.TaskRequest, start bool) (result api.Dispatched, err error) {
	order, draft := from.Order, &from.Order.Tasks[0]
	run, err := store.Read(s.DB, func(r *store.Reader) (work.Run, error) { return runFor(r, req, order) })
	if err := cmp.Or(err, s.permitOrder(from, run, start)); err != nil {
		return result, err
	}
	result.Run, result.Target = run.ID, cmp.Or(req.Target, run.Target)
	taken, err := s.Workers.ReadTaken(ctx, draft.Key, from.Env)
	if err != nil {
		return result, err
	}
	if result.Base, err = s.ensureTarget(ctx, from, result.Target); err != nil {
		return result, err
	}
	result.Base, result.From = cmp.Or(draft.Definition.FromCommit, result.Base), draft.Definition.From

	err = s.DB.Write(func(tx *store.Tx) (err error) {
		if result.After, err = tx.LastEvent(); err != nil {
			return err
		}
		if err := saveRun(tx, run); err != nil {
			return err
		}
		if draft.Key, err = freeKey(tx.Reader, run.ID, draft.Key, req.Name != ""); err != nil {
			return err
		}
		if from.Mandate, err = bind(tx, from, run, start); err != nil {
			return err
		}
		tasks, err := addTasks(tx, from, run.ID, result.Target, !start)
		if err != nil {
			return err
		}
		task := &tasks[0]
		if result.Mandate = task.Mandate; start && task.Mandate != "" && task.State == work.Ready {
			task.Slot = work.SlotReserved // it is stored with its worker
		}
		if err := tx.TaskEvent(*task, work.TaskEvent, task.Reason); err != nil {
			return err
		}
		if result.Task, result.Terminal = task.Key, task.Terminal; start {
			var w work.Worker
			if req.Worker != "" {
				w, err = s.Workers.Reuse(tx, task, req.Worker)
			} else {
				w, err = s.Workers.Reserve(tx, task, taken)
			}
			if err != nil {
				return err
			}
			if result.Session, result.Branch, result.On = w.Session, w.Branch, from.Order.Tasks[0].Definition.On; result.On == "" {
				result.Path = w.Path
			}
		}
		return tx.Acknowledge(ctx, result)
	})
	return result, err
}

// runFor returns the Run that a lone task joins. It makes the refusals that it can
// before the target is created, so that they leave nothing behind.
func runFor(r *store.Reader, req api.TaskRequest, order *work.Order) (run work.Run, err error) {
	run = work.Run{ID: work.Standing, Objective: "Dispatches", Target: order.Target, Jobs: order.Jobs}
	if req.Run != "" && req.Run != work.Standing {
		if run, err = r.Run(req.Run); err != nil {
			return run, err
		}
	}
	if !run.Pinned {
		run.Target, run.Jobs = order.Target, order.Jobs
	}
	run.Base = baseOf(run, order)
	for _, key := range req.Needs {
		if _, err := r.FindTask(run.ID, key); err != nil {
			return run, fault.New(fault.NotFound, "the task needs %q, which is not a task of the Run %s", key, run.ID).
				Then("add that one first, or join its Run with --run")
		}
	}
	_, err = freeKey(r, run.ID, order.Tasks[0].Key, req.Name != "")
	return run, err
}

// freeKey returns key, or with a suffix if it is taken and was not the user's own choice.
func freeKey(r *store.Reader, run, key string, chosen bool) (string, error) {
	for n, candidate := 2, key; ; n++ {
		t, err := r.FindTask(run, candidate)
		switch {
		case fault.Is(err, fault.NotFound):
			return candidate, nil
		case err != nil:
			return "", err
		case chosen:
			return "", fault.New(fault.Usage, "there is already a task %q, which is %s", key, t.State).
				Then("choose another name, or see that one with `orch task show %s`", work.ShellWord(key))
		}
		candidate = fmt.Sprintf("%s-%d", key, n)
	}
}

// Branch creates a seat's target at its base now, since its tasks will name neither.
func (s *Scheduler) Branch(ctx context.Context, from api.Caller, target string) (err error) {
	if from.Order.BaseGiven {
		_, err = s.ensureTarget(ctx, from, target)
	}
	return err
}

// ensureTarget returns the commit that new tasks would start from, and creates the target there if it is missing.
func (s *Scheduler) ensureTarget(ctx context.Context, from api.Caller, target string) (string, error) {
	head, repo := from.Order.Policy.Head, s.Project.Repo(from.Env)
	if target == "" {
		return head, nil
	}
	ref := git.BranchRef(target)
	if tip, err := repo.Resolve(ctx, ref); err != nil || tip != "" {
		return tip, err
	}
	if err := repo.UpdateRefs("orch: create the target", git.MoveRef(ref, head, "")); err != nil {
		if tip, _ := repo.Resolve(ctx, ref); tip != "" { // another request made it first
			return tip, nil
		}
		return "", fault.New(fault.Usage, "cannot create the target %s: %v", target, err).Then("name another with --target")
	}
	return head, nil
}

func keys(tasks []work.Task) []string {
	all := make([]string, len(tasks))
	for i, t := range tasks {
		all[i] = t.Key
	}
	return all
}
