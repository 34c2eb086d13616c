package schedule

import (
	"context"

	"orch/internal/api"
	"orch/internal/fault"
	"orch/internal/work"
	"orch/internal/worker"
)

// Check runs checks as a verdict would, and records nothing.
func (s *Scheduler) Check(ctx context.Context, from api.Caller, req api.CheckRequest) (result api.Checked, err error) {
	policy := from.Order.Policy
	job, base := work.Job{Task: work.Task{Target: from.Order.Target}, Policy: policy, Env: from.Env}, policy.Head
	if result.Commit = policy.Head; req.Session != "" {
		var tree worker.Captured
		if job, tree, err = s.Workers.Capture(ctx, from, req.Session); err != nil {
			return result, err
		}
		result.Commit, base = tree.Commit, tree.Base
	}
	if len(job.Checks()) == 0 {
		return result, fault.New(fault.InvalidConfig, "there is no check to run").Then("list some under `checks` in %s; `orch init` proposes them", work.ConfigFile)
	}
	result.Results, err = s.Verifier.Try(ctx, job, result.Commit, base)
	return result, err
}
