package claude

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"

	"orch/internal/agent"
	"orch/internal/proc"
)

// Waker writes to the inbox that Claude Code names in the environment of its MCP servers.
// It is nil if env names none. The inbox gives no receipt.
func Waker(env proc.Env) agent.Waker {
	socket := env.Get("CLAUDE_CODE_MESSAGING_SOCKET")
	if socket == "" {
		return nil
	}
	type frame struct {
		Type    string  `json:"type"`
		Token   string  `json:"token,omitempty"`
		Message message `json:"message,omitzero"`
	}
	return func(ctx context.Context, text string) error {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
		if err != nil {
			return fmt.Errorf("reach Claude Code's inbox: %w", err)
		}
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { conn.Close() })()
		out := json.NewEncoder(conn)
		return errors.Join(
			out.Encode(frame{Type: "auth", Token: env.Get("CLAUDE_CODE_MESSAGING_TOKEN")}),
			out.Encode(frame{Type: "user", Message: message{"user", text}}),
		)
	}
}
