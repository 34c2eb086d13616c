// Package api is the table of operations: their names, types and who may call them.
// The CLI, the MCP server, the hub and the reference docs are all fed from it.
package api

import (
	"cmp"
	"reflect"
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
