package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"orch/internal/api"
	"orch/internal/fault"
	"orch/internal/follow"
	"orch/internal/work"
)

// endingFlags are for a Run that nobody watches, as in CI.
func (a *app) endingFlags(cmd *cobra.Command, unattended *bool) *cobra.Command {
	cmd.Flags().DurationVar(&a.following.Deadline, "deadline", 0, "stop the workers and save their work after this `DURATION`")
	cmd.Flags().StringVar(&a.outDir, "out", "", "at the end, write the status, a description, check logs and a bundle of what did not land to `DIR`")
	cmd.Flags().BoolVar(unattended, "unattended", false, "tell a worker who asks that nobody is there, and record what it assumes")
	return cmd
}

func (a *app) patienceFlag(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().DurationVar(&a.following.Patience, "patience", 10*time.Minute, "with no terminal, exit 4 once every worker has waited this `DURATION` for an answer")
	return cmd
}

// followTasks begins some tasks and, if asked to wait, follows them.
func (a *app) followTasks(ctx context.Context, wait bool, begin func() (api.Begun, error)) error {
	if !wait {
		b, err := begin()
		if err != nil {
			return err
		}
		return a.finish(b, nil, func() { a.out.Printf("Started %s.\nNext: orch status\n", work.List(b.Tasks)) })
	}
	end, err := a.follower().Follow(ctx, begin)
	if err != nil {
		return err
	}
	return a.summarise(end.Status, end, "")
}

// followRun begins a plan or a Run, follows it, and prints how it ended.
func (a *app) followRun(ctx context.Context, begin func() (api.Begun, error)) error {
	f := a.follower()
	if f.Deadline < 0 {
		return fault.New(fault.Usage, "--deadline cannot be %s", f.Deadline).Then("pass one such as 45m")
	}
	if a.outDir != "" { // before any work, so that a bad one costs nothing
		dir, err := a.absolute(a.outDir)
		if err == nil {
			f.Folder, err = follow.MakeFolder(dir)
		}
		if err != nil {
			return fault.New(fault.Usage, "cannot use --out: %v", err).Then("name a folder that you can write")
		}
	}
	end, err := f.Run(ctx, begin)
	if err != nil {
		return err
	}
	result := struct {
		api.Status
		Description api.Description `json:"description,omitzero"`
	}{end.Status, end.Description}
	return a.summarise(result, end, "orch resume "+end.Run.ID)
}

func (a *app) follower() *follow.Follower {
	f := a.following
	f.Client, f.Err, f.Windows, f.Chair = a.client(), a.err, a.windows(), a.role() == api.Chair
	return &f
}

// summarise prints how followed work ended. result is what --json prints.
func (a *app) summarise(result any, end follow.End, resume string) error {
	failure := end.Failure(resume)
	if a.json {
		return a.finish(result, failure, nil)
	}
	if end.Print(a.out, a.err, failure); failure != nil {
		return told{failure}
	}
	return nil
}
