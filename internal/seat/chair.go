package seat

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"orch/internal/api"
	"orch/internal/audit"
	"orch/internal/fault"
	"orch/internal/mandate"
	"orch/internal/proc"
	"orch/internal/store"
	"orch/internal/work"
)

// Chairs lists the Chairs that are alive and have not been replaced, oldest first.
func (g *Registry) Chairs(r *store.Reader) ([]work.Seat, error) {
	open, err := seats(r, `open AND task = 0 AND id = (SELECT reader FROM run WHERE run.id = seat.run) ORDER BY +rowid`)
	return slices.DeleteFunc(open, func(s work.Seat) bool { return !g.Alive(s.ID) }), err
}

// New returns the seat that a request asks for, if its caller holds the lock.
func (g *Registry) New(from api.Caller, req api.SeatRequest) (work.Seat, error) {
	if !g.Alive(req.ID) {
		return work.Seat{}, fault.New(fault.Usage, "the lock of seat %q is not held", req.ID).Then("open seats with `orch claude`, `orch codex` or `orch seat`")
	}
	s := work.Seat{ID: req.ID, Name: work.Headline(req.Name, 40), PID: from.PID, Tools: req.Tools}
	if line := proc.Ancestors(from.PID); req.OfParent && len(line) > 1 && line[1] > 1 {
		s.PID = line[1]
	}
	return s, nil
}

// TakeChair seats a Chair, unless the project has one. Writes run one at a time, so arrivals cannot race.
func (g *Registry) TakeChair(_ context.Context, from api.Caller, req api.SeatRequest) (result api.Seated, err error) {
	if from.Seat != "" && req.Implicit { // an agent in a seat has orch in its own configuration too
		result.Seat, err = store.Read(g.DB, func(r *store.Reader) (work.Seat, error) { return Find(r, from.Seat) })
		return result, err
	}
	s, err := g.New(from, req)
	if err != nil {
		return result, err
	}
	if req.ForceChair && from.Role != api.Operator {
		return result, fault.New(fault.Denied, "only the operator may seat a second Chair").Then("ask the user to do it in their own terminal")
	}
	err = g.DB.Write(func(tx *store.Tx) (err error) {
		if result.Seat, err = Find(tx.Reader, s.ID); err == nil { // the request is a repeat
			return nil
		}
		return g.install(tx, from, req, s, &result)
	})
	if err == nil {
		g.Watch(result.Seat)
	}
	return result, err
}

// install gives a new Chair its Run and its Mandate, and makes it the reader of that Run's mail.
func (g *Registry) install(tx *store.Tx, from api.Caller, req api.SeatRequest, s work.Seat, result *api.Seated) error {
	run, err := g.runFor(tx.Reader, from, req, result)
	if err != nil {
		return err
	}
	last, err := seats(tx.Reader, `task = 0 AND name = ? AND conversation != '' ORDER BY rowid DESC LIMIT 1`, s.Name)
	if err != nil {
		return err
	}
	if len(last) > 0 && !g.Alive(last[0].ID) {
		result.Last = &last[0]
	} else if req.Continue {
		return fault.New(fault.NotFound, "no earlier Chair has left a %s conversation to continue", s.Name).Then("open a new one, without --continue")
	}
	run.Reader, s.Run = s.ID, run.ID
	if req.Target != "" {
		run.Target, run.Pinned = req.Target, true
		if run.Base = cmp.Or(req.Base, run.Base, from.Order.Base); run.Base == run.Target {
			run.Base = ""
		}
	}
	var continued string
	if req.Continue {
		continued = result.Last.Mandate
	}
	m, err := g.mandateFor(tx, from, run, result.Inherited, continued)
	if err != nil {
		return err
	}
	view, err := mandate.View(tx.Reader, m)
	if err != nil {
		return err
	}
	s.Mandate, run.Mandate, result.Mandate = m.ID, m.ID, &view
	result.Seat, result.Target = s, run.Target
	tx.Notify(store.Topic(work.RunInbox(run.ID))) // its last reader must hear that it is fenced
	return errors.Join(tx.SaveRun(run), Add(tx, &s), tx.TaskEvent(work.Task{Run: run.ID}, work.SeatEvent, describe(s)+" is the Chair"))
}

// mandateFor gives every Chair a Mandate. One that inherits a Run, or continues a conversation, inherits its budget.
func (g *Registry) mandateFor(tx *store.Tx, from api.Caller, run work.Run, inherited bool, continued string) (work.Mandate, error) {
	earlier, err := seats(tx.Reader, `run = ? AND mandate != '' ORDER BY rowid DESC LIMIT 1`, run.ID)
	if err != nil {
		return work.Mandate{}, err
	}
	current := cmp.Or(run.Mandate, continued)
	if len(earlier) > 0 { // a Run that was the operator's may have none of its own
		current = cmp.Or(run.Mandate, earlier[0].Mandate)
	}
	if from.Role != api.Operator { // what is left of an earlier seat gets no fresh budget
		current, from.Mandate = cmp.Or(from.Mandate, current), ""
	}
	granted := from.Draft != nil || from.Mandate != ""
	if current == "" && from.Mandate == "" {
		d := *cmp.Or(from.Draft, &api.Draft{})
		d.Terms = d.Terms.Over(work.Terms{MaxAttempts: new(int64(work.DefaultSeatAttempts))})
		from.Draft = &d
	}
	if granted && (inherited || current != "") {
		return g.Regrant(tx, from, run.ID, current)
	}
	m, err := mandate.Bind(tx, from, current)
	if halt := m.Halt(time.Now()); err == nil && granted && halt != nil {
		return m, halt
	}
	return m, err
}

// runFor picks a new Chair's Run: the one that it names, one that an earlier Chair left unfinished, or a new one.
func (g *Registry) runFor(r *store.Reader, from api.Caller, req api.SeatRequest, result *api.Seated) (run work.Run, err error) {
	chairs, err := g.Chairs(r)
	switch {
	case err != nil:
		return run, err
	case len(chairs) > 0 && !req.ForceChair:
		return run, fault.New(fault.ChairTaken, "project already has Chair session %s (%s) — one Chair per project; spawn workers with orch task run, or pass --force-chair",
			chairs[0].ID, chairs[0].Name).
			Then("go back to that one (process %d), or take over its Run with --force-chair --run %s", chairs[0].PID, chairs[0].Run)
	}

	id := req.Run
	if id == "" && len(chairs) == 0 {
		if id, err = unfinished(r); err != nil {
			return run, err
		}
	}
	run = work.Run{ID: work.NewRunID(), Objective: work.ChairsObjective, Target: from.Order.Target, Jobs: from.Order.Jobs}
	if result.Inherited = id != ""; result.Inherited {
		if run, err = r.Run(id); err != nil {
			return run, err
		}
	}
	if len(chairs) > 0 {
		err = audit.Record(g.Home.Project(), from, "--force-chair", "beside "+chairs[0].ID+", on "+run.ID)
	}
	return run, err
}

// unfinished returns the Run that a new Chair inherits, or "". One that had a Chair comes first, if it has open tasks
// or unread mail, or is the last Chair's and has failed ones. The operator's is taken only while it is under way.
func unfinished(r *store.Reader) (string, error) {
	id, err := store.One(r, store.Value[string], `SELECT id FROM run WHERE
		id IN (SELECT run FROM task INDEXED BY task_open WHERE `+store.Unended+`
			AND (`+store.Active+` OR state = 'ready' AND attempts > 0 OR run IN (SELECT id FROM run WHERE reader != ''))) OR
		reader != '' AND (
			EXISTS (SELECT 1 FROM backlog WHERE inbox = 'run/' || run.id AND count > 0) OR
			EXISTS (SELECT 1 FROM delivery WHERE inbox = 'run/' || run.id AND open) OR
			id = (SELECT run FROM seat WHERE task = 0 ORDER BY rowid DESC LIMIT 1) AND EXISTS (SELECT 1 FROM task WHERE run = run.id AND state = 'failed'))
		ORDER BY reader != '' DESC, rowid DESC LIMIT 1`)
	if errors.Is(err, store.ErrNoRow) {
		return "", nil
	}
	return id, err
}
