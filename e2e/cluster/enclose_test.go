//go:build linux

package cluster

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const cgroupRoot = "/sys/fs/cgroup"

var controllers = []string{"cpu", "cpuacct", "cpuset", "memory", "devices", "freezer", "blkio", "pids", "name=systemd"}

// kubeletSysctls belong to the whole host, and a kubelet sets each that it does not find at this value.
var kubeletSysctls = map[string]string{
	"vm/overcommit_memory": "1", "vm/panic_on_oom": "0", "kernel/panic": "10", "kernel/panic_on_oops": "1",
	"kernel/keys/root_maxkeys": "1000000", "kernel/keys/root_maxbytes": "25000000",
}

// enclose runs this binary again in new namespaces, whose end takes every process, mount and device with it.
// It fails if the host is not as it was afterwards.
func enclose(data string) (err error) {
	before := hostState(data)
	groups, err := ownCgroups()
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	name := filepath.Base(data)
	defer func() {
		for _, parent := range groups {
			err = errors.Join(err, join(parent))
		}
		for _, parent := range groups {
			err = errors.Join(err, await(func() error { return removeCgroup(filepath.Join(parent, name)) }))
		}
		if after := hostState(data); after != before {
			err = errors.Join(err, fmt.Errorf("the host has changed from %s to %s", before, after))
		}
	}()
	for _, parent := range groups { // so that pods stay under the caller's limits
		if err := enterCgroup(parent, name); err != nil {
			return err
		}
	}

	self, err := os.Executable()
	if err != nil {
		return err
	}
	// The shell stays, as the first process, to reap orphans.
	cmd := exec.CommandContext(ctx, "sh", append([]string{"-c", `"$@"; exit $?`, "sh", self}, os.Args[1:]...)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), dataVar+"="+data), os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:   unix.CLONE_NEWNET | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC | unix.CLONE_NEWPID | unix.CLONE_NEWCGROUP,
		Unshareflags: unix.CLONE_NEWNS, // this way, Go also makes every mount private
	}
	// Pdeathsig does not suit a first process, whose parent Go takes for dead. The tests watch this pipe instead.
	if _, err := cmd.StdinPipe(); err != nil {
		return err
	}
	return cmd.Run()
}

func hostState(data string) string {
	state := map[string]string{"mounts": strconv.Itoa(strings.Count(read("/proc/self/mountinfo"), data))}
	for name := range kubeletSysctls {
		state[name] = read("/proc/sys/" + name)
	}
	state["forwarding"], state["hostname"] = read("/proc/sys/net/ipv4/ip_forward"), read("/proc/sys/kernel/hostname")
	return fmt.Sprintf("%q", state)
}

// ownCgroups returns this process's folder in each hierarchy.
func ownCgroups() (dirs []string, err error) {
	for line := range strings.Lines(read("/proc/self/cgroup")) {
		if part := strings.SplitN(strings.TrimSpace(line), ":", 3); slices.Contains(controllers, part[1]) {
			dirs = append(dirs, filepath.Join(cgroupRoot, strings.TrimPrefix(part[1], "name="), part[2]))
		}
	}
	if len(dirs) != len(controllers) {
		return nil, fmt.Errorf("this needs cgroup v1, with a hierarchy for each of %s", controllers)
	}
	return dirs, nil
}

func join(cgroup string) error {
	return os.WriteFile(filepath.Join(cgroup, "cgroup.procs"), []byte("0"), 0)
}

func enterCgroup(parent, name string) error {
	dir := filepath.Join(parent, name)
	err := os.Mkdir(dir, 0o755)
	for file, value := range map[string]string{
		"cpuset.cpus": read(parent + "/cpuset.cpus"), "cpuset.mems": read(parent + "/cpuset.mems"),
		"cpu.shares": "8192", // by default, all of its programs together would weigh as much as one outside
	} {
		if path := filepath.Join(dir, file); read(path) != "" {
			err = errors.Join(err, write(path, value))
		}
	}
	return errors.Join(err, join(dir))
}

// removeCgroup fails while any process is left in it.
func removeCgroup(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if entry.IsDir() {
			err = errors.Join(err, removeCgroup(filepath.Join(dir, entry.Name())))
		}
	}
	return errors.Join(err, os.Remove(dir))
}

// furnish makes the new namespaces look like a machine of their own.
func furnish(data string) error {
	if os.Getppid() != 1 || os.Getpid() > 100 {
		return errors.New(dataVar + " is set outside the tests' own namespaces")
	}
	go func() {
		_, _ = os.Stdin.Read(make([]byte, 1))
		os.Exit(1)
	}()
	err := unix.Sethostname([]byte(nodeName))
	mount := func(source, target, kind string, flags uintptr, options string) {
		if err == nil {
			err = os.NewSyscallError("mount "+target, unix.Mount(source, target, kind, flags, options))
		}
	}
	mount("proc", "/proc", "proc", 0, "")
	mount("sysfs", "/sys", "sysfs", 0, "")
	mount("tmpfs", cgroupRoot, "tmpfs", 0, "")
	for _, controller := range controllers {
		name, named := strings.CutPrefix(controller, "name=")
		if named {
			controller = "none," + controller
		}
		if err == nil {
			err = os.Mkdir(filepath.Join(cgroupRoot, name), 0o755)
		}
		mount("cgroup", filepath.Join(cgroupRoot, name), "cgroup", 0, controller)
	}
	mount("tmpfs", "/run", "tmpfs", 0, "")
	for _, dir := range []string{"/var/lib", "/var/log"} {
		err = errors.Join(err, os.MkdirAll(data+dir, 0o755))
		mount(data+dir, dir, "", unix.MS_BIND, "")
	}
	for name, value := range kubeletSysctls {
		err = errors.Join(err, write(data+"/sysctl/"+name, value+"\n"))
		mount(data+"/sysctl/"+name, "/proc/sys/"+name, "", unix.MS_BIND, "")
	}
	mount("", "/", "", unix.MS_REC|unix.MS_SHARED, "")
	return err
}
