// Package agents lets tests run the real agents offline, against a
// scripted model. Only tests import it.
//
// Tests are skipped where the agents cannot be installed. With
// ORCH_TEST_AGENTS=require they fail instead, as they do where the network cannot be shut off.
// ORCH_TEST_AGENTS=all also adds the heavier ACP agents, and needs Node 22.
package agents

import (
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"orch/internal/proc"
)

//go:embed package*.json */package*.json
var pins embed.FS

// A set is some agents that are installed together, from one lock file.
type set struct {
	dir      string            // of its pins
	node     int               // the oldest major version that it runs on, or 0 if it needs none
	programs map[string]string // by name, a pattern for each below node_modules

	once sync.Once
	path string
	err  error
}

var (
	native = &set{dir: ".", programs: map[string]string{
		"claude": "@anthropic-ai/claude-code-*/claude", "codex": "@openai/codex-*/vendor/*/bin/codex", "pnpm": "@pnpm/exe.*/pnpm",
	}}
	gemini = &set{dir: "gemini", node: 20, programs: map[string]string{"gemini": ".bin/gemini"}}
	more   = &set{dir: "more", node: 22, programs: map[string]string{
		"codebuddy": ".bin/codebuddy", "qwen": ".bin/qwen", "opencode": "opencode-*-*/bin/opencode",
	}}
)

func acpSets() []*set {
	if All() {
		return []*set{gemini, more}
	}
	return []*set{gemini}
}

// All reports whether the heavier agents are tested too.
func All() bool { return os.Getenv("ORCH_TEST_AGENTS") == "all" }

func required() bool { return All() || os.Getenv("ORCH_TEST_AGENTS") == "require" }

// Bin returns a folder that holds claude, codex and pnpm, or skips the test. None needs Node.
func Bin(t testing.TB) string {
	t.Helper()
	return native.bin(t)
}

// Install fetches what Bin needs, for tests that will have no network.
func Install() error {
	_, err := native.installed()
	return err
}

func (s *set) bin(t testing.TB) string {
	t.Helper()
	bin, err := s.installed()
	switch {
	case err != nil && required():
		t.Fatalf("cannot install the agents: %v", err)
	case err != nil:
		t.Skipf("cannot install the agents: %v", err)
	}
	return bin
}

// Node returns the path of node and a folder from which it finds the pinned packages, or skips the test as Bin does.
func Node(t testing.TB) (node, dir string) {
	t.Helper()
	dir = filepath.Dir(Bin(t))
	node, err := proc.Env(os.Environ()).LookPath("node")
	switch {
	case err != nil && required():
		t.Fatalf("cannot find node: %v", err)
	case err != nil:
		t.Skipf("cannot find node: %v", err)
	}
	return node, dir
}

func (s *set) installed() (string, error) {
	s.once.Do(func() {
		if s.err = s.checkNode(); s.err == nil {
			s.path, s.err = s.install()
		}
	})
	return s.path, s.err
}

func (s *set) checkNode() error {
	if s.node == 0 {
		return nil
	}
	var version proc.Excerpt
	var major int
	_, _ = proc.Run(context.Background(), proc.Spec{Argv: []string{"node", "--version"}, Env: os.Environ(), Stdout: &version})
	if _, _ = fmt.Sscanf(version.String(), "v%d", &major); major < s.node {
		return fmt.Errorf("those in e2e/agents/%s need Node %d or newer on PATH, and it has %q", s.dir, s.node, &version)
	}
	return nil
}

func (s *set) install() (string, error) {
	cache, err := os.UserCacheDir()
	manifest, noManifest := pins.ReadFile(path.Join(s.dir, "package.json"))
	lockfile, noLockfile := pins.ReadFile(path.Join(s.dir, "package-lock.json"))
	if err := errors.Join(err, noManifest, noLockfile); err != nil {
		return "", err
	}
	hash := sha256.Sum256(lockfile)
	dir := filepath.Join(cache, "orch-test-agents", fmt.Sprintf("%x-%s-%s", hash[:8], runtime.GOOS, runtime.GOARCH))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, "lock")) // go test runs packages side by side
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()

	bin := filepath.Join(dir, "bin")
	if _, err := os.Stat(bin); err == nil {
		return bin, nil
	}
	if err := download(dir, manifest, lockfile); err != nil {
		return "", err
	}
	return bin, s.link(dir, bin)
}

func download(dir string, manifest, lockfile []byte) error {
	if err := errors.Join(
		os.WriteFile(filepath.Join(dir, "package.json"), manifest, 0o644),
		os.WriteFile(filepath.Join(dir, "package-lock.json"), lockfile, 0o644),
	); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	var output proc.Excerpt
	exit, err := proc.Run(ctx, proc.Spec{
		Argv: []string{"npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"},
		Dir:  dir, Env: os.Environ(), Stdout: &output, Stderr: &output,
	})
	if err == nil && !exit.OK() {
		err = fmt.Errorf("npm ci: %s: %s", exit, &output)
	}
	return err
}

// link makes bin appear whole or not at all, so that it marks a finished install.
func (s *set) link(dir, bin string) error {
	staging, err := os.MkdirTemp(dir, "bin-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	for name, pattern := range s.programs {
		// npm may install a musl build too. It sorts last.
		found, _ := fs.Glob(os.DirFS(dir), "node_modules/"+pattern)
		if len(found) == 0 {
			return fmt.Errorf("npm installed no %s for %s/%s", name, runtime.GOOS, runtime.GOARCH)
		}
		if err := os.Symlink(filepath.Join("..", found[0]), filepath.Join(staging, name)); err != nil {
			return err
		}
	}
	return os.Rename(staging, bin)
}
