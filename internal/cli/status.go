package cli

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"orch/internal/api"
	"orch/internal/work"
)

func (a *app) status() *cobra.Command {
	var req api.RunRef
	var all bool
	cmd := runFlag(a.command(api.GetStatus.Info, "status", "orch status --json", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		if all {
			return a.statusOfAll(ctx)
		}
		return show(ctx, a, api.GetStatus, req, func(s api.Status) {
			if s.Strays > 0 {
				a.out.printf("The store is new, but an earlier one has left %s.\nNext: orch doctor\n", work.Count(s.Strays, "worktree"))
				return
			}
			if s.Run == nil {
				a.out.printf("Nothing has run in this project yet.\nNext: orch run PLAN, or orch dispatch --prompt TEXT\n")
				a.printOpenCalls(s.Calls)
				return
			}
			for _, run := range s.Others {
				if req.Run != "" {
					break
				}
				if other, err := call(ctx, a, api.GetStatus, api.RunRef{InRun: api.InRun{Run: run}}); err == nil {
					other.Chair, other.Limits, other.Calls, other.Breaker = nil, nil, nil, "" // they are the project's, and follow
					a.printStatus(other)
					a.out.write("\n")
				}
			}
			a.printStatus(s)
		})
	}), &req.Run)
	cmd.Flags().BoolVar(&all, "all", false, "say what needs you in each of your projects, and what has happened since you last looked")
	cmd.MarkFlagsMutuallyExclusive("all", "run")
	return cmd
}

func (a *app) printStatus(s api.Status) {
	a.out.printf("%s for %s  %s\n\n", paint(bold, "Run "+s.Run.ID), cmp.Or(s.Run.Target, "no target"), work.Headline(s.Run.Objective, 100))
	a.printTasks(s.Tasks)
	a.printSpend(s.Spend)
	a.printOpenCalls(s.Calls)
	for _, w := range s.Workers {
		if w.Health != (work.Health{}) && w.Health.Condition != work.Asking {
			a.out.printf("\n%s is %s", w.Session, paintHealth(w.Health))
		}
	}
	for _, hold := range s.Holds() {
		a.out.printf("\n%s %s", paint(yellow, "On hold:"), hold)
	}
	for _, q := range s.Questions {
		a.out.write("\n" + a.out.message(q))
	}
	if s.Chair != nil {
		a.out.printf("\nChair: %s (%s)", s.Chair.ID, s.Chair.Name)
		if s.Chair.Run != s.Run.ID {
			a.out.printf(", of %s", s.Chair.Run)
		}
	}
	if len(s.Unread) > 0 {
		a.out.printf("\nUnread: %s", work.Kinds(s.Unread))
	}
	a.printBudget(s)
	waiting := slices.IndexFunc(s.Workers, func(w work.Worker) bool { return w.Health.Condition.Waits() })
	if its := slices.IndexFunc(s.Tasks, func(t work.Task) bool { return t.Terminal && waiting >= 0 && t.Session == s.Workers[waiting].Session }); its >= 0 {
		a.out.printf("Next: %s\n", s.Tasks[its].TerminalNext(s.Workers[waiting].Health.Condition))
	} else if slices.ContainsFunc(s.Tasks, work.Task.Interrupted) {
		a.out.printf("Next: orch resume %s\n", s.Run.ID)
	} else if next := nextStep(s.Tasks); next != "orch status" {
		a.out.printf("Next: %s\n", next)
	}
}

func (a *app) events() *cobra.Command {
	var req api.EventsRequest
	cmd := a.command(api.ListEvents.Info, "events", "orch events --follow", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		all := api.Progress{Events: []work.Event{}}
		for {
			batch, err := call(ctx, a, api.ListEvents, req)
			if err != nil {
				return err
			}
			if req.After, all.Next = batch.Next, batch.Next; len(batch.Events) == 0 {
				return a.finish(all, nil, func() {})
			}
			for _, e := range batch.Events {
				switch {
				case !a.json:
					a.printEvent(e)
				case req.Wait:
					if err := a.out.json(e); err != nil {
						return err
					}
				default:
					all.Events = append(all.Events, e)
				}
			}
		}
	})
	cmd.Flags().BoolVar(&req.Wait, "follow", false, "go on printing new events; with --json, one object on each line")
	cmd.Flags().Int64Var(&req.After, "after", 0, "leave out events up to this `NUMBER`")
	cmd.Flags().StringVar(&req.Run, "run", "", "only the events of this `RUN`")
	return cmd
}

func (a *app) printEvent(e work.Event) {
	what := paint(dim, string(e.Kind))
	if e.Kind == work.TaskEvent {
		what = paintState(e.State)
	}
	a.out.table("", []row{{e.Seq, paint(dim, e.At.Local().Format(time.DateTime)), cmp.Or(e.Run, "-"), cmp.Or(e.Task, "-"), what, e.Text}})
}
