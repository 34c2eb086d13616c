// Package status answers the operations that only read.
package status

import (
	"cmp"
	"context"
	"errors"

	"orch/internal/api"
	"orch/internal/fault"
	"orch/internal/mail"
	"orch/internal/project"
	"orch/internal/seat"
	"orch/internal/store"
	"orch/internal/transcript"
	"orch/internal/work"
	"orch/internal/worker"
)

// maxEntries is the most entries of a transcript in one read.
const maxEntries = 10_000

// Viewer reads the project's state.
type Viewer struct {
	DB    *store.DB
	Home  project.Home
	Seats *seat.Registry
}

// Status returns a Run with its tasks and workers.
func (v Viewer) Status(_ context.Context, _ api.Caller, req api.RunRef) (api.Status, error) {
	return store.Read(v.DB, func(r *store.Reader) (api.Status, error) {
		s := api.Status{Tasks: []work.Task{}, Workers: []work.Worker{}, Questions: []work.Message{}, Unread: map[work.MessageKind]int{}}
		run, err := r.FindRun(req.Run)
		if errors.Is(err, store.ErrNoRow) {
			return s, nil
		}
		if err != nil {
			return s, err
		}
		s.Run = &run
		if s.Tasks, err = r.Tasks(`run = ? ORDER BY id`, run.ID); err != nil {
			return s, err
		}
		if s.Questions, err = mail.OpenQuestions(r, run.ID); err != nil {
			return s, err
		}
		if s.Unread, err = mail.Unread(r, work.RunInbox(run.ID)); err != nil {
			return s, err
		}
		if v.Seats.Alive(run.Reader) {
			chair, err := seat.Find(r, run.Reader)
			if s.Chair = &chair; err != nil {
				return s, err
			}
		}
		s.Workers, err = r.Workers(`task IN (SELECT id FROM task WHERE run = ?) ORDER BY id`, run.ID)
		return s, err
	})
}

// Tasks lists a Run's tasks.
func (v Viewer) Tasks(ctx context.Context, from api.Caller, req api.RunRef) (api.Tasks, error) {
	s, err := v.Status(ctx, from, req)
	return api.Tasks{Tasks: s.Tasks}, err
}

// Runs lists the Runs.
func (v Viewer) Runs(context.Context, api.Caller, api.None) (api.Runs, error) {
	return store.Read(v.DB, func(r *store.Reader) (api.Runs, error) {
		runs, err := r.Runs()
		if err != nil {
			return api.Runs{}, err
		}
		type tally struct {
			run   string
			state work.State
			count int
		}
		tallies, err := store.All(r, func(t *tally) []any { return []any{&t.run, &t.state, &t.count} },
			`SELECT run, state, count(*) FROM task GROUP BY run, state`)

		result, counts := api.Runs{Runs: []api.RunSummary{}}, map[string]map[work.State]int{}
		for _, run := range runs {
			counts[run.ID] = map[work.State]int{}
			result.Runs = append(result.Runs, api.RunSummary{Run: run, Tasks: counts[run.ID]})
		}
		for _, t := range tallies {
			counts[t.run][t.state] = t.count
		}
		return result, err
	})
}

// Task returns all about one task.
func (v Viewer) Task(_ context.Context, from api.Caller, req api.ShowRequest) (api.TaskDetail, error) {
	return store.Read(v.DB, func(r *store.Reader) (d api.TaskDetail, err error) {
		if d.Task, err = r.FindTask(req.Run, req.Key); err != nil {
			return d, err
		}
		job, err := r.Job(d.ID)
		if err != nil {
			return d, err
		}
		d.Definition, d.Feedback = job.Definition, d.Task.Feedback
		if d.Needs, err = r.Needs(d.ID); err != nil {
			return d, err
		}
		if d.History, err = r.Attempts(d.ID); from.Agent && !req.Full {
			shorten(&d)
		}
		return d, err
	})
}

// Workers lists workers.
func (v Viewer) Workers(_ context.Context, _ api.Caller, req api.WorkersRequest) (api.Workers, error) {
	return store.Read(v.DB, func(r *store.Reader) (result api.Workers, err error) {
		if req.Run != "" {
			if _, err := r.Run(req.Run); err != nil {
				return result, err
			}
		}
		which := `TRUE ORDER BY id`
		if req.Live {
			which = `state IN ('starting', 'working', 'reported') ORDER BY task`
		}
		workers, err := r.Workers(which)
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
func (v Viewer) Worker(_ context.Context, _ api.Caller, req api.SessionRef) (api.WorkerDetail, error) {
	return store.Read(v.DB, func(r *store.Reader) (api.WorkerDetail, error) {
		w, err := r.Worker(req.Session)
		if err != nil {
			return api.WorkerDetail{}, err
		}
		return v.detail(r, w)
	})
}

func (v Viewer) detail(r *store.Reader, w work.Worker) (api.WorkerDetail, error) {
	t, err := r.Task(w.Task)
	d := api.WorkerDetail{Worker: w, Run: t.Run, Key: t.Key, TaskState: t.State, Agent: t.Agent}
	if w.State == work.WorkerWorking {
		if entry, ok := transcript.Latest(worker.Transcript(v.Home, w)); ok {
			d.Activity = work.Headline(entry.Text, 200)
		}
	}
	return d, err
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
	page, err := transcript.Read(worker.Transcript(v.Home, w), req.Cursor, min(cmp.Or(req.Limit, limit), limit))
	for i, e := range page.Entries {
		if from.Agent && req.Limit != 1 {
			page.Entries[i].Text = work.Clip(e.Text, 2*briefLine)
		}
	}
	return page, err
}
