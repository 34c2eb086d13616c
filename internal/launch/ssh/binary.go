package ssh

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"sync"

	"orch/internal/fault"
)

// missing begins the answer of a host that lacks the binary.
const missing = "missing "

var (
	digests    sync.Map // of binaries, by path, size and time
	installing sync.Map // a mutex for each host, so that twenty workers do not send twenty copies
)

// path is where the binary lies on a host, as a word of shell. Its content names it, so hubs of two versions do not meet.
func (h Host) path() (string, error) {
	digest, _, err := h.digest()
	return `"${XDG_STATE_HOME:-$HOME/.local/state}/orch/far-bin/` + digest + `/orch"`, err
}

func (h Host) digest() (digest string, size int64, err error) {
	file, err := os.Open(h.Binary)
	if err != nil {
		return "", 0, fault.New(fault.InvalidConfig, "there is no orch to put on %s: %v", h.Destination, err).Then("mend `binary` in its launcher")
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return "", 0, err
	}
	key := fmt.Sprint(h.Binary, info.Size(), info.ModTime())
	if known, ok := digests.Load(key); ok {
		return known.(string), info.Size(), nil
	}
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return "", 0, err
	}
	digest = fmt.Sprintf("%.16x", hash.Sum(nil))
	digests.Store(key, digest)
	return digest, info.Size(), nil
}

// suits refuses a host on which the binary cannot run. system is what `uname -sm` printed there.
func (h Host) suits(system string) error {
	theirs := strings.NewReplacer(" ", "/", "x86_64", "amd64", "aarch64", "arm64").Replace(strings.ToLower(system))
	if ours := runtime.GOOS + "/" + runtime.GOARCH; theirs != ours && !h.Named {
		return fault.New(fault.Mismatch, "%s is %s, and this orch is for %s", h.Destination, theirs, ours).
			Then("get this version of orch for %s, and give its path as `binary` in the launcher", theirs)
	}
	_, _, err := h.digest()
	return err
}

// install gives the binary its name only once all of it has come, and it runs.
func (h Host) install(ctx context.Context, system string) error {
	if err := h.suits(system); err != nil {
		return err
	}
	turn, _ := installing.LoadOrStore(h.Destination, &sync.Mutex{})
	turn.(*sync.Mutex).Lock()
	defer turn.(*sync.Mutex).Unlock()

	path, _ := h.path()
	_, size, _ := h.digest()
	file, err := os.Open(h.Binary)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = h.run(ctx, fmt.Sprintf(`umask 077; f=%s; test -x "$f" || { mkdir -p "${f%%/*}" && cat >"$f.$$" && test $(wc -c <"$f.$$") -eq %d && `+
		`chmod 700 "$f.$$" && "$f.$$" --version >/dev/null && mv "$f.$$" "$f"; } || { rm -f "$f.$$"; echo "orch could not be put there" >&2; exit 1; }; echo "%s"`,
		path, size, answerMark), file)
	return err
}
