// Package agents lets tests run the real Claude Code and Codex offline, against a
// scripted model. Only tests import it.
//
// Tests are skipped where the agents cannot be installed. With
// ORCH_TEST_AGENTS=require they fail instead, as they do where the network cannot be shut off.
package agents

import (
	"context"
	"crypto/sha256"
	_ "embed" // for the pinned versions
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"orch/internal/proc"
)

var (
	//go:embed package.json
	manifest []byte
	//go:embed package-lock.json
	lockfile []byte
)

func required() bool { return os.Getenv("ORCH_TEST_AGENTS") == "require" }

// Bin returns a folder that holds claude, codex and pnpm, or skips the test. None needs Node.
func Bin(t testing.TB) string {
	t.Helper()
	bin, err := installed()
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

var installed = sync.OnceValues(func() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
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
	if err := download(dir); err != nil {
		return "", err
	}
	return bin, link(dir, bin)
})

func download(dir string) error {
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
func link(dir, bin string) error {
	staging, err := os.MkdirTemp(dir, "bin-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	for name, pattern := range map[string]string{
		"claude": "node_modules/@anthropic-ai/claude-code-*/claude",
		"codex":  "node_modules/@openai/codex-*/vendor/*/bin/codex",
		"pnpm":   "node_modules/@pnpm/exe.*/pnpm",
	} {
		// npm may install a musl build too. It sorts last.
		found, _ := fs.Glob(os.DirFS(dir), pattern)
		if len(found) == 0 {
			return fmt.Errorf("npm installed no %s for %s/%s", name, runtime.GOOS, runtime.GOARCH)
		}
		if err := os.Symlink(filepath.Join("..", found[0]), filepath.Join(staging, name)); err != nil {
			return err
		}
	}
	return os.Rename(staging, bin)
}
