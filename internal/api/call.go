package api

import (
	"cmp"
	"encoding/json"

	"orch/internal/fault"
	"orch/internal/proc"
	"orch/internal/work"
)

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
