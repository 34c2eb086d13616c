package cli

import (
	"context"

	"github.com/spf13/cobra"

	"orch/internal/api"
	"orch/internal/client"
	"orch/internal/console"
	"orch/internal/fault"
	"orch/internal/render"
	"orch/internal/work"
)

// greet is bare `orch`. Where orch has never been used it prints the help, and creates nothing.
func (a *app) greet(cmd *cobra.Command, _ []string) error {
	if a.role() == api.Worker || !a.hasBeenUsed() {
		return cmd.Help()
	}
	return show(cmd.Context(), a, api.GetDigest, api.DigestRequest{}, func(d api.Digest) {
		render.Digest(a.out, d, "orch")
		a.out.Printf("\n%s\n", console.Dim.Paint("`orch board` follows it live, and `orch --help` lists the commands."))
	})
}

// hasBeenUsed reports whether this is a project that has a store.
func (a *app) hasBeenUsed() bool {
	p, err := a.client().Project()
	_, used := p.Home()
	return err == nil && used
}

// statusOfAll is `orch status --all`.
func (a *app) statusOfAll(ctx context.Context) error {
	if a.role() != api.Operator {
		return fault.New(fault.Denied, "only the operator may look across projects, since a role belongs to one").Then("leave out --all")
	}
	all, quiet, err := client.Digests(ctx, a.env)
	if err != nil {
		return err
	}
	return a.finish(struct {
		Projects []client.ProjectDigest `json:"projects"`
		Quiet    int                    `json:"quiet_projects"`
	}{all, quiet}, nil, func() {
		for _, d := range all {
			if a.out.Printf("%s\n", console.Cyan.Paint(d.Path)); d.Error != nil {
				a.out.Printf("It could not be asked: %s\n", d.Error)
			} else {
				render.Digest(a.out, d.Digest, "orch -C "+work.ShellWord(d.Path))
			}
			a.out.Write("\n")
		}
		if quiet > 0 || len(all) == 0 {
			a.out.Printf("%s with nothing new.\n", work.Count(quiet, "project"))
		}
	})
}

func (a *app) dismiss() *cobra.Command {
	return a.command(api.DismissEscalation.Info, "dismiss ID", "orch dismiss m12", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		return show(ctx, a, api.DismissEscalation, api.MessageRef{ID: args[0]}, func(api.None) { a.out.Printf("Dismissed %s\n", args[0]) })
	})
}
