package verify

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"orch/internal/keeper"
	"orch/internal/project"
	"orch/internal/store"
	"orch/internal/work"
)

// debt is a teardown that a check tree is owed. It is on disk from before set-up runs, so that no crash loses it.
type debt struct {
	Task   int64 // whose environment it ran with, if that is still to be had
	Policy work.Policy
}

const debtSuffix = ".teardown"

func (v *Verifier) owe(slot int, job work.Job) error {
	if job.Policy.Teardown == nil {
		return nil
	}
	data, err := json.Marshal(debt{job.Task.ID, job.Policy})
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(v.treePath(slot)), 0o700)); err != nil {
		return err
	}
	return project.WriteFile(v.treePath(slot)+debtSuffix, data)
}

// tearDown pays a check tree's debt, if it has one. The caller has its slot.
func (v *Verifier) tearDown(ctx context.Context, slot int, job *work.Job) {
	var owed debt
	if data, _ := os.ReadFile(v.treePath(slot) + debtSuffix); json.Unmarshal(data, &owed) != nil {
		return
	}
	if job == nil {
		last, _ := store.Read(v.DB, func(r *store.Reader) (work.Job, error) { return r.Job(owed.Task) })
		if job, last.Policy = &last, owed.Policy; last.Env == nil {
			last.Env = os.Environ()
		}
	}
	link, err := v.Launcher.Start(ctx, v.spec(*job, slot, ""), nil)
	if err != nil {
		return
	}
	defer link.Exit()
	result, err := keeper.Teardown.Call(ctx, link.Peer, *owed.Policy.Teardown)
	if err != nil {
		return
	}
	if _ = os.Remove(v.treePath(slot) + debtSuffix); !result.OK() {
		log.Printf("in check tree %d, the %s: %s", slot, result, work.LastLine(result.Output))
	}
}

// Recover runs the teardowns that the last hub did not.
func (v *Verifier) Recover(ctx context.Context) {
	files, _ := os.ReadDir(filepath.Dir(v.treePath(0)))
	for _, f := range files {
		name, owed := strings.CutSuffix(f.Name(), debtSuffix)
		if slot, err := strconv.Atoi(name); owed && err == nil && v.trees.claim(slot) { // if not, whoever has it pays
			v.tearDown(ctx, slot, nil)
			v.trees.free(slot)
		}
	}
}
