package codex

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"orch/internal/agent"
)

// seatInstructions adds the briefing to the user's own instructions, which it would otherwise
// replace. Only Codex knows which of its layers of configuration they are in.
func seatInstructions(ctx context.Context, s agent.Seat) (string, error) {
	server, err := connect(ctx, agent.Launch{Agent: s.Agent, Dir: s.Dir, Env: s.Env}, agent.Discard{}, nil)
	if err != nil {
		return "", err
	}
	defer server.Stop()
	defer server.Quit()
	var read struct {
		Config struct {
			Instructions string `json:"developer_instructions"`
		}
	}
	if err := server.call(ctx, "config/read", map[string]string{"cwd": s.Dir}, &read); err != nil {
		return "", fmt.Errorf("read Codex's configuration: %w", err)
	}
	return strings.TrimSpace(read.Config.Instructions + "\n\n" + s.Briefing), nil
}

// configFlags picks those of the TUI's flags that the server needs too. The TUI passes on the rest itself.
func configFlags(args []string) (flags []string) {
	for _, names := range [][]string{{"--config", "-c"}, {"--enable"}, {"--disable"}} {
		for _, value := range flagValues(args, names...) {
			flags = append(flags, names[0], value)
		}
	}
	return flags
}

// flagValues finds what args give to a flag, under any of its names.
func flagValues(args []string, names ...string) (values []string) {
	for i, arg := range args {
		for _, name := range names {
			switch rest, ok := strings.CutPrefix(arg, name); {
			case arg == name && i+1 < len(args):
				values = append(values, args[i+1])
			case ok && rest != "" && (rest[0] == '=' || len(name) == len("-c")):
				values = append(values, strings.TrimPrefix(rest, "="))
			}
		}
	}
	return values
}

func (m mcpServer) toml() string {
	var env []string
	for _, name := range slices.Sorted(maps.Keys(m.Env)) {
		env = append(env, tomlString(name)+"="+tomlString(m.Env[name]))
	}
	return fmt.Sprintf("{command=%s,args=%s,env={%s},required=%t,tool_timeout_sec=%g,default_tools_approval_mode=%s,omit_tools_from=%s}",
		tomlString(m.Command), tomlList(m.Args), strings.Join(env, ","), m.Required, m.Timeout, tomlString(m.Approval), tomlList(m.OmitFrom))
}

// tomlString quotes as JSON does, which TOML accepts but for one character.
func tomlString(s string) string {
	quoted, _ := json.Marshal(s)
	return strings.ReplaceAll(string(quoted), "\x7f", `\u007f`)
}

func tomlList(items []string) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = tomlString(item)
	}
	return "[" + strings.Join(quoted, ",") + "]"
}
