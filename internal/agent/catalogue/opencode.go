package catalogue

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"path/filepath"

	"orch/internal/agent"
	"orch/internal/agent/acp"
	"orch/internal/proc"
)

const openCodeContent = "OPENCODE_CONFIG_CONTENT"

// openCodeRuling is the part of OpenCode's configuration that says what may run.
type openCodeRuling struct {
	Permission rules                    `json:"permission,omitempty"`
	Agent      map[string]openCodeAgent `json:"agent,omitempty"`
}

type openCodeAgent struct {
	Permission rules `json:"permission,omitempty"`
	Disable    bool  `json:"disable,omitempty"`
}

// openCodeConfig is laid over the user's.
type openCodeConfig struct {
	openCodeRuling
	Instructions []string                  `json:"instructions,omitempty"`
	MCP          map[string]openCodeServer `json:"mcp,omitempty"`
	Experimental json.RawMessage           `json:"experimental,omitempty"`
}

type openCodeServer struct {
	Type        string            `json:"type"`
	Command     []string          `json:"command"`
	Environment map[string]string `json:"environment,omitempty"`
	TimeoutMS   int64             `json:"timeout"`
}

func openCode() acp.Profile {
	return acp.Profile{
		Worker: func(s *acp.Setup) {
			configureOpenCode(s, openCodeConfig{openCodeRuling: openCodeWorker(s), Experimental: []byte(`{"continue_loop_on_deny":false}`)})
			s.Add("acp")
		},
		Seat: func(s *acp.Setup) {
			configureOpenCode(s, openCodeConfig{openCodeRuling: openCodeRuling{Permission: rules{allowOrchTools}}})
			addPrompt(s, "--prompt")
		},
		State: func(l agent.Launch) agent.State {
			folder := func(variable, fallback string) string {
				return l.Folder(filepath.Join(cmp.Or(l.Env.Get(variable), filepath.Join(l.Env.Get("HOME"), fallback)), "opencode"))
			}
			data, config := folder("XDG_DATA_HOME", ".local/share"), folder("XDG_CONFIG_HOME", ".config")
			return agent.State{
				// It installs its plugins' packages beside its settings.
				Write: []string{data, config, folder("XDG_STATE_HOME", ".local/state"), folder("XDG_CACHE_HOME", ".cache")},
				Settings: agent.Entries(config, "opencode.json opencode.jsonc config.json AGENTS.md "+
					"agent agents command commands plugin plugins tool tools skill skills"),
				Managed: append(agent.Entries(data, "auth.json mcp-auth.json"), agent.Entries(config, "package.json node_modules")...),
			}
		},
		HasLogin: func(proc.Env) bool { return true }, // it has models that need none
		Asks:     true, StopsIfRefused: true, Loads: true,
		ToolPrefix: agent.ServerName + "_",
		Mirrors:    "fs/write_text_file", // which it sends after an edit, though orch does not offer it
	}
}

func configureOpenCode(s *acp.Setup, config openCodeConfig) {
	// It serves its whole API on loopback, by default with no password.
	s.Set("OPENCODE_SERVER_PASSWORD=" + cmp.Or(s.Env.Get("OPENCODE_SERVER_PASSWORD"), rand.Text()))
	config.Instructions = []string{s.File("briefing.md", s.TakeBriefing())}
	if tools, ok := s.TakeTools(); ok {
		config.MCP = map[string]openCodeServer{agent.ServerName: {"local", tools.Argv, tools.Env, agent.ToolTimeout.Milliseconds()}}
	}
	switch {
	case s.Env.Get(openCodeContent) == "":
		s.Set(openCodeContent + "=" + s.JSON(config))
	case s.Env.Get("OPENCODE_CONFIG") == "" && s.Env.Get("OPENCODE_PERMISSION") == "": // only the second outranks a project's file
		s.Set("OPENCODE_PERMISSION=" + s.JSON(config.Permission))
		config.Permission = nil // or its keys would keep this earlier place
		s.Set("OPENCODE_CONFIG=" + s.File("opencode.json", s.JSON(config)))
	default:
		s.Fail(errors.New("orch needs OPENCODE_CONFIG_CONTENT for its own settings; move yours to the file that OPENCODE_CONFIG names"))
	}
}
