package catalogue

import (
	"errors"
	"strings"

	"orch/internal/agent"
	"orch/internal/agent/acp"
)

// Several agents have flags for the same things, by the same names.

// appendBriefing keeps what the user adds to the system prompt, which a second flag would replace.
func appendBriefing(s *acp.Setup) {
	const flag = "--append-system-prompt"
	theirs, _ := agent.FlagValue(s.Agent.Args, flag)
	if text := strings.TrimSpace(theirs + "\n\n" + s.TakeBriefing()); text != "" {
		s.Force(flag, text)
	}
}

type mcpServer struct {
	Type    string            `json:"type,omitempty"`
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env,omitempty"`

	// Qwen Code's
	TimeoutMS  int64 `json:"timeout,omitempty"`
	AlwaysLoad bool  `json:"alwaysLoadTools,omitempty"` // or the model must search for the tools
	Trust      bool  `json:"trust,omitempty"`
}

// addMCPConfig gives orch's server with the options that server has. It uses a file, since any user can read a command line.
func addMCPConfig(s *acp.Setup, server mcpServer) {
	tools, ok := s.TakeTools()
	if !ok {
		return
	}
	if _, theirs := agent.FlagValue(s.Agent.Args, "--mcp-config"); theirs {
		s.Fail(errors.New("orch needs --mcp-config for its own tools; move your servers to the agent's settings"))
	}
	server.Command, server.Args, server.Env = tools.Argv[0], tools.Argv[1:], tools.Env
	s.Add("--mcp-config", s.File("mcp.json", s.JSON(struct {
		Servers map[string]mcpServer `json:"mcpServers"`
	}{map[string]mcpServer{agent.ServerName: server}})))
}

// addPrompt gives a seat's first message, if it has one.
func addPrompt(s *acp.Setup, flag string) {
	if s.Prompt != "" {
		s.Add(flag + "=" + s.Prompt)
	}
}
