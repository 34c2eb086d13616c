package hub

import (
	"cmp"
	"crypto/subtle"
	"errors"

	"orch/internal/api"
	"orch/internal/fault"
	"orch/internal/seat"
	"orch/internal/store"
)

// identify says who made a call. Roles fail closed: a caller is a worker unless it has the
// key, runs under no keeper, and claims to be more. Running under a seat can only lower that.
func (h *hub) identify(pid int, line func() []int, kept bool, call api.Call) (api.Caller, error) {
	from := api.Caller{Role: api.Worker, PID: pid}
	if kept || subtle.ConstantTimeCompare([]byte(call.Key), []byte(h.key)) != 1 {
		return from, nil
	}
	if call.As == api.Operator || call.As == api.Chair {
		from.Role, from.Env, from.Order = call.As, call.Env, call.Order
	}
	above := h.seats.Above(line)
	id := cmp.Or(above, call.Seat)
	if id == "" {
		return from, nil
	}

	return store.Read(h.db, func(r *store.Reader) (api.Caller, error) {
		s, err := seat.Find(r, id)
		switch {
		case errors.Is(err, store.ErrNoRow): // it is another project's
			return from, nil
		case err != nil || s.ID == call.Request && s.PID == pid: // its holder is repeating the request that opened it
			return from, err
		case s.Task == 0 && from.Role != api.Worker:
			from.Role, from.Seat, from.Run, from.Mandate = api.Chair, s.ID, s.Run, s.Mandate
			return from, nil
		case s.Task == 0 || above == "": // a variable is not enough to speak for a worker
			return api.Caller{Role: api.Worker}, nil
		}
		t, err := r.Task(s.Task)
		if err != nil {
			return api.Caller{}, err
		}
		worker := api.Caller{Role: api.Worker, Seat: s.ID, Session: t.Session}
		a, err := r.LastAttempt(t.ID)
		if t.Seat == s.ID {
			worker.Attempt = a.ID
		}
		return worker, err
	})
}

// fence refuses a Chair whose Run another has taken over, and what is left of a closed seat once there is a new Chair.
func (h *hub) fence(from api.Caller) error {
	if from.Run == "" {
		return nil
	}
	_, err := store.Read(h.db, func(r *store.Reader) (api.None, error) {
		run, err := r.Run(from.Run)
		if err := cmp.Or(err, run.Fence(from.Seat)); err != nil || h.seats.Alive(from.Seat) {
			return api.None{}, err
		}
		chairs, err := h.seats.Chairs(r)
		if len(chairs) > 0 {
			err = fault.New(fault.Fenced, "consumer_fenced: this seat has closed, and %s is the Chair", chairs[0].ID).Then("close this session")
		}
		return api.None{}, err
	})
	return err
}
