// Package sshd tests the SSH transport against Debian's own sshd, in namespaces that have only loopback.
//
//	ORCH_TEST_CLUSTER=1 go test ./e2e/cluster/sshd
package sshd

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"orch/internal/cli"
)

// rootVar names the tests' folder, and is set only inside the namespaces.
const rootVar = "ORCH_TEST_SSHD"

// uid is the one user there. An sshd that is not root needs no user or folder of its own.
const uid = 1000

// product is linked in because `go test` reuses its results unless the test binary changes.
var product = cli.Main

func TestMain(m *testing.M) {
	runtime.KeepAlive(product)
	runtime.LockOSThread() // capabilities and the parent-death signal belong to a thread
	var err error
	switch root := os.Getenv(rootVar); {
	case root != "":
		err = furnish(root)
	case os.Getenv("ORCH_TEST_CLUSTER") != "":
		err = enter()
		if err == nil {
			return
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	m.Run()
}

// enter builds orch, unpacks sshd, and runs the tests in new namespaces.
func enter() error {
	root, err := os.MkdirTemp("/tmp", "orch-sshd")
	if err != nil {
		return err
	}
	defer os.RemoveAll(root)
	prepare := exec.Command("sh", "-ec", `go build -o "$0/bin/orch" orch/cmd/orch; cd "$0"
		apt-get download -qq openssh-server libwrap0; for deb in *.deb; do dpkg-deb -x "$deb" server; done`, root)
	if out, err := prepare.CombinedOutput(); err != nil {
		return fmt.Errorf("cannot build orch and unpack sshd: %w\n%s", err, out)
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	return (&exec.Cmd{
		Path: self, Args: os.Args, Env: append(os.Environ(), rootVar+"="+root), Stdout: os.Stdout, Stderr: os.Stderr,
		SysProcAttr: &syscall.SysProcAttr{
			Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNET | unix.CLONE_NEWNS, Pdeathsig: unix.SIGKILL,
			UidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: os.Geteuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: os.Getegid(), Size: 1}},
			AmbientCaps: []uintptr{unix.CAP_NET_ADMIN, unix.CAP_SYS_ADMIN},
		},
	}).Run()
}

// furnish brings up loopback, and gives the user an empty home, so that neither ssh nor sshd reads the real one.
func furnish(root string) error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	loopback, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	loopback.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	passwd := filepath.Join(root, "passwd")
	return errors.Join(
		unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback),
		os.MkdirAll(filepath.Join(root, "empty"), 0o700),
		os.WriteFile(passwd, fmt.Appendf(nil, "user:*:%[1]d:%[1]d::%s/empty:/bin/sh\n", uid, root), 0o644),
		unix.Mount(passwd, "/etc/passwd", "", unix.MS_BIND, ""),
	)
}
