package cli

import (
	"context"

	"github.com/spf13/cobra"

	"orch/internal/api"
	"orch/internal/fault"
	"orch/internal/git"
	"orch/internal/work"
)

func (a *app) undo() *cobra.Command {
	var req api.UndoRequest
	cmd := a.command(api.Undo.Info, "undo [KEY]", "orch undo search", cobra.MaximumNArgs(1), func(ctx context.Context, args []string) error {
		if len(args) > 0 {
			req.Key = args[0]
		}
		if req.Key == "" && (len(args) > 0 || req.Run != "") { // a script's unset variable must not take back a whole promote
			return fault.New(fault.Usage, "no task is named").Then("give its key, or run a bare `orch undo` for the last promote")
		}
		return show(ctx, a, api.Undo, req, func(u api.Undone) {
			if req.Key == "" {
				a.out.Printf("Undid the last promote: %s is back at %s\n", u.Target, git.Short(u.Commit))
			} else {
				a.out.Printf("Undid %s: %s is at %s\n", req.Key, u.Target, git.Short(u.Commit))
			}
			for _, t := range u.Tasks {
				a.out.Printf("%s is %s: %s. To have it again: %s\n", t.Key, t.State, t.Reason, t.Next())
			}
			for _, t := range u.Dependants {
				a.out.Printf("%s depends on that work, and %s\n", t.Key, dependantFate(t))
			}
		})
	})
	cmd.Flags().StringVar(&req.Run, "run", "", "the `RUN` that has the task; by default the newest with that key")
	return cmd
}

func dependantFate(t work.Task) string {
	switch {
	case t.State == work.Promoted:
		return "has landed. To revert it too: orch undo " + work.ShellWord(t.Key)
	case t.State.Active() || t.State == work.Accepted:
		return "is " + string(t.State) + ". It will not land by itself without it"
	}
	return "is " + string(t.State)
}
