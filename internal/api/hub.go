package api

import (
	"encoding/json"

	"orch/internal/work"
)

// Operations on the hub.
var (
	HubStatus = define[None, Hub](Info{
		Name: "hub_status", Roles: anyone,
		Summary: "Say whether the hub is running, without starting it",
	})
	ShowReceipt = define[RequestRef, Receipt](Info{
		Name: "request_show", Roles: anyone,
		Summary: "Say whether a request is completed, pending or absent",
	})
	Examine = define[None, Findings](Info{
		Name: "examine", Roles: leaders, Effect: Inspects,
		Summary: "Find what faults have left behind",
	})
	StopHub = define[None, Hub](Info{
		Name: "hub_stop", Roles: operator, Effect: Changes,
		Summary: "Stop the hub; workers go on, and start it when they need it",
	})
)

// RequestRef names a request.
type RequestRef struct {
	ID string `json:"id"`
}

// RequestState is what became of a request.
type RequestState string

// The states of a request.
const (
	Completed RequestState = "completed"
	Pending   RequestState = "pending" // it is running, or was cut short and can be repeated
	Absent    RequestState = "absent"  // it never came or was refused, and has changed nothing
)

// Receipt is what is known of a request.
type Receipt struct {
	ID        string          `json:"id"`
	State     RequestState    `json:"state"`
	Operation string          `json:"operation,omitempty"`
	Running   bool            `json:"running,omitempty"`
	Result    json.RawMessage `json:"result,omitempty"`
	Task      *work.Task      `json:"task,omitempty"` // that a dispatch made, as it is now
}

// Findings are the things that faults have left, each with what to do about it.
type Findings struct {
	Findings []Finding `json:"findings"`
}

// Finding is one of them.
type Finding struct {
	Subject string `json:"subject"`
	Detail  string `json:"detail"`
	Next    string `json:"next"`
}

// Hub is the state of the hub.
type Hub struct {
	Running bool `json:"running"`
	PID     int  `json:"pid,omitempty"`
}
