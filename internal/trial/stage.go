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

// scratch is the folder for whatever has that name.
func (l Lab) scratch(name string) (string, error) {
	state, err := project.XDG(l.Env, "XDG_STATE_HOME", ".local/state")
	return filepath.Join(state, "trials", work.Hash(l.Project.CommonDir)[:8]+"-"+name), err
}

// staged returns the stage in a folder, which may not have been set. Its caches are in that folder too,
// and are not the user's, where one sample could leave something for the next.
func (l Lab) staged(ctx context.Context, folder string) (s *stage, err error) {
	hidden := append(project.Checkouts(l.Project.CommonDir, l.Project.Checkout), l.Project.CommonDir)
	cache := filepath.Join(folder, "cache")
	env := l.Env.With(project.EnvHidden+"="+strings.Join(append(hidden, l.Hide...), "\n"),
		project.EnvCache+"="+cache, "XDG_CACHE_HOME="+cache, "GOCACHE="+cache+"/go-build", "npm_config_cache="+cache+"/npm")
	s = &stage{Repo: git.Repo{Dir: filepath.Join(folder, "repo"), Env: env}}
	if s.client = client.New(ctx, s.Dir, env, api.Operator); s.isSet() {
		s.base, err = s.Head(ctx)
	}
	return s, cmp.Or(err, os.MkdirAll(cache, 0o700))
}

func (s *stage) isSet() bool {
	_, err := os.Stat(filepath.Join(s.Dir, work.ConfigFile))
	return err == nil
}

// fill makes the stage's repository anew, with the files of another's commit. It returns their tree.
func (s *stage) fill(ctx context.Context, from git.Repo, commit string) (tree string, err error) {
	tree, err = from.Resolve(ctx, commit+"^{tree}")
	if err := errors.Join(err, worktree.RemoveAll(s.Dir), os.MkdirAll(s.Dir, 0o700)); err != nil {
		return "", err
	}
	format := "sha1"
	if len(tree) > 40 {
		format = "sha256"
	}
	if err := s.Init(ctx, format); err != nil {
		return "", err
	}
	identity := git.Config{{Key: "user.name", Value: "orch trial"}, {Key: "user.email", Value: "trial@localhost"}, {Key: "commit.gpgsign", Value: "false"}}
	file := filepath.Join(s.Dir, ".git", "config")
	settings, err := os.ReadFile(file)
	return tree, errors.Join(err, os.WriteFile(file, append(settings, identity.File()...), 0o600), from.Copy(ctx, s.Repo, []string{tree}))
}

func (s *stage) commit(ctx context.Context, tree string) (err error) {
	s.base, err = s.CommitTree(ctx, git.NewCommit{Tree: tree, Message: "The project as it stands"})
	return err
}

// set makes a project of a tree. Its checkout holds only orch.yaml, since workers and checks have trees of their own.
func (s *stage) set(ctx context.Context, tree string, p Problem, checks []plan.Check) error {
	if err := s.commit(ctx, tree); err != nil {
		return err
	}
	settings, _ := json.Marshal(config.Project{Setup: p.Setup, Env: p.Env, Checks: checks})
	return cmp.Or(s.Adopt(ctx, "main", s.base), project.WriteFile(filepath.Join(s.Dir, work.ConfigFile), settings))
}

// strike stops the stage's hub, and removes the project and its state.
func (s *stage) strike(ctx context.Context) (err error) {
	if p, findErr := s.client.Project(); s.isSet() && findErr == nil {
		if err := s.client.StopHub(ctx, ""); err != nil {
			return err
		}
		if home, ok := p.Home(); ok {
			err = errors.Join(worktree.RemoveAll(home.State), worktree.RemoveAll(home.Runtime))
		}
	}
	return errors.Join(err, worktree.RemoveAll(s.Dir))
}

// clear also removes the stage's folder, with its caches.
func (s *stage) clear(ctx context.Context) error {
	if err := s.strike(ctx); err != nil {
		return err
	}
	return worktree.RemoveAll(filepath.Dir(s.Dir))
}
