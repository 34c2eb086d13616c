package claude

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"

	"orch/internal/agent"
	"orch/internal/proc"
	"orch/internal/work"
)

// sessionFileVar tells a seat's MCP server where the hook keeps its latest input.
const sessionFileVar = "ORCH_CLAUDE_SESSION_FILE"

// Conversation is the one that Claude Code is in now, given the environment of its MCP server, or "".
// The server outlives /clear and /resume, so its variable names only the first.
func Conversation(env proc.Env) string {
	var started struct {
		ID string `json:"session_id"`
	}
	if data, err := os.ReadFile(env.Get(sessionFileVar)); err == nil {
		agent.Decode(data, &started)
	}
	return cmp.Or(started.ID, env.Get("CLAUDE_CODE_SESSION_ID"))
}

// withSessionHook adds to the person's hooks one that saves the start of each conversation in a file.
func withSessionHook(theirs json.RawMessage, file string) (json.RawMessage, error) {
	var hooks map[string][]json.RawMessage
	if theirs != nil {
		if err := json.Unmarshal(theirs, &hooks); err != nil {
			return nil, err
		}
	}
	if hooks == nil {
		hooks = map[string][]json.RawMessage{}
	}
	command, _ := json.Marshal(fmt.Sprintf("cat > %[1]s.new && mv %[1]s.new %[1]s", work.ShellWord(file)))
	hooks["SessionStart"] = append(hooks["SessionStart"], fmt.Appendf(nil, `{"hooks":[{"type":"command","command":%s}]}`, command))
	return json.Marshal(hooks)
}
