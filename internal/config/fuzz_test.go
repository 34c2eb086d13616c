package config

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"orch/internal/fault"
	"orch/internal/proc"
)

// refused checks that an error can be acted on, and reports whether there is one.
func refused(t *testing.T, err error, file string) bool {
	t.Helper()
	if err != nil && (!fault.Is(err, fault.InvalidConfig) || fault.From(err).Next == "" || !strings.Contains(err.Error(), file)) {
		t.Fatalf("an error without its code, its file or a next step: %#v", err)
	}
	return err != nil
}

func put(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func FuzzReadProject(f *testing.F) {
	f.Add("check_jobs: 2\nchecks: make test\nsetup: {run: npm ci, timeout: 5m}\nenv: {V: 1.10}\nprotected: [ci/**]\nstall_after: 10m\n")
	f.Add(`{"agent":"codex","jobs":4,"clarify_before_spawn":true,"checks":[{"run":"\ud83d\ude00"}]}`)
	f.Add("env: &a {A: b}\nagents: *a\n")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		read := func(text string) (string, error) {
			put(t, filepath.Join(dir, "orch.yaml"), text)
			p, err := ReadProject(dir)
			written, _ := json.Marshal(p)
			return string(written), err
		}
		if first, err := read(text); !refused(t, err, "orch.yaml") {
			if second, err := read(first); err != nil || second != first {
				t.Errorf("%s is read back as %s, %v", first, second, err)
			}
		}
	})
}

func FuzzReadUser(f *testing.F) {
	f.Add("agents:\n  fast: {protocol: claude, model: small, args: [--verbose], env: {A: b}}\n  Mine: {command: ~/bin/mine}\n")
	f.Add(`{"agents":{"codex":{"model":"m"},"empty":null}}`)
	dir := f.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "orch"), 0o700); err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, text string) {
		put(t, filepath.Join(dir, "orch/config.yaml"), text)
		user, err := ReadUser(proc.Env{"HOME=" + dir, "XDG_CONFIG_HOME=" + dir})
		if refused(t, err, "config.yaml") {
			return
		}
		for _, name := range user.Names() {
			a, err := user.Agent(name)
			if err != nil || a.Command == "" || a.Protocol == "" || strings.Contains(strings.Join(a.Argv(a.Env...), a.Model), "\x00") {
				t.Errorf("%s is listed, and cannot be started: %+v, %v", name, a, err)
			}
		}
	})
}
