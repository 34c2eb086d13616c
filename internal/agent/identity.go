package agent

import (
	"encoding/json"
	"sync"
)

// Identity is who is answering, as an agent's own protocol reports it.
type Identity struct {
	Conversation string `json:"conversation"`
	Model        string `json:"model"`
	Parent       string `json:"parent,omitempty"` // the call that started it, if it is one of the agent's own subagents
}

// A Witness puts each change of Identity in the transcript of a launch that is on trial.
type Witness struct {
	sink Sink
	mu   sync.Mutex
	last Identity
}

// Witness returns the launch's Witness, which is nil unless it is on trial.
func (l Launch) Witness(sink Sink) *Witness {
	if !l.OnTrial {
		return nil
	}
	return &Witness{sink: sink}
}

// Saw takes what one frame says.
func (w *Witness) Saw(id Identity) {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if id != w.last {
		text, _ := json.Marshal(id)
		w.sink.Record(Identified, string(text))
		w.last = id
	}
}
