package status

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"

	"orch/internal/api"
	"orch/internal/git"
	"orch/internal/store"
	"orch/internal/work"
	"orch/internal/worktree"
)

// lowDisk is the free space below which a checkout or a build is likely to fail.
const lowDisk = 256 << 20

type findings []api.Finding

func (f *findings) add(subject, next, format string, args ...any) {
	*f = append(*f, api.Finding{Subject: subject, Detail: fmt.Sprintf(format, args...), Next: next})
}

// Leftovers compares the store with git and the disk. It fails if the store is damaged.
func (v Viewer) Leftovers(ctx context.Context, from api.Caller, _ api.None) (api.Findings, error) {
	var found findings
	defer v.Pool.Still()()
	trees, _ := os.ReadDir(v.Home.Trees()) // before the store, which knows of a tree before it is made
	var spares []work.Spare
	workers, err := store.Read(v.DB, func(r *store.Reader) (_ []work.Worker, err error) {
		if err := r.Check(); err != nil {
			return nil, err
		}
		if err := found.inStore(r); err != nil {
			return nil, err
		}
		if spares, err = r.Spares(); err != nil {
			return nil, err
		}
		return r.Workers(store.Unpruned)
	})
	if err != nil {
		return api.Findings{}, err
	}
	branches, err := v.Home.Project().Repo(from.Env).Refs(ctx, git.BranchRef("orch"))
	v.inTrees(ctx, &found, workers, branches)
	v.findStrays(&found, trees, workers, spares)
	if err := v.Pool.Undeleted(); err != nil {
		found.add("removed trees", "delete "+worktree.Trash(v.Home.Trees())+" yourself; it holds no work", "%v", err)
	}

	for _, lock := range git.Locks(v.Home.CommonDir) {
		if info, err := os.Lstat(lock); err == nil && time.Since(info.ModTime()) > 10*time.Second {
			found.add("git lock", "if no git is running, remove it; orch removes only its own", "%s has been there since %s", lock, work.Moment(info.ModTime()))
		}
	}
	for _, dir := range []string{v.Home.Project().Dir(), v.Home.State, v.Home.Runtime} {
		var disk syscall.Statfs_t
		if err := syscall.Access(dir, 2); err != nil { // W_OK
			found.add("disk", "make it writable", "%s cannot be written: %v", dir, err)
		} else if syscall.Statfs(dir, &disk) == nil && disk.Bavail*uint64(disk.Bsize) < lowDisk {
			found.add("disk", "free some space; `orch worktree prune` may", "the disk of %s has %s free", dir, humanize.Bytes(disk.Bavail*uint64(disk.Bsize)))
		}
	}
	return api.Findings{Findings: found}, err
}

func (f *findings) inStore(r *store.Reader) error {
	open, err := r.Tasks(`id IN (SELECT id FROM task INDEXED BY task_open WHERE ` + store.Unended + `) ORDER BY run`)
	for i := 0; i < len(open); {
		var keys []string
		run := open[i].Run
		for ; i < len(open) && open[i].Run == run; i++ {
			if open[i].Interrupted() {
				keys = append(keys, open[i].Key)
			}
		}
		if len(keys) > 0 {
			f.add("run "+run, "orch resume "+run, "these tasks were stopped, and wait: %s", work.List(keys))
		}
	}
	if err != nil {
		return err
	}
	s := api.Status{}
	if err := readHolds(r, &s); err != nil {
		return err
	}
	for _, hold := range s.Holds() {
		f.add("on hold", "`orch resume` tries again now", "%s", hold)
	}
	return nil
}

func (v Viewer) inTrees(ctx context.Context, found *findings, workers []work.Worker, branches []git.Ref) {
	hasBranch := map[string]bool{}
	for _, ref := range branches {
		hasBranch[ref.Name] = true
	}
	for _, w := range workers {
		subject, restore := "worker "+w.Session, "orch worktree restore "+w.Session
		_, missing := os.Stat(w.Path)
		switch {
		case w.State.Live():
			settle := "orch worker settle " + w.Session + " --force --reason TEXT"
			if h, signs := v.Pool.Examine(ctx, w, work.Task{}); h.Condition == work.Uncertain {
				found.add(subject, settle, "it is %s", h)
			} else if h.Condition == work.Unreachable {
				found.add(subject, "mend its link or, to give up what it has done since its last turn, run `"+settle+"`", "it is %s", h)
			} else if signs != nil && (signs.Gone || h.Condition != work.Progressing) {
				found.add(subject, "orch worker read "+w.Session, "it is %s", h)
			}
		case w.Site != "":
			found.add(subject, "run its task again, or orch worktree prune --force "+w.Session, "its tree is still on %s", w.Where())
		case w.On != "" || w.State != work.WorkerStopped || w.Head == "" || missing != nil && w.Head == w.Base && w.Saved == "" && !hasBranch[git.BranchRef(w.Branch)]:
		case missing != nil:
			found.add(subject, restore+", or orch worktree prune --force "+w.Session, "its folder %s is gone", w.Path)
		case !hasBranch[git.BranchRef(w.Branch)]:
			found.add(subject, restore, "its branch %s is gone; its commits are kept", w.Branch)
		}
	}
}

func (v Viewer) findStrays(found *findings, trees []os.DirEntry, workers []work.Worker, spares []work.Spare) {
	known := map[string]bool{}
	for _, w := range workers {
		known[filepath.Base(w.Path)] = true
	}
	for _, s := range spares {
		known[filepath.Base(s.Path)] = true
	}
	for _, tree := range trees {
		if _, gone := tree.Info(); gone == nil && !known[tree.Name()] && !strings.HasPrefix(tree.Name(), ".") {
			next := "take what you need with git, then delete it"
			if pid := v.Pool.KeeperOf(tree.Name()); pid != 0 {
				next = fmt.Sprintf("its worker still runs: end it with `kill %d`, and then %s", pid, next)
			}
			found.add("stray tree", next, "%s belongs to no worker in the store", filepath.Join(v.Home.Trees(), tree.Name()))
		}
	}
}
