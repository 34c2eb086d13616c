package api

import (
	"slices"

	"orch/internal/fault"
	"orch/internal/work"
)

// Role is what a caller may do. Each role may do what a lower one may, but for a worker's own acts.
type Role string

// The roles.
const (
	Worker   Role = "worker"
	Chair    Role = "chair"
	Operator Role = "operator"
)

var (
	anyone   = []Role{Worker, Chair, Operator}
	leaders  = []Role{Chair, Operator}
	operator = []Role{Operator}
	workers  = []Role{Worker}
)

// Permit returns the refusal for a role that may not call the operation.
func (i *Info) Permit(role Role) error {
	switch {
	case slices.Contains(i.Roles, role):
		return nil
	case role == Worker && i.Effect >= Spawns:
		return fault.New(fault.Denied, "dispatch_worker denied: ORCH_ROLE=worker — %s (use orch msg to the Chair)", work.OnlyChairSpawns)
	case role == Worker:
		return fault.New(fault.Denied, "%s denied: ORCH_ROLE=worker — a worker may only do its own task and report", i.Name).
			Then("use orch msg to the Chair")
	case slices.Contains(i.Roles, Worker):
		return fault.New(fault.Denied, "%s denied: only a worker that orch started can do this", i.Name).
			Then("call it from a task's command, such as one given to `orch dispatch --command`")
	}
	return fault.New(fault.Denied, "%s denied: only the operator may do this", i.Name).Then("ask the user to do it in their own terminal")
}
