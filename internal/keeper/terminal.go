package keeper

import (
	"context"
	"time"

	"orch/internal/awake"
	"orch/internal/fault"
	"orch/internal/terminal"
	"orch/internal/wire"
)

// What the hub asks of a keeper for whoever looks at its worker.
const (
	// Look returns a terminal-managed worker's screen. It is the last one if the program has ended.
	Look wire.Method[Looking, terminal.View] = "look"
	// Type gives a terminal-managed worker input.
	Type wire.Method[terminal.Input, wire.None] = "type"
)

// Looking says what a Look waits for. With none of it set, it waits for nothing.
type Looking struct {
	Since   *terminal.Status // a Status other than this
	After   int64            // a Version other than this
	Resting time.Duration    // for up to this long, a program that waits for someone
	Framed  bool
}

func (l Looking) enough(s terminal.Status, version int64) bool {
	return (l.Since == nil || s != *l.Since) && version != l.After && (l.Resting == 0 || s.Health.Condition.Waits())
}

func (w *worker) heldTerminal() (*terminal.Terminal, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.terminal == nil {
		return nil, fault.New(fault.WrongState, "its program is not running").Then("see what it last showed with `orch worker read`")
	}
	return w.terminal, nil
}

func (k *keeper) look(ctx context.Context, l Looking) (terminal.View, error) {
	t, err := k.worker.heldTerminal()
	if err != nil {
		return terminal.View{}, err
	}
	waiting, cancel := ctx, func() {}
	if l.Resting > 0 {
		waiting, cancel = awake.WithTimeout(ctx, l.Resting)
	}
	defer cancel()
	return t.Await(waiting, l.Framed, l.enough), ctx.Err()
}

func (k *keeper) typeIn(_ context.Context, in terminal.Input) (wire.None, error) {
	t, err := k.worker.heldTerminal()
	if err == nil {
		err = t.Type(in)
	}
	return wire.None{}, err
}

func (k *keeper) tail(ctx context.Context, cursor int64) (wire.None, error) {
	select {
	case <-k.worker.transcript.Beyond(cursor):
	case <-ctx.Done():
	}
	return wire.None{}, ctx.Err()
}
