package cli

import (
	"context"

	"github.com/spf13/cobra"

	"orch/internal/api"
	"orch/internal/attach"
)

func (a *app) attach() *cobra.Command {
	var untilAccepted bool
	cmd := a.command(api.Watch.Info, "attach SESSION", "orch attach search", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		return attach.Run(ctx, args[0], attach.Options{Client: a.client(), Out: a.out, Err: a.err, JSON: a.json, UntilAccepted: untilAccepted})
	})
	cmd.Flags().BoolVar(&untilAccepted, "until-accepted", false, "detach once its work is accepted, unless you have typed")
	return cmd
}
