// Package catalogue lists the built-in agents, with all that orch knows of each beyond its protocol.
package catalogue

import (
	"os"
	"slices"
	"strings"

	"orch/internal/agent"
	"orch/internal/agent/acp"
	"orch/internal/proc"
)

// An Entry is a built-in agent.
type Entry struct {
	Name     string
	Protocol agent.Protocol
	Command  string
	Package  string // on npm
	Tested   string // the version that the tests run, or "" if they can run none

	profile func() acp.Profile
}

// All lists them in the order in which they are shown.
func All() []Entry {
	return []Entry{
		{Name: "claude", Protocol: agent.Claude, Command: "claude", Package: "@anthropic-ai/claude-code", Tested: "2.1.358"},
		{Name: "codex", Protocol: agent.Codex, Command: "codex", Package: "@openai/codex", Tested: "0.177.4"},
		{Name: "codebuddy", Protocol: agent.ACP, Command: "codebuddy", Package: "@tencent-ai/codebuddy-code", Tested: "2.192.0", profile: codeBuddy},
		{Name: "qoder", Protocol: agent.ACP, Command: "qodercli", Package: "@qoder-ai/qodercli", profile: qoder},
		{Name: "opencode", Protocol: agent.ACP, Command: "opencode", Package: "opencode-ai", Tested: "1.19.5", profile: openCode},
		{Name: "gemini", Protocol: agent.ACP, Command: "gemini", Package: "@google/gemini-cli", Tested: "0.72.0", profile: gemini},
		{Name: "qwen", Protocol: agent.ACP, Command: "qwen", Package: "@qwen-code/qwen-code", Tested: "0.24.4", profile: qwen},
		{Name: "zcode", Protocol: agent.Terminal, Command: "zcode"},
	}
}

// Find returns the entry of that name, in lower case.
func Find(name string) (Entry, bool) {
	for _, e := range All() {
		if e.Name == name {
			return e, true
		}
	}
	return Entry{}, false
}

// Names lists the entries' names.
func Names() (names []string) {
	for _, e := range All() {
		names = append(names, e.Name)
	}
	return names
}

// Agent is the entry as it is with no configuration.
func (e Entry) Agent() agent.Agent {
	return agent.Agent{Name: e.Name, Protocol: e.Protocol, BuiltIn: e.Name, Command: e.Command, Provider: e.Name}
}

// Profile is that of the built-in agent of which a is a variant. Any other gets the one that assumes nothing.
func Profile(a agent.Agent) acp.Profile {
	if e, _ := Find(a.BuiltIn); e.profile != nil {
		return e.profile()
	}
	return acp.Profile{}
}

func anySet(env proc.Env, variables string) bool {
	return slices.ContainsFunc(strings.Fields(variables), func(name string) bool { return env.Get(name) != "" })
}

func anyExists(paths ...string) bool {
	return slices.ContainsFunc(paths, func(path string) bool {
		_, err := os.Stat(path)
		return err == nil
	})
}
