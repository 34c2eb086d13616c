package trial

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"orch/internal/api"
	"orch/internal/client"
	"orch/internal/config"
	"orch/internal/git"
	"orch/internal/plan"
	"orch/internal/proc"
	"orch/internal/project"
	"orch/internal/work"
	"orch/internal/worktree"
)

// Lab is the user's project, as the place that trials come from and are kept in. No trial changes its refs or files.
type Lab struct {
	Project project.Project
	Env     proc.Env
	Hide    []string // from agents, besides the project
}

func (l Lab) repo() git.Repo { return l.Project.In(l.Project.Checkout, l.Env) }

// A stage is a scratch project with one commit and no history. It lies among orch's own files, which no other's agents can read.
type stage struct {
	git.Repo
	base   string
	client *client.Client
}

// staged returns the stage of that name, which may not have been set.
func (l Lab) staged(ctx context.Context, name string) (*stage, error) {
	state, err := project.XDG(l.Env, "XDG_STATE_HOME", ".local/state")
	if err != nil {
		return nil, err
	}
	hidden := append(project.Checkouts(l.Project.CommonDir, l.Project.Checkout), l.Project.CommonDir)
	env := l.Env.With(project.EnvHidden + "=" + strings.Join(append(hidden, l.Hide...), "\n"))
	s := &stage{Repo: git.Repo{Dir: filepath.Join(state, "trials", work.Hash(l.Project.CommonDir)[:8]+"-"+name, "repo"), Env: env}}
	if s.client = client.New(ctx, s.Dir, env, api.Operator); s.isSet() {
		s.base, err = s.Head(ctx)
	}
	return s, err
}

func (s *stage) isSet() bool {
	_, err := os.Stat(filepath.Join(s.Dir, work.ConfigFile))
	return err == nil
}

// A scene is what a stage holds.
type scene struct {
	from     git.Repo
	commit   string      // of from, whose files it has
	hidden   []git.Entry // of the user's repository, to lay over those
	settings config.Project
}

// set makes the stage. Its checkout holds only orch.yaml, since workers and checks have trees of their own.
func (s *stage) set(ctx context.Context, user git.Repo, sc scene) error {
	tree, err := sc.from.Resolve(ctx, sc.commit+"^{tree}")
	if err := errors.Join(err, worktree.RemoveAll(s.Dir), os.MkdirAll(s.Dir, 0o700)); err != nil {
		return err
	}
	if err := s.Init(ctx, map[bool]string{true: "sha1", false: "sha256"}[len(tree) == 40]); err != nil {
		return err
	}
	identity := git.Config{{Key: "user.name", Value: "orch trial"}, {Key: "user.email", Value: "trial@localhost"}, {Key: "commit.gpgsign", Value: "false"}}
	file := filepath.Join(s.Dir, ".git", "config")
	settings, err := os.ReadFile(file)
	if err := errors.Join(err, os.WriteFile(file, append(settings, identity.File()...), 0o600), sc.from.Copy(ctx, s.Repo, []string{tree})); err != nil {
		return err
	}
	if len(sc.hidden) > 0 {
		if tree, err = s.overlay(ctx, user, tree, sc.hidden); err != nil {
			return err
		}
	}
	if s.base, err = s.CommitTree(ctx, git.NewCommit{Tree: tree, Message: "The project as it stands"}); err != nil {
		return err
	}
	settings, _ = json.Marshal(sc.settings)
	return cmp.Or(s.Adopt(ctx, "main", s.base), project.WriteFile(filepath.Join(s.Dir, work.ConfigFile), settings))
}

func (s *stage) overlay(ctx context.Context, user git.Repo, tree string, entries []git.Entry) (string, error) {
	var blobs []string
	for _, e := range entries {
		if e.Object != "" {
			blobs = append(blobs, e.Object)
		}
	}
	if len(blobs) > 0 {
		if err := user.Copy(ctx, s.Repo, blobs); err != nil {
			return "", err
		}
	}
	return s.Overlay(ctx, tree, entries)
}

// strike stops the stage's hub, and removes all that it made.
func (s *stage) strike(ctx context.Context) (err error) {
	if p, findErr := s.client.Project(); s.isSet() && findErr == nil {
		if err := s.client.StopHub(ctx, ""); err != nil {
			return err
		}
		if home, ok := p.Home(); ok {
			err = errors.Join(worktree.RemoveAll(home.State), worktree.RemoveAll(home.Runtime))
		}
	}
	return errors.Join(err, worktree.RemoveAll(filepath.Dir(s.Dir)))
}

// verify runs a problem's verifier on a commit's files, as a check in a stage that no agent has touched.
func (l Lab) verify(ctx context.Context, name string, p Problem, hidden []git.Entry, from git.Repo, commit string) (result work.Result, err error) {
	s, err := l.staged(ctx, name+".verifier")
	if err == nil && s.isSet() { // an earlier run was killed
		if err = s.strike(ctx); err == nil {
			s, err = l.staged(ctx, name+".verifier")
		}
	}
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, s.strike(context.WithoutCancel(ctx))) }()
	settings := config.Project{Setup: p.Setup, Env: p.Env, Checks: []plan.Check{{Run: p.Verifier.Run, Timeout: p.Verifier.Timeout}}}
	if err := s.set(ctx, l.repo(), scene{from, commit, hidden, settings}); err != nil {
		return result, err
	}
	checked, err := client.Call(ctx, s.client, api.Check, "", api.CheckRequest{})
	if err != nil {
		return result, err
	}
	return checked.Results[0], nil // set-up's, if that failed
}
