package store

import (
	"cmp"
	"errors"
	"fmt"

	"orch/internal/fault"
	"orch/internal/work"
)

// SetNeeds gives a new, ready task its prerequisites, and the state that follows from them.
func (tx *Tx) SetNeeds(t *work.Task, needs []work.Task) error {
	for _, p := range needs {
		if err := tx.Exec(`INSERT OR REPLACE INTO need (task, needs, met) VALUES (?, ?, ?)`, t.ID, p.ID, p.State.Succeeded()); err != nil {
			return err
		}
	}
	state, reason, err := tx.Standing(t.ID)
	if err != nil || state == work.Ready {
		return err
	}
	t.State, t.Reason = state, reason
	return tx.updateTask(t, work.Ready)
}

// StartOn has a new task wait until the one whose work it starts on is accepted. Call it before SetNeeds.
func (tx *Tx) StartOn(t *work.Task, other work.Task) error {
	ended := other.State == work.Accepted || other.State.Succeeded() || other.State.Stuck() && (other.Attempts > 0 || other.Terminal && other.Session != "")
	return tx.Exec(`INSERT INTO need (task, needs, met, early) VALUES (?, ?, ?, TRUE)`, t.ID, other.ID, ended)
}

// ReplaceNeeds gives a task that has not started other prerequisites, and moves it to the state that follows.
func (tx *Tx) ReplaceNeeds(t *work.Task, needs []work.Task, why string) error {
	err := tx.Exec(`DELETE FROM need WHERE task = ? AND NOT early`, t.ID)
	for _, p := range needs {
		err = errors.Join(err, tx.Exec(`INSERT OR REPLACE INTO need (task, needs, met) VALUES (?, ?, ?)`, t.ID, p.ID, p.State.Succeeded()))
	}
	cyclic, readErr := One(tx.Reader, Value[bool], `WITH RECURSIVE above (id) AS (
		SELECT needs FROM need WHERE task = ?1 UNION SELECT needs FROM need JOIN above ON task = id) SELECT ?1 IN above`, t.ID)
	if cyclic {
		return fault.New(fault.Usage, "%s would need itself, through a cycle", t.Key).Then("see what each task needs with `orch task show`")
	}
	state, reason, stateErr := tx.Standing(t.ID)
	if err := errors.Join(err, readErr, stateErr, tx.Rechain(t.ID, t.ID)); err != nil {
		return err
	}
	if state == t.State {
		return tx.Restate(t, cmp.Or(reason, why))
	}
	return tx.Move(t, state, cmp.Or(reason, why))
}

// Rechain brings up to date, for all that the tasks from first to last wait for, how long a line of tasks waits for each.
func (tx *Tx) Rechain(first, last int64) error {
	type edge struct{ task, needs, chain, needsChain int64 }
	edges, err := All(tx.Reader, func(e *edge) []any { return []any{&e.task, &e.needs, &e.chain, &e.needsChain} }, `
		WITH RECURSIVE above (task, needs) AS (
			SELECT task, needs FROM need WHERE task BETWEEN ?1 AND ?2 AND NOT met UNION
			SELECT need.task, need.needs FROM above JOIN need ON need.task = above.needs AND NOT met WHERE above.needs NOT BETWEEN ?1 AND ?2)
		SELECT task, needs, (SELECT chain FROM task WHERE id = above.task), (SELECT chain FROM task WHERE id = needs) FROM above`, first, last)
	stored, dependants := map[int64]int64{}, map[int64][]int64{}
	for _, e := range edges {
		stored[e.task], stored[e.needs], dependants[e.needs] = e.chain, e.needsChain, append(dependants[e.needs], e.task)
	}
	chains := map[int64]int64{}
	var measure func(id int64) int64
	measure = func(id int64) int64 {
		if _, known := chains[id]; !known {
			chains[id] = stored[id]
			for _, dependant := range dependants[id] {
				chains[id] = max(chains[id], 1+measure(dependant))
			}
		}
		return chains[id]
	}
	for id := range dependants {
		if err == nil && measure(id) != stored[id] {
			err = tx.Exec(`UPDATE task SET chain = ? WHERE id = ?`, chains[id], id)
		}
	}
	return err
}

// Results returns the findings of the read-only tasks that a task needs, each as its key and its text.
func (r *Reader) Results(task int64) ([][2]string, error) {
	return All(r, func(result *[2]string) []any { return []any{&result[0], &result[1]} }, `
		SELECT key, (SELECT coalesce(report ->> 'summary', '') FROM attempt WHERE attempt.task = needs ORDER BY number DESC LIMIT 1)
		FROM need JOIN task ON id = needs JOIN definition ON definition.task = needs
		WHERE need.task = ? AND state = 'done' AND body ->> 'read_only' ORDER BY id`, task)
}

// Needs lists the keys of a task's prerequisites.
func (r *Reader) Needs(task int64) ([]string, error) {
	return All(r, Value[string], `SELECT key FROM need JOIN task ON id = needs WHERE task = ? ORDER BY id`, task)
}

type prerequisite struct {
	key   string
	state work.State
}

const unmetNeeds = `SELECT key, state FROM need JOIN task ON id = needs WHERE task = ? AND met = 0`

func prerequisiteFields(p *prerequisite) []any { return []any{&p.key, &p.state} }

// Standing says whether a task that has not started is blocked, waiting or ready, and why.
func (r *Reader) Standing(task int64) (work.State, string, error) {
	stuck, err := One(r, prerequisiteFields, unmetNeeds+` AND state IN ('failed', 'blocked', 'cancelled') LIMIT 1`, task)
	switch {
	case errors.Is(err, ErrNoRow):
		return r.waitingOrReady(task)
	case stuck.state == work.Failed:
		return work.Blocked, fmt.Sprintf("needs %s, which failed", stuck.key), nil
	}
	return work.Blocked, fmt.Sprintf("needs %s, which is %s", stuck.key, stuck.state), err
}

// waitingOrReady reads only two prerequisites, so that each of thousands can end at a constant cost.
func (r *Reader) waitingOrReady(task int64) (work.State, string, error) {
	unmet, err := All(r, prerequisiteFields, unmetNeeds+` LIMIT 2`, task)
	if err != nil || len(unmet) == 0 {
		return work.Ready, "", err
	}
	reason := "waits for " + unmet[0].key
	if unmet[0].state == work.Accepted {
		reason += " to be promoted"
	}
	if len(unmet) > 1 {
		reason += ", and others"
	}
	return work.Waiting, reason, nil
}

func (tx *Tx) updateDependants(of *work.Task) error {
	if of.State.Succeeded() || of.State == work.Accepted {
		if err := tx.Exec(`UPDATE need SET met = 1 WHERE needs = ? AND (early OR ?)`, of.ID, of.State.Succeeded()); err != nil {
			return err
		}
	}
	ids, err := All(tx.Reader, Value[int64], `SELECT task FROM need WHERE needs = ?`, of.ID)
	for _, id := range ids {
		if err := tx.updateDependant(id, of); err != nil {
			return err
		}
	}
	return err
}

func (tx *Tx) updateDependant(id int64, of *work.Task) error {
	t, err := tx.Task(id)
	if err != nil || t.State != work.Waiting && t.State != work.Blocked {
		return err
	}
	standing := tx.waitingOrReady
	if t.State == work.Blocked || of.State.Stuck() {
		standing = tx.Standing
	}
	state, reason, err := standing(id)
	if err != nil {
		return err
	}
	if state == t.State {
		t.Reason = reason
		return tx.SaveTask(&t)
	}
	if t.State == work.Blocked { // its own environment went when it was blocked
		t.Env, t.Policy = of.Env, of.Policy
	}
	if state == work.Ready && t.Held {
		reason = work.NotStarted
	}
	return tx.Move(&t, state, reason)
}
