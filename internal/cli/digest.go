package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"orch/internal/api"
	"orch/internal/client"
	"orch/internal/console"
	"orch/internal/fault"
	"orch/internal/project"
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

// projectDigest is one of the user's projects, or why it could not be asked.
type projectDigest struct {
	api.Digest
	Error *fault.Error `json:"error,omitempty"`
}

// statusOfAll asks each of the user's projects that may have something to say.
func (a *app) statusOfAll(ctx context.Context) error {
	if a.role() != api.Operator {
		return fault.New(fault.Denied, "only the operator may look across projects, since a role belongs to one").Then("leave out --all")
	}
	enrolled, err := project.Enrolled(a.env)
	if err != nil {
		return err
	}
	all := make([]projectDigest, len(enrolled))
	var asking errgroup.Group
	asking.SetLimit(8)
	for i, e := range enrolled {
		asking.Go(func() error {
			if e.Quiet {
				return nil
			}
			d, err := client.Call(ctx, client.New(ctx, e.CommonDir, a.env, api.Operator), api.GetDigest, "", api.DigestRequest{})
			if all[i].Digest = d; err != nil {
				all[i].Path, all[i].Error = e.CommonDir, fault.From(err)
			}
			return nil
		})
	}
	_ = asking.Wait()
	all = slices.DeleteFunc(all, func(d projectDigest) bool { return d.Quiet() && d.Error == nil })
	slices.SortStableFunc(all, func(a, b projectDigest) int { return len(b.Needs) - len(a.Needs) })
	quiet := len(enrolled) - len(all)
	return a.finish(struct {
		Projects []projectDigest `json:"projects"`
		Quiet    int             `json:"quiet_projects"`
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
