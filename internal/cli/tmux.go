package cli

import (
	"github.com/spf13/cobra"

	"orch/internal/api"
	"orch/internal/tmux"
)

func (a *app) tmuxFlag(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&a.tmux, "tmux", false, "open each worker in a window of the tmux that you are in")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if !a.tmux {
			return nil
		}
		if err := api.Watch.Permit(a.role()); err != nil {
			return err
		}
		return tmux.Check(cmd.Context(), a.env)
	}
	return cmd
}

// windows is nil without --tmux.
func (a *app) windows() *tmux.Windows {
	if !a.tmux {
		return nil
	}
	return &tmux.Windows{Client: a.client(), Dir: a.dir, Env: a.env, Err: a.err}
}
