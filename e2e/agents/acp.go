package agents

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"orch/internal/proc"
)

// ACP lists the ACP agents that this run tests: the lightest, or with ORCH_TEST_AGENTS=all every one that needs no account.
func ACP() []string {
	if All() {
		return []string{"gemini", "codebuddy", "opencode", "qwen"}
	}
	return []string{"gemini"}
}

// Every lists all the agents that this run tests.
func Every() []string { return append([]string{"claude", "codex"}, ACP()...) }

// OtherModel is one that the agent can use, but does not by default. An agent that is not listed calls it "other".
func OtherModel(agent string) (name, asked string) {
	switch agent {
	case "claude":
		return "claude-sonnet-4-6", "claude-sonnet-4-6"
	case "codex":
		return "gpt-5.5", "gpt-5.5"
	case "gemini":
		return "gemini-3-flash-preview", "gemini-3-flash-preview"
	case "opencode":
		return "scripted/other", "other"
	}
	return "other", "other"
}

// OpenCodeCostUSD is the price that OpenCode is told to put on one reply.
const OpenCodeCostUSD = (InputTokens + 2*OutputTokens) / 1e6

// acpSettings are the user's own, by path from their home.
func (m *Model) acpSettings() map[string]string {
	codeBuddyModel := func(id string) string {
		return fmt.Sprintf(`{"id":%q,"name":%[1]q,"vendor":"scripted","apiKey":%q,"supportsToolCall":true,`+
			`"url":"%s/v1/chat/completions","maxInputTokens":900000,"maxOutputTokens":8192}`, id, apiKey, m.url)
	}
	const quiet = `"privacy":{"usageStatisticsEnabled":false},"general":{"enableAutoUpdate":false}`
	const openCodeModel = `{"limit":{"context":900000,"output":8192},"cost":{"input":1,"cache_read":1,"output":2}}`
	return map[string]string{
		".gemini/settings.json":    `{"security":{"auth":{"selectedType":"gemini-api-key"}},"model":{"name":"gemini-2.5-pro"},` + quiet + `}`,
		".qwen/settings.json":      `{"$version":4,"ui":{"autoModeAcknowledged":true},"security":{"auth":{"selectedType":"openai"}},"model":{"generationConfig":{"contextWindowSize":900000}},` + quiet + `}`,
		".codebuddy/settings.json": `{"model":"custom-local:usual","trustAll":true}`,
		".codebuddy/models.json":   `{"models":[` + codeBuddyModel("usual") + `,` + codeBuddyModel("other") + `],"availableModels":["usual","other"]}`,
		".config/opencode/opencode.json": fmt.Sprintf(`{"$schema":"https://opencode.ai/config.json","model":"scripted/usual",`+
			`"enabled_providers":["scripted"],"share":"disabled","provider":{"scripted":{"npm":"@ai-sdk/openai-compatible",`+
			`"options":{"baseURL":"%s/v1","apiKey":%q},"models":{"usual":%s,"other":%[3]s}}}}`, m.url, apiKey, openCodeModel),
	}
}

// WithACP adds the ACP agents to what Env has set up, or skips the test as Bin does.
// settings holds the text of each of the files that configure them.
func (m *Model) WithACP(t testing.TB, env proc.Env) (_ proc.Env, settings map[string]string) {
	t.Helper()
	home := env.Get("HOME")
	node, _ := Node(t)
	own := filepath.Join(home, "node-bin") // the folder that holds node may hold the user's own agents too
	path, err := own, errors.Join(os.MkdirAll(own, 0o700), os.Symlink(node, filepath.Join(own, "node")))
	for _, s := range acpSets() {
		path += ":" + s.bin(t)
	}
	settings = map[string]string{}
	for name, text := range m.acpSettings() {
		name = filepath.Join(home, name)
		settings[name] = text
		err = errors.Join(err, os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(text), 0o600))
	}
	if err != nil {
		t.Fatal(err)
	}
	return env.With(
		"PATH="+path+":"+env.Get("PATH"),
		"METADATA_SERVER_DETECTION=none",
		"GEMINI_API_KEY="+apiKey, "GOOGLE_GEMINI_BASE_URL="+m.url,
		"OPENAI_API_KEY="+apiKey, "OPENAI_BASE_URL="+m.url+"/v1", "OPENAI_MODEL=usual",
		"CODEBUDDY_API_KEY="+apiKey, "CODEBUDDY_MAX_RETRIES=0", "DISABLE_ERROR_REPORTING=1",
		"OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_AUTOUPDATE=1", "OPENCODE_DISABLE_LSP_DOWNLOAD=1",
		"OPENCODE_DISABLE_DEFAULT_PLUGINS=1", "OPENCODE_DISABLE_CLAUDE_CODE=1",
	), settings
}
