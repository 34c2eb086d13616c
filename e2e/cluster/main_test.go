//go:build linux

// Package cluster runs workers on a real Kubernetes of one node, in namespaces of its own with no route out:
//
//	ORCH_TEST_CLUSTER=1 go test -count=1 -timeout 30m ./e2e/cluster
//
// That needs root, cgroup v1, and micromamba, apt-get and npm to fill its cache the first time.
package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"orch/e2e/agents"
)

// patience only turns a hang into a failure.
const patience = 4 * time.Minute

// dataVar tells the test binary that it is inside the namespaces, and where the cluster's files go.
const dataVar = "ORCH_TEST_CLUSTER_DATA"

// cluster is nil unless these tests were asked for.
var cluster *node

func TestMain(m *testing.M) {
	var err error
	if data := os.Getenv(dataVar); data != "" {
		cluster, err = startNode(data)
	} else if os.Getenv("ORCH_TEST_CLUSTER") != "" {
		if err = runEnclosed(); err == nil {
			return
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "cluster:", err)
		os.Exit(1)
	}
	m.Run()
}

// runEnclosed does all that needs the network, and then runs the tests where there is none.
func runEnclosed() (err error) {
	if os.Geteuid() != 0 {
		return errors.New("a kubelet needs root")
	}
	tools, err := install()
	if err := errors.Join(err, agents.Install()); err != nil {
		return err
	}
	data, err := os.MkdirTemp("/tmp", "orch-k") // sockets need a short path
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(data)) }()
	if err := os.Symlink(tools, filepath.Join(data, "tools")); err != nil {
		return err
	}
	if _, err := output(exec.Command("go", "build", "-o", filepath.Join(data, "bin/orch"), "../../cmd/orch")); err != nil {
		return err
	}
	return enclose(data)
}

// output returns what a command printed. Its error holds the command's complaint.
func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", strings.Join(cmd.Args, " "), err, out, &stderr)
	}
	return strings.TrimSpace(string(out)), err
}

func read(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

func write(path, content string) error {
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644))
}

// await repeats try until it succeeds, and returns its last error if it never does.
func await(try func() error) error {
	for began, pause := time.Now(), 50*time.Millisecond; ; pause = min(2*pause, time.Second) {
		if err := try(); err == nil || time.Since(began) > patience {
			return err
		}
		time.Sleep(pause)
	}
}
