package claude

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"orch/internal/agent"
)

// withheldTools would let a worker start agents, leave its tree or wake itself, all unseen by orch.
const withheldTools = "Agent,Workflow,SendMessage,ListAgents,EnterWorktree,ExitWorktree," +
	"CronCreate,CronDelete,CronList,ScheduleWakeup,Monitor,RemoteTrigger,ProposeGoal"

// settings keep the user's other sessions from prompting the worker, and leave sandboxing to orch.
const settings = `{"crossSessionInbound":"refuse","sandbox":{"enabled":false}}`

func arguments(a agent.Agent, mcpConfig string) []string {
	args := []string{
		"--print", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json",
		"--include-partial-messages", // which alone say when a reply has ended
		"--permission-mode", "dontAsk", "--disallowedTools", withheldTools,
		"--strict-mcp-config", "--mcp-config", mcpConfig,
	}
	// A second --settings would replace the user's. Ours are laid over theirs once the agent is up.
	if _, ok := agent.FlagValue(a.Args, "--settings"); !ok {
		args = append(args, "--settings", settings)
	}
	if a.Model != "" {
		args = append(args, "--model", a.Model)
	}
	return args
}

// briefing includes what the user's arguments add to the system prompt, which it would otherwise replace.
func briefing(a agent.Agent, dir, ours string) (string, error) {
	theirs, _ := agent.FlagValue(a.Args, "--append-system-prompt")
	if path, ok := agent.FlagValue(a.Args, "--append-system-prompt-file"); ok {
		text, err := readFile(dir, path)
		if err != nil {
			return "", fmt.Errorf("read the system prompt of agent %s: %w", a.Name, err)
		}
		theirs = string(text)
	}
	return strings.TrimSpace(theirs + "\n\n" + ours), nil
}

// readFile reads a file that a flag names, as an agent in dir would.
func readFile(dir, path string) ([]byte, error) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	return os.ReadFile(path)
}

type mcpServer struct {
	Type       string            `json:"type"`
	Command    string            `json:"command"`
	Args       []string          `json:"args,omitempty"`
	Env        map[string]string `json:"env,omitempty"`
	AlwaysLoad bool              `json:"alwaysLoad"` // or the model must search for the tools
	TimeoutMS  int64             `json:"timeout"`
}

// writeMCPConfig uses a private file, since any user can read a command line
// and the server's environment may hold a secret.
func writeMCPConfig(dir string, tools agent.MCPServer) (path string, err error) {
	f, err := os.CreateTemp(dir, "orch-mcp-*.json")
	if err != nil {
		return "", err
	}
	err = json.NewEncoder(f).Encode(struct {
		Servers map[string]mcpServer `json:"mcpServers"`
	}{map[string]mcpServer{agent.ServerName: {
		Type: "stdio", Command: tools.Argv[0], Args: tools.Argv[1:], Env: tools.Env,
		AlwaysLoad: true, TimeoutMS: agent.ToolTimeout.Milliseconds(),
	}}})
	if err = errors.Join(err, f.Close()); err != nil {
		os.Remove(f.Name())
	}
	return f.Name(), err
}
