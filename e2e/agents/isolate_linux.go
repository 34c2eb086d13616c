package agents

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// stageVar tells the test binary how far into the namespace it is.
const stageVar = "ORCH_TEST_NETNS"

// exitNoLoopback is the status of a child that got a namespace but no rights in it, as under AppArmor.
const exitNoLoopback = 97

func isolate() error {
	// The parent-death signal and capabilities both belong to a thread.
	runtime.LockOSThread()
	self, err := os.Executable()
	if err != nil {
		return err
	}
	switch os.Getenv(stageVar) {
	case "ready":
		return nil
	case "entered":
		fmt.Fprintln(os.Stderr, "cannot set up the network namespace:", settle(self))
		os.Exit(exitNoLoopback)
	}
	return enter(self)
}

// enter runs the tests in a new namespace and exits as they do. It returns only if they did not start.
func enter(self string) error {
	attr := &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET, Pdeathsig: unix.SIGKILL}
	if uid, gid := os.Geteuid(), os.Getegid(); uid != 0 {
		attr.Cloneflags |= unix.CLONE_NEWUSER
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		attr.AmbientCaps = []uintptr{unix.CAP_NET_ADMIN}
	}
	cmd := &exec.Cmd{
		Path: self, Args: os.Args, Env: append(os.Environ(), stageVar+"=entered"),
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, SysProcAttr: attr,
	}
	if err := cmd.Run(); cmd.ProcessState == nil {
		return fmt.Errorf("create a network namespace: %w", err)
	}
	if code := cmd.ProcessState.ExitCode(); code != exitNoLoopback {
		os.Exit(code)
	}
	return errors.New("the network namespace has no loopback")
}

// settle brings up loopback, and starts over without the capability that took. It returns only on failure.
func settle(self string) error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	loopback, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	loopback.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	if err := errors.Join(
		unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback),
		unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0),
		os.Setenv(stageVar, "ready"),
	); err != nil {
		return err
	}
	return unix.Exec(self, os.Args, os.Environ())
}
