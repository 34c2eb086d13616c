package codex

import (
	"cmp"
	"os"
	"path/filepath"

	"orch/internal/agent"
)

// State is Codex's folder, in which its settings lie beside its conversations and its login.
func (Driver) State(l agent.Launch) agent.State {
	dir := cmp.Or(l.Env.Get("CODEX_HOME"), filepath.Join(l.Env.Get("HOME"), ".codex"))
	_ = os.MkdirAll(dir, 0o700)
	state := agent.State{Write: []string{dir}}
	for _, name := range []string{"config.toml", "hooks.json", "AGENTS.md", "rules", "prompts"} {
		state.Settings = append(state.Settings, filepath.Join(dir, name))
	}
	return state
}
