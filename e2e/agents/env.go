package agents

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"orch/internal/proc"
)

const apiKey = "made-up"

const codexConfig = `model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
features.unbounded_connection_retries = false
# The TUI would write to this file by itself, but for these two.
tui.screen_reader_detection_done = true
tui.show_tooltips = false

[model_providers.scripted]
name = "scripted"
base_url = "%s/v1"
wire_api = "responses"
env_key = "SCRIPTED_API_KEY"
request_max_retries = 0
stream_max_retries = 0
`

// Env sets up home so that both agents use the model and nothing else, and
// returns their whole environment. It skips the test as Bin does.
func (m *Model) Env(t testing.TB, home string) []string {
	t.Helper()
	bin := Bin(t)
	// Codex does without its helper programs if its home is inside TMPDIR.
	codexHome, temp := filepath.Join(home, ".codex"), filepath.Join(home, "tmp")
	for _, dir := range []string{codexHome, temp} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.WriteFile(filepath.Join(codexHome, "config.toml"), fmt.Appendf(nil, codexConfig, m.url), 0o600); err != nil {
		t.Fatal(err)
	}
	return []string{
		"HOME=" + home,
		"TMPDIR=" + temp,
		"PATH=" + bin + ":/usr/bin:/bin",
		"LANG=C.UTF-8",

		"ANTHROPIC_BASE_URL=" + m.url,
		"ANTHROPIC_API_KEY=" + apiKey,
		"CLAUDE_CODE_MAX_RETRIES=0",
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
		"DISABLE_TELEMETRY=1",
		"DISABLE_AUTOUPDATER=1",
		"CLAUDE_CODE_DISABLE_TERMINAL_TITLE=1", // a byte of its "✳" ends the title early in the tests' emulator

		"CODEX_HOME=" + codexHome,
		"SCRIPTED_API_KEY=" + apiKey,
	}
}

// Subscribe gives Claude Code a made-up subscription in place of its key, since a key has no plan limit.
func Subscribe(env proc.Env) proc.Env {
	return env.Without(func(name string) bool { return name == "ANTHROPIC_API_KEY" }).With("CLAUDE_CODE_OAUTH_TOKEN=" + apiKey)
}

// Onboard makes the home that Env set up that of a person who has used both TUIs in repo, and trusts it.
func Onboard(t testing.TB, home, repo string) {
	t.Helper()
	state := fmt.Appendf(nil, `{"hasCompletedOnboarding":true,"customApiKeyResponses":{"approved":[%s]},"projects":{%s:{"hasTrustDialogAccepted":true}}}`,
		quote(apiKey), quote(repo))
	settings := []byte(`{"permissions":{"allow":["Write"]}}`)
	codexFile := filepath.Join(home, ".codex/config.toml")
	codex, err := os.ReadFile(codexFile)
	if err := errors.Join(err,
		os.WriteFile(codexFile, fmt.Appendf(codex, "\n[projects.%s]\ntrust_level = \"trusted\"\n", quote(repo)), 0o600),
		os.WriteFile(filepath.Join(home, ".claude.json"), state, 0o600),
		os.MkdirAll(filepath.Join(home, ".claude"), 0o700),
		os.WriteFile(filepath.Join(home, ".claude/settings.json"), settings, 0o600),
	); err != nil {
		t.Fatal(err)
	}
}
