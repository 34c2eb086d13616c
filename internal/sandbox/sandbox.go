// Package sandbox confines the processes of a tree with what the OS offers: Landlock on Linux, Seatbelt on macOS.
// They can write only where they are let, and read all but secrets. The network stays open.
package sandbox

import (
	"path/filepath"
	"slices"
	"sync"
	"time"

	"orch/internal/fault"
	"orch/internal/proc"
	"orch/internal/work"
)

// Settings are the user's own exceptions. Their paths are absolute.
type Settings struct {
	Off               bool
	Write, Read, Hide []string
}

// Policy says what a confined process may touch. A path stands for all below it.
type Policy struct {
	Own   []string // read and written, whatever else is said: its tree and its temp folder
	Shown []string // read, whatever else is said
	Write []string // read and written, but for what is Sealed, Private or Secret below them
	Read  []string // read, but for what is Private or Secret below them

	Sealed  []string // the user's checkouts, which are never written
	Locked  []string // the same, and no path in Write can lie inside them: the project's git directory
	Private []string // orch's own files, which no setting opens
	Foreign []string // other projects' own files: Secret, unless they lie in a path in Write, where nothing new could then be made
	Secret  []string // credentials, which a setting can open

	Home string
}

// Policy is what holds for every worker of a user: their settings, and that their secrets and orch's private files are hidden.
func (s Settings) Policy(env proc.Env, private []string) Policy {
	return Policy{Write: s.Write, Read: s.Read, Private: private, Secret: slices.Concat(Secrets(env), s.Hide), Home: env.Get("HOME")}
}

// Box is a Policy, ready to be applied.
type Box struct {
	policy Policy
	made   time.Time

	mu    sync.Mutex
	rules rules // as the OS takes them
}

// New returns a Box. The policy's symlinks are followed now.
func New(p Policy) *Box {
	// A worker could have put a symlink to anywhere at a path that lies in another writable one.
	asked, links := slices.Clone(p.Write), resolver{}
	writable := links.all(asked)
	p.Write = slices.DeleteFunc(slices.Clone(asked), func(path string) bool {
		for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if slices.Contains(asked, dir) && !holdsAny(resolve(dir), links.all(slices.Concat(p.Sealed, p.Locked, p.Private))) {
				return true
			}
		}
		return isLink(path) && inAny(resolve(filepath.Dir(path)), writable)
	})
	for _, list := range []*[]string{&p.Own, &p.Shown, &p.Write, &p.Read, &p.Sealed, &p.Locked, &p.Private, &p.Foreign, &p.Secret} {
		*list = links.all(*list)
	}
	p.Foreign = slices.DeleteFunc(p.Foreign, func(path string) bool { return inAny(path, p.Write) || slices.Contains(p.Read, path) })
	p.Secret = append(p.Secret, p.Foreign...)
	p.Write = slices.DeleteFunc(p.Write, func(path string) bool { return inAny(path, p.Locked) || inAny(path, p.Private) })
	p.Read = slices.DeleteFunc(p.Read, func(path string) bool { return inAny(path, p.Private) })
	p.Secret = slices.DeleteFunc(p.Secret, func(path string) bool { return slices.Contains(p.Write, path) || slices.Contains(p.Read, path) })
	return &Box{policy: p, made: time.Now()}
}

// Rest drops what the Box has compiled, until its next use. A rule keeps the space of a deleted file from being freed.
func (b *Box) Rest() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.rules.close()
}

func (p Policy) unreadable() []string { return slices.Concat(p.Private, p.Secret) }

func (p Policy) unwritable() []string { return slices.Concat(p.Sealed, p.Locked, p.Private, p.Secret) }

// granted reports whether one of the roots reaches the path without passing an exception.
func granted(path string, roots, exceptions []string) bool {
	return slices.ContainsFunc(roots, func(root string) bool {
		return work.Under(path, root) && !slices.ContainsFunc(exceptions, func(e string) bool { return work.Under(e, root) && work.Under(path, e) })
	})
}

// Writable reports whether a confined process may write the path.
func (b *Box) Writable(path string) bool {
	p := b.policy
	path = resolve(path)
	return inAny(path, p.Own) || granted(path, p.Write, p.unwritable())
}

// Readable reports whether a confined process may read the path.
func (b *Box) Readable(path string) bool {
	p := b.policy
	path = resolve(path)
	return b.Writable(path) || inAny(path, p.Shown) || granted(path, append([]string{"/"}, p.Read...), p.unreadable())
}

// Support is what this machine's sandbox does.
type Support struct {
	Name string
	Gaps []string // what a newer kernel would also stop
}

// Probe tries the sandbox out, once in the life of a process.
var Probe = sync.OnceValues(func() (Support, error) {
	support, err := probe()
	if err != nil {
		return support, fault.New(fault.NoSandbox, "this machine has no working sandbox: %v", err).
			Then("to run agents with all of your own permissions, put `sandbox: {enabled: false}` in %s", configFile)
	}
	return support, nil
})

const configFile = "~/.config/orch/config.yaml"

func inAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return work.Under(path, dir) })
}

func holdsAny(dir string, paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return work.Under(path, dir) })
}
