package cli

import (
	"github.com/spf13/cobra"

	"orch/internal/api"
	"orch/internal/console"
	"orch/internal/fault"
	"orch/internal/propose"
)

func (a *app) initProject() *cobra.Command {
	var dry bool
	cmd := &cobra.Command{
		Use: "init", Short: "Write orch.yaml and .worktreeinclude from the project's lockfiles and scripts, unless they exist",
		Example: "  orch init --dry-run", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if a.role() == api.Worker { // it would find the user's checkout, not its own tree
				return fault.New(fault.Denied, "a worker cannot write the project's settings").Then("ask for the change with `orch ask`")
			}
			p, err := a.client().Project()
			if err != nil {
				return err
			}
			if p.Checkout == "" {
				return fault.New(fault.Usage, "%s has no files checked out", p.CommonDir).Then("run it in one of the repository's worktrees")
			}
			proposal, err := propose.For(cmd.Context(), p.In(p.Checkout, a.env))
			if err != nil {
				return err
			}
			files := proposal.Files(p.Checkout)
			for i := 0; i < len(files) && !dry; i++ {
				if err := files[i].Write(p.Checkout); err != nil {
					return fault.New(fault.Failed, "cannot write %s: %v", files[i].Name, err).Then("mend that, or see its content with --dry-run")
				}
			}
			return a.finish(struct {
				propose.Proposal
				Files []propose.File `json:"files"`
			}{proposal, files}, nil, func() { a.printProposal(proposal, files, dry) })
		},
	}
	cmd.Flags().BoolVar(&dry, "dry-run", false, "only print what it would write")
	return cmd
}

func (a *app) printProposal(p propose.Proposal, files []propose.File, dry bool) {
	section := func(title string, items ...propose.Item) {
		if len(items) > 0 {
			a.out.Printf("%s\n", console.Bold.Paint(title))
			for _, item := range items {
				a.out.Printf("  %s\n    %s\n", item.Value, console.Dim.Paint(item.Reason))
			}
		}
	}
	var steps []propose.Item
	for _, step := range p.Setup {
		steps = append(steps, step.Item)
	}
	section("Set-up", steps...)
	section("Checks", p.Checks...)
	section("Variables", p.Env...)
	section("Copied into each tree", p.Includes...)
	section("Left out", p.LeftOut...)
	if len(p.Checks) == 0 {
		a.out.Printf("No checks were found in the tracked files. List yours under `checks` in orch.yaml.\n")
	}
	a.out.Printf("\n")
	first, next := "", "orch check"
	if len(p.Checks) == 0 {
		next = "edit orch.yaml, then orch check"
	}
	for _, f := range files {
		switch {
		case f.Written:
			a.out.Printf("Wrote %s.\n", f.Name)
			continue
		case f.Exists:
			a.out.Printf("%s exists and is left alone. It could hold:\n", f.Name)
		case dry:
			a.out.Printf("%s would hold:\n", f.Name)
			first = "orch init, then "
		}
		a.out.Block("  ", f.Content)
	}
	a.out.Printf("Next: %s%s\n", first, next)
}
