package follow

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"orch/internal/api"
	"orch/internal/client"
	"orch/internal/console"
	"orch/internal/fault"
	"orch/internal/git"
)

// A Folder takes what a Run leaves for whoever did not watch it: its status, description, check logs and bundles.
type Folder struct {
	root *os.Root // work that lands there could hold links
}

// MakeFolder makes one, or opens one that is there.
func MakeFolder(dir string) (*Folder, error) {
	if err := os.MkdirAll(filepath.Join(dir, "checks"), 0o777); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	return &Folder{root}, err
}

func (f *Folder) fill(ctx context.Context, c *client.Client, s api.Status, d api.Description) error {
	write := func(name string, data []byte) error { return f.root.WriteFile(name, data, 0o666) }
	status, err := json.MarshalIndent(s, "", "  ")
	err = errors.Join(err, write("status.json", append(status, '\n')), write("description.md", []byte(d.Body)),
		f.bundle(ctx, c, "unlanded.bundle", unlanded(s)))
	if d.Landed > 0 {
		err = errors.Join(err, f.bundle(ctx, c, "landed.bundle", []string{git.BranchRef(s.Run.Target)}))
	}
	for _, t := range s.Tasks {
		if t.Attempts > 0 || t.Terminal || t.FailedStart != nil {
			detail, showErr := client.Call(ctx, c, api.ShowTask, "", api.ShowRequest{TaskRef: api.TaskRef{InRun: api.InRun{Run: t.Run}, Key: t.Key}})
			err = errors.Join(err, showErr, write(filepath.Join("checks", url.PathEscape(t.Key)+".log"), []byte(console.Indented("", checkLog(detail)))))
		}
	}
	if err != nil {
		return fault.New(fault.Unknown, "the Run has ended, but %s is incomplete: %v", f.root.Name(), err).Then("mend that, then `orch resume %s --out DIR`", s.Run.ID)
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
func (f *Folder) bundle(ctx context.Context, c *client.Client, name string, wanted []string) error {
	_ = f.root.Remove(name)
	p, err := c.Project()
	if err != nil || len(wanted) == 0 {
		return err
	}
	repo := p.Repo(c.Env)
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
	file, err := f.root.Create(name)
	if err != nil {
		return err
	}
	return errors.Join(repo.Bundle(ctx, file, names), file.Close())
}
