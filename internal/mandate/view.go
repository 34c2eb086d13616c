package mandate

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

// How many items a list has.
const (
	defaultPage = 30
	maxPage     = 1000
)

// View says how a Mandate stands now.
func View(r *store.Reader, m work.Mandate) (v api.MandateView, err error) {
	v.Mandate = m
	if v.Hold, err = Room(r, m, work.Task{}); err != nil {
		return v, err
	}
	if invalid := Invalid(r, m.ID); fault.Is(invalid, fault.MandateBlocked) && m.State != work.MandateCancelled {
		v.Hold = fault.From(invalid)
	}
	for _, g := range m.Gauges(time.Now()) {
		v.Used = append(v.Used, g.Text)
	}
	for _, g := range warnings(m) {
		v.Warnings = append(v.Warnings, g.Text)
	}
	v.RateWait, err = RateWait(r, m)
	return v, err
}

// OfRun lists the Mandates of a Run, given its tasks and the seat of its Chair.
func OfRun(r *store.Reader, run work.Run, tasks []work.Task, chair *work.Seat) (views []api.MandateView, err error) {
	seen := map[string]bool{"": true}
	add := func(id string) {
		if !seen[id] && err == nil {
			var v api.MandateView
			if v.Mandate, err = r.Mandate(id); err == nil {
				v, err = View(r, v.Mandate)
			}
			seen[id], views = true, append(views, v)
		}
	}
	if add(run.Mandate); chair != nil && chair.Run == run.ID {
		add(chair.Mandate)
	}
	for i, t := range tasks {
		if !t.State.Succeeded() && t.State != work.Cancelled || i == len(tasks)-1 { // the standing Run has had any number
			add(t.Mandate)
		}
	}
	return views, err
}

// Spend lists by task and agent what was used on the tasks that a WHERE clause picks.
func Spend(r *store.Reader, where string, args ...any) (spend []work.Spend, err error) {
	type row struct {
		task int64
		work.Spend
	}
	rows, err := store.All(r, func(s *row) []any { return []any{&s.task, &s.Task, &s.Agent, store.JSON(&s.Usage)} },
		`SELECT task.id, key, spend.agent, usage FROM spend JOIN task ON task.id = spend.task WHERE `+where+` ORDER BY task.id, spend.agent`, args...)
	spend = []work.Spend{}
	for i, s := range rows {
		if i > 0 && rows[i-1].task == s.task && rows[i-1].Agent == s.Agent { // under another Mandate
			spend[len(spend)-1].Usage = spend[len(spend)-1].Plus(s.Usage)
		} else {
			spend = append(spend, s.Spend)
		}
	}
	return spend, err
}

func pageSize(limit int) (int, error) {
	if limit < 0 || limit > maxPage {
		return 0, fault.New(fault.Usage, "--limit cannot be %d", limit).Then("pass a number from 1 to %d", maxPage)
	}
	return cmp.Or(limit, defaultPage), nil
}

// List returns Mandates, the newest first.
func (o Office) List(_ context.Context, _ api.Caller, req api.MandatesRequest) (api.Mandates, error) {
	return store.Read(o.DB, func(r *store.Reader) (list api.Mandates, err error) {
		size, err := pageSize(req.Limit)
		var before work.Mandate
		if err == nil && req.Before != "" {
			before, err = r.Mandate(req.Before)
		}
		if err != nil {
			return list, err
		}
		all, err := r.Mandates(`rowid < coalesce((SELECT rowid FROM mandate WHERE id = ?), 1 << 62)
			AND (NOT ? OR id IN (SELECT mandate FROM member)) ORDER BY rowid DESC LIMIT ?`, before.ID, req.Hosted, size+1)
		if len(all) > size {
			all, list.Next = all[:size], all[size-1].ID
		}
		list.Mandates = make([]api.MandateView, len(all))
		for i, m := range all {
			if err == nil {
				list.Mandates[i], err = View(r, m)
			}
		}
		return list, err
	})
}

// Show returns all about a Mandate, with a page of its calls, the newest first.
func (o Office) Show(_ context.Context, _ api.Caller, req api.ShowMandateRequest) (api.MandateDetail, error) {
	return store.Read(o.DB, func(r *store.Reader) (d api.MandateDetail, err error) {
		size, sizeErr := pageSize(req.Limit)
		m, err := r.Mandate(req.ID)
		before := work.ParseID("c", req.Before)
		if before == 0 && req.Before != "" {
			sizeErr = fault.New(fault.Usage, "%.40q is not the id of a call", req.Before).Then("pass --before one such as c12")
		}
		if err := cmp.Or(sizeErr, err); err != nil {
			return d, err
		}
		var errs [6]error
		d.MandateView, errs[0] = View(r, m)
		d.Members, errs[1] = Members(r, m.ID)
		d.Runs, errs[2] = store.All(r, store.Value[string], `SELECT run FROM task WHERE mandate = ?1 AND mandate != '' UNION SELECT run FROM seat WHERE open AND mandate = ?1`, m.ID)
		d.Spend, errs[3] = Spend(r, `spend.mandate = ?`, m.ID)
		d.Open, errs[4] = r.OpenCalls(`mandate = ? AND permit != 'held' ORDER BY id LIMIT ?`, m.ID, maxPage)
		d.Calls, errs[5] = r.Calls(`mandate = ? AND id < ? ORDER BY id DESC LIMIT ?`, m.ID, cmp.Or(before, 1<<62), size+1)
		if len(d.Calls) > size {
			d.Calls, d.Next = d.Calls[:size], d.Calls[size-1].ID.String()
		}
		return d, errors.Join(errs[:]...)
	})
}
