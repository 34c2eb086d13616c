package schedule

import (
	"errors"
	"strings"

	"orch/internal/api"
	"orch/internal/fault"
	"orch/internal/store"
	"orch/internal/work"
)

// addTasks stores the Order's tasks, each ready, waiting or blocked by what it needs.
func addTasks(tx *store.Tx, from api.Caller, run, target string, held bool) ([]work.Task, error) {
	policy, err := tx.AddPolicy(from.Order.Policy)
	if err != nil {
		return nil, err
	}
	env, err := tx.AddEnv(from.Env)
	if err != nil {
		return nil, err
	}
	tasks, user := make([]work.Task, len(from.Order.Tasks)), userOf(from)
	byKey := make(map[string]*work.Task, len(tasks))
	for i, draft := range from.Order.Tasks {
		tasks[i] = work.Task{
			Run: run, Key: draft.Key, Title: draft.Title, State: work.Ready, Agent: draft.Agent, Target: target,
			Promote: draft.Promote, MaxAttempts: draft.Attempts, Criteria: work.AllUnmet(draft.Definition.Criteria),
			Held: held, Forced: from.Forced, Policy: policy, Env: env, Mandate: from.Mandate,
		}
		if manage(&tasks[i], user); held {
			tasks[i].Reason = work.NotStarted
		}
		for _, f := range draft.Attachments {
			from.Order.Tasks[i].Definition.Attached = append(from.Order.Tasks[i].Definition.Attached, f.Name)
		}
		err := tx.AddTask(&tasks[i], from.Order.Tasks[i].Definition)
		for _, f := range draft.Attachments {
			err = errors.Join(err, tx.Attach(tasks[i].ID, f))
		}
		if err != nil {
			return nil, err
		}
		byKey[draft.Key] = &tasks[i]
	}
	for i, draft := range from.Order.Tasks {
		if err := startOn(tx, &tasks[i], draft.Definition); err != nil {
			return nil, err
		}
		if len(draft.Needs) > 0 || draft.Definition.From != "" {
			if err := addNeeds(tx, &tasks[i], draft.Needs, byKey); err != nil {
				return nil, err
			}
		}
	}
	return tasks, tx.Rechain(tasks[0].ID, tasks[len(tasks)-1].ID)
}

// startOn ties a new task to the one that its `from` names, unless that is only a ref.
func startOn(tx *store.Tx, t *work.Task, def work.Definition) error {
	if def.From == "" {
		return nil
	}
	other, err := tx.FindTask(t.Run, def.From)
	if fault.Is(err, fault.NotFound) && def.FromCommit == "" {
		other, err = tx.FindTask("", def.From)
	}
	if _, session, isBranch := strings.Cut("/"+def.From, "/orch/"); isBranch && err != nil { // a worker's branch stands for its task
		if w, unknown := tx.Worker(session); unknown == nil {
			other, err = tx.Task(w.Task)
		}
	}
	switch {
	case err == nil && other.ID != t.ID:
		def.FromTask, def.FromCommit = other.ID, ""
		return errors.Join(tx.Redefine(*t, def), tx.StartOn(t, other))
	case def.FromCommit == "":
		return fault.New(fault.NotFound, "%s starts from %q, which is neither a task nor a commit", t.Key, def.From).Then("name a task's key, a branch, a tag or a commit")
	}
	return nil
}

func addNeeds(tx *store.Tx, t *work.Task, needs []string, byKey map[string]*work.Task) error {
	prerequisites := make([]work.Task, len(needs))
	for i, key := range needs {
		var err error
		if sibling := byKey[key]; sibling != nil {
			prerequisites[i] = *sibling
		} else if prerequisites[i], err = tx.FindTask(t.Run, key); err != nil {
			return err
		}
	}
	return tx.SetNeeds(t, prerequisites)
}
