// Package status answers the operations that only read.
package status

import (
	"context"
	"errors"
	"os"
	"slices"

	"orch/internal/api"
	"orch/internal/breaker"
	"orch/internal/mail"
	"orch/internal/mandate"
	"orch/internal/project"
	"orch/internal/seat"
	"orch/internal/store"
	"orch/internal/work"
	"orch/internal/worker"
)

// Viewer reads the project's state.
type Viewer struct {
	DB    *store.DB
	Home  project.Home
	Seats *seat.Registry
	Pool  *worker.Pool
}

// Status returns a Run with its tasks and workers.
func (v Viewer) Status(_ context.Context, from api.Caller, req api.RunRef) (api.Status, error) {
	return store.Read(v.DB, func(r *store.Reader) (api.Status, error) {
		s := api.Status{Tasks: []work.Task{}, Workers: []work.Worker{}, Questions: []work.Message{}, Unread: map[work.MessageKind]int{}, Spend: []work.Spend{}}
		run, err := r.FindRun(req.Run)
		if errors.Is(err, store.ErrNoRow) {
			trees, _ := os.ReadDir(v.Home.Trees())
			s.Calls, err = r.OpenCalls(`? AND permit != 'held' ORDER BY id LIMIT 100`, from.Role == api.Operator)
			s.Strays = len(slices.DeleteFunc(trees, func(tree os.DirEntry) bool { return !tree.IsDir() || tree.Name()[0] == '.' }))
			return s, err
		}
		if err != nil {
			return s, err
		}
		s.Run = &run
		if s.Tasks, err = r.Tasks(`run = ? AND (reviews = 0 OR `+store.Active+`) ORDER BY id`, run.ID); err != nil {
			return s, err
		}
		if s.Others, err = r.OpenRuns(); err != nil {
			return s, err
		}
		s.Others = slices.DeleteFunc(s.Others, func(id string) bool { return id == run.ID })
		if s.Questions, err = mail.OpenQuestions(r, run.ID); err != nil {
			return s, err
		}
		if from.Role == api.Worker { // they are mail
			s.Questions = slices.DeleteFunc(s.Questions, func(q work.Message) bool { return q.From != from.Session })
		}
		if s.Unread, err = mail.Unread(r, work.RunInbox(run.ID)); err != nil {
			return s, err
		}
		if err := readHolds(r, &s); err != nil {
			return s, err
		}
		chairs, err := v.Seats.Chairs(r)
		if err != nil {
			return s, err
		}
		if len(chairs) > 0 { // the Run's own, or else the project's
			s.Chair = &chairs[max(0, slices.IndexFunc(chairs, func(c work.Seat) bool { return c.Run == run.ID }))]
		}
		if err := readBudget(r, from, &s); err != nil {
			return s, err
		}
		s.Workers, err = r.Workers(`task IN (SELECT id FROM task WHERE run = ?) ORDER BY id`, run.ID)
		for i, w := range s.Workers {
			s.Workers[i].Health = healthOf(w, s.Questions)
		}
		return s, err
	})
}

func readBudget(r *store.Reader, from api.Caller, s *api.Status) (err error) {
	if from.Role == api.Worker {
		return nil
	}
	var errs [3]error
	s.Mandates, errs[0] = mandate.OfRun(r, *s.Run, s.Tasks, s.Chair)
	s.Spend, errs[1] = mandate.Spend(r, `run = ?`, s.Run.ID)
	s.Calls, errs[2] = r.OpenCalls(`(run = ? OR ?) AND permit != 'held' ORDER BY id LIMIT 100`, s.Run.ID, from.Role == api.Operator)
	return errors.Join(errs[:]...)
}

func readHolds(r *store.Reader, s *api.Status) (err error) {
	if s.Limits, err = r.Limits(); err == nil {
		s.Breaker, err = breaker.Open(r, "")
	}
	return err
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
		result := api.Runs{Runs: make([]api.RunSummary, len(runs))}
		for i, run := range runs {
			if result.Runs[i].Run = run; err == nil {
				result.Runs[i].Tasks, err = r.Tally(run.ID)
			}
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
		if d.History, err = r.Attempts(d.ID); err == nil && d.State == work.Done && d.Definition.ReadOnly {
			d.Result = d.History[len(d.History)-1].Report.Summary
		}
		if from.Agent && !req.Full {
			shorten(&d)
		}
		if starts := d.History; d.Terminal {
			if d.History = []work.Attempt{}; len(starts) > 0 && starts[len(starts)-1].Verdict != nil {
				d.Submission = &api.Submission{Seal: starts[len(starts)-1].Seal, Verdict: *starts[len(starts)-1].Verdict}
			}
		}
		return d, err
	})
}
