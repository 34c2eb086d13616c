package codex

import (
	"cmp"
	"path/filepath"

	"orch/internal/agent"
)

// State is all of Codex's folder. A refreshed login is renamed into place
// there, and the right to do that is the right to replace the settings beside it.
func (Driver) State(l agent.Launch) agent.State {
	dir := l.Folder(cmp.Or(l.Env.Get("CODEX_HOME"), filepath.Join(l.Env.Get("HOME"), ".codex")))
	return agent.State{
		Write: []string{dir},
		Settings: agent.Entries(dir, "config.toml hooks.json AGENTS.md AGENTS.override.md .env "+
			"hooks rules prompts agents skills *.toml *.md *.sh *.py *.js"),
		Managed: agent.Entries(dir, "auth.json .credentials.json skills/.system plugins packages shell_snapshots"),
	}
}
