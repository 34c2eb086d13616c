// Package demo makes the scratch repository and the plan of `orch demo`.
package demo

import (
	"context"
	_ "embed"
	"os"
	"path/filepath"

	"orch/internal/git"
	"orch/internal/proc"
	"orch/internal/project"
)

// The plans: one that runs to its end by itself, and one that needs a person.
var (
	//go:embed plan.yaml
	Plain []byte
	//go:embed team.yaml
	Team []byte
)

// Scratch is a repository that nothing of the user's reaches into.
type Scratch struct {
	Repo git.Repo
	Plan string // the path of the plan
}

// Make builds the scratch repository under root, which also takes its worktrees.
func Make(ctx context.Context, root string, env proc.Env, planFile []byte) (Scratch, error) {
	s := Scratch{Plan: filepath.Join(root, "plan.yaml"), Repo: git.Repo{
		Dir: filepath.Join(root, "repo"),
		Env: project.Untied(env).With(
			"XDG_STATE_HOME="+root, "XDG_CONFIG_HOME="+root, "XDG_CACHE_HOME="+filepath.Join(root, "cache"),
			"GIT_CONFIG_GLOBAL="+filepath.Join(root, "gitconfig"), "GIT_CONFIG_NOSYSTEM=1",
			"PATH="+env.Path()+":/usr/bin:/bin", // its scripts need sh, sleep and grep
		),
	}}
	if err := os.Mkdir(s.Repo.Dir, 0o777); err != nil {
		return s, err
	}
	settings := git.Config{{Key: "user.name", Value: "orch demo"}, {Key: "user.email", Value: "demo@localhost"}, {Key: "init.defaultbranch", Value: "main"}}
	for name, content := range map[string][]byte{
		"gitconfig": []byte(settings.File()), "plan.yaml": planFile, "repo/README.md": []byte("# Helpers\n\n"),
	} {
		if err := os.WriteFile(filepath.Join(root, name), content, 0o666); err != nil {
			return s, err
		}
	}
	if err := s.Repo.Init(ctx, "sha1"); err != nil {
		return s, err
	}
	if err := s.Repo.AddAll(ctx); err != nil {
		return s, err
	}
	return s, s.Repo.Commit(ctx, "Start the project")
}
