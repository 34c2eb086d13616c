package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"orch/internal/api"
	"orch/internal/client"
	"orch/internal/fault"
	"orch/internal/project"
	"orch/internal/work"
)

// greet is bare `orch`. Where orch has never been used it prints the help, and creates nothing.
func (a *app) greet(cmd *cobra.Command, _ []string) error {
	if a.role() == api.Worker || !a.hasBeenUsed() {
		return cmd.Help()
	}
	return show(cmd.Context(), a, api.GetDigest, api.DigestRequest{}, func(d api.Digest) {
		a.printDigest(d, "orch")
		a.out.printf("\n%s\n", paint(dim, "`orch board` follows it live, and `orch --help` lists the commands."))
	})
}

// hasBeenUsed reports whether this is a project that has a store.
func (a *app) hasBeenUsed() bool {
	p, err := a.client().Project()
	_, used := p.Home()
	return err == nil && used
}

// printDigest gives each command as it would be typed with the words in place of "orch".
func (a *app) printDigest(d api.Digest, orch string) {
	if len(d.Needs) == 0 {
		a.out.printf("Nothing needs you.\n")
	} else {
		a.out.printf("%s\n", paint(bold, "Needs you"))
	}
	const most = 20
	var rows []row
	for _, n := range d.Needs[:min(len(d.Needs), most)] {
		rows = append(rows, row{needLabel(n), cmp.Or(n.Task, n.Run), work.Headline(n.Text, 200)}, row{"", "", paint(dim, rehome(n.Next, orch))})
	}
	if a.out.table("  ", rows); len(d.Needs) > most {
		a.out.printf("  and %s more\n", len(d.Needs)-most)
	}

	if rows = nil; len(d.News) > 0 && d.Looked.IsZero() {
		a.out.printf("\n%s\n", paint(bold, "So far"))
	} else if len(d.News) > 0 {
		a.out.printf("\n%s\n", paint(bold, "Since you looked, "+humanize.Time(d.Looked)))
	}
	if d.More > 0 {
		a.out.printf("  %s, and then:\n", work.Count(d.More, "earlier task"))
	}
	for _, t := range d.News {
		rows = append(rows, row{paintState(t.State), t.Key, work.Headline(t.Reason, 200)})
	}
	if a.out.table("  ", rows); d.Busy > 0 {
		a.out.printf("\n%s under way.\n", work.Count(d.Busy, "task"))
	}
}

func rehome(command, orch string) string {
	if rest, ok := strings.CutPrefix(command, "orch "); ok {
		return orch + " " + rest
	}
	return command
}

func needLabel(n api.Need) painted {
	switch {
	case n.Chaired:
		return paint(dim, string(n.Kind)+" (Chair)")
	case n.Kind == api.NeedPromote:
		return paint(green, string(n.Kind))
	case n.Kind == api.NeedRetry || n.Kind == api.NeedMerge || n.Kind == api.NeedEscalation:
		return paint(red, string(n.Kind))
	}
	return paint(yellow, string(n.Kind))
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
			if a.out.printf("%s\n", paint(cyan, d.Path)); d.Error != nil {
				a.out.printf("It could not be asked: %s\n", d.Error)
			} else {
				a.printDigest(d.Digest, "orch -C "+work.ShellWord(d.Path))
			}
			a.out.write("\n")
		}
		if quiet > 0 || len(all) == 0 {
			a.out.printf("%s with nothing new.\n", work.Count(quiet, "project"))
		}
	})
}

func (a *app) dismiss() *cobra.Command {
	return a.command(api.DismissEscalation.Info, "dismiss ID", "orch dismiss m12", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		return show(ctx, a, api.DismissEscalation, api.MessageRef{ID: args[0]}, func(api.None) { a.out.printf("Dismissed %s\n", args[0]) })
	})
}
