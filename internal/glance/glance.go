// Package glance works out what a person should see of a project: what needs them, and how each task stands.
// The boards, the digest and the notifications all show what it says, and decide nothing themselves.
package glance

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"orch/internal/api"
	"orch/internal/mandate"
	"orch/internal/project"
	"orch/internal/radar"
	"orch/internal/store"
	"orch/internal/work"
	"orch/internal/worker"
)

// Bounds on a board. A Run's tasks that are under way are shown even past mostCards.
const (
	mostRuns  = 20
	mostCards = 2000
)

// Eye looks at a project.
type Eye struct {
	DB      *store.DB
	Home    project.Home
	Workers *worker.Pool
	Seated  func(seat string) bool
}

// Name is the project as people call it, and Path is where.
func (e Eye) Name() string { return strings.TrimSuffix(filepath.Base(e.Path()), ".git") }

// Path is the project's main checkout, or its git directory if it has none.
func (e Eye) Path() string { return strings.TrimSuffix(e.Home.CommonDir, "/.git") }

// Board returns what has changed since the request's cursor, once something has.
func (e Eye) Board(ctx context.Context, _ api.Caller, req api.BoardRequest) (api.Board, error) {
	changed := e.DB.Changed(store.Anything)
	if e.DB.Pulse() == req.Cursor.Pulse {
		select {
		case <-changed:
		case <-ctx.Done():
			return api.Board{}, ctx.Err()
		}
	}
	pulse := e.DB.Pulse()
	return store.Read(e.DB, func(r *store.Reader) (b api.Board, err error) {
		b = api.Board{Project: e.Name(), Cursor: api.BoardCursor{Pulse: pulse}, Cards: []api.Card{}}
		var errs [5]error
		b.Cursor.Event, errs[0] = r.LastEvent()
		b.Needs, errs[1] = e.Needs(r)
		b.Conflicts, errs[2] = predicted(r, b.Needs)
		if b.Cursor.Runs, errs[3] = shownRuns(r, req, b.Needs); req.Run != "" {
			b.Needs = slices.DeleteFunc(b.Needs, func(n api.Need) bool { return n.Run != req.Run && n.Run != "" })
		}
		if b.Runs, b.Budgets, errs[4] = e.runs(r, b.Cursor.Runs); cmp.Or(errs[:]...) != nil {
			return b, cmp.Or(errs[:]...)
		}
		b.Cards, err = e.changedCards(r, req.Cursor, b.Cursor.Runs)
		return b, err
	})
}

// predicted leaves out the conflicts that have come true, which are needs.
func predicted(r *store.Reader, needs []api.Need) ([]work.Conflict, error) {
	all, err := radar.Predicted(r)
	return slices.DeleteFunc(all, func(c work.Conflict) bool {
		return c.Target && slices.ContainsFunc(needs, func(n api.Need) bool { return n.Kind == api.NeedMerge && n.Session == c.Session })
	}), err
}

// shownRuns adds to the Runs that a board has those that are open or need someone, or else the latest.
func shownRuns(r *store.Reader, req api.BoardRequest, needs []api.Need) ([]string, error) {
	latest, err := r.FindRun(req.Run)
	if errors.Is(err, store.ErrNoRow) {
		return nil, nil
	}
	if err != nil || req.Run != "" {
		return []string{latest.ID}, err
	}
	open, err := r.OpenRuns()
	for _, n := range needs {
		open = append(open, n.Run)
	}
	shown := slices.Clone(req.Cursor.Runs)
	for _, run := range append([]string{latest.ID}, open...) {
		if run != "" && !slices.Contains(shown, run) && (len(shown) < mostRuns || run == latest.ID) {
			shown = append(shown, run)
		}
	}
	return shown, err
}

func (e Eye) runs(r *store.Reader, ids []string) (runs []api.BoardRun, budgets []api.Budget, err error) {
	for _, id := range ids {
		run, err := r.Run(id)
		if err != nil {
			return nil, nil, err
		}
		settled, err := r.Settled(id)
		mandates, mandateErr := mandatesOf(r, run)
		if err := cmp.Or(err, mandateErr); err != nil {
			return nil, nil, err
		}
		runs = append(runs, api.BoardRun{ID: id, Objective: work.Headline(run.Objective, 120), Target: run.Target, Chaired: e.Seated(run.Reader), Settled: settled})
		for _, m := range mandates {
			if !slices.ContainsFunc(budgets, func(b api.Budget) bool { return b.ID == work.ShortID(m.ID) }) {
				budgets = append(budgets, budgetOf(m))
			}
		}
	}
	return runs, budgets, nil
}

func budgetOf(m api.MandateView) api.Budget {
	b := api.Budget{ID: work.ShortID(m.ID), Gauges: m.Gauges(time.Now())}
	if m.Hold != nil {
		b.Hold = m.Hold.Message
	}
	return b
}

// mandatesOf lists a Run's own Mandate, and those of its running tasks and of its newest.
func mandatesOf(r *store.Reader, run work.Run) ([]api.MandateView, error) {
	tasks, err := r.Tasks(`id IN (SELECT min(id) FROM task INDEXED BY task_active WHERE run = ?1 AND `+store.Active+` GROUP BY mandate
		UNION SELECT max(id) FROM task WHERE run = ?1) ORDER BY id`, run.ID)
	if err != nil {
		return nil, err
	}
	return mandate.OfRun(r, run, tasks, nil)
}
