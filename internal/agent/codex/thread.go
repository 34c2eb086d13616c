package codex

import "orch/internal/agent"

// noSandbox leaves sandboxing to orch.
const noSandbox = "danger-full-access"

// threadParams has no cwd: given one, Codex would mark the repository as trusted
// in the user's config.toml. It works in the process's directory instead.
type threadParams struct {
	ThreadID     string `json:"threadId,omitempty"`
	ExcludeTurns bool   `json:"excludeTurns,omitempty"`

	Model          string `json:"model,omitempty"`
	Ephemeral      bool   `json:"ephemeral,omitempty"`
	ApprovalPolicy string `json:"approvalPolicy"`
	Reviewer       string `json:"approvalsReviewer"`
	Sandbox        string `json:"sandbox"`
	Instructions   string `json:"developerInstructions,omitempty"`
	Config         config `json:"config"`
}

// config overrides the user's, for one thread. The switches stay off, since they
// would let a worker start agents or turns that orch does not know of.
type config struct {
	Agents bool `json:"agents.enabled"`
	Goals  bool `json:"features.goals"`
	Sleep  bool `json:"features.sleep_tool"`

	// Questions stay off, since nobody would see them. A worker asks through orch.
	Questions bool `json:"tools.experimental_request_user_input.enabled"`

	// LoginShell stays off, since a login shell's profile may replace the task's PATH.
	LoginShell bool `json:"allow_login_shell"`

	Tools mcpServer `json:"mcp_servers.orch"`

	hookConfig
}

type mcpServer struct {
	Command  string            `json:"command"`
	Args     []string          `json:"args,omitempty"`
	Env      map[string]string `json:"env,omitempty"`
	Required bool              `json:"required"`
	Timeout  float64           `json:"tool_timeout_sec"`
	Approval string            `json:"default_tools_approval_mode"`
	OmitFrom []string          `json:"omit_tools_from"`
}

func newThreadParams(l agent.Launch, hook hookConfig) threadParams {
	return threadParams{
		Model:          l.Agent.Model,
		Ephemeral:      l.OnTrial,
		ApprovalPolicy: "untrusted", // which has Codex ask before each command and patch
		Reviewer:       "user",      // that is orch, and not a model
		Sandbox:        noSandbox,
		Instructions:   l.Briefing,
		Config:         config{Tools: newMCPServer(l.Tools), hookConfig: hook},
	}
}

func newMCPServer(tools agent.MCPServer) mcpServer {
	return mcpServer{
		Command: tools.Argv[0], Args: tools.Argv[1:], Env: tools.Env,
		Required: true,
		Timeout:  agent.ToolTimeout.Seconds(),
		Approval: "approve",
		OmitFrom: []string{"deferred", "code_mode"}, // which puts them in the model's own list
	}
}
