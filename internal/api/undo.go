package api

import "orch/internal/work"

// Undo takes landed work off its target.
var Undo = define[UndoRequest, Undone](Info{
	Name: "undo", Roles: operator, Effect: Changes, Stepwise: true, Ordered: true,
	Summary: "Take back the last promote, or revert one landed task with a new, checked commit",
})

// UndoRequest names the task to revert. With no key, it is for the whole last promote.
type UndoRequest struct {
	InRun
	Key string `json:"key,omitempty"`
}

// Undone is the outcome of an undo.
type Undone struct {
	Target     string      `json:"target"`
	Commit     string      `json:"commit"` // where the undo left the target
	Tasks      []work.Task `json:"tasks"`
	Dependants []work.Task `json:"dependants"` // all that need those, however indirectly
}
