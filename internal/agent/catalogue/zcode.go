package catalogue

import (
	"path/filepath"

	"orch/internal/agent"
)

// TerminalState is what a terminal-managed agent needs of the user's files, if it is a built-in one.
func TerminalState(l agent.Launch) agent.State {
	home := l.Env.Get("HOME")
	if l.Agent.BuiltIn != "zcode" || !filepath.IsAbs(home) {
		return agent.State{}
	}
	dir := l.Folder(filepath.Join(home, ".zcode"))
	return agent.State{Write: []string{dir}, Settings: agent.Entries(dir, "cli/config.json")}
}
