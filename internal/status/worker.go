package status

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"orch/internal/api"
	"orch/internal/fault"
	"orch/internal/keeper"
	"orch/internal/mail"
	"orch/internal/store"
	"orch/internal/transcript"
	"orch/internal/work"
)

// maxEntries is the most entries of a transcript in one read.
const maxEntries = 10_000

// Workers lists workers.
func (v Viewer) Workers(ctx context.Context, _ api.Caller, req api.WorkersRequest) (api.Workers, error) {
	list, err := v.storedWorkers(req)
	var looks sync.WaitGroup
	for i := range list.Workers {
		if w := &list.Workers[i]; w.State.Live() && !req.Fast {
			looks.Go(func() { v.examine(ctx, w) })
		}
	}
	looks.Wait()
	return list, err
}

// examine adds what can be seen of a worker now. One that waits for an answer is not stalled.
func (v Viewer) examine(ctx context.Context, d *api.WorkerDetail) {
	stored := d.Health
	if d.Health, d.Signs = v.Pool.Examine(ctx, d.Worker, d.Own); stored.Condition == work.Asking && d.Health.Condition != work.Uncertain && !d.Health.Condition.OfPlace() {
		d.Health = stored
	}
}

func (v Viewer) storedWorkers(req api.WorkersRequest) (api.Workers, error) {
	return store.Read(v.DB, func(r *store.Reader) (result api.Workers, err error) {
		run, err := r.FindRun(req.Run)
		if err != nil && !errors.Is(err, store.ErrNoRow) {
			return result, err
		}
		const ofRun = `task IN (SELECT id FROM task WHERE run = ?)`
		var workers []work.Worker
		switch {
		case req.Live:
			workers, err = r.Workers(store.Live + ` ORDER BY task`)
		case req.Run != "":
			workers, err = r.Workers(ofRun+` ORDER BY id`, run.ID)
		case req.All:
			workers, err = r.Workers(`TRUE ORDER BY id`)
		default:
			workers, err = r.Workers(`id IN (SELECT id FROM worker WHERE `+ofRun+` UNION ALL SELECT id FROM worker WHERE `+store.Unpruned+`) ORDER BY id`, run.ID)
		}
		result.Workers = []api.WorkerDetail{}
		for _, w := range workers {
			detail, err := v.detail(r, w)
			if err != nil {
				return result, err
			}
			if req.Run == "" || req.Run == detail.Run {
				result.Workers = append(result.Workers, detail)
			}
		}
		return result, err
	})
}

// Worker returns one worker.
func (v Viewer) Worker(ctx context.Context, _ api.Caller, req api.SessionRef) (api.WorkerDetail, error) {
	d, err := store.Read(v.DB, func(r *store.Reader) (api.WorkerDetail, error) {
		w, err := r.Worker(req.Session)
		if err != nil {
			return api.WorkerDetail{}, err
		}
		return v.detail(r, w)
	})
	if err == nil {
		v.examine(ctx, &d)
	}
	return d, err
}

func (v Viewer) detail(r *store.Reader, w work.Worker) (api.WorkerDetail, error) {
	t, err := r.Task(w.Task)
	d := api.WorkerDetail{Worker: w, Run: t.Run, Key: t.Key, TaskState: t.State, Agent: t.Agent, Terminal: t.Terminal, Own: t}
	if err == nil && w.State == work.WorkerWorking {
		var open []work.Message
		open, err = mail.OpenQuestions(r, t.Run)
		d.Health = healthOf(w, open)
		if entry, ok := transcript.Latest(keeper.Transcript(v.Home, w.Session)); ok {
			d.Activity = work.Headline(entry.Text, 200)
		}
	}
	return d, err
}

// healthOf is a worker's stored Health, unless it has one of the open questions.
func healthOf(w work.Worker, open []work.Message) work.Health {
	for _, q := range open {
		if q.From == w.Session && w.State == work.WorkerWorking {
			return work.Health{Condition: work.Asking, Evidence: fmt.Sprintf("%s is open: %q", q.ID, work.Headline(q.Text, 120))}
		}
	}
	return w.Health
}

// Transcript returns a stretch of a worker's transcript.
func (v Viewer) Transcript(_ context.Context, from api.Caller, req api.ReadRequest) (transcript.Page, error) {
	if req.Cursor < 0 || req.Limit < 0 {
		return transcript.Page{}, fault.New(fault.Usage, "a cursor or limit cannot be negative").Then("start from 0, and go on from the cursor that a read returns")
	}
	w, err := store.Read(v.DB, func(r *store.Reader) (work.Worker, error) { return r.Worker(req.Session) })
	if err != nil {
		return transcript.Page{}, err
	}
	limit := maxEntries
	if from.Agent {
		limit = briefEntries
	}
	page, err := transcript.Read(keeper.Transcript(v.Home, w.Session), req.Cursor, min(cmp.Or(req.Limit, limit), limit))
	for i, e := range page.Entries {
		if from.Agent && req.Limit != 1 {
			page.Entries[i].Text = work.Clip(e.Text, 2*briefLine)
		}
	}
	return page, err
}
