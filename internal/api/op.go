// Package api is the table of operations: their names, types and who may call them.
// The CLI, the MCP server, the hub and the reference docs are all fed from it.
package api

import (
	"encoding/json"
	"reflect"
	"slices"

	"orch/internal/fault"
	"orch/internal/proc"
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

// Effect is how much an operation does.
type Effect int

// The effects, each including the one before.
const (
	Reads   Effect = iota
	Changes        // it has a request id, and acts once
	Spawns         // it can lead to a worker starting
)

// Info describes an operation.
type Info struct {
	Name    string
	Summary string
	Roles   []Role
	Effect  Effect

	// Tool describes the operation to a model. It is an MCP tool for the roles in
	// ToolFor, since each tool shown costs tokens in every request.
	Tool    string
	ToolFor Role

	Request, Result reflect.Type
}

// Op is an operation with its request and result types.
type Op[Req, Res any] struct{ *Info }

var table []*Info

func define[Req, Res any](info Info) Op[Req, Res] {
	info.Request, info.Result = reflect.TypeFor[Req](), reflect.TypeFor[Res]()
	table = append(table, &info)
	return Op[Req, Res]{&info}
}

// Table lists every operation.
func Table() []*Info { return table }

// Permit returns the refusal for a role that may not call the operation.
func (i *Info) Permit(role Role) error {
	switch {
	case slices.Contains(i.Roles, role):
		return nil
	case role == Worker && i.Effect == Spawns:
		return fault.New(fault.Denied, "dispatch_worker denied: ORCH_ROLE=worker — only the Chair may spawn (use orch msg to the Chair)")
	case role == Worker:
		return fault.New(fault.Denied, "%s denied: ORCH_ROLE=worker — a worker may only do its own task and report", i.Name).
			Then("say in your report what else is needed")
	case slices.Contains(i.Roles, Worker):
		return fault.New(fault.Denied, "%s denied: only a worker that orch started can report", i.Name).
			Then("call it from a task's command, such as one given to `orch dispatch --command`")
	}
	return fault.New(fault.Denied, "%s denied: only the operator may do this", i.Name).Then("ask the user to do it in their own terminal")
}

// Call is one request to the hub.
type Call struct {
	Op      string
	Args    json.RawMessage
	Request string // the id of a request that changes something

	Key string // from the runtime folder
	As  Role   // the highest role that the caller claims

	// Env and Order are what the caller's own process found. Only requests that change
	// something, or that run git for the caller, carry them.
	Env   proc.Env    `json:",omitempty"`
	Order *work.Order `json:",omitempty"`

	// Problem is why there is no Order. The hub returns it unless it has a refusal or a receipt to give first.
	Problem *fault.Error `json:",omitempty"`
}

// Caller is who made a request, as the hub has established it.
type Caller struct {
	Role  Role
	Env   proc.Env
	Order *work.Order

	// A worker's keeper vouches for these.
	Session string
	Attempt int64
}
