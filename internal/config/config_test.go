package config

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"orch/internal/agent"
	"orch/internal/agent/catalogue"
	"orch/internal/fault"
	"orch/internal/plan"
	"orch/internal/proc"
)

const userFile = ".config/orch/config.yaml"

// folder makes a folder from pairs of path and text.
func folder(t *testing.T, files ...string) string {
	t.Helper()
	dir := t.TempDir()
	for file := range slices.Chunk(files, 2) {
		path := filepath.Join(dir, file[0])
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(file[1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestReadProject(t *testing.T) {
	got, err := ReadProject(folder(t,
		"orch.yaml", "check_jobs: 2\nchecks: make test\nsetup: npm ci\nenv: {V: 1.10}\nprotected: [ci/**]\n",
		".worktreeinclude", "\uFEFF# local\r\n.env\r\n \r\n!a\\ \r\n\\#b",
	))
	want := Project{
		CheckJobs: 2, Checks: []plan.Check{{Run: "make test"}}, Setup: &Setup{Run: "npm ci"},
		Env: map[string]string{"V": "1.10"}, Protected: []string{"ci/**"}, Includes: []string{".env", `!a\ `, `\#b`},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestFilesAreOptional(t *testing.T) {
	for _, dir := range []string{"", folder(t), os.DevNull, folder(t, "orch.yaml", "# none", userFile, "")} {
		if got, err := ReadProject(dir); err != nil || !reflect.DeepEqual(got, Project{}) {
			t.Errorf("project %q: got %+v, %v", dir, got, err)
		}
		if got, err := ReadUser(proc.Env{"HOME=" + dir}); err != nil || !slices.Equal(got.Names(), catalogue.Names()) {
			t.Errorf("home %q: got %+v, %v", dir, got, err)
		}
	}
}

func TestAgents(t *testing.T) {
	dir := folder(t, "orch/config.yaml", `agents:
  Claude: {model: opus, command: ~/bin/claude}
  fast: {driver: Codex, args: --x, env: {B: 2, A: 1}}
  Aider: {command: ./run it}
  flash: {driver: gemini, model: flash, provider: Work}
  goose: {driver: acp, command: goose, args: [acp]}
`)
	u, err := ReadUser(proc.Env{"XDG_CONFIG_HOME=" + dir, "HOME=/home/u"})
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []agent.Agent{
		{Name: "claude", Protocol: agent.Claude, BuiltIn: "claude", Provider: "claude", Command: "/home/u/bin/claude", Model: "opus"},
		{Name: "codex", Protocol: agent.Codex, BuiltIn: "codex", Provider: "codex", Command: "codex"},
		{Name: "fast", Protocol: agent.Codex, BuiltIn: "codex", Provider: "codex", Command: "codex", Args: []string{"--x"}, Env: proc.Env{"A=1", "B=2"}},
		{Name: "qoder", Protocol: agent.ACP, BuiltIn: "qoder", Provider: "qoder", Command: "qodercli"},
		{Name: "flash", Protocol: agent.ACP, BuiltIn: "gemini", Provider: "work", Command: "gemini", Model: "flash"},
		{Name: "goose", Protocol: agent.ACP, Provider: "goose", Command: "goose", Args: []string{"acp"}},
		{Name: "Aider", Protocol: agent.Command, Provider: "aider", Command: "./run it"},
	} {
		if got, err := u.Agent(strings.ToUpper(want.Name)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}
	if _, err := u.Agent("other"); !fault.Is(err, fault.AgentMissing) || !strings.HasSuffix(err.Error(), "qwen, zcode, Aider, fast, flash, goose") {
		t.Errorf("got %v", err)
	}
}

func TestErrors(t *testing.T) {
	for _, c := range []struct{ file, text, message, next string }{
		{"orch.yml", "", "orch does not read", "rename it to orch.yaml"},
		{"orch.yaml", "jobs: 1\nAgents: {}", `line 2: "Agents" does not belong`, "your own configuration"},
		{"orch.yaml", "includes: a", "line 1: unknown field", "protected"},
		{"orch.yaml", "check_jobs: 0", "line 1: check_jobs must be", "default"},
		{"orch.yaml", "checks:\n- a\n- ''", "line 3: the line to run is blank", "shell"},
		{"orch.yaml", "setup:\n  run: a\n  timeout: 5", "line 3: timeout", "90s"},
		{"orch.yaml", "env:\n  A: 1\n  B-C: 2", `line 3: "B-C" is not`, "letters"},
		{"orch.yaml", "env:\n  ORCH_ROLE: chair", `line 2: "ORCH_ROLE" cannot be set`, "another"},
		{"orch.yaml", "protected: ../a", "line 1: protected", "root"},
		{".worktreeinclude", "a\n\xff", "line 2: byte 0xFF", "UTF-8"},
		{userFile, "agents:\n  a: {}", `line 2: agent "a" has no command`, "driver"},
		{userFile, "agents:\n  a: {driver: acp}", `line 2: agent "a" has no command`, "ACP"},
		{userFile, "agents:\n  a: {driver: terminal, command: x, ready: '('}", `line 2: ready is not a regular expression`, "backslash"},
		{userFile, "agents:\n  a: {driver: terminal, command: x, model: m}", `line 2: agent "a" is terminal-managed, so orch cannot set its model`, "args"},
		{userFile, "agents:\n  a: {command: x, idle_after: 1s}", `line 2: agent "a" is not terminal-managed`, "driver"},
		{userFile, "agents:\n  a:\n    driver: gpt", "line 3: unknown driver", "claude"},
		{userFile, "agents:\n  a:\n    command: x\n    model: m", `line 4: agent "a" is a line of shell`, "command"},
		{userFile, "agents:\n  codex:\n    command: bin/codex", "line 3: command", "full path"},
		{userFile, "agents:\n  codex:\n    env:\n      ORCH_X: 1", `line 4: "ORCH_X"`, "another"},
		{userFile, "agents:\n  Codex: {}\n  codex: {}", "line 3: agents", "rename"},
		{userFile, "agents:\n  a b: {command: x}", `line 2: "a b" cannot name`, "letters"},
	} {
		dir := folder(t, c.file, c.text)
		_, err := ReadProject(dir)
		if err == nil {
			_, err = ReadUser(proc.Env{"HOME=" + dir})
		}
		if !fault.Is(err, fault.InvalidConfig) {
			t.Errorf("%q: got %v", c.text, err)
		} else if e := fault.From(err); !strings.Contains(e.Message, c.file+": "+c.message) || !strings.Contains(e.Next, c.next) {
			t.Errorf("%q: got %q, %q; want %q, %q", c.text, e.Message, e.Next, c.message, c.next)
		}
	}
}
