package trial

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"orch/internal/api"
	"orch/internal/client"
	"orch/internal/git"
	"orch/internal/keeper"
	"orch/internal/work"
)

// Evidence is all that is kept of a sample. It holds no judgement.
type Evidence struct {
	Orch     string        `json:"orch"` // its version
	Base     string        `json:"base"`
	Steps    work.Steps    `json:"steps"`
	Tasks    []Task        `json:"tasks"`
	Events   []work.Event  `json:"events"`
	Verifier *work.Result  `json:"verifier"`
	Checks   []work.Result `json:"checks,omitempty"`  // the visible ones, run again if the hub did not accept the root's commit
	Control  []work.Result `json:"control,omitempty"` // the same on the commit that solves the problem, if any failed

	// What git says of the root's reported commit, if there is one.
	Final     string     `json:"final"`
	Tree      string     `json:"tree"`
	Conflicts []Conflict `json:"conflicts"`

	transcripts map[string][]byte // by task, as its keeper wrote it
	bundle      []byte
}

// Task is the hub's record of the root or of one child.
type Task struct {
	api.TaskDetail
	Usage  work.Usage `json:"usage"`
	Merged bool       `json:"merged"` // its commit is in the history of the root's
	Files  []string   `json:"files"`  // that it changed
}

// Conflict is a file that git could not merge by itself.
type Conflict struct {
	Path     string `json:"path"`
	Resolved bool   `json:"resolved"` // the root's commit has no markers there
}

func (t Task) judged() bool { return len(t.History) > 0 && t.History[0].Verdict != nil }

// output is the commit that the task reported, if the project has it.
func (t Task) output() string {
	if !t.judged() {
		return ""
	}
	return t.History[0].Seal.Commit
}

// collect reads a sample that has come to rest.
func (s *stage) collect(ctx context.Context, run string) (e Evidence, err error) {
	in := api.InRun{Run: run}
	status, err := client.Call(ctx, s.client, api.GetStatus, "", api.RunRef{InRun: in})
	steps, stepsErr := client.Call(ctx, s.client, api.ListSteps, "", api.None{})
	p, projectErr := s.client.Project()
	if err := cmp.Or(err, stepsErr, projectErr); err != nil {
		return e, err
	}
	e = Evidence{Orch: api.ThisVersion().String(), Base: s.base, Steps: steps.Steps, transcripts: map[string][]byte{}}
	home, _ := p.Home()
	for _, stored := range status.Tasks {
		var t Task
		if t.TaskDetail, err = client.Call(ctx, s.client, api.ShowTask, "", api.ShowRequest{TaskRef: api.TaskRef{InRun: in, Key: stored.Key}}); err != nil {
			return e, err
		}
		for _, spend := range status.Spend {
			if spend.Task == t.Key {
				t.Usage = t.Usage.Plus(spend.Usage)
			}
		}
		if e.Tasks = append(e.Tasks, t); t.Session != "" {
			if e.transcripts[t.Key], err = os.ReadFile(keeper.Transcript(home, t.Session)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return e, err
			}
		}
	}
	for req := (api.EventsRequest{Run: run}); ; {
		batch, err := client.Call(ctx, s.client, api.ListEvents, "", req)
		if err != nil || len(batch.Events) == 0 {
			return e, cmp.Or(err, s.askGit(ctx, &e))
		}
		e.Events, req.After = append(e.Events, batch.Events...), batch.Next
	}
}

// askGit adds who changed what, and what became of it.
func (s *stage) askGit(ctx context.Context, e *Evidence) (err error) {
	e.Final = e.Tasks[0].output()
	for i := range e.Tasks {
		t := &e.Tasks[i]
		if t.output() == "" {
			continue
		}
		changes, err := s.Diff(ctx, s.base, t.output())
		if t.Files = git.Paths(changes); err == nil && e.Final != "" {
			t.Merged, err = s.IsAncestor(ctx, t.output(), e.Final)
		}
		if err != nil {
			return err
		}
	}
	if e.Final != "" {
		if e.Tree, err = s.Resolve(ctx, e.Final+"^{tree}"); err != nil {
			return err
		}
		if e.Conflicts, err = s.conflicts(ctx, e.Final); err != nil {
			return err
		}
	}
	e.bundle, err = s.bundle(ctx)
	return err
}

// conflicts merges again what the root merged, so that they rest on nobody's word.
func (s *stage) conflicts(ctx context.Context, final string) (conflicts []Conflict, err error) {
	merges, err := s.Merges(ctx, s.base, final)
	for _, parents := range merges {
		merged, err := s.MergeTree(ctx, parents[0], parents[1])
		if err != nil {
			return nil, err
		}
		for _, path := range merged.Conflicts {
			text, _ := s.Blob(ctx, final+":"+path) // removing the file resolves it too
			text = "\n" + text
			if c := (Conflict{path, !strings.Contains(text, "\n<<<<<<< ") || !strings.Contains(text, "\n>>>>>>> ")}); !slices.Contains(conflicts, c) {
				conflicts = append(conflicts, c)
			}
		}
	}
	return conflicts, err
}

// bundle holds every agent's work, uncommitted files included, since the stage is about to go.
func (s *stage) bundle(ctx context.Context) ([]byte, error) {
	refs, err := s.Refs(ctx, "refs/heads", "refs/orch")
	names := []string{"HEAD"}
	for _, ref := range refs {
		names = append(names, ref.Name)
	}
	var bundle bytes.Buffer
	err = cmp.Or(err, s.Bundle(ctx, &bundle, names))
	return bundle.Bytes(), err
}
