package claude

import (
	"cmp"
	"os"
	"path/filepath"

	"orch/internal/agent"
)

// State is Claude Code's folder, in which its settings lie beside its conversations and its login.
func (Driver) State(l agent.Launch) agent.State {
	dir := cmp.Or(l.Env.Get("CLAUDE_CONFIG_DIR"), filepath.Join(l.Env.Get("HOME"), ".claude"))
	_ = os.MkdirAll(dir, 0o700)
	state := agent.State{Write: []string{dir}, Env: []string{"CLAUDE_CODE_TMPDIR=" + l.Env.Get("TMPDIR")}}
	for _, name := range []string{"settings.json", "settings.local.json", "CLAUDE.md", "hooks", "commands", "agents", "skills"} {
		state.Settings = append(state.Settings, filepath.Join(dir, name))
	}
	return state
}
