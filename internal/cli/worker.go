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
	"orch/internal/git"
	"orch/internal/transcript"
	"orch/internal/work"
)

func (a *app) workerList() *cobra.Command {
	var req api.WorkersRequest
	cmd := a.command(api.ListWorkers.Info, "list", "orch worker list --live", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		return show(ctx, a, api.ListWorkers, req, func(list api.Workers) {
			rows := []row{header("SESSION", "STATE", "AGENT", "TASK", "HEALTH")}
			for _, w := range list.Workers {
				rows = append(rows, row{w.Session, w.State, agentLabel(cmp.Or(w.Agent, "command"), w.Terminal), paintState(w.TaskState), paintHealth(w.Health)})
			}
			a.out.table("", rows)
		})
	})
	cmd.Flags().StringVar(&req.Run, "run", "", "only the workers of this `RUN`")
	cmd.Flags().BoolVar(&req.Live, "live", false, "only those that have processes")
	return cmd
}

func paintHealth(h work.Health) painted {
	if h.Condition == work.Progressing || h.Condition == work.Ended {
		return paint(dim, h.String())
	}
	return paint(yellow, h.String())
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
			a.out.printf("%s\n", paint(bold, w.Session))
			a.facts(
				row{"state", w.State}, row{"health", paintHealth(w.Health)}, row{"task", w.Key + " (" + string(w.TaskState) + ")"}, row{"run", w.Run},
				row{"agent", agentLabel(w.Agent, w.Terminal)}, row{"pid", pid}, row{"doing", w.Activity}, row{"branch", w.Branch},
				row{"base", git.Short(w.Base)}, row{"head", git.Short(w.Head)}, whereRow(w.Worker),
				row{"conversation", w.Conversation}, row{"usage", used},
			)
		})
	})
}

func (a *app) workerStop() *cobra.Command {
	return a.command(api.StopWorker.Info, "stop SESSION", "orch worker stop search", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		return show(ctx, a, api.StopWorker, api.SessionRef{Session: args[0]}, func(w api.WorkerDetail) {
			a.out.printf("%s is %s, and its task is %s. %s\n", w.Session, w.State, w.TaskState, whereKept(w.Worker))
		})
	})
}

func whereRow(w work.Worker) row {
	if w.On != "" {
		return row{"on", w.Where()}
	}
	return row{"path", w.Path}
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
			if a.out.printf("%s is settled, and its task is %s.\n", s.Session, s.TaskState); s.Pruning != nil {
				a.printPrunings([]api.Pruning{*s.Pruning}, false)
			} else if s.State != work.WorkerPruned {
				a.out.printf("%s\n", whereKept(s.Worker))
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
			if err := a.finish(patch, nil, func() { a.out.verbatim(patch.Text) }); err != nil || a.json || patch.Next == 0 {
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
					a.err.printf("Next: orch worker read %s --cursor %s\n", req.Session, page.Next)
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
	return cmd
}

func (a *app) printEntries(entries []transcript.Entry) {
	for _, e := range entries {
		if e.Kind != agent.Output { // a program's lines read best as it printed them
			a.out.printf("%s\n", paint(dim, e.At.Local().Format(time.TimeOnly)+" "+string(e.Kind)))
			a.out.block("  ", e.Text)
		} else {
			a.out.block("", e.Text+"\n")
		}
	}
}
