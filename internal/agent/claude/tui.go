package claude

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"orch/internal/agent"
)

// Open adds orch to the person's command line. Of a flag that is given twice Claude Code takes
// only the last, so their settings and system prompt are merged with orch's.
func (Driver) Open(_ context.Context, s agent.Seat) (agent.TUI, error) {
	if err := s.Agent.Find(s.Env); err != nil {
		return agent.TUI{}, err
	}
	theirs, operands := agent.SplitOperands(slices.Concat(s.Agent.Args, s.Args))
	s.Agent.Args = theirs
	prompt, err := briefing(s.Agent, s.Dir, s.Briefing)
	if err != nil {
		return agent.TUI{}, err
	}
	sessionFile := filepath.Join(s.Temp, "session.json")
	s.Tools.Env = maps.Collect(maps.All(s.Tools.Env))
	s.Tools.Env[sessionFileVar] = sessionFile
	settings, err := seatSettings(theirs, s.Dir, sessionFile)
	if err != nil {
		return agent.TUI{}, err
	}
	settingsFile := filepath.Join(s.Temp, "settings.json") // theirs may hold a secret
	mcpConfig, err := writeMCPConfig(s.Temp, s.Tools)
	if err = errors.Join(err, os.WriteFile(settingsFile, settings, 0o600)); err != nil {
		return agent.TUI{}, fmt.Errorf("write Claude Code's configuration: %w", err)
	}

	s.Agent.Args = agent.WithoutFlags(theirs, "--settings", "--append-system-prompt", "--append-system-prompt-file")
	args := []string{"--mcp-config", mcpConfig, "--allowedTools", "mcp__" + agent.ServerName, "--settings", settingsFile, "--append-system-prompt", prompt}
	if _, ok := agent.FlagValue(theirs, "--model"); !ok && s.Agent.Model != "" {
		args = append(args, "--model", s.Agent.Model)
	}
	if s.Conversation != "" {
		args = append(args, "--resume="+s.Conversation)
	}
	if s.Prompt != "" {
		operands = []string{"--", s.Prompt}
	}
	return agent.TUI{
		Argv: s.Agent.Argv(append(args, operands...)...),
		Env:  s.Env.With("CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS=0"), // or a tool that waits is moved to the background
	}, nil
}

// Resumes looks for the flags that name a session or open a picker.
func (Driver) Resumes(args []string) bool {
	flags, _ := agent.SplitOperands(args)
	return slices.ContainsFunc(flags, func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		return slices.Contains([]string{"--continue", "-c", "--resume", "-r", "--session-id", "--from-pr", "--teleport"}, name)
	})
}

// seatSettings is the person's --settings, with orch's hook and the inbox opened. Otherwise a session
// that bypasses permissions would hold each wake-up until they approved it.
func seatSettings(args []string, dir, sessionFile string) ([]byte, error) {
	var settings map[string]json.RawMessage
	if value, ok := agent.FlagValue(args, "--settings"); ok {
		data, err := []byte(value), error(nil)
		if !strings.HasPrefix(strings.TrimSpace(value), "{") {
			data, err = readFile(dir, value)
		}
		if err == nil {
			err = json.Unmarshal(data, &settings)
		}
		if err != nil {
			return nil, fmt.Errorf("read --settings: %w", err)
		}
	}
	if settings == nil {
		settings = map[string]json.RawMessage{}
	}
	if _, theirs := settings["crossSessionInbound"]; !theirs {
		settings["crossSessionInbound"] = json.RawMessage(`"accept"`)
	}
	hooks, err := withSessionHook(settings["hooks"], sessionFile)
	if err != nil {
		return nil, fmt.Errorf("read the hooks in --settings: %w", err)
	}
	settings["hooks"] = hooks
	return json.Marshal(settings)
}
