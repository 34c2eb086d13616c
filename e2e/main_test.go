// Package e2e tests the built binary, with real git and real SQLite, as users run it.
package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"orch/e2e/agents"
	_ "orch/internal/cli" // so that `go test` knows that its cached results rest on the product's code
)

// orchPath is the binary under test.
var orchPath string

func TestMain(m *testing.M) {
	agents.Isolate()
	os.Exit(run(m))
}

func run(m *testing.M) int {
	dir, err := os.MkdirTemp("", "orch-bin-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer os.RemoveAll(dir)

	orchPath = filepath.Join(dir, "orch")
	args := []string{"build", "-o", orchPath}
	if os.Getenv("ORCH_TEST_RACE") != "" {
		args = append(args, "-race")
	}
	if out, err := exec.Command("go", append(args, "../cmd/orch")...).CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "cannot build orch: %v\n%s", err, out)
		return 1
	}
	return m.Run()
}
