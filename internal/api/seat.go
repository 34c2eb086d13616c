package api

import (
	"orch/internal/proc"
	"orch/internal/work"
)

// Operations on seats.
var (
	TakeChair = define[SeatRequest, Seated](Info{
		Name: "seat_chair", Roles: leaders, Effect: Spawns, Repeatable: true,
		Summary: "Open a seat as the project's Chair",
	})
	SeatWorker = define[SeatRequest, Seated](Info{
		Name: "seat_worker", Roles: leaders, Effect: Starts, Repeatable: true,
		Summary: "Open a seat as a task's worker",
	})
	WatchInbox = define[WatchRequest, Wake](Info{
		Name: "seat_watch", Roles: anyone,
		Summary: "Wait until a seat should be woken",
	})
)

// SeatRequest opens a seat. Its caller already holds the lock that ID names.
type SeatRequest struct {
	Forcing
	Granting
	ID         string `json:"id"`
	Name       string `json:"name"`
	Tools      bool   `json:"tools,omitempty"`
	Run        string `json:"run,omitempty"`
	Target     string `json:"target,omitempty"`
	Base       string `json:"base,omitempty"`
	ForceChair bool   `json:"force_chair,omitempty"`
	Task       string `json:"task,omitempty"`
	Implicit   bool   `json:"implicit,omitempty"`  // a seat that the caller is already in will do
	OfParent   bool   `json:"of_parent,omitempty"` // its caller's parent is an agent, whose shell is in the seat too
	Continue   bool   `json:"continue,omitempty"`  // refuse the seat unless there is a Last
}

// Seated is an open seat.
type Seated struct {
	Seat      work.Seat `json:"seat"`
	Target    string    `json:"target"`
	Inherited bool      `json:"inherited,omitempty"` // its Run was there before it

	Mandate *MandateView `json:"mandate,omitempty"`
	// Last is the latest Chair of the same agent whose conversation can be continued.
	Last *work.Seat `json:"last,omitempty"`

	// Where and on what a worker's seat works.
	Dir    string   `json:"dir,omitempty"`
	Env    proc.Env `json:"env,omitempty"`
	Prompt string   `json:"prompt,omitempty"`
}

// WatchRequest waits for a reason to wake a seat that was last woken for the given message.
type WatchRequest struct {
	After work.MessageID `json:"after"`
}

// Wake is what to tell a seat.
type Wake struct {
	Text  string         `json:"text"`
	Last  work.MessageID `json:"last"`
	Final bool           `json:"final,omitempty"` // there will be no other
}
