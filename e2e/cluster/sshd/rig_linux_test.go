package sshd

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"orch/internal/proc"
)

// A rig is a user with a repository, and one host that they reach through a network that can fail.
type rig struct {
	t   *testing.T
	dir string // $WORK, which holds home, far and repo
	env []string
	net *network
}

const setUp = `
mkdir -p home/.config/orch far/.config/orch repo signals
ssh-keygen -q -t ed25519 -N '' -f host_key; ssh-keygen -q -t ed25519 -N '' -f user_key
echo "[127.0.0.1]:$PORT $(cat host_key.pub)" > known_hosts
cat > sshd_config <<END
HostKey $WORK/host_key
AuthorizedKeysFile $WORK/user_key.pub
StrictModes no
PidFile none
SetEnv HOME=$WORK/far SIGNALS=$SIGNALS ORCH_RUNTIME_DIR=$ORCH_RUNTIME_DIR
ForceCommand echo "\$SSH_AUTH_SOCK" >> $WORK/forwarded; eval "\$SSH_ORIGINAL_COMMAND"
END
cat > ssh_config <<END
Host build
	HostName 127.0.0.1
	Port $PORT
	IdentityFile $WORK/user_key
	UserKnownHostsFile $WORK/known_hosts
	ForwardAgent yes
	PermitLocalCommand yes
	LocalCommand touch $WORK/local-command
END
echo "sandbox: {write: [$SIGNALS]}" > far/.config/orch/config.yaml
echo "launchers: {farm: {ssh: {hosts: {build: 20}, config: $WORK/ssh_config}}}" > home/.config/orch/config.yaml
git config --global user.name User; git config --global user.email user@example.com
cd repo; git init -qb main; echo '# A project' > README.md; git add -A; git commit -qm First`

func newRig(t *testing.T) *rig {
	root := os.Getenv(rootVar)
	if root == "" {
		t.Skip("set ORCH_TEST_CLUSTER=1 to run it")
	}
	t.Parallel()
	dir, err := os.MkdirTemp(root, "") //nolint:usetesting // sockets need a shorter path
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	mark := "ORCH_RUNTIME_DIR=" + dir
	r := &rig{t: t, dir: dir, net: &network{}, env: []string{
		"HOME=" + dir + "/home", "WORK=" + dir, "SIGNALS=" + dir + "/signals", "PATH=" + root + "/bin:/usr/bin:/bin", mark,
		"GIT_CONFIG_NOSYSTEM=1", fmt.Sprint("PORT=", listener.Addr().(*net.TCPAddr).Port), "SSH_AUTH_SOCK=" + dir + "/agent",
	}}
	t.Cleanup(func() {
		listener.Close()
		r.net.cut()
		proc.End(func() []proc.ID { return proc.Marked(mark) })
	})
	r.must(`cd "$WORK"` + setUp)
	// An agent hides its environment, and so the mark. It has to stay a child to be ended.
	agent := exec.CommandContext(t.Context(), "ssh-agent", "-D", "-a", dir+"/agent")
	if err := agent.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = agent.Wait() })
	r.until("test -S $SSH_AUTH_SOCK")
	libraries, _ := filepath.Glob(root + "/server/usr/lib/*-linux-gnu*")
	go r.net.serve(listener, func() *exec.Cmd {
		sshd := exec.Command(root+"/server/usr/sbin/sshd", "-i", "-f", dir+"/sshd_config", "-E", dir+"/sshd.log")
		sshd.Env = []string{mark, "LD_LIBRARY_PATH=" + strings.Join(libraries, ":")}
		return sshd
	})
	return r
}

// run runs a line of shell in the repository.
func (r *rig) run(line string) (out string, exit int) {
	ctx, cancel := context.WithTimeout(r.t.Context(), 5*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "/bin/sh", "-ec", `cd "$WORK/repo" 2>/dev/null || true; `+line)
	cmd.Env, cmd.WaitDelay = r.env, time.Second
	data, _ := cmd.CombinedOutput()
	return string(data), cmd.ProcessState.ExitCode()
}

func (r *rig) must(line string) string {
	r.t.Helper()
	out, exit := r.run(line)
	if exit != 0 {
		r.t.Fatalf("%s: exit %d\n%s", line, exit, out)
	}
	return out
}

func (r *rig) until(line string) {
	r.t.Helper()
	for began := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		if out, exit := r.run(line); exit == 0 {
			return
		} else if time.Since(began) > 4*time.Minute {
			events, _ := r.run("orch events; cat .git/orch/hub.log")
			r.t.Fatalf("%s never succeeded\n%s\n%s", line, out, events)
		}
	}
}

// A network gives each connection an sshd, as inetd does.
type network struct {
	mu    sync.Mutex
	conns []*connection
	down  bool
}

type connection struct {
	net.Conn
	silent bool
}

func (n *network) serve(listener net.Listener, sshd func() *exec.Cmd) {
	for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
		c := &connection{Conn: conn}
		n.mu.Lock()
		n.conns = append(n.conns, c)
		down := n.down
		n.mu.Unlock()
		go func() {
			defer conn.Close()
			cmd := sshd()
			in, _ := cmd.StdinPipe()
			cmd.Stdout = lossy{n, c, conn}
			if down || cmd.Start() != nil {
				return
			}
			go func() {
				_, _ = io.Copy(lossy{n, c, in}, conn)
				in.Close()
			}()
			_ = cmd.Wait()
		}()
	}
}

// lossy drops what is written once its connection is silent.
type lossy struct {
	*network
	conn *connection
	to   io.Writer
}

func (l lossy) Write(p []byte) (int, error) {
	l.mu.Lock()
	silent := l.conn.silent
	l.mu.Unlock()
	if silent {
		return len(p), nil
	}
	return l.to.Write(p)
}

// cut closes every connection.
func (n *network) cut() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, c := range n.conns {
		c.Close()
	}
	n.conns = nil
}

// fail has the open connections go silent, with no word to either end, and refuses new ones until mend is called.
func (n *network) fail() (mend func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, c := range n.conns {
		c.silent = true
	}
	n.down = true
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.down = false
	}
}
