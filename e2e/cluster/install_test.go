//go:build linux

package cluster

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/gofrs/flock"
)

var (
	// Kubernetes 1.35 refuses cgroup v1 by default.
	condaPackages = []string{"kubernetes-server=1.34.3", "kubernetes-node=1.34.3", "kubernetes-client=1.34.3", "etcd=3.4.16"}
	// Debian drops a version with each update, so the release is their pin.
	debianPackages = []string{"containerd", "runc", "containernetworking-plugins", "busybox-static"}
)

// install returns a folder in the user's cache that holds the cluster's programs. It installs nothing on the system.
func install() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "orch-test-cluster", fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, condaPackages, debianPackages))))
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return "", err
	}
	lock := flock.New(dir + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	finished := filepath.Join(dir, "finished")
	if _, err := os.Stat(finished); err == nil {
		return dir, nil
	}
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o755)); err != nil {
		return "", err
	}
	for _, argv := range [][]string{
		append([]string{"micromamba", "create", "-y", "-p", filepath.Join(dir, "conda"), "--override-channels", "-c", "conda-forge"}, condaPackages...),
		append([]string{"apt-get", "download"}, debianPackages...),
		{"sh", "-ec", `for deb in *.deb; do dpkg-deb -x "$deb" debian; rm "$deb"; done`},
	} {
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Dir = dir
		if _, err := output(cmd); err != nil {
			return "", err
		}
	}
	return dir, write(finished, "")
}
