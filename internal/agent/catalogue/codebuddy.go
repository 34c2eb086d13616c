package catalogue

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"runtime"
	"time"

	"orch/internal/agent"
	"orch/internal/agent/acp"
	"orch/internal/proc"
)

func codeBuddy() acp.Profile {
	common := func(s *acp.Setup) {
		// It always listens on loopback, by default with an API that runs commands and has no password.
		s.Set("CODEBUDDY_ENABLE_HTTP_GATEWAY=0", "CODEBUDDY_GATEWAY_AUTH=password", "CODEBUDDY_GATEWAY_PASSWORD="+rand.Text())
		s.Set("CODEBUDDY_DEFER_TOOL_LOADING=0", fmt.Sprint("MCP_TOOL_TIMEOUT=", agent.ToolTimeout.Milliseconds()))
		s.Set("CODEBUDDY_SHELL_PREPEND_PATH=" + s.Env.Path()) // its login shell can reset PATH, which leads to orch
		appendBriefing(s)
	}
	return acp.Profile{
		Worker: func(s *acp.Setup) {
			common(s)
			s.Set("CODEBUDDY_DISABLE_AUTO_MEMORY=1", "CODEBUDDY_PROMPT_SUGGESTION_DISABLED=1", "CODEBUDDY_CODE_DISABLE_TERMINAL_TITLE=1",
				"CODEBUDDY_CODE_DISABLE_BACKGROUND_TASKS=1", "CODEBUDDY_BASH_AUTO_BACKGROUND_DISABLED=1")
			s.Default("--tools", "Read,Write,Edit,Bash,Glob,Grep")
			s.Default("--settings", `{"permissions":{"ask":["Bash","Write","Edit"]},"sandbox":{"enabled":false}}`)
			s.Force("--permission-mode", "default")
			s.Add("--acp")
		},
		Seat: func(s *acp.Setup) {
			common(s)
			s.Add("--allowedTools", "mcp__"+agent.ServerName)
			addMCPConfig(s, mcpServer{Type: "stdio"})
			if s.Prompt != "" {
				s.Add("--", s.Prompt)
			}
		},
		Offers: `{"codebuddy.ai":{"fileReferencesPathOnly":true}}`, // or it would read in each file that a prompt names as @path
		Model:  "--model",
		State: func(l agent.Launch) agent.State {
			dir, login := l.Folder(codeBuddyDir(l.Env)), l.Folder(codeBuddyLogin(l.Env))
			return agent.State{
				Write:    []string{dir, login},
				Settings: agent.Entries(dir, "settings.json settings.local.json models.json mcp.json .mcp.json CODEBUDDY.md hooks commands agents skills rules"),
				Managed:  append(agent.Entries(dir, "plugins shell-snapshots"), login),
			}
		},
		HasLogin: func(env proc.Env) bool {
			return anySet(env, "CODEBUDDY_API_KEY CODEBUDDY_AUTH_TOKEN") || len(agent.Entries(codeBuddyLogin(env), "auth/*")) > 0
		},
		Asks: true, StopsIfRefused: true, Loads: true, Tokens: acp.PerCall, Mail: acp.Pushed, Deaf: 600 * time.Millisecond,
		Chatter: []string{"_codebuddy.ai/"},
	}
}

func codeBuddyDir(env proc.Env) string {
	return cmp.Or(env.Get("CODEBUDDY_CONFIG_DIR"), filepath.Join(env.Get("HOME"), ".codebuddy"))
}

// codeBuddyLogin is the folder, shared with the vendor's editors, that holds the login.
func codeBuddyLogin(env proc.Env) string {
	data := ".local/share"
	if runtime.GOOS == "darwin" {
		data = "Library/Application Support"
	}
	return filepath.Join(env.Get("HOME"), data, "CodeBuddyExtension/Data/Public")
}
