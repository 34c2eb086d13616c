package status

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"orch/internal/api"
	"orch/internal/ledger"
	"orch/internal/mail"
	"orch/internal/store"
	"orch/internal/work"
)

// What a model is shown unless it asks for more, since the user pays for each token.
const (
	briefTasks     = 30
	briefQuestions = 10
	briefEntries   = 20
	briefLine      = 300  // bytes
	briefText      = 2000 // bytes
)

// Overview is where a Run stands, in one short answer: enough for a Chair that has just arrived or has forgotten.
func (v Viewer) Overview(ctx context.Context, from api.Caller, req api.OverviewRequest) (o api.Overview, err error) {
	s, err := v.Status(ctx, from, api.RunRef{InRun: req.InRun})
	if err != nil || s.Run == nil {
		return o, err
	}
	o = api.Overview{Run: s.Run.ID, Target: s.Run.Target, Unread: work.Kinds(s.Unread), Next: "dispatch_worker, when the user asks for work"}
	counts, workers := map[work.State]int{}, map[string]work.Worker{}
	for _, w := range s.Workers {
		workers[w.Session] = w
	}
	for _, t := range s.Tasks {
		counts[t.State]++
	}
	o.Counts, o.Holds = work.States(counts), s.Holds()

	for _, m := range s.Mandates {
		if m.ID == from.Mandate {
			o.Budget = strings.Join(m.Used, ", ")
		}
	}
	for _, c := range s.Calls[:min(len(s.Calls), briefQuestions)] {
		o.Holds = append(o.Holds, fmt.Sprintf("call %s to %s is %s; only the user can go on: %s", c.ID, c.Name(), c.State, c.Next()))
	}
	slices.SortStableFunc(s.Tasks, func(a, b work.Task) int { return urgency(a) - urgency(b) })
	rest := s.Tasks[min(max(req.Skip, 0), len(s.Tasks)):]
	for _, t := range rest[:min(len(rest), briefTasks)] {
		o.Tasks = append(o.Tasks, api.TaskLine{
			Key: t.Key, Title: work.Headline(t.Title, 60), State: t.State, Reason: work.Clip(t.Reason, briefLine),
			Session: t.Session, Worker: workers[t.Session].State, Health: workers[t.Session].Health.String(),
			Criteria: t.CriteriaTally(), Next: nextTool(t), Terminal: t.Terminal,
		})
	}
	o.More = len(rest) - len(o.Tasks)
	elsewhere, err := store.Read(v.DB, func(r *store.Reader) ([]work.Message, error) { return mail.Unattended(r, v.Seats.Alive) })
	if err != nil {
		return o, err
	}
	if from.Seat != "" {
		s.Questions = append(s.Questions, elsewhere...)
	}
	for _, q := range s.Questions[:min(len(s.Questions), briefQuestions)] {
		q.Text = work.Clip(q.Text, briefText/2)
		for i, option := range q.Options {
			q.Options[i] = work.Clip(option, briefLine/3)
		}
		o.Questions = append(o.Questions, q)
	}

	switch {
	case len(s.Questions) > 0:
		o.Next = "reply to the questions"
	case len(s.Unread) > 0:
		o.Next = "inbox"
	case len(s.Tasks) > 0 && nextTool(s.Tasks[0]) != "":
		o.Next = "each task's next"
	case slices.ContainsFunc(s.Workers, func(w work.Worker) bool { return w.Health.Condition == work.Idle }):
		o.Next = "worker_terminal for each idle worker, then task_submit if it has finished"
	case slices.ContainsFunc(s.Tasks, work.Task.Busy):
		o.Next = "end your turn; orch will wake you"
	}
	o.Ledger, err = store.Read(v.DB, ledger.Unsettled)
	return o, err
}

// urgency puts first what waits for the Chair, and last what has ended.
func urgency(t work.Task) int {
	switch {
	case nextTool(t) != "":
		return 0
	case !t.State.Succeeded() && t.State != work.Cancelled:
		return 1
	}
	return 2
}

func nextTool(t work.Task) string {
	switch {
	case t.Busy(), t.Barred:
		return ""
	case t.Unsubmitted():
		return "diff, then task_submit or task_run"
	case t.State == work.Ready:
		return "task_run"
	case t.State == work.Failed, t.State == work.Accepted && t.Behind:
		return "task_show, then task_retry"
	case t.State == work.Accepted:
		return "diff, then worktree_promote"
	}
	return ""
}

// shorten leaves a task's last attempt, and the start and end of its long texts.
func shorten(d *api.TaskDetail) {
	d.Definition.Spec, d.Definition.Context = work.Clip(d.Definition.Spec, briefLine), work.Clip(d.Definition.Context, briefLine)
	d.Definition.Criteria, d.Feedback = nil, work.Clip(d.Feedback, briefLine)
	if len(d.History) == 0 {
		return
	}
	d.History = d.History[len(d.History)-1:]
	a := &d.History[0]
	a.Seal.Rejected = work.Clip(a.Seal.Rejected, briefText)
	if d.Result != "" { // it is all that the task was for
		d.Result, a.Report = work.Clip(d.Result, 8*briefText), nil
	}
	if a.Report != nil {
		a.Report.Summary, a.Report.Criteria = work.Clip(a.Report.Summary, briefText), nil
	}
	if a.Verdict != nil {
		a.Verdict.Criteria, a.Verdict.Merged = nil, nil // the task has them
		for i := range a.Verdict.Checks {
			a.Verdict.Checks[i].Output = work.Clip(a.Verdict.Checks[i].Output, briefText)
		}
	}
}
