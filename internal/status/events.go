package status

import (
	"context"
	"errors"
	"slices"

	"orch/internal/api"
	"orch/internal/mail"
	"orch/internal/store"
	"orch/internal/work"
)

// batch is the most events in one answer.
const batch = 1000

// Events returns the next batch of events.
func (v Viewer) Events(ctx context.Context, _ api.Caller, req api.EventsRequest) (api.Progress, error) {
	return v.await(ctx, func(r *store.Reader) (api.Progress, bool, error) {
		if req.Run != "" {
			if _, err := r.Run(req.Run); err != nil {
				return api.Progress{}, false, err
			}
		}
		p, err := readEvents(r, req.Run, req.After)
		return p, len(p.Events) > 0 || !req.Wait, err
	})
}

// Follow waits until the selected tasks have events or have come to rest.
func (v Viewer) Follow(ctx context.Context, _ api.Caller, req api.FollowRequest) (api.Progress, error) {
	return v.await(ctx, func(r *store.Reader) (api.Progress, bool, error) {
		p, err := readEvents(r, req.Run, req.After)
		if err == nil && len(p.Events) < batch {
			p.Settled, err = settled(r, req.Selection)
		}
		if err == nil {
			err = v.addQuestions(r, req.Selection, &p)
		}
		news := len(p.Events) > 0
		if len(req.Keys) > 0 {
			p.Events = slices.DeleteFunc(p.Events, func(e work.Event) bool { return !slices.Contains(req.Keys, e.Task) })
		}
		return p, news || p.Settled, err
	})
}

// addQuestions says which of the selected workers wait for someone, and whether all in hand do.
func (v Viewer) addQuestions(r *store.Reader, s api.Selection, p *api.Progress) error {
	open, err := mail.OpenQuestions(r, s.Run)
	terminals, terminalsErr := r.Workers(store.Live+` AND (SELECT terminal AND run = ? FROM task WHERE task.id = worker.task)`, s.Run)
	if err := errors.Join(err, terminalsErr); err != nil || len(open)+len(terminals) == 0 {
		return err
	}
	inHand, err := r.Tasks(`run = ? AND (`+store.Active+` OR queued OR
		terminal AND id IN (SELECT task FROM worker WHERE `+store.Live+`))`, s.Run)
	if err != nil {
		return err
	}
	// A selected task may be waiting for one that is not, or for its place.
	selected := slices.DeleteFunc(slices.Clone(inHand), func(t work.Task) bool { return len(s.Keys) > 0 && !slices.Contains(s.Keys, t.Key) })
	if len(selected) == 0 {
		selected, open = inHand, nil
	}
	p.Asking = true
	for _, t := range selected {
		its := slices.DeleteFunc(slices.Clone(open), func(q work.Message) bool { return q.From != t.Session })
		i := slices.IndexFunc(terminals, func(w work.Worker) bool {
			return w.Task == t.ID && !t.Queued && (w.Health.Condition.Waits() || w.Health.Condition == work.Attended)
		})
		if i >= 0 {
			health := terminals[i].Health
			p.Waiting = append(p.Waiting, api.Waiting{Session: t.Session, Health: health, Attached: v.Pool.Watchers(t.Session).Anyone(), Next: t.TerminalNext(health.Condition)})
		}
		p.Questions, p.Asking = append(p.Questions, its...), p.Asking && (len(its) > 0 || i >= 0)
	}
	run, err := r.Run(s.Run)
	p.Asking, p.Chaired = p.Asking && len(p.Questions)+len(p.Waiting) > 0, v.Seats.Alive(run.Reader)
	return err
}

func (v Viewer) await(ctx context.Context, look func(*store.Reader) (api.Progress, bool, error)) (api.Progress, error) {
	for {
		changed, enough := v.DB.Changed(store.AnyEvent), false
		p, err := store.Read(v.DB, func(r *store.Reader) (p api.Progress, err error) {
			p, enough, err = look(r)
			return p, err
		})
		if err != nil || enough {
			return p, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return p, ctx.Err()
		}
	}
}

func readEvents(r *store.Reader, run string, after int64) (api.Progress, error) {
	events, err := r.Events(run, after, batch)
	if len(events) > 0 {
		after = events[len(events)-1].Seq
	}
	return api.Progress{Events: events, Next: after}, err
}

// settled reports whether nothing more will happen to the selection unless someone asks.
func settled(r *store.Reader, s api.Selection) (bool, error) {
	waiting := len(s.Keys) == 0
	for _, key := range s.Keys {
		t, err := r.FindTask(s.Run, key)
		if err != nil || t.Busy() {
			return false, err
		}
		if t.Session != "" {
			if w, err := r.Worker(t.Session); err != nil || w.State.Live() {
				return false, err
			}
		}
		waiting = waiting || t.State == work.Waiting
	}
	if !waiting {
		return true, nil
	}
	return r.Settled(s.Run)
}
