package intake

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"orch/internal/config"
	"orch/internal/fault"
	"orch/internal/git"
	"orch/internal/proc"
	"orch/internal/project"
	"orch/internal/sandbox"
	"orch/internal/work"
)

// maxAttached bounds the attachments of one request, which travel with it and are stored.
const maxAttached = 32 << 20

// attach reads files, whose paths are from the root of the checkout. room is what is left of maxAttached.
func attach(checkout string, paths []string, room *int64, box func() *sandbox.Box) (files []work.Attachment, err error) {
	for _, path := range paths {
		if !filepath.IsAbs(path) {
			path = filepath.Join(checkout, path)
		}
		f := work.Attachment{Name: filepath.Base(path)}
		if slices.ContainsFunc(files, func(other work.Attachment) bool { return strings.EqualFold(other.Name, f.Name) }) {
			return nil, fault.New(fault.Usage, "two attachments of one task are named %s", f.Name).Then("rename one")
		}
		if !box().Readable(path) { // it may be a link that a worker made
			return nil, fault.New(fault.Denied, "cannot attach %s: it is, or links to, a file that the sandbox hides from workers", f.Name).
				Then("if they may read it, attach a copy")
		}
		if f.Data, err = readAtMost(path, *room+1); err != nil {
			return nil, fault.New(fault.Usage, "cannot attach %s: %v", f.Name, err).Then("name a file, by its path from the root of the checkout or from /")
		}
		if *room -= int64(len(f.Data)); *room < 0 {
			return nil, fault.New(fault.Usage, "with %s, the attachments pass the limit of %d MiB", f.Name, maxAttached>>20).Then("name large files in the spec instead: workers can read them")
		}
		files = append(files, f)
	}
	return files, nil
}

// hiding returns a sandbox that hides what every worker's does.
func hiding(p project.Project, env proc.Env, settings sandbox.Settings) *sandbox.Box {
	home, _ := p.Home()
	home.CommonDir = p.CommonDir
	policy := settings.Policy(env, project.Private(home, env))
	policy.Foreign = home.Neighbours()
	return sandbox.New(policy)
}

// linkedConfig lists, as globs, the files of the checkout to which its configuration is only a link.
func linkedConfig(checkout string) (globs []string) {
	root, _ := filepath.EvalSymlinks(checkout)
	for _, name := range []string{work.ConfigFile, work.IncludeFile} {
		file, _ := filepath.EvalSymlinks(filepath.Join(root, name))
		if path, err := filepath.Rel(root, file); err == nil && filepath.IsLocal(path) && path != name && path != "." {
			globs = append(globs, work.EscapeGlob(path))
		}
	}
	return globs
}

func readAtMost(path string, n int64) ([]byte, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // opening a FIFO must not wait
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, n))
}

// instructions lists the user's own instructions and skills for agents that are not committed, and so would be in no tree.
func instructions(ctx context.Context, repo git.Repo) ([]string, error) {
	present := slices.DeleteFunc(strings.Fields(`CLAUDE.md CLAUDE.local.md AGENTS.md AGENTS.override.md
		.claude/CLAUDE.md .claude/skills .claude/commands .claude/rules .agents/skills .codex/skills`), func(path string) bool {
		_, err := os.Lstat(filepath.Join(repo.Dir, path))
		return err != nil
	})
	if len(present) == 0 {
		return nil, nil
	}
	paths, err := repo.Uncommitted(ctx, present)
	return paths[:min(len(paths), maxIncludes)], err
}

// Unseen lists the user's uncommitted files, which no worker of the Order will see.
func Unseen(ctx context.Context, p project.Project, env proc.Env, policy work.Policy) []string {
	if p.Checkout == "" {
		return nil
	}
	status, _ := p.In(p.Checkout, env).Status(ctx, true)
	return slices.DeleteFunc(status.Changed, func(path string) bool {
		return path == work.ConfigFile || path == work.IncludeFile || slices.Contains(policy.Instructions, path)
	})
}

// keepSecrets refuses to copy a tool server's credential into workers' trees.
func keepSecrets(policy work.Policy, user config.User) error {
	for _, server := range user.Tools {
		for _, secret := range server.Secrets {
			kept, _ := os.Stat(secret)
			for _, path := range policy.Includes {
				if copied, _ := os.Stat(filepath.Join(policy.Checkout, path)); kept != nil && copied != nil && os.SameFile(kept, copied) {
					return fault.New(fault.InvalidConfig, "%s would copy %s to workers, and it holds a credential of the tool server %s", work.IncludeFile, path, server.Name).
						Then("move that credential to a file of its own, outside the repository")
				}
			}
		}
	}
	return nil
}
