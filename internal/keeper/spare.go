package keeper

import (
	"context"
	"errors"
	"slices"
	"strings"

	"orch/internal/project"
	"orch/internal/wire"
	"orch/internal/work"
	"orch/internal/worktree"
)

// Stocked is how the making of a spare went.
type Stocked struct {
	SetUp bool
	Unfit string // why set-up cannot be run ahead; there is then no spare
	Bytes int64
}

// RunsAhead reports whether a policy's set-up may be run before its worker is known. Its inputs are the user's word
// on what it rests on. One that has a teardown makes something outside its tree, which must not wait on a spare.
func RunsAhead(p work.Policy) bool {
	if p.Setup == nil || len(p.Setup.Inputs) == 0 || p.Teardown != nil {
		return false
	}
	known := SetupOf(p).Known
	return !slices.ContainsFunc([]string{project.EnvSession, project.EnvTask, project.EnvBase}, func(name string) bool { return strings.Contains(known, name) })
}

func (k *keeper) stock(ctx context.Context, p Preparation) (done Stocked, err error) {
	tree := k.tree()
	var setUp func() error
	if p.Setup != nil {
		setUp = func() error {
			failure, err := k.setUp(ctx, tree, p)
			switch {
			case err != nil:
				return err
			case failure != nil:
				done.Unfit = failure.String()
			case len(k.spared) > 0:
				done.Unfit = "it leaves a process running"
			default:
				return nil
			}
			return errors.New(done.Unfit)
		}
	}
	if done.SetUp, err = tree.Stock(ctx, p.Start, setUp); done.Unfit != "" {
		return done, nil
	}
	done.Bytes = worktree.Size(tree.Path)
	return done, err
}

func (k *keeper) emptyTrash(context.Context, wire.None) (wire.None, error) {
	return wire.None{}, worktree.EmptyTrash(k.spec.Home.Trees())
}
