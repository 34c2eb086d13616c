package agents

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

const codexConfig = `model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
features.unbounded_connection_retries = false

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
		"ANTHROPIC_API_KEY=made-up",
		"CLAUDE_CODE_MAX_RETRIES=0",
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
		"DISABLE_TELEMETRY=1",
		"DISABLE_AUTOUPDATER=1",

		"CODEX_HOME=" + codexHome,
		"SCRIPTED_API_KEY=made-up",
	}
}
