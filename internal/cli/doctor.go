package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"orch/internal/console"
	"orch/internal/doctor"
	"orch/internal/fault"
)

func (a *app) doctor() *cobra.Command {
	return &cobra.Command{
		Use: "doctor", Short: "Check git, the repository, the store and the agents, and find what faults have left", Example: "  orch doctor", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			findings := doctor.Examine(cmd.Context(), a.client())
			var failure *fault.Error
			if i := slices.IndexFunc(findings, func(f doctor.Finding) bool { return f.Level == doctor.Problem }); i >= 0 {
				failure = fault.New(fault.Failed, "orch cannot work here: %s", findings[i].Detail).Then("%s", findings[i].Next)
			}
			return a.finish(struct {
				Findings []doctor.Finding `json:"findings"`
			}{findings}, failure, func() {
				var rows []console.Row
				for _, f := range findings {
					shade := map[doctor.Level]console.Colour{doctor.OK: console.Green, doctor.Absent: console.Dim, doctor.Warning: console.Yellow, doctor.Problem: console.Red}[f.Level]
					if f.Agent != nil {
						f.Detail += " [" + f.Agent.Can() + "]"
					}
					rows = append(rows, console.Row{shade.Paint(string(f.Level)), f.Subject, f.Detail})
					if f.Next != "" {
						rows = append(rows, console.Row{"", "", console.Dim.Paint(f.Next)})
					}
				}
				a.out.Table("", rows)
			})
		},
	}
}
