package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"orch/internal/api"
	"orch/internal/console"
	"orch/internal/git"
	"orch/internal/render"
	"orch/internal/work"
)

func (a *app) worktreeStatus() *cobra.Command {
	return a.command(api.SurveyTrees.Info, "status", "orch worktree status", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		return show(ctx, a, api.SurveyTrees, api.None{}, func(trees api.Trees) {
			rows := []console.Row{console.Header("SESSION", "TASK", "VERDICT", "TARGET", "AHEAD", "BEHIND", "UNCOMMITTED", "SIZE", "PATH")}
			for _, t := range trees.Worktrees {
				state, verdict := render.State(t.State), cmp.Or(t.Verdict, "-")
				size := humanize.Bytes(uint64(t.Bytes))
				if t.On != "" { // only a tree here is measured
					size = "-"
				}
				if t.Survey == nil {
					rows = append(rows, console.Row{t.Session, state, verdict, t.Target, "?", "?", "?", "?", cmp.Or(t.Path, "on "+t.On) + ": " + t.Problem})
				} else {
					rows = append(rows, console.Row{t.Session, state, verdict, cmp.Or(t.Target, "-"), t.Ahead, t.Behind, len(t.Dirty), size, cmp.Or(t.Path, "on "+t.On)})
				}
			}
			a.out.Table("", rows)
			a.printSpares("Ready for the next workers", trees.Spares)
			for _, t := range trees.Worktrees {
				for _, c := range t.Conflicts {
					if c.Target || c.Session < c.With { // each side lists it
						a.out.Printf("%s\n", c)
					}
				}
			}
		})
	})
}

func (a *app) worktreePromote() *cobra.Command {
	var req api.PromoteRequest
	cmd := a.command(api.Promote.Info, "promote SESSION...", "orch worktree promote search docs", cobra.MinimumNArgs(1), func(ctx context.Context, sessions []string) error {
		req.Sessions = sessions
		return show(ctx, a, api.Promote, req, func(result api.Promotions) {
			for i, p := range result.Promotions {
				switch {
				case p.Error != nil:
				case p.Note == "" && slices.ContainsFunc(result.Promotions[i+1:], func(later api.Promotion) bool { return later.Target == p.Target && later.Commit != "" }):
					a.out.Printf("Promoted %s as %s\n", p.Session, git.Short(p.Commit))
				case p.Note == "":
					a.out.Printf("Promoted %s: %s is now at %s\n", p.Session, p.Target, git.Short(p.Commit))
				case p.Commit == "":
					a.out.Printf("%s: %s\n", p.Session, p.Note)
				default:
					a.out.Printf("%s is on %s as %s: %s\n", p.Session, p.Target, git.Short(p.Commit), p.Note)
				}
			}
		})
	})
	cmd.Flags().StringVar(&req.Target, "target", "", "the `BRANCH` for work that was dispatched from a detached HEAD")
	cmd.SuggestFor = []string{"merge", "land"}
	return cmd
}

func (a *app) worktreePrune() *cobra.Command {
	var req api.PruneRequest
	cmd := a.command(api.Prune.Info, "prune [SESSION...]", "orch worktree prune --dry-run", cobra.ArbitraryArgs, func(ctx context.Context, sessions []string) error {
		req.Sessions = sessions
		return show(ctx, a, api.Prune, req, func(result api.Prunings) {
			a.printPrunings(result.Worktrees, req.DryRun)
			if req.DryRun {
				a.printSpares("Would remove, since they hold no work", result.Spares)
			} else {
				a.printSpares("Removed", result.Spares)
			}
			if result.Places > 0 {
				a.out.Printf("Removed %s from other machines.\n", work.Count(result.Places, "unused place"))
			}
			if result.Unswept != "" {
				a.err.Printf("%s unused places may be left on other machines: %s\n", console.Yellow.Paint("warning:"), result.Unswept)
			}
		})
	})
	cmd.Flags().BoolVar(&req.Force, "force", false, "also remove work that has not landed, after saving it under a ref")
	cmd.Flags().BoolVar(&req.DryRun, "dry-run", false, "say what would go and why, and change nothing")
	return cmd
}

func (a *app) worktreeRestore() *cobra.Command {
	return a.command(api.Restore.Info, "restore SESSION", "orch worktree restore search", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		return show(ctx, a, api.Restore, api.SessionRef{Session: args[0]}, func(r api.Restored) {
			if r.Made {
				a.out.Printf("Restored %s on %s, as it was last saved\n  in %s\n", r.Session, r.Branch, r.Path)
			} else {
				a.out.Printf("%s is on %s, and its tree is still there, untouched\n  in %s\n", r.Session, r.Branch, r.Path)
			}
		})
	})
}

func (a *app) printSpares(lead string, spares []api.Spare) {
	var bytes uint64
	for _, s := range spares {
		bytes += uint64(s.Bytes)
	}
	if len(spares) > 0 {
		a.out.Printf("%s: %s, %s\n", lead, work.Count(len(spares), "spare tree"), humanize.Bytes(bytes))
	}
}

func (a *app) printPrunings(prunings []api.Pruning, dryRun bool) {
	if len(prunings) == 0 {
		a.out.Printf("There are no worktrees to prune.\n")
	}
	removed, kept := "removed", "kept"
	if dryRun {
		removed, kept = "would remove", "would keep"
	}
	var rows []console.Row
	for _, p := range prunings {
		verdict := console.Yellow.Paint(kept)
		if p.Removed {
			verdict = console.Green.Paint(removed)
		}
		if dryRun {
			rows = append(rows, console.Row{verdict, p.Session, humanize.Bytes(uint64(p.Bytes)), p.Reason})
		} else {
			rows = append(rows, console.Row{verdict, p.Session, p.Reason})
		}
	}
	a.out.Table("", rows)
	for _, p := range prunings {
		if p.Saved != "" {
			a.out.Printf("The work of %s is saved at %s. To get it back: orch worktree restore %s\n", p.Session, p.Saved, p.Session)
		}
	}
}
