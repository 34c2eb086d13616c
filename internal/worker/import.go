package worker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"orch/internal/failpoint"
	"orch/internal/git"
	"orch/internal/keeper"
	"orch/internal/work"
)

// kept is a commit, and the name of the pin to keep it under. It may have no commit.
type kept struct {
	name, commit string
	snapshot     *string // if the whole tree was recorded, what a restore must put back besides the head
}

func keptAs(name string, saved keeper.Saved) kept {
	return kept{name: name, commit: saved.Commit, snapshot: &saved.Commit}
}

// bringHome copies a tree's new objects into the project, checking each, and moves the worker's refs. With no link, the project has them.
func (p *Pool) bringHome(ctx context.Context, repo git.Repo, link *keeper.Link, w work.Worker, head string, also kept) error {
	if head == w.Head && also.commit == "" && w.Saved == "" {
		return nil
	}
	want, updates := []string{head}, []git.RefUpdate{git.SetRef(pin(w, "head"), head)}
	if also.commit != "" {
		want, updates = append(want, also.commit), append(updates, git.SetRef(pin(w, also.name), also.commit))
	}
	if also.name == savedPin && also.commit != "" { // the tree may no longer hold what was saved before
		earlier, err := repo.Resolve(ctx, pin(w, savedPin))
		if err != nil {
			return err
		}
		if earlier != "" && earlier != also.commit {
			updates = append(updates, git.SetRef(pin(w, savedPin+"-"+git.Short(earlier)), earlier))
		}
	}
	if err := copyObjects(ctx, repo, link, want, []string{w.Head, w.Base}); err != nil {
		return fmt.Errorf("cannot import the worker's commits: %w", err)
	}
	failpoint.ObjectsCopied.Pass()

	branch, err := repo.Branch(ctx, w.Branch)
	if err == nil && branch.Commit != w.Head && branch.Commit != "" { // the last import may have died before it could record that
		w.Head, err = repo.Resolve(ctx, pin(w, "head"))
	}
	if err != nil {
		return err
	}
	event := ""
	if untouched(branch, w) {
		updates = append(updates, git.MoveRef(branch.Name, head, branch.Commit))
	} else if branch.Commit != head {
		event = fmt.Sprintf("%s was moved or checked out by someone else and is left alone; the work is at %s", w.Branch, pin(w, "head"))
	}
	if also.snapshot != nil { // its tree may be removed next
		repo = repo.Durable()
	}
	if err := repo.UpdateRefs("orch: import "+w.Session, updates...); err != nil {
		return err
	}
	return p.update(w, work.WorkerEvent, event, func(w *work.Worker) {
		if w.Head, w.Saved = head, ""; also.snapshot != nil {
			w.Saved = *also.snapshot
		}
	})
}

func copyObjects(ctx context.Context, to git.Repo, from *keeper.Link, want, have []string) error {
	if i := slices.IndexFunc(want, func(id string) bool { return !git.IsID(id) }); i >= 0 {
		return fmt.Errorf("its keeper gave %q for a commit", want[i])
	}
	if from == nil {
		return nil
	}
	r, w := io.Pipe()
	packed := make(chan error, 1)
	go func() {
		packed <- from.Pack(ctx, w, want, have)
		w.Close()
	}()
	err := to.Unpack(ctx, r)
	r.Close()
	if cause := <-packed; cause != nil && !errors.Is(cause, io.ErrClosedPipe) {
		return cause
	}
	return err
}

// untouched reports whether a worker's branch is still orch's alone to move.
func untouched(branch git.Ref, w work.Worker) bool {
	return branch.Commit == "" || branch.Commit == w.Head && branch.Checkout == ""
}

// dropBranch deletes a worker's branch, unless someone else has taken it up. Its pins keep the commits.
func dropBranch(ctx context.Context, repo git.Repo, w work.Worker) error {
	branch, err := repo.Branch(ctx, w.Branch)
	if err != nil || branch.Commit == "" || !untouched(branch, w) {
		return err
	}
	return repo.UpdateRefs("orch: remove "+w.Session, git.DeleteRef(branch.Name, branch.Commit))
}
