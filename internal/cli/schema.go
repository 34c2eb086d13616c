package cli

import (
	"github.com/spf13/cobra"

	"orch/internal/schema"
)

func (a *app) schema() *cobra.Command {
	return &cobra.Command{
		Use: "schema plan|project|user|trial", Short: "Print the JSON Schema of a plan, of orch.yaml, of your own configuration or of a trial",
		Example: "  orch schema plan > plan.schema.json", ValidArgs: schema.Names, Args: cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: func(_ *cobra.Command, args []string) error {
			data, err := schema.JSON(args[0])
			if err == nil {
				a.out.Write(string(data))
			}
			return err
		},
	}
}
