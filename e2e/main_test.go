// Package e2e tests the built binary, with real git and real SQLite, as users run it.
package e2e

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"orch/e2e/agents"
	"orch/internal/cli"
)

// orchPath is the binary under test.
var orchPath string

// product is linked in because `go test` reuses its results unless the test binary changes.
var product = cli.Main

func TestMain(m *testing.M) {
	runtime.KeepAlive(product)
	flag.DurationVar(&patience, "patience", patience, "how long any wait may take")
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
