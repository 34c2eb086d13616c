package cli

import (
	"cmp"
	"context"
	"math"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"orch/internal/agent"
	"orch/internal/api"
	"orch/internal/console"
	"orch/internal/git"
	"orch/internal/render"
	"orch/internal/transcript"
	"orch/internal/work"
)

func (a *app) workerList() *cobra.Command {
	var req api.WorkersRequest
	cmd := a.command(api.ListWorkers.Info, "list", "orch worker list --live", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		return show(ctx, a, api.ListWorkers, req, func(list api.Workers) {
			rows := []console.Row{console.Header("SESSION", "STATE", "AGENT", "TASK", "HEALTH")}
			for _, w := range list.Workers {
				rows = append(rows, console.Row{w.Session, w.State, agentLabel(cmp.Or(w.Agent, "command"), w.Terminal), render.State(w.TaskState), render.Health(w.Health)})
			}
			a.out.Table("", rows)
		})
	})
	cmd.Flags().StringVar(&req.Run, "run", "", "only the workers of this `RUN`")
	cmd.Flags().BoolVar(&req.Live, "live", false, "only those that have processes")
	cmd.Flags().BoolVar(&req.All, "all", false, "also the pruned workers of Runs before the latest")
	return cmd
}

func (a *app) workerShow() *cobra.Command {
	return a.command(api.ShowWorker.Info, "show SESSION", "orch worker show search", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		return show(ctx, a, api.ShowWorker, api.SessionRef{Session: args[0]}, func(w api.WorkerDetail) {
			var pid, used string
			if w.PID != 0 {
				pid = strconv.Itoa(w.PID)
			}
			if w.Agent != "" {
				used = w.Usage.String()
			}
			a.out.Printf("%s\n", console.Bold.Paint(w.Session))
			a.facts(
				console.Row{"state", w.State}, console.Row{"health", render.Health(w.Health)}, console.Row{"task", w.Key + " (" + string(w.TaskState) + ")"}, console.Row{"run", w.Run},
				console.Row{"agent", agentLabel(w.Agent, w.Terminal)}, console.Row{"pid", pid}, console.Row{"doing", w.Activity}, console.Row{"branch", w.Branch},
				console.Row{"base", git.Short(w.Base)}, console.Row{"head", git.Short(w.Head)}, whereRow(w.Worker),
				console.Row{"conversation", w.Conversation}, console.Row{"usage", used},
			)
		})
	})
}

func (a *app) workerStop() *cobra.Command {
	return a.command(api.StopWorker.Info, "stop SESSION", "orch worker stop search", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		return show(ctx, a, api.StopWorker, api.SessionRef{Session: args[0]}, func(w api.WorkerDetail) {
			a.out.Printf("%s is %s, and its task is %s. %s\n", w.Session, w.State, w.TaskState, whereKept(w.Worker))
		})
	})
}

func whereRow(w work.Worker) console.Row {
	if w.On != "" {
		return console.Row{"on", w.Where()}
	}
	return console.Row{"path", w.Path}
}

func whereKept(w work.Worker) string {
	switch {
	case w.Site != "" && w.State.Live() && w.Health.Condition == work.Unreachable:
		return "It cannot be reached on " + w.Where() + "; once it answers, it is stopped and its work comes home."
	case w.Site != "":
		return "Its tree is still on " + w.Where() + "."
	case w.On != "":
		return "What came home of its work is kept; `orch worktree restore " + w.Session + "` makes a tree of it."
	}
	if _, err := os.Stat(w.Path); err != nil && w.Head != "" && w.State != work.WorkerPruned {
		return "Its folder is gone, and with it whatever it had done since it last reported or stopped."
	}
	return "Its work is kept in " + w.Path
}

func (a *app) workerSettle() *cobra.Command {
	var req api.SettleRequest
	const example = "orch worker settle search --reason 'Its machine hung'"
	cmd := a.command(api.SettleWorker.Info, "settle SESSION --reason TEXT", example, cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		req.Session = args[0]
		if err := a.texts(&req.Reason); err != nil {
			return err
		}
		return show(ctx, a, api.SettleWorker, req, func(s api.Settled) {
			if a.out.Printf("%s is settled, and its task is %s.\n", s.Session, s.TaskState); s.Pruning != nil {
				a.printPrunings([]api.Pruning{*s.Pruning}, false)
			} else if s.State != work.WorkerPruned {
				a.out.Printf("%s\n", whereKept(s.Worker))
			}
		})
	})
	cmd.Flags().StringVar(&req.Reason, "reason", "", "why, as `TEXT` or -, for the audit file")
	cmd.Flags().BoolVar(&req.Force, "force", false, "end it although it is not proved dead")
	cmd.Flags().BoolVar(&req.Destroy, "destroy", false, "also remove its tree, after saving it under a ref")
	return cmd
}

func (a *app) workerRelease() *cobra.Command { return a.keepOrRelease(api.ReleaseWorker, "release") }

func (a *app) workerRetain() *cobra.Command { return a.keepOrRelease(api.RetainWorker, "retain") }

func (a *app) keepOrRelease(op api.Op[api.SessionRef, api.Pruning], verb string) *cobra.Command {
	return a.command(op.Info, verb+" SESSION", "orch worker "+verb+" search", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		return show(ctx, a, op, api.SessionRef{Session: args[0]}, func(p api.Pruning) { a.printPrunings([]api.Pruning{p}, false) })
	})
}

func (a *app) diff() *cobra.Command {
	req := api.DiffRequest{Limit: math.MaxInt}
	cmd := a.command(api.Diff.Info, "diff SESSION [PATH...]", "orch diff search --stat", cobra.MinimumNArgs(1), func(ctx context.Context, args []string) error {
		req.Session, req.Paths = args[0], args[1:]
		for {
			patch, err := call(ctx, a, api.Diff, req)
			if err != nil {
				return err
			}
			if err := a.finish(patch, nil, func() { a.out.Verbatim(patch.Text) }); err != nil || a.json || patch.Next == 0 {
				return err
			}
			req.Cursor = patch.Next
		}
	})
	cmd.Flags().BoolVar(&req.Stat, "stat", false, "only the files, and how many lines of each")
	return cmd
}

func (a *app) workerRead() *cobra.Command {
	var req api.ReadRequest
	cmd := a.command(api.ReadWorker.Info, "read SESSION", "orch worker read search --limit 100", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		req.Session = args[0]
		if req.Limit != 0 || a.json {
			return show(ctx, a, api.ReadWorker, req, func(page transcript.Page) {
				if a.printEntries(page.Entries); page.More {
					a.err.Printf("Next: orch worker read %s --cursor %s\n", req.Session, page.Next)
				}
			})
		}
		for {
			page, err := call(ctx, a, api.ReadWorker, req)
			if a.printEntries(page.Entries); err != nil || !page.More {
				return err
			}
			req.Cursor = page.Next
		}
	})
	cmd.Flags().Int64Var(&req.Cursor, "cursor", 0, "go on from the `CURSOR` that an earlier read gave")
	cmd.Flags().IntVar(&req.Limit, "limit", 0, "print at most `N` entries")
	cmd.SuggestFor = []string{"log", "logs", "transcript"}
	return cmd
}

func (a *app) printEntries(entries []transcript.Entry) {
	for _, e := range entries {
		if e.Kind != agent.Output { // a program's lines read best as it printed them
			a.out.Printf("%s\n", console.Dim.Paint(e.At.Local().Format(time.TimeOnly)+" "+string(e.Kind)))
			a.out.Block("  ", e.Text)
		} else {
			a.out.Block("", e.Text+"\n")
		}
	}
}
