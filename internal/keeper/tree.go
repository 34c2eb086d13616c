package keeper

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"sync"

	"orch/internal/awake"
	"orch/internal/failpoint"
	"orch/internal/gate"
	"orch/internal/git"
	"orch/internal/proc"
	"orch/internal/wire"
	"orch/internal/work"
	"orch/internal/worktree"
)

// chunkBytes is how much of a pack travels in one answer.
const chunkBytes = 1 << 20

// environ is what runs in the tree gets. Only the agent is also told how to reach the keeper.
func (k *keeper) environ() proc.Env {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.confinedEnv(worktree.Confine(k.spec.Tree, k.env.All())).With(k.spec.mark())
}

func (k *keeper) setEnv(env Variables) {
	if k.far != nil {
		env = k.far.variables(env)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.env, k.confined = env, sync.OnceValue(func() confinement { return k.confineTo(k.spec.Tree) })
}

func (k *keeper) tree() worktree.Tree { return worktree.At(k.spec.Tree, k.environ(), k.confinement()) }

// otherTree is for looking at a tree that is not the keeper's. Its git is confined to it, since its worker wrote its settings.
// A far keeper has only its own.
func (k *keeper) otherTree(path string) worktree.Tree {
	if k.far != nil {
		return k.tree()
	}
	return worktree.At(path, k.environ(), k.confineTo(path))
}

// sweep ends every process of the tree but the spared ones.
func (k *keeper) sweep() error {
	return unended(proc.End(func() []proc.ID { return proc.Descendants(k.spec.mark(), k.spared) }))
}

func (k *keeper) prepare(ctx context.Context, p Preparation) (done Prepared, err error) {
	if k.setEnv(p.Variables); p.Lease != "" && p.Lease != k.lease.Path() {
		k.lease.Release()
		k.lease, _ = gate.Share(p.Lease) // the hub has it meanwhile
	}

	if k.far != nil {
		if err := p.Start.Source.Unwrap(p.Parcel, k.commonDir(), filepath.Join(k.spec.Home.State, "checkout")); err != nil {
			return done, err
		}
	}

	tree, isSetUp := k.tree(), false
	if p.Fresh {
		if p.Setup != nil {
			p.Start.Keeps = p.Setup.Keeps
		}
		err = tree.Reset(ctx, p.Start)
	} else {
		isSetUp, err = tree.Create(ctx, p.Start)
	}
	if err != nil {
		return done, fmt.Errorf("cannot make the tree: %w", err)
	}
	if p.Merge != "" {
		if done.Base, done.Conflicts, err = tree.Merge(ctx, p.Start, p.Merge); err != nil {
			return done, fmt.Errorf("cannot merge the target into the tree: %w", err)
		}
	} else if !p.Fresh { // the attempt that was told of them may have been cut short
		if done.Conflicts, err = tree.Conflicts(ctx); err != nil {
			return done, err
		}
	}
	if err := errors.Join(tree.Settled(), k.writeAttachments(p.Attachments)); err != nil {
		return done, err
	}
	defer func() { done.Empty, _ = tree.EmptyModules(ctx) }() // set-up may fill them
	if p.Setup == nil || len(done.Conflicts) > 0 {            // files in conflict would only break it
		return done, nil
	}
	if isSetUp && p.Merge == "" {
		return done, nil
	}

	done.Failure, err = k.setUp(ctx, tree, p)
	return done, err
}

func (k *keeper) seal(ctx context.Context, message string) (work.Seal, error) {
	if !k.tree().Exists() {
		return work.Seal{Rejected: "the worktree's folder is gone"}, nil
	}
	limited, cancel := awake.WithTimeout(ctx, work.DefaultCheckTimeout)
	defer cancel()
	seal, err := k.tree().Seal(limited, message)
	if failpoint.TreeSealed.Pass(); err != nil && awake.Expired(limited) {
		return work.Seal{Rejected: fmt.Sprintf("a commit hook did not end within %s", work.DefaultCheckTimeout)}, nil
	}
	if err != nil || k.far == nil || seal.Commit == "" {
		return seal, err
	}
	large, err := k.tree().NewLargeFiles(ctx, seal.Commit)
	if len(large) > 0 { // their pointers would land with no content
		return work.Seal{Rejected: "orch cannot bring Git LFS files home from another machine: " + work.List(large) + "; leave them to a task with `on: local`"}, nil
	}
	return seal, err
}

func (k *keeper) snapshot(ctx context.Context, known string) (Saved, error) {
	if !k.tree().Exists() {
		return Saved{Missing: true}, nil
	}
	s, err := k.tree().Snapshot(ctx, known)
	return Saved{Snapshot: s}, err
}

func (k *keeper) commonDir() string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.home.CommonDir
}

func (k *keeper) contents(ctx context.Context, _ wire.None) (worktree.Contents, error) {
	return k.tree().Contents(ctx, k.commonDir())
}

func (k *keeper) follow(_ context.Context, f Following) (none wire.None, err error) {
	k.mu.Lock()
	k.home.CommonDir = f.To
	env := k.env
	k.mu.Unlock()
	k.setEnv(env)
	for _, path := range f.Trees {
		err = errors.Join(err, worktree.At(path, nil, nil).Follow(f.Move))
	}
	return none, err
}

func (k *keeper) remove(ctx context.Context, saved worktree.Snapshot) (wire.None, error) {
	return wire.None{}, k.tree().Remove(ctx, saved, k.commonDir(), k.spec.Session, func(path string) proc.Sandbox { return k.confineTo(path) })
}

func (k *keeper) survey(ctx context.Context, c Comparison) (worktree.Survey, error) {
	return k.otherTree(c.Tree).Survey(ctx, c.Tip)
}

func (k *keeper) touched(ctx context.Context, c Comparison) ([]git.Change, error) {
	return k.otherTree(c.Tree).Touched(ctx, c.Tip)
}

func (k *keeper) sketch(ctx context.Context, c Comparison) (worktree.Sketch, error) {
	return k.otherTree(c.Tree).Sketch(ctx, c.Tip)
}

func (k *keeper) diff(ctx context.Context, req DiffRequest) (git.Patch, error) {
	return k.otherTree(req.Tree).Patch(ctx, req.PatchRequest)
}

// packChunk sends a pack a piece at a time, so that large work costs no more memory than small.
func (k *keeper) packChunk(ctx context.Context, req packRequest) (chunk packChunk, err error) {
	if req.Offset == 0 {
		k.pack.Close()
		if err := k.tree().Export(ctx, k.commonDir(), k.spec.Session, req.Want...); err != nil {
			return chunk, err
		}
		if k.pack, err = k.tree().Pack(ctx, req.Want, req.Have); err != nil {
			return chunk, err
		}
	}
	chunk.Data, err = io.ReadAll(io.NewSectionReader(k.pack, req.Offset, chunkBytes))
	chunk.Last = len(chunk.Data) < chunkBytes
	return chunk, err
}
