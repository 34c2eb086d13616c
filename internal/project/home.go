package project

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"orch/internal/fault"
	"orch/internal/proc"
)

// maxRuntimeDir leaves room for a socket's name within the 104 bytes that macOS allows.
const maxRuntimeDir = 80

// Home is where a project's files outside the repository are. It is recorded beside
// the store, so that every caller finds the same hub whatever their variables say.
type Home struct {
	CommonDir string `json:"common_dir"`
	State     string `json:"state"`   // worktrees and transcripts
	Runtime   string `json:"runtime"` // sockets, the key and tasks' environments
}

// Project returns the project, with no checkout.
func (h Home) Project() Project { return Project{CommonDir: h.CommonDir} }

// Socket is where the hub listens.
func (h Home) Socket() string { return filepath.Join(h.Runtime, "hub.sock") }

// HostSocket is where the hub serves HTTP for one `orch host serve`.
func (h Home) HostSocket(id string) string {
	return filepath.Join(h.Runtime, filepath.Base(id)+".http")
}

// HostAddress is where hosts reach the project by default. Its port lies below those of trees.
func (h Home) HostAddress() string {
	return fmt.Sprint("127.0.0.1:", 12000+crc32.ChecksumIEEE([]byte(h.State))%8000)
}

// KeyFile holds what a caller must present to be more than a worker.
func (h Home) KeyFile() string { return filepath.Join(h.Runtime, "key") }

// Shared holds the State of each of the user's projects, and what they have in common.
func (h Home) Shared() string { return filepath.Dir(h.State) }

// Private lists orch's own files, of this project and the user's others, which no worker may read.
func Private(h Home, env proc.Env) []string {
	config, _ := XDG(env, "XDG_CONFIG_HOME", ".config")
	return append([]string{
		h.Project().Dir(), h.Shared(), filepath.Dir(h.Runtime), fmt.Sprint("/tmp/orch-", os.Getuid()),
		config, filepath.Join(config, "config.yaml"), filepath.Join(env.Get("HOME"), ".config", "orch"), // the file may be a link to elsewhere
	}, strings.FieldsFunc(env.Get(EnvHidden), func(r rune) bool { return r == '\n' })...)
}

// Sandboxed reports whether the OS keeps this process from the project's files, although their permissions do not.
func (p Project) Sandboxed() bool {
	_, err := p.readHome()
	return errors.Is(err, syscall.EPERM) || errors.Is(err, syscall.EACCES) && syscall.Access(p.homeFile(), 4) == nil // R_OK
}

// Trees holds workers' trees.
func (h Home) Trees() string { return filepath.Join(h.State, "trees") }

// Records holds a folder for each worker, with its transcript.
func (h Home) Records() string { return filepath.Join(h.State, "workers") }

// SeatLock is the file that a seat's holder keeps locked.
func (h Home) SeatLock(id string) string { return filepath.Join(h.Runtime, filepath.Base(id)+".seat") }

// Bin is put first on a worker's PATH, and holds the hub's own orch.
func (h Home) Bin() string { return filepath.Join(h.Runtime, "bin") }

// Binary is the project's own copy of the orch that its latest hub ran.
func (h Home) Binary() string { return filepath.Join(h.State, "bin", "orch") }

// Orch is the link to it by which keepers and workers run it.
func (h Home) Orch() string { return filepath.Join(h.Bin(), "orch") }

// Port is the first of ten ports for the tree in a slot. They lie below the range
// that the OS hands out, and each project starts at another place in it.
func (h Home) Port(slot int) int {
	return 20000 + 10*((int(crc32.ChecksumIEEE([]byte(h.State))%Slots)+slot)%Slots)
}

// Slots is how many trees of a project can have ports of their own.
const Slots = 1200

func (p Project) homeFile() string { return filepath.Join(p.Dir(), "home.json") }

// Home returns the recorded folders. A copy of a repository does not get those of the original.
func (p Project) Home() (Home, bool) {
	h, err := p.readHome()
	return h, err == nil && h.CommonDir == p.CommonDir
}

func (p Project) readHome() (h Home, err error) {
	data, err := os.ReadFile(p.homeFile())
	if err == nil {
		err = json.Unmarshal(data, &h)
	}
	return h, err
}

// MakeHome returns the project's folders, choosing and creating them if need be. If the repository has been moved,
// it keeps them, and says from where; Record then makes that final. Only the holder of the hub's lock calls it.
func (p Project) MakeHome(env proc.Env) (h Home, movedFrom string, err error) {
	h, recorded := p.Home()
	if original, _ := h.Project().readHome(); !recorded && h.CommonDir != "" && (original != h || sameFolder(h.CommonDir, p.CommonDir)) {
		movedFrom, h.CommonDir, recorded = h.CommonDir, p.CommonDir, true
	}
	if !recorded || os.MkdirAll(h.State, 0o700) != nil && movedFrom != "" { // it came from another machine
		if h, err = p.chooseHome(env); err != nil {
			return h, "", err
		}
		recorded, movedFrom = false, ""
	}
	if err := h.Make(); err != nil || recorded {
		return h, movedFrom, err
	}
	return h, "", h.Record()
}

// Make creates the folders, and refuses a runtime folder that is not private.
func (h Home) Make() error {
	for _, dir := range []string{filepath.Dir(h.Runtime), h.Runtime, h.Bin(), filepath.Dir(h.Binary())} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	return h.checkPrivate()
}

// Move is a repository's change of place, given as its git directory's.
type Move struct{ From, To string }

// Rewrite changes the old paths in a text that holds one on each line, or in quotes. It is safe to repeat.
func (m Move) Rewrite(text string) string {
	from, to := m.From, m.To
	if filepath.Base(from) == ".git" && filepath.Base(to) == ".git" { // its checkout has moved with it
		from, to = filepath.Dir(from), filepath.Dir(to)
	}
	var out strings.Builder
	for text != "" { // not with a regexp, since a path need not be UTF-8
		end := strings.IndexAny(text, "\"\n")
		if end < 0 {
			end = len(text)
		}
		path, next := text[:end], min(end+1, len(text))
		moved := len(to) > len(from) && strings.HasPrefix(path+"/", to+"/") // one may lie inside the other
		if !moved && strings.HasPrefix(path+"/", from+"/") {
			path = to + path[len(from):]
		}
		out.WriteString(path + text[end:next])
		text = text[next:]
	}
	return out.String()
}

func sameFolder(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// Record writes the folders down beside the store.
func (h Home) Record() error {
	data, err := json.Marshal(h)
	if err != nil {
		return err
	}
	return WriteFile(h.Project().homeFile(), data)
}

func (p Project) chooseHome(env proc.Env) (Home, error) {
	state, err := XDG(env, "XDG_STATE_HOME", ".local/state")
	if err != nil {
		return Home{}, fault.New(fault.Usage, "orch has no place for worktrees: %v", err).Then("set HOME")
	}
	if err := os.MkdirAll(state, 0o700); err != nil {
		return Home{}, fault.New(fault.Usage, "orch has no place for worktrees: %v", err).
			Then("set XDG_STATE_HOME to a folder that you can write")
	}
	// Agents report paths with symlinks resolved.
	if state, err = filepath.EvalSymlinks(state); err != nil {
		return Home{}, err
	}
	id := strings.ToLower(rand.Text()[:8])
	name := filepath.Base(strings.TrimSuffix(strings.TrimSuffix(p.CommonDir, ".git"), "/"))

	// Not XDG_RUNTIME_DIR, which is deleted at logout while workers still run.
	runtime := filepath.Join(cmp.Or(env.Get("ORCH_RUNTIME_DIR"), "/tmp"), fmt.Sprintf("orch-%d", os.Getuid()), id)
	if len(runtime) > maxRuntimeDir || !filepath.IsAbs(runtime) || strings.Contains(runtime, ":") {
		return Home{}, fault.New(fault.Usage, "%s cannot hold a socket", runtime).
			Then("set ORCH_RUNTIME_DIR to a short, absolute path with no colon")
	}
	return Home{CommonDir: p.CommonDir, State: filepath.Join(state, plainName(name)+"-"+id), Runtime: runtime}, nil
}

// plainName keeps a folder's name recognisable, and harmless to build tools that do not quote paths.
func plainName(name string) string {
	name = strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' {
			return r
		}
		return '_'
	}, name)
	return name[:min(len(name), 32)]
}

// checkPrivate refuses a runtime folder that another user could have planted or could read.
func (h Home) checkPrivate() error {
	dir := filepath.Dir(h.Runtime)
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); !ok || int(stat.Uid) != os.Getuid() || !info.IsDir() || info.Mode().Perm()&0o077 != 0 {
		return fault.New(fault.Usage, "%s is not a folder that only you can use", dir).
			Then("run orch as the user who owns it, or remove it")
	}
	return nil
}

// WriteFile replaces a private file whole, so that no reader or crash finds half of it.
func WriteFile(path string, data []byte) error {
	f, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_SYNC, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err := cmp.Or(err, f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}
