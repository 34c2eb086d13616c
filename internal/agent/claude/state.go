package claude

import (
	"cmp"
	"path/filepath"

	"orch/internal/agent"
)

// State is all of Claude Code's folder. A refreshed login is renamed into place
// there, and the right to do that is the right to replace the settings beside it.
func (Driver) State(l agent.Launch) agent.State {
	dir := l.Folder(cmp.Or(l.Env.Get("CLAUDE_CONFIG_DIR"), filepath.Join(l.Env.Get("HOME"), ".claude")))
	state := agent.State{
		Write: []string{dir},
		Settings: agent.Entries(dir, "settings.json settings.local.json keybindings.json CLAUDE.md "+
			"hooks commands agents skills rules output-styles workflows scripts *.md *.sh *.py *.js"),
		Managed: agent.Entries(dir, ".credentials.json .claude.json .config.json remote-settings.json plugins local shell-snapshots session-env"),
		Env:     []string{"CLAUDE_CODE_TMPDIR=" + l.Env.Get("TMPDIR")},
	}
	if file, _ := agent.FlagValue(l.Agent.Args, "--settings"); filepath.IsAbs(file) {
		state.Settings = append(state.Settings, file)
	}
	return state
}
