package codex

import (
	"context"
	"fmt"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"orch/internal/agent"
)

// wake starts a turn in the person's thread, or joins the one that runs. It has a
// connection of its own, which follows no thread and so is sent none of the TUI's dialogs.
func (r *relay) wake(ctx context.Context, text string) error {
	thread, err := r.thread(ctx)
	if err != nil {
		return fmt.Errorf("wait for Codex to open a thread: %w", err)
	}
	conn, err := dial(ctx, r.server)
	if err != nil {
		return fmt.Errorf("reach Codex: %w", err)
	}
	defer conn.CloseNow() //nolint:errcheck // nothing is left to lose
	for _, req := range []agent.Outgoing{
		{ID: "hello", Method: "initialize", Params: hello},
		{Method: "initialized"},
		{ID: "wake", Method: "turn/start", Params: turnParams{ThreadID: thread, Input: []input{{"text", text}}}},
	} {
		if err := exchange(ctx, conn, req); err != nil {
			return fmt.Errorf("wake Codex: %w", err)
		}
	}
	return nil
}

// exchange sends a request and waits for its answer, passing over all else.
func exchange(ctx context.Context, conn *websocket.Conn, req agent.Outgoing) error {
	if err := wsjson.Write(ctx, conn, req); err != nil || req.ID == nil {
		return err
	}
	for {
		var m agent.Incoming
		switch err := wsjson.Read(ctx, conn, &m); {
		case err != nil:
			return err
		case m.Method != "" || m.Answers() != req.ID:
		case m.Error != nil:
			return m.Error
		default:
			return nil
		}
	}
}
