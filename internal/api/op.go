// Package api is the table of operations: their names, types and who may call them.
// The CLI, the MCP server, the hub and the reference docs are all fed from it.
package api

import (
	"cmp"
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
	Reads    Effect = iota
	Inspects        // it runs git for the caller, so its Call has their environment
	Changes         // it has a request id, and acts once
	Spawns          // it is a step towards a worker; its Call has an Order
	Starts          // it starts workers, and so the ledger can hold it up
)

// Info describes an operation.
type Info struct {
	Name    string
	Summary string
	Roles   []Role
	Effect  Effect

	// Repeatable operations get a receipt only if their caller names the request: repeating one does no harm.
	Repeatable bool

	// Ordered operations have an Order although they start nothing.
	Ordered bool

	// Stepwise operations act in more than one transaction, so a crash can leave their request pending.
	Stepwise bool

	// Tools offers the operation over MCP. Not all are, since each costs tokens in every request of a model.
	Tools []Tool

	Request, Result reflect.Type
}

// Tool is an operation as the models of one role are shown it.
type Tool struct {
	For      Role
	Name     string // by default the operation's
	Text     string
	Hide     []string // fields of the request that are not shown
	Bare     bool     // the fields have no descriptions, because another tool gives them
	Seated   bool     // only in a seat
	Governed bool     // only where there are outside tools
	Terminal bool     // only for a user who has a terminal-managed agent

	Op *Info
}

func chair(text string, hide ...string) []Tool { return []Tool{{For: Chair, Text: text, Hide: hide}} }

// Tools lists a role's tools.
func Tools(role Role, seated, governed bool) (tools []Tool) {
	for _, op := range table {
		for _, tool := range op.Tools {
			if tool.For == role && (seated || !tool.Seated) && (governed || !tool.Governed) {
				tool.Name, tool.Op = cmp.Or(tool.Name, op.Name), op
				tools = append(tools, tool)
			}
		}
	}
	return tools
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

// Call is one request to the hub.
type Call struct {
	Op      string
	Args    json.RawMessage
	Request string // the id of a request that changes something
	Named   bool   `json:",omitempty"` // the user chose that id
	Version Version

	Key   string // from the runtime folder
	As    Role   // the highest role that the caller claims
	Seat  string `json:",omitempty"` // the one that its environment names
	Agent bool   `json:",omitempty"` // a model will read the answer

	Conversation string `json:",omitempty"` // a seated agent's own id for the one that it is in

	// Env and Order are what the caller's own process found, if the operation's Effect calls for them.
	Env   proc.Env    `json:",omitempty"`
	Order *work.Order `json:",omitempty"`

	// Problem is why there is no Order. The hub returns it unless it has a refusal or a receipt to give first.
	Problem *fault.Error `json:",omitempty"`
}

// Caller is who made a request, as the hub has established it.
type Caller struct {
	Role    Role
	PID     int
	Agent   bool // a model will read the answer
	Request string
	Version Version
	Env     proc.Env
	Order   *work.Order
	Forced  bool // past the ledger

	Mandate string // a Chair's, or the one that the operator names
	Draft   *Draft // the one that the operator grants with the request

	Seat string
	Run  string // a seated Chair's

	// A worker's keeper or seat vouches for these.
	Session string
	Attempt int64
}

// Name is the caller as the sender of mail.
func (c Caller) Name() string { return cmp.Or(c.Session, string(c.Role)) }
