package catalogue

import (
	"cmp"
	"fmt"
	"path/filepath"

	"orch/internal/agent"
	"orch/internal/agent/acp"
	"orch/internal/proc"
)

// qoder follows the vendor's docs and the --help of version 1.1.112. It needs an account, so no test has run it, and it promises nothing.
func qoder() acp.Profile {
	dir := func(env proc.Env) string {
		return cmp.Or(env.Get("QODER_CONFIG_DIR"), filepath.Join(env.Get("HOME"), ".qoder"))
	}
	common := func(s *acp.Setup) {
		s.Set(fmt.Sprint("MCP_TOOL_TIMEOUT=", agent.ToolTimeout.Milliseconds()))
		appendBriefing(s)
	}
	return acp.Profile{
		Worker: func(s *acp.Setup) {
			common(s)
			s.Force("--permission-mode", "default")
			s.Add("--disallowed-tools", "Agent", "--acp")
		},
		Seat: func(s *acp.Setup) {
			common(s)
			s.Add("--allowed-tools", "mcp__"+agent.ServerName)
			addMCPConfig(s, mcpServer{Type: "stdio"})
			addPrompt(s, "--prompt-interactive")
		},
		Model: "--model",
		State: func(l agent.Launch) agent.State {
			dir := l.Folder(dir(l.Env))
			return agent.State{
				Write:    []string{dir},
				Settings: agent.Entries(dir, "settings.json AGENTS.md hooks commands agents skills"),
				Managed:  agent.Entries(dir, ".auth plugins"),
			}
		},
		HasLogin: func(env proc.Env) bool {
			return anySet(env, "QODER_PERSONAL_ACCESS_TOKEN") || len(agent.Entries(dir(env), ".auth/user*")) > 0
		},
	}
}
