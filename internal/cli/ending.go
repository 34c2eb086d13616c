package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"orch/internal/api"
	"orch/internal/client"
	"orch/internal/fault"
	"orch/internal/git"
)

// endingFlags are for a Run that nobody watches, as in CI.
func (a *app) endingFlags(cmd *cobra.Command, unattended *bool) *cobra.Command {
	cmd.Flags().DurationVar(&a.deadline, "deadline", 0, "stop the workers and save their work after this `DURATION`")
	cmd.Flags().StringVar(&a.outDir, "out", "", "at the end, write the status, a description, check logs and a bundle of what did not land to `DIR`")
	cmd.Flags().BoolVar(unattended, "unattended", false, "tell a worker who asks that nobody is there, and record what it assumes")
	return cmd
}

// makeOut makes the folder for --out before any work, so that a bad one costs nothing.
func (a *app) makeOut() (err error) {
	if a.deadline < 0 {
		return fault.New(fault.Usage, "--deadline cannot be %s", a.deadline).Then("pass one such as 45m")
	}
	if a.outDir == "" {
		return nil
	}
	if a.outDir, err = a.absolute(a.outDir); err == nil {
		err = os.MkdirAll(filepath.Join(a.outDir, "checks"), 0o777)
	}
	if err == nil {
		a.outRoot, err = os.OpenRoot(a.outDir) // work that lands there could hold links
	}
	if err != nil {
		return fault.New(fault.Usage, "cannot use --out: %v", err).Then("name a folder that you can write")
	}
	return nil
}

// absolute resolves a path that the user typed.
func (a *app) absolute(path string) (string, error) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(a.dir, path)
	}
	return filepath.Abs(path)
}

func (a *app) writeOut(ctx context.Context, s api.Status, d api.Description) error {
	write := func(name string, data []byte) error { return a.outRoot.WriteFile(name, data, 0o666) }
	status, err := json.MarshalIndent(s, "", "  ")
	err = errors.Join(err, write("status.json", append(status, '\n')), write("description.md", []byte(d.Body)),
		a.bundle(ctx, "unlanded.bundle", unlanded(s)))
	if d.Landed > 0 {
		err = errors.Join(err, a.bundle(ctx, "landed.bundle", []string{git.BranchRef(s.Run.Target)}))
	}
	for _, t := range s.Tasks {
		if t.Attempts > 0 || t.Terminal || t.FailedStart != nil {
			detail, showErr := client.Call(ctx, a.client(), api.ShowTask, "", api.ShowRequest{TaskRef: api.TaskRef{InRun: api.InRun{Run: t.Run}, Key: t.Key}})
			err = errors.Join(err, showErr, write(filepath.Join("checks", url.PathEscape(t.Key)+".log"), []byte(indented("", checkLog(detail)))))
		}
	}
	if err != nil {
		return fault.New(fault.Unknown, "the Run has ended, but %s is incomplete: %v", a.outDir, err).Then("mend that, then `orch resume %s --out DIR`", s.Run.ID)
	}
	return nil
}

func checkLog(d api.TaskDetail) string {
	var log strings.Builder
	for _, attempt := range d.History {
		fmt.Fprintf(&log, "Attempt %d: %s\n", attempt.Number, attempt.Outcome())
		if attempt.Verdict != nil {
			for _, r := range attempt.Verdict.AllChecks() {
				fmt.Fprintf(&log, "%s\n%s\n", r, r.Output)
			}
		}
	}
	if d.Submission != nil {
		for _, r := range d.Submission.Verdict.AllChecks() {
			fmt.Fprintf(&log, "%s\n%s\n", r, r.Output)
		}
	}
	return log.String() + d.Feedback
}

// unlanded lists the branches of the work that did not land, and the snapshots of their uncommitted files.
func unlanded(s api.Status) (refs []string) {
	open := map[string]bool{}
	for _, t := range s.Tasks {
		open[t.Session] = !t.State.Succeeded() && t.Reviews == 0
	}
	for _, w := range s.Workers {
		if open[w.Session] && (w.Head != w.Base || w.Saved != "") {
			refs = append(refs, git.BranchRef(w.Branch), "refs/orch/workers/"+w.Session+"/saved")
		}
	}
	return refs
}

// bundle writes those of the refs that exist, unless they hold nothing new.
func (a *app) bundle(ctx context.Context, name string, wanted []string) error {
	_ = a.outRoot.Remove(name)
	p, err := a.client().Project()
	if err != nil || len(wanted) == 0 {
		return err
	}
	repo := p.Repo(a.client().Env)
	refs, err := repo.Refs(ctx, wanted...)
	if err != nil {
		return err
	}
	names := make([]string, len(refs))
	for i, ref := range refs {
		names[i] = ref.Name
	}
	if news, err := repo.Unpushed(ctx, names); err != nil || !news {
		return err
	}
	file, err := a.outRoot.Create(name)
	if err != nil {
		return err
	}
	return errors.Join(repo.Bundle(ctx, file, names), file.Close())
}

// pullRequest prints how to open one, if the Run is on a branch of its own.
func (a *app) pullRequest(to *screen, d api.Description) {
	if len(d.Commands) > 0 {
		to.printf("\n%s\n", paint(bold, "To open a pull request:"))
		to.block("  ", strings.Join(d.Commands, "\n"))
	}
}

func (a *app) runsDescribe() *cobra.Command {
	return a.command(api.Describe.Info, "describe [RUN]", "orch runs describe", cobra.MaximumNArgs(1), func(ctx context.Context, args []string) error {
		return show(ctx, a, api.Describe, api.RunRef{InRun: api.InRun{Run: cmp.Or(args...)}}, func(d api.Description) {
			a.out.block("", d.Body)
			a.pullRequest(a.err, d)
		})
	})
}

func (a *app) runsCancel() *cobra.Command {
	return a.command(api.CancelRun.Info, "cancel [RUN]", "orch runs cancel", cobra.MaximumNArgs(1), func(ctx context.Context, args []string) error {
		return show(ctx, a, api.CancelRun, api.RunRef{InRun: api.InRun{Run: cmp.Or(args...)}}, func(all api.Tasks) { a.printTasks(all.Tasks) })
	})
}
