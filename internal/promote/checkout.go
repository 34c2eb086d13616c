package promote

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"orch/internal/failpoint"
	"orch/internal/fault"
	"orch/internal/git"
	"orch/internal/project"
	"orch/internal/work"
)

// advance moves the target, and the files of each checkout of it. It is safe to repeat.
func advance(ctx context.Context, p project.Project, job work.Job, l landing) error {
	repo, ref := p.Repo(job.Env).Durable(), git.BranchRef(job.Task.Target)
	if l.old == l.new {
		return alreadyMoved(ctx, repo, ref, l, nil)
	}
	locked, why := false, fmt.Sprintf("orch: %s %s", l.act, job.Task.Key)
	if len(l.parts) > 1 {
		why = fmt.Sprintf("orch: %s %d tasks", l.act, len(l.parts))
	}
	changes := sync.OnceValues(func() ([]git.Change, error) { return repo.Diff(ctx, l.old, l.new) })
	if l.old != "" {
		go changes() //nolint:errcheck // it is read while git takes the lock, and asked for again below
	}
	err := repo.UpdateRefsAfter(why, func() error {
		locked = true
		failpoint.TargetLocked.Pass()
		checkouts, err := checkoutsOf(ctx, p, job)
		if err != nil || len(checkouts) == 0 || l.old == "" {
			return err
		}
		changed, err := changes()
		if err != nil {
			return err
		}
		return switchAll(ctx, checkouts, changed, l)
	}, git.MoveRef(ref, l.new, l.old))
	if err != nil && !locked && !fault.Is(err, fault.CutShort) {
		return alreadyMoved(ctx, repo, ref, l, err)
	}
	return err
}

// alreadyMoved is for a target that was not moved just now. It returns nil if the landing has been made all the same, as
// one that a crash left unrecorded may have been, and failure if the target is where the landing expects it.
func alreadyMoved(ctx context.Context, repo git.Repo, ref string, l landing, failure error) error {
	tip, err := repo.Resolve(ctx, ref)
	if err != nil || tip == l.new {
		return err
	} else if tip == l.old {
		return failure
	}
	builtOn, _ := repo.IsAncestor(ctx, l.new, tip)
	if l.act == undoing && builtOn {
		stays, err := repo.IsAncestor(ctx, l.old, tip)
		builtOn = err == nil && !stays
	}
	if builtOn {
		return nil
	}
	return errTargetMoved
}

// unlockAll removes the locks that a landing which was cut short has left on checkouts' indexes.
func unlockAll(p project.Project) {
	git.UnlockIndex(p.CommonDir)
	linked, _ := os.ReadDir(filepath.Join(p.CommonDir, "worktrees"))
	for _, dir := range linked {
		git.UnlockIndex(filepath.Join(p.CommonDir, "worktrees", dir.Name()))
	}
}

// checkout is one of the user's working trees.
type checkout struct {
	git.Repo
	gitDir string
}

// checkoutsOf returns the working trees that have the target checked out.
// It refuses if any is in the middle of something that involves the target.
func checkoutsOf(ctx context.Context, p project.Project, job work.Job) ([]checkout, error) {
	trees, err := p.Repo(job.Env).Worktrees(ctx)
	if err != nil {
		return nil, err
	}
	var checkouts []checkout
	for _, tree := range trees {
		onTarget := tree.Branch == git.BranchRef(job.Task.Target)
		if _, err := os.Stat(tree.Path); err != nil || tree.Branch != "" && !onTarget {
			continue
		}
		if tree.Path == p.CommonDir && onTarget {
			if tree.Path = separated(ctx, p, job); tree.Path == "" {
				return nil, fault.New(fault.InTheWay, "%s is checked out in a folder that git cannot name, because its git directory lies elsewhere", job.Task.Target).
					Then(`in that folder, run git config core.worktree "$PWD"`)
			}
		}
		c := checkout{git.Repo{Dir: tree.Path, Env: job.Env}, filepath.Join(tree.Path, ".git")}
		if c.gitDir != p.CommonDir {
			if c.gitDir, err = c.GitDir(ctx); err != nil {
				return nil, err
			}
		}
		if doing := inProgress(c.gitDir, job.Task.Target, onTarget); doing != "" {
			return nil, fault.New(fault.InTheWay, "a %s of %s is in progress in %s", doing, job.Task.Target, tree.Path).
				Then("finish or abort it")
		}
		if onTarget {
			checkouts = append(checkouts, c)
		}
	}
	return checkouts, nil
}

// separated finds the main checkout of a repository whose git directory is not inside it, or returns "".
func separated(ctx context.Context, p project.Project, job work.Job) string {
	if loc, _ := p.Repo(job.Env).Locate(ctx); loc.Checkout != "" && loc.Checkout != p.CommonDir { // with no core.worktree, git names its own folder
		return loc.Checkout
	}
	if gitDir, _ := p.In(job.Policy.Checkout, job.Env).GitDir(ctx); gitDir == p.CommonDir {
		return job.Policy.Checkout
	}
	return ""
}

// inProgress reads the files by which git itself knows what a worktree is doing.
func inProgress(gitDir, target string, onTarget bool) string {
	for _, op := range []struct {
		name, file  string
		namesBranch bool // HEAD is detached meanwhile, and the file says from which branch
	}{
		{"rebase", "rebase-merge/head-name", true},
		{"rebase", "rebase-apply/head-name", true},
		{"bisect", "BISECT_START", true},
		{"merge", "MERGE_HEAD", false},
		{"cherry-pick", "CHERRY_PICK_HEAD", false},
		{"revert", "REVERT_HEAD", false},
		{"git am", "rebase-apply/applying", false},
	} {
		content, err := os.ReadFile(filepath.Join(gitDir, op.file))
		branch := strings.TrimPrefix(strings.TrimSpace(string(content)), git.BranchRef(""))
		if err == nil && (onTarget || op.namesBranch && branch == target) {
			return op.name
		}
	}
	return ""
}
