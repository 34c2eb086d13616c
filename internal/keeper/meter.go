package keeper

import (
	"errors"

	"orch/internal/agent"
	"orch/internal/wire"
	"orch/internal/work"
)

// Used goes in the journal first, so that the count outlasts this keeper and the hub together.
func (w *worker) Used(total work.Usage) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.known.Usage = w.known.Usage.Latest(total)
	if w.turn.over() {
		_ = w.note(&w.turn.end)
	} else {
		_ = w.note(nil)
	}
	if !w.unbooked {
		w.unbooked = true
		go w.book()
	}
}

// Proceed waits for the hub only under a Mandate. Any other worker goes on while there is no hub.
func (w *worker) Proceed() bool {
	w.mu.Lock()
	mandated := w.mandated
	w.mu.Unlock()
	return !mandated || w.book()
}

// book tells the hub the worker's usage, and ends the agent if its Mandate allows no more, or its ledger cannot be written.
func (k *keeper) book() bool {
	w := k.worker
	w.booking.Lock()
	defer w.booking.Unlock()
	answer, err := Metered{}, wire.ErrClosed
	session, _ := w.current()
	for errors.Is(err, wire.ErrClosed) {
		var peer *wire.Peer
		if peer, err = k.link(k.life); err == nil {
			w.mu.Lock()
			total := w.known.Usage
			w.unbooked = false
			w.mu.Unlock()
			answer, err = Meter.Call(k.life, peer, total)
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.mandated = w.mandated || answer.Mandated; !w.mandated || err == nil && !answer.Halt {
		return true
	}
	if err != nil {
		w.transcript.Record(agent.Note, "its usage cannot be recorded, so it is stopped: "+err.Error())
	}
	go k.endSession(session)
	return false
}

// endSession ends an agent, unless another has taken its place.
func (k *keeper) endSession(session agent.Session) {
	k.busy.Lock()
	defer k.busy.Unlock()
	if now, _ := k.worker.current(); now != nil && now == session {
		_ = k.endAgent()
	}
}
