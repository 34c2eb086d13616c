package claude

import (
	"encoding/json"

	"orch/internal/agent"
)

// The events of hooks. A model call may follow each of the last three.
const (
	beforeTool      = "PreToolUse"
	afterTools      = "PostToolBatch"
	afterCompaction = "PostCompact"
	atStop          = "Stop"
)

type hook struct {
	CallbackIDs []string `json:"hookCallbackIds"`
	Timeout     int      `json:"timeout"` // in seconds
	OnFailure   string   `json:"onFailure,omitempty"`
}

// hooks has Claude Code ask before each tool, not run one that gets no answer, and look for mail after it.
// It also asks before it goes on to another model call.
func hooks() map[string][]hook {
	timeout := int(agent.ToolTimeout.Seconds())
	mail := []hook{{CallbackIDs: mailHookIDs(), Timeout: timeout}}
	budget := []hook{{CallbackIDs: []string{"budget"}, Timeout: timeout}}
	return map[string][]hook{
		afterTools:           budget,
		afterCompaction:      budget,
		atStop:               budget,
		beforeTool:           {{CallbackIDs: []string{"gate"}, Timeout: timeout, OnFailure: "block"}},
		"PostToolUse":        mail,
		"PostToolUseFailure": mail,
	}
}

// toolCall is what a hook is told.
type toolCall struct {
	Event       string    `json:"hook_event_name"`
	ID          string    `json:"tool_use_id"`
	Name        string    `json:"tool_name"`
	Input       toolInput `json:"tool_input"`
	Dir         string    `json:"cwd"`
	Interrupted bool      `json:"is_interrupt"`
}

type toolInput struct {
	Command      string `json:"command"`
	FilePath     string `json:"file_path"`
	NotebookPath string `json:"notebook_path"`
}

type hookOutput struct {
	Event    string `json:"hookEventName"`
	Decision string `json:"permissionDecision,omitempty"`
	Reason   string `json:"permissionDecisionReason,omitempty"`
	Context  string `json:"additionalContext,omitempty"`
}

func (o hookOutput) encode() json.RawMessage {
	answer, _ := json.Marshal(map[string]hookOutput{"hookSpecificOutput": o})
	return answer
}

func (s *session) onHook(call toolCall) json.RawMessage {
	if call.Event == beforeTool {
		return decide(s.gate, call)
	}
	return s.afterTool(call)
}
