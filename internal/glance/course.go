package glance

import (
	"cmp"
	"context"
	"errors"
	"time"

	"orch/internal/api"
	"orch/internal/fault"
	"orch/internal/store"
	"orch/internal/work"
)

// Bounds on a Course: the moves that are read, and the points of one line.
const (
	mostMoves  = 10 * mostCards
	mostPoints = 400
)

// Course returns a Run's graph, who worked when, and how its Mandates were spent.
func (e Eye) Course(_ context.Context, _ api.Caller, req api.RunRef) (api.Course, error) {
	return store.Read(e.DB, func(r *store.Reader) (c api.Course, err error) {
		run, err := r.FindRun(req.Run)
		if errors.Is(err, store.ErrNoRow) {
			err = fault.New(fault.NotFound, "this project has no Run yet").Then("start one with `orch run PLAN`")
		}
		if err != nil {
			return c, err
		}
		c = api.Course{Run: run.ID, Now: time.Now()}
		if c.Lanes, err = lanes(r, run.ID, c.Now); err != nil {
			return c, err
		}
		c.Partial = len(c.Lanes) >= mostCards
		markCritical(c.Lanes)
		c.Spent, err = spent(r, run)
		return c, err
	})
}

func lanes(r *store.Reader, run string, now time.Time) ([]api.Lane, error) {
	type row struct {
		api.Lane
		key string
	}
	rows, err := store.All(r, func(t *row) []any { return []any{&t.ID, &t.key, store.JSON(&t.Needs)} },
		`SELECT id, key, (SELECT json_group_array(needs) FROM need WHERE task = id) FROM task WHERE id IN (`+tasksShown+`) ORDER BY id`, run, mostCards)
	type move struct {
		key   string
		state work.State
		at    int64
	}
	moves, moveErr := store.All(r, func(m *move) []any { return []any{&m.key, &m.state, &m.at} },
		`SELECT task, state, at FROM (SELECT * FROM event WHERE run = ? AND kind = 'task' ORDER BY seq DESC LIMIT ?) ORDER BY seq`, run, mostMoves)

	spans, open := map[string][]api.Span{}, map[string]bool{}
	for _, m := range moves {
		its := spans[m.key]
		if open[m.key] && its[len(its)-1].State == m.state {
			continue
		}
		if open[m.key] {
			its[len(its)-1].To = m.at
		}
		if open[m.key] = m.state.Active() || m.state == work.Accepted; open[m.key] {
			spans[m.key] = append(its, api.Span{State: m.state, From: m.at, To: now.UnixMilli()})
		}
	}
	all := make([]api.Lane, len(rows))
	for i, t := range rows {
		all[i] = api.Lane{ID: t.ID, Needs: t.Needs, Spans: spans[t.key]}
	}
	return all, cmp.Or(err, moveErr)
}

// markCritical sets each lane's depth, and marks the line of tasks, each needing the last, that has been worked on longest.
func markCritical(lanes []api.Lane) {
	type path struct {
		lane   *api.Lane
		length int64
		before *path
	}
	paths := make(map[int64]*path, len(lanes))
	for i := range lanes {
		paths[lanes[i].ID] = &path{lane: &lanes[i]}
	}
	var measure func(p *path) int64
	measure = func(p *path) int64 {
		if p.length > 0 {
			return p.length
		}
		for _, id := range p.lane.Needs {
			if need := paths[id]; need != nil {
				if length := measure(need); length > p.length {
					p.length, p.before = length, need
				}
				p.lane.Depth = max(p.lane.Depth, need.lane.Depth+1)
			}
		}
		p.length++ // so that a task which has not started still lengthens its line
		for _, s := range p.lane.Spans {
			if s.State.Active() {
				p.length += max(s.To-s.From, 0) // the clock may have been set back
			}
		}
		return p.length
	}
	var longest *path
	for _, lane := range lanes {
		if p := paths[lane.ID]; measure(p) > 0 && (longest == nil || p.length > longest.length) {
			longest = p
		}
	}
	for p := longest; p != nil; p = p.before {
		if p.lane.Critical = true; p.before != nil {
			p.lane.After = p.before.lane.ID
		}
	}
}

func spent(r *store.Reader, run work.Run) (lines []api.Spent, err error) {
	mandates, err := mandatesOf(r, run)
	for _, m := range mandates {
		type reading struct {
			second, attempts int64
			work.Usage
		}
		readings, err := store.All(r, func(at *reading) []any { return []any{&at.second, &at.attempts, store.JSON(&at.Usage)} },
			`SELECT max(second), attempts, usage FROM reading WHERE mandate = ?1 GROUP BY second / ?2 ORDER BY 1`, m.ID, 1+int64(m.UpdatedAt.Sub(m.CreatedAt).Seconds())/mostPoints)
		if err != nil {
			return nil, err
		}
		line := func(unit string, limit *float64, known bool, value func(reading) float64) {
			if limit == nil && !known {
				return
			}
			s := api.Spent{Mandate: work.ShortID(m.ID), Unit: unit, Limit: limit, Points: []api.Point{{At: m.CreatedAt.UnixMilli()}}}
			for _, at := range readings {
				s.Points = append(s.Points, api.Point{At: max(at.second*1000, s.Points[0].At), Value: value(at)})
			}
			lines = append(lines, s)
		}
		line("dollars", m.Terms.MaxCost, m.Usage.CostUSD != nil, reading.Cost)
		line("tokens", asFloat(m.Terms.MaxTokens), m.Usage.Tokens() > 0, func(at reading) float64 { return float64(at.Tokens()) })
		line("attempts", asFloat(m.Terms.MaxAttempts), true, func(at reading) float64 { return float64(at.attempts) })
	}
	return lines, err
}

func asFloat(n *int64) *float64 {
	if n == nil {
		return nil
	}
	return new(float64(*n))
}
