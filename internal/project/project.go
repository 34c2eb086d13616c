// Package project finds a repository's orch files and its hub, and starts the hub.
package project

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"orch/internal/fault"
	"orch/internal/git"
	"orch/internal/proc"
)

// Pointer is a file in the git directory of each tree that orch makes. It names the
// checkout that the tree came from, so that a command typed there finds the project.
const Pointer = "orch-checkout"

// Project is one git repository, with all its worktrees, as one caller sees it.
type Project struct {
	CommonDir string
	Checkout  string // the caller's working tree, or "" in a bare repository
}

// Find returns the project that holds dir.
func Find(ctx context.Context, dir string, env proc.Env) (Project, error) {
	loc, err := git.Repo{Dir: dir, Env: env}.Locate(ctx)
	if err != nil {
		return Project{}, explain(ctx, dir, env, err)
	}
	if origin, err := os.ReadFile(filepath.Join(loc.CommonDir, Pointer)); err == nil {
		if loc, err = (git.Repo{Dir: string(origin), Env: env}).Locate(ctx); err != nil {
			return Project{}, explain(ctx, string(origin), env, err)
		}
	}
	return Project(loc), nil
}

func explain(ctx context.Context, dir string, env proc.Env, cause error) error {
	if _, err := git.Version(ctx, env); err != nil {
		return err
	}
	dir, _ = filepath.Abs(dir)
	if e, ok := errors.AsType[*git.Error](cause); ok {
		return fault.New(fault.NoRepository, "%s is not in a git repository that orch can use (%s)", dir, e.Stderr).
			Then("change to your repository or pass -C DIR; for a new one, run `git init` and make a commit")
	}
	return fault.New(fault.NoRepository, "%s is not a folder", dir).Then("pass -C a folder of your repository")
}

// Dir holds the store, inside the git directory so that it is in no checkout or commit.
func (p Project) Dir() string { return filepath.Join(p.CommonDir, "orch") }

// Repo runs git on the project's refs and objects.
func (p Project) Repo(env proc.Env) git.Repo {
	return git.Repo{Dir: p.CommonDir, Env: env.With("GIT_DIR=" + p.CommonDir), Journal: p.Dir()}
}

// In runs git in one of the project's checkouts, whose settings and attributes then
// apply. It falls back to Repo if there is no such folder.
func (p Project) In(checkout string, env proc.Env) git.Repo {
	if _, err := os.Stat(checkout); err != nil {
		return p.Repo(env)
	}
	return git.Repo{Dir: checkout, Env: env}
}

// Checkouts lists the project's working trees, as its git directory names them.
func Checkouts(commonDir, known string) []string {
	paths := []string{known}
	if filepath.Base(commonDir) == ".git" {
		paths = append(paths, filepath.Dir(commonDir))
	}
	linked, _ := os.ReadDir(filepath.Join(commonDir, "worktrees"))
	for _, dir := range linked {
		if gitFile, err := os.ReadFile(filepath.Join(commonDir, "worktrees", dir.Name(), "gitdir")); err == nil {
			paths = append(paths, filepath.Dir(strings.TrimSpace(string(gitFile))))
		}
	}
	return paths
}

// ties are the variables that bind a process to its caller's repository or agent.
var ties = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY",
	"GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_PREFIX", "GIT_IMPLICIT_WORK_TREE", "GIT_NAMESPACE",
	"GIT_SHALLOW_FILE", "GIT_GRAFT_FILE", "GIT_QUARANTINE_PATH", "GIT_CONFIG",
	"CLAUDECODE", "CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_SSE_PORT", "CLAUDE_PROJECT_DIR",
	"CLAUDE_CODE_MESSAGING_SOCKET", "CLAUDE_CODE_MESSAGING_TOKEN",
	"CODEX_THREAD_ID", "CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED",
	"GEMINI_CLI", "QWEN_CODE", "QWEN_CODE_SESSION_ID", "OPENCODE", "OPENCODE_PID", "CODEBUDDY_SESSION_ID", "CODEBUDDY_PROJECT_DIR",
	EnvAdded, EnvRole, EnvSeat, EnvKeeper, EnvBell, EnvWorktree, EnvSession, EnvTask, EnvPromptFile, EnvPort, EnvSlot, EnvBase, EnvLeads,
	"PWD", "OLDPWD",
}

// The variables that orch sets in a tree or a seat.
const (
	EnvRole       = "ORCH_ROLE"
	EnvSeat       = "ORCH_SEAT"
	EnvAdded      = "ORCH_SEAT_ADDED" // the names of others, which are for a seat's agent alone
	EnvKeeper     = "ORCH_KEEPER"
	EnvBell       = "ORCH_KEEPER_BELL"
	EnvWorktree   = "ORCH_WORKTREE"
	EnvSession    = "ORCH_SESSION"
	EnvTask       = "ORCH_TASK"
	EnvPromptFile = "ORCH_PROMPT_FILE"
	EnvPort       = "ORCH_PORT"
	EnvSlot       = "ORCH_SLOT"
	EnvBase       = "ORCH_BASE"
	EnvLeads      = "ORCH_LEADS"  // it only shows a root its tools
	EnvHidden     = "ORCH_HIDDEN" // more paths to keep from workers, one on each line
	EnvCache      = "ORCH_CACHE"  // a folder for this project's trees alone, which can lie among orch's own files
)

// Untied returns a caller's environment, less what binds it to their repository or agent.
func Untied(env proc.Env) proc.Env {
	added := strings.Fields(env.Get(EnvAdded))
	return env.Without(func(name string) bool { return slices.Contains(ties, name) || slices.Contains(added, name) })
}

// Plain returns only what orch's own long-lived processes need of an environment,
// so that the secrets of whoever started them do not stay in them.
func Plain(env proc.Env) proc.Env {
	return Untied(env).Without(func(name string) bool {
		return !slices.Contains([]string{"PATH", "HOME", "TMPDIR", "LANG", "GOCOVERDIR", "GORACE", "DBUS_SESSION_BUS_ADDRESS"}, name) &&
			!strings.HasPrefix(name, "XDG_") && !strings.HasPrefix(name, "ORCH_") && !strings.HasPrefix(name, "GIT_CONFIG_")
	})
}

// XDG returns orch's folder under an XDG base directory, given its variable and its default below HOME.
func XDG(env proc.Env, variable, fallback string) (string, error) {
	if dir := env.Get(variable); filepath.IsAbs(dir) {
		return filepath.Join(dir, "orch"), nil
	}
	home := cmp.Or(env.Get("HOME"), ".")
	if !filepath.IsAbs(home) {
		return "", fmt.Errorf("neither %s nor HOME names a folder", variable)
	}
	return filepath.Join(home, fallback, "orch"), nil
}
