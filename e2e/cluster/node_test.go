//go:build linux

package cluster

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
	"golang.org/x/sys/unix"

	"orch/internal/proc"
)

const (
	nodeName   = "node1"
	nodeIP     = "10.99.0.1" // the only address outside themselves that pods can reach
	apiAddress = "127.0.0.1:6443"
)

// A node is the whole cluster. Its programs end with the namespace.
type node struct {
	data    string
	env     proc.Env
	kubelet *exec.Cmd
	imports sync.Map // of images, by name
}

func startNode(data string) (*node, error) {
	n := &node{data: data}
	path := []string{"bin", "tools/conda/bin", "tools/debian/usr/bin", "tools/debian/usr/sbin"}
	for i, dir := range path {
		path[i] = n.path(dir)
	}
	n.env = proc.Env{"HOME=" + data, "PATH=" + strings.Join(path, ":") + ":/usr/bin:/bin:/usr/sbin:/sbin", "KUBECONFIG=" + n.path("kubeconfig")}
	for _, step := range []func() error{func() error { return furnish(data) }, n.network, n.configure, n.startControl, n.startKubelet} {
		if err := step(); err != nil {
			return nil, errors.Join(err, n.lastWords())
		}
	}
	return n, nil
}

func (n *node) path(name string) string { return filepath.Join(n.data, name) }

func (n *node) busybox() string {
	found, _ := proc.Env{"PATH=" + n.path("tools/debian/bin") + ":" + n.path("tools/debian/usr/bin")}.LookPath("busybox")
	return found
}

func command(env proc.Env, dir string, argv ...string) *exec.Cmd {
	path, err := env.LookPath(argv[0])
	return &exec.Cmd{Path: path, Args: argv, Dir: dir, Env: env, Err: err}
}

// run runs a program as the cluster's administrator.
func (n *node) run(argv ...string) (string, error) { return output(command(n.env, n.data, argv...)) }

func (n *node) await(line string) error {
	return await(func() error { _, err := n.run(strings.Fields(line)...); return err })
}

func (n *node) start(line string) (*exec.Cmd, error) {
	cmd := command(n.env, n.data, strings.Fields(line)...)
	log, err := os.OpenFile(n.path(cmd.Args[0]+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	return cmd, cmd.Start()
}

func (n *node) lastWords() (all error) {
	logs, _ := filepath.Glob(n.path("*.log"))
	for _, log := range logs {
		text := read(log)
		all = errors.Join(all, fmt.Errorf("%s ends:\n%s", filepath.Base(log), text[max(0, len(text)-1500):]))
	}
	return all
}

func (n *node) network() error {
	for _, line := range []string{"link set lo up", "link add node type bridge", "addr add " + nodeIP + "/24 dev node", "link set node up"} {
		if _, err := n.run(append([]string{n.busybox(), "ip"}, strings.Fields(line)...)...); err != nil {
			return err
		}
	}
	return nil
}

func (n *node) configure() error {
	var files unix.Rlimit
	archive, err := txtar.ParseFile("testdata/node.txtar")
	if err := errors.Join(err, unix.Getrlimit(unix.RLIMIT_NOFILE, &files)); err != nil {
		return err
	}
	values := strings.NewReplacer("$DATA", n.data, "$NODE", nodeIP, "$FILES", fmt.Sprint(files.Max))
	for _, file := range archive.Files {
		err = errors.Join(err, write(n.path(file.Name), values.Replace(string(file.Data))))
	}
	return errors.Join(err, n.certify(), write(n.path("kubeconfig"), n.kubeconfig(apiAddress, "admin")+"current-context: test\n"))
}

// certify makes the one key, which signs both the server's certificate and tokens.
func (n *node) certify() error {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return err
	}
	self := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour), IsCA: true, BasicConstraintsValid: true,
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.ParseIP(nodeIP)},
	}
	self.Subject.CommonName = nodeName
	certificate, err := x509.CreateCertificate(rand.Reader, self, self, key.Public(), key)
	return errors.Join(err,
		write(n.path("tls.crt"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))),
		write(n.path("tls.key"), string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))))
}

// kubeconfig has one context, test, which is not current.
func (n *node) kubeconfig(address, user string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Config
clusters: [{name: test, cluster: {server: "https://%s", certificate-authority: %q}}]
users: [{name: test, user: {token: made-up-%s}}]
contexts: [{name: test, context: {cluster: test, user: test}}]
`, address, n.path("tls.crt"), user)
}

func (n *node) startControl() error {
	const alone = " --kubeconfig=kubeconfig --leader-elect=false --secure-port=0"
	for _, program := range []struct{ line, ready string }{
		{"etcd --data-dir=etcd --unsafe-no-fsync --listen-client-urls=http://127.0.0.1:2379 --advertise-client-urls=http://127.0.0.1:2379 --listen-peer-urls=http://127.0.0.1:2380", "true"},
		{"containerd --config=containerd.toml", "ctr version"},
		{"kube-apiserver --etcd-servers=http://127.0.0.1:2379 --advertise-address=" + nodeIP + " --tls-cert-file=tls.crt --tls-private-key-file=tls.key" +
			" --token-auth-file=tokens.csv --authorization-mode=RBAC --service-account-key-file=tls.key --service-account-signing-key-file=tls.key" +
			" --service-account-issuer=https://orch.test --service-cluster-ip-range=10.97.0.0/24 --kubelet-preferred-address-types=InternalIP", "kubectl get --raw=/readyz"},
		{"kube-scheduler" + alone, "true"},
		{"kube-controller-manager --service-account-private-key-file=tls.key --root-ca-file=tls.crt --flex-volume-plugin-dir=" + n.path("flex") + alone, "true"},
	} {
		if _, err := n.start(program.line); err != nil {
			return err
		}
		if err := n.await(program.ready); err != nil {
			return err
		}
	}
	return errors.Join(n.load(pauseImage, ""), n.load(workerImage, "1000", "git", "orch"))
}

func (n *node) startKubelet() (err error) {
	n.kubelet, err = n.start("kubelet --config=kubelet.yaml --kubeconfig=kubeconfig --cert-dir=pki --node-ip=" + nodeIP + " --root-dir=" + n.path("kubelet"))
	if err != nil {
		return err
	}
	return n.await("kubectl wait --for=condition=Ready node/" + nodeName)
}

func (n *node) killKubelet() {
	_ = n.kubelet.Process.Kill()
	_ = n.kubelet.Wait()
}
