package schedule

import (
	"slices"

	"orch/internal/store"
	"orch/internal/work"
)

// lookAhead is how many ready tasks are read in search of one whose scope is free.
const lookAhead = 256

type candidate struct {
	id    int64
	scope []string
}

func candidateFields(c *candidate) []any { return []any{&c.id, store.JSON(&c.scope)} }

const scopeOfTask = `(SELECT coalesce(iif(body ->> 'read_only', NULL, body -> 'scope'), 'null') FROM definition WHERE task = id)`

// choose picks the ready tasks of a Run that take its free jobs: those that head the longest chains first.
// One whose scope overlaps that of work under way goes last, since the two are likely to conflict.
func choose(r *store.Reader, run string, jobs int, held []string) (chosen []int64, err error) {
	ready := func(most int) ([]candidate, error) {
		return store.All(r, candidateFields, `SELECT id, `+scopeOfTask+startable+free+` AND run = ?2 AND reviews = 0 ORDER BY chain DESC, id LIMIT ?3`, store.JSON(&held), run, most)
	}
	first, err := ready(jobs)
	if err != nil {
		return nil, err
	}
	var underWay []candidate
	if slices.ContainsFunc(first, func(c candidate) bool { return c.scope != nil }) {
		underWay, err = store.All(r, candidateFields, `SELECT id, `+scopeOfTask+` FROM task INDEXED BY task_active WHERE `+store.Active+`
			UNION ALL SELECT id, `+scopeOfTask+` FROM task INDEXED BY task_queued WHERE queued`)
	}
	chosen, passedOver := apart(first, underWay, jobs)
	if err == nil && len(passedOver) > 0 && len(first) == jobs {
		first, err = ready(jobs + lookAhead)
		chosen, passedOver = apart(first, underWay, jobs)
	}
	return append(chosen, passedOver[:min(len(passedOver), jobs-len(chosen))]...), err
}

// apart picks, in order, up to most of the candidates whose scopes overlap neither each other's nor those under way.
func apart(candidates, underWay []candidate, most int) (chosen, passedOver []int64) {
	for _, c := range candidates {
		switch {
		case len(chosen) == most:
			return chosen, passedOver
		case slices.ContainsFunc(underWay, func(other candidate) bool { return work.ScopesOverlap(c.scope, other.scope) }):
			passedOver = append(passedOver, c.id)
		default:
			chosen, underWay = append(chosen, c.id), append(underWay, c)
		}
	}
	return chosen, passedOver
}
