//go:build linux

package cluster

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
)

// The images are made of local files, and never pulled.
const (
	pauseImage  = "orch.test/pause:1" // only busybox, as root
	workerImage = "orch.test/worker:1"
	claudeImage = "orch.test/claude:1"
)

// load gives the node an image of busybox and some programs, once.
func (n *node) load(name, user string, programs ...string) error {
	once, _ := n.imports.LoadOrStore(name, sync.OnceValue(func() error {
		layer, err := n.layer(programs)
		if err != nil {
			return err
		}
		var image archive
		image.add("layer.tar", layer)
		image.add("config.json", fmt.Appendf(nil, `{"architecture": %q, "os": "linux", "rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]},
			"config": {"User": %q, "Env": ["PATH=/usr/bin:/bin", "LANG=C.UTF-8"], "Cmd": ["sleep", "2147483647"]}}`, runtime.GOARCH, sha256.Sum256(layer), user))
		image.add("manifest.json", fmt.Appendf(nil, `[{"Config": "config.json", "Layers": ["layer.tar"], "RepoTags": [%q]}]`, name))
		data, err := image.close()
		if err == nil {
			cmd := command(n.env, n.data, "ctr", "--namespace=k8s.io", "images", "import", "-")
			cmd.Stdin = bytes.NewReader(data)
			_, err = output(cmd)
		}
		return err
	}))
	return once.(func() error)()
}

func (n *node) layer(programs []string) ([]byte, error) {
	var a archive
	a.header(tar.Header{Name: "tmp/", Typeflag: tar.TypeDir, Mode: 0o1777})
	a.header(tar.Header{Name: "home/worker/", Typeflag: tar.TypeDir, Mode: 0o700, Uid: 1000})
	a.add("etc/passwd", []byte("root:x:0:0::/:/bin/sh\nworker:x:1000:1000::/home/worker:/bin/sh\n"))
	applets, err := n.run(n.busybox(), "--list")
	for applet := range strings.FieldsSeq(applets) {
		if applet != "busybox" {
			a.header(tar.Header{Name: "bin/" + applet, Typeflag: tar.TypeSymlink, Linkname: "busybox"})
		}
	}
	files := map[string]string{"bin/busybox": n.busybox()}
	for _, program := range programs {
		path, missing := n.env.LookPath(program)
		files["usr/bin/"+filepath.Base(program)], err = path, errors.Join(err, missing)
		libraries, _ := n.run("ldd", path) // it fails for a static program
		for word := range strings.FieldsSeq(libraries) {
			if library, ok := strings.CutPrefix(word, "/"); ok {
				files[library] = word
			}
		}
	}
	for name, source := range files {
		data, failure := os.ReadFile(source)
		a.add(name, data)
		err = errors.Join(err, failure)
	}
	data, failure := a.close()
	return data, errors.Join(err, failure)
}

// An archive is a tar file in memory, which keeps its errors for close.
type archive struct {
	data bytes.Buffer
	tar  *tar.Writer
	err  error
}

func (a *archive) header(h tar.Header) {
	if a.tar == nil {
		a.tar = tar.NewWriter(&a.data)
	}
	a.err = errors.Join(a.err, a.tar.WriteHeader(&h))
}

func (a *archive) add(name string, data []byte) {
	a.header(tar.Header{Name: name, Mode: 0o755, Size: int64(len(data))})
	_, err := a.tar.Write(data)
	a.err = errors.Join(a.err, err)
}

func (a *archive) close() ([]byte, error) {
	err := a.tar.Close()
	return a.data.Bytes(), errors.Join(a.err, err)
}
