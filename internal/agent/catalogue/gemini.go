package catalogue

import (
	"cmp"
	"path/filepath"

	"orch/internal/agent"
	"orch/internal/agent/acp"
	"orch/internal/proc"
)

// geminiPolicy takes away subagents, and the tools that wait for a person.
const geminiPolicy = `[[rule]]
toolName = ["invoke_agent", "enter_plan_mode", "ask_user"]
decision = "deny"
priority = 900
`

// gemini has no seat: its TUI takes MCP servers only from the user's files, the project's, or one that root owns.
func gemini() acp.Profile {
	dir := func(env proc.Env) string {
		return filepath.Join(cmp.Or(env.Get("GEMINI_CLI_HOME"), env.Get("HOME")), ".gemini")
	}
	return acp.Profile{
		Worker: func(s *acp.Setup) {
			// In a folder that it does not trust, it silently starts no MCP server.
			s.Set("GEMINI_CLI_TRUST_WORKSPACE=true", "GEMINI_CLI_NO_RELAUNCH=true", "GEMINI_SANDBOX=false")
			// --policy would take the place of the user's own.
			s.Add("--admin-policy", s.File("orch.toml", geminiPolicy), "--acp")
			s.Force("--approval-mode", "default")
		},
		Model: "--model",
		State: func(l agent.Launch) agent.State {
			dir := l.Folder(dir(l.Env))
			return agent.State{
				Write:    []string{dir},
				Settings: agent.Entries(dir, "settings.json trustedFolders.json GEMINI.md .env policies hooks commands agents skills extensions"),
				Managed:  agent.Entries(dir, "oauth_creds.json gemini-credentials.json mcp-oauth-tokens.json google_accounts.json"),
			}
		},
		HasLogin: func(env proc.Env) bool {
			return anySet(env, "GEMINI_API_KEY GOOGLE_API_KEY GOOGLE_APPLICATION_CREDENTIALS") ||
				anyExists(agent.Entries(dir(env), "oauth_creds.json gemini-credentials.json .env")...)
		},
		Asks: true, Loads: true, Tokens: acp.PerTurn, Forgets: true, Mode: "default",
	}
}
