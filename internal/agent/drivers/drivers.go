// Package drivers finds the driver for a protocol.
package drivers

import (
	"orch/internal/agent"
	"orch/internal/agent/acp"
	"orch/internal/agent/catalogue"
	"orch/internal/agent/claude"
	"orch/internal/agent/codex"
	"orch/internal/agent/command"
	"orch/internal/proc"
	"orch/internal/terminal"
)

// For returns the protocol's driver, or nil if orch does not speak it.
func For(p agent.Protocol) agent.Driver {
	switch p {
	case agent.Claude:
		return claude.Driver{}
	case agent.Codex:
		return codex.Driver{}
	case agent.ACP:
		return acp.Driver{Profile: catalogue.Profile}
	case agent.Command:
		return command.Driver{}
	case agent.Terminal:
		return terminal.Driver{StateOf: catalogue.TerminalState}
	default:
		return nil
	}
}

// WakerIn returns a way to wake the agent that gave an MCP server this environment, or nil if it offers none.
func WakerIn(env proc.Env) agent.Waker { return claude.Waker(env) }

// ConversationOf returns the conversation from which an agent calls a tool, or "".
// env is the MCP server's, and meta the call's `_meta`.
func ConversationOf(env proc.Env, meta map[string]any) string {
	if thread, ok := meta["threadId"].(string); ok { // Codex
		return thread
	}
	return claude.Conversation(env)
}
