package catalogue

import (
	"cmp"
	"fmt"
	"path/filepath"
	"runtime"

	"orch/internal/agent"
	"orch/internal/agent/acp"
	"orch/internal/proc"
)

// qwenSettings turn off what calls the model in the background, and have it ask even about what the user allows.
const qwenSettings = `{
"memory": {"enableManagedAutoMemory": false, "enableManagedAutoDream": false, "enableAutoSkill": false},
"ui": {"enableFollowupSuggestions": false},
"experimental": {"emitToolUseSummaries": false},
"permissions": {"ask": ["run_shell_command", "write_file", "edit", "notebook_edit"]}
}`

// qwenWithheld would let a worker start agents, leave its tree, wake itself or wait for a person.
const qwenWithheld = "agent,list_agents,send_message,create_sub_session,team_create,workflow,enter_worktree,exit_worktree," +
	"cron_create,cron_list,cron_delete,loop_wakeup,monitor,get_goal,update_goal,ask_user_question,enter_plan_mode,exit_plan_mode"

func qwen() acp.Profile {
	dir := func(env proc.Env) string {
		return cmp.Or(env.Get("QWEN_HOME"), filepath.Join(env.Get("HOME"), ".qwen"))
	}
	common := func(s *acp.Setup, trust bool) {
		timeout := agent.ToolTimeout.Milliseconds()
		// Without the first, the tools can miss the first request.
		s.Set("QWEN_CODE_LEGACY_MCP_BLOCKING=1", fmt.Sprint("QWEN_CODE_MCP_TOOL_IDLE_TIMEOUT_MS=", timeout))
		appendBriefing(s)
		addMCPConfig(s, mcpServer{TimeoutMS: timeout, AlwaysLoad: true, Trust: trust})
	}
	return acp.Profile{
		Worker: func(s *acp.Setup) {
			common(s, false)
			if variable := freeQwenLayer(s.Env); variable != "" {
				s.Set(variable + "=" + s.File("settings.json", qwenSettings))
			}
			s.Set("QWEN_SANDBOX=false", "QWEN_CODE_NO_RELAUNCH=true")
			s.Force("--approval-mode", "default")
			s.Add("--exclude-tools", qwenWithheld, "--acp")
		},
		Seat: func(s *acp.Setup) {
			common(s, true)
			addPrompt(s, "--prompt-interactive")
		},
		Model: "--model",
		State: func(l agent.Launch) agent.State {
			dir := l.Folder(dir(l.Env))
			state := agent.State{
				Write:    []string{dir},
				Settings: agent.Entries(dir, "settings.json trustedFolders.json QWEN.md .env hooks commands agents skills"),
				Managed:  agent.Entries(dir, "oauth_creds.json mcp-oauth-tokens.json extensions extension-store output-language.md"),
			}
			if conversations := l.Env.Get("QWEN_RUNTIME_DIR"); conversations != "" {
				state.Write = append(state.Write, l.Folder(conversations))
			}
			return state
		},
		HasLogin: func(env proc.Env) bool {
			return anySet(env, "OPENAI_API_KEY DASHSCOPE_API_KEY") || anyExists(agent.Entries(dir(env), "oauth_creds.json .env")...)
		},
		Asks: true, StopsIfRefused: true, Loads: true, Tokens: acp.PerCall, Mail: acp.Fetched,
		Chatter: []string{"qwen/", "_qwen", "craft/"},
	}
}

// freeQwenLayer returns the variable for a file of settings that would take the place of no administrator's, or "".
func freeQwenLayer(env proc.Env) string {
	dir := "/etc/qwen-code"
	if runtime.GOOS == "darwin" {
		dir = "/Library/Application Support/QwenCode"
	}
	const above, below = "QWEN_CODE_SYSTEM_SETTINGS_PATH", "QWEN_CODE_SYSTEM_DEFAULTS_PATH"
	settings := cmp.Or(env.Get(above), filepath.Join(dir, "settings.json"))
	switch defaults := filepath.Join(filepath.Dir(settings), "system-defaults.json"); {
	case !anyExists(settings, defaults): // the defaults are looked for beside the settings
		return above
	case !anyExists(cmp.Or(env.Get(below), defaults)):
		return below
	}
	return ""
}
