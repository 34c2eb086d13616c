package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"orch/internal/api"
	"orch/internal/console"
	"orch/internal/fault"
	"orch/internal/trial"
	"orch/internal/work"
)

func (a *app) trials() *cobra.Command {
	return group("trial", "Measure whether a team beats one agent on this repository", a.trialInit(), a.trialRun(), a.trialList(), a.trialReport(), a.trialVerify())
}

// trialCommand makes a command for the operator alone, which Ctrl-C ends in good order.
func (a *app) trialCommand(use, summary, example string, args cobra.PositionalArgs, run func(context.Context, trial.Lab, []string) error) *cobra.Command {
	return &cobra.Command{Use: use, Short: summary, Example: "  " + example, Args: args, RunE: func(cmd *cobra.Command, args []string) error {
		if err := api.BeginSample.Permit(a.role()); err != nil {
			return err
		}
		p, err := a.client().Project()
		if err != nil {
			return err
		}
		ctx, restore := untilSignalled(cmd.Context())
		defer restore()
		if err = run(ctx, trial.Lab{Project: p, Env: a.client().Env}, args); ctx.Err() != nil && errors.Is(err, context.Canceled) {
			return fault.New(fault.Interrupted, "interrupted: no agent is left running").Then("repeat the command to go on")
		}
		return err
	}}
}

func (a *app) trialInit() *cobra.Command {
	var revs []string
	var choices trial.Choices
	var setup, out string
	var cmd *cobra.Command
	root := work.Identity{}
	cmd = a.trialCommand("init --from-commit REV", "Write a trial's file, with a problem made from a commit and its tests", "orch trial init --from-commit HEAD~3", cobra.NoArgs,
		func(ctx context.Context, lab trial.Lab, _ []string) error {
			path, err := a.absolute(out)
			if _, missing := os.Lstat(path); err == nil && missing == nil {
				err = fault.New(fault.Usage, "%s exists, and is left alone", out).Then("name another file with --out")
			}
			if err := cmp.Or(err, a.texts(&choices.Task)); err != nil {
				return err
			}
			if cmd.Flags().Changed("setup") {
				choices.Setup = &setup
			}
			problems, err := lab.FromCommits(ctx, revs, choices, func(rev string) {
				a.err.Printf("Checking that the tests of %s fail before it and pass after it.\n", rev)
			})
			text, textErr := trial.Template(root, problems)
			if err := cmp.Or(err, textErr); err != nil {
				return err
			}
			if err := os.WriteFile(path, text, 0o666); err != nil {
				return fault.New(fault.Usage, "%v", err).Then("name another file with --out")
			}
			return a.finish(struct {
				File     string          `json:"file"`
				Problems []trial.Problem `json:"problems"`
			}{path, problems}, nil, func() {
				for _, p := range problems {
					a.out.Printf("%s: %s\n", console.Bold.Paint(p.Key), work.Headline(p.Task, 70))
					setup := "none"
					if p.Setup != nil {
						setup = p.Setup.Run
					}
					a.facts(console.Row{"set-up", setup}, console.Row{"verifier", p.Verifier.Run}, console.Row{"hidden", work.List(p.Verifier.Files)})
				}
				if a.out.Printf("Wrote %s. Make sure that each task says all that its tests ask for.\n", out); root.Model == "" {
					a.out.Printf("Name the root's model there too.\n")
				}
				a.out.Printf("Next: orch trial run %s\n", work.ShellWord(out))
			})
		})
	cmd.Flags().StringArrayVar(&revs, "from-commit", nil, "the `REV` whose parent is the base, and whose message is the task; repeatable")
	cmd.Flags().StringArrayVar(&choices.Files, "file", nil, "the `PATH` from the root of one of the verifier's files; by default the commit's tests; repeatable")
	cmd.Flags().StringVar(&choices.Run, "check", "", "the line of `SHELL` that runs the verifier")
	cmd.Flags().StringVar(&setup, "setup", "", "the line of `SHELL` that makes a tree ready, or '' for none; by default the base's own")
	cmd.Flags().StringVar(&choices.Task, "prompt", "", "the task's spec, as `TEXT` or -; by default the commit's message")
	cmd.Flags().StringVar(&choices.Task, "task", "", "the earlier name of --prompt")
	cmd.Flags().Lookup("task").Hidden = true
	cmd.Flags().StringVar(&root.Agent, "agent", "claude", "the root's `AGENT`")
	cmd.Flags().StringVar(&root.Model, "model", "", "the root's exact `MODEL`")
	cmd.Flags().StringVar(&out, "out", "trial.yaml", "the `FILE` to write")
	return requireOne(cmd, "from-commit")
}

func (a *app) trialRun() *cobra.Command {
	return a.trialCommand("run FILE", "Freeze a trial, and run each sample that has no outcome yet", "orch trial run trial.yaml", cobra.ExactArgs(1),
		func(ctx context.Context, lab trial.Lab, args []string) error {
			path, err := a.absolute(args[0])
			if err != nil {
				return err
			}
			f, err := trial.Read(path)
			if err != nil {
				return err
			}
			lab.Hide = []string{path}
			r, err := lab.Run(ctx, f, func(sample, text string) { a.err.Table("", []console.Row{{console.Dim.Paint(sample), text}}) })
			if err != nil {
				return err
			}
			var failure *fault.Error
			for _, arm := range r.Arms {
				if arm.State == trial.FailedClosed || slices.ContainsFunc(arm.Samples, func(s trial.Sample) bool { return s.Outcome == trial.Unknown }) {
					failure = fault.New(fault.Failed, "%s", r.Withheld).Then("mend the cause, and run the trial under another `name`")
				} else if arm.State == trial.Open && failure == nil {
					failure = fault.New(fault.NeedsPerson, "the trial has stopped at a fault that no model caused").Then("mend that, then orch trial run %s", work.ShellWord(args[0]))
				}
			}
			return a.finish(r, failure, func() { a.printTrial(r) })
		})
}

func (a *app) trialList() *cobra.Command {
	return a.trialCommand("list", "List the trials", "orch trial list", cobra.NoArgs, func(_ context.Context, lab trial.Lab, _ []string) error {
		type line struct {
			ID     string `json:"id"`
			Name   string `json:"name"`
			Result string `json:"result"`
		}
		lines, rows := []line{}, []console.Row{console.Header("TRIAL", "NAME", "RESULT")}
		for _, id := range lab.IDs() {
			r, err := lab.Report(id)
			l := line{id, r.Campaign.Name, verdict(r)}
			if err != nil {
				l.Result = err.Error()
			}
			lines, rows = append(lines, l), append(rows, console.Row{id, l.Name, l.Result})
		}
		return a.finish(struct {
			Trials []line `json:"trials"`
		}{lines}, nil, func() { a.out.Table("", rows) })
	})
}

func (a *app) trialReport() *cobra.Command {
	var html string
	cmd := a.trialCommand("report ID", "Show a trial's arms side by side", "orch trial report 3f9c1b --html trial.html", cobra.ExactArgs(1),
		func(_ context.Context, lab trial.Lab, args []string) error {
			r, err := lab.Report(args[0])
			if err == nil && html != "" {
				err = a.writePage(&r, html)
			}
			if err != nil {
				return err
			}
			return a.finish(r, nil, func() { a.printTrial(r) })
		})
	cmd.Flags().StringVar(&html, "html", "", "also write it as one page, to this `FILE`")
	return cmd
}

func (a *app) writePage(r *trial.Report, file string) error {
	page, err := r.Page()
	if err == nil {
		r.PageFile, err = a.absolute(file)
	}
	if err := cmp.Or(err, os.WriteFile(r.PageFile, page, 0o666)); err != nil {
		return fault.New(fault.Usage, "cannot write the page: %v", err).Then("name another file with --html")
	}
	return nil
}

func (a *app) trialVerify() *cobra.Command {
	var digest string
	cmd := a.trialCommand("verify ID", "Check every byte of a trial's evidence, and judge it again", "orch trial verify 3f9c1b", cobra.ExactArgs(1),
		func(_ context.Context, lab trial.Lab, args []string) error {
			r, err := lab.Verify(args[0], digest)
			if err != nil {
				return err
			}
			return a.finish(r, nil, func() {
				a.out.Printf("The evidence of trial %s is whole. Its digest is %s.\n%s\n", r.ID, r.Digest, verdict(r))
			})
		})
	cmd.Flags().StringVar(&digest, "digest", "", "the `DIGEST` that an earlier report gave, which the evidence must still have")
	return cmd
}

func verdict(r trial.Report) string {
	if r.Comparison == nil {
		return "The comparison is withheld: " + r.Withheld + "."
	}
	return r.Comparison.Text
}

func (a *app) printTrial(r trial.Report) {
	names := []string{""}
	for _, arm := range r.Arms {
		names = append(names, strings.ToUpper(string(arm.Arm)))
		for _, s := range slices.Concat(arm.Faults, arm.Samples) {
			a.printSample(s)
		}
	}
	rows := []console.Row{console.Header(names...)}
	for _, figures := range r.Figures() {
		line := console.Row{console.Dim.Paint(figures[0])}
		for _, cell := range figures[1:] {
			line = append(line, cell)
		}
		rows = append(rows, line)
	}
	a.out.Section(fmt.Sprintf("Trial %s, of %s", r.ID, r.Campaign.Root), rows)
	a.out.Printf("\n%s\n\nPage: %s\nDigest: %s\n", console.Bold.Paint(verdict(r)), r.PageFile, r.Digest)
}

func (a *app) printSample(s trial.Sample) {
	const width = 20
	if s.Outcome == trial.Pending {
		return
	}
	shade := map[trial.Outcome]console.Colour{trial.Passed: console.Green, trial.Failed: console.Red, trial.Invalid: console.Red}[s.Outcome]
	a.out.Printf("\n%s %s: %s\n  %s; %s\n", console.Bold.Paint(s.Name), cmp.Or(shade, console.Yellow).Paint(string(s.Outcome)), s.Reason, trial.Span(s.Seconds), s.Usage)
	var lanes []console.Row
	for _, l := range s.Lanes {
		from, to := s.Bar(l)
		start := min(int(from*width), width-1)
		length := max(1, int(to*width)-start)
		if l.State == trial.Unused {
			length = 0
		}
		lanes = append(lanes, console.Row{l.Name, l.Agent, console.Cyan.Paint(strings.Repeat("·", start) + strings.Repeat("█", length) + strings.Repeat("·", width-start-length)), l.Did()})
	}
	a.out.Table("  ", lanes)
	a.out.Block("  ", strings.Join(s.Facts(), "\n"))
}
