package keeper

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"orch/internal/proc"
	"orch/internal/work"
	"orch/internal/worktree"
)

// Setup is a project's set-up, as a keeper needs it.
type Setup struct {
	work.Setup
	Known string // all that it rests on besides files
	Again bool   // a teardown undoes it, so it never counts as done in a check tree
}

// SetupOf returns a policy's set-up, or nil.
func SetupOf(p work.Policy) *Setup {
	if p.Setup == nil {
		return nil
	}
	return &Setup{Setup: *p.Setup, Known: fmt.Sprint(*p.Setup, p.Env), Again: p.Teardown != nil}
}

// setUp runs set-up unless it has passed in the tree with the same inputs. It returns set-up's result if that failed.
func (k *keeper) setUp(ctx context.Context, tree worktree.Tree, p Preparation) (failure *work.Result, err error) {
	stamp, err := tree.Stamp(ctx, p.Start.Source, p.Setup.Known, p.Setup.Inputs)
	if err != nil || tree.IsSetUp(stamp) {
		return nil, err
	}
	if err := tree.MarkSetUp(""); err != nil {
		return nil, err
	}
	run := func() (bool, error) {
		result, err := k.run(ctx, p.Setup.Check)
		if result.Setup = true; !result.OK() {
			failure = &result
		}
		k.spared = proc.Descendants(k.spec.mark(), nil)
		return failure == nil, err
	}
	if p.Fresh {
		_, err = run()
	} else {
		err = tree.SetUp(ctx, run)
	}
	// A check tree is cleaned before each use, and a server that set-up left running ends with this keeper.
	if err != nil || failure != nil || p.Fresh && (len(p.Setup.Inputs) == 0 || p.Setup.Again || len(k.spared) > 0) {
		return failure, err
	}
	return nil, tree.MarkSetUp(stamp)
}

// teardown undoes set-up. If the tree is gone it runs in the temp folder, since what it removes lies outside.
func (k *keeper) teardown(ctx context.Context, c work.Check) (work.Result, error) {
	dir := k.spec.temp()
	if tree := k.tree(); tree.Exists() {
		dir = tree.Path
		_ = tree.MarkSetUp("") // it may have lost its git directory
	}
	result, err := k.runIn(ctx, dir, c)
	result.Teardown = true
	if err == nil {
		err = k.sweep()
	}
	return result, err
}

// writeAttachments puts a task's attachments where its sandbox can read them.
func (k *keeper) writeAttachments(files []work.Attachment) error {
	for _, f := range files {
		if err := os.WriteFile(filepath.Join(k.spec.Records, AttachedDir, filepath.Base(f.Name)), f.Data, 0o600); err != nil {
			return err
		}
	}
	return nil
}
