package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"orch/internal/api"
	"orch/internal/console"
	"orch/internal/render"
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
				a.out.Printf("The store is new, but an earlier one has left %s.\nNext: orch doctor\n", work.Count(s.Strays, "worktree"))
				return
			}
			if s.Run == nil {
				a.out.Printf("Nothing has run in this project yet.\nNext: orch run PLAN, or orch dispatch --prompt TEXT\n")
				render.OpenCalls(a.out, s.Calls)
				return
			}
			for _, run := range s.Others {
				if req.Run != "" {
					break
				}
				if other, err := call(ctx, a, api.GetStatus, api.RunRef{InRun: api.InRun{Run: run}}); err == nil {
					other.Chair, other.Limits, other.Calls, other.Breaker = nil, nil, nil, "" // they are the project's, and follow
					render.Status(a.out, other)
					a.out.Write("\n")
				}
			}
			render.Status(a.out, s)
		})
	}), &req.Run)
	cmd.Flags().BoolVar(&all, "all", false, "say what needs you in each of your projects, and what has happened since you last looked")
	refuseTogether(cmd, "all", "run")
	return cmd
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
					if err := a.out.JSON(e); err != nil {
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
	what := console.Dim.Paint(string(e.Kind))
	if e.Kind == work.TaskEvent {
		what = render.State(e.State)
	}
	a.out.Table("", []console.Row{{e.Seq, console.Dim.Paint(e.At.Local().Format(time.DateTime)), cmp.Or(e.Run, "-"), cmp.Or(e.Task, "-"), what, e.Text}})
}
