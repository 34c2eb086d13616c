package claude

import (
	"encoding/json"

	"orch/internal/agent"
)

// decide stands in for the person who would approve each tool.
func decide(gate agent.Gate, call toolCall) json.RawMessage {
	d := hookOutput{Event: beforeTool, Decision: "allow", Reason: objection(gate, call)}
	if d.Reason != "" {
		d.Decision = "deny"
	}
	return d.encode()
}

// objection says why the call may not run, or is "".
func objection(gate agent.Gate, call toolCall) string {
	if gate == nil {
		return ""
	}
	switch call.Name {
	case "Write", "Edit", "MultiEdit":
		return gate.Edit(call.Dir, call.Input.FilePath)
	case "NotebookEdit":
		return gate.Edit(call.Dir, call.Input.NotebookPath)
	case "Bash":
		return gate.Command(call.Dir, call.Input.Command)
	case "PowerShell":
		return "orch cannot check PowerShell. Use the Bash tool instead."
	}
	return ""
}
