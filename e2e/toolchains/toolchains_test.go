// Package toolchains builds and tests small projects with real toolchains, in orch's sandbox and with no configuration.
// They use the network and take minutes, so they run only on request:
//
//	ORCH_TEST_TOOLCHAINS=1 go test ./e2e/toolchains
//
// Root and other users are confined differently, so run them as both.
package toolchains

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"orch/internal/cli"
	"orch/internal/proc"
	"orch/internal/sandbox"
	"orch/internal/worktree"
)

// product is linked in because `go test` reuses its results unless the test binary changes.
var product = cli.Main

// inherited tells the tools how to reach their registries from this machine.
var inherited = []string{
	"GOPROXY", "GOSUMDB", "npm_config_registry", "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "HTTPS_PROXY", "NO_PROXY",
}

// TestToolchains runs testdata. A script starts in a repository that holds its files under repo/, as a user
// with a new home. It is skipped if its toolchain is not on the PATH.
func TestToolchains(t *testing.T) {
	runtime.KeepAlive(product)
	if os.Getenv("ORCH_TEST_TOOLCHAINS") == "" {
		t.Skip("these use real toolchains and the network; set ORCH_TEST_TOOLCHAINS=1 to run them")
	}
	if _, err := sandbox.Probe(); err != nil {
		t.Fatal(err)
	}
	bin := t.TempDir()
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", bin, "orch/cmd/orch").CombinedOutput(); err != nil {
		t.Fatalf("cannot build orch: %v\n%s", err, out)
	}
	testscript.Run(t, testscript.Params{
		Dir:   "testdata",
		Setup: func(env *testscript.Env) error { return setUp(env, bin) },
		Cmds:  map[string]func(*testscript.TestScript, bool, []string){"land": land},
	})
}

// land runs KEY.yaml, a plan whose one task has that key. If it fails, the log gets what its tools said.
func land(ts *testscript.TestScript, _ bool, args []string) {
	key := args[0]
	if err := ts.Exec("orch", "run", filepath.Join(ts.Getenv("WORK"), key+".yaml")); err != nil {
		ts.Check(errors.Join(err, ts.Exec("orch", "task", "show", key), ts.Exec("orch", "worker", "read", key)))
	}
}

func setUp(env *testscript.Env, bin string) error {
	// Sockets need a shorter path than a script's own folder has.
	sockets, err := os.MkdirTemp("/tmp", "orch-t")
	if err != nil {
		return err
	}
	home, mark := filepath.Join(env.WorkDir, "home"), "ORCH_RUNTIME_DIR="+sockets
	env.Defer(func() {
		proc.End(func() []proc.ID { return proc.Marked(mark) })
		if err := errors.Join(os.RemoveAll(sockets), worktree.RemoveAll(home)); err != nil {
			env.T().Fatal(err)
		}
	})
	env.Cd = filepath.Join(home, "repo")
	env.Vars = append(env.Vars, "HOME="+home, "PATH="+home+"/tools/bin:"+bin+":"+os.Getenv("PATH"), "LANG=C.UTF-8", "GIT_CONFIG_NOSYSTEM=1", mark)
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			env.Setenv(name, value)
		}
	}
	// Rust's toolchains are too large to install for each new home.
	if out, err := exec.Command("rustup", "show", "home").Output(); err == nil {
		env.Setenv("RUSTUP_HOME", strings.TrimSpace(string(out)))
	}
	first := exec.Command("/bin/sh", "-ec", `
		mkdir home && mv repo home && cd home/repo
		git config --global user.name 'Test User' && git config --global user.email user@example.com
		git init -qb main && git add -A && git commit -qm 'First commit'`)
	first.Dir, first.Env = env.WorkDir, env.Vars
	if out, err := first.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}
